import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bvkit.model.boundary import (
    BoundaryMap,
    compute_majority_classes,
    find_nearest_indices,
    find_unique_points,
)

GRID_POINTS = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1, max_size=50)


@given(GRID_POINTS, GRID_POINTS)
def test_nearest_indices_match_brute_force_and_ties_resolve_to_lowest_index(samples, queries):
    points, point_indices = find_unique_points(np.array(samples) / 16)
    assert (points == np.unique(np.array(samples) / 16, axis=0)).all()
    assert (points[point_indices] == np.array(samples) / 16).all()
    coordinates = np.array(queries) / 16
    assert (
        find_nearest_indices(points, coordinates)
        == ((coordinates[:, None] - points) ** 2).sum(axis=2).argmin(axis=1)
    ).all()


def test_duplicate_points_use_majority_call_and_ties_use_mean_score():
    point_indices = np.array([0, 0, 0, 1, 1, 2, 2, 4])
    scores = np.array([0.29, 0.29, 1.0, 0.1, 0.9, 0.0, 0.4, 0.3])
    assert compute_majority_classes(point_indices, scores, 0.3).tolist() == [0, 1, 0, -1, 1]


def test_map_classifies_by_euclidean_distance_and_detects_extrapolation():
    boundary = BoundaryMap("Total", "a", "b", np.array([[0.0, 0.0], [0.0, 0.2]]), np.array([0, 1], np.int8))
    x, y = np.zeros(3), np.array([0.09, 0.11, 0.31])
    assert boundary.call(x, y).tolist() == [0, 1, 1]
    assert boundary.is_extrapolation(x, y).tolist() == [False, False, True]
    assert boundary.call(x[:0], y[:0]).size == 0


@pytest.mark.parametrize(
    ("points", "classes"),
    [([], []), ([[0, np.nan]], [1]), ([[0, 2]], [1]), ([[0, 0]], [2]), ([[0, 0]], [0, 1])],
)
def test_malformed_map_raises(points, classes):
    with pytest.raises(ValueError, match="boundary map"):
        BoundaryMap("Total", "a", "b", np.array(points, dtype=float), np.array(classes))
