"""The first screen of `compare`, `explain` and `run`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bvkit.analyses.compare.findings import get_total_estimates
from bvkit.analyses.compare.result import CompareResult
from bvkit.analyses.compare.tables import LACTOBACILLUS_RULE, NESTED_CHOICE
from bvkit.analyses.compare.warnings import find_confounded_populations, list_confounders
from bvkit.analyses.summary import cards
from bvkit.analyses.summary.populations import POPULATION_QUESTION, build_population_card
from bvkit.evaluation.intervals import from_columns
from bvkit.report.blocks import Card, Section
from bvkit.report.formatting import format_count, format_list
from bvkit.training.dataset import TOTAL

if TYPE_CHECKING:
    from bvkit.analyses.explain.result import ExplainResult


def build_first_screen(comparison: CompareResult, explanation: ExplainResult | None = None) -> list[Section]:
    """Build the section that holds the cards. The card on taxa requires `explanation`."""
    if TOTAL not in comparison.best_pipelines:
        first = cards.build_unavailable_card(
            cards.ACCURACY_QUESTION, comparison.skip_reasons[TOTAL], "compare"
        )
        questions = [*([cards.TAXA_QUESTION] if explanation else []), POPULATION_QUESTION]
        others = [
            Card(each, "Not assessed", "No model was evaluated.", "", None, "compare") for each in questions
        ]
    else:
        first = _build_accuracy_card(comparison)
        others = [
            *([_build_taxa_card(comparison, explanation)] if explanation else []),
            _build_population_card(comparison),
        ]
    return [cards.build_card_section([first, *others])]


def _build_accuracy_card(comparison: CompareResult) -> Card:
    nested, rule = get_total_estimates(comparison, NESTED_CHOICE), None
    if LACTOBACILLUS_RULE in set(comparison.tables["estimates"]["method"]):
        accuracy = from_columns(get_total_estimates(comparison, LACTOBACILLUS_RULE), "balanced_accuracy")
        rule = accuracy, from_columns(nested, "lead_over_rule")
    is_by_study = comparison.settings.scheme == "study"
    scope = "Each study was held out in turn." if is_by_study else "No external validation."
    return cards.build_accuracy_card(
        nested,
        format_count(nested["women_tested"], "held-out subject"),
        rule,
        margin=comparison.settings.equivalence_margin,
        caveats=[*_iter_bias_caveats(comparison), scope] if _has_signal(comparison) else [],
        section_key="compare",
    )


def _iter_bias_caveats(comparison: CompareResult) -> Iterator[str]:
    for column in comparison.tables["repeated_women"]["column"][:1]:
        yield f"Too high if {column!r} identifies subjects: set `subject`."
    if variables := list_confounders(comparison)["variable"].tolist():
        yield f"Possibly inflated: the label is associated with {format_list(variables)}."
    if covariates := comparison.dataset.cohort.covariates:
        names = format_list(covariates) if len(covariates) < 3 else f"{len(covariates)} covariates"
        yield f"The model also uses {names}."


def _build_taxa_card(comparison: CompareResult, explanation: ExplainResult) -> Card:
    table = explanation.tables["key_taxa"]
    key_taxa = table[(table["population"] == TOTAL) & table["is_key"]]
    outcome = comparison.dataset.cohort.outcome
    return cards.build_taxa_card(key_taxa, outcome, _list_chance_caveats(comparison))


def _build_population_card(comparison: CompareResult) -> Card:
    populations, caveats = (
        comparison.tables["populations"]["population"].tolist(),
        _list_chance_caveats(comparison),
    )
    if len(find_confounded_populations(comparison.tables["composition"])):
        caveats.append("Population is confounded with study.")
    return build_population_card(
        comparison.tables["population_gaps"],
        populations,
        comparison.dataset.cohort.outcome,
        caveats,
        "populations" if populations else "compare",
    )


def _list_chance_caveats(comparison: CompareResult) -> list[str]:
    return [] if _has_signal(comparison) else ["The model is not clearly better than chance."]


def _has_signal(comparison: CompareResult) -> bool:
    return get_total_estimates(comparison, NESTED_CHOICE)["balanced_accuracy_low"] > 0.5
