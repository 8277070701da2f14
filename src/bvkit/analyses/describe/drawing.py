"""Drawing operations that the figures of `describe` share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from bvkit.analyses.describe.colors import format_taxon
from bvkit.cohort.time_points import TimePoints
from bvkit.report.style import truncate_label
from bvkit.taxonomy.taxon import parse_taxon

SMALL_FONT_SIZE = 7.5


def add_axes(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Add axes whose position is in inches from the top left corner."""
    x_scale, y_scale = figure.get_size_inches()
    return figure.add_axes((left / x_scale, 1 - (top + height) / y_scale, width / x_scale, height / y_scale))


def add_legend(parent: Figure | Axes, names: Sequence[str], colors: Sequence[str], **options: Any) -> Legend:
    """Add a compact legend of color patches."""
    options = {
        "fontsize": SMALL_FONT_SIZE,
        "handlelength": 1,
        "handletextpad": 0.4,
        "columnspacing": 1.1,
    } | options
    handles = [Patch(facecolor=color, linewidth=0) for color in colors]
    return parent.legend(handles, names, labelspacing=0.3, **options)


def add_taxon_legend(parent: Figure | Axes, colors: Mapping[str, str], **options: Any) -> None:
    """Add a legend of taxa, with the names of genera and species in italics."""
    legend = add_legend(parent, [format_taxon(name) for name in colors], list(colors.values()), **options)
    for text, name in zip(legend.get_texts(), colors, strict=True):
        text.set_fontstyle("italic" if parse_taxon(name).genus else "normal")


def set_percent_axis(axes: Axes, label: str) -> None:
    """Show the y axis from 0% to 100%."""
    axes.set(ylim=(-0.02, 1.02), ylabel=label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def format_time_label(times: TimePoints) -> str:
    """Return the label of an axis of times."""
    if times.kind == "date":
        return "Days since the first sample"
    name = truncate_label(times.column)
    return name if times.unit in name.lower() or times.visit_names else f"{name} ({times.unit}s)"


def add_rectangles(axes: Axes, edges: Sequence[Any], colors: Any, **style: Any) -> None:
    """Add rectangles as one collection. `edges` are the left, right, bottom and top, which are broadcast."""
    left, right, bottom, top = (edge.ravel() for edge in np.broadcast_arrays(*edges))
    vertices: Any = np.array([[left, bottom], [right, bottom], [right, top], [left, top]]).transpose(2, 0, 1)
    axes.add_collection(PolyCollection(vertices, facecolors=colors, linewidths=0, **style))


def draw_markers(axes: Axes, x: Any, y: Any, colors: Any, marker: str = "o", **style: Any) -> None:
    """Draw one line of markers per color, which renders several times as fast as `scatter`."""
    style.setdefault("markeredgewidth", 0)
    x, y, colors = np.broadcast_arrays(x, y, colors)
    for color in np.unique(colors):
        axes.plot(x[colors == color], y[colors == color], marker, color=color, **style)


def get_label_rotation(is_crowded: bool) -> dict[str, Any]:
    """Return the text properties of x tick labels, which are slanted if `is_crowded`."""
    return {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
