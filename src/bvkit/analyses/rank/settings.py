"""Settings of `rank`."""

from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge, Le

from bvkit.core.errors import InputError
from bvkit.core.settings.base import FitSettings
from bvkit.core.settings.relief import ReliefSettings, TopSettings


@dataclass(frozen=True, kw_only=True)
class FoldSettings(TopSettings, FitSettings):
    """The cross-validation settings that `rank` and `subsets` share."""

    folds: Annotated[int, Ge(2), Le(100)] | None = None
    """Folds for rankings and subsets: 5 at quick effort, else 10. Fewer if a class has fewer subjects."""
    trees: Annotated[int, Ge(1), Le(20_000)] | None = None
    """Trees in each forest that ranks features: 100 at quick effort, else 500. Also sets those of subsets."""

    @property
    def fold_count(self) -> int:
        """`folds`, or the default for `effort`."""
        return self.folds or self.select_by_effort(5, 10, 10)

    @property
    def tree_count(self) -> int:
        """`trees`, or the default for `effort`."""
        return self.trees or self.select_by_effort(100, 500, 500)

    def resolve_defaults(self) -> dict[str, Any]:
        return super().resolve_defaults() | {"folds": self.fold_count, "trees": self.tree_count}


@dataclass(frozen=True, kw_only=True)
class RankSettings(ReliefSettings, FoldSettings):
    """The ranking methods and their repeats."""

    rankings: tuple[str, ...] = ("forest", "logistic", "relieff", "relief", "entropy", "auc", "pearson")
    """Rankings to compute. Also available: logistic_stability, relieff_equal_k, relief_all, gini, ftest."""
    rank_repeats: Annotated[int, Ge(1), Le(100)] | None = None
    """Repeats of the rankings' cross-validation. By effort: 1, 3 or 10."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.rankings:
            raise InputError("`rankings` is empty. Name a ranking, such as forest, or omit the option.")

    @property
    def rank_repeat_count(self) -> int:
        """`rank_repeats`, or the default for `effort`."""
        return self.rank_repeats or self.select_by_effort(1, 3, 10)

    def resolve_defaults(self) -> dict[str, Any]:
        return super().resolve_defaults() | {"rank_repeats": self.rank_repeat_count}
