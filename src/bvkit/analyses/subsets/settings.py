"""Settings of `subsets`."""

from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge, Le

from bvkit.analyses.rank.settings import FoldSettings
from bvkit.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class SubsetSettings(FoldSettings):
    """The number and size of the feature subsets, and the pool that they are drawn from."""

    subsets: Annotated[int, Ge(10), Le(100_000)] | None = None
    """Random subsets to score in each fold: 300, 1,000 or 3,000, by effort."""
    subset_trees: Annotated[int, Ge(1), Le(20_000)] | None = None
    """Trees in each forest that scores a subset. If no tree count is set, 500 at full effort, else 100."""
    subset_size: Annotated[int, Ge(1), Le(25)] = 5
    """Features in each random subset and sliding window."""
    pool: Annotated[int, Ge(2), Le(500)] = 50
    """Draw the random subsets from this many top features of each ranking."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pool <= self.subset_size:
            raise InputError(
                f"`pool` ({self.pool}) must exceed `subset_size` ({self.subset_size}), or all subsets "
                "are identical."
            )

    @property
    def subset_count(self) -> int:
        """`subsets`, or the default for `effort`."""
        return self.subsets or self.select_by_effort(300, 1000, 3000)

    @property
    def subset_tree_count(self) -> int:
        """`subset_trees`, `trees` or the default for `effort`."""
        return self.subset_trees or self.trees or self.select_by_effort(100, 100, 500)

    def resolve_defaults(self) -> dict[str, Any]:
        defaults = {"subsets": self.subset_count, "subset_trees": self.subset_tree_count}
        return super().resolve_defaults() | defaults
