"""Settings for hyperparameter tuning and threshold selection."""

from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge, Gt, Le

from bvkit.core.errors import InputError
from bvkit.core.settings.base import FitSettings

Target = Annotated[float, Gt(0), Le(1)]


@dataclass(frozen=True, kw_only=True)
class LearningSettings(FitSettings):
    """The tuning budget and the threshold target."""

    trials: Annotated[int, Ge(0), Le(1000)] | None = None
    """Tuning trials per learner; 0 disables tuning. By default 0, or 50 at full effort."""
    target_sensitivity: Target | None = None
    """Choose the threshold for this sensitivity. By default it maximises balanced accuracy."""
    target_specificity: Target | None = None
    """Choose the threshold for this specificity."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target_sensitivity is not None and self.target_specificity is not None:
            raise InputError("Set `target_sensitivity` or `target_specificity`, not both.")

    @property
    def trial_count(self) -> int:
        """`trials`, or the default for `effort`."""
        return self.select_by_effort(0, 0, 50) if self.trials is None else self.trials

    @property
    def fixed_threshold(self) -> float | None:
        """The decision threshold, or None to fit it. Only a paper's reproduction overrides this."""
        return None

    @property
    def selects_best_trial(self) -> bool:
        """Whether the best trial replaces the defaults at any gain. Only a reproduction overrides this."""
        return False

    def resolve_defaults(self) -> dict[str, Any]:
        return super().resolve_defaults() | {"trials": self.trial_count}
