"""Exact Voronoi cells in the simplex of two relative abundances: x >= 0, y >= 0, x + y <= 1.

Each cell is the simplex clipped by the bisector with every other point. Unlike Delaunay triangulation,
this does not require general position: many points are on an axis, collinear or cocircular.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

_CIRCLE_SIDES = 48


class VoronoiCells(NamedTuple):
    """Closed convex polygons, anticlockwise: each one's last vertex repeats its first."""

    vertices: np.ndarray
    """Shape (vertices, 2), with the polygons concatenated."""
    point_indices: np.ndarray
    """For each vertex, the index of the point that generates its cell."""
    neighbour_indices: np.ndarray
    """For each vertex, the index of the point across its outgoing edge; -1 if there is none."""


def compute_voronoi_cells(points: np.ndarray, mask: np.ndarray, radius: float = np.inf) -> VoronoiCells:
    """Return the cells of the points selected by `mask`, each clipped to `radius` around its point.

    `points` must be distinct and sorted by x. In R: `deldir::tile.list`, clipped.
    """
    x, y = np.array(points.T, dtype=np.float64, order="C")
    rows = np.array(_clip_cells(x, y, np.flatnonzero(mask), float(radius))).reshape(-1, 4)
    return VoronoiCells(rows[:, :2], rows[:, 2].astype(np.intp), rows[:, 3].astype(np.intp))


@njit(cache=True, nogil=True)
def _clip_cells(x: np.ndarray, y: np.ndarray, point_indices: np.ndarray, radius: float) -> list:
    """Return one (x, y, point index, neighbour index) tuple per vertex."""
    rows = []
    for point in point_indices:
        # Vertices are relative to the cell's point, which preserves precision at small abundances.
        cell = [
            (-x[point], -y[point], -1.0),
            (1 - x[point], -y[point], -1.0),
            (-x[point], 1 - y[point], -1.0),
        ]
        squared_extent = 2.0  # The squared distance to the furthest vertex.
        step, neighbour_steps = 1, 2 * x.size
        distant_steps = 0  # Consecutive ones. A distant point on each side ends the search.
        while step + 1 < neighbour_steps + _CIRCLE_SIDES:
            step = neighbour_steps if distant_steps == 2 and step < neighbour_steps else step + 1
            if step < neighbour_steps:
                other = point + (step // 2 if step % 2 else -(step // 2))
                if other < 0 or other >= x.size or (x[other] - x[point]) ** 2 > 4 * squared_extent:
                    distant_steps += 1
                    continue
                distant_steps, dx, dy = 0, x[other] - x[point], y[other] - y[point]
            else:
                if squared_extent <= radius * radius:
                    break
                # Approximate the circle by the bisectors with a ring of virtual points.
                angle = 2 * np.pi * (step - neighbour_steps) / _CIRCLE_SIDES
                other, dx, dy = -1, 2 * radius * np.cos(angle), 2 * radius * np.sin(angle)
            limit = (dx * dx + dy * dy) / 2
            if limit > 2 * squared_extent:
                continue
            intersects = False
            for vertex in cell:
                intersects |= vertex[0] * dx + vertex[1] * dy > limit
            if not intersects:
                continue
            clipped = cell[:0]
            for index, (ax, ay, neighbour) in enumerate(cell):
                bx, by, _ = cell[(index + 1) % len(cell)]
                a, b = ax * dx + ay * dy - limit, bx * dx + by * dy - limit
                if a <= 0:
                    clipped.append((ax, ay, neighbour))
                if (a <= 0) != (b <= 0):
                    fraction = a / (a - b)
                    clipped.append(
                        (
                            ax + fraction * (bx - ax),
                            ay + fraction * (by - ay),
                            float(other) if a <= 0 else neighbour,
                        )
                    )
            cell, squared_extent = clipped, 0.0
            for vertex in cell:
                squared_extent = max(squared_extent, vertex[0] * vertex[0] + vertex[1] * vertex[1])
        for index in range(len(cell) + 1 if cell else 0):
            ax, ay, neighbour = cell[index % len(cell)]
            rows.append(
                (ax + x[point], ay + y[point], float(point), neighbour if index < len(cell) else -1.0)
            )
    return rows
