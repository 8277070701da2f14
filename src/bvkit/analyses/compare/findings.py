"""The findings of a comparison: the nested estimate, the winner and the Lactobacillus rule."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from bvkit.analyses.compare.result import WINNER, CompareResult
from bvkit.analyses.compare.tables import LACTOBACILLUS_RULE, NESTED_CHOICE
from bvkit.evaluation.intervals import from_columns
from bvkit.evaluation.significance import AHEAD, BEHIND, EQUIVALENT, UNDETERMINED, classify_difference
from bvkit.report.estimate_formatting import format_estimate
from bvkit.report.formatting import format_list
from bvkit.training.dataset import TOTAL
from bvkit.training.learners.registry import get_learner_display_name
from bvkit.training.pipeline import Pipeline


def get_total_estimates(result: CompareResult, method: str) -> pd.Series:
    """Return the whole cohort's row of the estimates table for `method`."""
    return result.tables["estimates"].set_index(["population", "method"]).loc[(TOTAL, method)]


def iter_findings(result: CompareResult) -> Iterator[str]:
    """Yield the nested estimate first, because it is free of selection bias; then the winner and the rule."""
    if TOTAL not in result.best_pipelines:
        yield f"Performance cannot be estimated for this cohort ({result.skip_reasons[TOTAL]})."
        return
    nested, settings = get_total_estimates(result, NESTED_CHOICE), result.settings
    value, low, high = from_columns(nested, "balanced_accuracy")
    test_unit = "studies" if settings.scheme == "study" else "subjects"
    estimate = (
        f"On {test_unit} held out from both model selection and training, balanced accuracy is {value:.2f} "
        f"(95% confidence interval {low:.2f} to {high:.2f})"
    )
    is_above_chance = low > 0.5
    if is_above_chance:
        rates = f"sensitivity {nested['sensitivity']:.0%}, specificity {nested['specificity']:.0%}"
        yield f"{estimate}: {rates}." + (
            f" {describe_predictive_values(result)}" if settings.prevalence else ""
        )
        if len(result.pipelines) > 1:
            yield _describe_winner(result)
    else:
        yield f"{estimate}, which is not significantly better than chance (0.50)."
    if pd.notna(nested["lead_over_rule"]):
        rule = get_total_estimates(result, LACTOBACILLUS_RULE)
        if is_above_chance or rule["balanced_accuracy_low"] > 0.5:
            yield _describe_rule_comparison(nested, rule, settings.equivalence_margin)


def describe_predictive_values(result: CompareResult) -> str:
    """State the nested choice's predictive values at `settings.prevalence`, or else at the cohort's."""
    nested = get_total_estimates(result, NESTED_CHOICE)
    return (
        f"At a prevalence of {100 * nested['prevalence']:.3g}%, the nested choice has a positive "
        f"predictive value of {format_estimate(nested, 'ppv')} and a negative predictive value of "
        f"{format_estimate(nested, 'npv')}."
    )


def _describe_pipeline(pipeline: Pipeline) -> str:
    model = get_learner_display_name(pipeline.model)
    if pipeline.selector == "none":
        return f"{model} on all features"
    return f"{model} with the {pipeline.selector} selector"


def _describe_winner(result: CompareResult) -> str:
    winner, settings = _describe_pipeline(result.best_pipelines[TOTAL]), result.settings
    counts = Counter(result.standings[TOTAL].values())
    if counts.total() == 1:
        return f"Only {winner} could be fitted on every split."
    labels = {
        AHEAD: "ahead of it",
        EQUIVALENT: f"equivalent to it within {settings.equivalence_margin:g}",
        BEHIND: "behind it",
        UNDETERMINED: "undetermined",
    }
    standings = format_list(
        f"{counts[standing]} {'is' if counts[standing] == 1 else 'are'} {label}"
        for standing, label in labels.items()
        if counts[standing]
    )
    if settings.winner == "stable":
        choice = "the first in a fixed order of preference that no other clearly beats"
    else:
        accuracy = get_total_estimates(result, WINNER)["balanced_accuracy"]
        choice = f"which scores highest; its balanced accuracy, {accuracy:.2f}, is subject to selection bias"
    return f"The winner among {counts.total()} pipelines is {winner}, {choice}. Of the others, {standings}."


def _describe_rule_comparison(nested: pd.Series, rule: pd.Series, margin: float) -> str:
    outcome = {
        AHEAD: "The model is significantly better",
        BEHIND: "The model is significantly worse",
        EQUIVALENT: f"The model is equivalent to it within {margin:g}",
        UNDETERMINED: "Whether the model is better is undetermined",
    }[classify_difference(from_columns(nested, "lead_over_rule"), margin)]
    return (
        f'The baseline rule "{LACTOBACILLUS_RULE}" has balanced accuracy {rule["balanced_accuracy"]:.2f} '
        f"on the same subjects. {outcome}: the difference is {format_estimate(nested, 'lead_over_rule')}."
    )
