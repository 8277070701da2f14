"""The report sections on time courses, and on the agreement of their endpoints with labels."""

from functools import partial

import numpy as np
import pandas as pd

from bvkit.analyses.describe import subject_figures, time_figures
from bvkit.analyses.describe.colors import STATE_TITLES, format_state
from bvkit.analyses.describe.formatting import (
    create_plot,
    format_estimates,
    format_p_value,
    format_percent_estimate,
    select_tables,
)
from bvkit.analyses.describe.result import DescribeResult
from bvkit.analyses.describe.study_design import TOTAL
from bvkit.analyses.describe.subject_selection import MAX_TIMELINE_COUNT, paginate_subjects, select_subjects
from bvkit.analyses.describe.transitions import find_consecutive_pairs
from bvkit.analyses.validate.overlap import detect_public_cohorts, detect_training_overlap
from bvkit.cohort.time_points import TimePoints
from bvkit.report.blocks import Block, Paragraph, Plot, Section, Table
from bvkit.report.formatting import format_count, format_list

_LONG_GAP_RATIO = 5
"""An interval is reported as a gap if it exceeds this multiple of the median interval."""
_MAX_LISTED_GROUP_COUNT = 4
_TABLE_NAMES = (
    "prevalence_by_time episodes endpoints clearance survival survival_summary survival_tests transitions"
)


def build_sections(result: DescribeResult) -> list[Section]:
    """Build no section without times, and a second one if labels give time courses too."""
    times = result.design.times
    if times is None or not result.tables.keys() & {"prevalence_by_time", "episodes"}:
        return []
    blocks = _list_group_blocks(result, times) if "prevalence_by_time" in result.tables else []
    findings, methods = [], ""
    explanation = "Episodes, clearance and recurrence require several samples per subject: set `subject`."
    if result.design.is_longitudinal:
        methods = _describe_definitions(result, times)
        explanation = (
            "An episode runs from its first positive call to the negative call that ends it, so every time "
            "is "
            "that of detection at a visit. A no-call neither ends nor extends an episode. Where frequent "
            "samples alternate, `min_clearance` and `min_episode` set how long a change must last."
        )
        findings = _list_findings(result, times)
        if "call" in result.states:
            blocks += [*_list_subject_blocks(result, times), *_list_endpoint_blocks(result, times)]
    section = Section(
        key="time_courses",
        title="Time courses",
        explanation=explanation,
        findings=findings,
        warnings=_list_warnings(result) if result.design.is_longitudinal else [],
        blocks=blocks,
        tables=select_tables(result, *_TABLE_NAMES.split()),
        methods=methods,
    )
    return [
        section,
        *([_build_agreement_section(result, times)] if "endpoint_agreement" in result.tables else []),
    ]


def _list_group_blocks(result: DescribeResult, times: TimePoints) -> list[Block]:
    table = result.tables["prevalence_by_time"]
    width = (table["end_time"] - table["time"]).max()
    periods = f" Times are pooled into periods of {times.format_duration(width)}." if width else ""
    summary = format_estimates(table, "positive_fraction", "prevalence").drop(columns=["end_time", "method"])
    return [
        create_plot(
            "prevalence_by_time",
            time_figures.draw_prevalence_by_time,
            result,
            f"{result.outcome} over time, with 95% confidence intervals.{periods}",
        ),
        Table(
            "Calls and prevalence over time.",
            summary.assign(time=table["time"].map(times.format_time)),
            collapsed=True,
        ),
        create_plot(
            "composition_by_time",
            time_figures.draw_composition_by_time,
            result,
            f"Mean composition over time.{periods}",
        ),
    ]


