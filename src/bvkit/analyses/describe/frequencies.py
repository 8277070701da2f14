"""The prevalence and the frequencies of states, by group and by time."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from bvkit.analyses.describe.proportions import estimate_proportion, estimate_proportions
from bvkit.analyses.describe.study_design import TOTAL, StudyDesign
from bvkit.cohort.labels import MISSING
from bvkit.evaluation.intervals import list_interval_columns
from bvkit.evaluation.significance import adjust_p_values_holm

MAX_VISIT_COUNT = 12
_STEP_MULTIPLES = np.array([1, 2, 5, 10])
_DAY_STEPS = np.array([1, 2, 7, 14, 28, 56, 91, 182, 365])

PrevalenceEstimator = Callable[[Mapping[str, np.ndarray]], pd.DataFrame]
"""Maps the row indices of named sets of samples to a prevalence table, whose first row is `TOTAL`."""


def build_state_table(
    design: StudyDesign, calls: pd.DataFrame, states: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    """Return each state's frequency in each group, among the samples that have a state of its type."""
    records = []
    for state_type, names in states.items():
        codes = pd.Index(names).get_indexer(calls[state_type])
        for group, group_rows in design.group_rows.items():
            rows = group_rows[codes[group_rows] >= 0]
            for code, state in enumerate(names):
                successes = codes[rows] == code
                estimate = estimate_proportion(successes, design.cluster_ids[rows])
                records.append((group, state_type, state, successes.sum(), rows.size, *estimate))
    columns = ["group", "state_type", "state", "count", "sample_count", *list_interval_columns(["fraction"])]
    return pd.DataFrame(records, columns=columns)


def compare_states(
    design: StudyDesign, calls: pd.DataFrame, states: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    """Return the difference in each state's frequency between each pair of groups.

    Holm's adjustment covers all tests of one state type. Negative calls are omitted as redundant.
    """
    groups = {name: design.group_rows[name] for name in design.compared_groups}
    tables = []
    for state_type, names in states.items():
        codes = pd.Index(names).get_indexer(calls[state_type])
        for code, state in enumerate(names):
            if groups and state != "negative":
                proportions = estimate_proportions(
                    np.where(codes < 0, MISSING, codes == code), design.cluster_ids, groups
                )
                tables.append(proportions.compare_groups().assign(state_type=state_type, state=state))
    columns = ["group", "reference", "state_type", "state", *list_interval_columns(["difference"]), "p_value"]
    table = (pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()).reindex(columns=columns)
    return table.assign(p_adjusted=table.groupby("state_type")["p_value"].transform(adjust_p_values_holm))


def choose_time_step(span: float, unit: str, max_count: int) -> float:
    """Return a round step that divides `span` into fewer than `max_count` intervals."""
    steps = _STEP_MULTIPLES * 10 ** np.floor(np.log10(span / (max_count - 1)))
    if unit == "day" and 1 <= span / (max_count - 1) <= _DAY_STEPS[-1]:
        steps = _DAY_STEPS
    return float(steps[steps * (max_count - 1) >= span * (1 - 1e-9)][0])


def assign_periods(design: StudyDesign) -> tuple[np.ndarray, float]:
    """Return the start of each sample's period, and the periods' width: 0 if each time is its own period."""
    assert design.times is not None
    times = design.time_values
    distinct_times = np.unique(times[design.timed_rows])
    if distinct_times.size <= MAX_VISIT_COUNT or design.times.visit_names:
        return times, 0.0
    width = choose_time_step(np.ptp(distinct_times), design.times.unit, MAX_VISIT_COUNT)
    return (np.floor((times / width).round(9)) * width).round(9), width


def build_prevalence_by_time(
    design: StudyDesign, calls: pd.DataFrame, estimate_prevalence: PrevalenceEstimator
) -> pd.DataFrame:
    """Return the prevalence and the fraction of positive calls in each group and period."""
    periods, width = assign_periods(design)
    is_called, is_positive = (calls["call"] != "no_call").to_numpy(), (calls["call"] == "positive").to_numpy()
    records: list[tuple] = []
    row_sets = {}
    for group in (TOTAL, *design.compared_groups):
        group_rows = design.group_rows[group]
        for start, indices in sorted(pd.Series(group_rows).groupby(periods[group_rows]).indices.items()):
            rows = row_sets[str(len(records))] = group_rows[indices]
            called_rows = rows[is_called[rows]]
            estimate = estimate_proportion(is_positive[called_rows], design.cluster_ids[called_rows])
            counts = is_positive[rows].sum(), called_rows.size, rows.size - called_rows.size
            records.append((group, start, start + width, *counts, *estimate))
    columns = ["group", "time", "end_time", "positive_count", "call_count", "no_call_count"]
    table = pd.DataFrame(records, columns=[*columns, *list_interval_columns(["positive_fraction"])])
    prevalence = estimate_prevalence(row_sets).set_index("group").reindex(list(row_sets))
    return table.join(prevalence[[*list_interval_columns(["prevalence"]), "method"]].reset_index(drop=True))


def summarize_diversity(
    design: StudyDesign, calls: pd.DataFrame, states: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    """Return the median and quartiles of the Shannon index in each group and state."""
    row_sets = {("group", group): rows for group, rows in design.group_rows.items()} | {
        (state_type, name): np.flatnonzero(calls[state_type] == name)
        for state_type, names in states.items()
        for name in names
    }
    shannon = calls["shannon"]
    records = [
        (*key, shannon[rows].count(), *shannon[rows].quantile([0.5, 0.25, 0.75]))
        for key, rows in row_sets.items()
    ]
    columns = ["variable", "value", "sample_count", "shannon_median", "shannon_q1", "shannon_q3"]
    return pd.DataFrame(records, columns=columns)
