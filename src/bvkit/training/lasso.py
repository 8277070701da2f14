"""The lasso with a cross-validated lambda, and the feature scores derived from it."""

import numpy as np

from bvkit.evaluation.splits import split_k_fold
from bvkit.kernels.logistic import LogisticPath, LogisticProblem
from bvkit.training.array_validation import has_both_classes

LAMBDA_FOLD_COUNT = 5
BOOTSTRAP_COUNT = 20
_LAMBDA_BATCH_SIZE = 10
_EARLY_STOPPING_STEPS = 15  # Steps after the best lambda; lambda at least halves over them.
_TOLERANCE = 1e-7  # Sufficient for comparing deviances.


def select_lambda_index(
    X: np.ndarray,
    y: np.ndarray,
    subject_ids: np.ndarray,
    lambdas: np.ndarray,
    rng: np.random.Generator,
    alpha: float = 1.0,
    fold_count: int = LAMBDA_FOLD_COUNT,
) -> int:
    """Return the index of the lambda with minimum held-out deviance, as `cv.glmnet`'s `lambda.min`.

    Folds are grouped by `subject_ids`. Early stopping skips the slow, overfitted end of the path. If no fold
    has both classes for training, return the middle index.
    """
    splits = [
        split for split in split_k_fold(y, subject_ids, fold_count, rng) if has_both_classes(y[split.train])
    ]
    if not splits:
        return lambdas.size // 2
    problems = [LogisticProblem(X[split.train], y[split.train]) for split in splits]
    test_sets = [(X[split.test], 1.0 - 2 * y[split.test]) for split in splits]
    paths: list[LogisticPath | None] = [None] * len(splits)
    loss = np.zeros(lambdas.size)
    for start in range(0, lambdas.size, _LAMBDA_BATCH_SIZE):
        steps = slice(start, start + _LAMBDA_BATCH_SIZE)
        for fold, (problem, (X_test, sign)) in enumerate(zip(problems, test_sets, strict=True)):
            path = paths[fold] = problem.fit_path(
                alpha, lambdas[steps], start=paths[fold], tolerance=_TOLERANCE
            )
            # As in cv.glmnet, cap each sample's loss at that of a probability of 1e-5.
            sample_losses = np.logaddexp(0, sign * path.predict_log_odds(X_test))
            loss[steps] += np.minimum(sample_losses, np.log(1e5)).sum(axis=1)
        best_index = int(loss[: steps.stop].argmin())
        if steps.stop - best_index > _EARLY_STOPPING_STEPS:
            break
    return best_index


def fit_cross_validated_path(
    X: np.ndarray,
    y: np.ndarray,
    subject_ids: np.ndarray,
    rng: np.random.Generator,
    alpha: float = 1.0,
    fold_count: int = LAMBDA_FOLD_COUNT,
) -> LogisticPath:
    """Fit the regularisation path on all rows, down to the cross-validated lambda."""
    problem = LogisticProblem(X, y)
    lambdas = problem.compute_lambdas(alpha)
    return problem.fit_path(
        alpha, lambdas[: select_lambda_index(X, y, subject_ids, lambdas, rng, alpha, fold_count) + 1]
    )


def compute_entry_gradients(X: np.ndarray, y: np.ndarray, path: LogisticPath) -> np.ndarray:
    """Return the absolute standardised loss gradient at the last fit; larger values enter sooner."""
    residual = y - path.predict_probability(X)[-1]
    gradients = np.abs(np.einsum("ij,i->j", X, residual - residual.mean())) / y.size
    return np.divide(gradients, path.scale, out=np.zeros(gradients.size), where=path.scale > 0)


def compute_coefficient_stability(
    X: np.ndarray, y: np.ndarray, subject_ids: np.ndarray, path: LogisticPath, rng: np.random.Generator
) -> np.ndarray:
    """Return mean |standardised coefficient| / standard deviation over bootstrap resamples of subjects.

    Beck and Foster pool this over their outer folds, which leaks test rows into the ranking.
    """
    subject_indices = np.unique(subject_ids, return_inverse=True)[1]
    subject_count = subject_indices.max() + 1
    coefficient_draws = np.empty((BOOTSTRAP_COUNT, X.shape[1]))
    for coefficients in coefficient_draws:
        repeat_counts = np.bincount(rng.integers(subject_count, size=subject_count), minlength=subject_count)[
            subject_indices
        ]
        rows = np.repeat(np.arange(y.size), repeat_counts)
        resampled_path = LogisticProblem(X[rows], y[rows]).fit_path(
            1.0, path.lambdas[-1:], tolerance=_TOLERANCE
        )
        coefficients[:] = resampled_path.coefficients[-1] * resampled_path.scale
    standard_deviation = coefficient_draws.std(axis=0, ddof=1)
    return np.divide(
        np.abs(coefficient_draws).mean(axis=0),
        standard_deviation,
        out=np.zeros(standard_deviation.size),
        where=standard_deviation > 0,
    )
