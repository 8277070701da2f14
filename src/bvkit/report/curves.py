"""ROC, precision-recall and calibration curves."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bvkit.evaluation.metrics import compute_curves
from bvkit.report.style import GREY, assign_colors, create_figure, truncate_label

_GRID = np.linspace(0, 1, 201)
_MIN_SUBJECTS_PER_BIN = 5

LabelsAndScores = tuple[np.ndarray, ...]
"""Labels, scores and, optionally, sampling weights."""


def draw_curves(
    series: Mapping[str, Iterable[LabelsAndScores]],
    calibrations: Mapping[str, pd.DataFrame],
    operating_points: Mapping[str, tuple[float, float, float]] | None = None,
) -> Figure:
    """Draw the ROC, precision-recall and calibration curves side by side, with one color per name.

    Each of `series` has one (labels, scores) pair per split, and its curves are averaged over the splits.
    `calibrations` are calibration tables, and `operating_points` are (false-positive rate, sensitivity,
    precision) triples.
    """
    figure, (roc_axes, recall_axes, calibration_axes) = create_figure(1, 3, height=3.1)
    colors = assign_colors(list(series))
    for index, (name, splits) in enumerate(series.items()):
        if curves := [compute_curves(y, *arrays) for y, *arrays in splits if 0 < y.sum() < y.size]:
            mean_sensitivity = np.mean(
                [_interpolate_roc(points["fpr"], points["sensitivity"]) for points in curves], axis=0
            )
            roc_axes.plot(
                np.r_[0, _GRID],
                np.r_[0, mean_sensitivity],
                color=colors[name],
                label=truncate_label(name, 24),
            )
            recall_axes.plot(
                _GRID,
                np.mean([_interpolate_precision(points) for points in curves], axis=0),
                color=colors[name],
            )
        if name in calibrations:
            bins = calibrations[name][calibrations[name]["women"] >= _MIN_SUBJECTS_PER_BIN]
            x, y = bins["mean_score"], bins["observed"]
            calibration_axes.plot(x, y, "o-", color=colors[name], markersize=3, linewidth=1)
            if not index:
                bounds = bins["observed_low"], bins["observed_high"]
                calibration_axes.fill_between(x, *bounds, color=colors[name], alpha=0.15, linewidth=0)
    for name, (false_positive_rate, sensitivity, precision) in (operating_points or {}).items():
        roc_axes.plot(false_positive_rate, sensitivity, "kx", label=name)
        recall_axes.plot(sensitivity, precision, "kx")
    roc_axes.set(title="ROC", xlabel="False-positive rate", ylabel="Sensitivity")
    recall_axes.set(title="Precision and recall", xlabel="Sensitivity", ylabel="Precision")
    calibration_axes.set(
        title="Calibration", xlabel="Predicted probability", ylabel="Observed fraction positive"
    )
    for axes in roc_axes, recall_axes, calibration_axes:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
    for axes in roc_axes, calibration_axes:
        axes.plot((0, 1), (0, 1), ":", color=GREY, linewidth=0.8)
    # Pass labels explicitly: an automatic legend omits any label that starts with an underscore.
    lines = roc_axes.lines[:-1]
    figure.legend(lines, [line.get_label() for line in lines], loc="outside lower center", ncols=6)
    return figure


def _interpolate_roc(fpr: pd.Series, sensitivity: pd.Series) -> np.ndarray:
    """Return the sensitivity at each false-positive rate in `_GRID`; the maximum on a vertical segment."""
    return np.interp(_GRID, fpr + np.arange(len(fpr)) * 1e-12 - 1e-6, sensitivity)


def _interpolate_precision(points: pd.DataFrame) -> np.ndarray:
    """Return the precision at the first threshold that reaches each sensitivity in `_GRID`."""
    return points["precision"].to_numpy()[np.searchsorted(points["sensitivity"], _GRID)]