def _list_subject_blocks(result: DescribeResult, times: TimePoints) -> list[Block]:
    design, pages = result.design, paginate_subjects(result)
    subject_count = len(design.subject_table)

    def describe_selection(shown_count: int) -> str:
        if shown_count == subject_count:
            return ""
        return f" Of {subject_count:,} subjects, {shown_count:,} are shown."

    earlier, later = find_consecutive_pairs(design)
    intervals = design.time_values[later] - design.time_values[earlier]
    text = (
        f"The median subject has {design.subject_table['sample_count'].median():g} samples. Consecutive "
        "samples are a "
        f"median of {times.format_duration(np.median(intervals))} apart, and at most "
        f"{times.format_duration(intervals.max())}."
    )
    if result.settings.max_gap is None and intervals.max() > _LONG_GAP_RATIO * np.median(intervals):
        text += " Episodes and transitions continue across such gaps, unless you set `max_gap`."
    shown_count = sum(map(len, pages))
    if shown_count < subject_count:
        text += " Choose the subjects whose composition is plotted with `plot_subject`."
    caption = "Each subject's calls and episodes, ordered by group and mean probability."
    return [
        Paragraph(text, "Subjects"),
        create_plot(
            "timelines",
            subject_figures.draw_timelines,
            result,
            caption + describe_selection(len(select_subjects(result, MAX_TIMELINE_COUNT))),
        ),
        *(
            Plot(
                "describe_subjects" + f"_{index + 1}" * bool(index),
                f"Each subject's probability of {result.outcome} (0 to 1; the dotted line is the threshold) "
                "above "
                f"the composition of each sample.{describe_selection(shown_count)}"
                + f" Page {index + 1} of {len(pages)}."
                * (len(pages) > 1),
                partial(subject_figures.draw_subject_panels, result, subjects),
                collapsed=index > 0,
            )
            for index, subjects in enumerate(pages)
        ),
        Table("Episodes.", result.tables["episodes"], collapsed=True),
    ]


def _list_endpoint_blocks(result: DescribeResult, times: TimePoints) -> list[Block]:
    clearance, summary, tests, transitions = (
        result.tables[name] for name in ("clearance", "survival_summary", "survival_tests", "transitions")
    )
    blocks: list[Block] = [
        Paragraph(
            "Clearance is the end of an episode that was present at the subject's first sample. Recurrence "
            "is the "
            "start of the next episode after the subject's first clearance. A subject whose follow-up ends "
            "before "
            "the event is censored.",
            "Clearance and recurrence",
        )
    ]
    if len(summary):
        medians = summary[["endpoint", "group", "subject_count", "event_count"]].assign(
            median_time=[_format_median(row, times) for _, row in summary.iterrows()]
        )
        blocks += [
            create_plot(
                "survival",
                time_figures.draw_survival,
                result,
                "Kaplan-Meier estimates with 95% confidence bands. A tick marks censoring. Curves are "
                "slightly offset so that none is hidden.",
            ),
            Table("Median times, with 95% confidence intervals.", medians),
        ]
    if len(clearance):
        table = format_estimates(clearance, "clearance").assign(
            time=clearance["time"].map(times.format_duration)
        )
        blocks.append(
            Table(
                "Clearance by a time since the first sample, whether or not it lasted. Unlike the curve, it "
                "omits the subjects who have had no follow-up call by that time.",
                table,
            )
        )
    if len(tests):
        blocks.append(Table("Log-rank tests between groups.", tests))
    if len(transitions):
        table = format_estimates(transitions[transitions["count"] > 0], "probability")
        table = table.assign(
            state_type=table["state_type"].map(STATE_TITLES),
            **{column: table[column].map(format_state) for column in ("from_state", "to_state")},
        )
        blocks += [
            Paragraph(
                "A transition is a pair of a subject's consecutive samples that both have a state. Its "
                "probability "
                "is per sampling interval, so it depends on the schedule of visits.",
                "Transitions",
            ),
            create_plot(
                "transitions",
                time_figures.draw_transitions,
                result,
                "Transition probabilities and counts in the whole cohort. Each row sums to 100%.",
            ),
            Table("Transitions by group.", table, collapsed=True),
        ]
    return blocks


def _format_median(row: pd.Series, times: TimePoints) -> str:
    if np.isnan(row["median"]):
        return "not reached"
    high = "not reached" if np.isnan(row["median_high"]) else f"{row['median_high']:.4g}"
    return f"{times.format_duration(row['median'])} ({row['median_low']:.4g} to {high})"


