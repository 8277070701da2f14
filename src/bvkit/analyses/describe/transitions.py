"""Count the changes of state between each subject's consecutive samples."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bvkit.analyses.describe.episodes import TIME_TOLERANCE
from bvkit.analyses.describe.proportions import estimate_proportion
from bvkit.analyses.describe.study_design import StudyDesign

_COLUMNS = "group state_type from_state to_state count probability probability_low probability_high"


def find_consecutive_pairs(
    design: StudyDesign, max_gap: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the earlier and the later sample of each pair that is at most `max_gap` apart."""
    earlier, later = design.timed_rows[:-1], design.timed_rows[1:]
    is_pair = design.subject_indices[earlier] == design.subject_indices[later]
    if max_gap is not None:
        is_pair &= design.time_values[later] - design.time_values[earlier] <= max_gap + TIME_TOLERANCE
    return earlier[is_pair], later[is_pair]


def build_transition_table(
    design: StudyDesign, calls: pd.DataFrame, states: Mapping[str, Sequence[str]], max_gap: float | None
) -> pd.DataFrame:
    """Return the transition matrix of each group and of each column of `calls` that `states` lists.

    A pair belongs to the group of its earlier sample. It is omitted if either sample has no state.
    """
    earlier, later = find_consecutive_pairs(design, max_gap)
    codes = {
        state_type: pd.Index(names).get_indexer(calls[state_type]) for state_type, names in states.items()
    }
    records = []
    for group, rows in design.group_rows.items():
        in_group = np.isin(earlier, rows)
        for state_type, names in states.items():
            sources, targets = codes[state_type][earlier], codes[state_type][later]
            for source, from_state in enumerate(names):
                mask = in_group & (sources == source) & (targets >= 0)
                for target, to_state in enumerate(names if mask.any() else ()):
                    successes = targets[mask] == target
                    estimate = estimate_proportion(successes, design.cluster_ids[earlier[mask]])
                    records.append((group, state_type, from_state, to_state, successes.sum(), *estimate))
    return pd.DataFrame(records, columns=_COLUMNS.split())
