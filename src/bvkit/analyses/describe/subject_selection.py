"""Which subjects the per-subject figures show, and in which order."""

import numpy as np
import pandas as pd

from bvkit.analyses.describe.result import DescribeResult
from bvkit.analyses.describe.study_design import get_natural_key

MAX_TIMELINE_COUNT = 80
_MAX_PAGE_COUNT = 3


def select_subjects(result: DescribeResult, max_count: int) -> list[str]:
    """Order the subjects by group and mean probability, and keep up to `max_count` at equal steps."""
    design = result.design
    probability = pd.Series(result.calls["probability"].to_numpy()[design.timed_rows], design.timed_rows)
    subjects = design.subject_table.assign(mean=probability.groupby(design.timed_samples["subject"]).mean())
    if len(subjects) > max_count:
        subjects = subjects[subjects["sample_count"] > 1]
    group_ranks = {
        name: rank for rank, name in enumerate(sorted(set(subjects["group"]), key=get_natural_key))
    }
    order = np.lexsort((-subjects["mean"], subjects["group"].map(group_ranks)))
    return subjects.index[
        order[np.unique(np.linspace(0, order.size - 1, max_count).round().astype(int))]
    ].tolist()


def get_grid_shape(result: DescribeResult) -> tuple[int, int]:
    """Return the rows and columns of panels on a page. Subjects with more samples get wider panels."""
    sample_count = result.design.subject_table["sample_count"].quantile(0.9)
    return (7, 10) if sample_count <= 4 else (8, 5) if sample_count <= 20 else (9, 3)


def paginate_subjects(result: DescribeResult) -> list[list[str]]:
    """Return the subjects on each page of the composition figure."""
    page_size = int(np.prod(get_grid_shape(result)))
    subjects = list(dict.fromkeys(result.settings.plot_subject))
    subjects = subjects or select_subjects(result, page_size * _MAX_PAGE_COUNT)
    return [subjects[start : start + page_size] for start in range(0, len(subjects), page_size)]
