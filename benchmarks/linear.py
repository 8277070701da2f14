"""The lasso, Relief, AUC and selectors against their peers, on one fold of Ravel 2011 and of simulations.

Scores are held-out AUCs; the cross-validated lassos draw different inner folds, so their scores vary.
glmnet's path time is the faster of dense and sparse input. ReliefF is compared with fast-select.
"""

import warnings

import numpy as np
import pandas as pd
from fast_select import ReliefF
from scipy.stats import mannwhitneyu
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from benchmarks.fold import RESULT_COLUMNS, Fold
from benchmarks.timing import measure_cpu_time, print_measurements
from bvkit.cohort.simulate import simulate
from bvkit.core.seeds import create_generator
from bvkit.core.settings.input import InputOptions
from bvkit.io.load import load_cohort
from bvkit.kernels.auc import compute_auc
from bvkit.kernels.logistic import SUBSET_LAMBDA_RATIO, fit_logistic_path
from bvkit.training.lasso import fit_cross_validated_path
from bvkit.training.selectors import select_features
from bvkit.training.subset_scores import score_subsets


def score_with_liblinear(fold):
    """Yield test scores from liblinear, scikit-learn's fastest solver on five columns (removed in 1.12)."""
    centre, scale = fold.X.mean(axis=0), fold.X.std(axis=0)
    for columns in fold.subsets:
        Z, Z_test = ((X[:, columns] - centre[columns]) / scale[columns] for X in (fold.X, fold.X_test))
        alpha = SUBSET_LAMBDA_RATIO * np.abs(Z.T @ (fold.y - fold.y.mean())).max()
        model = LogisticRegression(alpha=alpha, l1_ratio=1, solver="liblinear", random_state=0)
        yield model.fit(Z, fold.y).decision_function(Z_test)


def compare_lasso_subsets(name, fold):
    def score_with_bvkit():
        return score_subsets(fold.X, fold.y, fold.X_test, fold.subsets, learner="logistic")

    case = f"{len(fold.subsets)} five-taxon lassos, {name}"
    yield fold.measure_case(case, "glmnet", fold.run_r_script("linear.R", "subsets", 1), score_with_bvkit)
    yield fold.measure_case(
        case, "scikit-learn", measure_cpu_time(lambda: list(score_with_liblinear(fold))), score_with_bvkit
    )


def compare_paths(name, fold):
    for penalty_name, alpha in {"Lasso": 1.0, "Elastic-net": 0.5}.items():
        peer_result = min(fold.run_r_script("linear.R", layout, alpha) for layout in ("dense", "sparse"))

        def score_with_bvkit(alpha=alpha):
            return fit_logistic_path(fold.X, fold.y, alpha).predict_probability(fold.X_test)[-1]

        yield fold.measure_case(f"{penalty_name} path, {name}", "glmnet", peer_result, score_with_bvkit)

    def score_cross_validated():
        return fit_cross_validated_path(
            fold.X, fold.y, fold.subject_ids, create_generator(0)
        ).predict_probability(fold.X_test)[-1]

    yield fold.measure_case(
        f"Cross-validated lasso, {name}",
        "glmnet",
        fold.run_r_script("linear.R", "cv", 1),
        score_cross_validated,
    )


def compare_selectors(name, fold):
    X, y = fold.X, fold.y
    peers = [
        ("ftest", "scikit-learn", lambda: f_classif(X, y)),
        ("gini", "scikit-learn", lambda: DecisionTreeClassifier(random_state=0).fit(X, y)),
        ("auc", "scipy", lambda: mannwhitneyu(X[y == 1], X[y == 0], method="asymptotic")),
        ("relieff_equal_k", "fast_select", lambda: ReliefF(n_neighbors=10, n_jobs=1).fit(X, y)),
    ]
    for selector, peer, function in peers:
        bvkit_seconds, _ = measure_cpu_time(
            lambda selector=selector: select_features(selector, X, y, fold.subject_ids, 0), 3
        )
        yield (
            f"Selector {selector}, {name}",
            peer,
            measure_cpu_time(function, 2)[0],
            bvkit_seconds,
            np.nan,
            np.nan,
        )


def compare_auc(fold):
    y, scores = fold.data.y[fold.test], create_generator(0).random((3000, fold.test.size))
    peer_result = measure_cpu_time(
        lambda: mannwhitneyu(scores[:, y == 1], scores[:, y == 0], axis=1, method="asymptotic"), 3
    )
    bvkit_result = measure_cpu_time(lambda: compute_auc(y, scores), 3)
    yield "3,000 AUCs of a test fold", "scipy", peer_result[0], bvkit_result[0], np.nan, np.nan


def run_benchmark(quick):
    ravel = Fold(load_cohort("ravel2011", InputOptions()), 100 if quick else 1000)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The peers warn about constant columns.
        rows = [
            *compare_lasso_subsets("Ravel", ravel),
            *compare_paths("Ravel", ravel),
            *compare_selectors("Ravel", ravel),
            *compare_auc(ravel),
        ]
        if not quick:
            tall, wide = Fold(simulate(4000, 100), 200), Fold(simulate(400, 2500), 1)
            rows += compare_lasso_subsets("4,000 samples", tall)
            for name, fold in {"4,000 samples": tall, "2,500 taxa": wide}.items():
                rows += [*compare_paths(name, fold), *compare_selectors(name, fold)]
    return pd.DataFrame(rows, columns=RESULT_COLUMNS)


if __name__ == "__main__":
    print_measurements(run_benchmark)
