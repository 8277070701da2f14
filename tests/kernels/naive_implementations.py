"""Naive reference implementations of the AUC, lasso, Relief and tree kernels, and their test data."""

import numpy as np
from scipy.special import expit


def make_dataset(row_count, feature_count, seed=0, density=0.5):
    """Return sparse log-normal features, and labels that depend on the first two."""
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(row_count, feature_count)) * (rng.random((row_count, feature_count)) < density)
    latent = np.log1p(X[:, 0]) - np.log1p(X[:, 1]) + rng.normal(0, 0.6, row_count)
    return X, (latent > np.quantile(latent, 0.6)).astype(np.int8)


def compute_auc(y, scores):
    differences = scores[y == 1][:, None] - scores[y == 0]
    return np.mean((differences > 0) + 0.5 * (differences == 0))


def fit_logistic(X, y, strength, alpha=1.0):
    """Fit by accelerated proximal gradient descent; return a function that predicts probabilities."""
    mean, sd = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)

    def build_design_matrix(rows):
        return np.column_stack([np.ones(len(rows)), (rows - mean) / sd])

    Z, penalty = build_design_matrix(X), strength * (np.arange(X.shape[1] + 1) > 0)
    step = 4 * y.size / np.linalg.norm(Z, 2) ** 2
    beta = extrapolated = np.zeros(Z.shape[1])
    for iteration in range(2500):
        updated = extrapolated + step * Z.T @ (y - expit(Z @ extrapolated)) / y.size
        next_beta = np.sign(updated) * np.maximum(np.abs(updated) - step * alpha * penalty, 0)
        next_beta /= 1 + step * (1 - alpha) * penalty
        beta, extrapolated = next_beta, next_beta + iteration / (iteration + 3) * (next_beta - beta)
    return lambda rows: expit(build_design_matrix(rows) @ beta)


def compute_lambda_max(X, y):
    varies = np.ptp(X, axis=0) > 0
    return np.abs(X[:, varies].T @ (y - y.mean()) / X[:, varies].std(axis=0)).max() / y.size


def compute_relief_scores(X, y, neighbour_count, *, ramp=False, squared=False, by_rank=False):
    """Return Relief scores. Valid only if no distances tie at the last neighbour."""
    X = X / np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    scores = np.zeros(X.shape[1])
    for target in range(y.size):
        diffs = np.abs(X - X[target])
        if ramp:
            diffs = np.clip((diffs - 0.04) / 0.06, 0, 1)
        distances = (diffs**2 if squared else diffs).sum(axis=1).round(9)
        is_eligible = distances > 0 if ramp else np.arange(y.size) != target
        for label in (0, 1):
            rows = np.flatnonzero(is_eligible & (y == label))
            rows = rows[np.argsort(distances[rows])][:neighbour_count]
            ranks = np.searchsorted(distances[rows], distances[rows])
            weights = np.exp(-((ranks / 20) ** 2)) if by_rank else np.ones(rows.size)
            if rows.size:
                scores += (-1 if label == y[target] else 1) * weights @ diffs[rows] / weights.sum()
    return scores / y.size


def compute_impurity_decreases(X, y, criterion, feature_order):
    """Return each feature's total impurity decrease. Ties go to the first feature, then highest threshold."""

    def compute_impurity(labels):
        fractions = np.unique(labels, return_counts=True)[1] / labels.size
        return labels.size * (
            1 - fractions @ fractions if criterion == "gini" else -fractions @ np.log(fractions)
        )

    decreases = np.zeros(X.shape[1])
    splits = [(j, X[:, j] >= value) for j in feature_order for value in np.unique(X[:, j])[:0:-1]]
    if splits and y.min() < y.max():
        split_impurities = [
            round(compute_impurity(y[is_right]) + compute_impurity(y[~is_right]), 9) for _, is_right in splits
        ]
        j, is_right = splits[np.argmin(split_impurities)]
        decreases[j] = compute_impurity(y) - min(split_impurities)
        decreases += sum(
            compute_impurity_decreases(X[rows], y[rows], criterion, feature_order)
            for rows in (is_right, ~is_right)
        )
    return decreases
