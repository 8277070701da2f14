"""The registry of learners. Loaders import lazily, because scikit-learn and XGBoost are slow to import."""

from collections.abc import Callable
from typing import NamedTuple

from bvkit.training.learners.base import Learner

type LearnerLoader = Callable[[], type[Learner]]


class LearnerRegistration(NamedTuple):
    """A learner's name in reports, and the function that imports its class."""

    display_name: str
    load_class: LearnerLoader


LEARNER_REGISTRY: dict[str, LearnerRegistration] = {}
"""Keyed by the value of the `model` setting. Registration order is the default order in comparisons."""


def register_learner(name: str, display_name: str) -> Callable[[LearnerLoader], LearnerLoader]:
    """Return a decorator that registers a loader as the learner `name`."""

    def register_loader(loader: LearnerLoader) -> LearnerLoader:
        LEARNER_REGISTRY[name] = LearnerRegistration(display_name, loader)
        return loader

    return register_loader


def get_learner_display_name(name: str) -> str:
    """Return the learner's name in reports, or `name` itself for a user-supplied estimator."""
    return LEARNER_REGISTRY[name].display_name if name in LEARNER_REGISTRY else name


@register_learner("logistic", "logistic regression")
def _load_logistic() -> type[Learner]:
    from bvkit.training.learners.logistic import LogisticLearner

    return LogisticLearner


@register_learner("forest", "random forest")
def _load_forest() -> type[Learner]:
    from bvkit.training.learners.forest import ForestLearner

    return ForestLearner


@register_learner("svm", "SVM")
def _load_svm() -> type[Learner]:
    from bvkit.training.learners.svm import SvmLearner

    return SvmLearner


@register_learner("mlp", "MLP")
def _load_mlp() -> type[Learner]:
    from bvkit.training.learners.mlp import MlpLearner

    return MlpLearner


@register_learner("xgboost", "XGBoost")
def _load_xgboost() -> type[Learner]:
    from bvkit.training.learners.boosting import BoostingLearner

    return BoostingLearner
