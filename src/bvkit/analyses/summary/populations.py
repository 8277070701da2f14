"""The card, the finding and the table on error rates by population, all from `population_gaps`."""

from collections.abc import Sequence

import pandas as pd

from bvkit.analyses.summary.cards import TOO_FEW_ANSWER
from bvkit.evaluation.significance import SIGNIFICANCE_LEVEL
from bvkit.report.blocks import Card, Table
from bvkit.report.formatting import format_count
from bvkit.report.style import truncate_label
from bvkit.training.dataset import MIN_SUBJECTS_PER_CLASS

POPULATION_QUESTION = "Is any population served worse?"
GAP_METHODS = (
    "Error rates in each population were compared with those in the others by combining the two intervals "
    "(Newcombe 1998), with p-values adjusted over all comparisons (Holm 1979)."
)
_ERROR_NAMES = {"fnr": "false-negative rate", "fpr": "false-positive rate"}
_MAX_CARD_ROWS = 5
_MAX_FINDING_GAPS = 3
_MAX_NAME_LENGTH = 26
_SMALL_SUBJECT_COUNT = 20


def build_population_card(
    gaps: pd.DataFrame, populations: Sequence[str], outcome: str, caveats: Sequence[str], section_key: str
) -> Card:
    """Build the card. `populations` includes those that are too small to be in `gaps`."""
    if len(populations) < 2:
        detail = "No population is given. Set `population` to the column that names it."
        if populations:
            detail = f"All samples with a known population are from {populations[0]}."
        return Card(POPULATION_QUESTION, "Not assessed", detail, section_key=section_key)
    elevated = _sort_elevated_gaps(gaps)
    shown = list(dict.fromkeys([*elevated["population"], *gaps["population"], *populations]))[:_MAX_CARD_ROWS]
    chart = None if gaps.empty else _build_card_table(gaps, [name for name in populations if name in shown])
    if len(shown) < len(populations):
        caveats = [*caveats, f"{len(shown)} of {len(populations):,} populations are shown."]
    if gaps["gap"].isna().all():
        detail = f"A rate requires {MIN_SUBJECTS_PER_CLASS} subjects in a population, and in the others."
        return Card(POPULATION_QUESTION, TOO_FEW_ANSWER, detail, " ".join(caveats), chart, section_key)
    if (elevated["p_value"] < SIGNIFICANCE_LEVEL).any():
        answer, detail, caveat = _describe_worst_gap(elevated)
    else:
        answer, detail = "No clear difference", _describe_range(gaps)
        widest = gaps.loc[gaps["gap_high"].idxmax()]
        metric = "sensitivity" if widest["metric"] == "fnr" else "specificity"
        caveat = f"A {metric} gap of {100 * widest['gap_high']:.0f} points remains possible."
    if (smallest := gaps.loc[gaps["subject_count"].idxmin()])["subject_count"] < _SMALL_SUBJECT_COUNT:
        status = "with" if smallest["metric"] == "fnr" else "without"
        caveats = [
            f"{_shorten_name(smallest['population'])} has only {smallest['subject_count']} subjects {status} "
            f"{outcome}.",
            *caveats,
        ]
    return Card(POPULATION_QUESTION, answer, detail, " ".join([caveat, *caveats]).strip(), chart, section_key)


def _describe_worst_gap(elevated: pd.DataFrame) -> tuple[str, str, str]:
    """Return the answer, detail and caveat of a card whose first gap is significant before adjustment."""
    worst = elevated.iloc[0]
    name = _shorten_name(worst["population"])
    detail = (
        f"The {_ERROR_NAMES[worst['metric']]} is {worst['rate']:.0%} in {name}, and "
        f"{worst['others_rate']:.0%} in the others."
    )
    if count := elevated.loc[elevated["p_holm"] < SIGNIFICANCE_LEVEL, "population"].nunique():
        return f"Yes: {name}" + (f" and {count - 1} more" if count > 1 else ""), detail, ""
    return f"Possibly: {name}", detail, "Not significant after adjusting for multiple comparisons."


