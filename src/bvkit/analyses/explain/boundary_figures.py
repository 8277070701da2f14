"""Boundary map figures, drawn from exact Voronoi cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform

from bvkit.analyses.explain.result import BoundaryView, PopulationBoundaries
from bvkit.kernels.voronoi import VoronoiCells, compute_voronoi_cells
from bvkit.model.boundary import MAX_NEIGHBOR_DISTANCE
from bvkit.report.abundance_axis import LINEAR, LOG, AbundanceAxis
from bvkit.report.boundary_colors import (
    CLASS_FILL_COLORS,
    DISAGREEMENT_OPACITY,
    EXTRAPOLATION_OPACITY,
    LINE_COLOR,
)
from bvkit.report.boundary_legend import INFEASIBLE_STYLE, build_region_handles
from bvkit.report.style import FIGURE_WIDTH, NEGATIVE_COLOR, POSITIVE_COLOR, create_figure, truncate_label
from bvkit.training.dataset import Dataset

_LABEL_STYLES = (("o", NEGATIVE_COLOR, "Without"), ("^", POSITIVE_COLOR, "With"))
_SIMPLEX = VoronoiCells(np.array([[0.0, 0], [1, 0], [0, 1], [0, 0]]), np.zeros(4, dtype=int), np.full(4, -1))
_UNIT_SQUARE = Path([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)], closed=True)
_AXIS_MARGIN = 0.025
_GRID_STRIDE_X, _GRID_STRIDE_Y = 1.24, 1.42  # In map widths.
_LEGEND_HEIGHT = 0.6  # In inches.


def draw_selected_map(dataset: Dataset, boundaries: PopulationBoundaries) -> Figure:
    """Draw a population's selected map on linear and on log axes."""
    figure, subplots = create_figure(1, 2, height=4.3)
    view = boundaries.selected_view
    regions, abundances = (
        _MapRegions.from_view(view, with_repeats=True),
        dataset.X[boundaries.rows[:, None], view.columns],
    )
    x_label, y_label = (truncate_label(dataset.display_names[column]) for column in view.columns)
    limits = (-_AXIS_MARGIN, 1 + _AXIS_MARGIN)
    for axes, scale in zip(subplots, (LINEAR, LOG), strict=True):
        regions.draw(axes, scale, axes.transData, is_thumbnail=False)
        _draw_samples(axes, dataset.y[boundaries.rows], scale.transform(abundances), 3.8)
        title, tick_positions = f"{scale.name.capitalize()} axes", list(scale.ticks.values())
        axes.set(xlim=limits, ylim=limits, xlabel=x_label, ylabel=y_label, title=title, aspect=1)
        axes.set_xticks(tick_positions, scale.ticks)
        axes.set_yticks(tick_positions, scale.ticks)
    figure.legend(
        handles=_build_legend_handles(dataset.outcome),
        loc="outside lower center",
        ncols=3,
        fontsize=8,
    )
    return figure


