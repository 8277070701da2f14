"""Give every feature a unique, non-empty name."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bvkit.core.errors import InputError, format_names

_UNNAMED_FEATURE = "Unnamed feature"
_MAX_CHANCE_TOTAL = 50  # Two rare ASVs of one species can have the same counts.


def assign_feature_names(
    names: Sequence[str], block: sparse.csr_array, annotations: Sequence[Sequence[str]], source: str
) -> tuple[list[str], list[str]]:
    """Name the empty `names` and number the repeated ones, such as ASVs of one species. Also return notes.

    Raise InputError if a feature is repeated with the same values in `block` and in `annotations`.
    """
    notes = []
    if unnamed_count := names.count(""):
        names = [name or _UNNAMED_FEATURE for name in names]
        notes.append(f"Features without a name, read as {_UNNAMED_FEATURE!r}: {unnamed_count:,}.")
    if len(set(names)) == len(names):
        return list(names), notes
    _validate_no_copies(names, block, annotations, source)
    counts, taken, unique_names = Counter[str](), set(names), []
    for name in names:
        counts[name] += 1
        while counts[name] > 1 and f"{name} ({counts[name]})" in taken:
            counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    repeated = format_names(name for name, count in counts.items() if count > 1)
    return unique_names, [*notes, f"Repeated feature names are given a numeric suffix: {repeated}."]


def _validate_no_copies(
    names: Sequence[str], block: sparse.csr_array, annotations: Sequence[Sequence[str]], source: str
) -> None:
    totals, weighted_totals = block.sum(axis=0), block.T @ np.sqrt(np.arange(block.shape[0]))
    sample_counts = np.bincount(block.indices[block.data != 0], minlength=len(names))
    is_distinctive = (sample_counts > 1) & ((totals > _MAX_CHANCE_TOTAL) | (sample_counts > 4))
    copy_counts = Counter(
        (names[index], totals[index], weighted_totals[index], *(cells[index] for cells in annotations))
        for index in np.flatnonzero(is_distinctive).tolist()
    )
    if copies := [key[0] for key, count in copy_counts.items() if count > 1]:
        raise InputError(
            f"{source} lists {format_names(copies)} twice, with the same value in every sample. If these are "
            "different features, give them different names; if one is a copy, delete it."
        )
