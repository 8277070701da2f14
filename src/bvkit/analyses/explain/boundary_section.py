"""The report section on boundary maps, including the interactive explorer."""

import re
from functools import partial
from typing import Any

import pandas as pd

from bvkit.analyses.explain import boundary_figures
from bvkit.analyses.explain.explorer import build_explorer
from bvkit.analyses.explain.result import ExplainResult
from bvkit.evaluation.intervals import from_columns
from bvkit.model.boundary import MAX_NEIGHBOR_DISTANCE
from bvkit.report.blocks import Block, Paragraph, Plot, Section, Table
from bvkit.report.formatting import format_count, format_interval, format_list

_MIN_FIDELITY = 0.8


def build_boundary_section(result: ExplainResult) -> Section:
    pairs, choices = result.tables["boundaries"], result.tables["boundary_choice"].to_dict("records")
    rejected = pairs[pairs["reason"] != ""]
    blocks = _build_blocks(result) if result.boundaries else []
    if len(rejected):
        view = rejected[["population", "name_x", "name_y", "reason"]].rename(
            columns={"name_x": "x", "name_y": "y"}
        )
        blocks.append(Table("Pairs without a map", view, collapsed=bool(result.boundaries) and len(view) > 5))
    warnings = []
    if populations := [choice["population"] for choice in choices if _has_low_fidelity(choice)]:
        warnings.append(
            f"Two taxa do not approximate the model for {format_list(populations)}: the selected map's "
            f"nested fidelity is below {_MIN_FIDELITY:g}, or no higher than that of a constant call. Do not "
            "interpret the map as the model's decision rule."
        )
    if len(rejected) and not result.boundaries:
        warnings.append(f"No boundary map could be computed. {rejected['reason'].iloc[0]}")
    methods = (
        f"Boundary maps ({len(result.maps):,} in total) were Voronoi tessellations of the training samples "
        "in the relative abundances of two taxa, each cell taking the full model's call (Migut et al. 2013), "
        f"for {_describe_pairs(result)}, and were evaluated on held-out samples. The pair with the highest "
        "mean of fidelity and balanced accuracy was selected, and the selection was repeated on each "
        "training set for a nested estimate."
    )
    return Section(
        key="boundaries",
        title="Decision boundaries between two taxa",
        explanation=(
            "A boundary map assigns each combination of two relative abundances the full model's call for "
            "the nearest training sample. It is a surrogate model: its fidelity is its agreement with the "
            "full model on held-out samples, and its balanced accuracy is measured against their labels. "
            "By default the maps pair the key taxa of opposite directions. Log axes display the same map; "
            "distances are always computed on the linear scale."
        ),
        findings=[_format_finding(choice) for choice in choices[:1]],
        warnings=warnings,
        blocks=blocks or [Paragraph("No population has a model to map.")],
        tables={name: result.tables[name] for name in ("boundaries", "boundary_choice")},
        methods=methods if result.maps else "",
    )


def _describe_pairs(result: ExplainResult) -> str:
    settings = result.settings
    if not settings.uses_all_side_pairs or (settings.protective and settings.dysbiotic):
        return "prespecified pairs"
    default_pairs = f"pairs from up to {settings.map_taxa} of the most important taxa of each direction"
    is_mixed = settings.pair or settings.protective or settings.dysbiotic
    return f"prespecified taxa and {default_pairs}" if is_mixed else default_pairs


def build_population_slugs(result: ExplainResult) -> dict[str, str]:
    """Return a unique, portable file name component for each population."""
    slugs = {name: re.sub(r"[^a-z0-9]+", "_", name.lower())[:40].strip("_") for name in result.pipelines}
    if all(slugs.values()) and len(set(slugs.values())) == len(slugs):
        return slugs
    return {name: f"{number}_{slug}".strip("_") for number, (name, slug) in enumerate(slugs.items(), 1)}


