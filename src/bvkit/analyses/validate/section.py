"""The report section on a stored model's performance on a labelled cohort."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bvkit.analyses.summary.error_section import ERROR_TABLES, build_error_section
from bvkit.analyses.summary.populations import GAP_METHODS, build_error_rate_table, describe_error_gaps
from bvkit.analyses.validate import figures
from bvkit.analyses.validate.boundary_section import BOUNDARY_TABLES, build_boundary_section
from bvkit.analyses.validate.first_screen import MAX_NO_CALL_RATE
from bvkit.analyses.validate.overlap import describe_left_out_performance
from bvkit.analyses.validate.result import ValidateResult
from bvkit.analyses.validate.scoring import COUNT_COLUMNS
from bvkit.analyses.validate.table_views import format_view
from bvkit.core.outcome import is_same_outcome
from bvkit.evaluation.intervals import from_columns
from bvkit.report.blocks import Block, Paragraph, Plot, Section, Table
from bvkit.report.estimate_formatting import METRIC_HEADINGS, format_estimate
from bvkit.report.formatting import format_count, format_list
from bvkit.training.dataset import TOTAL

_MAX_CALIBRATION_ERROR = 0.1
_MAX_ALIGNMENT_ROWS = 30
_BASELINE_CITATIONS = {
    "L. crispatus / Gardnerella log ratio": "Deng et al. 2022",
    "molBV": "Usyk et al. 2022",
    "VALENCIA IV-A or IV-B": "France et al. 2020",
}
_AGREEMENT_ESTIMATES = ("weighted_kappa", "mean_recall", "recall_normal", "recall_intermediate", "recall_bv")


def build_sections(result: ValidateResult) -> list[Section]:
    """Build the sections on the model's performance, its errors and, if it has any, its boundary maps."""
    section = Section(
        key="validate",
        title="Accuracy on this cohort",
        explanation=(
            "The stored model is evaluated without refitting, and compared with published baselines on the "
            "same samples. A no-call counts as half an error. Balanced accuracy is the mean of sensitivity "
            "and specificity. Ranges in parentheses are 95% confidence intervals (subject bootstrap)."
        ),
        findings=list(_iter_findings(result)),
        warnings=[*result.warnings, *_iter_warnings(result)],
        blocks=list(_iter_blocks(result)),
        tables={
            name: table
            for name, table in result.tables.items()
            if name not in (*BOUNDARY_TABLES, *ERROR_TABLES)
        },
        methods=" ".join(_iter_methods(result)),
    )
    scope = "These are the stored model's calls and probabilities on the labelled samples."
    if _is_weighted(result):
        scope += " The counts are unweighted; rates, calibration and net benefit use the sampling weights."
    errors = build_error_section(result.tables, result.model.name, result.cohort.outcome, scope)
    return [section, errors, *([build_boundary_section(result)] if result.model.boundaries else [])]


def _iter_methods(result: ValidateResult) -> Iterator[str]:
    total, model = result.tables["performance"].iloc[0], result.model
    yield (
        f"The model ({model.name}) was applied without refitting, at a threshold of {model.threshold:.3g}, "
        f"to {format_count(total['samples'], 'labelled sample')} from "
        f"{format_count(total['women'], 'subject')}."
    )
    if result.overlap:
        yield (
            f"The model had been {result.overlap}, so this is not an external validation, and the estimates "
            "are optimistic unless these subjects were excluded."
            f"{describe_left_out_performance(model, result.public_names)}"
        )
    if not is_same_outcome(result.model.outcome, result.cohort.outcome):
        yield f"It predicts {result.model.outcome}, but was evaluated against {result.cohort.outcome}."
    if names := [each.name for each in result.predictions[1:]]:
        cited = (
            name + (f" ({_BASELINE_CITATIONS[name]})" if name in _BASELINE_CITATIONS else "")
            for name in names
        )
        yield f"The baselines were {format_list(cited)}."
    yield (
        "No-calls counted as half an error, and confidence intervals come from a Bayesian bootstrap of "
        "subjects (Rubin 1981)."
    )
    if _is_weighted(result):
        yield "Samples were weighted by the inverse of their sampling probabilities."
    if result.tables["population_gaps"]["gap"].notna().any():
        yield GAP_METHODS