def _list_findings(result: DescribeResult, times: TimePoints) -> list[str]:
    episodes, clearance, summary = (
        result.tables[name] for name in ("episodes", "clearance", "survival_summary")
    )
    findings = [
        f"The calls show {format_count(len(episodes), 'episode')} of {result.outcome} in "
        f"{episodes['subject'].nunique():,} "
        f"of {format_count(len(result.design.subject_table), 'subject')}; {episodes['censored'].sum():,} had "
        "not "
        "cleared when follow-up ended."
    ]
    groups = result.design.compared_groups
    groups = groups if 0 < len(groups) <= _MAX_LISTED_GROUP_COUNT else [TOTAL]

    def format_by_group(table: pd.DataFrame, texts: list[str]) -> str:
        pairs = zip(texts, table["group"], strict=True)
        return format_list(text + f" in {group}" * (group != TOTAL) for text, group in pairs)

    if len(
        rows := clearance[clearance["group"].isin(groups) & (clearance["time"] == clearance["time"].min())]
    ):
        estimates = [format_percent_estimate(row, "clearance") for _, row in rows.iterrows()]
        findings.append(
            f"Among the {format_count(rows['subject_count'].sum(), 'subject')} positive at the first sample, "
            "clearance by "
            f"{times.format_duration(rows['time'].iloc[0])} is "
            f"{format_by_group(rows, estimates)}{_format_test(result, 'clearance')}."
        )
    if len(rows := summary[summary["group"].isin(groups) & (summary["endpoint"] == "recurrence")]):
        counts = [f"{row.event_count:,} of {row.subject_count:,}" for row in rows.itertuples()]
        findings.append(
            f"Among the subjects followed after a clearance, {result.outcome} recurred in "
            f"{format_by_group(rows, counts)}{_format_test(result, 'recurrence')}."
        )
    return findings


def _format_test(result: DescribeResult, endpoint: str) -> str:
    tests = result.tables["survival_tests"]
    p_values = tests["p_value"][tests["endpoint"] == endpoint].dropna()
    if len(result.design.compared_groups) != 2 or p_values.empty:
        return ""
    return f" (log-rank test over all follow-up, {format_p_value(p_values.iloc[0])})"


def _list_warnings(result: DescribeResult) -> list[str]:
    samples = result.design.timed_samples
    changed_count = int((samples[samples["group"] != ""].groupby("subject")["group"].nunique() > 1).sum())
    if not changed_count:
        return []
    return [
        f"Column {result.design.group_column!r} changes over time in "
        f"{format_count(changed_count, 'subject')}. "
        "Episodes, clearance and recurrence use each subject's first group."
    ]


def _describe_definitions(result: DescribeResult, times: TimePoints) -> str:
    settings = result.settings
    start, end = (
        f"the first of consecutive {call} calls that spanned at least {times.format_duration(duration)}"
        if duration
        else f"the {position} {call} call"
        for position, call, duration in (
            ("first", "positive", settings.min_episode),
            ("next", "negative", settings.min_clearance),
        )
    )
    gaps = (
        f" or before a gap of more than {times.format_duration(settings.max_gap)}" if settings.max_gap else ""
    )
    return (
        f"An episode started at {start} and ended at {end}. Follow-up was censored at its end{gaps}. Times "
        "to "
        "clearance and to recurrence were estimated by the Kaplan-Meier method with log-log confidence "
        "intervals, "
        "and compared by log-rank tests."
    )


def _build_agreement_section(result: DescribeResult, times: TimePoints) -> Section:
    assert result.model is not None and result.labels is not None
    agreement = result.tables["endpoint_agreement"]
    agreement = agreement[agreement["subject_count"] > 0]
    names = [
        row.endpoint + ("" if pd.isna(row.time) else f" by {times.format_duration(row.time)}")
        for row in agreement.itertuples()
    ]
    first_rows = agreement.assign(name=names).drop_duplicates("endpoint")
    counts = format_list(
        f"{row.name} in {row.both + row.neither:,} of {row.subject_count:,}"
        for row in first_rows.itertuples()
    )
    is_training_cohort = detect_training_overlap(
        result.model, result.cohort, detect_public_cohorts(result.cohort)
    )
    table = format_estimates(agreement, "agreement").assign(endpoint=names).drop(columns="time")
    blocks: list[Block] = [Table("Subjects with each endpoint according to calls and to labels.", table)]
    if len(result.tables["survival_by_source"]):
        caption = "Kaplan-Meier estimates from the calls and from the labels of the same samples."
        blocks.append(
            create_plot("survival_by_source", time_figures.draw_survival_by_source, result, caption)
        )
    return Section(
        key="endpoint_agreement",
        title="Endpoints from calls and from labels",
        explanation=(
            "Each endpoint is derived twice from the samples that have both a call and a label "
            f"({result.labels.definition}). "
            "A subject is compared on clearance or recurrence only if at risk according to both."
        ),
        findings=[f"Calls and labels agree on these endpoints: {counts} subjects."],
        warnings=["The model was trained on this cohort, so its agreement with the labels is optimistic."]
        * bool(is_training_cohort),
        blocks=blocks,
        tables=select_tables(result, "endpoint_agreement", "survival_by_source", "label_episodes"),
    )
