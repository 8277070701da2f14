"""One cross-validation fold, shared by bvkit and its peers."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import measure_cpu_time, run_r
from bvkit.core.seeds import create_generator
from bvkit.core.settings.base import FitSettings
from bvkit.evaluation.splits import split_k_fold
from bvkit.kernels.auc import compute_auc
from bvkit.training.dataset import Dataset

RESULT_COLUMNS = ["case", "peer", "peer_seconds", "bvkit_seconds", "peer_score", "bvkit_score"]


class Fold:
    """A cohort's first fold of ten, and five-taxon subsets of its 80 most prevalent taxa."""

    def __init__(self, cohort, subset_count):
        self.data = data = Dataset.from_cohort(cohort, FitSettings())
        rng = create_generator(0, "linear benchmark")
        train, self.test = split_k_fold(data.y, data.subject_ids, 10, rng)[0]
        self.X, self.y, self.subject_ids = data.X[train], data.y[train], data.subject_ids[train]
        self.X_test = data.X[self.test]
        prevalent_taxa = np.argsort(-(self.X > 0).sum(axis=0))[:80]
        self.subsets = np.array([rng.choice(prevalent_taxa, 5, replace=False) for _ in range(subset_count)])

    def compute_mean_auc(self, scores):
        return compute_auc(self.data.y[self.test], np.reshape(scores, (-1, self.test.size))).mean()

    def run_r_script(self, script, *arguments):
        """Export this fold for fold.R and run `script`; return its CPU seconds and test scores."""
        with TemporaryDirectory() as directory_name:
            directory, row_count = Path(directory_name), self.data.y.size
            self.data.X.tofile(directory / "X")
            is_test = np.isin(np.arange(row_count), self.test)
            for file_name, values in {"y": self.data.y, "is_test": is_test, "subsets": self.subsets}.items():
                np.savetxt(directory / file_name, values, fmt="%d")
            seconds, *scores = map(float, run_r(script, directory, row_count, *arguments).split())
        return seconds, scores

    def measure_case(self, case, peer, peer_result, function):
        """Time `function` and return a `RESULT_COLUMNS` row. `peer_result` is (seconds, test scores)."""
        seconds, scores = measure_cpu_time(function, 3)
        return (
            case,
            peer,
            peer_result[0],
            seconds,
            self.compute_mean_auc(peer_result[1]),
            self.compute_mean_auc(scores),
        )
