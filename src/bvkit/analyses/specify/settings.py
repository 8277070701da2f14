"""Settings of `specify`."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le, Lt

from bvkit.core.settings.base import Settings

Rate = Annotated[float, Ge(0.5), Lt(1)]


@dataclass(frozen=True, kw_only=True)
class SpecifySettings(Settings):
    """The assumptions of the confirmation study."""

    sensitivity: Rate = 0.9
    """The sensitivity that the assay is expected to have."""
    specificity: Rate = 0.9
    """The specificity that the assay is expected to have."""
    margin: Annotated[float, Ge(0.01), Le(0.4)] = 0.1
    """The study must show that each is less than this far below its expected value."""
    prevalence: Annotated[float, Ge(0.001), Le(0.999)] = 0.3
    """The expected fraction of positive subjects in the study."""
