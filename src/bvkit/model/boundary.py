"""Boundary maps: a model's calls projected onto the relative abundances of two taxa."""

import math
from dataclasses import dataclass

import numpy as np

MAX_NEIGHBOR_DISTANCE = 0.1
"""Euclidean distance, in relative abundance, beyond which a classification is an extrapolation."""

_MAX_BATCH_ELEMENTS = 1_000_000


@dataclass(frozen=True, eq=False)
class BoundaryMap:
    """Voronoi cells of the training samples in the plane of two taxa, labelled with the full model's calls.

    Classification is 1-nearest-neighbour under Euclidean distance (Migut et al.; `class::knn1` in R, which
    breaks ties at random). The map stores two relative abundances per training sample, and no sample IDs.
    """

    population: str
    taxon_x: str
    """Feature name of the protective taxon."""
    taxon_y: str
    """Feature name of the dysbiotic taxon."""
    points: np.ndarray
    """Unique float64 relative abundances of shape (point_count, 2), sorted by x and then y."""
    classes: np.ndarray
    """int8 class of each point: 1 for BV, else 0."""
    is_selected: bool = False
    """Whether this pair was selected as the population's best on the training cohort."""
    fidelity: float = math.nan
    """Agreement between the pair's maps and the full model on held-out samples of the training cohort."""
    balanced_accuracy: float = math.nan
    """Balanced accuracy against the labels of the same samples."""
    important_x: bool = False
    """Whether `taxon_x` was a key taxon of this population; in 0.2.0, by permutation importance."""
    important_y: bool = False

    def __post_init__(self) -> None:
        if self.classes.ndim != 1 or not self.classes.size or self.points.shape != (self.classes.size, 2):
            raise ValueError(
                "a boundary map requires points of shape (n, 2) and classes of shape (n,) with n >= 1, "
                f"got {self.points.shape} and {self.classes.shape}"
            )
        if not ((self.points >= 0) & (self.points <= 1 + 1e-9)).all():
            raise ValueError("a boundary map's points must be relative abundances in [0, 1]")
        if not ((self.classes == 0) | (self.classes == 1)).all():
            raise ValueError("a boundary map's classes must be 0 or 1")

    def call(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return 1 for BV, else 0, at the finite relative abundances `x` and `y` of the two taxa."""
        return self.classes[find_nearest_indices(self.points, np.column_stack([x, y]))]

    def is_extrapolation(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return whether each (x, y) is further than `MAX_NEIGHBOR_DISTANCE` from its nearest point."""
        queries = np.column_stack([x, y])
        neighbors = self.points[find_nearest_indices(self.points, queries)]
        return np.linalg.norm(queries - neighbors, axis=1) > MAX_NEIGHBOR_DISTANCE


def find_unique_points(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the unique rows of an (n, 2) array, sorted by x and then y, and the inverse indices."""
    # Complex numbers sort lexicographically, many times faster than `axis=0`.
    points, point_indices = np.unique(coordinates[:, 0] + 1j * coordinates[:, 1], return_inverse=True)
    return np.column_stack([points.real, points.imag]), point_indices


def compute_majority_classes(point_indices: np.ndarray, scores: np.ndarray, threshold: float) -> np.ndarray:
    """Return the majority call of each point's samples, or -1 for a point without samples.

    A tie is positive if the mean of the samples' `scores` is at least `threshold`.
    """
    sample_counts = np.bincount(point_indices)
    vote_margin = 2 * np.bincount(point_indices, scores >= threshold) - sample_counts
    is_mean_positive = np.bincount(point_indices, scores - threshold) >= 0
    is_positive = np.where(vote_margin == 0, is_mean_positive, vote_margin > 0)
    return np.where(sample_counts > 0, is_positive, -1).astype(np.int8)


def find_nearest_indices(points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the index of the point nearest to each query. Ties resolve to the lowest index."""
    from scipy.spatial import KDTree

    distances, neighbor_indices = KDTree(points).query(queries, k=2)
    nearest_indices = neighbor_indices[:, 0]
    # KDTree breaks ties arbitrarily, so near-ties are resolved by exhaustive search.
    tied_rows = np.flatnonzero(distances[:, 1] <= distances[:, 0] * (1 + 1e-9))
    batch_size = max(_MAX_BATCH_ELEMENTS // len(points), 1)
    for start in range(0, tied_rows.size, batch_size):
        rows = tied_rows[start : start + batch_size]
        nearest_indices[rows] = ((queries[rows, None] - points) ** 2).sum(axis=2).argmin(axis=1)
    return nearest_indices
