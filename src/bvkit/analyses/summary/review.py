"""The sections that `run` adds for reviewers. They reuse the run's predictions, and fit nothing."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bvkit.analyses.compare.result import CompareResult
from bvkit.analyses.compare.tables import LACTOBACILLUS_RULE, NESTED_CHOICE
from bvkit.analyses.describe.result import DescribeResult
from bvkit.analyses.predict.compute import call_cohort
from bvkit.analyses.summary.error_section import build_error_section
from bvkit.analyses.summary.errors import (
    build_confusion_table,
    build_nugent_error_table,
    build_probability_tables,
)
from bvkit.analyses.summary.participants import build_participant_section
from bvkit.analyses.summary.published_models import (
    SAME_SAMPLES,
    build_published_model_table,
    describe_builtin_overlap,
)
from bvkit.core.errors import InputError
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.inference.baselines import build_molbv_model
from bvkit.inference.calls import POSITIVE
from bvkit.inference.named_models import BUILTIN
from bvkit.model.model import Model
from bvkit.report.blocks import Paragraph, Section, Table
from bvkit.report.estimate_formatting import METRIC_HEADINGS, format_estimate_table
from bvkit.training.dataset import TOTAL


def build_review_sections(
    comparison: CompareResult, description: DescribeResult, public_names: set[str]
) -> list[Section]:
    """Build the sections on participants and, given an estimate, on errors and the published models.

    `public_names` are the public cohorts that the samples come from.
    """
    dataset = comparison.dataset
    nested = comparison.nested_predictions.get(TOTAL)
    untested_rows = None if nested is None else np.setdiff1d(np.arange(dataset.y.size), nested.rows)
    sections = [
        build_participant_section(description.cohort, dataset.cohort, dataset.subject_ids, untested_rows)
    ]
    if nested is not None:
        sections.append(_build_error_section(comparison))
        if dataset.cohort.is_bv:
            sections.append(_build_published_section(comparison, description, public_names))
    return sections


def _build_error_section(comparison: CompareResult) -> Section:
    cohort, nested = comparison.dataset.cohort, comparison.nested_predictions[TOTAL]
    assert cohort.labels is not None
    rule = comparison.rule_predictions.get(TOTAL)
    methods = {NESTED_CHOICE: nested} | ({LACTOBACILLUS_RULE: rule} if rule else {})
    tables = {"confusion": build_confusion_table(nested), **build_probability_tables(nested, rule)}
    if len(bands := build_nugent_error_table(methods, cohort.labels.category, comparison.settings.seed)):
        tables["errors_by_nugent_band"] = bands
    scope = "These are the held-out predictions of the nested choice. Each sample counts once."
    if nested.weigh_splits_equally:
        scope += " Rates in other sections are means over the splits, so they can differ from these counts."
    return build_error_section(tables, NESTED_CHOICE, cohort.outcome, scope)


def _build_published_section(
    comparison: CompareResult, description: DescribeResult, public_names: set[str]
) -> Section:
    nested = comparison.nested_predictions[TOTAL]
    published, notes = _predict_published(comparison, description)
    table = build_published_model_table(nested, published, public_names, comparison.settings.seed)
    notes += [note for model in published for note in describe_builtin_overlap(model, public_names)]
    estimates = comparison.tables["estimates"].query("population == @TOTAL").set_index("method")
    difference = estimates.loc[NESTED_CHOICE].filter(regex="^lead_over_rule(_low|_high)?$")
    trained = estimates.loc[[NESTED_CHOICE]].assign(model="trained here", basis="held-out samples")
    rule = estimates[estimates.index == LACTOBACILLUS_RULE].assign(
        model=LACTOBACILLUS_RULE,
        basis=SAME_SAMPLES,
        **{name.replace("lead_over_rule", "difference"): value for name, value in difference.items()},
    )
    rows = pd.concat(
        [trained, table.replace({"model": {BUILTIN: "built-in model"}}), rule], ignore_index=True
    )
    view = format_estimate_table(
        rows, ["model", "basis"], METRIC_HEADINGS | {"difference": "lead of the trained model"}
    )
    return Section(
        key="published_models",
        title="Published models",
        explanation=(
            "The built-in model, molBV (Usyk et al. 2022) and the simple rule need no training here. The "
            "lead is the difference in balanced accuracy on the same subjects. Their no-calls count as half "
            "an error."
        ),
        blocks=[
            Table("The nested choice and the published models.", view.rename(columns={"basis": "tested on"})),
            *map(Paragraph, notes),
        ],
        tables={"published_models": table},
    )


def _predict_published(
    comparison: CompareResult, description: DescribeResult
) -> tuple[dict[Model, HeldOutPredictions], list[str]]:
    """Return the applicable models' predictions for the test samples, and a note on each other model."""
    cohort, nested = description.cohort, comparison.nested_predictions[TOTAL]
    rows = pd.Index(cohort.table.sample_ids).get_indexer(comparison.dataset.cohort.table.sample_ids)[
        nested.rows
    ]

    def select_predictions(probabilities: np.ndarray, calls: np.ndarray) -> HeldOutPredictions:
        return replace(nested, scores=probabilities[rows], calls=calls[rows], is_trained=False)

    published, notes, molbv = {}, [], build_molbv_model()
    if description.model is None:
        notes.append("The built-in model is omitted, because it does not apply to this table.")
    else:
        table = description.calls
        published[description.model] = select_predictions(
            table["probability"].to_numpy(), (table["call"] == "positive").to_numpy()
        )
    try:
        _, calls = call_cohort(
            cohort, molbv, replace(description.settings, assay=False, threshold=None), drivers=False
        )
        published[molbv] = select_predictions(calls.probability, calls.call == POSITIVE)
    except InputError as error:
        notes.append(f"molBV is omitted. {error}")
    for model in [model for model, held_out in published.items() if np.isnan(held_out.scores).all()]:
        del published[model]
        notes.append(
            f"The model {model.name!r} is omitted, because it gives no call for any of these samples."
        )
    return published, notes
