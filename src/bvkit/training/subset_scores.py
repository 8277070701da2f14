"""Fit a learner on each of many column subsets."""

from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bvkit.core.errors import InputError, suggest_choice
from bvkit.kernels.logistic import score_logistic_subsets
from bvkit.training.array_validation import validate_labels, validate_matrix
from bvkit.training.random_forest import score_forest_subsets
from bvkit.training.threads import map_range_in_threads

_LEARNERS = ("forest", "logistic")


def score_subsets(
    X_train: ArrayLike,
    y_train: ArrayLike,
    X_test: ArrayLike,
    subsets: ArrayLike,
    *,
    learner: Literal["forest", "logistic"] = "forest",
    n_trees: int = 500,
    seed: int = 0,
    jobs: int = 1,
) -> np.ndarray:
    """Fit a model on each subset of the columns, and score the test rows with it.

    A subset's scores depend neither on the other subsets nor on `jobs`.

    Parameters
    ----------
    X_train : array_like of shape (n_train, n_features)
        Finite training values.
    y_train : array_like of shape (n_train,)
        Labels, 0 or 1.
    X_test : array_like of shape (n_test, n_features)
        Finite values to score.
    subsets : array_like of shape (n_subsets, subset_size)
        Column indices, one subset per row.
    learner : {"forest", "logistic"}
        "forest" returns the vote fraction of `ForestClassifier(n_trees, random_state=seed)`, equivalent to
        R's `randomForest`. "logistic" returns the probability of `glmnet`'s lasso at 0.01 x lambda_max.
    n_trees : int
        Number of trees in each forest.
    seed : int
        Seed of every random draw.
    jobs : int
        Number of threads.

    Returns
    -------
    numpy.ndarray of shape (n_subsets, n_test)
        Scores from 0 to 1.

    Raises
    ------
    InputError
        If the shapes disagree, a value in a used column is not finite, a label is not 0 or 1, a column
        index is out of range, or `learner`, `n_trees` or `jobs` is invalid.

    Examples
    --------
    >>> import numpy as np
    >>> from bvkit import score_subsets
    >>> X = np.array([[0.9, 0.1], [0.8, 0.3], [0.1, 0.3], [0.2, 0.1]]).repeat(5, axis=0)
    >>> y = np.repeat([0, 1], 10)
    >>> score_subsets(X, y, [[0.9, 0.1], [0.1, 0.1]], [[0]], n_trees=20).tolist()
    [[0.0, 1.0]]
    """
    if learner not in _LEARNERS:
        raise InputError(
            f"Unknown learner {learner!r} for subsets. {suggest_choice(str(learner), _LEARNERS)}"
        )
    for name, count in ("jobs", jobs), ("n_trees", n_trees):
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"`{name}` must be a positive integer; got {count!r}.")
    train_matrix, test_matrix = np.asarray(X_train), np.asarray(X_test)
    if train_matrix.ndim != 2 or test_matrix.shape[1:] != train_matrix.shape[1:]:
        raise InputError(
            "`X_train` and `X_test` must be matrices with the same columns; "
            f"got shapes {train_matrix.shape} and {test_matrix.shape}."
        )
    y = validate_labels(y_train, len(train_matrix))
    column_indices = _validate_subsets(subsets, train_matrix.shape[1])
    if not (len(column_indices) and len(test_matrix)):
        return np.empty((len(column_indices), len(test_matrix)))
    used_columns, compact_indices = np.unique(column_indices, return_inverse=True)
    column_indices = compact_indices.reshape(column_indices.shape)
    train_matrix = validate_matrix(train_matrix, "X_train", used_columns)
    test_matrix = validate_matrix(test_matrix, "X_test", used_columns)
    if learner == "forest":
        return score_forest_subsets(train_matrix, y, test_matrix, column_indices, n_trees, seed, jobs)
    score_batches = map_range_in_threads(
        lambda subset_range: score_logistic_subsets(
            train_matrix, y, test_matrix, column_indices[subset_range]
        ),
        range(len(column_indices)),
        jobs,
    )
    return np.concatenate(score_batches)


def _validate_subsets(subsets: ArrayLike, column_count: int) -> np.ndarray:
    requirement = (
        f"`subsets` must be a matrix of integers from 0 to {column_count - 1}, with one subset per row"
    )
    try:
        column_indices = np.asarray(subsets)
    except ValueError:
        raise InputError(f"{requirement}; its rows differ in length.") from None
    if column_indices.ndim != 2 or not column_indices.shape[1] or column_indices.dtype.kind not in "iu":
        raise InputError(f"{requirement}; got shape {column_indices.shape} and dtype {column_indices.dtype}.")
    if (is_out_of_range := (column_indices < 0) | (column_indices >= column_count)).any():
        subset, member = np.argwhere(is_out_of_range)[0]
        raise InputError(f"{requirement}; subset {subset} contains {column_indices[subset, member]}.")
    return column_indices
