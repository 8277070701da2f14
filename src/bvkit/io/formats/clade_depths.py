"""The depth of each row of a Kraken-style report: its indentation, or else what its read counts imply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bvkit.core.errors import InputError

_RANK_ORDER = {code: order for order, code in enumerate("RDKPCOFGS")}
_NESTED_CODES = frozenset("PCOFGS")
_INDENT_WIDTH = 2


@dataclass
class _OpenClade:
    row: int
    rank_order: int
    unmatched_reads: float
    """The reads of its descendants that no row has accounted for yet."""


def resolve_depths(
    codes: Sequence[str],
    indents: Sequence[str],
    clade_counts: np.ndarray,
    parse_own_counts: Callable[[], np.ndarray],
    source: str,
) -> np.ndarray | list[int]:
    """Return the rows' depths. Both kinds of counts are samples x rows; own counts exclude descendants."""
    depths = np.fromiter(map(len, indents), int, len(indents))
    unindented_rows = np.flatnonzero(depths < _INDENT_WIDTH).tolist()
    if np.ptp(depths) and all(_may_be_top_level(row, codes[row]) for row in unindented_rows):
        return depths
    if len(_NESTED_CODES.intersection(codes)) < 2:  # Filtered to one rank, whose rows cannot be nested.
        return [int(code in _NESTED_CODES) if code in _RANK_ORDER else 2 for code in codes]
    return _infer_depths(codes, clade_counts.sum(axis=0), parse_own_counts().sum(axis=0), source)


def _may_be_top_level(row: int, code: str) -> bool:
    """The unclassified reads and the root come first, with codes that depend on the profiler."""
    return code in ("U", "R", "D") or (row < 2 and code not in _NESTED_CODES)


def _infer_depths(
    codes: Sequence[str], clade_counts: np.ndarray, own_counts: np.ndarray, source: str
) -> list[int]:
    """Nest each row in the last clade of a higher rank that has enough unmatched reads.

    Ranks alone would assign a species without a genus, such as BVAB1, to the preceding genus.
    """
    depths: list[int] = []
    ancestors = [_OpenClade(-1, -1, np.inf)]

    def close_clade() -> None:
        clade = ancestors.pop()
        if clade.unmatched_reads > len(depths) - clade.row:  # Bracken truncates the count of each row.
            raise InputError(
                f"The names in {source} have lost the indentation that encodes the taxonomic tree, and the "
                "read counts do not add up, as if rows were sorted or removed. Provide the original report."
            )

    for row, (code, count, own_count) in enumerate(zip(codes, clade_counts, own_counts, strict=True)):
        rank_order = _RANK_ORDER.get(code[:1])
        # An intermediate rank, such as G1, is below the rank of its letter.
        max_order = np.inf if rank_order is None else rank_order - (len(code) == 1)
        while ancestors[-1].unmatched_reads < count or ancestors[-1].rank_order > max_order:
            close_clade()
        parent = ancestors[-1]
        parent.unmatched_reads -= count
        depths.append(len(ancestors))
        ancestors.append(_OpenClade(row, max(parent.rank_order, rank_order or 0), count - own_count))
    while len(ancestors) > 1:
        close_clade()
    return depths
