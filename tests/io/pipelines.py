"""Serialize one sample's read counts in the format of each taxonomic profiler."""

from collections import Counter

from tests.io.tables import format_delimited

RANKS = ("superkingdom", "phylum", "class", "order", "family", "genus", "species")
LACTOBACILLUS = ("Bacteria", "Bacillota", "Bacilli", "Lactobacillales", "Lactobacillaceae", "Lactobacillus")
GARDNERELLA = (
    "Bacteria",
    "Actinomycetota",
    "Actinomycetes",
    "Bifidobacteriales",
    "Bifidobacteriaceae",
    "Gardnerella",
)
HOMO = ("Eukaryota", "Chordata", "Mammalia", "Primates", "Hominidae", "Homo")
LINEAGES = {"Lactobacillus": LACTOBACILLUS} | {
    f"{lineage[-1]} {epithet}": (*lineage, f"{lineage[-1]} {epithet}")
    for lineage, epithet in [
        (LACTOBACILLUS, "iners"),
        (LACTOBACILLUS, "crispatus"),
        (GARDNERELLA, "vaginalis"),
        (HOMO, "sapiens"),
    ]
}
CODES = "DPCOFGS"
UNCLASSIFIED_READS = 70


def sum_clades(counts):
    """Return the cumulative count of each clade, keyed by lineage, in depth-first order."""
    totals = Counter()
    for name, count in counts.items():
        totals.update({LINEAGES[name][:depth]: count for depth in range(1, len(LINEAGES[name]) + 1)})
    return dict(sorted(totals.items()))


def indent_name(lineage):
    return "  " * len(lineage) + lineage[-1]


def format_mpa_lineage(lineage):
    return "|".join(f"{code.lower()}__{name}" for code, name in zip(CODES, lineage, strict=False))


def format_kraken(counts):
    rows = [
        [1.5, UNCLASSIFIED_READS, UNCLASSIFIED_READS, "U", 0, "unclassified"],
        [98.5, sum(counts.values()), 0, "R", 1, "root"],
    ]
    rows += [
        [1.5, total, counts.get(lineage[-1], 0), CODES[len(lineage) - 1], taxid, indent_name(lineage)]
        for taxid, (lineage, total) in enumerate(sum_clades(counts).items(), 2)
    ]
    return format_delimited(rows, "\t")


def format_krakenuniq(counts):
    rows = [
        ["# KrakenUniq v1.0.4"],
        [],
        ["%", "reads", "taxReads", "kmers", "dup", "cov", "taxID", "rank", "taxName"],
    ]
    rows += [[1.5, UNCLASSIFIED_READS, UNCLASSIFIED_READS, 9, 1.1, "NA", 0, "no rank", "unclassified"]]
    rows += [
        ["2.1e-05", total, 0, 9, 1.1, 0.1, taxid, RANKS[len(lineage) - 1], indent_name(lineage)]
        for taxid, (lineage, total) in enumerate(sum_clades(counts).items(), 2)
    ]
    return format_delimited(rows, "\t")


def format_mpa_style(counts):
    return format_delimited(
        [[format_mpa_lineage(lineage), total] for lineage, total in sum_clades(counts).items()], "\t"
    )


def format_czid(counts):
    rows = [["tax_id", "tax_level", "genus_tax_id", "name", "category", "nt_rpm", "nt_count", "nr_count"]]
    for taxid, (lineage, total) in enumerate(sum_clades(counts).items(), 2):
        if len(lineage) >= 6:
            genus_id = len(lineage[5])
            level, taxid = (1, 100 + taxid) if len(lineage) == 7 else (2, genus_id)
            rows.append([taxid, level, genus_id, lineage[-1], lineage[0].lower(), 2.5 * total, total, 7])
    if count := counts.get("Lactobacillus"):
        rows.append(
            [
                -1900001578,
                1,
                13,
                "non-species-specific reads in genus Lactobacillus (1578)",
                "bacteria",
                2.5,
                count,
                7,
            ]
        )
    rows.append([-200, 2, -200, "all taxa with neither family nor genus classification", "", 1.5, 40, ""])
    return format_delimited([rows[0], *reversed(rows[1:])])


def format_kaiju(counts, path="out/sample.kaiju"):
    rows = [["file", "percent", "reads", "taxon_id", "taxon_name"]]
    rows += [[path, 1.5, count, taxid, name] for taxid, (name, count) in enumerate(counts.items(), 2)]
    rows += [[path, 1.5, 30, "NA", "cannot be assigned to a (non-viral) species"]]
    return format_delimited([*rows, [path, 1.5, UNCLASSIFIED_READS, "NA", "unclassified"]], "\t")


def format_emu(counts):
    total = sum(counts.values())
    rows = [["tax_id", "abundance", *RANKS[::-1], "estimated counts"]]
    rows += [
        [taxid, count / total, *LINEAGES[name][::-1], float(count)]
        for taxid, (name, count) in enumerate(counts.items(), 2)
    ]
    return format_delimited([*rows, ["unassigned", 0.0, *[""] * len(RANKS), UNCLASSIFIED_READS]], "\t")


def format_bracken(counts):
    rows = [
        [
            "name",
            "taxonomy_id",
            "taxonomy_lvl",
            "kraken_assigned_reads",
            "new_est_reads",
            "fraction_total_reads",
        ]
    ]
    rows += [[name, taxid, "S", 1, count, 0.5] for taxid, (name, count) in enumerate(counts.items(), 2)]
    return format_delimited(rows, "\t")


CLADE_WRITERS = [format_kraken, format_krakenuniq, format_mpa_style, format_czid]
WRITERS = [*CLADE_WRITERS, format_kaiju, format_emu, format_bracken]
