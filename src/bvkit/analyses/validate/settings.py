"""Settings of `validate`."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Gt, Lt

from bvkit.core.settings.base import RunSettings
from bvkit.core.settings.calls import CallSettings


@dataclass(frozen=True, kw_only=True)
class ValidateSettings(CallSettings, RunSettings):
    """The evaluation of a stored model."""

    prevalence: Annotated[float, Gt(0), Lt(1)] | None = None
    """Prevalence at which predictive values are reported. By default, the prevalence in the data."""
    cst: str | None = None
    """Metadata column of community state types. By default VALENCIA assigns them."""
    allow_other_outcome: bool = False
    """Evaluate a model whose outcome differs from that of the labels, which is otherwise an error."""
