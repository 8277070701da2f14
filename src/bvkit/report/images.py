"""Render a plot as SVG and PNG."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from io import BytesIO
from typing import TYPE_CHECKING

from bvkit.execution.tasks import Runner
from bvkit.report.blocks import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PNG_DOTS_PER_INCH = 130
_SVG_DOTS_PER_INCH = 160
"""The resolution of an SVG file's rasterized layers."""
_MIN_PARALLEL_PLOT_COUNT = 16
"""Fewer plots take less time to draw than a worker process takes to start."""
_SVG_GEOMETRY = re.compile(rb'<path d="[^"]*"|<use [^>]* y="[^"]*"')
_EXCESS_DECIMALS = re.compile(rb"(?<=\.\d\d)\d+")


@dataclass(frozen=True)
class Image:
    """One figure in both formats."""

    svg: bytes
    png: bytes
    size_inches: tuple[float, float]


def draw_plot(plot: Plot) -> Figure:
    """Draw `plot` as a Matplotlib figure in the report style."""
    from bvkit.report.style import apply_style

    with apply_style():
        return plot.draw()


def render_plots(plots: Mapping[str, Plot], runner: Runner) -> dict[str, Image]:
    """Render `plots`, on the workers of `runner` if there are many."""
    # Matplotlib is not thread-safe, and the workers of a Dask backend may be threads.
    jobs = runner.jobs if len(plots) >= _MIN_PARALLEL_PLOT_COUNT else 1
    local_runner = replace(runner, jobs=jobs, backend=None)
    images = local_runner.map_items("Drawing figures", render_plot, list(plots.values()))
    return dict(zip(plots, images, strict=True))


def render_plot(plot: Plot, *, png: bool = True) -> Image:
    """Draw `plot` once, and encode it as SVG and, if `png` is true, as PNG."""
    from bvkit.report.style import apply_style

    svg_file, png_file = BytesIO(), BytesIO()
    with apply_style(), warnings.catch_warnings():
        # The SVG file keeps such text, which the browser renders with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = plot.draw()
        figure.set_dpi(_PNG_DOTS_PER_INCH)  # The PNG then reuses the text metrics that the layout caches.
        _apply_layout(figure)
        if png:
            figure.savefig(png_file, format="png", dpi=_PNG_DOTS_PER_INCH, pil_kwargs={"compress_level": 2})
        figure.savefig(
            svg_file, format="svg", dpi=_SVG_DOTS_PER_INCH, metadata={"Date": None, "Creator": None}
        )
    width, height = figure.get_size_inches().tolist()
    return Image(_truncate_coordinates(svg_file.getvalue()), png_file.getvalue(), (width, height))


def _apply_layout(figure: Figure) -> None:
    """Compute the layout once: each `savefig` would otherwise draw the figure twice."""
    # Automatic placement of an empty label would update and measure all ticks again.
    for axes in figure.axes:
        for axis in axes.xaxis, axes.yaxis:
            if not axis.get_label_text():
                axis.set_label_coords(0.5, 0.5)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)


def _truncate_coordinates(svg: bytes) -> bytes:
    """Truncate the coordinates of paths and markers to 0.01 point; Matplotlib writes six decimals."""
    return _SVG_GEOMETRY.sub(lambda match: _EXCESS_DECIMALS.sub(b"", match[0]), svg)
