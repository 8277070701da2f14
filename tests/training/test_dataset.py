import numpy as np
import pandas as pd

import bvkit
from bvkit.core.settings.base import FitSettings
from bvkit.training.dataset import Dataset


def test_host_reads_are_excluded_from_features_and_totals():
    cohort = bvkit.simulate(40, 10)
    table = cohort.table
    counts = pd.DataFrame(table.values.toarray(), index=table.sample_ids, columns=table.features)
    counts["Homo sapiens"] = 50_000 * (1 + cohort.labels.y.astype(int))
    with_host = Dataset.from_cohort(bvkit.from_frames(counts, cohort.metadata, label="nugent"), FitSettings())
    assert with_host.features == table.features
    np.testing.assert_array_equal(with_host.X, Dataset.from_cohort(cohort, FitSettings()).X)
