"""Split a qPCR table's genus totals from their species, so that each copy is in one column."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from bvkit.cohort.feature_taxa import build_display_names, parse_table_taxa
from bvkit.cohort.table import AbundanceTable
from bvkit.taxonomy.taxon import Taxon, parse_taxon

_REMAINDER_NAME = re.compile(r"unclassified|unresolved|unassigned|unknown|other|[;|]", re.IGNORECASE)


def find_genus_totals(table: AbundanceTable) -> dict[int, list[int]]:
    """Map the index of each genus total to the targets within it, innermost total first.

    In a sequencing table a genus already excludes its species, so the result is empty.
    """
    if table.plate_quality is None or table.lineages:
        return {}
    return _find_members(table.features, parse_table_taxa(table))


def _find_members(names: Sequence[str], taxa: Sequence[Taxon]) -> dict[int, list[int]]:
    indices_by_group = defaultdict[str, list[int]](list)
    for index, taxon in enumerate(taxa):
        for group in taxon.path:
            indices_by_group[group].append(index)
    members_by_total = {
        index: [
            member
            for member in indices_by_group[genus.path[-1]]
            if taxa[member].path != genus.path or taxa[member].species or taxa[member].detail
        ]
        for index, genus in sorted(enumerate(taxa), key=lambda item: -len(item[1].path))
        if genus.rank == "genus" and not genus.detail and not _REMAINDER_NAME.search(names[index])
    }
    return {index: members for index, members in members_by_total.items() if members}


def subtract_members(copies: np.ndarray, members_by_total: dict[int, list[int]]) -> np.ndarray:
    """Return `copies` with each total reduced by its members, or set to 0 where they exceed it."""
    copies = copies.copy()
    for index, members in members_by_total.items():
        copies[:, index] = np.maximum(copies[:, index] - copies[:, members].sum(axis=1), 0)
    return copies


def to_disjoint_table(table: AbundanceTable) -> AbundanceTable:
    """Replace each genus total of `table` with its remainder. Apply this once, to the table as read."""
    if not (members_by_total := find_genus_totals(table)):
        return table
    return replace(table, values=sparse.csr_array(subtract_members(table.values.toarray(), members_by_total)))


def build_disjoint_names(table: AbundanceTable) -> tuple[str, ...]:
    """Return the display names of the columns of `to_disjoint_table(table)`."""
    return _mark_remainders(build_display_names(table), find_genus_totals(table))


def rename_remainders(names: Sequence[str]) -> tuple[str, ...]:
    """Rename each genus among the disjoint columns `names` that would be mistaken for a genus total."""
    return _mark_remainders(names, _find_members(names, list(map(parse_taxon, names))))


def _mark_remainders(names: Sequence[str], indices: Container[int]) -> tuple[str, ...]:
    return tuple(f"{name} (other)" if index in indices else name for index, name in enumerate(names))
