"""Reject a profile of one sample whose statistics, such as reads and k-mers, would be read as samples."""

import numpy as np
from scipy import sparse

from bvkit.cohort.cells import split_header_words
from bvkit.core.errors import InputError, format_names
from bvkit.io.layout.abundances import select_finite_block
from bvkit.io.layout.headers import is_summary_name
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.oriented_grid import OrientedGrid

_MAX_COLUMNS = 40  # The widest profile, CZ ID's, has about 35.
_STATISTIC_WORDS = frozenset(
    {"read", "reads", "taxreads", "count", "counts", "abundance", "fraction", "proportion"}
    | {"percent", "percentage", "pct", "kmer", "kmers", "mers", "minimizers", "dup", "duplication"}
    | {"cov", "coverage", "rpm", "bpm", "contigs"}
)
_QUALIFIER_WORDS = frozenset(
    {"clade", "tax", "taxon", "direct", "assigned", "added", "new", "est", "estimated", "total", "relative"}
    | {"rel", "unique", "distinct", "kraken", "bracken", "nt", "nr", "k", "n", "num", "number"}
    | {"raw", "of", "from", "the"}
)
_ROUNDING_TOLERANCE = 2e-3
_MIN_MATCHING_TAXA = 3
_MAX_COLUMNS_PER_COPY = 8


def validate_not_statistics(
    table: OrientedGrid, values: sparse.csr_array, samples: np.ndarray, taxa: np.ndarray, hints: Hints
) -> None:
    """Raise InputError if the names or the values of `samples` show that they describe a single sample."""
    if not table.taxa_in_rows or samples.size < 2 or len(table.samples) > _MAX_COLUMNS:
        return
    names = [table.samples[index] for index in samples.tolist()]
    if any(map(hints.is_known_sample, names)):
        return
    if 2 * sum(map(_is_statistic_name, names)) < len(names):
        columns = np.flatnonzero([not is_summary_name(name) for name in table.samples])
        block = select_finite_block(values, np.arange(len(table.samples)), taxa).toarray()
        copy_count = sum(_has_rescaled_copy(row, block[columns]) for row in block[samples])
        # A table may give every sample in two units, and a table of many samples their sum and mean.
        if not len(names) / _MAX_COLUMNS_PER_COPY <= copy_count < len(names):
            return
    raise InputError(
        f"The columns {format_names(names)} of {table.grid.source} look like statistics of one sample, as in "
        "a profiler's report with edited headers. Restore the original headers, or keep only the taxon names "
        "and one column of abundances. If they are samples, list them in `metadata`."
    )


def _is_statistic_name(name: str) -> bool:
    words = set(split_header_words(name.replace("%", " percent "))) - _QUALIFIER_WORDS
    return bool(words) and words <= _STATISTIC_WORDS


def _has_rescaled_copy(counts: np.ndarray, candidates: np.ndarray) -> bool:
    """Return whether a row of `candidates` is `counts` in another unit, such as percent."""
    if (max_count := counts.max()) <= 0:
        return False
    maxima, expected = candidates.max(axis=1), counts / max_count
    is_rescaled = (maxima > 0) & (candidates % 1).any(axis=1)
    is_rescaled &= (2 * maxima < max_count) | (not (counts % 1).any())
    # Two samples that one taxon dominates are nearly proportional too, but not in their minor taxa.
    return any(
        errors.max() <= _ROUNDING_TOLERANCE
        and np.unique(counts[errors < _ROUNDING_TOLERANCE * expected]).size >= _MIN_MATCHING_TAXA
        for errors in np.abs(candidates[is_rescaled] / maxima[is_rescaled, None] - expected)
    )
