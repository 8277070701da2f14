"""Reduce the cumulative read counts of a taxonomic tree to features that count each read once."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from bvkit.cohort.table import Unit
from bvkit.core.errors import InputError
from bvkit.io.formats.clade_tree import RANK_NAMES, CladeTree, LazyLineages
from bvkit.io.formats.profile import Profile

RANK_CODES = {name: code for code, name in RANK_NAMES.items()} | {"superkingdom": "D"}
MAX_GENUS_SHIFT = 0.1
"""The total variation distance by which reading only species may change the genus-level composition."""
_MAX_CHILD_RATIO = 1.01  # Allows for rounded estimates.


def read_clades(
    tree: CladeTree,
    counts: np.ndarray,
    sample_ids: Sequence[str],
    format: str,
    source: str,
    level: str | None,
    *,
    validate_sums: bool = False,
) -> Profile:
    """Read the samples x rows clade `counts` at the rank `level`, or else at the lowest reliable ranks.

    `validate_sums` checks `tree` against the counts.
    """
    codes, counts = tree.codes, counts * (tree.codes != "")
    child_sums = np.array([np.bincount(tree.parents + 1, row, row.size + 1)[1:] for row in counts])
    if validate_sums and (is_exceeded := child_sums > _MAX_CHILD_RATIO * counts + 1).any():
        raise InputError(
            f"In {source}, the taxa below {tree.names[is_exceeded.any(axis=0).argmax()]!r} have more reads "
            "than that clade, as if rows were sorted, removed or edited. Provide the original report."
        )
    microbial_counts = counts * tree.is_microbial
    is_genus = codes == "G"
    if level is None and _shifts_genera(microbial_counts[:, is_genus], child_sums[:, is_genus]):
        counts = np.maximum(counts - child_sums, 0)
        is_selected = (codes == "S") | ((is_genus | (codes == "F")) & counts.any(axis=0))
        note = (
            "Where the reads with a species misrepresent a sample's genera, the reads that are assigned only "
            "to a genus or family are read too. `level` selects a single rank."
        )
    else:
        code = _select_rank(level, codes[counts.any(axis=0)], codes[microbial_counts.any(axis=0)], source)
        is_selected = codes == code
        note = (
            f"Clade read counts are read at the {RANK_NAMES[code]} rank, excluding unclassified reads and "
            "reads assigned only to a higher rank. `level` selects another rank."
        )
    features = list(compress(tree.names, is_selected.tolist()))
    lineages = LazyLineages(tree, np.flatnonzero(is_selected))
    if len(set(features)) < len(features):
        name_counts = Counter(features)
        features = [
            name if name_counts[name] == 1 else lineages[index] for index, name in enumerate(features)
        ]
    # kreport2mpa.py can write percentages.
    unit: Unit | None = None if (counts != np.floor(counts)).any() else "counts"
    return Profile(format, sample_ids, features, counts[:, is_selected], lineages, (note,), unit=unit)


def _shifts_genera(genus_counts: np.ndarray, species_sums: np.ndarray) -> bool:
    """Whether, in any sample, the species omit most reads of the genera or change their composition."""
    species_sums = np.minimum(species_sums, genus_counts)
    genus_totals, species_totals = genus_counts.sum(axis=1), species_sums.sum(axis=1)
    if not species_totals.any():
        return False
    # Both sides are multiplied by the two totals, which may be 0.
    differences = np.abs(genus_counts.T * species_totals - species_sums.T * genus_totals).sum(axis=0) / 2
    is_shifted = differences > MAX_GENUS_SHIFT * genus_totals * species_totals
    return bool((is_shifted | (2 * species_totals < genus_totals)).any())


def _select_rank(level: str | None, codes: np.ndarray, microbial_codes: np.ndarray, source: str) -> str:
    """Return the code of `level`, else of the lowest rank among the microbial clades that have reads."""
    if level is None:
        return next((code for code in RANK_NAMES if code in microbial_codes), "S")
    code = RANK_CODES.get(level.lower(), level.upper())
    if not code or code not in codes:
        raise InputError(f"{source} has no reads at `level` {level!r}. Use species, genus or family.")
    return code
