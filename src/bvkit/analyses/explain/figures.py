"""Figures of key taxa, effect curves and permutation importance."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bvkit.report.abundance_axis import LOG
from bvkit.report.formatting import format_percent
from bvkit.report.style import GREY, NEGATIVE_COLOR, POSITIVE_COLOR, create_figure, truncate_label


class _MarkerStyle(NamedTuple):
    marker: str
    color: str
    label: str


_MARKER_STYLES = {
    "raises": _MarkerStyle("^", POSITIVE_COLOR, "Raises the probability of {outcome}"),
    "lowers": _MarkerStyle("v", NEGATIVE_COLOR, "Lowers the probability of {outcome}"),
    "mixed": _MarkerStyle("o", GREY, "Mixed effect"),
    "cluster": _MarkerStyle("s", "black", "Correlated taxa, permuted jointly"),
}
_RANGE_STYLE: dict[str, Any] = {"color": "#dcdcdc", "linewidth": 8}
_MAX_TAXA, _MAX_CLUSTERS, _MAX_KEY_TAXA, _MAX_SHARED_TAXA = 8, 2, 12, 15
_MIN_IMPORTANCE = 0.005
_SCOPE_LABELS = {
    "shared": "shared",
    "specific": "population-specific",
    "found in one": "found in one",
    "whole cohort": "whole cohort",
}


def draw_key_taxa(key_taxa: pd.DataFrame, outcome: str) -> Figure:
    """Draw one population's most important taxa, with confidence intervals and ranges over the models."""
    top_taxa = key_taxa[key_taxa["direction"] != "none"].head(_MAX_KEY_TAXA)
    y = np.arange(len(top_taxa))
    figure, (axes,) = create_figure(height=1.3 + 0.24 * len(top_taxa))
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.hlines(y, top_taxa["importance_min"], top_taxa["importance_max"], **_RANGE_STYLE)
    axes.hlines(y, top_taxa["importance_low"], top_taxa["importance_high"], color="black", linewidth=0.8)
    for position, taxon in enumerate(top_taxa.itertuples()):
        marker, color, _ = _MARKER_STYLES[taxon.direction]
        face_color = color if taxon.is_key else "white"
        axes.plot(taxon.importance, position, marker, color=color, markerfacecolor=face_color, markersize=7)
    axes.set_yticks(y, [truncate_label(name) for name in top_taxa["name"]])
    axes.set(xlabel="Importance (decrease in discrimination slope)", ylim=(len(top_taxa) - 0.3, -0.7))
    handles = [
        *_build_legend_handles(["raises", "lowers", "mixed"], outcome),
        Line2D([], [], label="Range over the models", solid_capstyle="butt", **_RANGE_STYLE),
        Line2D([], [], label="95% confidence interval", color="black", linewidth=0.8),
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, fontsize=8)
    return figure


