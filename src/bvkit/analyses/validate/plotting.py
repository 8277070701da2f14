"""Drawing primitives shared by the validation figures."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bvkit.report.style import truncate_label

MAX_GROUPS = 12


def draw_intervals(axes: Axes, rows: pd.DataFrame, metric: str, positions: np.ndarray, color: str) -> None:
    """Draw each row's estimate of `metric` and its confidence interval, at y = `positions`."""
    axes.hlines(positions, rows[f"{metric}_low"], rows[f"{metric}_high"], color=color, linewidth=1)
    axes.plot(rows[metric], positions, "o", color=color, markersize=3.5)


def set_row_labels(axes: Axes, labels: list[str], max_length: int = 30) -> None:
    """Label y = 0, 1, ... from top to bottom."""
    axes.set_yticks(range(len(labels)), [truncate_label(label, max_length) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)


def add_legend(figure: Figure, colors: Mapping[str, str]) -> None:
    """Add a legend below the subplots, with one marker per name in `colors`."""
    handles = [Line2D([], [], marker="o", linestyle="", color=color) for color in colors.values()]
    labels = [truncate_label(name) for name in colors]
    column_count = 3 if max(map(len, labels)) > 16 else 5
    figure.legend(
        handles, labels, loc="outside lower center", ncols=column_count, fontsize=8, columnspacing=1
    )
