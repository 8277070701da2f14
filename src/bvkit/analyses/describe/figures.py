"""Figures of quality control, diversity, the ordination, prevalence and state frequencies."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, PercentFormatter

from bvkit.analyses.describe import drawing
from bvkit.analyses.describe.colors import (
    MISSING_COLOR,
    STATE_COLORS,
    STATE_TITLES,
    Annotation,
    assign_group_colors,
    format_state,
    format_taxon,
    list_annotations,
    select_colored_taxa,
)
from bvkit.analyses.describe.result import DescribeResult
from bvkit.analyses.describe.study_design import TOTAL
from bvkit.core.seeds import create_generator
from bvkit.report.boxes import draw_boxes
from bvkit.report.style import FIGURE_WIDTH, GREY, create_figure, truncate_label

MAX_POINT_COUNT = 10_000
MAX_STRIP_POINT_COUNT = 300
_MAX_DOMINANT_TAXON_COUNT = 8


def draw_sample_flow(flow: pd.DataFrame) -> Figure:
    """Draw the stages as boxes from top to bottom, with the exclusions beside the arrows."""
    heights = np.where(flow["excluded"], 0.2, 0.62)
    centers = np.cumsum(heights) - heights / 2
    figure = Figure(figsize=(FIGURE_WIDTH, heights.sum()))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(heights.sum(), 0))
    axes.set_axis_off()
    stage_centers = centers[~flow["excluded"]]
    for start, end in pairwise(stage_centers):
        axes.annotate("", (0.3, end - 0.2), (0.3, start), arrowprops={"arrowstyle": "-|>", "color": GREY})
    for row, y in zip(flow.fillna(0).itertuples(), centers, strict=True):
        if row.excluded:
            axes.plot([0.3, 0.46], [y, y], color=GREY, linewidth=0.8)
            axes.text(0.47, y, f"{row.sample_count:,} {row.stage}", va="center", size=8.5)
            continue
        counts = f"{row.sample_count:,} samples" + (
            f", {row.subject_count:,} subjects" if row.subject_count else ""
        )
        box = {"boxstyle": "round,pad=0.3", "facecolor": "#eef3f7", "edgecolor": GREY, "linewidth": 0.8}
        axes.text(0.3, y, f"{row.stage}\n{counts}", ha="center", va="center", size=8.5, bbox=box)
    return figure


def draw_quality(result: DescribeResult) -> Figure:
    """Draw histograms of depth, background and probability, each stacked by call."""
    calls, panels = result.calls, []
    depth = calls["reads"].clip(lower=1)
    is_logarithmic = depth.max() > 30 * depth.min()
    if depth.notna().any():
        bounds = depth.min() / 1.1, depth.max() * 1.1, 31
        panels.append(("Reads", depth, np.geomspace(*bounds) if is_logarithmic else np.linspace(*bounds)))
    if (background := calls["background_fraction"]).max() > 0:
        panels.append(("Background fraction", background, np.linspace(0, background.max() * 1.01, 31)))
    panels.append(("Probability", calls["probability"], np.linspace(0, 1, 31)))
    figure, all_axes = create_figure(1, len(panels), height=2.4)
    names = ["negative", "positive", "no_call"]
    colors = [STATE_COLORS[name] for name in names]
    for axes, (label, values, edges) in zip(all_axes, panels, strict=True):
        counts = np.cumsum(
            [np.histogram(values[calls["call"] == name].dropna(), edges)[0] for name in names], 0
        )
        for tops, color in zip(counts[::-1], colors[::-1], strict=True):
            axes.fill_between(edges, np.r_[tops, 0], step="post", color=color, linewidth=0)
        axes.set(xlabel=label, ylim=(0, None))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    if is_logarithmic:
        all_axes[0].set_xscale("log")
        all_axes[0].minorticks_off()
        all_axes[0].xaxis.set_major_locator(LogLocator(numticks=4))
    if depth.notna().any():
        all_axes[0].xaxis.set_major_formatter(EngFormatter(sep=""))
    if result.model is not None:
        all_axes[-1].axvline(result.model.threshold, color="k", linestyle="--", linewidth=0.8)
    all_axes[0].set_ylabel("Samples")
    labels = [f"{format_state(name)} ({(calls['call'] == name).sum():,})" for name in names]
    drawing.add_legend(figure, labels, colors, loc="outside upper center", ncols=3)
    return figure


def draw_diversity(result: DescribeResult) -> Figure:
    """Draw box plots of the Shannon index by state type, call and group."""
    shannon, annotations = result.calls["shannon"].to_numpy(), list_annotations(result)
    panels = [annotations[name] for name in ("cst", "call", "group") if name in annotations]
    panels = panels or [Annotation("", np.zeros(shannon.size), [TOTAL], [GREY])]
    width_ratios = [len(panel.names) + 0.5 for panel in panels]
    figure, all_axes = create_figure(1, len(panels), height=2.9, sharey=True, width_ratios=width_ratios)
    rng = create_generator(result.settings.seed, "describe", "jitter")
    for axes, panel in zip(all_axes, panels, strict=True):
        boxes = []
        for code, color in enumerate(panel.colors):
            values = shannon[(panel.codes == code) & ~np.isnan(shannon)]
            points = rng.permutation(values)[:MAX_STRIP_POINT_COUNT]
            x = code + rng.uniform(-0.25, 0.25, points.size)
            drawing.draw_markers(axes, x, points, color, markersize=2.5, alpha=0.6, zorder=1)
            boxes.append((code, values, None))
        draw_boxes(axes, boxes, 0.62, show_outliers=False)
        is_crowded = max(map(len, panel.names)) * sum(width_ratios) > 105
        rotation = drawing.get_label_rotation(is_crowded)
        axes.set_xticks(range(len(panel.names)), panel.names, size=8, **rotation)
        axes.set(title=panel.title, xlim=(-0.6, len(panel.names) - 0.4))
    all_axes[0].set_ylabel("Shannon index")
    return figure


def draw_ordination(result: DescribeResult) -> Figure:
    """Draw the principal coordinates, colored by dominant taxon, state type, call and group."""
    annotations = list_annotations(result)
    panels = [_annotate_dominant_taxa(result), *filter(None, map(annotations.get, ("cst", "call", "group")))]
    if len(panels) == 3 and "nugent_category" in annotations:
        panels.append(annotations["nugent_category"])
    row_count = (len(panels) + 1) // 2
    figure, all_axes = create_figure(row_count, 2, height=2.45 * row_count + 0.2, sharex=True, sharey=True)
    rng = create_generator(result.settings.seed, "describe", "points")
    rows = rng.permutation(result.profiled_rows)[:MAX_POINT_COUNT]
    points = result.calls[["pcoa_1", "pcoa_2"]].to_numpy()[rows]
    style: dict[str, Any] = {"s": np.clip(300 / np.sqrt(rows.size), 2, 22), "linewidths": 0, "alpha": 0.85}
    for index, (axes, panel) in enumerate(zip(all_axes, panels, strict=False)):
        colors = to_rgba_array([*panel.colors, MISSING_COLOR])[panel.codes[rows]]
        axes.scatter(*points.T, c=colors, rasterized=rows.size > 1000, **style)
        position = {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderaxespad": 0, "fontsize": 7}
        missing = [panel.missing_name] * bool((panel.codes[rows] < 0).any())
        names, legend_colors = panel.names + missing, panel.colors + [MISSING_COLOR] * len(missing)
        for text in drawing.add_legend(axes, names, legend_colors, **position).get_texts()[
            : len(panel.names)
        ]:
            text.set_fontstyle("normal" if index else "italic")
        axes.set_title(panel.title)
        axes.locator_params(nbins=4)
    for axes in all_axes[len(panels) :]:
        axes.set_visible(False)
    figure.supxlabel(f"PCoA 1 ({result.explained_variance[0]:.0%})", size=9)
    figure.supylabel(f"PCoA 2 ({result.explained_variance[1]:.0%})", size=9)
    return figure


def _annotate_dominant_taxa(result: DescribeResult) -> Annotation:
    _, colors = select_colored_taxa(result)
    taxa, dominant = result.composition.taxa, result.composition.abundances.argmax(axis=1)
    counts = np.bincount(dominant[result.profiled_rows], minlength=len(taxa))
    frequent = [taxa[index] for index in np.argsort(-counts, kind="stable") if counts[index]]
    frequent = [name for name in frequent if colors.get(name, MISSING_COLOR) != MISSING_COLOR]
    names = [name for name in colors if name in frequent[:_MAX_DOMINANT_TAXON_COUNT]]
    codes = np.array([names.index(name) if name in names else -1 for name in taxa])[dominant]
    labels = list(map(format_taxon, names))
    return Annotation("Most abundant taxon", codes, labels, [colors[name] for name in names], "other")


def draw_prevalence(result: DescribeResult) -> Figure:
    """Draw each group's prevalence and fraction of positive calls, with their confidence intervals."""
    groups, colors = [TOTAL, *result.design.compared_groups], assign_group_colors(result)
    prevalence = result.tables["prevalence"].set_index("group").loc[groups]
    states = result.tables["states"]
    positives = states[states["state"] == "positive"].set_index("group").reindex(groups)
    figure, (axes,) = create_figure(height=1.05 + 0.36 * len(groups))
    y = np.arange(len(groups))
    for table, column, offset, label, face_color in (
        (
            prevalence,
            "prevalence",
            -0.13,
            "Estimated prevalence",
            [colors.get(group, "k") for group in groups],
        ),
        (positives, "fraction", 0.17, "Fraction of positive calls", "white"),
    ):
        line_color = GREY if column == "fraction" else face_color
        axes.hlines(y + offset, table[f"{column}_low"], table[f"{column}_high"], line_color, linewidth=1.3)
        axes.scatter(table[column], y + offset, c=face_color, edgecolors=line_color, label=label, zorder=3)
    counts = prevalence["sample_count"]
    axes.set_yticks(y, [f"{truncate_label(group, 24)} (n = {counts[group]:,})" for group in groups])
    axes.set(xlim=(-0.01, 1.01), ylim=(len(groups) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", color="#e8e8e8")
    axes.set_axisbelow(True)
    figure.legend(loc="outside upper center", ncols=2, fontsize=8)
    return figure


def draw_states(result: DescribeResult) -> Figure:
    """Draw the frequencies of the state types and Nugent categories in each group as stacked bars."""
    groups = [TOTAL, *result.design.compared_groups]
    state_types = [name for name in ("cst", "nugent_category") if name in result.states]
    figure, all_axes = create_figure(1, len(state_types), height=1.25 + 0.3 * len(groups), sharey=True)
    for axes, state_type in zip(all_axes, state_types, strict=True):
        _draw_state_bars(axes, result, state_type, groups)
    all_axes[0].set_yticks(range(len(groups)), [truncate_label(group, 24) for group in groups])
    all_axes[0].set_ylim(len(groups) - 0.5, -0.5)
    return figure


def _draw_state_bars(axes: Axes, result: DescribeResult, state_type: str, groups: list[str]) -> None:
    table, states = result.tables["states"], result.states[state_type]
    table = table[table["state_type"] == state_type]
    fractions = table.pivot(index="group", columns="state", values="fraction").loc[groups, states].fillna(0)
    for state in states:
        widths, color = fractions[state], STATE_COLORS[state]
        bars = axes.barh(
            range(len(groups)), widths, 0.78, fractions.cumsum(axis=1)[state] - widths, color=color
        )
        is_light = int(color[3:5], 16) > 0x98
        labels = [f"{width:.0%}" if width >= 0.085 else "" for width in widths]
        axes.bar_label(bars, labels, label_type="center", size=7, color="k" if is_light else "white")
    axes.set(xlim=(0, 1), title=STATE_TITLES[state_type])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    position = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "borderaxespad": 2.2,
        "ncols": 9 if len("".join(states)) < 22 else 5,
    }
    drawing.add_legend(
        axes, list(map(format_state, states)), [STATE_COLORS[state] for state in states], **position
    )
