"""The quality data of qPCR samples, which is recorded when a plate is read and used when it is called."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

type FlagKind = Literal["not measured", "contamination", "replicates", "standard curve"]


class TargetFlag(NamedTuple):
    """A problem with one target in one sample, and the range of copies that is consistent with it."""

    kind: FlagKind
    """The prefix of the sample's warning or `reason`."""
    target: str
    min_copies: float
    max_copies: float


@dataclass(frozen=True, eq=False)
class PlateQuality:
    """Per-sample quality data, in the table's row order."""

    total_load: np.ndarray
    """Copies of the total-bacteria target; 0 if it was not measured or is explained by contamination."""
    is_control: np.ndarray
    """Whether the sample's name is that of a no-template control."""
    flags: tuple[tuple[TargetFlag, ...], ...]
    warnings: tuple[str, ...]
    """Sentences about whole plates."""

    def take(self, rows: np.ndarray) -> PlateQuality:
        """Return the data of the samples at the indices `rows`."""
        flags = tuple(self.flags[row] for row in rows)
        return replace(self, total_load=self.total_load[rows], is_control=self.is_control[rows], flags=flags)
