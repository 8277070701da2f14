"""Quality control tables: the flow of samples, and no-calls by reason."""

import numpy as np
import pandas as pd

from bvkit.analyses.describe.study_design import StudyDesign
from bvkit.cohort.cohort import Cohort


def get_reason_types(calls: pd.DataFrame) -> pd.Series:
    """Return each sample's no-call reason without its details; empty for a call."""
    return calls["reason"].astype(str).str.replace(r":.*", "", regex=True)


def build_flow_table(cohort: Cohort, design: StudyDesign, calls: pd.DataFrame) -> pd.DataFrame:
    """Return the stages from the input to the analysis. Each row of `excluded` samples follows its stage."""
    exclusions = {reason: len(sample_ids) for reason, sample_ids in cohort.origin.excluded_samples.items()}
    reasons = get_reason_types(calls)
    is_called = (reasons == "").to_numpy()

    def count_stage(name: str, mask: np.ndarray) -> tuple[str, bool, int, int]:
        return name, False, int(mask.sum()), np.unique(design.subject_indices[mask]).size

    records = [
        ("In the input", False, len(calls) + sum(exclusions.values()), None),
        *((reason, True, count, None) for reason, count in exclusions.items()),
        count_stage("Read", np.ones(len(calls), dtype=bool)),
        *(
            (f"no call: {reason}", True, count, None)
            for reason, count in reasons[~is_called].value_counts().items()
        ),
        count_stage("With a call", is_called),
    ]
    if design.times is not None:
        has_time = ~np.isnan(design.time_values)
        if untimed_count := int((is_called & ~has_time).sum()):
            records.append(("no time", True, untimed_count, None))
        records.append(count_stage("With a call and a time", is_called & has_time))
    table = pd.DataFrame(records, columns=["stage", "excluded", "sample_count", "subject_count"])
    if design.subjects is None:
        table["subject_count"] = None
    return table.astype({"subject_count": "Int64"})


def build_no_call_table(design: StudyDesign, calls: pd.DataFrame) -> pd.DataFrame:
    """Return the number and fraction of each group's samples that have each no-call reason."""
    reasons = get_reason_types(calls)
    records = [
        (group, reason, count, count / rows.size)
        for group, rows in design.group_rows.items()
        for reason, count in reasons.iloc[rows].value_counts().items()
        if reason
    ]
    return pd.DataFrame(records, columns=["group", "reason", "sample_count", "fraction"])