def draw_permutation_importance(importance: pd.DataFrame, clusters: pd.DataFrame, outcome: str) -> Figure:
    """Draw each population's top features and clusters, with confidence intervals."""
    populations = list(importance["population"].unique())
    column_count = min(len(populations), 2)
    row_count = -(-len(populations) // column_count)
    figure, subplots = create_figure(row_count, column_count, height=0.5 + 2.15 * row_count)
    features = importance[importance["direction"] != "none"]
    clusters = clusters[clusters["importance"] > clusters["sum_of_members"] + _MIN_IMPORTANCE]
    for axes, population in zip(subplots, populations, strict=False):
        top_features = features[features["population"] == population].head(_MAX_TAXA)
        top_clusters = clusters[clusters["population"] == population].head(_MAX_CLUSTERS)
        labels = [truncate_label(name, 28) for name in top_features["name"]]
        labels += [f"{truncate_label(row.name, 26)} + {row.size - 1}" for row in top_clusters.itertuples()]
        low, value, high = (
            np.r_[top_features[column], top_clusters[column]]
            for column in ("importance_low", "importance", "importance_high")
        )
        categories = np.array([*top_features["direction"], *["cluster"] * len(top_clusters)], dtype=str)
        y = np.arange(len(labels)) + 0.5 * (categories == "cluster")
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.hlines(y, low, high, colors=[_MARKER_STYLES[name].color for name in categories], linewidth=1)
        for category, is_significant in sorted(set(zip(categories, low > 0, strict=True))):
            mask = (categories == category) & ((low > 0) == is_significant)
            marker, color, _ = _MARKER_STYLES[category]
            face_color = color if is_significant else "white"
            axes.plot(value[mask], y[mask], marker, color=color, markerfacecolor=face_color)
        axes.set_yticks(y, labels, fontsize=8)
        axes.locator_params(axis="x", nbins=4)
        axes.set(title=truncate_label(population), ylim=(max(len(labels), 1) + 0.2, -0.8))
    for axes in subplots[len(populations) :]:
        axes.set_axis_off()
    for axes in subplots[max(len(populations) - column_count, 0) : len(populations)]:
        axes.set_xlabel("Decrease in balanced accuracy")
    handles = _build_legend_handles(list(_MARKER_STYLES), outcome)
    figure.legend(handles=handles, loc="outside lower center", ncols=2, fontsize=8)
    return figure


def draw_shared_taxa(importance: pd.DataFrame, shared_taxa: pd.DataFrame, outcome: str) -> Figure:
    """Draw features against populations. Marker area is the importance; filled markers are key taxa."""
    populations = list(importance["population"].unique())
    features = list(shared_taxa["feature"][:_MAX_SHARED_TAXA])
    scopes = dict(zip(shared_taxa["feature"], shared_taxa["scope"], strict=True))
    features.sort(key=lambda feature: list(_SCOPE_LABELS).index(scopes[feature]))
    cells = importance[importance["feature"].isin(features)]
    figure, (axes,) = create_figure(height=1.4 + 0.3 * len(features))
    max_importance = max(cells["importance"].max(), 0.05)
    for cell in cells[cells["direction"] != "none"].itertuples():
        x, y = populations.index(cell.population), features.index(cell.feature)
        marker, color, _ = _MARKER_STYLES[cell.direction]
        marker_size = max(16 * np.sqrt(max(cell.importance, 0) / max_importance), 2.5)
        face_color = color if cell.is_key else "white"
        axes.plot(x, y, marker, color=color, markersize=marker_size, markerfacecolor=face_color)
        if cell.is_key:
            axes.annotate(
                f"{cell.importance:.2f}", (x, y), (10, 0), textcoords="offset points", va="center", size=7
            )
    display_names = dict(zip(cells["feature"], cells["name"], strict=True))
    axes.set_yticks(range(len(features)), [truncate_label(display_names[feature]) for feature in features])
    axes.set_xticks(range(len(populations)), [truncate_label(name, 22) for name in populations])
    axes.set(xlim=(-0.5, len(populations) - 0.4), ylim=(len(features) - 0.4, -0.6))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    if len(populations) * max(map(len, populations)) > 60:
        axes.tick_params(axis="x", rotation=90)
    axes.spines[:].set_visible(False)
    axes.grid(axis="y", color="#e6e6e6")
    for y, feature in enumerate(features):
        label = _SCOPE_LABELS[scopes[feature]]
        axes.text(1.01, y, label, transform=axes.get_yaxis_transform(), va="center", size=8)
    handles = _build_legend_handles(["raises", "lowers", "mixed"], outcome)
    figure.legend(handles=handles, loc="outside lower center", ncols=3, fontsize=8)
    return figure


def draw_effect_curves(curves: pd.DataFrame, crossings: pd.DataFrame, outcome: str) -> Figure:
    """Draw one population's partial dependence curves with their threshold crossings."""
    row_count = -(-len(crossings) // 3)
    figure, subplots = create_figure(row_count, 3, height=0.4 + 1.9 * row_count)
    for axes, crossing in zip(subplots, crossings.itertuples(), strict=False):
        curve = curves[curves["feature"] == crossing.feature]
        x, probability = LOG.transform(curve["share"].to_numpy()), curve["probability"].to_numpy()
        color = POSITIVE_COLOR if probability[-1] >= probability[0] else NEGATIVE_COLOR
        axes.fill_between(
            x, curve["lowest_repeat"], curve["highest_repeat"], color=color, alpha=0.2, linewidth=0
        )
        axes.plot(x, probability, color=color)
        axes.axhline(crossing.threshold, color=GREY, linewidth=0.7, linestyle=":")
        subtitle = "no threshold crossing"
        if crossing.turns_to:
            quartiles = LOG.transform(np.array([crossing.turns_at_q1, crossing.turns_at_q3]))
            axes.axvspan(*quartiles, color="#00000014", linewidth=0)
            axes.axvline(LOG.transform(crossing.turns_at), color="black", linewidth=0.8)
            subtitle = (
                f"crosses at {format_percent(crossing.turns_at)} "
                f"({format_percent(crossing.calls_turned)} of calls)"
            )
        axes.set_title(f"{truncate_label(crossing.name, 32)}\n{subtitle}", fontsize=8.5)
        axes.set_xticks(list(LOG.ticks.values()), LOG.ticks, fontsize=8)
        axes.set_yticks([0, 0.5, 1] if axes in subplots[::3] else [])
        axes.set(xlim=(0, 1), ylim=(0, 1))
    for axes in subplots[len(crossings) :]:
        axes.set_axis_off()
    figure.supxlabel("Relative abundance", fontsize=9)
    figure.supylabel(f"Mean probability of {truncate_label(outcome, 22)}", fontsize=9)
    return figure


def _build_legend_handles(categories: list[str], outcome: str) -> list[Line2D]:
    styles = [_MARKER_STYLES[category] for category in categories]
    name = truncate_label(outcome, 22)
    return [
        Line2D([], [], linestyle="", marker=marker, color=color, label=label.format(outcome=name))
        for marker, color, label in styles
    ]
