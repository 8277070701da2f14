"""The figures of a comparison."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bvkit.analyses.compare.result import WINNER, CompareResult
from bvkit.analyses.compare.tables import KEY_COLUMNS, LACTOBACILLUS_RULE
from bvkit.evaluation.metrics import compute_predictive_values
from bvkit.report.boxes import draw_boxes
from bvkit.report.curves import draw_curves
from bvkit.report.style import GREY, PALETTE, assign_colors, create_figure, truncate_label
from bvkit.training.dataset import TOTAL

_MAX_POPULATIONS = 8
_METRIC_TITLES = {
    "balanced_accuracy": "Balanced accuracy",
    "fpr": "False-positive rate",
    "fnr": "False-negative rate",
}


def draw_pipeline_boxplots(result: CompareResult) -> Figure:
    """Draw per-split balanced accuracy: one subplot per population, grouped by model, colored by selector."""
    populations, fits = _select_populations(result), _select_complete_fits(result)
    models = list(dict.fromkeys(pipeline.model for pipeline in result.pipelines))
    colors = assign_colors(list(dict.fromkeys(pipeline.selector for pipeline in result.pipelines)))
    width = 0.8 / len(colors)
    offsets = {selector: width * (index + 0.5) - 0.4 for index, selector in enumerate(colors)}
    rule_rows = result.tables["estimates"].query("method == @LACTOBACILLUS_RULE")
    rule_accuracy = rule_rows.set_index("population")["balanced_accuracy"]
    figure, all_axes = create_figure(len(populations), height=1.1 + 1.55 * len(populations), sharex=True)
    for axes, population in zip(all_axes, populations, strict=True):
        groups = fits[fits["population"] == population].groupby(["model", "selector"])["balanced_accuracy"]
        boxes = [
            (models.index(model) + offsets[selector], values, colors[selector])
            for (model, selector), values in groups
        ]
        draw_boxes(axes, boxes, 0.8 * width)
        winner = result.best_pipelines[population]
        winner_x = models.index(winner.model) + offsets[winner.selector]
        axes.plot(winner_x, 1.03, "kv", markersize=5, transform=axes.get_xaxis_transform(), clip_on=False)
        if population in rule_accuracy:
            axes.axhline(rule_accuracy[population], color=GREY, linestyle="--", linewidth=1, zorder=0)
        axes.set_title(truncate_label(population), loc="left", pad=9)
    all_axes[-1].set_xticks(range(len(models)), [truncate_label(model, 20) for model in models])
    all_axes[-1].set_xlim(-0.5, len(models) - 0.5)
    figure.supylabel("Held-out balanced accuracy", fontsize=9)
    handles: list[Patch | Line2D] = [Patch(color=color, label=name) for name, color in colors.items()]
    handles.append(Line2D([], [], color="k", marker="v", markersize=5, linestyle="", label=WINNER))
    if len(rule_accuracy):
        handles.append(Line2D([], [], color=GREY, linestyle="--", label=LACTOBACILLUS_RULE))
    figure.legend(handles=handles, loc="outside upper center", ncols=8, columnspacing=1, handlelength=1.4)
    return figure


def draw_winner_boxplots(result: CompareResult) -> Figure:
    """Draw the per-split balanced accuracy and error rates of each population's winner."""
    populations, fits = _select_populations(result), _select_complete_fits(result)
    winner_fits, colors = fits[fits["standing"] == WINNER], assign_colors(populations)
    figure, all_axes = create_figure(1, 3, height=2.9)
    for axes, (metric, title) in zip(all_axes, _METRIC_TITLES.items(), strict=True):
        groups = winner_fits.groupby("population")[metric]
        boxes = [(index, groups.get_group(name), colors[name]) for index, name in enumerate(populations)]
        draw_boxes(axes, boxes, 0.6)
        labels = [truncate_label(name, 16) for name in populations]
        axes.set_xticks(range(len(populations)), labels, rotation=40)
        axes.set(title=title, xlim=(-0.6, len(populations) - 0.4))
    return figure


def draw_performance_curves(result: CompareResult) -> Figure:
    """Draw the ROC and precision-recall curves of the nested choice, and the winner's calibration."""
    series = {}
    for population in _select_populations(result):
        held_out = result.nested_predictions[population]
        masks = held_out.split_ids == np.unique(held_out.split_ids)[:, None]
        series[population] = [(held_out.y[mask], held_out.scores[mask]) for mask in masks]
    estimates, markers = result.tables["estimates"], {}
    is_total_rule = (estimates["population"] == TOTAL) & (estimates["method"] == LACTOBACILLUS_RULE)
    for rule in estimates[is_total_rule].itertuples():
        precision, _ = compute_predictive_values(rule.sensitivity, rule.specificity, result.dataset.y.mean())
        markers[LACTOBACILLUS_RULE] = (rule.fpr, rule.sensitivity, float(precision))
    return draw_curves(series, dict(iter(result.tables["calibration"].groupby("population"))), markers)


def draw_train_test_scatter(result: CompareResult) -> Figure:
    """Draw training versus test balanced accuracy: one point per population and pipeline."""
    table = result.tables["performance"].dropna(subset="balanced_accuracy")
    figure, (axes,) = create_figure(height=3.6, width=5.2)
    colors = assign_colors(list(table["model"].unique()))
    handles = [
        axes.scatter(rows["train_balanced_accuracy"], rows["balanced_accuracy"], 14, colors[model], alpha=0.7)
        for model, rows in table.groupby("model", sort=False)
    ]
    axes.axline((1, 1), slope=1, color=GREY, linestyle=":", linewidth=0.8)
    axes.set(xlabel="Training balanced accuracy", ylabel="Held-out balanced accuracy")
    figure.legend(handles, [truncate_label(model, 20) for model in colors], loc="outside right center")
    return figure


def draw_population_intervals(result: CompareResult) -> Figure:
    """Draw balanced accuracy and error rates of the pooled and population-specific models."""
    table = result.tables["populations"].dropna(subset="pooled_balanced_accuracy")
    figure, all_axes = create_figure(1, 3, height=1.3 + 0.42 * len(table), sharey=True)
    positions = np.arange(len(table))
    for axes, (metric, title) in zip(all_axes, _METRIC_TITLES.items(), strict=True):
        for prefix, offset, color in ("pooled", -0.13, PALETTE[0]), ("own", 0.13, PALETTE[1]):
            column = f"{prefix}_{metric}"
            axes.hlines(positions + offset, table[f"{column}_low"], table[f"{column}_high"], color=color)
            axes.plot(table[column], positions + offset, "o", color=color, markersize=4)
        axes.set_title(title)
    all_axes[0].set_yticks(positions, [truncate_label(name, 24) for name in table["population"]])
    all_axes[0].set_ylim(len(table) - 0.5, -0.5)
    labels = ["Pooled model", "Population-specific model"]
    figure.legend(all_axes[0].lines, labels, loc="outside lower center", ncols=2)
    return figure


def _select_populations(result: CompareResult) -> list[str]:
    """Select the `_MAX_POPULATIONS` largest populations with an estimate, in table order."""
    rows = result.dataset.get_population_rows()
    largest = sorted(result.best_pipelines, key=lambda name: -rows[name].size)[:_MAX_POPULATIONS]
    return [name for name in result.best_pipelines if name in largest]


def _select_complete_fits(result: CompareResult) -> pd.DataFrame:
    complete = result.tables["performance"].query("standing != 'skipped'")[[*KEY_COLUMNS, "standing"]]
    return result.tables["performance_by_split"].merge(complete, on=KEY_COLUMNS)
