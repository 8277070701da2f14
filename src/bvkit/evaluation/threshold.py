"""Decision thresholds from held-out scores. A sample is called positive if its score >= the threshold."""

import numpy as np


def find_sensitivity_threshold(scores: np.ndarray, y: np.ndarray, target: float) -> float:
    """Find the highest threshold whose expected sensitivity on new samples is at least `target`.

    A new score falls below the k-th lowest of n held-out scores with probability k / (n + 1).
    """
    ascending = np.sort(scores[y == 1])
    return float(ascending[_count_allowed_errors(ascending.size, target)])


def find_specificity_threshold(scores: np.ndarray, y: np.ndarray, target: float) -> float:
    """Find the lowest threshold whose expected specificity on new samples is at least `target`."""
    descending = np.sort(scores[y == 0])[::-1]
    return float(np.nextafter(descending[_count_allowed_errors(descending.size, target)], np.inf))


def find_balanced_accuracy_threshold(scores: np.ndarray, y: np.ndarray) -> float:
    """Find the midpoint of two adjacent scores that maximizes balanced accuracy; the median one if tied."""
    values, value_indices = np.unique(scores, return_inverse=True)
    if values.size == 1:
        return float(values[0])
    specificity, false_negative_rate = (
        np.bincount(value_indices, y == label).cumsum() / (y == label).sum() for label in (0, 1)
    )
    youden_j = (specificity - false_negative_rate)[:-1]
    best_indices = np.flatnonzero(np.isclose(youden_j, youden_j.max()))
    index = best_indices[best_indices.size // 2]
    return float(max(values[index : index + 2].mean(), np.nextafter(values[index], np.inf)))


def _count_allowed_errors(sample_count: int, target: float) -> int:
    """Count the held-out samples that may be misclassified while the expected rate meets `target`."""
    return int(np.clip(np.floor((1 - target) * (sample_count + 1) + 1e-9) - 1, 0, sample_count - 1))
