"""The tables of the time courses, and the agreement between endpoints from calls and from labels."""

import numpy as np
import pandas as pd

from bvkit.analyses.describe import survival
from bvkit.analyses.describe.episodes import build_endpoint_table, build_episode_table, find_phases
from bvkit.analyses.describe.frequencies import choose_time_step
from bvkit.analyses.describe.proportions import estimate_proportion
from bvkit.analyses.describe.settings import TimeCourseSettings
from bvkit.analyses.describe.study_design import TOTAL, StudyDesign
from bvkit.cohort.labels import MISSING
from bvkit.evaluation.intervals import list_interval_columns

_MAX_CLEARANCE_TIME_COUNT = 6


def build_time_course_tables(
    design: StudyDesign, call_codes: np.ndarray, labels: np.ndarray | None, settings: TimeCourseSettings
) -> dict[str, pd.DataFrame]:
    """Return the episodes, endpoints and survival curves. Both arrays hold 1, 0 or `MISSING` per sample."""
    phases = _find_subject_phases(design, call_codes, settings)
    endpoints = build_endpoint_table(phases, design.subject_table)
    by_group = {group: endpoints[endpoints["group"] == group] for group in design.group_rows} | {
        TOTAL: endpoints
    }
    curves = survival.build_survival_table(by_group)
    samples = design.timed_samples
    elapsed = (samples["time"] - samples["subject"].map(design.subject_table["first_time"])).round(6)
    is_follow_up = (elapsed > 0) & (call_codes[design.timed_rows] != MISSING)
    follow_up_times = elapsed[is_follow_up].groupby(samples["subject"]).min()
    clearance_times = sorted(set(settings.clearance_by)) or _choose_clearance_times(design, elapsed)
    tables = {
        "episodes": build_episode_table(phases, design.subject_table),
        "endpoints": endpoints,
        "clearance": survival.build_clearance_table(by_group, follow_up_times, clearance_times),
        "survival": curves,
        "survival_summary": survival.summarize_survival(curves),
        "survival_tests": survival.compare_survival(
            {group: by_group[group] for group in design.compared_groups}
        ),
    }
    if labels is not None:
        tables |= _compare_with_labels(design, call_codes, labels, settings, clearance_times)
    return tables


def _find_subject_phases(
    design: StudyDesign, codes: np.ndarray, settings: TimeCourseSettings
) -> pd.DataFrame:
    timed_codes = codes[design.timed_rows]
    return find_phases(
        design.timed_samples.assign(is_positive=timed_codes == 1)[timed_codes != MISSING], settings
    )


def _choose_clearance_times(design: StudyDesign, elapsed: pd.Series) -> list[float]:
    """Return the times of the follow-up visits if there are few, and round times otherwise."""
    assert design.times is not None
    times = np.unique(elapsed[elapsed > 0])
    if times.size <= _MAX_CLEARANCE_TIME_COUNT:
        return times.tolist()
    step = choose_time_step(times[-1], design.times.unit, _MAX_CLEARANCE_TIME_COUNT + 1)
    return (step * np.arange(1, times[-1] // step + 1)).round(6).tolist()


def _compare_with_labels(
    design: StudyDesign,
    call_codes: np.ndarray,
    labels: np.ndarray,
    settings: TimeCourseSettings,
    clearance_times: list[float],
) -> dict[str, pd.DataFrame]:
    """Derive the endpoints twice from the samples that have both a call and a label, and compare them."""
    is_paired = (call_codes != MISSING) & (labels != MISSING)
    paired_samples = design.timed_samples[is_paired[design.timed_rows]]
    if not paired_samples["subject"].duplicated().any():
        return {}
    first_times = paired_samples.groupby("subject", sort=False)["time"].first()
    subjects = design.subject_table.loc[first_times.index].assign(first_time=first_times)
    endpoints = {
        source: build_endpoint_table(
            _find_subject_phases(design, np.where(is_paired, codes, MISSING), settings), subjects
        )
        for source, codes in (("calls", call_codes), ("labels", labels))
    }
    from_calls, from_labels = (_list_outcomes(table, clearance_times) for table in endpoints.values())
    records = [(*key, *_tabulate_agreement(from_calls[key], from_labels[key])) for key in from_calls]
    columns = "endpoint time subject_count both calls_only labels_only neither kappa"
    label_phases = _find_subject_phases(design, labels, settings)
    return {
        "endpoint_agreement": pd.DataFrame(
            records, columns=columns.split() + list_interval_columns(["agreement"])
        ),
        "survival_by_source": survival.build_survival_table(endpoints).rename(columns={"group": "source"}),
        "label_episodes": build_episode_table(label_phases, design.subject_table),
    }


def _list_outcomes(endpoints: pd.DataFrame, times: list[float]) -> dict[tuple[str, float | None], pd.Series]:
    """Return each binary endpoint of each subject; missing if the subject is not at risk or was censored."""
    clearance_time, is_cleared = endpoints["clearance_time"], endpoints["clearance_observed"]
    return {
        ("positive at the first sample", None): endpoints["baseline_positive"],
        ("any episode", None): endpoints["episode_count"] > 0,
        **{
            ("clearance", time): (is_cleared & (clearance_time <= time)).where(
                is_cleared | (clearance_time >= time)
            )
            for time in times
        },
        ("recurrence", None): endpoints["recurrence_observed"],
    }


def _tabulate_agreement(from_calls: pd.Series, from_labels: pd.Series) -> tuple[float, ...]:
    """Return the subject count, the 2 x 2 table, Cohen's kappa, and the agreement with its limits."""
    is_known = from_calls.notna() & from_labels.notna()
    a, b = from_calls[is_known].to_numpy(bool), from_labels[is_known].to_numpy(bool)
    agreement = estimate_proportion(a == b, np.arange(a.size))
    expected = a.mean() * b.mean() + (1 - a.mean()) * (1 - b.mean()) if a.size else 1
    kappa = (agreement.value - expected) / (1 - expected) if expected < 1 else np.nan
    return a.size, (a & b).sum(), (a & ~b).sum(), (~a & b).sum(), (~a & ~b).sum(), kappa, *agreement
