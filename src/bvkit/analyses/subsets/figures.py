"""Figures of subset importance and of AUC along each ranking."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bvkit.report.style import GREY, NEGATIVE_COLOR, PALETTE, POSITIVE_COLOR, create_figure, truncate_label

_LEARNER_STYLES = {"forest": (PALETTE[2], "o"), "logistic": (PALETTE[3], "s")}
_DIRECTION_STYLES = {"higher": (POSITIVE_COLOR, "^"), "lower": (NEGATIVE_COLOR, "v"), "": (GREY, "o")}
_RANKING_TITLES = {"relieff": "ReliefF", "logistic": "the lasso", "forest": "the forest"}
_NATIVE_LABELS = {
    "relieff": "ReliefF score",
    "logistic": "Lasso coefficient",
    "forest": "Forest Gini decrease",
}
_ANNOTATED_FEATURE_COUNT = 5


def draw_subset_importance(importance: pd.DataFrame, outcome: str) -> Figure:
    """Draw each feature's subset importance with its standard deviation over folds."""
    figure, (axes,) = create_figure(height=1.1 + 0.22 * len(importance))
    x, y = importance["importance"], pd.Series(np.arange(len(importance)), importance.index)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.errorbar(x, y, xerr=importance["sd"].fillna(0), fmt="none", color=GREY, linewidth=1)
    _draw_feature_points(axes, importance, x, y, outcome)
    axes.set_yticks(y, [truncate_label(name) for name in importance["name"]])
    axes.set(xlabel="Subset importance (AUC above the fold's mean)", ylim=(len(importance) - 0.4, -0.6))
    figure.legend(loc="outside upper right", ncols=3)
    return figure


def draw_auc_curves(table: pd.DataFrame, x_column: str, x_label: str) -> Figure:
    """Draw mean AUC against `x_column`, one subplot per ranking, with a band of one standard deviation."""
    figure, subplots = create_figure(1, len(_RANKING_TITLES), height=2.9, sharey=True)
    for axes, (ranking, title) in zip(subplots, _RANKING_TITLES.items(), strict=True):
        for learner, rows in table[table["ranking"] == ranking].groupby("learner"):
            (color, marker), mean = _LEARNER_STYLES[learner], rows["auc"]
            band = (mean - rows["sd"]).clip(lower=0), (mean + rows["sd"]).clip(upper=1)
            axes.fill_between(rows[x_column], *band, color=color, alpha=0.15, linewidth=0)
            axes.plot(rows[x_column], mean, color=color, marker=marker, markersize=2.5, label=learner)
        axes.set(title=f"Ranked by {title}", xlabel=x_label)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    if subplots[0].get_ylim()[0] < 0.6:
        for axes in subplots:
            axes.axhline(0.5, color=GREY, linestyle=":", linewidth=1)
    subplots[0].set_ylabel("Held-out AUC")
    figure.legend(*subplots[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def draw_forest_against_logistic(importance: pd.DataFrame, outcome: str) -> Figure:
    """Draw each feature's subset importance under the forest against that under logistic regression."""
    figure, (axes,) = create_figure(height=4.2, width=6)
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    _draw_annotated_points(
        axes, importance, importance["importance_logistic"], importance["importance_forest"], outcome
    )
    axes.set(xlabel="Subset importance, logistic regression", ylabel="Subset importance, forest")
    _add_annotation_legend(figure, importance)
    return figure


def draw_importance_against_pearson(importance: pd.DataFrame, outcome: str) -> Figure:
    """Draw each feature's subset importance against its absolute correlation with `outcome`."""
    figure, (axes,) = create_figure(height=4.2, width=6)
    _draw_annotated_points(axes, importance, importance["pearson_r"].abs(), importance["importance"], outcome)
    axes.set(xlabel=f"Absolute Pearson r with {truncate_label(outcome)}", ylabel="Subset importance")
    _add_annotation_legend(figure, importance)
    return figure


def draw_importance_against_native(importance: pd.DataFrame, outcome: str) -> Figure:
    """Draw subset importance against each ranking's native importance measure."""
    figure, subplots = create_figure(1, len(_NATIVE_LABELS), height=2.9, sharey=True)
    for axes, (ranking, label) in zip(subplots, _NATIVE_LABELS.items(), strict=True):
        _draw_annotated_points(
            axes, importance, importance[f"native_{ranking}"], importance["importance"], outcome
        )
        axes.set_xlabel(label)
    subplots[0].set_ylabel("Subset importance")
    figure.legend(*subplots[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def _draw_annotated_points(
    axes: Axes, importance: pd.DataFrame, x: pd.Series, y: pd.Series, outcome: str
) -> None:
    """Draw one point per feature, and annotate the top features with their rank."""
    _draw_feature_points(axes, importance, x, y, outcome)
    top_points = zip(x[:_ANNOTATED_FEATURE_COUNT], y[:_ANNOTATED_FEATURE_COUNT], strict=True)
    for rank, point in enumerate(top_points, start=1):
        axes.annotate(str(rank), point, xytext=(4, 2), textcoords="offset points", size=8)


def _draw_feature_points(
    axes: Axes, importance: pd.DataFrame, x: pd.Series, y: pd.Series, outcome: str
) -> None:
    """Style each point by its direction of association, with opacity increasing with its fold count."""
    opacity = 0.25 + 0.75 * importance["folds"] / importance["folds"].max()
    for direction, (color, marker) in _DIRECTION_STYLES.items():
        if (mask := importance["with_bv"] == direction).any():
            style: dict[str, Any] = {"color": color, "marker": marker, "linewidths": 0, "zorder": 3, "s": 32}
            axes.scatter(x[mask], y[mask], alpha=opacity[mask].to_numpy(), **style)
            axes.scatter(
                [], [], label=f"{direction or 'unchanged'} with {truncate_label(outcome, 22)}", **style
            )


def _add_annotation_legend(figure: Figure, importance: pd.DataFrame) -> None:
    for rank, name in enumerate(importance["name"][:_ANNOTATED_FEATURE_COUNT], start=1):
        figure.axes[0].plot([], [], " ", label=f"{rank}  {truncate_label(name, 26)}")
    figure.legend(loc="outside right upper", handletextpad=0.2)
