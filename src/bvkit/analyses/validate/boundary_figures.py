"""Figures of the performance of boundary maps on a labelled cohort."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bvkit.analyses.validate.boundaries import BEST_IN_HINDSIGHT, SELECTED_IN_TRAINING
from bvkit.analyses.validate.plotting import MAX_GROUPS, add_legend, draw_intervals, set_row_labels
from bvkit.analyses.validate.result import ValidateResult
from bvkit.core.seeds import create_generator
from bvkit.report.boxes import draw_boxes
from bvkit.report.style import GREY, PALETTE, POSITIVE_COLOR, assign_colors, create_figure, truncate_label
from bvkit.training.dataset import TOTAL

_METRIC = "balanced_accuracy"
_MAX_CST_SUBPLOTS = 6
_GROUPING_TITLES = {
    "population": "Population",
    "important": "Important taxa",
    "name_x": "Protective",
    "name_y": "Dysbiotic",
}


def draw_selected_pairs(result: ValidateResult) -> Figure:
    """Draw the balanced accuracy of the pair selected in training and of the best pair in hindsight."""
    table = _select_population_maps(result.tables["boundary_choice"]).head(2 * MAX_GROUPS)
    figure, (axes,) = create_figure(height=1.2 + 0.3 * len(table))
    colors = {SELECTED_IN_TRAINING: PALETTE[0], BEST_IN_HINDSIGHT: PALETTE[1]}
    for choice, color in colors.items():
        mask = (table["choice"] == choice).to_numpy()
        draw_intervals(axes, table[mask], _METRIC, np.flatnonzero(mask), color)
    labels = [
        f"{truncate_label(row.population, 16)}: "
        f"{truncate_label(row.name_x, 26)} / {truncate_label(row.name_y, 26)}"
        for row in table.itertuples()
    ]
    set_row_labels(axes, labels, max_length=80)
    _configure_accuracy_axis(axes)
    add_legend(figure, colors)
    return figure


def draw_accuracy_distributions(result: ValidateResult) -> Figure:
    """Draw violin plots of the maps' balanced accuracy, one subplot per grouping column."""
    table = _select_population_maps(result.tables["boundaries"]).dropna(subset=_METRIC)
    colors = assign_colors(list(dict.fromkeys(table["population"])))
    group_counts = table[list(_GROUPING_TITLES)].nunique().to_numpy().reshape(2, 2)
    row_counts = np.minimum(group_counts.max(axis=1), MAX_GROUPS)
    figure, all_axes = create_figure(
        2, 2, height=2 + 0.33 * row_counts.sum(), sharex=True, height_ratios=row_counts + 1
    )
    rng = create_generator(0, "jitter")
    for axes, (column, title) in zip(all_axes, _GROUPING_TITLES.items(), strict=True):
        groups = list(table.groupby(column)[_METRIC].median().nlargest(MAX_GROUPS).index)
        for index, group in enumerate(groups):
            rows = table[table[column] == group]
            if rows[_METRIC].nunique() > 2:
                violin = axes.violinplot(
                    rows[_METRIC], [index], orientation="horizontal", widths=0.85, showextrema=False
                )
                violin["bodies"][0].set(facecolor=GREY, alpha=0.25)
            positions = index + rng.uniform(-0.22, 0.22, len(rows))
            axes.scatter(rows[_METRIC], positions, s=9, c=list(rows["population"].map(colors)), linewidths=0)
        set_row_labels(axes, groups, max_length=26)
        _configure_accuracy_axis(axes, show_label=column.startswith("name"))
        axes.set_title(title)
    add_legend(figure, colors)
    return figure


def draw_pair_heatmap(result: ValidateResult) -> Figure:
    """Draw balanced accuracy by protective and dysbiotic taxon, in the largest population."""
    table = _select_population_maps(result.tables["boundaries"]).dropna(subset=_METRIC)
    population = table.loc[table["samples"].idxmax(), "population"]
    grid = table[table["population"] == population].pivot_table(_METRIC, "name_y", "name_x")
    grid = grid.loc[grid.mean(axis=1).nlargest(2 * MAX_GROUPS).index, grid.mean().nlargest(MAX_GROUPS).index]
    figure, (axes,) = create_figure(height=1.9 + 0.27 * len(grid))
    image = axes.imshow(grid, cmap="cividis", vmin=0.5, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(grid.to_numpy()):
        if not np.isnan(value):
            color = "k" if value > 0.75 else "w"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=color)
    labels = [truncate_label(name, 28) for name in grid.columns]
    axes.set_xticks(range(grid.shape[1]), labels, rotation=25, ha="right")
    set_row_labels(axes, list(grid.index))
    axes.set_title(truncate_label(population))
    figure.colorbar(image, ax=axes, label="Balanced accuracy", extend="min")
    return figure


def draw_accuracy_by_cst(result: ValidateResult) -> Figure:
    """Draw box plots of the maps' accuracy by community state type, one subplot per population."""
    table = _select_population_maps(result.tables["boundaries_by_cst"]).dropna(subset="correct")
    populations = list(dict.fromkeys(table["population"]))[:_MAX_CST_SUBPLOTS]
    cst_names = sorted(set(table["cst"]))[:MAX_GROUPS]
    figure, all_axes = create_figure(len(populations), 1, height=0.6 + 1.6 * len(populations), sharey=True)
    for axes, population in zip(all_axes, populations, strict=True):
        groups = [table[(table["population"] == population) & (table["cst"] == cst)] for cst in cst_names]
        labels = [
            f"{truncate_label(cst, 14)}\n" + (f"n={rows['samples'].max()}" if len(rows) else "too few")
            for cst, rows in zip(cst_names, groups, strict=True)
        ]
        draw_boxes(axes, [(x, rows["correct"], PALETTE[4]) for x, rows in enumerate(groups)], 0.5)
        axes.set_xticks(range(len(groups)), labels)
        axes.set_xlim(-0.5, len(groups) - 0.5)
        axes.set(title=truncate_label(population), ylabel="Accuracy", ylim=(-0.03, 1.03))
    return figure


def _select_population_maps(table: pd.DataFrame) -> pd.DataFrame:
    """Keep each population's rows for the maps trained on it, or for the maps of `TOTAL` if it has none."""
    is_specific = table["trained_on"] != TOTAL
    return table[is_specific | ~table["population"].isin(table.loc[is_specific, "population"])]


def _configure_accuracy_axis(axes: Axes, show_label: bool = True) -> None:
    axes.axvline(0.5, color=POSITIVE_COLOR, linestyle="--", linewidth=0.8)
    axes.set_xlim(right=1.02)
    axes.set_xlabel("Balanced accuracy" if show_label else "")
