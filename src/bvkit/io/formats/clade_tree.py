"""`CladeTree`: the clades of a report at the main ranks, with their parents and lineages."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from typing import Any

import numpy as np

from bvkit.taxonomy.catalogue import NOT_BACTERIA

RANK_NAMES = {
    "S": "species",
    "G": "genus",
    "F": "family",
    "O": "order",
    "C": "class",
    "P": "phylum",
    "D": "domain",
}
_CODE_POINTS = {code: ord(code) for code in RANK_NAMES}
_DOMAINS = frozenset({"Bacteria", "Archaea", *NOT_BACTERIA})
_NOT_MICROBIAL = frozenset({*NOT_BACTERIA, "Chordata", "Mammalia", "Homo", "Homo sapiens"})
_KNOWN_NAMES = _DOMAINS | _NOT_MICROBIAL
_MAX_LINEAGE_RANKS = 30


@dataclass(frozen=True, eq=False)
class CladeTree:
    """One entry per row of a report, in depth-first order."""

    codes: np.ndarray
    """A key of `RANK_NAMES`, or empty for a row at any other rank."""
    names: Sequence[str]
    parents: np.ndarray
    """The nearest ancestor that has a code, or -1."""
    is_microbial: np.ndarray

    @classmethod
    def from_rows(
        cls, depths: Sequence[int] | np.ndarray, codes: Sequence[str], names: Sequence[str]
    ) -> CladeTree:
        """Link the rows by their `depths`."""
        main_codes = np.fromiter(map(_CODE_POINTS.get, codes, repeat(0)), np.uint32, len(codes)).view("U1")
        is_microbial = np.ones(len(names) + 1, dtype=bool)  # The last entry is for the parent -1.
        for row in compress(range(len(names)), map(_KNOWN_NAMES.__contains__, names)):
            if names[row] in _DOMAINS:  # Its code depends on the release of NCBI's taxonomy.
                main_codes[row] = "D"
            is_microbial[row] = not (main_codes[row] and names[row] in _NOT_MICROBIAL)
        ancestors = parents = _find_parents(np.asarray(depths), main_codes != "")
        while ancestors.max() >= 0:
            is_microbial &= is_microbial[ancestors]
            ancestors = ancestors[ancestors]
        return cls(main_codes, names, parents[:-1], is_microbial[:-1])

    def format_lineage(self, row: int) -> str:
        """Return the lineage of `row`, such as d__Bacteria;g__Sneathia."""
        parts: list[str] = []
        while row >= 0 and len(parts) < _MAX_LINEAGE_RANKS:
            parts.append(f"{self.codes.item(row).lower()}__{self.names[row]}")
            row = self.parents.item(row)
        return ";".join(reversed(parts))


def _find_parents(depths: np.ndarray, is_eligible: np.ndarray) -> np.ndarray:
    """Return each row's nearest eligible ancestor or -1, and then a -1, so that -1 is its own parent."""
    parents = np.append(np.arange(-1, depths.size - 1), -1)
    depths, is_eligible, rows = np.append(depths, -1), np.append(is_eligible, True), np.arange(depths.size)
    while (rows := rows[depths[parents[rows]] >= depths[rows]]).size:
        parents[rows] = parents[parents[rows]]
    while (rows := np.flatnonzero(~is_eligible[parents])).size:
        parents[rows] = parents[parents[rows]]
    return parents


@dataclass(frozen=True, eq=False)
class LazyLineages(Sequence[str]):
    """The lineages of `rows`, formatted on access: a directory needs one per taxon, not one per file."""

    tree: CladeTree
    rows: np.ndarray

    def __len__(self) -> int:
        return self.rows.size

    def __getitem__(self, index: Any) -> Any:
        return self.tree.format_lineage(self.rows.item(index))