def _is_weighted(result: ValidateResult) -> bool:
    return np.ptp(result.tables["predictions"]["sampling_weight"]) > 0


def _describe_options(result: ValidateResult) -> str:
    """Describe the threshold, if it is not the model's, and the sampling weights, if they differ."""
    threshold = result.settings.threshold
    sentences = [] if threshold is None else [f" The threshold was set to {threshold:g}."]
    if _is_weighted(result):
        sentences.append(" Samples were weighted by the inverse of their sampling probabilities.")
    return "".join(sentences)


def _compute_weighted_mean(samples: pd.DataFrame, column: str) -> float:
    return float(np.average(samples[column], weights=samples["sampling_weight"]))


def _select_model_rows(result: ValidateResult, table_name: str) -> pd.DataFrame:
    """Select the validated model's rows of a table that has rows for the baselines too, or is absent."""
    table = result.tables.get(table_name, pd.DataFrame(columns=["model"]))
    return table[table["model"] == result.model.name]


def _iter_findings(result: ValidateResult) -> Iterator[str]:
    performance = _select_model_rows(result, "performance")
    total, populations = performance.iloc[0], performance.iloc[1:].dropna(subset="balanced_accuracy")
    metrics = format_list(
        f"{heading} {format_estimate(total, name)}"
        for name, heading in METRIC_HEADINGS.items()
        if pd.notna(total[name])
    )
    summary = metrics or f"no performance estimate ({total['note']})"
    yield f"On {format_count(total['samples'], 'sample')} the model has {summary}.{_describe_options(result)}"
    for _, row in _select_model_rows(result, "category_agreement").iterrows():
        if pd.notna(row["mean_recall"]) and not total["note"]:
            yield (
                f"Over Nugent 0-3, 4-6 and 7-10, weighted kappa is {format_estimate(row, 'weighted_kappa')} "
                f"and mean recall is {format_estimate(row, 'mean_recall')}."
            )
    for _, row in _select_model_rows(result, "performance_without_intermediate").iterrows():
        if pd.notna(row["balanced_accuracy"]) and row["samples"] < total["samples"]:
            accuracy = format_estimate(row, "balanced_accuracy")
            yield f"For Nugent 7-10 against 0-3, balanced accuracy is {accuracy}."
    if len(differences := result.tables["baseline_differences"]):
        best_baseline = differences.loc[differences["balanced_accuracy"].idxmin()]
        _, low, high = from_columns(best_baseline, "balanced_accuracy")
        relation = "not significantly different from"
        if low > 0 or high < 0:
            relation = f"significantly {'better' if low > 0 else 'worse'} than"
        yield (
            f"It is {relation} the best published baseline on this cohort, {best_baseline['baseline']}: the "
            f"difference in balanced accuracy is {format_estimate(best_baseline, 'balanced_accuracy')}."
        )
    if len(populations) > 1:
        ascending = populations.sort_values("balanced_accuracy", kind="stable")
        lowest, highest = (
            f"{format_estimate(row, 'balanced_accuracy')} in {row['population']}"
            for row in (ascending.iloc[0], ascending.iloc[-1])
        )
        yield f"By population, balanced accuracy ranges from {lowest} to {highest}."
    yield from describe_error_gaps(result.tables["population_gaps"], "the model")


def _iter_warnings(result: ValidateResult) -> Iterator[str]:
    samples = result.tables["predictions"]
    reasons = samples.loc[samples["call"] == "no_call", "reason"]
    if len(reasons) > MAX_NO_CALL_RATE * len(samples):
        reason_counts = reasons.str.partition(":")[0].value_counts()
        summary = format_list(f"{count:,} {reason}" for reason, count in reason_counts.items())
        yield f"{len(reasons) / len(samples):.0%} of the samples are no-calls: {summary}."
    called = samples.dropna(subset="probability")
    predicted, observed = (_compute_weighted_mean(called, column) for column in ("probability", "bv"))
    if abs(predicted - observed) > _MAX_CALIBRATION_ERROR and not result.tables["performance"]["note"][0]:
        yield (
            f"The model is miscalibrated on this cohort: the mean probability is {predicted:.2f}, but "
            f"{observed:.0%} of the called samples have a positive label. Run calibrate to adapt it."
        )


