"""Project a model's calls onto two taxa, and select a pair by cross-validation."""

import numpy as np

from bvkit.analyses.explain.pairs import Pair
from bvkit.evaluation.metrics import compute_balanced_accuracy
from bvkit.evaluation.splits import split_k_fold
from bvkit.model.boundary import compute_majority_classes, find_nearest_indices, find_unique_points
from bvkit.training.dataset import Dataset

_INNER_FOLD_COUNT = 4


class PairProjection:
    """The unique points of `rows` in the plane of `pair`, shared by maps fitted on any subset of `rows`."""

    def __init__(self, dataset: Dataset, rows: np.ndarray, pair: Pair) -> None:
        self.points, self.point_indices = find_unique_points(dataset.X[rows[:, None], pair])

    def fit_classes(self, train: np.ndarray | slice, scores: np.ndarray, threshold: float) -> np.ndarray:
        """Return each point's majority class among the samples at indices `train`; -1 if it has none."""
        classes = np.full(len(self.points), -1, dtype=np.int8)
        majority_classes = compute_majority_classes(self.point_indices[train], scores[train], threshold)
        classes[: majority_classes.size] = majority_classes
        return classes

    def predict_calls(self, classes: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Return the class of the nearest classified point for the samples at indices `test`."""
        has_class = classes >= 0
        test_points = self.points[self.point_indices[test]]
        return classes[has_class][find_nearest_indices(self.points[has_class], test_points)]


def compute_selection_score(fidelity: np.ndarray, balanced_accuracy: np.ndarray) -> np.ndarray:
    """Average both metrics, because fidelity alone favours a map that calls every sample negative."""
    return (fidelity + balanced_accuracy) / 2


def select_pair(
    dataset: Dataset,
    rows: np.ndarray,
    scores: np.ndarray,
    threshold: float,
    pairs: list[Pair],
    rng: np.random.Generator,
) -> Pair:
    """Return the pair with the best cross-validated selection score. `scores` are the model's for `rows`."""
    y = dataset.y[rows]
    folds = split_k_fold(y, dataset.subject_ids[rows], _INNER_FOLD_COUNT, rng)
    calls = np.empty((len(pairs), rows.size), dtype=bool)
    for pair_index, pair in enumerate(pairs):
        projection = PairProjection(dataset, rows, pair)
        for train, test in folds:
            classes = projection.fit_classes(train, scores, threshold)
            calls[pair_index, test] = projection.predict_calls(classes, test)
    fidelity = (calls == (scores >= threshold)).mean(axis=1)
    return pairs[np.argmax(compute_selection_score(fidelity, compute_balanced_accuracy(y, calls)))]
