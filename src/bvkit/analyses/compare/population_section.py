"""The report section on performance by population."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from bvkit.analyses.compare import figures
from bvkit.analyses.compare.design import TOO_FEW
from bvkit.analyses.compare.populations import NO_DIFFERENCE
from bvkit.analyses.compare.result import CompareResult
from bvkit.analyses.summary.populations import build_error_rate_table, describe_error_gaps
from bvkit.evaluation.significance import SIGNIFICANCE_LEVEL
from bvkit.report.blocks import Block, Paragraph, Plot, Section, Table
from bvkit.report.estimate_formatting import format_estimate, format_estimate_table
from bvkit.report.formatting import format_list

POPULATION_TABLES = ("populations", "population_gaps")
_MAX_LISTED_POPULATIONS = 5
_MAX_PARAGRAPHS = 12
_ACCURACY_HEADINGS = {
    "pooled_balanced_accuracy": "pooled model",
    "own_balanced_accuracy": "own model",
    "difference": "own minus pooled",
}
_ERROR_RATE_HEADINGS = {
    f"{prefix}_{rate}": f"{prefix} {rate.upper()}" for rate in ("fnr", "fpr") for prefix in ("pooled", "own")
}


def build_population_section(result: CompareResult) -> Section:
    """Build the section that compares the pooled model with the population-specific models."""
    return Section(
        key="populations",
        title="Populations",
        explanation=(
            "The pooled model was trained on all populations, and each population-specific (own) model on "
            "one. Both are nested choices, tested on the same held-out subjects. Each difference has a "
            "paired confidence interval, whose p-value is adjusted for multiple populations. The models are "
            f"equivalent only if that interval is within {result.settings.equivalence_margin:g} of zero."
        ),
        findings=list(_iter_findings(result)) if result.best_pipelines else [],
        blocks=list(_iter_blocks(result)),
        tables={name: result.tables[name] for name in POPULATION_TABLES},
    )


def _iter_blocks(result: CompareResult) -> Iterator[Block]:
    table, outcome = result.tables["populations"], result.dataset.cohort.outcome
    if len(gaps := result.tables["population_gaps"]):
        yield build_error_rate_table(gaps, "the pooled model", outcome)
    overview = format_estimate_table(table, ["population", "women", "women_with_bv"], _ACCURACY_HEADINGS)
    yield Table(
        "Balanced accuracy of the pooled and population-specific models, on the same subjects.",
        overview.assign(verdict=table["verdict"]).rename(
            columns={"women": "subjects", "women_with_bv": f"with {outcome}"}
        ),
    )
    if table["pooled_balanced_accuracy"].notna().any():
        yield Plot(
            "compare_pooled_against_own",
            "The two models in each population, with 95% confidence intervals.",
            partial(figures.draw_population_intervals, result),
        )
        error_rates = format_estimate_table(table, ["population"], _ERROR_RATE_HEADINGS)
        yield Table(
            "False-negative (FNR) and false-positive (FPR) rates of both models", error_rates, collapsed=True
        )
    noteworthy = table[(table["reason"] != "") | (table["p_value"] < SIGNIFICANCE_LEVEL)]
    for _, row in noteworthy.nlargest(_MAX_PARAGRAPHS, "women").sort_index().iterrows():
        yield Paragraph(_describe_verdict(row))


def _iter_findings(result: CompareResult) -> Iterator[str]:
    table, gaps = result.tables["populations"], result.tables["population_gaps"]
    if len(names := set(result.dataset.population)) == 1 and all(names):
        yield f"All samples are from the {names.pop()} population, so populations cannot be compared."
        return
    yield from describe_error_gaps(gaps, "the pooled model")
    significant = table[table["p_holm"] < SIGNIFICANCE_LEVEL].head(_MAX_LISTED_POPULATIONS)
    sentences = [_describe_verdict(row) for _, row in significant.iterrows()]
    if populations := _format_populations(table[table["equivalent"]], NO_DIFFERENCE):
        sentences.append(
            "The pooled and population-specific models are equivalent within "
            f"{result.settings.equivalence_margin:g} for {populations}."
        )
    if populations := _format_populations(table[~table["equivalent"]], NO_DIFFERENCE):
        sentences.append(f"Whether a population-specific model is better is undetermined for {populations}.")
    if populations := _format_populations(table, TOO_FEW):
        subjects = "subjects outside any one study" if result.settings.scheme == "study" else "subjects"
        sentences.append(
            f"For {populations} there are too few {subjects} to evaluate a population-specific model."
        )
    if sentences:
        yield " ".join(sentences)


def _describe_verdict(row: pd.Series) -> str:
    if row["reason"]:
        return f"{row['population']}: {row['reason']}."
    significance = "not significant" if row["verdict"] == NO_DIFFERENCE else "significant"
    if row["p_value"] < SIGNIFICANCE_LEVEL <= row["p_holm"]:
        significance += f" after adjustment for the number of populations (p = {row['p_holm']:.2f})"
    return (
        f"In the {row['population']} population, balanced accuracy is {row['own_balanced_accuracy']:.2f} for "
        f"the population-specific model and {row['pooled_balanced_accuracy']:.2f} for the pooled model on "
        f"the same subjects; the difference, {format_estimate(row, 'difference')}, is {significance}."
    )


def _format_populations(table: pd.DataFrame, verdict: str) -> str:
    """Name the populations with `verdict`, as in "the A and B populations"; empty if there are none."""
    names = list(table.loc[table["verdict"] == verdict, "population"])
    if len(names) > _MAX_LISTED_POPULATIONS + 1:
        names[_MAX_LISTED_POPULATIONS:] = [f"{len(names) - _MAX_LISTED_POPULATIONS:,} other"]
    return f"the {format_list(names)} population{'s' if len(names) > 1 else ''}" if names else ""
