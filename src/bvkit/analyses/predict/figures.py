"""Figures of a model's calls on unlabelled samples."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bvkit.report.style import NEGATIVE_COLOR, POSITIVE_COLOR, create_figure


def draw_probabilities(calls: pd.DataFrame, threshold: float, outcome: str) -> Figure:
    """Draw a histogram of the probabilities in the `calls` table, stacked by call."""
    colors = {"negative": NEGATIVE_COLOR, "positive": POSITIVE_COLOR}
    probabilities = [calls.loc[calls["call"] == call, "probability"] for call in colors]
    labels = [f"{call} ({len(values):,})" for call, values in zip(colors, probabilities, strict=True)]
    figure, (axes,) = create_figure(height=2.8)
    axes.hist(probabilities, np.linspace(0, 1, 41), stacked=True, color=list(colors.values()), label=labels)
    axes.axvline(threshold, color="k", linestyle="--", linewidth=0.8, label="threshold")
    axes.set(xlabel=f"Probability of {outcome}", ylabel="Samples", xlim=(0, 1))
    axes.legend(title=f"{(calls['call'] == 'no_call').sum():,} with no call")
    return figure
