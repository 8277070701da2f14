"""Remove double counting from tables that list both a taxon and its descendants."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from bvkit.cohort.table import AbundanceTable
from bvkit.io.units import infer_unit
from bvkit.taxonomy.lineage_parser import METAPHLAN_UNCLASSIFIED
from bvkit.taxonomy.taxon import parse_taxon

_RELATIVE_TOLERANCE = 2e-3  # The rounding error allowed, relative to a parent's abundance.
_PREFERRED_RANKS = ("species", "s", "genus", "g", "family", "f")
_TOP_RANKS = ("root", "no rank", "domain", "superkingdom", "kingdom", "r", "d", "k", "-")
_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z _.-]{3,}")

type _Lineage = tuple[str, ...]


def collapse_nested_ranks(table: AbundanceTable) -> tuple[AbundanceTable, list[str]]:
    """Keep the lowest ranks, down to species, and each parent's remainder. Return the table and notes."""
    has_lineage_names = any(map("".join(table.features).__contains__, ";|"))
    if table.lineages and not has_lineage_names:
        return table, []
    if has_lineage_names and (species := _find_metaphlan_species(table)).size:
        return _select_features(
            table, _rescale_to_classified(table, species), species, "The species are read"
        )
    lineages = list(map(_split_lineage if has_lineage_names else _look_up_lineage, table.features))
    parents, feature_count = _find_parents(lineages), len(lineages)
    if (parents < 0).all():
        return table, []
    is_strain = np.array([bool(ranks) and ranks[-1].startswith("t__") for ranks in lineages]) & (parents >= 0)
    children = np.flatnonzero((parents >= 0) & ~is_strain)
    adjacency = sparse.csr_array(
        (np.ones(children.size), (children, parents[children])), shape=(feature_count, feature_count)
    )
    child_sums = table.values @ adjacency
    remainders = (table.values - child_sums).tocsr()
    tolerance = _RELATIVE_TOLERANCE * _compute_column_maxima(table.values) + _estimate_rounding_error(table)
    is_parent = np.bincount(parents[children], minlength=feature_count) > 0
    is_informative = _compute_column_maxima(child_sums) > 10 * tolerance
    covers_children = is_informative & (_compute_column_maxima(-remainders) <= tolerance)
    lacks_remainder = is_parent & (_compute_column_maxima(remainders) <= tolerance)
    # Without nesting, a higher taxon has only the reads that were not resolved further. It can exceed its
    # children by chance, but not across the table, and it does not equal their sum.
    equals_children = covers_children & lacks_remainder
    covering_count = covers_children.sum()
    if covering_count >= max(0.9 * is_informative.sum(), 3) and 4 * equals_children.sum() >= covering_count:
        is_cumulative = is_parent
    else:
        is_cumulative = equals_children & (np.bincount(child_sums.indices, minlength=feature_count) >= 3)
    if not is_cumulative.any():
        return table, []
    values = (table.values - child_sums @ sparse.diags_array(is_cumulative.astype(float))).tocsr().maximum(0)
    selected = np.flatnonzero(~(is_cumulative & lacks_remainder) & ~is_strain)
    method = "The lowest ranks are read, with the unassigned remainder of each higher taxon"
    return _select_features(table, values, selected, method)


def select_lowest_rank(values: sparse.csr_array, ranks: Sequence[str]) -> np.ndarray:
    """Mask the features of the lowest of `ranks` if a top-rank feature includes them; else all features."""
    names = np.array([rank.lower() for rank in ranks])
    depths = sorted((name for name in set(names) if name.isdecimal()), key=lambda name: (len(name), name))
    lowest_rank = next((name for name in (*_PREFERRED_RANKS, *depths[::-1]) if name in names), "")
    is_lowest, root = names == lowest_rank, int(values.sum(axis=0).argmax())
    lowest_sums = values @ is_lowest.astype(float)
    root_values = values[:, [root]].toarray()[:, 0]
    is_covered = lowest_sums.any() and (root_values >= (1 - _RELATIVE_TOLERANCE) * lowest_sums).all()
    is_nested = is_covered and names[root] in (*depths[:2], *_TOP_RANKS) and not is_lowest[root]
    return is_lowest if is_nested else np.ones_like(is_lowest)


