"""The Matplotlib style of all figures, with the colorblind-safe Okabe-Ito palette.

Matplotlib is imported on first use: modules that draw nothing use the colors and `truncate_label`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999933")
POSITIVE_COLOR = "#D55E00"
NEGATIVE_COLOR = "#0072B2"
GREY = "#8a8a8a"
FIGURE_WIDTH = 7.5

_STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # Automatic positioning would measure the ticks on every draw.
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],  # An SVG file repeats this list for each text.
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bvkit",
    "text.hinting": "no_hinting",  # Hinting takes an eighth of the rendering time.
    "text.parse_math": False,  # Taxon names may contain dollar signs.
}


@contextmanager
def apply_style() -> Iterator[None]:
    """Apply the report's rcParams while a `Plot` is drawn and saved."""
    from matplotlib import rc_context

    with rc_context(_STYLE):
        yield


def create_figure(
    row_count: int = 1,
    column_count: int = 1,
    *,
    height: float = 3.4,
    width: float = FIGURE_WIDTH,
    **subplot_options: Any,
) -> tuple[Figure, np.ndarray]:
    """Create a figure of `width` by `height` inches; return it with its axes as a flat array."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(row_count, column_count, squeeze=False, **subplot_options).ravel()


def assign_colors(names: Sequence[str]) -> dict[str, str]:
    """Assign each of `names` a color, cycling through `PALETTE`."""
    return {name: PALETTE[index % len(PALETTE)] for index, name in enumerate(names)}


def truncate_label(name: str, max_length: int = 38) -> str:
    """Shorten `name` to `max_length` characters by eliding its middle."""
    return name if len(name) <= max_length else f"{name[: max_length - 11]}…{name[-10:]}"
