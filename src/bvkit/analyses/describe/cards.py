"""The first screen of `describe`: prevalence, composition, and the calls or their time courses."""

import math
from typing import Any

from bvkit.analyses.describe.result import DescribeResult
from bvkit.analyses.describe.study_design import TOTAL
from bvkit.evaluation.prevalence import LABELS
from bvkit.report.blocks import Bar, Bars, Card
from bvkit.report.formatting import format_count, format_percent

_MAX_BAR_COUNT = 5


def build_cards(result: DescribeResult) -> list[Card]:
    """Build the cards that apply to a result with calls."""
    cards = [_build_prevalence_card(result)]
    if result.profiled_rows.size:
        cards.append(_build_composition_card(result))
    has_episodes = "episodes" in result.tables and "call" in result.states
    return [*cards, _build_time_course_card(result) if has_episodes else _build_quality_card(result)]


def _build_prevalence_card(result: DescribeResult) -> Card:
    question, table = f"How common is {result.outcome}?", result.tables["prevalence"].set_index("group")
    total, groups = table.loc[TOTAL], result.design.compared_groups
    if math.isnan(total["prevalence"]):
        return Card(question, "No estimate", "No sample has a call or a label.", section_key="quality")
    detail = f"Of {format_count(total['sample_count'], 'sample')}"
    if not math.isnan(total["prevalence_low"]):
        detail += f"; 95% confidence interval {total['prevalence_low']:.0%} to {total['prevalence_high']:.0%}"
    caveat = ""
    if total["method"] != LABELS:
        caveat = (
            f"Estimated from the model and {format_count(total['slide_count'], 'label')}."
            if total["slide_count"]
            else "Estimated from the model, without labels."
        )
    shown_groups = table.loc[list(groups)].dropna(subset="prevalence")
    caption = f"By {result.design.group_column}"
    if len(shown_groups) > _MAX_BAR_COUNT:
        shown_groups = shown_groups.nlargest(_MAX_BAR_COUNT, "sample_count")
        caption += f", {_MAX_BAR_COUNT} largest groups"
    bars = [_build_prevalence_bar(name, row) for name, row in shown_groups.iterrows()]
    chart = Bars(caption, bars) if bars else None
    return Card(question, f"{total['prevalence']:.0%}", f"{detail}.", caveat, chart, "prevalence")


def _build_prevalence_bar(name: str, row: Any) -> Bar:
    value = row["prevalence"]
    return Bar(name, value, f"{value:.0%}", row["prevalence_low"], row["prevalence_high"])


def _build_composition_card(result: DescribeResult) -> Card:
    taxa = result.tables["taxon_abundance"].head(_MAX_BAR_COUNT)
    bars = [
        Bar(row.taxon, row.mean_abundance, format_percent(row.mean_abundance)) for row in taxa.itertuples()
    ]
    return Card(
        "Which bacteria dominate?",
        bars[0].label,
        "The most abundant on average.",
        "Fractions of the assay's targets, not of all bacteria." * result.is_assay,
        Bars("Mean relative abundance", bars, (0, bars[0].value)),
        "composition",
    )


def _build_quality_card(result: DescribeResult) -> Card:
    calls = result.calls["call"]
    counts = calls.value_counts().reindex(["positive", "negative", "no_call"], fill_value=0)
    bars = [Bar(call.replace("_", " "), count, f"{count:,}") for call, count in counts.items()]
    return Card(
        "How many samples have a call?",
        f"{len(calls) - counts['no_call']:,} of {len(calls):,}",
        caveat="A sample with no call is not counted as negative." if counts["no_call"] else "",
        chart=Bars("Samples by call", bars, (0, len(calls))),
        section_key="quality",
    )


def _build_time_course_card(result: DescribeResult) -> Card:
    episodes, subject_count = result.tables["episodes"], len(result.design.subject_table)
    censored_count = int(episodes["censored"].sum())
    counts = {"Cleared": len(episodes) - censored_count, "Not seen to clear": censored_count}
    bars = [Bar(label, count, f"{count:,}") for label, count in counts.items()]
    return Card(
        "How many subjects have an episode?",
        f"{episodes['subject'].nunique():,} of {subject_count:,}",
        caveat="From the model's calls at visits; an episode between visits is missed.",
        chart=Bars(format_count(len(episodes), "episode"), bars, (0, len(episodes)))
        if len(episodes)
        else None,
        section_key="time_courses",
    )