def format_nesting_note(method: str) -> str:
    """Return the note that tells the user which ranks of a nested table are read."""
    return f"The table has nested ranks. {method}, to avoid double counting."


def _find_metaphlan_species(table: AbundanceTable) -> np.ndarray:
    """Return the species indices of nested MetaPhlAn percentages, whose higher ranks need not sum exactly."""
    rank_prefixes = [name[name.rfind("|") :][:4] for name in table.features]
    is_species = np.array([prefix == "|s__" for prefix in rank_prefixes])
    ancestors = (
        name[:end] for name in table.features if "|" in name for end in (name.find("|"), name.rfind("|"))
    )
    if (
        not is_species.any()
        or table.values.data.max(initial=0) > 100.5
        or ("|t__" not in rank_prefixes and set(table.features).isdisjoint(ancestors))
    ):
        return np.array([], dtype=int)
    phylum_sums = table.values @ np.array([prefix == "|p__" for prefix in rank_prefixes], dtype=float)
    return np.flatnonzero(is_species & (table.values @ is_species.astype(float) >= 0.95 * phylum_sums).all())


def _rescale_to_classified(table: AbundanceTable, species: np.ndarray) -> sparse.csr_array:
    """Rescale to percentages of classified reads, as MetaPhlAn reports without unclassified estimation."""
    unclassified = table.values @ np.isin(table.features, METAPHLAN_UNCLASSIFIED).astype(float)
    classified = table.values[:, species].sum(axis=1)
    scale = 1 + unclassified / np.where(classified > 0, classified, 1)
    return (sparse.diags_array(scale) @ table.values).tocsr()


def _select_features(
    table: AbundanceTable, values: sparse.csr_array, indices: np.ndarray, method: str
) -> tuple[AbundanceTable, list[str]]:
    values = values[:, indices]
    values.eliminate_zeros()
    values.sort_indices()
    lineages = table.lineages and tuple(table.lineages[index] for index in indices)
    features = tuple(table.features[index] for index in indices)
    table = replace(table, values=values, features=features, lineages=lineages, unit=infer_unit(values))
    return table, [format_nesting_note(method)]


def _compute_column_maxima(values: sparse.csr_array) -> np.ndarray:
    return values.max(axis=0).toarray().ravel()


def _estimate_rounding_error(table: AbundanceTable) -> float:
    """Estimate the absolute error of a sum from the number of decimals in the values."""
    data = table.values.data[:10_000]
    decimals = next(
        (count for count in range(6) if np.allclose(data, data.round(count), rtol=0, atol=1e-9)), 6
    )
    return 3 * 10.0**-decimals if decimals else 0.0


def _split_lineage(name: str) -> _Lineage:
    return tuple(part.strip() for part in re.split("[;|]", name.rstrip(";| "))[:40])


def _look_up_lineage(name: str) -> _Lineage:
    if not _PLAIN_NAME.fullmatch(name):
        return ()
    taxon = parse_taxon(name)
    return (*filter(None, (*taxon.ranks, taxon.detail)),) if taxon.recognised else ()


def _find_parents(lineages: Sequence[_Lineage]) -> np.ndarray:
    """Return the index of each feature's nearest ancestor in `lineages`, or -1."""
    if not any(lineages):
        return np.full(len(lineages), -1)
    index_by_lineage = {lineage: index for index, lineage in reversed(list(enumerate(lineages))) if lineage}

    def find_parent(lineage: _Lineage) -> int:
        ancestors = (lineage[:depth] for depth in range(len(lineage) - 1, 0, -1))
        return next(
            (index_by_lineage[ancestor] for ancestor in ancestors if ancestor in index_by_lineage), -1
        )

    return np.array([find_parent(lineage) for lineage in lineages])