def _iter_blocks(result: ValidateResult) -> Iterator[Block]:
    performance = result.tables["performance"]
    overall = performance[performance["population"] == TOTAL]
    caption = "The model and the published baselines, on all samples."
    yield Table(caption, format_view(overall, ["model", "no_call"]))
    if (builtin := result.tables.get("published_models")) is not None:
        view = format_view(builtin, ["basis"], [*METRIC_HEADINGS, "difference"])
        yield Table("The built-in model, and the lead of this model over it in balanced accuracy.", view)
    yield from map(Paragraph, result.notes)
    if pd.notna((total := overall.iloc[0])["ppv"]):
        prevalence = result.settings.prevalence or _compute_weighted_mean(result.tables["predictions"], "bv")
        yield Paragraph(
            f"At a prevalence of {prevalence:.0%}, the positive predictive value is "
            f"{format_estimate(total, 'ppv')} and the negative predictive value is "
            f"{format_estimate(total, 'npv')}."
        )
        yield Plot(
            "validate_curves",
            "ROC and precision-recall curves, with the model's threshold marked, and the model's "
            "calibration. The published baselines give no probabilities to calibrate.",
            partial(figures.draw_performance_curves, result),
        )
        yield Plot(
            "validate_groups",
            "Each model by population and community state type, with 95% confidence intervals.",
            partial(figures.draw_group_intervals, result),
        )
        if len(differences := result.tables["baseline_differences"]):
            view = format_view(differences, ["baseline"], ["balanced_accuracy", "auc"])
            yield Table("The model minus each baseline, on the same subjects.", view, collapsed=True)
    yield from _iter_category_tables(result)
    yield from _iter_group_tables(result)
    yield Table(
        f"Alignment of the table's {_MAX_ALIGNMENT_ROWS} most abundant features to the model's inputs.",
        result.tables["alignment"].head(_MAX_ALIGNMENT_ROWS),
        collapsed=True,
    )
    if card := " ".join(result.model.get_card_strings("summary") + result.model.get_card_strings("limits")):
        yield Paragraph(card, heading="From the model card")


def _iter_category_tables(result: ValidateResult) -> Iterator[Table]:
    if len(rows := _select_model_rows(result, "category_confusion")):
        yield Table(
            "Unweighted sample counts: the observed Nugent category in rows, and the model's in columns.",
            rows.drop(columns="model").rename(columns={"band": "Nugent", "bv": "BV", "no_call": "no-call"}),
        )
    if "category_agreement" in result.tables:
        yield Table(
            "Agreement with the three Nugent categories. Kappa has quadratic weights.",
            format_view(result.tables["category_agreement"], ["model"], _AGREEMENT_ESTIMATES),
        )
    if (rows := result.tables.get("performance_without_intermediate")) is not None:
        yield Table(
            "Nugent 7-10 against 0-3, with the intermediate samples excluded.",
            format_view(rows, ["model", "samples"]),
            collapsed=True,
        )


def _iter_group_tables(result: ValidateResult) -> Iterator[Table]:
    if len(rows := _select_model_rows(result, "performance")) > 1:
        yield Table("Performance by population.", format_view(rows, ["population", *COUNT_COLUMNS]))
    if len(gaps := result.tables["population_gaps"]):
        yield build_error_rate_table(gaps, "the model", result.cohort.outcome)
    if "performance_by_study" in result.tables:
        rows = _select_model_rows(result, "performance_by_study")
        yield Table("Performance by study.", format_view(rows, ["study", *COUNT_COLUMNS]))
    if len(rows := _select_model_rows(result, "performance_by_cst")):
        yield Table(
            "Performance by community state type. Most types consist almost entirely of one class, so they "
            "have either a sensitivity or a specificity.",
            format_view(rows.drop(columns="note"), ["cst", *COUNT_COLUMNS]),
        )
