"""Settings of `panel`."""

from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge, Le

from bvkit.core.errors import InputError
from bvkit.core.settings.learning import LearningSettings


@dataclass(frozen=True, kw_only=True)
class PanelSettings(LearningSettings):
    """The constraints and cross-validation of the panel search."""

    panel_margin: Annotated[float, Ge(0), Le(0.5)] = 0.02
    """Acceptable loss of balanced accuracy relative to the model on all taxa."""
    panel_max: Annotated[int, Ge(2), Le(25)] = 10
    """Maximum number of taxa in the panel."""
    panel_include: tuple[str, ...] = ()
    """Taxa that every panel must contain."""
    panel_exclude: tuple[str, ...] = ()
    """Taxa that no panel may contain, such as those without a primer."""
    panel_targets: tuple[str, ...] = ()
    """Select only among these taxa, or among the targets of this assay table."""
    panel_repeats: Annotated[int, Ge(1), Le(100)] | None = None
    """Repeats of the panel's cross-validation. By effort: 1, 3 or 10."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (count := len(set(self.panel_include))) > self.panel_max:
            raise InputError(
                f"`panel_include` names {count} taxa, but `panel_max` is {self.panel_max}. "
                "Name fewer taxa, or increase the maximum."
            )

    @property
    def panel_repeat_count(self) -> int:
        """`panel_repeats`, or the default for `effort`."""
        return self.panel_repeats or self.select_by_effort(1, 3, 10)

    def resolve_defaults(self) -> dict[str, Any]:
        return super().resolve_defaults() | {"panel_repeats": self.panel_repeat_count}
