"""The report section on the model comparison."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bvkit.analyses.compare import figures
from bvkit.analyses.compare.findings import describe_predictive_values, iter_findings
from bvkit.analyses.compare.methods import describe_methods, describe_scheme
from bvkit.analyses.compare.population_section import POPULATION_TABLES, build_population_section
from bvkit.analyses.compare.result import CompareResult
from bvkit.analyses.compare.tables import KEY_COLUMNS, LACTOBACILLUS_RULE, MIN_TEST_COUNT
from bvkit.analyses.compare.warnings import iter_warnings
from bvkit.report.blocks import Block, Paragraph, Plot, Section, Table
from bvkit.report.estimate_formatting import METRIC_HEADINGS, format_estimate_table
from bvkit.report.formatting import format_count
from bvkit.training.dataset import TOTAL

_RANKING_HEADINGS = {
    "model": "model",
    "selector": "selector",
    "standing": "standing",
    "balanced_accuracy": "balanced_accuracy",
    "difference": "minus the winner",
    "balanced_accuracy_sd": "SD",
    "train_balanced_accuracy": "in training",
    "auc": "AUC",
    "features": "features",
}
_PIPELINE_TABLES = (
    "performance",
    "performance_by_split",
    "pipeline_differences",
    "selector_tests",
    "sample_scores",
)


def build_sections(result: CompareResult) -> list[Section]:
    """Build the sections on the estimates, on the populations if there are any, and on every pipeline."""
    has_estimates = bool(result.best_pipelines)
    other_tables = (*POPULATION_TABLES, *(_PIPELINE_TABLES if has_estimates else ()))
    comparison = Section(
        key="compare",
        title="Accuracy",
        explanation=_describe_analysis(result),
        findings=list(iter_findings(result)),
        warnings=list(iter_warnings(result)),
        blocks=[
            *(_iter_estimate_blocks(result) if has_estimates else _iter_skipped_pipelines(result)),
            *_iter_diagnostic_blocks(result),
        ],
        tables={name: table for name, table in result.tables.items() if name not in other_tables},
        methods=describe_methods(result) if has_estimates else "",
    )
    return [
        comparison,
        *([build_population_section(result)] if len(result.tables["populations"]) else []),
        *([_build_pipeline_section(result)] if has_estimates else []),
    ]


def _build_pipeline_section(result: CompareResult) -> Section:
    return Section(
        key="pipelines",
        title="Every pipeline",
        explanation=(
            "Each model with each feature selector, on the same splits. The best of these estimates is "
            "optimistic, so report the nested choice."
        ),
        blocks=[*_iter_pipeline_blocks(result), *_iter_skipped_pipelines(result)],
        tables={name: result.tables[name] for name in _PIPELINE_TABLES},
        placement="detail",
    )


def _describe_analysis(result: CompareResult) -> str:
    if not result.splits:
        return "No model was fitted: there are too few subjects for a reliable estimate."
    caveat = " They exclude between-study variance." if result.settings.scheme == "study" else ""
    return (
        "A pipeline is a model with a feature selector. Each was tested on "
        f"{describe_scheme(result.settings)}. The winner was chosen on the test subjects, so its estimate "
        "can be optimistic; the nested choice repeats that choice within each training set, and is the "
        "estimate to report. Balanced accuracy is the mean of sensitivity and specificity. Ranges "
        f"in parentheses are 95% confidence intervals.{caveat}"
    )


def _iter_pipeline_blocks(result: CompareResult) -> Iterator[Block]:
    yield Plot(
        "compare_grid_boxes",
        "Balanced accuracy of every pipeline over the splits. Boxes span the interquartile range, and "
        "whiskers extend up to 1.5 times that range. Skipped pipelines have no box.",
        partial(figures.draw_pipeline_boxplots, result),
    )
    yield from _iter_ranking_tables(result)
    yield Plot(
        "compare_winner_boxes",
        "Each winner's balanced accuracy and error rates over the splits",
        partial(figures.draw_winner_boxplots, result),
        collapsed=True,
    )
    yield Plot(
        "compare_training_against_test",
        "Training versus held-out balanced accuracy",
        partial(figures.draw_train_test_scatter, result),
        collapsed=True,
    )
    if len(omnibus_tests := result.tables["selector_tests"].query("selector == ''")):
        yield Table(
            "Differences among selectors, by the tests of Celeste et al. (overlapping splits make the "
            "p-values too small)",
            omnibus_tests[["population", "model", "test", "p_value"]],
            collapsed=True,
        )


def _iter_estimate_blocks(result: CompareResult) -> Iterator[Block]:
    estimates = result.tables["estimates"]
    labels = estimates["method"].where(
        estimates["model"].isna(),
        "winner: " + estimates["model"].astype(str) + ", " + estimates["selector"].astype(str),
    )
    view = format_estimate_table(estimates.assign(method=labels), ["population", "method"], METRIC_HEADINGS)
    is_total = view["population"] == TOTAL
    if is_total.any():
        caption = "Each method on the same held-out subjects."
        yield Table(caption, view[is_total].drop(columns="population"))
    if not is_total.all():
        yield Table(
            "The same methods, trained and tested within each population", view[~is_total], collapsed=True
        )
    if result.dataset.cohort.is_bv and not result.rule_predictions:
        yield Paragraph(
            f'The rule "{LACTOBACILLUS_RULE}" is omitted, because no feature is recognised as Lactobacillus.'
        )
    if TOTAL in result.best_pipelines:
        yield Paragraph(describe_predictive_values(result))
    if result.settings.scheme == "study":
        nested_fits = result.tables["performance_by_split"].query("nested_choice")
        columns = ["population", "held_out_study", "model", "selector", *METRIC_HEADINGS]
        yield Table("The nested choice on each held-out study.", nested_fits[columns])
    yield Plot(
        "compare_curves",
        "ROC and precision-recall curves of the nested choice, averaged over the splits, and the calibration "
        "of each winner; a population's are those of its own model. The band is the first curve's 95% "
        "confidence interval."
        + (
            " The cross is the baseline rule in the whole cohort." if TOTAL in result.rule_predictions else ""
        ),
        partial(figures.draw_performance_curves, result),
    )


def _iter_ranking_tables(result: CompareResult) -> Iterator[Table]:
    complete = result.tables["performance"].query("standing != 'skipped'")
    differences = result.tables["pipeline_differences"]
    differences = format_estimate_table(differences, KEY_COLUMNS, {"difference": "difference"})
    ranked = complete.merge(differences, how="left", on=KEY_COLUMNS)
    ranked["difference"] = ranked["difference"].astype(object).fillna("")
    ranked = ranked.sort_values("balanced_accuracy", ascending=False, kind="stable")
    for population in result.best_pipelines:
        view = ranked.loc[ranked["population"] == population, list(_RANKING_HEADINGS)]
        yield Table(
            f"{population}: all {format_count(len(view), 'pipeline')}, and whether each is equivalent to the "
            f"winner within {result.settings.equivalence_margin:g}, behind it or undetermined",
            view.round({"features": 0}).astype({"features": int}).rename(columns=_RANKING_HEADINGS),
            collapsed=True,
        )


def _iter_skipped_pipelines(result: CompareResult) -> Iterator[Block]:
    performance, has_estimates = result.tables["performance"], bool(result.best_pipelines)
    skipped = performance[
        (performance["standing"] == "skipped") & performance["population"].isin(result.splits)
    ]
    if len(skipped):
        caption = f"{format_count(len(skipped), 'skipped pipeline')}, with the reasons"
        yield Table(caption, skipped[[*KEY_COLUMNS, "reason"]], collapsed=has_estimates)


def _iter_diagnostic_blocks(result: CompareResult) -> Iterator[Block]:
    outcome, has_estimates = result.dataset.cohort.outcome, bool(result.best_pipelines)
    if len(misclassified := result.tables["always_wrong"]):
        positive_count = int(misclassified["label"].sum())
        yield Paragraph(
            f"The winner misclassifies {format_count(len(misclassified), 'sample')} in each of "
            f"{MIN_TEST_COUNT} or more tests: {positive_count:,} with {outcome} and "
            f"{len(misclassified) - positive_count:,} without. A sample that nearly every pipeline "
            "misclassifies may be borderline, mislabelled or swapped. Check it, but do not exclude it for "
            "this reason: that would inflate the performance estimates.",
            heading="Consistently misclassified samples",
        )
        view = misclassified.assign(label=misclassified["label"].map({1: "positive", 0: "negative"}))
        caption = "The samples, by descending error rate over all pipelines"
        yield Table(caption, _drop_empty_columns(view), collapsed=True)
    elif (nested := result.nested_predictions.get(TOTAL)) and nested.test_counts.max() < MIN_TEST_COUNT:
        yield Paragraph("Each sample was tested once, so none is listed as consistently misclassified.")
    if len(confounders := result.tables["confounders"]):
        yield Table(
            "Prediction of the label from study, population or sequencing depth alone",
            format_estimate_table(confounders, ["variable", "predicts_label", "evidence"], {"auc": "AUC"}),
            collapsed=True,
        )
    if len(composition := result.tables["composition"]) > 1 or not has_estimates:
        headings = {
            "women": "subjects",
            "women_with_bv": f"with {outcome}",
            "women_without_bv": f"without {outcome}",
        }
        view = _drop_empty_columns(composition).rename(columns=headings)
        yield Table("Subjects by population and study", view, collapsed=has_estimates)


def _drop_empty_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.replace("", None).dropna(axis="columns", how="all")
