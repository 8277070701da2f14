import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from matplotlib.path import Path

from bvkit.kernels.voronoi import compute_voronoi_cells
from bvkit.model.boundary import find_unique_points

# A coarse grid gives duplicate, collinear and cocircular points; powers of ten simulate rare taxa.
ABUNDANCES = st.one_of(
    st.integers(0, 8).map(lambda n: n / 8), st.floats(-9, 0).map(lambda power: 10**power), st.floats(0, 1)
)
COORDINATES = st.lists(
    st.tuples(ABUNDANCES, ABUNDANCES).map(lambda p: (p[0], min(p[1], 1 - p[0]))), min_size=1, max_size=40
)


def get_polygons(cells):
    return {
        point_index: cells.vertices[cells.point_indices == point_index]
        for point_index in np.unique(cells.point_indices)
    }


def compute_area(vertices):
    x, y = vertices.T
    return (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def compute_distances(coordinates, points):
    return np.linalg.norm(coordinates[:, None] - points, axis=2)


@given(COORDINATES)
@example([(0.0, 0.0)] * 3)
@example([(0.0, n / 10) for n in range(11)])
@example([(n / 10, 1 - n / 10) for n in range(11)])
@example([(a / 8, b / 8) for a in range(5) for b in range(5)])
@example([(0.3, 0.2), (0.1 + 0.2, 0.2), (0.3, np.nextafter(0.2, 1)), (0.0, 0.0)])
def test_cells_match_brute_force_nearest_neighbour(coordinates):
    points, _ = find_unique_points(np.array(coordinates))
    cells = compute_voronoi_cells(points, np.ones(len(points), dtype=bool))
    polygons = get_polygons(cells)
    assert sum(map(compute_area, polygons.values())) == pytest.approx(0.5, abs=1e-9)

    # Cells are convex, so it suffices that each vertex is nearest to its cell's point.
    vertex_distances, vertex_indices = (
        compute_distances(cells.vertices, points),
        np.arange(cells.point_indices.size),
    )
    assert vertex_distances[vertex_indices, cells.point_indices] == pytest.approx(
        vertex_distances.min(axis=1), abs=1e-12
    )
    edges = vertex_indices[cells.neighbour_indices >= 0]
    for end in (edges, edges + 1):
        assert vertex_distances[end, cells.neighbour_indices[edges]] == pytest.approx(
            vertex_distances[end].min(axis=1), abs=1e-12
        )

    queries = np.random.default_rng(0).dirichlet([0.4, 0.4, 1], 100)[:, :2]
    for query, query_distances in zip(queries, compute_distances(queries, points), strict=True):
        if query.min() > 1e-12 and (query_distances < query_distances.min() + 1e-12).sum() == 1:
            assert Path(polygons[query_distances.argmin()]).contains_point(query)


def test_only_masked_points_get_cells():
    points = np.array([[0.0, 0], [0, 0.5], [0.5, 0]])
    (vertices,) = get_polygons(compute_voronoi_cells(points, np.array([True, False, False]))).values()
    assert compute_area(vertices) == pytest.approx(0.25**2)
    assert compute_voronoi_cells(points, np.zeros(3, dtype=bool)).vertices.shape == (0, 2)


def test_cells_are_clipped_to_radius():
    cells = compute_voronoi_cells(np.array([[0.0, 0], [0.3, 0.3]]), np.ones(2, dtype=bool), 0.1)
    areas = [compute_area(vertices) for vertices in get_polygons(cells).values()]
    assert areas == pytest.approx([np.pi * 0.01 / 4, np.pi * 0.01], rel=0.002)
