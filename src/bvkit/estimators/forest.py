"""The random forest as a scikit-learn estimator."""

from typing import Any

import numpy as np
from joblib import effective_n_jobs

from bvkit.estimators.base import BinaryClassifier
from bvkit.training.random_forest import ForestTrainer, MaxFeatures


class ForestClassifier(BinaryClassifier):
    """A binary random forest (Breiman 2001), equivalent to R's `randomForest(x, factor(y))`.

    Each tree is grown to purity on a bootstrap sample, with Gini splits at midpoints. Unlike in
    scikit-learn, a constant feature counts towards `max_features`, and each tree casts one hard vote.

    Parameters
    ----------
    n_trees : int
        R's `ntree`. The first k trees equal the forest with `n_trees=k`.
    max_features : {"sqrt", "log2"} or int
        Number of candidate features at each node: R's `mtry`.
    random_state : int, numpy.random.RandomState or None
        The seed. None uses NumPy's global state.
    n_jobs : int or None
        Number of threads; -1 uses all cores. Results do not depend on it.

    Attributes
    ----------
    forest_ : Forest
        The trees as flat arrays. Its `votes(X)` returns each tree's vote.
    gini_decrease_ : numpy.ndarray of shape (n_features,)
        R's MeanDecreaseGini.
    feature_importances_ : numpy.ndarray of shape (n_features,)
        `gini_decrease_`, normalised to sum to 1.

    Raises
    ------
    InputError
        From `fit`, if `y` does not have two classes, or `n_trees` or `max_features` is invalid.

    Examples
    --------
    >>> import numpy as np
    >>> from bvkit import ForestClassifier
    >>> X = np.array([[0.9, 0.1], [0.8, 0.3], [0.1, 0.3], [0.2, 0.1]]).repeat(5, axis=0)
    >>> y = np.repeat([0, 1], 10)
    >>> ForestClassifier(n_trees=20).fit(X, y).predict([[0.9, 0.1], [0.1, 0.3]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_trees: int = 500,
        *,
        max_features: MaxFeatures = "sqrt",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_trees = n_trees
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> ForestClassifier:
        """Grow the trees on the samples `X` with binary labels `y`, and return the estimator."""
        trainer = ForestTrainer(*self._validate_training_data(X, y))
        self.forest_ = trainer.grow(
            self.n_trees, self.max_features, self._resolve_seed(), effective_n_jobs(self.n_jobs)
        )
        self.gini_decrease_ = self.forest_.compute_gini_decrease()
        self.feature_importances_ = self.gini_decrease_ / (self.gini_decrease_.sum() or 1.0)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's fraction of the votes, with columns in the order of `classes_`."""
        X = self._validate_test_data(X)
        vote_fraction = self.forest_.predict_probability(X)
        return np.column_stack([1 - vote_fraction, vote_fraction])

    def predict(self, X: Any) -> np.ndarray:
        """Return the majority class, or `classes_[0]` for a tie."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]