def _describe_range(gaps: pd.DataFrame) -> str:
    """Give the lowest and highest false-positive rate; empty unless two populations have different ones."""
    rates = gaps[gaps["metric"] == "fpr"].set_index("population")["rate"].sort_values(kind="stable")
    if rates.round(2).nunique() < 2:
        return ""
    lowest, highest = (f"{rates.iloc[index]:.0%} ({_shorten_name(rates.index[index])})" for index in (0, -1))
    return f"False positives range from {lowest} to {highest}."


def _shorten_name(population: str) -> str:
    return truncate_label(population, _MAX_NAME_LENGTH)


def describe_error_gaps(gaps: pd.DataFrame, model: str) -> list[str]:
    """Return a finding on the significant gaps of `model`, or else on the strongest; none without a test."""
    elevated = _sort_elevated_gaps(gaps)
    significant = elevated[elevated["p_holm"] < SIGNIFICANCE_LEVEL].head(_MAX_FINDING_GAPS)
    sentences = [
        f"In the {row.population} population, {model} has a {_ERROR_NAMES[row.metric]} of "
        f"{row.rate:.0%}, significantly higher than {row.others_rate:.0%} in the other populations."
        for row in significant.itertuples()
    ] or [
        f"No error rate of {model} is significantly higher in any population, which does not exclude a "
        f"difference. The excess with the lowest p-value is a {_ERROR_NAMES[row.metric]} of {row.rate:.0%} "
        f"in the {row.population} population, against {row.others_rate:.0%} in the others (p = "
        f"{row.p_value:.2g}; {row.p_holm:.2g} after adjustment for multiple comparisons)."
        for row in elevated.head(1).itertuples()
    ]
    return [" ".join(sentences)] if sentences else []


def build_error_rate_table(gaps: pd.DataFrame, model: str, outcome: str) -> Table:
    """Tabulate the error rates of `model` by population, with their confidence intervals and tests."""

    def format_rates(name: str) -> list[str]:
        rows = gaps[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        return [
            "" if pd.isna(value) else f"{value:z.0%} ({low:z.0%} to {high:z.0%})" for value, low, high in rows
        ]

    view = pd.DataFrame(
        {
            "error": gaps["metric"].map({"fnr": "false negatives", "fpr": "false positives"}),
            "population": gaps["population"],
            "subjects": gaps["subject_count"],
            "rate": format_rates("rate"),
            "in the others": format_rates("others_rate"),
            "p": gaps["p_value"],
            "adjusted p": gaps["p_holm"],
        }
    )
    return Table(
        f"Error rates of {model}: false positives (100% minus specificity) among the subjects without "
        f"{outcome}, and false negatives (100% minus sensitivity) among those with it. A rate requires "
        f"{format_count(MIN_SUBJECTS_PER_CLASS, 'subject')}.",
        view.sort_values("error", ascending=False, kind="stable"),
    )


def _sort_elevated_gaps(gaps: pd.DataFrame) -> pd.DataFrame:
    return gaps[gaps["gap"] > 0].sort_values("p_value", kind="stable")


def _build_card_table(gaps: pd.DataFrame, populations: list[str]) -> Table:
    rates = gaps.pivot(index="population", columns="metric", values="rate")
    rates = rates.reindex(index=populations, columns=list(_ERROR_NAMES))
    view = pd.DataFrame(
        {"Sens.": 1 - rates["fnr"], "Spec.": 1 - rates["fpr"], "False positives": rates["fpr"]}
    ).map(lambda rate: "too few" if pd.isna(rate) else f"{rate:.0%}")
    view.insert(0, "Population", list(map(_shorten_name, populations)))
    return Table("Sensitivity and specificity", view.reset_index(drop=True))
