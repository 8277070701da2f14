"""Linear and log axes for relative abundance. The log axis includes zero, the most common value."""

from dataclasses import dataclass

import numpy as np

from bvkit.model.preprocess import PSEUDO_ABUNDANCE

_KNOT_COUNT = 40


@dataclass(frozen=True)
class AbundanceAxis:
    """Maps relative abundance to an axis coordinate in [0, 1]. For display only, not for distances."""

    log: bool

    @property
    def name(self) -> str:
        return "log" if self.log else "linear"

    @property
    def ticks(self) -> dict[str, float]:
        """The axis coordinate of each tick label."""
        abundances = np.array([0, 0.001, 0.01, 0.1, 1] if self.log else [0, 0.25, 0.5, 0.75, 1])
        return {
            f"{100 * abundance:g}%" if abundance else "0": float(self.transform(abundance))
            for abundance in abundances
        }

    def transform(self, abundances: np.ndarray) -> np.ndarray:
        """Return log1p(abundances / `PSEUDO_ABUNDANCE`) scaled to [0, 1]; the identity on a linear axis."""
        return (
            np.log1p(abundances / PSEUDO_ABUNDANCE) / np.log1p(1 / PSEUDO_ABUNDANCE)
            if self.log
            else abundances
        )

    def transform_path(
        self, vertices: np.ndarray, has_next_edge: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Transform polylines; return the coordinates and a mask of the points that start a polyline.

        `has_next_edge[i]` is true if vertex `i` connects to vertex `i + 1`. Straight edges curve on a log
        axis, so each is subdivided at fixed knots; adjacent cells get equal points on their shared edge.
        """
        edge_indices, edge_fractions = [np.arange(has_next_edge.size)], [np.zeros(has_next_edge.size)]
        displacements = np.roll(vertices, -1, axis=0) - vertices
        if self.log:
            knots = PSEUDO_ABUNDANCE * np.expm1(
                np.linspace(0, np.log1p(1 / PSEUDO_ABUNDANCE), _KNOT_COUNT)[1:-1]
            )
            for start, delta in zip(vertices.T, displacements.T, strict=True):
                interval = np.searchsorted(knots, start)
                next_interval = np.roll(interval, -1)
                crossing_counts = np.abs(next_interval - interval) * has_next_edge
                edge_indices.append(np.repeat(edge_indices[0], crossing_counts))
                crossing_index = (
                    np.arange(edge_indices[-1].size)
                    - (np.cumsum(crossing_counts) - crossing_counts)[edge_indices[-1]]
                )
                edge_fractions.append(
                    (
                        knots[np.minimum(interval, next_interval)[edge_indices[-1]] + crossing_index]
                        - start[edge_indices[-1]]
                    )
                    / delta[edge_indices[-1]]
                )
        edges, fractions = np.concatenate(edge_indices), np.concatenate(edge_fractions)
        order = np.lexsort((fractions, edges))
        is_path_start = (order < has_next_edge.size) & ~np.roll(has_next_edge, 1)[edges[order]]
        return self.transform(
            vertices[edges[order]] + fractions[order, None] * displacements[edges[order]]
        ), is_path_start


LINEAR, LOG = AbundanceAxis(log=False), AbundanceAxis(log=True)
