"""The report section on the performance of a model's boundary maps on a labelled cohort."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bvkit.analyses.validate import boundary_figures, figures
from bvkit.analyses.validate.boundaries import BEST_IN_HINDSIGHT, SELECTED_IN_TRAINING
from bvkit.analyses.validate.result import ValidateResult
from bvkit.analyses.validate.table_views import format_view
from bvkit.report.blocks import Block, Paragraph, Plot, Section, Table
from bvkit.report.estimate_formatting import format_estimate
from bvkit.training.dataset import TOTAL

BOUNDARY_TABLES = ("boundaries", "boundaries_by_cst", "boundary_choice")
_PAIR_DESCRIPTIONS = {
    SELECTED_IN_TRAINING: "The pair selected in training",
    BEST_IN_HINDSIGHT: "The best pair in hindsight",
}


def build_boundary_section(result: ValidateResult) -> Section:
    """Build the section for a model that has boundary maps."""
    tables = {name: result.tables[name] for name in BOUNDARY_TABLES}
    has_estimates = tables["boundaries"]["balanced_accuracy"].notna().any()
    columns = ["population", "trained_on", "name_x", "name_y", "no_call", "fidelity"]
    all_maps = Table(
        "All maps. Fidelity is the rate of agreement with the full model.",
        format_view(tables["boundaries"], columns, ["balanced_accuracy"]),
        collapsed=has_estimates,
    )
    return Section(
        key="validate_boundaries",
        title="Boundary map performance on this cohort",
        explanation=(
            "A boundary map classifies a sample from the relative abundances of two taxa. Each population's "
            "maps are evaluated on that population, and the maps of Total on every population. Report the "
            "pair selected in training: the best pair in hindsight was selected on these samples, so its "
            "estimate is optimistic."
        ),
        findings=list(_iter_findings(tables["boundary_choice"])) or ["No boundary map could be evaluated."],
        blocks=[*(_iter_blocks(result) if has_estimates else ()), all_maps],
        tables=tables,
        methods=f"Its {len(result.model.boundaries):,} two-taxon boundary maps were evaluated likewise.",
    )


def _iter_findings(selections: pd.DataFrame) -> Iterator[str]:
    for _, row in selections[
        (selections["population"] == TOTAL) & (selections["trained_on"] == TOTAL)
    ].iterrows():
        outcome = f"was not evaluated: {row['note']}"
        if pd.notna(row["balanced_accuracy"]):
            outcome = f"has balanced accuracy {format_estimate(row, 'balanced_accuracy')}"
        pair = f"{row['name_x']} versus {row['name_y']}"
        yield f"{_PAIR_DESCRIPTIONS[row['choice']]}, {pair}, {outcome}."


def _iter_blocks(result: ValidateResult) -> Iterator[Block]:
    columns = ["population", "trained_on", "choice", "name_x", "name_y"]
    yield Table(
        "The pair selected in training and the best pair in hindsight.",
        format_view(result.tables["boundary_choice"], columns, ["balanced_accuracy"]),
    )
    if result.cohort.is_bv:
        yield Paragraph(
            "Celeste et al. (2026) report 0.73 for Gardnerella versus L. iners, their best pair in "
            "hindsight, on 1,422 shotgun samples. Only the hindsight estimate here is comparable."
        )
    yield Plot(
        "validate_map_choice",
        "The pair selected in training and the best pair in hindsight, with 95% confidence intervals.",
        partial(boundary_figures.draw_selected_pairs, result),
    )
    yield Plot(
        "validate_map_spread",
        "Balanced accuracy of every map: by population, by which of its taxa were important to the model, "
        "by its protective taxon and by its dysbiotic taxon. Colours are populations, and the dashed line "
        "is chance level.",
        partial(boundary_figures.draw_accuracy_distributions, result),
    )
    yield Plot(
        "validate_map_pairs",
        "Balanced accuracy of each pair, in the largest population that has maps.",
        partial(boundary_figures.draw_pair_heatmap, result),
    )
    yield Plot(
        "validate_cohort",
        f"Samples with and without {result.cohort.outcome}, by population and by community state type.",
        partial(figures.draw_cohort_composition, result),
        collapsed=True,
    )
    if result.tables["boundaries_by_cst"]["correct"].notna().any():
        yield Plot(
            "validate_map_types",
            "Accuracy of each map by community state type. Most types consist almost entirely of one class, "
            "so balanced accuracy is undefined.",
            partial(boundary_figures.draw_accuracy_by_cst, result),
        )
