"""Taxon names in the formats of other reference databases. The lineages follow each database's conventions
and are independent of bvkit's catalogue."""

from dataclasses import replace

from scipy import sparse

from bvkit.cohort.feature_taxa import build_aggregation_matrix

# Columns: the genus name in the public cohorts, then its phylum, class, order, family and genus in
# Greengenes 13_8, SILVA 138 and GTDB. "=" repeats the Greengenes lineage.
_LINEAGES = """
Lactobacillus | Firmicutes Bacilli Lactobacillales Lactobacillaceae Lactobacillus | = | =
Gardnerella | Actinobacteria Actinobacteria Bifidobacteriales Bifidobacteriaceae Gardnerella | = | Actinobacteriota Actinomycetia Actinomycetales Bifidobacteriaceae Bifidobacterium
Bifidobacterium | Actinobacteria Actinobacteria Bifidobacteriales Bifidobacteriaceae Bifidobacterium | = | Actinobacteriota Actinomycetia Actinomycetales Bifidobacteriaceae Bifidobacterium
Atopobium | Actinobacteria Coriobacteriia Coriobacteriales Coriobacteriaceae Atopobium | Actinobacteriota Coriobacteriia Coriobacteriales Atopobiaceae Atopobium | Actinobacteriota Coriobacteriia Coriobacteriales Atopobiaceae Fannyhessea
Eggerthella | Actinobacteria Coriobacteriia Coriobacteriales Coriobacteriaceae Adlercreutzia | Actinobacteriota Coriobacteriia Coriobacteriales Eggerthellaceae DNF00809 | Actinobacteriota Coriobacteriia Coriobacteriales Eggerthellaceae Berryella
Prevotella | Bacteroidetes Bacteroidia Bacteroidales Prevotellaceae Prevotella | Bacteroidota Bacteroidia Bacteroidales Prevotellaceae Prevotella_7 | Bacteroidota Bacteroidia Bacteroidales Bacteroidaceae Prevotella
BVAB1 | Firmicutes Clostridia Clostridiales Lachnospiraceae Shuttleworthia | Firmicutes Clostridia Lachnospirales Lachnospiraceae Shuttleworthia | Firmicutes_A Clostridia Lachnospirales Lachnospiraceae UBA629
BVAB2 | Firmicutes Clostridia Clostridiales Clostridiaceae Clostridium | Firmicutes Clostridia Clostridia Hungateiclostridiaceae Fastidiosipila | Firmicutes_A Clostridia Saccharofermentanales Fastidiosipilaceae KA00274
BVAB3 | Firmicutes Clostridia Clostridiales Ruminococcaceae - | Firmicutes Clostridia Clostridia Hungateiclostridiaceae Mageeibacillus | Firmicutes_A Clostridia Saccharofermentanales Fastidiosipilaceae Mageeibacillus
Megasphaera | Firmicutes Clostridia Clostridiales Veillonellaceae Megasphaera | Firmicutes Negativicutes Veillonellales-Selenomonadales Veillonellaceae Megasphaera | Firmicutes_C Negativicutes Veillonellales Megasphaeraceae 28L
Dialister | Firmicutes Clostridia Clostridiales Veillonellaceae Dialister | Firmicutes Negativicutes Veillonellales-Selenomonadales Veillonellaceae Dialister | Firmicutes_C Negativicutes Veillonellales Dialisteraceae Dialister_B
Leptotrichia | Fusobacteria Fusobacteriia Fusobacteriales Leptotrichiaceae Sneathia | = | =
Sneathia | Fusobacteria Fusobacteriia Fusobacteriales Leptotrichiaceae Sneathia | = | =
Parvimonas | Firmicutes Clostridia Clostridiales [Tissierellaceae] Parvimonas | Firmicutes Clostridia Peptostreptococcales-Tissierellales Family_XI Parvimonas | Firmicutes_A Clostridia Tissierellales Helcococcaceae Parvimonas
Peptoniphilus | Firmicutes Clostridia Clostridiales [Tissierellaceae] Peptoniphilus | Firmicutes Clostridia Peptostreptococcales-Tissierellales Family_XI Peptoniphilus | Firmicutes_A Clostridia Tissierellales Peptoniphilaceae Peptoniphilus_A
Mycoplasma | Tenericutes Mollicutes Mycoplasmatales Mycoplasmataceae Mycoplasma | Firmicutes Bacilli Mycoplasmatales Mycoplasmataceae Mycoplasma | Firmicutes Bacilli Mycoplasmatales Metamycoplasmataceae Metamycoplasma
"""  # noqa: E501
DATABASES = ("greengenes", "silva", "gtdb")
_RANKS_BY_GENUS = {
    genus: [(greengenes if other == "=" else other).split() for other in (greengenes, *others)]
    for genus, greengenes, *others in (line.split(" | ") for line in _LINEAGES.strip().splitlines())
}


def format_database_lineage(name, database):
    """Format a plain name such as `Atopobium vaginae` as a lineage of `database`."""
    genus, _, epithet = name.partition(" ")
    if genus not in _RANKS_BY_GENUS:
        return name
    ranks = ["Bacteria", *_RANKS_BY_GENUS[genus][DATABASES.index(database)]]
    epithet = epithet if epithet.isalpha() and epithet.islower() else ""
    if database == "greengenes":  # It resolves few species: L. iners, but not L. crispatus.
        ranks.append(epithet if epithet in ("iners", "vaginae") else "")
        return "; ".join(
            f"{prefix}__{rank.strip('-')}" for prefix, rank in zip("kpcofgs", ranks, strict=True)
        )
    if database == "silva":
        ranks.append(name if epithet in ("iners", "jensenii", "gasseri") else "uncultured bacterium")
        return ";".join(f"D_{level}__{rank}" for level, rank in enumerate(ranks))
    epithet = "vaginale_C" if genus == "Gardnerella" and epithet else epithet
    ranks.append(epithet and f"{ranks[-1]} {epithet}")
    return ";".join(f"{prefix}__{rank}" for prefix, rank in zip("dpcofgs", ranks, strict=True))


def rename_features(cohort, rename):
    """Apply `rename` to each feature of `cohort`, summing features that get the same name."""
    targets = [rename(name) for name in cohort.table.features]
    names = tuple(dict.fromkeys(targets))
    values = sparse.csr_array(cohort.table.values @ build_aggregation_matrix(targets, names))
    return replace(cohort, table=replace(cohort.table, values=values, features=names, lineages=None))
