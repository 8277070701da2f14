"""The 2020 paper's two untuned classifiers, scored on its four sets of features."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from sklearn.svm import SVC

from bvkit.analyses.rank.folds import FoldRankings
from bvkit.core.seeds import create_generator
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.execution.tasks import Runner, TaskRecord
from bvkit.kernels.logistic import fit_logistic_path
from bvkit.training.associations import is_varying
from bvkit.training.dataset import Dataset

MODELS = {"svm": "SVM", "logistic": "logistic regression"}
FEATURE_SETS = {
    "all": "all features",
    "relief": "Relief's top 15",
    "tree": "the tree's top 15",
    "beck": "Beck and Foster's 15",
}
RANKING_BY_FEATURE_SET = {"relief": "relief_all", "tree": "auc"}
"""The bvkit ranking that reproduces each of the paper's two selection methods."""
METRICS = ("balanced_accuracy", "sensitivity", "specificity")

type Predictions = dict[tuple[str, str], HeldOutPredictions]
"""By feature set and model."""


@dataclass(frozen=True, eq=False)
class _ScoringInput:
    X: np.ndarray
    y: np.ndarray
    rankings: FoldRankings
    fixed_columns: list[int]


def predict_held_out(
    dataset: Dataset, rankings: FoldRankings, beck_features: list[str], runner: Runner
) -> Predictions:
    """Call each fold's test samples with each feature set and model. Taxa are in percent."""
    columns = [dataset.features.index(feature) for feature in beck_features]
    scoring_input = _ScoringInput(
        dataset.X * np.where(dataset.is_taxon, 100, 1), dataset.y, rankings, columns
    )
    keys = [(repeat,) for repeat in range(len(rankings.splits) // rankings.fold_count)]
    records = runner.map("Calling held-out samples", _predict_repeat, scoring_input, keys, threads=True)
    splits = dict(enumerate(rankings.splits))
    boundaries = np.cumsum([split.test.size for split in rankings.splits])[:-1]
    all_calls = np.hstack([record["calls"] for record in records])
    return {
        key: HeldOutPredictions.from_splits(
            dataset.y,
            dataset.subject_ids,
            splits,
            dict(enumerate((part.astype(float), part) for part in np.split(calls, boundaries))),
        )
        for key, calls in zip(product(FEATURE_SETS, MODELS), all_calls, strict=True)
    }


def build_repeat_table(predictions: Predictions, fold_count: int) -> pd.DataFrame:
    """Tabulate the mean of `METRICS` over the folds, by repeat, feature set and model."""
    means = {
        key: held_out.metrics_by_split[list(METRICS)].groupby(lambda index: index // fold_count + 1).mean()
        for key, held_out in predictions.items()
    }
    table = pd.concat(means, names=["features", "model", "repeat"]).reset_index()
    return table.sort_values("repeat", kind="stable", ignore_index=True)[
        ["repeat", "features", "model", *METRICS]
    ]


def build_gain_table(predictions: Predictions, seed: int) -> pd.DataFrame:
    """Tabulate each top 15's gain in balanced accuracy over all features, with a paired 95% interval."""
    rows = []
    for model, features in product(MODELS, RANKING_BY_FEATURE_SET):
        rng = create_generator(seed, "top 15 gain")
        gain = predictions[features, model].compare_balanced_accuracy(predictions["all", model], rng)
        rows.append((model, features, *gain.estimate))
    return pd.DataFrame(rows, columns=["model", "features", "gain", "gain_low", "gain_high"])


def predict_svm(X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """Fit and predict as R's `e1071::svm(kernel = "linear")`, which skips scaling if a column is constant."""
    center, scale = (X.mean(axis=0), X.std(axis=0, ddof=1)) if is_varying(X).all() else (0.0, 1.0)
    X, X_test = (X - center) / scale, (X_test - center) / scale
    return SVC(kernel="precomputed").fit(X @ X.T, y).predict(X_test @ X.T) == 1


def predict_logistic(X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """Fit and predict as R's `glm(family = binomial)`, with a probability threshold of 0.5."""
    return fit_logistic_path(X, y, lambdas=np.zeros(1)).predict_log_odds(X_test)[0] > 0


def _predict_repeat(scoring_input: _ScoringInput, key: tuple[int]) -> TaskRecord:
    rankings, fold_calls = scoring_input.rankings, []
    for split_index in range(key[0] * rankings.fold_count, (key[0] + 1) * rankings.fold_count):
        train, test = rankings.splits[split_index]
        selected_columns = {
            key: rankings.is_selected[split_index, rankings.names.index(name)]
            for key, name in RANKING_BY_FEATURE_SET.items()
        }
        columns = {"all": slice(None), "beck": scoring_input.fixed_columns, **selected_columns}
        matrices = [scoring_input.X[:, columns[features]] for features in FEATURE_SETS]
        fold_calls.append(
            [
                predict(X[train], scoring_input.y[train], X[test])
                for X, predict in product(matrices, (predict_svm, predict_logistic))
            ]
        )
    return {"calls": np.hstack(fold_calls)}
