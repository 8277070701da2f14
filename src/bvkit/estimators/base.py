"""Base classes of the scikit-learn estimators: binary label validation and seed handling."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import ClassifierTags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bvkit.core.errors import InputError


class BinaryEstimator(BaseEstimator):
    """An estimator for binary labels. `classes_[1]` is the positive class."""

    random_state: Any

    def _validate_training_data(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Set `classes_`, and return the validated `X` with `y` encoded as 0 and 1."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        if self.classes_.size != 2:
            class_count = self.classes_.size
            raise InputError(f"Only binary classification is supported. `y` has {class_count} class(es).")
        return X, y

    def _validate_test_data(self, X: Any) -> np.ndarray:
        """Check that the estimator is fitted, and return the validated `X`."""
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _resolve_seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def validate_groups(groups: Any, y: np.ndarray) -> np.ndarray:
    """Return one subject ID per sample. If `groups` is None, each sample is its own subject."""
    subject_ids = np.arange(y.size) if groups is None else np.asarray(groups)
    if subject_ids.shape != y.shape:
        raise InputError(
            f"`groups` must have shape {y.shape}, one value per sample; got {subject_ids.shape}."
        )
    return subject_ids


class BinaryClassifier(ClassifierMixin, BinaryEstimator):
    """A classifier for binary labels."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
