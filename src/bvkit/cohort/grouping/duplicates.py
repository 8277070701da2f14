"""Detect copies and technical replicates of a sample from its composition.

Two samples are near-duplicates if they differ by no more than sequencing noise, share enough minor taxa to
make a chance match unlikely, and are much closer to each other than to their other neighbours. Samples of
almost pure L. crispatus meet only the first condition.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bvkit.cohort.grouping.components import label_components
from bvkit.cohort.grouping.profiles import map_row_blocks
from bvkit.cohort.table import AbundanceTable
from bvkit.core.seeds import create_generator

_NOISE_CV = 0.25  # The coefficient of variation of an abundant taxon between technical replicates.
_MAX_DEPTH = 20_000  # Above this depth, cross-talk and contamination exceed the sampling noise.
_NEIGHBOR_COUNT = 8
_MAX_LEAF_SIZE = 512
_TREE_COUNT = 3
_MIN_REPLICATED_FRACTION = 0.1
_MAX_DISTANCE_RATIO = 0.5
_MIN_DISTANCE = 0.01  # Squared. Exceeds the rounding error among identical points.
_MAX_DIMENSION = 14  # Taxa are correlated, so more of them add little evidence.


class _Criteria(NamedTuple):
    max_dispersion: float
    """The squared difference per detected taxon, in units of its expected value between replicates."""
    min_evidence: float
    """Minus the logarithm of the approximate probability that an unrelated sample is this close."""

    def select_edges(self, edges: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        dispersion, evidence = statistics
        return edges[:, (dispersion <= self.max_dispersion) & (evidence >= self.min_evidence)]


_STRICT = _Criteria(1.2, 10)
_LENIENT = _Criteria(1.8, 3)
"""Applies where the strict criteria show that replicates are common."""


def find_duplicates(table: AbundanceTable, profiles: np.ndarray, subject_codes: np.ndarray) -> np.ndarray:
    """Return an integer per sample, equal among duplicates. `profiles` is `build_profiles(table)`."""
    depth, sample_count = _estimate_depth(table, profiles), len(profiles)
    copies = _find_copies(profiles, depth)
    rows = np.setdiff1d(np.flatnonzero(table.totals), copies[0], assume_unique=True)
    edges, statistics = _compare_neighbors(profiles[rows], depth[rows])
    links = _STRICT.select_edges(rows[edges], statistics)
    # A subject's consecutive samples can be alike by nature, so they do not count as replicates.
    replicated_rows = np.unique(links[:, subject_codes[links[0]] != subject_codes[links[1]]])
    if replicated_rows.size >= max(_MIN_REPLICATED_FRACTION * sample_count, 6):
        links = _LENIENT.select_edges(rows[edges], statistics)
    return label_components(sample_count, np.hstack([copies, links]))


def _estimate_depth(table: AbundanceTable, profiles: np.ndarray) -> np.ndarray:
    """Return the effective read counts, which rounding or filtering can lower."""
    resolution = map_row_blocks(
        lambda rows: (profiles[rows] + (profiles[rows] == 0)).min(axis=1), len(profiles)
    )
    implied_depth = np.maximum(1 / resolution, 1 / np.quantile(resolution, 0.25))
    return np.clip(np.fmin(table.depth, implied_depth), 1, _MAX_DEPTH).astype(np.float32)


def _find_copies(profiles: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Return edges from each repeat of a profile to its first row, unless it could recur by chance."""
    codes = pd.factorize(profiles.view(f"V{profiles[0].nbytes}")[:, 0].astype(object))[0]
    first_rows = np.unique(codes, return_index=True)[1][codes]
    rows = np.flatnonzero(first_rows != np.arange(codes.size))
    digits = np.log10(1 + profiles[rows] * depth[rows, None])
    minor_digits = digits.sum(axis=1) - digits.max(axis=1)
    is_informative = minor_digits >= np.log10(codes.size) + 2
    if 2 * is_informative.sum() >= _MIN_REPLICATED_FRACTION * codes.size:
        copy_counts = np.bincount(codes)[codes[rows]]
        is_informative |= (minor_digits > 0) & (copy_counts <= copy_counts[is_informative].max())
    return np.array([rows, first_rows[rows]])[:, is_informative]


def _stabilize_variance(profiles: np.ndarray, depth: np.ndarray | float) -> np.ndarray:
    """Transform abundances to about unit variance under negative binomial noise (Anscombe 1948)."""
    counts = profiles * depth
    nonzero = np.flatnonzero(counts != 0)  # Most are 0, and arcsinh is slow.
    counts.put(nonzero, 2 / _NOISE_CV * np.arcsinh(_NOISE_CV * np.sqrt(counts.take(nonzero))))
    return counts


