"""The feature selectors as a scikit-learn transformer."""

from typing import Any, Literal

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from bvkit.core.settings.base import build_settings
from bvkit.core.settings.relief import ReliefSettings
from bvkit.estimators.base import BinaryEstimator, validate_groups
from bvkit.training.rankings import RankingOptions
from bvkit.training.selectors import DEFAULT_TOP_COUNT, select_features


class FeatureSelector(SelectorMixin, BinaryEstimator):
    """Any of bvkit's feature selectors, as a scikit-learn transformer.

    Parameters
    ----------
    method : str
        A selector with a fixed criterion: "ttest", "pbsig", "pbcorr", "pbcorr_signed" or "gini". Or a
        ranking: "ftest", "pearson", "auc", "forest", "entropy", "logistic", "logistic_stability",
        "relieff", "relieff_equal_k", "relief" or "relief_all".
    top : int
        Maximum number of features selected from a ranking.
    n_trees : int
        Number of trees for "forest".
    relief_neighbours : int
        Nearest neighbours per class for "relief".
    relief_distance : {"squared", "manhattan"}
        Distance between samples for "relief".
    random_state : int, numpy.random.RandomState or None
        Seed of the trees, folds and tie-breaking.

    Attributes
    ----------
    scores_ : numpy.ndarray of shape (n_features,)
        The score of each feature.
    support_ : numpy.ndarray of shape (n_features,)
        Boolean mask of the selected features.

    Raises
    ------
    InputError
        From `fit`, if `y` does not have two classes, `groups` does not match `y`, or a parameter is
        invalid.

    Examples
    --------
    >>> import numpy as np
    >>> from bvkit import FeatureSelector
    >>> X = np.array([[0.9, 0.1], [0.8, 0.3], [0.1, 0.3], [0.2, 0.1]]).repeat(5, axis=0)
    >>> y = np.repeat([0, 1], 10)
    >>> FeatureSelector("ftest", top=1).fit(X, y).get_support().tolist()
    [True, False]
    """

    def __init__(
        self,
        method: str = "ftest",
        *,
        top: int = DEFAULT_TOP_COUNT,
        n_trees: int = 500,
        relief_neighbours: int = 5,
        relief_distance: Literal["squared", "manhattan"] = "squared",
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.top = top
        self.n_trees = n_trees
        self.relief_neighbours = relief_neighbours
        self.relief_distance = relief_distance
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> FeatureSelector:
        """Select features and return the estimator. `groups` gives subject IDs for splits and resamples."""
        settings = build_settings(
            ReliefSettings,
            {name: getattr(self, name) for name in ("top", "relief_neighbours", "relief_distance")},
        )
        X, y = self._validate_training_data(X, y)
        options = RankingOptions(self.n_trees, settings.relief_neighbours, settings.relief_distance)
        selection = select_features(
            self.method,
            X,
            y,
            validate_groups(groups, y),
            self._resolve_seed(),
            top_count=settings.top,
            options=options,
        )
        self.scores_, self.support_ = selection.scores, np.isin(np.arange(X.shape[1]), selection.columns)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_
