"""Kaplan-Meier estimates and log-rank tests of the times to clearance and to recurrence."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import scipy  # It imports `stats`, which is slow, on first use.

from bvkit.evaluation.intervals import list_interval_columns
from bvkit.evaluation.significance import adjust_p_values_holm

ENDPOINTS = ("clearance", "recurrence")
_SURVIVAL_COLUMNS = ["survival", "survival_low", "survival_high"]
_CURVE_COLUMNS = ["time", "at_risk", "event_count", "censored_count", *_SURVIVAL_COLUMNS]

FollowUp = tuple[np.ndarray, np.ndarray]
"""Each subject's time, and whether it ended in the event."""


def select_follow_up(endpoints: pd.DataFrame, endpoint: str) -> FollowUp:
    """Return the follow-up of the subjects who are at risk of `endpoint`."""
    at_risk = endpoints.dropna(subset=f"{endpoint}_time")
    return at_risk[f"{endpoint}_time"].to_numpy(float), at_risk[f"{endpoint}_observed"].to_numpy(bool)


def estimate_survival(times: np.ndarray, is_event: np.ndarray) -> pd.DataFrame:
    """Return the Kaplan-Meier estimate at time 0 and at each distinct time.

    The 95% limits are Greenwood's on the log-log scale (R: `survfit(conf.type = "log-log")`). At an
    estimate of 0 or 1 those are undefined, and exact binomial limits replace them.
    """
    curve = scipy.stats.ecdf(scipy.stats.CensoredData.right_censored(times, ~is_event)).sf
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        interval = curve.confidence_interval(method="log-log")
    grid = np.union1d([0.0], times)
    survival, low, high = (function.evaluate(grid) for function in (curve, interval.low, interval.high))
    indices = np.searchsorted(grid, times)
    events, censored = (np.bincount(indices[mask], minlength=grid.size) for mask in (is_event, ~is_event))
    at_risk = np.cumsum((events + censored)[::-1])[::-1]
    low = np.where(survival == 1, 0.025 ** (1 / at_risk), np.where(survival == 0, 0, low))
    high = np.where(
        survival == 0, 1 - 0.025 ** (1 / max(int(events.sum()), 1)), np.where(survival == 1, 1, high)
    )
    low[0] = 1 if survival[0] == 1 else low[0]
    columns = (grid, at_risk, events, censored, survival, low, high)
    return pd.DataFrame(dict(zip(_CURVE_COLUMNS, columns, strict=True)))


def build_survival_table(endpoints_by_group: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the curve of each endpoint and group that has a subject at risk."""
    curves = [
        estimate_survival(*follow_up).assign(endpoint=endpoint, group=group)
        for endpoint in ENDPOINTS
        for group, endpoints in endpoints_by_group.items()
        if (follow_up := select_follow_up(endpoints, endpoint))[0].size
    ]
    table = pd.concat(curves, ignore_index=True) if curves else pd.DataFrame()
    return table.reindex(columns=["endpoint", "group", *_CURVE_COLUMNS])


def summarize_survival(survival: pd.DataFrame) -> pd.DataFrame:
    """Return each curve's counts and median: the first time at which it is at most 0.5, or NaN."""
    records = [
        (
            *key,
            curve["at_risk"].iloc[0],
            curve["event_count"].sum(),
            *(curve["time"][curve[column] <= 0.5 + 1e-12].min() for column in _SURVIVAL_COLUMNS),
        )
        for key, curve in survival.groupby(["endpoint", "group"], sort=False)
    ]
    columns = "endpoint group subject_count event_count median median_low median_high"
    return pd.DataFrame(records, columns=columns.split())


def build_clearance_table(
    endpoints_by_group: Mapping[str, pd.DataFrame], follow_up_times: pd.Series, times: Sequence[float]
) -> pd.DataFrame:
    """Return each group's Kaplan-Meier probability of clearance by each of `times`; NaN beyond follow-up.

    `follow_up_times` has each subject's time from the first sample to the next call. A subject without such a
    call by a time is omitted at that time, so that a missed test of cure does not count as a failure.
    """
    records = []
    for group, endpoints in endpoints_by_group.items():
        at_risk = endpoints.dropna(subset="clearance_time")
        for time in times if len(at_risk) else ():
            is_followed = at_risk["subject"].map(follow_up_times) <= time
            durations, is_event = select_follow_up(at_risk[is_followed], "clearance")
            estimate = np.full(3, np.nan)
            if durations.size:
                survival, low, high = (
                    estimate_survival(durations, is_event)
                    .set_index("time")
                    .loc[:time, _SURVIVAL_COLUMNS]
                    .iloc[-1]
                )
                if time <= durations.max() or survival == 0:
                    if survival == 1:  # The curve's row at time 0 has an interval of zero width.
                        low = 0.025 ** (1 / (durations >= time).sum())
                    estimate = 1 - np.array([survival, high, low])
            counts = (is_event & (durations <= time)).sum(), (~is_event & (durations < time)).sum()
            records.append((group, time, durations.size, (~is_followed).sum(), *counts, *estimate))
    columns = ["group", "time", "subject_count", "omitted_count", "cleared_count", "censored_count"]
    return pd.DataFrame(records, columns=[*columns, *list_interval_columns(["clearance"])])


def compare_survival(endpoints_by_group: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the log-rank test of each pair of groups, with Holm's adjustment within each endpoint."""
    records = []
    for endpoint in ENDPOINTS:
        samples = {
            group: scipy.stats.CensoredData.right_censored(follow_up[0], ~follow_up[1])
            for group, endpoints in endpoints_by_group.items()
            if (follow_up := select_follow_up(endpoints, endpoint))[0].size
        }
        for first, second in combinations(samples, 2):
            with np.errstate(invalid="ignore", divide="ignore"):  # Without an event, the test is undefined.
                test = scipy.stats.logrank(samples[first], samples[second])
            outcome = (test.statistic, test.pvalue) if np.isfinite(test.statistic) else (np.nan, np.nan)
            records.append((endpoint, first, second, *outcome))
    tests = pd.DataFrame(records, columns=["endpoint", "group", "other_group", "statistic", "p_value"])
    return tests.assign(p_adjusted=tests.groupby("endpoint")["p_value"].transform(adjust_p_values_holm))
