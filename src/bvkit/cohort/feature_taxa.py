"""The taxa of a table's features: display names, aggregation by rank and filtering by taxon."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.cohort.table import AbundanceTable
from bvkit.core.errors import InputError, format_names, suggest_choice
from bvkit.taxonomy.catalogue import GENUS, NOT_BACTERIA, RANKS
from bvkit.taxonomy.lineage_parser import has_no_kingdom, split_lineage
from bvkit.taxonomy.taxon import Taxon, parse_taxon

UNASSIGNED = "Unassigned"
_MAX_ID_LENGTH = 24
_GTDB_NAME = re.compile(  # SILVA has UBA1819 too.
    r"(?<![^\W_])(?:UBA(?!1819)\d+|28L|sp\d{9}|[A-Z][a-z]{5,}_[A-Z](?:_\d{4,})?$)(?![^\W_])"
)


def parse_table_taxa(table: AbundanceTable) -> list[Taxon]:
    """Parse the taxon of each feature. In a GTDB table, mark Bifidobacterium as suspected Gardnerella."""
    lineages = table.lineages or ("",) * len(table.features)
    taxa = [parse_taxon(name, lineage) for name, lineage in zip(table.features, lineages, strict=True)]
    ambiguous_indices = [  # GTDB has no order Bifidobacteriales.
        index
        for index, taxon in enumerate(taxa)
        if taxon.name == "Bifidobacterium"
        and "Bifidobacteriales" not in (lineages[index] or table.features[index])
    ]
    has_gardnerella = any(taxon.genus == "Gardnerella" and not taxon.renamed for taxon in taxa)
    if ambiguous_indices and not has_gardnerella and _is_gtdb(table.features, lineages):
        for index in ambiguous_indices:
            taxa[index] = replace(taxa[index], suspected="Gardnerella")
    return taxa


def _is_gtdb(features: Sequence[str], lineages: Sequence[str]) -> bool:
    """Whether any name is specific to GTDB or Greengenes2, neither of which has a genus Gardnerella."""
    return any(_GTDB_NAME.search(lineage or name) for name, lineage in zip(features, lineages, strict=True))


def build_display_names(table: AbundanceTable, taxa: Sequence[Taxon] = ()) -> tuple[str, ...]:
    """Return a short, unique name in current nomenclature for each feature. Pass `taxa` if already parsed."""
    names = list(map(_format_display_name, table.features, taxa or parse_table_taxa(table), strict=True))
    name_counts = Counter(names)
    used_names = set(names)
    suffix_counts: Counter[str] = Counter()
    for index, (name, feature) in enumerate(zip(names, table.features, strict=True)):
        if name_counts[name] == 1 or name == feature:
            continue
        unique_name = name if ";" in feature or "|" in feature else f"{name} ({_truncate_id(feature)})"
        while unique_name in used_names:
            suffix_counts[name] += 1
            unique_name = f"{name} ({suffix_counts[name]})"
        used_names.add(unique_name)
        names[index] = unique_name
    return tuple(names)


def _format_display_name(feature: str, taxon: Taxon) -> str:
    if not taxon.recognised and not (taxon.name and "__" in feature):
        return _truncate_id(feature) if len(feature) > 80 or feature.isalnum() else feature
    if (
        taxon.detail
        and not taxon.genus
        and len(split_lineage(feature)) == 1
        and parse_taxon(feature) == taxon
    ):
        return feature.replace("_", " ")  # a study-specific cluster, such as Ruminococcaceae_3
    return f"{taxon.name} {taxon.detail}".strip()


def _truncate_id(feature: str) -> str:
    """Truncate a sequence or hash to 8 characters, and any other name to 80."""
    return feature[:8] + "..." if len(feature) > _MAX_ID_LENGTH and feature.isalnum() else feature[:80]


def build_name_table(table: AbundanceTable) -> pd.DataFrame:
    """Tabulate each input feature with its display name, parsing status and lineage."""
    taxa = parse_table_taxa(table)
    parsing = pd.DataFrame(
        {
            "feature": table.features,
            "name": build_display_names(table, taxa),
            "rank": [taxon.rank for taxon in taxa],
            "recognised": [taxon.recognised for taxon in taxa],
            "renamed": [taxon.renamed for taxon in taxa],
            "suspected": [taxon.suspected for taxon in taxa],
        }
    )
    return pd.concat([parsing, pd.DataFrame([taxon.ranks for taxon in taxa], columns=list(RANKS))], axis=1)


def build_aggregation_matrix(targets: Sequence[str], names: Sequence[str]) -> sparse.csr_array:
    """Build the 0/1 matrix that sums feature `i` into the column of `names` equal to `targets[i]`."""
    column_indices = {name: index for index, name in enumerate(names)}
    coordinates = (
        np.arange(len(targets)),
        np.array([column_indices[target] for target in targets], dtype=np.intp),
    )
    return sparse.csr_array((np.ones(len(targets)), coordinates), shape=(len(targets), len(names)))


def collapse_to_rank(table: AbundanceTable, rank: str) -> AbundanceTable:
    """Sum the features of each taxon at `rank`, preserving sample totals.

    Features that are unresolved at `rank` form separate columns, such as `Lactobacillus (unresolved)`.
    """
    if rank not in RANKS:
        raise InputError(f"{rank!r} is not a taxonomic rank. {suggest_choice(rank, RANKS)}")
    depth = RANKS.index(rank) + 1
    taxa = parse_table_taxa(table)
    if not any(taxon.ranks[depth - 1] for taxon in taxa):
        raise InputError(
            f"Cannot collapse the table: no feature is resolved to {rank} level "
            f"({format_names(table.features, 3)}). Pass a taxonomy table as `taxonomy`, or use a higher rank."
        )
    groups = {taxon: _get_collapsed_feature(taxon, depth) for taxon in set(taxa)}
    targets = [groups[taxon][0] for taxon in taxa]
    lineages = dict(groups[taxon] for taxon in dict.fromkeys(taxa))
    values = sparse.csr_array(table.values @ build_aggregation_matrix(targets, list(lineages)))
    values.sort_indices()
    return replace(table, values=values, features=tuple(lineages), lineages=tuple(lineages.values()))


def _get_collapsed_feature(taxon: Taxon, depth: int) -> tuple[str, str]:
    """Return the feature name and lineage of `taxon` in a table collapsed to the first `depth` ranks."""
    ranks = taxon.ranks[:depth]
    lowest_name = next((name for name in reversed(ranks) if name), "")
    name = ranks[-1] or (f"{lowest_name} (unresolved)" if lowest_name else UNASSIGNED)
    if depth > GENUS and taxon.suspected == "Gardnerella":
        name = f"{lowest_name} (or Gardnerella)"  # GTDB's genus, distinct from Bifidobacterium sensu stricto
    return name, format_lineage(ranks)


def format_lineage(ranks: Sequence[str]) -> str:
    """Format `ranks` as a prefixed lineage that round-trips through `parse_taxon`."""
    return ";".join(f"{rank[0]}__{name}" for rank, name in zip(RANKS, ranks, strict=False) if name)


def compute_lactobacillus_abundance(table: AbundanceTable) -> np.ndarray:
    """Return the relative abundance of Lactobacillus sensu lato (pre-2020) among each sample's bacteria."""
    taxa, lineages = parse_table_taxa(table), table.lineages or ("",) * len(table.features)
    is_bacterial = [
        taxon.ranks[0] not in NOT_BACTERIA and bool(taxon.path or not has_no_kingdom(name, lineage))
        for taxon, name, lineage in zip(taxa, table.features, lineages, strict=True)
    ]
    totals = table.values @ np.array(is_bacterial, dtype=np.float64)
    is_lactobacillus = np.array(["Lactobacillus" in taxon.path for taxon in taxa], dtype=np.float64)
    return table.values @ is_lactobacillus / np.where(totals > 0, totals, 1)


def remove_host_features(table: AbundanceTable) -> AbundanceTable:
    """Drop human and other chordate features, which reflect sampling rather than the microbiome."""
    kept_indices = [
        index for index, taxon in enumerate(parse_table_taxa(table)) if "Chordata" not in taxon.ranks
    ]
    if len(kept_indices) in (0, len(table.features)):
        return table
    return replace(
        table,
        values=table.values[:, kept_indices],
        features=tuple(table.features[index] for index in kept_indices),
        lineages=table.lineages and tuple(table.lineages[index] for index in kept_indices),
    )
