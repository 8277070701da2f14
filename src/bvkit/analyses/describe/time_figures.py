"""Figures of groups over time: prevalence, mean composition, Kaplan-Meier curves and transitions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from bvkit.analyses.describe import drawing
from bvkit.analyses.describe.colors import (
    STATE_TITLES,
    assign_group_colors,
    format_state,
    select_colored_taxa,
)
from bvkit.analyses.describe.frequencies import assign_periods, choose_time_step
from bvkit.analyses.describe.result import DescribeResult
from bvkit.analyses.describe.study_design import TOTAL
from bvkit.analyses.describe.survival import ENDPOINTS
from bvkit.cohort.time_points import TimePoints
from bvkit.report.style import FIGURE_WIDTH, POSITIVE_COLOR, create_figure, truncate_label

_MAX_BAND_COUNT = 4
_CURVE_SPACING = 0.7  # In points, so that coinciding curves stay visible.
_MAX_CENSORING_MARK_COUNT = 60
_ENDPOINT_LABELS = {
    "clearance": ("Time to clearance", "Clearance detected", "the first sample"),
    "recurrence": ("Time to recurrence", "Free of recurrence", "clearance"),
}


def draw_prevalence_by_time(result: DescribeResult) -> Figure:
    """Draw each group's prevalence and fraction of positive calls in each period."""
    times, table, colors = (
        result.design.times,
        result.tables["prevalence_by_time"],
        assign_group_colors(result),
    )
    assert times is not None
    centers = (table["time"] + table["end_time"]) / 2
    spacing = min(0.012 * np.ptp(centers), np.diff(np.unique(centers)).min() / (len(colors) + 1))
    figure, all_axes = create_figure(1, 2, height=2.9, sharey=True)
    titles = {"prevalence": "Estimated prevalence", "positive_fraction": "Fraction of positive calls"}
    for axes, (column, title) in zip(all_axes, titles.items(), strict=True):
        for index, (group, color) in enumerate(colors.items()):
            rows = table[table["group"] == group]
            x = centers[rows.index] + (index - (len(colors) - 1) / 2) * spacing
            axes.vlines(x, rows[f"{column}_low"], rows[f"{column}_high"], color, linewidth=0.9, alpha=0.7)
            axes.plot(x, rows[column], "o-", color=color, markersize=3.5, linewidth=1.3)
        axes.set(title=title, xlabel=drawing.format_time_label(times))
        if times.visit_names or table["time"].nunique() <= 5:
            _set_time_ticks(axes, times, np.unique(centers), np.unique(centers))
    drawing.set_percent_axis(all_axes[0], "")
    _add_group_legend(figure, colors)
    return figure


