"""The model comparison of Celeste et al. 2026, as settings that do not depend on bvkit's defaults."""

from dataclasses import dataclass

from bvkit.analyses.compare.settings import CompareSettings
from bvkit.core.settings.base import RunSettings, project_settings

THRESHOLD = 0.5
_MODELS = ("logistic", "forest", "svm", "mlp", "xgboost")
# The authors' correlation filter is signed, so it selects no protective taxon.
_SELECTORS = ("none", "ftest", "ttest", "pbcorr_signed", "pbsig", "gini")
_TRIAL_COUNT = 50  # The paper gives no count.


@dataclass(frozen=True, kw_only=True)
class PublishedSettings(CompareSettings):
    """A threshold of 0.5, the best trial of each search, and the pipeline with the highest mean score."""

    @property
    def fixed_threshold(self) -> float:
        return THRESHOLD

    @property
    def selects_best_trial(self) -> bool:
        return True

    @property
    def penalizes_variance(self) -> bool:
        return False


def build_published_settings(settings: RunSettings) -> PublishedSettings:
    """Return 30 pipelines on ten 25% hold-outs; at quick effort, untuned on three.

    Tests reduce the grid by passing a `CompareSettings` with `models` and `repeats`.
    """
    requested = project_settings(CompareSettings, settings)
    return project_settings(
        PublishedSettings,
        settings,
        models=requested.models or _MODELS,
        selectors=_SELECTORS,
        scheme="holdout",
        test_share=0.25,
        repeats=requested.repeats or settings.select_by_effort(3, 10, 10),
        trials=settings.select_by_effort(0, _TRIAL_COUNT, _TRIAL_COUNT),
        winner="highest",
    )
