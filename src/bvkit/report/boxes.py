"""Tukey box plots with 4 artists in all. `Axes.boxplot` creates 7 per box, and imports a GUI backend."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from matplotlib.collections import PolyCollection

_WHISKER_COLOR = "#444444"


def draw_boxes(
    axes: Axes, boxes: Iterable[tuple[float, Any, str | None]], width: float, *, show_outliers: bool = True
) -> None:
    """Draw one box per (x, values, color), ignoring NaN. A color of None gives a black outline."""
    vertices, colors, lines, outliers = [], [], [], []
    for x, values, color in boxes:
        if (defined := np.asarray(values, dtype=float)[~np.isnan(values)]).size:
            (box,) = boxplot_stats(defined)
            left, right = x - width / 2, x + width / 2
            vertices.append([(left, box["q1"]), (right, box["q1"]), (right, box["q3"]), (left, box["q3"])])
            colors.append(color)
            lines.append((x, box["whislo"], box["q1"], box["med"], box["q3"], box["whishi"]))
            outliers += [(x, value) for value in box["fliers"] if show_outliers]
    positions, lows, first_quartiles, medians, third_quartiles, highs = np.reshape(lines, (-1, 6)).T
    whiskers = np.tile(positions, 2), np.r_[lows, third_quartiles], np.r_[first_quartiles, highs]
    axes.vlines(*whiskers, color=_WHISKER_COLOR, linewidth=0.7, zorder=2)
    face_colors, edge_colors = ([color or default for color in colors] for default in ("none", "k"))
    axes.add_collection(
        PolyCollection(vertices, facecolors=face_colors, edgecolors=edge_colors, linewidths=0.8, zorder=2)
    )
    axes.hlines(medians, positions - width / 2, positions + width / 2, color="k", linewidth=1.4, zorder=3)
    axes.plot(*np.reshape(outliers, (-1, 2)).T, ".", color=_WHISKER_COLOR, markersize=2.5)
