"""Permutation importance against scikit-learn's: the same fitted model and test rows, ten permutations.

Each model is fitted by scikit-learn or XGBoost and converted to a bvkit scorer, so the scores (the maximum
importance) differ only by the permutations. Where scikit-learn would take minutes, it is timed on the first
columns and extrapolated linearly, since its cost per column is constant.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from xgboost import XGBClassifier

from benchmarks.peer_scorers import convert_to_scorer
from benchmarks.timing import measure_cpu_time, print_measurements
from bvkit.cohort.simulate import simulate
from bvkit.core.settings.base import FitSettings
from bvkit.core.settings.input import InputOptions
from bvkit.evaluation.splits import split_holdout
from bvkit.io.load import load_cohort
from bvkit.training.dataset import Dataset
from bvkit.training.permutation import draw_permutations, permute_groups

PERMUTATION_COUNT = 10


def build_peer_models():
    return {
        "logistic": LogisticRegression(alpha=0.01, max_iter=1000),
        "forest": RandomForestClassifier(500, random_state=0),
        "svm": SVC(),
        "mlp": MLPClassifier((126, 88, 13), max_iter=100, random_state=0),
        "xgboost": XGBClassifier(n_jobs=1),
    }


def run_benchmark(quick: bool) -> pd.DataFrame:
    ravel = Dataset.from_cohort(load_cohort("ravel2011", InputOptions()), FitSettings())
    abundant_taxa = np.argsort(-ravel.X.mean(axis=0))
    cases = {"Ravel, 15 most abundant taxa": (ravel, abundant_taxa[:15])}
    if not quick:
        simulated = Dataset.from_cohort(simulate(2000, 60), FitSettings())
        cases["Ravel, 247 taxa"] = ravel, abundant_taxa
        cases["simulated, 2,000 x 60"] = simulated, np.arange(60)
        cases["simulated, 2,000 x 6, no zeros"] = simulated, np.arange(6)
    rows = []
    for case, (dataset, columns) in cases.items():
        train, test = split_holdout(dataset.y, dataset.subject_ids, 0.25, np.random.default_rng(0))
        X, y = np.ascontiguousarray(dataset.X[:, columns]), dataset.y
        for name, model in build_peer_models().items():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                model.fit(X[train], y[train])
            rows.append({"case": f"{name}; {case}", **_compare_importance(model, X[test], y[test])})
    return pd.DataFrame(rows)


def _compare_importance(model, X, y):
    scorer = convert_to_scorer(model)

    def compute_with_bvkit():
        permutations = draw_permutations(y.size, PERMUTATION_COUNT, np.random.default_rng(0))
        return permute_groups(scorer, 0.5, X, y, permutations).compute_importance(y)

    def compute_with_peer():
        options = {"scoring": "balanced_accuracy", "n_repeats": PERMUTATION_COUNT, "random_state": 0}
        return permutation_importance(
            _restrict_to_first_columns(model, X, timed_column_count), X[:, :timed_column_count], y, **options
        ).importances_mean

    timed_column_count = min(15, X.shape[1]) if isinstance(model, RandomForestClassifier) else X.shape[1]
    seconds, importance = measure_cpu_time(compute_with_bvkit, repeat_count=3)
    peer_seconds, peer_importance = measure_cpu_time(compute_with_peer)
    return {
        "peer": "scikit-learn permutation_importance",
        "peer_seconds": peer_seconds * X.shape[1] / timed_column_count,
        "bvkit_seconds": seconds,
        "peer_score": peer_importance.max(),
        "bvkit_score": importance[:timed_column_count].max(),
    }


def _restrict_to_first_columns(model, X, timed_column_count):
    """Return a model of the first `timed_column_count` columns, with the others fixed at those of `X`."""
    if timed_column_count == X.shape[1]:
        return model
    append_fixed_columns = FunctionTransformer(
        lambda first_columns: np.hstack([first_columns, X[:, timed_column_count:]])
    )
    return make_pipeline(append_fixed_columns, model)


if __name__ == "__main__":
    print_measurements(run_benchmark)
