"""Warnings about leakage, confounding and missed targets in a comparison, each with its evidence."""

from collections.abc import Iterator

import pandas as pd

from bvkit.analyses.compare.findings import get_total_estimates
from bvkit.analyses.compare.result import CompareResult
from bvkit.analyses.compare.tables import NESTED_CHOICE
from bvkit.report.estimate_formatting import format_estimate
from bvkit.training.dataset import MIN_SUBJECTS_PER_CLASS, TOTAL

_CONFOUNDER_ADVICE = {
    "study": "A model can score well by identifying the study. Evaluate it with `scheme='study'`.",
    "population": "Part of the pooled performance may come from identifying the population, so use the "
    "per-population estimates.",
    "depth": "More rare taxa are detected at higher sequencing depth, which a model can use as a proxy for "
    "the label. Check whether the result holds with `min_depth`.",
}


def iter_warnings(result: CompareResult) -> Iterator[str]:
    """Yield the warnings of the comparison section."""
    if result.selected_before_split:
        yield "Feature selection included the test subjects, so these performance estimates are too high."
    yield from _warn_repeated_subjects(result.tables["repeated_women"])
    for _, row in list_confounders(result).iterrows():
        yield (
            f"{row['variable'].capitalize()} alone predicts the label, with an AUC of "
            f"{format_estimate(row, 'auc')}: {row['evidence']}. {_CONFOUNDER_ADVICE[row['variable']]}"
        )
    yield from _warn_population_study_confounding(result.tables["composition"])
    if TOTAL in result.best_pipelines:
        nested = get_total_estimates(result, NESTED_CHOICE)
        for metric in "sensitivity", "specificity":
            target = getattr(result.settings, f"target_{metric}")
            if target and nested[f"{metric}_high"] < target:
                estimate = format_estimate(nested, metric)
                yield f"Held-out {metric} is {estimate}, below the target of {target:g}."


def list_confounders(result: CompareResult) -> pd.DataFrame:
    """Return the rows of `confounders` that predict the label and that the scheme does not control."""
    table = result.tables["confounders"].query("predicts_label")
    return table[table["variable"] != "study"] if result.settings.scheme == "study" else table


def _warn_repeated_subjects(candidates: pd.DataFrame) -> Iterator[str]:
    for row in candidates.head(1).itertuples():
        evidence = f"{row.samples:,} samples have {row.distinct_values:,} distinct values"
        if row.nearest_shares_value > row.by_chance:
            evidence += (
                f", and {row.nearest_shares_value:.0%} of samples have the same value as their nearest "
                f"neighbour in composition ({row.by_chance:.0%} expected by chance)"
            )
        yield (
            f"Column {row.column!r} appears to contain subject IDs with repeated samples: {evidence}. If so, "
            "the training and test sets share subjects, so the estimates are too high and the confidence "
            f"intervals too narrow. Rerun with `subject={row.column!r}`."
        )


def find_confounded_populations(composition: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `composition` whose study is over-represented in the population by 0.5 or more."""
    known = composition.query("population != '' and study != ''")
    subject_counts = known["women"]
    population_sizes, study_sizes = (
        known.groupby(column)["women"].transform("sum") for column in ("population", "study")
    )
    fractions = known.assign(
        inside=subject_counts / population_sizes,
        outside=(study_sizes - subject_counts) / (subject_counts.sum() - population_sizes),
    )[population_sizes >= 2 * MIN_SUBJECTS_PER_CLASS]
    return fractions.query("inside - outside >= 0.5")


def _warn_population_study_confounding(composition: pd.DataFrame) -> Iterator[str]:
    for row in find_confounded_populations(composition).nlargest(1, "women").itertuples():
        yield (
            f"Population is confounded with study: {row.study} contributed {row.inside:.0%} of the subjects "
            f"in {row.population} and {row.outside:.0%} of the others. A difference between populations may "
            "be a difference between studies."
        )