def _has_low_fidelity(choice: dict[str, Any]) -> bool:
    return (
        choice["nested_fidelity"] < _MIN_FIDELITY or choice["nested_fidelity"] <= choice["one_call_fidelity"]
    )


def _format_finding(choice: dict[str, Any]) -> str:
    nested_accuracy = format_interval(*from_columns(choice, "nested_balanced_accuracy"))
    if choice["nested_balanced_accuracy_low"] <= 0.5:
        return (
            f"For {choice['population']}, the two-taxon map selected on training samples is not "
            f"significantly better than chance: its balanced accuracy is {nested_accuracy}."
        )
    text = (
        f"For {choice['population']}, a map of only {choice['name_x']} and {choice['name_y']} matches "
        f"{choice['fidelity']:.0%} of the model's held-out calls, with a balanced accuracy of "
        f"{choice['balanced_accuracy']:.2f} (full model: {choice['model_balanced_accuracy']:.2f})."
    )
    if choice["pairs"] == 1:
        return text
    return (
        f"{text} It is the best of {choice['pairs']} pairs on those samples, by the mean of the two; "
        "selecting the pair on training samples "
        f"only gives {choice['nested_fidelity']:.0%} and {nested_accuracy}."
    )


def _build_blocks(result: ExplainResult) -> list[Block]:
    dataset, slugs = result.dataset, build_population_slugs(result)
    selected_plots: list[Block] = []
    grid_plots: list[Block] = []
    for population, boundaries in result.boundaries.items():
        view = boundaries.selected_view
        x_name, y_name = (dataset.display_names[column] for column in view.columns)
        caption = (
            f"The selected map for {population}: {x_name} against {y_name}, with fidelity "
            f"{view.boundary.fidelity:.2f} and balanced accuracy {view.boundary.balanced_accuracy:.2f}."
        )
        if not selected_plots:
            caption += (
                " The darker a region, the more repeats give it the opposite call: that part of the boundary "
                f"is unstable. Pale regions are more than {100 * MAX_NEIGHBOR_DISTANCE:g} percentage points "
                "from any sample."
            )
        draw = partial(boundary_figures.draw_selected_map, dataset, boundaries)
        selected_plots.append(
            Plot(f"boundary_{slugs[population]}", caption, draw, collapsed=bool(selected_plots))
        )
        if len(boundaries.views) > 1:
            map_count = format_count(len(boundaries.views), "map")
            caption = f"All {map_count} for {population}. Both axes have the same log scale"
            draw = partial(boundary_figures.draw_map_grid, dataset, boundaries)
            grid_plots.append(Plot(f"boundaries_{slugs[population]}", caption, draw, collapsed=True))
    choices, pairs = result.tables["boundary_choice"], result.tables["boundaries"]
    nested_columns = ["nested_fidelity", "nested_balanced_accuracy", "chosen_again"]
    return [
        *selected_plots,
        Paragraph(
            "Select a population and a pair, then point at a sample or enter two relative abundances to see "
            "the map's call. A call is uncertain where the repeats disagree or no sample is near. The maps "
            "are for research, not diagnosis.",
            heading="Explore the maps",
        ),
        build_explorer(result),
        Paragraph(
            "The metrics of the best of many pairs are optimistic on the samples that selected it. The "
            "nested estimates repeat the selection on each split's training samples, so report those. "
            '"Chosen again" is the fraction of splits that selected this pair: a low value means that '
            "other pairs perform equally well.",
            heading="Selection bias of the best pair",
        ),
        Table("The selected pair of each population", _select_metric_columns(choices, nested_columns)),
        Table(
            "The metrics of every map",
            _select_metric_columns(pairs[pairs["reason"] == ""], ["repeat_disagreement"]),
            collapsed=True,
        ),
        *grid_plots,
    ]


def _select_metric_columns(table: pd.DataFrame, extra_columns: list[str]) -> pd.DataFrame:
    table = table.assign(pair=table["name_x"] + " vs " + table["name_y"])
    return table[["population", "pair", "fidelity", "balanced_accuracy", *extra_columns]]
