"""The cards of the first screen on accuracy, key taxa and calibration."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from bvkit.evaluation.intervals import Estimate, from_columns
from bvkit.evaluation.significance import AHEAD, BEHIND, EQUIVALENT, classify_difference
from bvkit.inference.baselines import build_lactobacillus_model
from bvkit.report.blocks import Bar, Bars, Card, Section
from bvkit.report.formatting import format_count, format_interval
from bvkit.report.style import truncate_label

LACTOBACILLUS_RULE = build_lactobacillus_model().name
ACCURACY_QUESTION = "How accurate is the model?"
TAXA_QUESTION = "Which bacteria matter?"
TOO_FEW_ANSWER = "Too few to tell"
_MAX_TAXON_COUNT = 10
_MAX_PRECISE_WIDTH = 0.15
"""A wider confidence interval of balanced accuracy gets a caveat."""
_LACTOBACILLUS_GENUS = re.compile(r"^Lactobacillus (?=[a-z]{4,}$)")
_ARROWS = {"raises": "↑", "lowers": "↓"}


def build_card_section(cards: list[Card]) -> Section:
    """Build the section that only holds the cards of the first screen."""
    return Section("summary", "Summary", "", cards=cards, placement="cards")


def build_unavailable_card(question: str, reason: str, section_key: str) -> Card:
    """Build the card of a question without an estimate. `reason` is a skip reason."""
    _, prefix, counts = reason.partition(f"{TOO_FEW_ANSWER.lower()}: ")
    detail = counts if prefix else reason
    answer = TOO_FEW_ANSWER if prefix else "No estimate"
    return Card(question, answer, f"{detail[0].upper()}{detail[1:]}.", section_key=section_key)


def build_accuracy_card(
    model: Mapping[str, float],
    subjects: str,
    rule: tuple[Estimate, Estimate] | None,
    *,
    margin: float,
    caveats: Sequence[str],
    section_key: str,
) -> Card:
    """Build the card from `model`, a row of estimates on `subjects`, such as "394 held-out subjects".

    `rule` is the simple rule's balanced accuracy, and the model's difference from it.
    """
    accuracy = from_columns(model, "balanced_accuracy")
    answer = f"{accuracy.value:.0%} balanced accuracy"
    interval = f"95% CI {accuracy.low:.0%} to {accuracy.high:.0%} in {subjects}"
    sentences = [
        f"{interval}; sensitivity {model['sensitivity']:.0%}, specificity {model['specificity']:.0%}."
    ]
    if accuracy.low <= 0.5:
        answer = "Worse than chance" if accuracy.high < 0.5 else "Not clearly better than chance"
        sentences = [f"Balanced accuracy is {accuracy.value:.0%} ({interval}); guessing gives 50%."]
    elif accuracy.high - accuracy.low > _MAX_PRECISE_WIDTH:
        caveats = [*caveats, f"Imprecise: it may be as low as {accuracy.low:.0%}."]
    bars = [_build_accuracy_bar("Model", accuracy, highlighted=True)]
    if rule:
        rule_accuracy, difference = rule
        bars.append(_build_accuracy_bar(f"Simple rule ({LACTOBACILLUS_RULE})", rule_accuracy))
        if max(accuracy.low, rule_accuracy.low) > 0.5:
            sentences.append(_describe_difference(difference, margin))
    start = 0.5 if min(bar.low for bar in bars) > 0.5 else 0
    chart = Bars(f"Balanced accuracy (axis from {start:.0%})", bars, (start, 1))
    return Card(ACCURACY_QUESTION, answer, " ".join(sentences), " ".join(caveats), chart, section_key)


def build_taxa_card(key_taxa: pd.DataFrame, outcome: str, caveats: Sequence[str]) -> Card:
    """Build the card from one population's key rows of the table `key_taxa`."""
    named, key_count = key_taxa.head(_MAX_TAXON_COUNT), len(key_taxa)
    if named.empty:
        detail = "No taxon's importance is clearly above zero."
        return Card(TAXA_QUESTION, "None found", detail, section_key="key_taxa")
    bars = [
        Bar(
            f"{_ARROWS.get(row.direction, '↕')}{truncate_label(_LACTOBACILLUS_GENUS.sub('L. ', row.name))}",
            row.importance,
            f"{row.importance:.2f}",
            row.importance_low,
            row.importance_high,
            highlighted=row.direction == "raises",
        )
        for row in named.itertuples()
    ]
    detail = f"↑ raises, ↓ lowers the probability of {outcome}"
    detail += "." if set(named["direction"]) <= set(_ARROWS) else "; ↕ does both."
    caption = "Importance" if key_count == len(named) else f"Importance of the top {len(named)}"
    return Card(
        TAXA_QUESTION,
        format_count(key_count, "key taxon", "key taxa"),
        detail,
        " ".join([*caveats, "Association, not causation."]),
        Bars(caption, bars, (0, named["importance_high"].max())),
        "key_taxa",
    )


def build_calibration_card(calibration: pd.Series, outcome: str, caveats: Sequence[str]) -> Card:
    """Build the card from the row of the table `calibration_line`."""
    slope = from_columns(calibration, "slope")
    predicted, observed = calibration["mean_probability"], calibration["observed"]
    bars = [
        Bar("Mean probability", predicted, f"{predicted:.0%}", highlighted=True),
        Bar(f"Samples with {outcome}", observed, f"{observed:.0%}"),
    ]
    return Card(
        "Are its probabilities calibrated?",
        classify_calibration(calibration).capitalize(),
        "" if pd.isna(slope.value) else f"The calibration slope is {format_interval(*slope)}; 1 is ideal.",
        " ".join(caveats),
        Bars("Predicted and observed", bars),
        "errors",
    )


def classify_calibration(calibration: pd.Series) -> str:
    """Describe the probabilities by the intervals of the intercept, then of the slope."""
    if calibration["intercept_low"] > 0 or calibration["intercept_high"] < 0:
        excess = 100 * (calibration["mean_probability"] - calibration["observed"])
        return f"{abs(excess):.1f} points too {'high' if excess > 0 else 'low'} on average"
    if calibration["slope_high"] < 1:
        return "too extreme"
    return "too moderate" if calibration["slope_low"] > 1 else "no clear miscalibration"


def _build_accuracy_bar(label: str, accuracy: Estimate, highlighted: bool = False) -> Bar:
    return Bar(label, accuracy.value, f"{accuracy.value:.0%}", accuracy.low, accuracy.high, highlighted)


def _describe_difference(difference: Estimate, margin: float) -> str:
    relation = {
        AHEAD: "Better than",
        BEHIND: "Worse than",
        EQUIVALENT: f"Within {100 * margin:g} points of",
    }.get(classify_difference(difference, margin), "Not clearly different from")
    value, low, high = (f"{100 * number:+z.1f}" for number in difference)
    return f"{relation} the simple rule: {value} points ({low} to {high})."
