"""Relief and ReliefF feature scores, from differences to the nearest neighbours in each class.

A score is the mean over all target rows of (weighted diff to the nearest misses - to the nearest hits),
after Kira and Rendell 1992 and Robnik-Sikonja and Kononenko 2003 (Mach Learn 53:23). Time is
O(rows x non-zero elements), so quadratic in the row count; memory is linear.
"""

from typing import Literal

import numpy as np
from numba import njit

from bvkit.kernels.columns import compress_rows, prepare_training_arrays
from bvkit.kernels.relief_search import CandidateSearch

_BLOCK_ELEMENTS = 1 << 18
_MAX_DIFF = 2.0**36  # Fixed point: diffs are integers, so sums are exact and equal distances tie.
_RAMP_START, _RAMP_END = 0.04, 0.10
_RANK_SIGMA = 20.0
_kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "nsz", "nnan"}, error_model="numpy")


def compute_relieff_scores(
    X: np.ndarray,
    y: np.ndarray,
    weights: Literal["exp_rank", "equal_k"] = "exp_rank",
    neighbour_count: int | None = None,
) -> np.ndarray:
    """Score features as R's `CORElearn::attrEval` with "ReliefFexpRank" or "ReliefFequalK".

    With u = |difference| / range, diff = clip((u - 0.04) / 0.06, 0, 1), and distance is the sum of diffs.
    Rows at distance 0 are excluded. "equal_k" weights 10 neighbours per class equally; "exp_rank" weights 70
    by exp(-(rank / 20)^2), where tied distances take the minimum rank.
    """
    by_rank = weights == "exp_rank"
    ranks = np.arange((70 if by_rank else 10) if neighbour_count is None else min(neighbour_count, len(y)))
    rank_weights = np.exp(-((ranks / _RANK_SIGMA) ** 2)) if by_rank else np.ones(ranks.size)
    return _compute_scores(X, y, rank_weights, ramp=True, squared=False)


def compute_relief_scores(
    X: np.ndarray,
    y: np.ndarray,
    neighbour_count: int = 5,
    distance: Literal["squared", "manhattan"] = "squared",
) -> np.ndarray:
    """Score features as R's `FSelector::relief` with every row as a target: diff = |difference| / range."""
    return _compute_scores(
        X, y, np.ones(np.clip(neighbour_count, 0, len(y))), ramp=False, squared=distance == "squared"
    )


