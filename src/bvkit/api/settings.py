"""Settings of `run` and `demo`."""

from dataclasses import dataclass

from bvkit.analyses.describe.settings import TimeCourseSettings
from bvkit.analyses.registry import ANALYSES
from bvkit.core.settings.base import Effort, RunSettings


@dataclass(frozen=True, kw_only=True)
class FullAnalysisSettings(
    TimeCourseSettings,
    *(analysis.settings_type for analysis in reversed(ANALYSES)),  # type: ignore[misc]
):
    """The settings of every registered analysis, and of the time courses."""


@dataclass(frozen=True, kw_only=True)
class DemoSettings(RunSettings):
    """The options of the `demo` command."""

    effort: Effort = "quick"
    """Preset for the numbers of folds, repeats and tuning trials."""
