"""Settings of `select`."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge

from bvkit.core.settings.base import Count
from bvkit.core.settings.calls import CallSettings


@dataclass(frozen=True, kw_only=True)
class SelectSettings(CallSettings):
    """The size and seed of the selection."""

    count: Count = 40
    """Number of samples to select. 20 to 80 are enough for calibration."""
    seed: Annotated[int, Ge(0)] = 0
    """Seed of the random selection."""
