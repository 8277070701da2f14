"""The selection frequency heatmap."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bvkit.report.style import create_figure, truncate_label


def draw_selection_frequency(frequencies: pd.DataFrame) -> Figure:
    """Draw a heatmap of `frequencies`, with one row per feature and one column per ranking."""
    figure, (axes,) = create_figure(height=1.2 + 0.22 * len(frequencies))
    axes.pcolormesh(frequencies.to_numpy(), cmap="Blues", vmin=0, vmax=1.15, edgecolor="white", linewidth=1)
    for (row, column), frequency in np.ndenumerate(frequencies.to_numpy()):
        color = "white" if frequency > 0.6 else "black"
        axes.text(
            column + 0.5, row + 0.5, f"{frequency:.0%}", ha="center", va="center", size=7.5, color=color
        )
    axes.set_xticks(np.arange(frequencies.shape[1]) + 0.5, list(frequencies.columns), rotation=30, ha="left")
    axes.set_yticks(np.arange(len(frequencies)) + 0.5, [truncate_label(name) for name in frequencies.index])
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return figure
