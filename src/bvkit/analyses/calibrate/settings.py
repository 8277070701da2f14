"""Settings of `calibrate`."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge

from bvkit.core.settings.calls import CallSettings


@dataclass(frozen=True, kw_only=True)
class CalibrateSettings(CallSettings):
    """The calibration of a stored model."""

    seed: Annotated[int, Ge(0)] = 0
    """Seed of the cross-validation. The calibration itself is not random."""
    allow_other_outcome: bool = False
    """Adapt a model of another outcome to that of the labels, which is otherwise an error."""
