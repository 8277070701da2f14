"""Divide each subject's follow-up into episodes and remissions, and derive the subject's endpoints."""

import numpy as np
import pandas as pd

from bvkit.analyses.describe.settings import TimeCourseSettings

TIME_TOLERANCE = 1e-6
"""Absorbs the rounding error of differences between fractional times."""


def find_phases(observations: pd.DataFrame, settings: TimeCourseSettings) -> pd.DataFrame:
    """Return one row per episode (`is_positive`) or remission, in order of subject and time.

    `observations` has the columns `subject`, `time` and `is_positive`, and is sorted by the first two. A
    phase ends at the start of the next one. It is censored at its last concordant observation if follow-up
    ends or a gap exceeds `max_gap`. A run shorter than `min_clearance` or `min_episode` starts no phase,
    unless it is the first of a subject or follows such a gap.
    """
    time, is_positive = observations["time"], observations["is_positive"]
    starts_segment = _differs_from_previous(observations["subject"])
    if settings.max_gap is not None:
        starts_segment |= time.diff() > settings.max_gap + TIME_TOLERANCE
    run_times = time.groupby((starts_segment | _differs_from_previous(is_positive)).cumsum())
    run_duration = run_times.transform("last") - run_times.transform("first")
    min_duration = np.where(is_positive, settings.min_episode, settings.min_clearance)
    is_confirmed = starts_segment | (run_duration >= min_duration - TIME_TOLERANCE)
    state = is_positive.astype(float).where(is_confirmed).ffill() == 1
    phase_ids = (starts_segment | _differs_from_previous(state)).cumsum()
    phases = (
        observations.assign(starts_segment=starts_segment)[is_positive == state]
        .groupby(phase_ids)
        .agg(
            subject=("subject", "first"),
            is_positive=("is_positive", "first"),
            start_time=("time", "first"),
            last_time=("time", "last"),
            sample_count=("time", "size"),
            left_censored=("starts_segment", "first"),
        )
        .reset_index(drop=True)
    )
    phases["censored"] = phases["left_censored"].shift(-1, fill_value=True)
    phases["end_time"] = phases["last_time"].where(phases["censored"], phases["start_time"].shift(-1))
    phases["duration"] = (phases["end_time"] - phases["start_time"]).round(6)
    return phases


def build_episode_table(phases: pd.DataFrame, subjects: pd.DataFrame) -> pd.DataFrame:
    """Return one row per episode. `subjects` is indexed by subject, and has the column `group`."""
    episodes = phases[phases["is_positive"]].reset_index(drop=True)
    episodes = episodes.rename(columns={"last_time": "last_positive_time", "sample_count": "positive_count"})
    episodes["group"] = episodes["subject"].map(subjects["group"])
    episodes["episode"] = episodes.groupby("subject").cumcount() + 1
    columns = "subject start_time end_time censored left_censored duration last_positive_time positive_count"
    return episodes[[*columns.split(), "episode", "group"]]


def build_endpoint_table(phases: pd.DataFrame, subjects: pd.DataFrame) -> pd.DataFrame:
    """Return one row per subject of `subjects`, which has the columns `group` and `first_time`.

    Clearance is the end of an episode that includes the subject's first sample. Recurrence is the end of
    the subject's first remission that follows an episode. Values are missing for a subject not at risk.
    """
    first_phases = phases.drop_duplicates("subject").set_index("subject")
    baseline = first_phases[first_phases["start_time"] == subjects["first_time"].reindex(first_phases.index)]
    episodes = baseline[baseline["is_positive"]]
    remissions = phases[~phases["is_positive"] & ~phases["left_censored"]].drop_duplicates("subject")
    remissions = remissions[remissions["duration"] > 0].set_index("subject")
    episode_counts = phases.groupby("subject")["is_positive"].sum()
    endpoints = subjects.assign(
        baseline_positive=baseline["is_positive"].astype("boolean"),
        episode_count=episode_counts.astype("Int64"),
        clearance_time=episodes["duration"],
        clearance_observed=~episodes["censored"].astype("boolean"),
        recurrence_time=remissions["duration"],
        recurrence_observed=~remissions["censored"].astype("boolean"),
    )
    return endpoints.rename_axis("subject").reset_index()


def _differs_from_previous(values: pd.Series) -> pd.Series:
    return values != values.shift()
