"""Approximate distances in int32, which narrow Relief's exact neighbour search to a few candidate rows.

A distance is the row's distance to the zero vector, adjusted for each of the target's non-zero elements.
"""

import numpy as np
from numba import int32, njit

_TILE_ROWS = 256  # A tile of all columns stays in the CPU cache across a block's targets.
_MAX_RESOLUTION = 1 << 20  # Keeps float32's rounding error in a squared diff below one unit.
_ERROR_PER_ELEMENT = 5
"""Bounds the rounding error, in units, that one non-zero element of the target adds to a distance."""
_MAX_DISTANCE = (1 << 31) - 1
_kernel = njit(cache=True, nogil=True, error_model="numpy")


class CandidateSearch:
    """Rows quantised to int32.

    The inputs are in fixed point, with a maximum diff of `max_diff`. `starts`, `features` and `values` are
    `rows` in CSR form.
    """

    def __init__(
        self,
        rows: np.ndarray,
        starts: np.ndarray,
        features: np.ndarray,
        values: np.ndarray,
        zero_distances: np.ndarray,
        ramp_start: float,
        max_diff: float,
        squared: bool,
    ) -> None:
        element_counts = np.diff(starts).astype(np.int64)
        # A distance has at most one diff per non-zero element of its two rows.
        resolution = min(_MAX_RESOLUTION, _MAX_DISTANCE // (4 * int(element_counts.max()) + 1))
        self._errors = _ERROR_PER_ELEMENT * element_counts + 1

        def quantise(array: np.ndarray | float) -> np.ndarray:
            return np.rint(array * (resolution / max_diff)).astype(np.int32)

        tile_count = -(-len(rows) // _TILE_ROWS)
        tile_size = -(-len(rows) // (8 * tile_count)) * 8
        tiles = np.zeros((tile_count, rows.shape[1], tile_size), np.int32)
        for start, tile in zip(range(0, tile_count * tile_size, tile_size), tiles, strict=True):
            tile_rows = rows[start : start + tile_size]
            tile[:, : len(tile_rows)] = quantise(tile_rows).T
        self._zero_distances = np.pad(quantise(zero_distances), (0, tile_count * tile_size - len(rows)))
        lower = quantise(ramp_start)
        self._arguments = (
            tiles,
            starts.astype(np.int64),
            features,
            quantise(values),
            lower,
            lower + np.int32(resolution),
            squared,
        )

    def compute_distances(self, targets: range) -> np.ndarray:
        """Return the approximate distances from each target to all rows, followed by padding."""
        distances = np.tile(self._zero_distances, (len(targets), 1))
        _adjust_distances(*self._arguments, targets.start, distances)
        return distances

    def find_candidates(
        self, targets: range, distances: np.ndarray, rows: range, neighbour_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each target's candidate row indices, padded to one length, and its candidate count.

        They include every one of `rows` within the exact distance of the `neighbour_count`-th nearest row
        whose distance is not 0.
        """
        candidates, counts = np.empty((len(targets), len(rows)), np.uint32), np.empty(len(targets), np.int64)
        errors = self._errors[targets.start : targets.stop]
        _select_candidates(distances, rows.start, rows.stop, neighbour_count, errors, candidates, counts)
        return candidates[:, : counts.max()].copy(), counts


@njit(inline="always")
def _compute_change(value: int, target_value: int, lower: int, upper: int, squared: bool) -> int:
    """Return diff(value, target_value) - diff(value, 0). The casts keep the arithmetic in 32-bit lanes."""
    if squared:
        return int32(
            np.float32(target_value) / np.float32(upper) * np.float32(int32(target_value - 2 * value))
        )
    difference = int32(abs(int32(value - target_value)))
    return int32(min(max(difference, lower), upper) - min(max(value, lower), upper))


@_kernel
def _adjust_distances(
    tiles: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    lower: int,
    upper: int,
    squared: bool,
    first_target: int,
    distances: np.ndarray,
) -> None:
    """Add the changes due to each target's non-zero elements, four per pass; a value of 0 pads the last."""
    for tile in range(tiles.shape[0]):
        offset = np.uint64(tile * tiles.shape[2])
        for t in range(distances.shape[0]):
            first, last = int(starts[first_target + t]), int(starts[first_target + t + 1]) - 1
            for k in range(first, last + 1, 4):
                k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
                j0, j1, j2, j3 = features[k], features[k1], features[k2], features[k3]
                v0, v1 = values[k], int32(values[k1] * (k1 > k))
                v2, v3 = int32(values[k2] * (k2 > k1)), int32(values[k3] * (k3 > k2))
                for i in range(np.uint64(tiles.shape[2])):
                    distances[t, offset + i] += (
                        _compute_change(tiles[tile, j0, i], v0, lower, upper, squared)
                        + _compute_change(tiles[tile, j1, i], v1, lower, upper, squared)
                        + _compute_change(tiles[tile, j2, i], v2, lower, upper, squared)
                        + _compute_change(tiles[tile, j3, i], v3, lower, upper, squared)
                    )


@_kernel
def _select_candidates(
    distances: np.ndarray,
    start: int,
    stop: int,
    neighbour_count: int,
    errors: np.ndarray,
    candidates: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Bisect for a radius that holds `neighbour_count` rows at a non-zero distance, or slightly more."""
    rows = range(np.uint64(start), np.uint64(stop))
    for t in range(distances.shape[0]):
        error, max_distance = int32(errors[t]), int32(0)
        for i in rows:
            max_distance = max(max_distance, distances[t, i])
        low, high = errors[t], np.int64(max_distance)
        while high - low > error:
            radius, count = int32((low + high) >> 1), int32(0)
            for i in rows:
                count = int32(count + ((distances[t, i] > error) & (distances[t, i] <= radius)))
            if count < neighbour_count:
                low = radius
            else:
                high = radius
                if count <= neighbour_count + 4:
                    break
        candidate_count = 0
        for i in rows:
            if distances[t, i] <= high + 2 * error:
                candidates[t, np.uint64(candidate_count)] = i
                candidate_count += 1
        counts[t] = candidate_count
