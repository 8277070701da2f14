"""Settings of `predict`."""

from dataclasses import dataclass

from bvkit.core.settings.calls import CallSettings


@dataclass(frozen=True, kw_only=True)
class PredictSettings(CallSettings):
    """The quality checks, and the boundary map to report."""

    boundary: str | None = None
    """Stored boundary map to report, as TAXON,TAXON. By default, the pair selected in training."""
    boundary_population: str = "Total"
    """Training population whose boundary map is reported."""
