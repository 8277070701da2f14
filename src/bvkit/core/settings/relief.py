"""Settings that `rank` and `FeatureSelector` share."""

from dataclasses import dataclass
from typing import Literal

from bvkit.core.settings.base import Count, Settings


@dataclass(frozen=True, kw_only=True)
class TopSettings(Settings):
    """The length of a ranking's top list."""

    top: Count = 15
    """Number of features in the top list of a ranking."""


@dataclass(frozen=True, kw_only=True)
class ReliefSettings(TopSettings):
    """Parameters of the Relief ranking."""

    relief_neighbours: Count = 5
    """Nearest neighbours per class in the relief ranking."""
    relief_distance: Literal["squared", "manhattan"] = "squared"
    """Distance between samples in the relief ranking."""
