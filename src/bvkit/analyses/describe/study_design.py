"""The subjects, groups and times of a cohort's samples."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bvkit.analyses.describe.settings import TimeCourseSettings
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import get_group_ids
from bvkit.cohort.time_points import TimePoints, parse_time_points
from bvkit.core.errors import InputError, suggest_choice

TOTAL = "Total"
MAX_GROUP_COUNT = 100
MAX_COMPARED_GROUP_COUNT = 8


@dataclass(frozen=True, eq=False)
class StudyDesign:
    """Per-sample arrays, in the row order of the cohort."""

    subjects: np.ndarray | None
    cluster_ids: np.ndarray
    """The unit of every interval: a subject or, if subjects are unknown, a sample with its duplicates."""
    groups: np.ndarray
    """Empty where unknown."""
    group_column: str
    times: TimePoints | None

    @classmethod
    def from_cohort(cls, cohort: Cohort, settings: TimeCourseSettings) -> StudyDesign:
        """Parse and validate the design. Without a group column, the populations are the groups."""
        role = "group" if "group" in cohort.named_columns else "population"
        groups = cohort.group if role == "group" else cohort.population
        if groups is None or (role == "population" and len(set(groups)) > MAX_GROUP_COUNT):
            groups = np.full(len(cohort.table.sample_ids), "", dtype=object)
        column = cohort.named_columns.get(role, role)
        if (group_count := len(set(groups))) > MAX_GROUP_COUNT:
            raise InputError(
                f"Group column {column!r} of {cohort.name} has {group_count:,} distinct values, and the "
                "limit "
                f"is {MAX_GROUP_COUNT}. Set `group` to a column of categories."
            )
        times = parse_time_points(cohort, settings.visit_order, settings.date_order)
        groups = np.where(groups == TOTAL, f"{TOTAL} ({role})", groups)
        cluster_ids = get_group_ids(cohort) if cohort.subject is None else pd.factorize(cohort.subject)[0]
        design = cls(cohort.subject, cluster_ids, groups, column, times)
        design._validate_settings(settings, cohort.name)
        return design

    def _validate_settings(self, settings: TimeCourseSettings, cohort_name: str) -> None:
        names = ("min_clearance", "min_episode", "max_gap", "clearance_by", "plot_subject")
        if not self.is_longitudinal and (name := next((n for n in names if getattr(settings, n)), None)):
            raise InputError(
                f"`{name}` requires repeated samples with times, and {cohort_name} has none. Set `subject` "
                "and `time`."
            )
        for subject in settings.plot_subject:
            if subject not in self.subject_table.index:
                suggestion = suggest_choice(subject, self.subject_table.index)
                raise InputError(f"{cohort_name} has no subject {subject!r} for `plot_subject`. {suggestion}")

    @cached_property
    def group_rows(self) -> dict[str, np.ndarray]:
        """The row indices of `TOTAL`, then of each group."""
        names = sorted(set(self.groups) - {""}, key=get_natural_key)
        return {TOTAL: np.arange(self.groups.size)} | {
            name: np.flatnonzero(self.groups == name) for name in names
        }

    @cached_property
    def compared_groups(self) -> list[str]:
        """The plotted and tested groups: the `MAX_COMPARED_GROUP_COUNT` largest, if there are two."""
        names = list(self.group_rows)[1:]
        largest = sorted(names, key=lambda name: -self.group_rows[name].size)[:MAX_COMPARED_GROUP_COUNT]
        return [name for name in names if name in largest and len(names) > 1]

    @property
    def time_values(self) -> np.ndarray:
        return np.full(self.groups.size, np.nan) if self.times is None else self.times.values

    @cached_property
    def subject_indices(self) -> np.ndarray:
        return np.arange(self.groups.size) if self.subjects is None else pd.factorize(self.subjects)[0]

    @cached_property
    def timed_rows(self) -> np.ndarray:
        """The rows that have a time, sorted by subject and time."""
        rows = np.lexsort((self.time_values, self.subject_indices))
        return rows[~np.isnan(self.time_values[rows])]

    @property
    def is_longitudinal(self) -> bool:
        """Whether some subject has two samples with a time."""
        return bool((np.diff(self.subject_indices[self.timed_rows]) == 0).any())

    @cached_property
    def timed_samples(self) -> pd.DataFrame:
        """The `subject`, `time` and `group` of `timed_rows`, which are the index."""
        columns = {"subject": self.subjects, "time": self.time_values, "group": self.groups}
        return pd.DataFrame(columns).iloc[self.timed_rows]

    @cached_property
    def subject_table(self) -> pd.DataFrame:
        """Each subject's first known group, follow-up and sample count."""
        samples = self.timed_samples.replace({"group": {"": None}}).groupby("subject", sort=False)
        table = samples.agg(
            group=("group", "first"),
            first_time=("time", "first"),
            last_time=("time", "last"),
            sample_count=("time", "size"),
        )
        return table.fillna({"group": ""})


def get_natural_key(name: str) -> list[str | int]:
    """Return a sort key under which "arm 2" precedes "arm 10"."""
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name.casefold()))
    ]