def draw_composition_by_time(result: DescribeResult) -> Figure:
    """Draw each group's mean composition in each period."""
    design, (abundances, colors) = result.design, select_colored_taxa(result)
    assert design.times is not None
    periods, _ = assign_periods(design)
    starts, groups = np.unique(periods[design.timed_rows]), list(assign_group_colors(result))
    column_count = min(len(groups), 2 if starts.size > 5 else 4)
    row_count = -(-len(groups) // column_count)
    figure, all_axes = create_figure(row_count, column_count, height=max(1.9 * row_count, 3), sharey=True)
    for axes, group in zip(all_axes, groups, strict=False):
        rows = np.intersect1d(design.group_rows[group], result.profiled_rows)
        means = (
            pd.DataFrame(abundances[rows]).groupby(periods[rows]).mean().reindex(starts).fillna(0).to_numpy()
        )
        tops, x = means.cumsum(axis=1), np.arange(starts.size)[:, None]
        drawing.add_rectangles(axes, (x - 0.43, x + 0.43, tops - means, tops), list(colors.values()))
        axes.set(title=truncate_label(group, 18), xlim=(-0.5, starts.size - 0.5))
        _set_time_ticks(axes, design.times, x[:, 0], starts, 70 // column_count)
    for axes in all_axes[len(groups) :]:
        axes.set_visible(False)
    drawing.set_percent_axis(all_axes[0], "Mean fraction of copies" if result.is_assay else "Mean abundance")
    all_axes[0].set_ylim(0, 1)
    figure.supxlabel(drawing.format_time_label(design.times), size=9, x=0.43)
    drawing.add_taxon_legend(
        figure, dict(reversed(colors.items())), loc="outside right upper", borderaxespad=0
    )
    return figure


def _set_time_ticks(
    axes: Axes, times: TimePoints, positions: np.ndarray, values: np.ndarray, max_characters: int = 40
) -> None:
    labels = [truncate_label(times.format_time(value), 16) for value in values]
    is_crowded = (max(map(len, labels)) + 1) * len(labels) > max_characters
    rotation = drawing.get_label_rotation(is_crowded)
    axes.set_xticks(positions, labels, size=8, **rotation)


def _add_group_legend(figure: Figure, colors: Mapping[str, str]) -> None:
    if len(colors) > 1:
        names = [truncate_label(name, 24) for name in colors]
        drawing.add_legend(figure, names, list(colors.values()), loc="outside upper center", ncols=4)


def draw_survival(result: DescribeResult) -> Figure:
    """Draw the Kaplan-Meier curves of each group."""
    return _draw_endpoints(result, result.tables["survival"], assign_group_colors(result))


def draw_survival_by_source(result: DescribeResult) -> Figure:
    """Draw the Kaplan-Meier curves from calls and from labels."""
    table = result.tables["survival_by_source"].rename(columns={"source": "group"})
    return _draw_endpoints(result, table, {"calls": POSITIVE_COLOR, "labels": "#3d3d52"})


def _draw_endpoints(result: DescribeResult, table: pd.DataFrame, colors: Mapping[str, str]) -> Figure:
    """Draw one panel per endpoint, above its numbers at risk. The row names are the legend."""
    times = result.design.times
    assert times is not None
    figure = Figure(figsize=(FIGURE_WIDTH, 3.3 + 0.16 * len(colors)))
    for index, endpoint in enumerate(ENDPOINTS):
        axes = drawing.add_axes(figure, 1.25 + 3.35 * index, 0.3, 2.65, 2.2)
        title, y_label, origin = _ENDPOINT_LABELS[endpoint]
        curves = table[table["endpoint"] == endpoint]
        drawing.set_percent_axis(axes, y_label)
        axes.set(title=title, xlabel=f"{f'{times.unit}s'.title() if times.unit else 'Time'} since {origin}")
        end = curves["time"].max() if curves["time"].any() else 1.0
        step = choose_time_step(end, times.unit, 8)
        ticks = np.arange(0, end * 1.001, max(step, 1) if times.unit == "visit" else step)
        axes.set(xlim=(-0.03 * end, 1.03 * end), xticks=ticks)
        if curves.empty:
            axes.text(0.5, 0.5, "No subject at risk", ha="center", transform=axes.transAxes)
        text_style: dict[str, Any] = {
            "transform": axes.get_xaxis_transform(),
            "size": drawing.SMALL_FONT_SIZE,
            "va": "center",
        }
        if not index:
            axes.text(-0.12 * end, -0.28, "Number at risk", ha="right", weight="bold", **text_style)
        for row, (group, color) in enumerate(colors.items()):
            y, curve = -0.35 - 0.073 * row, curves[curves["group"] == group]
            if not index:
                axes.text(-0.12 * end, y, truncate_label(group, 16), ha="right", color=color, **text_style)
            if len(curve):
                shift = _CURVE_SPACING * ((len(colors) - 1) / 2 - row)
                _draw_curve(
                    axes, curve, color, shift, endpoint == "clearance", len(colors) <= _MAX_BAND_COUNT
                )
            counts = np.r_[curve["at_risk"], 0][np.searchsorted(curve["time"], ticks.round(6))]
            for tick, count in zip(ticks, counts, strict=True):
                axes.text(tick, y, f"{count:.0f}", ha="center", color=color, **text_style)
    return figure


def _draw_curve(
    axes: Axes, curve: pd.DataFrame, color: str, shift: float, is_cumulative: bool, has_band: bool
) -> None:
    """Draw a curve, displaced vertically by `shift` points, with its confidence band and censoring marks."""
    values = curve[["survival", "survival_low", "survival_high"]].to_numpy().T
    estimate, low, high = 1 - values if is_cumulative else values
    x = curve["time"].to_numpy()
    style: dict[str, Any] = {
        "color": color,
        "transform": offset_copy(axes.transData, axes.get_figure(True), y=shift, units="points"),
    }
    axes.step(np.r_[0, x], np.r_[float(not is_cumulative), estimate], where="post", linewidth=1.3, **style)
    if has_band:  # The band extends past the last time, since the last step has no width.
        edges = np.r_[x, x[-1] + 0.025 * axes.get_xlim()[1]]
        has_event = np.r_[curve["event_count"].cumsum() > 0, True] | (np.arange(edges.size) == x.size - 1)
        limits = np.r_[low, low[-1]], np.r_[high, high[-1]]
        axes.fill_between(edges, *limits, where=has_event, step="post", color=color, alpha=0.13, linewidth=0)
    if (is_censored := curve["censored_count"].to_numpy() > 0).sum() <= _MAX_CENSORING_MARK_COUNT:
        axes.plot(x[is_censored], estimate[is_censored], "|", markersize=7, **style)


def draw_transitions(result: DescribeResult) -> Figure:
    """Draw the whole cohort's transition matrix of each state type."""
    table = result.tables["transitions"]
    table = table[table["group"] == TOTAL]
    states = {name: values for name, values in result.states.items() if (table["state_type"] == name).any()}
    sizes = [len(values) for values in states.values()]
    cell_size = min(0.62, (FIGURE_WIDTH - 0.95 * len(sizes) - 0.15) / sum(sizes))
    figure = Figure(figsize=(FIGURE_WIDTH, cell_size * max(sizes) + 1.2))
    left = (FIGURE_WIDTH - cell_size * sum(sizes) - 0.95 * len(sizes)) / 2 + 0.95
    for (state_type, names), size in zip(states.items(), sizes, strict=True):
        axes = drawing.add_axes(figure, left, 0.3, cell_size * size, cell_size * size)
        left += cell_size * size + 0.95
        rows = table[table["state_type"] == state_type]
        matrix = rows.pivot(index="from_state", columns="to_state", values="probability").reindex(names)[
            names
        ]
        edges = np.arange(size + 1) - 0.5
        axes.pcolormesh(edges, edges, matrix.to_numpy(), cmap="Blues", vmin=0, vmax=1, edgecolors="white")
        for row in rows[rows["count"] > 0].itertuples():
            text = "<1%" if row.probability < 0.005 else f"{row.probability:.0%}"
            count = f"{row.count / 1000:.0f}k" if row.count >= 10_000 else row.count
            x, y, color = names.index(row.to_state), names.index(row.from_state), "wk"[row.probability < 0.6]
            axes.text(x, y, f"{text}\n{count}", ha="center", va="center", size=6.5, color=color)
        labels = list(map(format_state, names))
        rotation = drawing.get_label_rotation(len(max(labels, key=len)) > 4)
        axes.set_xticks(range(size), labels, **rotation)
        axes.set(yticks=range(size), yticklabels=labels, ylim=(size - 0.5, -0.5), frame_on=False)
        axes.set(title=STATE_TITLES[state_type], xlabel="To")
        axes.tick_params(length=0, labelsize=drawing.SMALL_FONT_SIZE)
    figure.axes[0].set_ylabel("From")
    return figure
