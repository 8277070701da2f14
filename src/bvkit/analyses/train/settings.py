"""Settings of `train`."""

from dataclasses import dataclass

from bvkit.core.settings.learning import LearningSettings


@dataclass(frozen=True, kw_only=True)
class TrainSettings(LearningSettings):
    """The pipeline to fit."""

    model: str = "forest"
    """Learner: logistic, forest, svm, mlp or xgboost."""
    selector: str = "none"
    """Feature selector applied before the learner, such as ftest or gini."""
