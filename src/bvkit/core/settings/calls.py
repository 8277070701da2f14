"""Settings of calls: the quality checks, the background correction and the threshold."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Lt

from bvkit.core.settings.base import Settings


@dataclass(frozen=True, kw_only=True)
class CallSettings(Settings):
    """How a stored model calls each sample."""

    threshold: Annotated[float, Gt(0), Lt(1)] | None = None
    """Probability of BV from which a call is positive. By default, the model's threshold."""
    min_reads: Annotated[int, Ge(0)] = 100
    """Samples with fewer reads get no call."""
    min_load: Annotated[float, Ge(0)] = 1000
    """qPCR samples with fewer bacterial copies, or a tenth as many of the panel's targets, get no call."""
    check_habitat: bool = True
    """Give no call to samples that are clearly not vaginal, such as stool."""
    correct_background: bool = True
    """Subtract reads that are spread over all samples of a batch, if the model was trained for it."""
    assay: bool | None = None
    """Read the table as copies per assay target. By default, true for copies or a list of the targets."""
    same_ids: bool = False
    """Assume that IDs such as ASV1 denote the same features as in training, as within one pipeline run."""
