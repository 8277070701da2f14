"""The forest against randomForest, ranger and scikit-learn: 500 trees, on one fold of ten.

Scores are held-out AUCs. Each peer fits a prefix of the same subsets (shorter for slower peers), and
bvkit is timed on the same prefix, including set-up. Times are per forest.
"""

import timeit
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from benchmarks.fold import RESULT_COLUMNS, Fold
from benchmarks.timing import measure_cpu_time, measure_in_turns, print_measurements
from bvkit.cohort.simulate import simulate
from bvkit.core.seeds import create_generator
from bvkit.core.settings.input import InputOptions
from bvkit.estimators.forest import ForestClassifier
from bvkit.io.load import load_cohort
from bvkit.training.subset_scores import score_subsets

TREE_COUNT = 500


def replace_zeros(cohort):
    """Return `cohort` with uniform noise in [0, 0.1) added to every count."""
    values = cohort.table.values.toarray()
    values += 0.1 * create_generator(0, "no zeros").random(values.shape)
    return replace(cohort, table=replace(cohort.table, values=sparse.csr_array(values)))


def make_noisy_copies(cohort, copy_count):
    """Repeat each sample with log-normal noise on non-zero values. Copies share a subject, hence a fold."""
    rows = np.tile(np.arange(len(cohort.table.sample_ids)), copy_count)
    replicated = cohort.take(rows)
    values = replicated.table.values.copy()
    values.data *= create_generator(0, "copies").lognormal(0, 0.5, values.nnz)
    table = replace(replicated.table, values=values, sample_ids=tuple(map(str, range(rows.size))))
    return replace(replicated, table=table, subject=rows)


def score_each_subset(forest, fold):
    return [
        forest.fit(fold.X[:, columns], fold.y).predict_proba(fold.X_test[:, columns])[:, 1]
        for columns in fold.subsets
    ]


def compare_forests(case, cohort, subset_count_by_peer, *, all_taxa=False):
    for peer, subset_count in subset_count_by_peer.items():
        fold = Fold(cohort, subset_count)
        if all_taxa:
            fold.subsets = np.arange(fold.X.shape[1])[None]

        def score_with_bvkit(fold=fold):
            if all_taxa:  # The estimator stores complete trees and importances.
                return score_each_subset(ForestClassifier(TREE_COUNT), fold)
            return score_subsets(fold.X, fold.y, fold.X_test, fold.subsets, n_trees=TREE_COUNT)

        if peer == "scikit-learn":
            forest = RandomForestClassifier(TREE_COUNT, random_state=0)
            measure_peer = partial(measure_cpu_time, partial(score_each_subset, forest, fold))
        else:
            measure_peer = partial(fold.run_r_script, "forest.R", peer, TREE_COUNT)
        seconds, scores = zip(
            *measure_in_turns([measure_peer, partial(measure_cpu_time, score_with_bvkit)]), strict=True
        )
        yield case, peer, *(total / subset_count for total in seconds), *map(fold.compute_mean_auc, scores)


def measure_thread_scaling(cohort):
    """Yield wall times on one and two threads. Requires two idle cores."""
    fold = Fold(cohort, 300)
    cases = {
        "300 five-taxon forests": lambda jobs: score_subsets(
            fold.X, fold.y, fold.X_test, fold.subsets, jobs=jobs
        ),
        "5,000 trees on all taxa": lambda jobs: ForestClassifier(5000, n_jobs=jobs).fit(fold.X, fold.y),
    }
    for case, function in cases.items():
        seconds = [min(timeit.repeat(partial(function, jobs), number=1, repeat=5)) for jobs in (1, 2)]
        yield f"{case}, two threads, wall time", "bvkit on one thread", *seconds, np.nan, np.nan


def build_subset_counts(r_count, python_count):
    return {"randomForest": r_count, "ranger": r_count, "scikit-learn": python_count}


def run_benchmark(quick):
    ravel = load_cohort("ravel2011", InputOptions())
    rows = [
        *compare_forests(
            "Five-taxon forest, Ravel",
            ravel,
            build_subset_counts(30, 2) if quick else build_subset_counts(200, 10),
        ),
        *compare_forests("Forest on all taxa, Ravel", ravel, build_subset_counts(1, 1), all_taxa=True),
        *measure_thread_scaling(ravel),
    ]
    if not quick:
        tall, wide = make_noisy_copies(ravel, 10), simulate(400, 2500)
        rows += compare_forests(
            "Five-taxon forest, no zeros", replace_zeros(ravel), build_subset_counts(60, 10)
        )
        rows += compare_forests("Five-taxon forest, 3,940 samples", tall, build_subset_counts(16, 4))
        rows += compare_forests(
            "Five-taxon forest, 3,940 samples, no zeros", replace_zeros(tall), build_subset_counts(4, 1)
        )
        rows += compare_forests(
            "Forest on all taxa, 3,940 samples", tall, {"ranger": 1, "scikit-learn": 1}, all_taxa=True
        )
        rows += compare_forests(
            "Forest on all taxa, 2,500 taxa", wide, {"ranger": 1, "scikit-learn": 1}, all_taxa=True
        )
    return pd.DataFrame(rows, columns=RESULT_COLUMNS)


if __name__ == "__main__":
    print_measurements(run_benchmark)
