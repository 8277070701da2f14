"""The five learners, with 50 tuning trials each and untuned, on Ravel and Srinivasan merged."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.fold import RESULT_COLUMNS
from benchmarks.timing import measure_cpu_time, measure_in_turns, print_measurements
from benchmarks.tuning_peer import use_hyperopt_peer, use_pruning_peer
from bvkit.cohort.merge import merge_cohorts
from bvkit.core.seeds import create_generator
from bvkit.core.settings.input import InputOptions
from bvkit.core.settings.learning import LearningSettings
from bvkit.evaluation.metrics import compute_balanced_accuracy
from bvkit.evaluation.splits import split_holdout
from bvkit.io.load import load_cohort
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import LEARNERS, Pipeline, fit_pipeline, fit_pipelines

TRIAL_COUNT = 50
SPLIT_COUNT = 4


def load_merged_dataset():
    cohorts = [load_cohort(name, InputOptions()) for name in ("ravel2011", "srinivasan2012")]
    return Dataset.from_cohort(merge_cohorts(cohorts).cohort, LearningSettings())


def split_outer(data, seed):
    return split_holdout(data.y, data.subject_ids, 0.25, create_generator(seed, "benchmark"))


def measure_fit(data, model, seed, trial_count, use_implementation):
    """Return the CPU seconds of one fit, and its held-out balanced accuracy."""
    train, test = split_outer(data, seed)
    settings = LearningSettings(trials=trial_count)
    with use_implementation():
        seconds, fitted = measure_cpu_time(
            partial(fit_pipeline, data, train, Pipeline(model), settings, seed)
        )
    calls = fitted.predict_probability(data.X[test]) >= fitted.threshold
    return seconds, compute_balanced_accuracy(data.y[test], calls)


def compare_fits(data, split_count, trial_count, peers):
    """Yield a row per peer and learner, then their total. bvkit and the peers take turns on each split."""
    shape = (split_count, len(LEARNERS), 2)
    measurements = {name: np.empty(shape) for name in ("bvkit", *peers)}
    for seed in range(split_count):
        for index, model in enumerate(LEARNERS):
            results = measure_in_turns(
                [
                    partial(measure_fit, data, model, seed, trial_count, context)
                    for context in (nullcontext, *peers.values())
                ]
            )
            for array, result in zip(measurements.values(), results, strict=True):
                array[seed, index] = result
    seconds, scores = measurements["bvkit"].mean(axis=0).T
    suffix = f"{trial_count} trials" if trial_count > 1 else "untuned"
    for peer in peers:
        peer_seconds, peer_scores = measurements[peer].mean(axis=0).T
        if trial_count > 1:
            for model, *values in zip(LEARNERS, peer_seconds, seconds, peer_scores, scores, strict=True):
                yield f"{model}, {suffix}", peer, *values
        totals = peer_seconds.sum(), seconds.sum(), peer_scores.mean(), scores.mean()
        yield f"Five learners, {suffix}", peer, *totals


def run_benchmark(quick):
    """Return seconds per split and held-out balanced accuracy, averaged over the splits."""
    data = load_merged_dataset()
    split_count = 1 if quick else SPLIT_COUNT
    warm_up_rows, _ = split_outer(data, SPLIT_COUNT)
    fit_pipelines(data, warm_up_rows, map(Pipeline, LEARNERS), LearningSettings(trials=15), 0)
    tuned_peers = {
        "scikit-learn and XGBoost under Hyperopt": use_hyperopt_peer,
        "scikit-learn and XGBoost under bvkit's tuner": use_pruning_peer,
    }
    rows = [
        *compare_fits(data, split_count, TRIAL_COUNT, tuned_peers),
        *compare_fits(data, split_count, 1, {"scikit-learn and XGBoost": use_pruning_peer}),
    ]
    return pd.DataFrame(rows, columns=RESULT_COLUMNS)


if __name__ == "__main__":
    print_measurements(run_benchmark)
