"""Settings of `describe`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt

from bvkit.core.errors import InputError
from bvkit.core.settings.base import RunSettings
from bvkit.core.settings.calls import CallSettings


@dataclass(frozen=True, kw_only=True)
class TimeCourseSettings(RunSettings):
    """How times are read, and how episodes and endpoints are defined. Durations are in the unit of time."""

    min_clearance: Annotated[float, Ge(0)] = 0.0
    """Time that consecutive negative calls must span to end an episode."""
    min_episode: Annotated[float, Ge(0)] = 0.0
    """Time that consecutive positive calls must span to start a new episode."""
    max_gap: Annotated[float, Gt(0)] | None = None
    """Censor follow-up where a subject's consecutive calls are further apart than this. By default, never."""
    clearance_by: tuple[float, ...] = ()
    """Time since a subject's first sample by which clearance is reported. Repeat it for more times."""
    visit_order: tuple[str, ...] = ()
    """The names of the visits, from first to last, if the time column does not show their order."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read a date such as 01/02/2024."""
    plot_subject: tuple[str, ...] = ()
    """Subject whose composition over time is plotted. By default all are, up to a limit."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(time >= 0 for time in self.clearance_by):
            raise InputError(f"`clearance_by` must be at least 0, got {self.clearance_by}.")


@dataclass(frozen=True, kw_only=True)
class DescribeSettings(TimeCourseSettings, CallSettings):
    """The quality checks of the calls, and the time courses."""
