"""Figures of individual subjects over time. Each has one set of axes, since subplots are slow to draw."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bvkit.analyses.describe import drawing
from bvkit.analyses.describe.colors import (
    MISSING_COLOR,
    STATE_COLORS,
    assign_group_colors,
    format_state,
    select_colored_taxa,
)
from bvkit.analyses.describe.frequencies import choose_time_step
from bvkit.analyses.describe.result import DescribeResult
from bvkit.analyses.describe.subject_selection import MAX_TIMELINE_COUNT, get_grid_shape, select_subjects
from bvkit.report.style import FIGURE_WIDTH, GREY, NEGATIVE_COLOR, POSITIVE_COLOR, truncate_label

_EPISODE_COLOR = "#f6cdb0"
_MAX_VISIT_COUNT = 8
_PANEL_PITCH, _TITLE_HEIGHT, _TRACE_HEIGHT, _BAR_HEIGHT = 0.92, 0.17, 0.2, 0.47


def _select_samples(result: DescribeResult, subjects: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """Return the subjects' samples with their `panel` index and plotted time `x`, and the axis label.

    If the subjects enrol at very different times, `x` is the time since the subject's first sample.
    """
    design, table = result.design, result.design.subject_table
    assert design.times is not None
    samples = design.timed_samples[design.timed_samples["subject"].isin(subjects)]
    is_staggered = np.ptp(design.timed_samples["time"]) > 2 * (table["last_time"] - table["first_time"]).max()
    is_staggered &= not design.times.visit_names
    origin = samples["subject"].map(table["first_time"]) * is_staggered
    samples = samples.assign(
        panel=pd.Index(subjects).get_indexer(samples["subject"]),
        origin=origin,
        x=samples["time"] - origin,
        color=result.calls["call"].map(STATE_COLORS),
    )
    return samples, "Time since the first sample" if is_staggered else drawing.format_time_label(design.times)


def draw_timelines(result: DescribeResult) -> Figure:
    """Draw one row per subject, with its calls, its episodes and its labels."""
    subjects, times = select_subjects(result, MAX_TIMELINE_COUNT), result.design.times
    assert times is not None
    samples, x_label = _select_samples(result, subjects)
    row_height = float(np.clip(7 / len(subjects), 0.105, 0.22))
    figure = Figure(figsize=(FIGURE_WIDTH, row_height * (len(subjects) + 0.4) + 0.9))
    axes = drawing.add_axes(figure, 0.95, 0.38, 5.55, row_height * (len(subjects) + 0.4))
    by_subject = samples.groupby("subject")
    follow_up = by_subject.agg(
        y=("panel", "first"), start=("x", "min"), end=("x", "max"), origin=("origin", "max")
    )
    axes.hlines(follow_up["y"], follow_up["start"], follow_up["end"], MISSING_COLOR, linewidth=0.8, zorder=0)
    episodes = result.tables["episodes"].join(follow_up, "subject", how="inner")
    bounds = [episodes[column] - episodes["origin"] for column in ("start_time", "end_time")]
    drawing.add_rectangles(axes, (*bounds, episodes["y"] - 0.4, episodes["y"] + 0.4), _EPISODE_COLOR)
    size = min(50 * row_height, 5.5, 330 / by_subject.size().max())
    handles = [Line2D([], [], color=STATE_COLORS[name], marker="o", linestyle="") for name in STATE_COLORS][
        :3
    ]
    names = [*map(format_state, list(STATE_COLORS)[:3]), "episode"]
    handles.append(Patch(color=_EPISODE_COLOR))  # type: ignore[arg-type]
    offset = 0.0
    if result.labels is not None:
        offset, y = 0.15, result.labels.y[samples.index]
        labelled, colors = samples[y >= 0], np.array([NEGATIVE_COLOR, POSITIVE_COLOR])[y[y >= 0]]
        drawing.draw_markers(
            axes,
            labelled["x"],
            labelled["panel"] + 0.24,
            colors,
            "_",
            markersize=size,
            markeredgewidth=9 * row_height,
        )
        handles.append(Line2D([], [], color=GREY, marker="_", markeredgewidth=2, linestyle=""))
        names.append("label, in the same colours")
    drawing.draw_markers(axes, samples["x"], samples["panel"] - offset, samples["color"], markersize=size)
    axes.set_yticks(range(len(subjects)), [truncate_label(name, 14) for name in subjects])
    axes.tick_params(axis="y", length=0, labelsize=min(8, 58 * row_height))
    axes.set(ylim=(len(subjects) - 0.3, -0.7), xlabel=x_label)
    axes.margins(x=0.015)
    axes.spines["left"].set_visible(False)
    if (visits := np.unique(samples["x"])).size <= 5 or times.visit_names:
        axes.set_xticks(visits, [truncate_label(times.format_time(visit), 14) for visit in visits])
    _mark_groups(axes, result, subjects)
    figure.legend(handles, names, loc="upper center", ncols=5, fontsize=8, handletextpad=0.3)
    return figure


def _mark_groups(axes: Axes, result: DescribeResult, subjects: Sequence[str]) -> None:
    groups, transform = result.design.subject_table["group"][subjects].to_numpy(), axes.get_yaxis_transform()
    for group, color in assign_group_colors(result).items():
        if (rows := np.flatnonzero(groups == group)).size:
            ends = [rows[0] - 0.3, rows[-1] + 0.3]
            axes.plot([1.012] * 2, ends, color=color, linewidth=2.5, transform=transform, clip_on=False)
            axes.text(1.025, rows.mean(), truncate_label(group, 14), va="center", size=8, transform=transform)


def draw_subject_panels(result: DescribeResult, subjects: Sequence[str]) -> Figure:
    """Draw one panel per subject: the probability above the composition. Coordinates are in inches."""
    assert result.model is not None
    samples, x_label = _select_samples(result, subjects)
    column_count = min(get_grid_shape(result)[1], max(len(subjects), 2))
    row_count, (abundances, colors) = -(-len(subjects) // column_count), select_colored_taxa(result)
    height = row_count * _PANEL_PITCH + 0.5 + 0.15 * -(-len(colors) // 4) + 0.1
    figure = Figure(figsize=(FIGURE_WIDTH, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, FIGURE_WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    pitch = (FIGURE_WIDTH - 0.6) / column_count
    width = pitch - 0.12
    rows, columns = np.divmod(np.arange(len(subjects)), column_count)
    lefts, trace_bottoms = 0.6 + columns * pitch, rows * _PANEL_PITCH + _TITLE_HEIGHT + _TRACE_HEIGHT
    bar_bottoms = trace_bottoms + 0.05 + _BAR_HEIGHT
    positions, half_widths, ticks = _compute_bar_positions(result, samples, width)
    panels = samples["panel"].to_numpy()
    x = lefts[panels] + positions

    values = abundances[samples.index] * np.isin(samples.index, result.profiled_rows)[:, None]
    tops = bar_bottoms[panels, None] - _BAR_HEIGHT * values.cumsum(axis=1)
    edges = (x - half_widths)[:, None], (x + half_widths)[:, None], tops + _BAR_HEIGHT * values, tops
    is_visible = values > 0.002
    face_colors = to_rgba_array(list(colors.values()))[np.nonzero(is_visible)[1]]
    visible_edges = [np.broadcast_to(edge, values.shape)[is_visible] for edge in edges]
    drawing.add_rectangles(
        axes, visible_edges, face_colors, antialiased=False, rasterized=is_visible.sum() > 3000
    )

    drawing.add_rectangles(
        axes, (lefts, lefts + width, trace_bottoms, trace_bottoms - _TRACE_HEIGHT), "#f1f3f5"
    )
    axes.hlines(
        trace_bottoms - _TRACE_HEIGHT * result.model.threshold, lefts, lefts + width, GREY, ":", linewidth=0.6
    )
    axes.hlines(bar_bottoms, lefts, lefts + width, GREY, linewidth=0.5)
    y = trace_bottoms[panels] - _TRACE_HEIGHT * result.calls["probability"].to_numpy()[samples.index]
    traces = [np.column_stack([x, y])[(panels == panel) & ~np.isnan(y)] for panel in range(len(subjects))]
    axes.add_collection(LineCollection(traces, colors="#555555", linewidths=0.5))
    drawing.draw_markers(
        axes, x, y, samples["color"], markersize=np.clip(60 * np.median(half_widths), 1.9, 3.2)
    )

    groups, group_colors = result.design.subject_table["group"], assign_group_colors(result)
    for panel, subject in enumerate(subjects):
        title = truncate_label(
            f"{subject} {groups[subject]}" if groups[subject] in group_colors else subject,
            2 + int(pitch * 16),
        )
        color = group_colors.get(groups[subject], "k")
        axes.text(lefts[panel], trace_bottoms[panel] - _TRACE_HEIGHT - 0.035, title, size=6.5, color=color)
        if not columns[panel]:
            for label, center in (("Prob.", trace_bottoms[panel] - 0.1), ("Taxa", bar_bottoms[panel] - 0.23)):
                axes.text(0.53, center, label, ha="right", va="center", size=7)
        if panel + column_count >= len(subjects):
            for position, label in ticks.items():
                axes.text(
                    lefts[panel] + position, bar_bottoms[panel] + 0.02, label, ha="center", va="top", size=6
                )
    axes.text(0.3 + FIGURE_WIDTH / 2, row_count * _PANEL_PITCH + 0.3, x_label, ha="center")
    drawing.add_taxon_legend(figure, colors, loc="lower center", ncols=4)
    return figure


def _compute_bar_positions(
    result: DescribeResult, samples: pd.DataFrame, width: float
) -> tuple[np.ndarray, np.ndarray, dict[float, str]]:
    """Return the bars' centers and half-widths within a panel of `width`, and the tick labels by position.

    A few scheduled visits are spaced equally. Otherwise the axis is linear, so that gaps show.
    """
    times, x = result.design.times, samples["x"].to_numpy()
    assert times is not None
    visits = np.unique(x)
    if visits.size <= _MAX_VISIT_COUNT or times.visit_names:
        step = width / visits.size
        labels = [
            times.format_time(visit)[: max(int(step * 20), 3) if times.visit_names else None]
            for visit in visits
        ]
        ticks = {(index + 0.5) * step: label for index, label in enumerate(labels)}
        return (np.searchsorted(visits, x) + 0.5) * step, np.full(x.size, 0.45 * step), ticks
    by_subject = samples.groupby("panel")["x"]
    previous_gaps, next_gaps = by_subject.diff().to_numpy(), -by_subject.diff(-1).to_numpy()
    spacing = np.ptp(x) / 10 if np.isnan(previous_gaps).all() else np.nanmedian(previous_gaps)
    start, scale = x.min() - spacing / 2, width / (np.ptp(x) + spacing)
    step = choose_time_step(np.ptp(x), times.unit, 4 if width < 1 else 6)
    tick_values = np.arange(np.ceil(x.min() / step), x.max() // step + 1) * step + 0.0
    ticks = {(value - start) * scale: times.format_time(value) for value in tick_values}
    return (x - start) * scale, np.fmin(np.fmin(previous_gaps, next_gaps), spacing) * scale / 2, ticks