def draw_map_grid(dataset: Dataset, boundaries: PopulationBoundaries) -> Figure:
    """Draw all maps of a population in a single `Axes`, which is many times faster than one per map.

    The thumbnails omit the disagreement between repeats, which would take most of the drawing time.
    """
    views = boundaries.views
    x_taxon_count = len({view.columns[0] for view in views})
    column_count = x_taxon_count if 3 <= x_taxon_count <= 6 and len(views) % x_taxon_count == 0 else 4
    row_count = -(-len(views) // column_count)
    map_width = FIGURE_WIDTH / (column_count * _GRID_STRIDE_X + 0.1)
    grid_height = row_count * _GRID_STRIDE_Y * map_width
    figure_height = grid_height + _LEGEND_HEIGHT
    figure = Figure(figsize=(FIGURE_WIDTH, figure_height))
    axes = figure.add_axes((0, _LEGEND_HEIGHT / figure_height, 1, grid_height / figure_height))
    axes.set(
        xlim=(-0.25, column_count * _GRID_STRIDE_X - 0.15), ylim=(1.15 - row_count * _GRID_STRIDE_Y, 1.15)
    )
    axes.set_axis_off()
    font_size, max_label_length = 7 if column_count <= 4 else 6, int(120 / column_count)
    sample_coordinates, tick_vertices = [], []
    for index, view in enumerate(views):
        row, column = divmod(index, column_count)
        left, bottom = origin = np.array([column * _GRID_STRIDE_X, -row * _GRID_STRIDE_Y])
        transform = Affine2D().translate(left, bottom) + axes.transData
        _MapRegions.from_view(view, with_repeats=False).draw(axes, LOG, transform, is_thumbnail=True)
        sample_coordinates.append(origin + LOG.transform(dataset.X[boundaries.rows[:, None], view.columns]))
        x_label, y_label = (truncate_label(dataset.display_names[c], max_label_length) for c in view.columns)
        title = f"fidelity {view.boundary.fidelity:.2f}, accuracy {view.boundary.balanced_accuracy:.2f}"
        weight = "bold" if view.boundary.is_selected else "normal"
        axes.text(left + 0.5, bottom + 1.04, title, ha="center", size=font_size - 0.5, weight=weight)
        axes.text(left + 0.5, bottom - 0.12, x_label, ha="center", va="top", size=font_size)
        axes.text(left - 0.05, bottom + 0.5, y_label, ha="right", va="center", rotation=90, size=font_size)
        for label, position in LOG.ticks.items():
            tick_vertices += [origin + vertex for vertex in ((position, 0), (position, -0.025), (np.nan, 0))]
            tick_vertices += [origin + vertex for vertex in ((0, position), (-0.025, position), (np.nan, 0))]
            axes.text(left + position, bottom - 0.04, label, ha="center", va="top", size=font_size - 2)
    axes.plot(*np.array(tick_vertices).T, color=LINE_COLOR, linewidth=0.5)
    _draw_samples(
        axes, np.tile(dataset.y[boundaries.rows], len(views)), np.concatenate(sample_coordinates), 1.7
    )
    figure.legend(
        handles=_build_legend_handles(dataset.outcome),
        loc="lower center",
        ncols=3,
        fontsize=7,
    )
    return figure


@dataclass(frozen=True, eq=False)
class _MapRegions:
    """One map's Voronoi regions, in relative abundance coordinates."""

    classes: np.ndarray
    positive_cells: VoronoiCells
    supported_cells: VoronoiCells
    """The region within `MAX_NEIGHBOR_DISTANCE` of a sample."""
    repeat_positive_cells: list[VoronoiCells]

    @classmethod
    def from_view(cls, view: BoundaryView, *, with_repeats: bool) -> _MapRegions:
        points, classes = view.boundary.points, view.boundary.classes
        return cls(
            classes,
            compute_voronoi_cells(points, classes == 1),
            compute_voronoi_cells(points, classes >= 0, MAX_NEIGHBOR_DISTANCE),
            [
                compute_voronoi_cells(points[repeat >= 0], repeat[repeat >= 0] == 1)
                for repeat in view.repeat_classes
                if with_repeats
            ],
        )

    def draw(self, axes: Axes, scale: AbundanceAxis, transform: Transform, *, is_thumbnail: bool) -> None:
        """Draw the regions. Translucent layers and thumbnail fills are rasterized to keep SVG files small."""

        def add_path(path: Path, **style: Any) -> None:
            axes.add_artist(PathPatch(path, transform=transform, snap=False, in_layout=False, **style))

        # Under the nonzero winding rule, a region plus a reversed region is their symmetric difference.
        def fill_paths(color: str, *paths: Path, alpha: float = 1) -> None:
            path, rasterized = Path.make_compound_path(*paths), is_thumbnail or alpha < 1
            add_path(path, facecolor=color, alpha=alpha, linewidth=0, rasterized=rasterized)

        simplex, positive = _build_outline(_SIMPLEX, scale), _build_outline(self.positive_cells, scale)
        add_path(_UNIT_SQUARE, zorder=0.5, **INFEASIBLE_STYLE)
        fill_paths(CLASS_FILL_COLORS[0], simplex)
        fill_paths(CLASS_FILL_COLORS[1], positive)
        for cells in self.repeat_positive_cells:
            opacity = DISAGREEMENT_OPACITY / len(self.repeat_positive_cells)
            fill_paths(LINE_COLOR, positive, _build_outline(cells, scale, reverse=True), alpha=opacity)
        supported = _build_outline(self.supported_cells, scale, reverse=True)
        fill_paths("white", simplex, supported, alpha=EXTRAPOLATION_OPACITY)
        neighbour_indices = self.positive_cells.neighbour_indices
        starts_border_edge = (neighbour_indices >= 0) & (self.classes[neighbour_indices] == 0)
        on_border = starts_border_edge | np.roll(starts_border_edge, 1)
        border = _build_path(
            *scale.transform_path(self.positive_cells.vertices[on_border], starts_border_edge[on_border])
        )
        add_path(border, fill=False, edgecolor=LINE_COLOR, linewidth=0.3 if is_thumbnail else 0.6, zorder=1.5)


def _build_outline(cells: VoronoiCells, scale: AbundanceAxis, *, reverse: bool = False) -> Path:
    """Return `cells` as one path in axis coordinates, counterclockwise unless `reverse` is set."""
    step = -1 if reverse else 1
    vertices, point_indices = cells.vertices[::step], cells.point_indices[::step]
    return _build_path(*scale.transform_path(vertices, np.diff(point_indices, append=-1) == 0))


def _build_path(vertices: np.ndarray, starts_subpath: np.ndarray) -> Path:
    path = Path(vertices, np.where(starts_subpath, Path.MOVETO, Path.LINETO))
    path.should_simplify = False  # Adjacent cells must keep identical vertices, or gaps appear.
    return path


def _draw_samples(axes: Axes, y: np.ndarray, coordinates: np.ndarray, marker_size: float) -> None:
    for label, (marker, color, _) in enumerate(_LABEL_STYLES):
        points = np.unique(coordinates[y == label].round(3), axis=0)
        axes.plot(
            *points.T,
            marker,
            color=color,
            markersize=marker_size,
            markeredgecolor=LINE_COLOR if label else "white",
            markeredgewidth=marker_size / 12,
        )


def _build_legend_handles(outcome: str) -> list[Patch | Line2D]:
    name = truncate_label(outcome, 18)
    return [
        *build_region_handles(),
        *(
            Line2D([], [], linestyle="", marker=marker, color=color, markersize=5, label=f"{label} {name}")
            for marker, color, label in _LABEL_STYLES
        ),
    ]