def _compute_scores(
    X: np.ndarray, y: np.ndarray, rank_weights: np.ndarray, ramp: bool, squared: bool
) -> np.ndarray:
    if not rank_weights.size:
        raise ValueError("Relief requires a neighbour_count of at least 1.")
    X, labels, _ = prepare_training_arrays(X, y)
    (n, p), negative_count = X.shape, int((labels == 0).sum())
    if negative_count in (0, n):
        return np.zeros(p)
    # Convert to fixed point, in which the maximum diff is _MAX_DIFF.
    ramp_start, ramp_width = (_RAMP_START, _RAMP_END - _RAMP_START) if ramp else (0.0, 1.0)
    rows = X[np.argsort(labels, kind="stable")]
    rows -= rows.min(axis=0)
    value_ranges = rows.max(axis=0)
    rows /= np.maximum(value_ranges * (ramp_width / _MAX_DIFF), np.finfo(float).tiny)
    np.rint(rows, out=rows)
    ramp_start = float(round(ramp_start / ramp_width * _MAX_DIFF))
    # Precompute each row's distance to the zero vector; only a target's non-zero elements adjust it.
    starts, features, values = compress_rows(rows, rows > 0)
    element_rows = np.repeat(np.arange(n), np.diff(starts).astype(np.intp))
    zero_diffs = np.clip(values - ramp_start, 0.0, _MAX_DIFF)
    zero_distances = np.bincount(
        element_rows, np.rint(zero_diffs**2 / _MAX_DIFF) if squared else zero_diffs, n
    ).astype(float)
    search = CandidateSearch(rows, starts, features, values, zero_distances, ramp_start, _MAX_DIFF, squared)
    matrix_arguments = (rows, starts, features, values, ramp_start)

    scores, row_weights = np.zeros(p), np.zeros(n)
    block_size = max(1, _BLOCK_ELEMENTS // n)
    for first_target in range(0, n, block_size):
        targets = range(first_target, min(first_target + block_size, n))
        approximate_distances = search.compute_distances(targets)
        for class_rows in (range(negative_count), range(negative_count, n)):
            neighbour_count = min(rank_weights.size, len(class_rows))
            candidates, counts = search.find_candidates(
                targets, approximate_distances, class_rows, neighbour_count
            )
            distances = np.full(candidates.shape, np.inf)
            arguments = (*matrix_arguments, first_target, candidates, counts, distances)
            _compute_distances(*arguments, zero_distances, squared, ramp)
            nearest_distances = np.sort(distances)[:, :neighbour_count].copy()
            _accumulate_neighbour_diffs(
                *arguments,
                class_rows.start,
                class_rows.stop,
                nearest_distances,
                rank_weights,
                scores,
                row_weights,
                np.empty(n),
            )
    scores += np.bincount(features, zero_diffs * row_weights[element_rows], p)
    return np.round(scores / (n * _MAX_DIFF), 10) + 0.0


@njit(inline="always")
def _compute_diff_change(value: float, target_value: float, ramp_start: float) -> float:
    """Return diff(value, target_value) - diff(value, 0)."""
    ramp_end = ramp_start + _MAX_DIFF
    return min(max(abs(value - target_value), ramp_start), ramp_end) - min(max(value, ramp_start), ramp_end)


@_kernel
def _compute_distances(
    rows: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    ramp_start: float,
    first_target: int,
    candidates: np.ndarray,
    counts: np.ndarray,
    distances: np.ndarray,
    zero_distances: np.ndarray,
    squared: bool,
    skip_duplicates: bool,
) -> None:
    """Write each target's exact distances to its candidates, except those excluded as neighbours."""
    for t in range(counts.size):
        for a in range(counts[t]):
            i = candidates[t, a]
            distance = zero_distances[i]
            for k in range(starts[first_target + t], starts[first_target + t + 1]):
                value = rows[i, features[k]]
                if squared:
                    distance += np.rint((value - values[k]) ** 2 / _MAX_DIFF) - np.rint(value**2 / _MAX_DIFF)
                else:
                    distance += _compute_diff_change(value, values[k], ramp_start)
            if i != first_target + t and (distance > 0 or not skip_duplicates):
                distances[t, a] = distance


@_kernel
def _accumulate_neighbour_diffs(
    rows: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    ramp_start: float,
    first_target: int,
    candidates: np.ndarray,
    counts: np.ndarray,
    distances: np.ndarray,
    start: int,
    stop: int,
    nearest_distances: np.ndarray,
    rank_weights: np.ndarray,
    scores: np.ndarray,
    row_weights: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Accumulate each target's diffs to its neighbours in one class, the rows from `start` to `stop`.

    Rows tied at the maximum distance split the remaining weight, so scores are independent of row order.
    """
    neighbour_count = nearest_distances.shape[1]
    for t in range(counts.size):
        max_distance = min(nearest_distances[t, neighbour_count - 1], 1e300)
        tie_count = 0
        total_weight = 0.0
        for a in range(counts[t]):
            tie_count += distances[t, a] == max_distance
        for a in range(counts[t]):
            distance, rank, span = distances[t, a], 0, neighbour_count
            if distance <= max_distance:
                while span > 1:
                    half = span >> 1
                    rank += half * (nearest_distances[t, np.uint64(rank + half - 1)] < distance)
                    span -= half
                weights[a] = rank_weights[rank] * (
                    (neighbour_count - rank) / tie_count if distance == max_distance else 1.0
                )
                total_weight += weights[a]
        sign = -1.0 if start <= first_target + t < stop else 1.0
        for a in range(counts[t]):
            if distances[t, a] <= max_distance:
                i, weight = candidates[t, a], weights[a] * sign / total_weight
                row_weights[i] += weight
                for k in range(starts[first_target + t], starts[first_target + t + 1]):
                    change = _compute_diff_change(rows[i, features[k]], values[k], ramp_start)
                    scores[features[k]] += weight * change