def _compare_neighbors(profiles: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of close neighbours, of shape (2, count), and their `_Criteria` statistics."""
    leaves = []
    for search_depth in _select_search_depths(depth):
        points = _stabilize_variance(profiles, search_depth)
        for rows in _iter_leaves(points):
            pairs, ratios = _find_isolated_pairs(points.take(rows, axis=0))
            leaves.append((rows[pairs], ratios))
    if not leaves:
        return np.empty((2, 0), dtype=np.intp), np.empty((2, 0))
    edges, ratios = map(np.hstack, zip(*leaves, strict=True))
    statistics = map_row_blocks(
        lambda block: _compute_statistics(profiles, depth, edges[:, block], ratios[block]), ratios.size
    )
    return edges, statistics.T.astype(float)


def _compute_statistics(
    profiles: np.ndarray, depth: np.ndarray, pairs: np.ndarray, ratios: np.ndarray
) -> np.ndarray:
    """Return the dispersion and the evidence of each of `pairs`, with shape (count, 2)."""
    first, second = _stabilize_variance(profiles[pairs], depth[pairs, None].min(axis=0))
    taxon_counts = np.minimum((first + second) / 2, 1).sum(axis=1)
    dispersion = ((first - second) ** 2).sum(axis=1) / (2 * taxon_counts)
    # In d dimensions, the probability of a chance match scales with the distance to the power d.
    shared_counts = np.minimum(np.minimum(first, second) / 4, 1).sum(axis=1)
    dimensions = np.clip(shared_counts - 1, 0, _MAX_DIMENSION)
    return np.column_stack([dispersion, -np.log(np.maximum(ratios, 1e-3)) * dimensions / 2])


def _select_search_depths(depth: np.ndarray) -> list[float]:
    """Return a typical depth, and a lower one if some samples may be rarefied copies."""
    if depth.size < 3:
        return []
    low, typical = np.quantile(depth, [0.02, 0.5]).tolist()
    return [typical, low] if low < typical / 3 else [typical]


def _find_isolated_pairs(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mutually close pairs, and their squared distances relative to a further neighbour's."""
    points = points - points.mean(axis=0)
    norms = (points**2).sum(axis=1)
    distances = -2 * points @ points.T
    distances += norms[:, None] + norms
    neighbor_rank = min(_NEIGHBOR_COUNT, len(points) - 1)
    rows = _select_isolated_rows(distances, neighbor_rank)
    distances = distances[rows]
    reference = np.maximum(np.partition(distances, neighbor_rank, axis=1)[:, neighbor_rank], _MIN_DISTANCE)
    ratios = np.maximum(distances[:, rows], _MIN_DISTANCE) / np.minimum(reference[:, None], reference)
    is_selected = (ratios <= _MAX_DISTANCE_RATIO) & (rows[:, None] < rows)
    return rows[np.array(np.nonzero(is_selected))], ratios[is_selected]


def _select_isolated_rows(distances: np.ndarray, neighbor_rank: int) -> np.ndarray:
    """Return the rows whose nearest neighbour may be close enough. Counting is faster than partitioning."""
    diagonal = distances.diagonal().copy()
    np.fill_diagonal(distances, np.inf)
    nearest = np.maximum(np.minimum(distances.min(axis=0), distances.min(axis=1)), _MIN_DISTANCE)
    np.fill_diagonal(distances, diagonal)
    is_near = distances < (0.99 / _MAX_DISTANCE_RATIO * nearest)[:, None]  # 0.99 allows for rounding.
    return np.flatnonzero(np.bitwise_count(np.packbits(is_near, axis=1)).sum(axis=1) <= neighbor_rank)


def _iter_leaves(points: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the rows of each leaf of several random projection trees, or all rows of a small table."""
    if len(points) <= 4 * _MAX_LEAF_SIZE:
        yield np.arange(len(points))
        return
    rng = create_generator(0, "duplicates")
    pending = [np.arange(len(points))] * _TREE_COUNT
    while pending:
        rows = pending.pop()
        if rows.size <= _MAX_LEAF_SIZE:
            yield rows
        else:
            first, second = points[rng.choice(rows, 2, replace=False)]
            pending += np.array_split(rows[np.argsort(_project_rows(points, rows, first - second))], 2)


def _project_rows(points: np.ndarray, rows: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return map_row_blocks(lambda block: points.take(rows[block], axis=0) @ direction, rows.size)
