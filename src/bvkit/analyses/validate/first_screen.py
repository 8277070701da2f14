"""The first screen of `validate`."""

from collections.abc import Iterator

import pandas as pd

from bvkit.analyses.summary import cards
from bvkit.analyses.summary.cards import LACTOBACILLUS_RULE
from bvkit.analyses.summary.populations import build_population_card
from bvkit.analyses.validate.overlap import find_left_out_performance
from bvkit.analyses.validate.result import ValidateResult
from bvkit.core.outcome import is_same_outcome
from bvkit.evaluation.intervals import from_columns
from bvkit.inference.baselines import UNCALIBRATED_NOTE
from bvkit.report.blocks import Card
from bvkit.report.formatting import format_count

MAX_NO_CALL_RATE = 0.03
"""A higher rate gets a warning, and a caveat on the first screen."""


def build_cards(result: ValidateResult) -> list[Card]:
    """Build the cards on accuracy, populations and, unless the model is a published score, calibration."""
    performance, outcome = result.tables["performance"], result.cohort.outcome
    caveats = ["Measured on samples that the model has seen."] if result.overlap else []
    populations = list(performance["population"].unique()[1:])
    answers = [
        _build_accuracy_card(result),
        build_population_card(result.tables["population_gaps"], populations, outcome, caveats, "validate"),
    ]
    if "calibration_line" in result.tables and UNCALIBRATED_NOTE not in result.model.get_card_strings(
        "limits"
    ):
        answers.append(
            cards.build_calibration_card(result.tables["calibration_line"].iloc[0], outcome, caveats)
        )
    return answers


def _build_accuracy_card(result: ValidateResult) -> Card:
    performance, differences = result.tables["performance"], result.tables["baseline_differences"]
    total, rule = performance.iloc[0], None
    if total["note"]:
        return cards.build_unavailable_card(cards.ACCURACY_QUESTION, total["note"], "validate")
    for difference in differences[differences["baseline"] == LACTOBACILLUS_RULE].to_dict("records"):
        accuracy = from_columns(
            performance[performance["model"] == LACTOBACILLUS_RULE].iloc[0], "balanced_accuracy"
        )
        rule = accuracy, from_columns(difference, "balanced_accuracy")
    subjects, caveats = format_count(total["women"], "subject"), list(_iter_caveats(result, total))
    return cards.build_accuracy_card(total, subjects, rule, margin=0, caveats=caveats, section_key="validate")


def _iter_caveats(result: ValidateResult, total: pd.Series) -> Iterator[str]:
    if result.overlap:
        yield f"Not a validation: the model was {result.overlap}."
        if len(left_out := find_left_out_performance(result.model, result.public_names)) == 1:
            (row,) = left_out
            yield f"Trained without {row['cohort']}, it scores {row['balanced_accuracy']:.0%} there."
    if not is_same_outcome(result.model.outcome, result.cohort.outcome):
        yield f"The model predicts {result.model.outcome}, not {result.cohort.outcome}."
    if total["no_call"] > MAX_NO_CALL_RATE:
        yield f"{total['no_call']:.0%} of the samples are no-calls, each counted as half an error."
