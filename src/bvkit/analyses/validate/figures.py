"""Figures of a stored model's performance on a labelled cohort."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bvkit.analyses.validate.plotting import MAX_GROUPS, add_legend, draw_intervals, set_row_labels
from bvkit.analyses.validate.result import ValidateResult
from bvkit.evaluation.metrics import compute_predictive_values
from bvkit.report.curves import draw_curves
from bvkit.report.style import NEGATIVE_COLOR, POSITIVE_COLOR, assign_colors, create_figure


def draw_performance_curves(result: ValidateResult) -> Figure:
    """Draw ROC and precision-recall curves for all models, and the validated model's calibration."""
    y, weights = (result.tables["predictions"][column].to_numpy() for column in ("bv", "sampling_weight"))
    total = result.tables["performance"].iloc[0]
    sensitivity, specificity = total["sensitivity"], total["specificity"]
    prevalence = np.average(y, weights=weights)
    precision = compute_predictive_values(sensitivity, specificity, prevalence)[0] if sensitivity else np.nan
    series = {model.name: [(y, model.calls.probability, weights)] for model in result.predictions}
    figure = draw_curves(series, {result.model.name: result.tables["calibration"]})
    figure.axes[0].plot(1 - specificity, sensitivity, "kx")
    figure.axes[1].plot(sensitivity, precision, "kx")
    figure.legends.clear()
    add_legend(figure, assign_colors(list(series)))
    return figure


def draw_group_intervals(result: ValidateResult) -> Figure:
    """Draw each model's estimates and confidence intervals by population and community state type."""
    by_cst = result.tables["performance_by_cst"]
    by_cst = by_cst.assign(population=[f"CST {cst}" for cst in by_cst["cst"]])
    table = pd.concat([result.tables["performance"], by_cst])
    table = table.dropna(subset=["sensitivity", "specificity"], how="all")
    groups = list(dict.fromkeys(table["population"]))[: 2 * MAX_GROUPS]
    colors = assign_colors([model.name for model in result.predictions])
    figure, all_axes = create_figure(1, 3, height=1.3 + 0.45 * len(groups), sharey=True)
    for axes, metric in zip(all_axes, ("balanced_accuracy", "sensitivity", "specificity"), strict=True):
        for index, (model, color) in enumerate(colors.items()):
            rows = table[table["model"] == model].drop_duplicates("population").set_index("population")
            positions = np.arange(len(groups)) + 0.14 * (index - (len(colors) - 1) / 2)
            draw_intervals(axes, rows.loc[groups], metric, positions, color)
        axes.set(xlabel=metric.replace("_", " ").capitalize(), xlim=(-0.02, 1.02))
        axes.set_yticks(np.arange(len(groups) - 1) + 0.5, minor=True)
        axes.grid(axis="y", which="minor", color="#e4e4e4")
        axes.tick_params(axis="y", which="both", length=0)
    set_row_labels(all_axes[0], groups)
    add_legend(figure, colors)
    return figure


def draw_cohort_composition(result: ValidateResult) -> Figure:
    """Draw stacked sample counts per class, by population and by community state type."""
    samples = result.tables["predictions"]
    titles = {"population": "Population", "cst": "Community state type"}
    figure, all_axes = create_figure(1, 2, height=2.6)
    for axes, (column, title) in zip(all_axes, titles.items(), strict=True):
        counts = pd.crosstab(samples[column].replace("", "unknown"), samples["bv"])
        counts = counts.reindex(columns=[0, 1], fill_value=0)
        counts = counts.loc[counts.sum(axis=1).nlargest(MAX_GROUPS).index]
        axes.barh(range(len(counts)), counts[0], color=NEGATIVE_COLOR)
        axes.barh(range(len(counts)), counts[1], left=counts[0], color=POSITIVE_COLOR)
        set_row_labels(axes, list(counts.index), max_length=22)
        axes.set(title=title, xlabel="Samples")
    add_legend(
        figure,
        {f"Without {result.cohort.outcome}": NEGATIVE_COLOR, f"With {result.cohort.outcome}": POSITIVE_COLOR},
    )
    return figure
