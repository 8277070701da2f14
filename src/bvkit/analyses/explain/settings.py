"""Settings of `explain`."""

import re
from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Le, Lt

from bvkit.analyses.compare.settings import CompareSettings
from bvkit.core.errors import InputError

MAX_PAIRS = 100


@dataclass(frozen=True, kw_only=True)
class ExplainSettings(CompareSettings):
    """The comparison that selects the models, the importance measures, and the taxon pairs to map."""

    shuffles: Annotated[int, Ge(1), Le(1000)] = 10
    """Permutations of each taxon in each test set."""
    cluster_correlation: Annotated[float, Gt(0), Lt(1)] = 0.5
    """Also permute taxa as a cluster if their mean absolute rank correlation is at least this."""
    map_taxa: Annotated[int, Ge(1), Le(10)] = 4
    """Number of top protective taxa, and of top dysbiotic taxa, to map against each other."""
    protective: tuple[str, ...] = ()
    """Taxa for the x axis of the maps. By default, the key taxa that lower the probability."""
    dysbiotic: tuple[str, ...] = ()
    """Taxa for the y axis of the maps. By default, the key taxa that raise the probability."""
    pair: tuple[str, ...] = ()
    """Pairs to map instead of the top ones, each as 'Lactobacillus iners vs Gardnerella'."""

    def __post_init__(self) -> None:
        super().__post_init__()
        count = len(self.named_pairs)
        if self.uses_all_side_pairs:
            count += (len(self.protective) or self.map_taxa) * (len(self.dysbiotic) or self.map_taxa)
        if count > MAX_PAIRS:
            raise InputError(
                f"`pair`, `protective` and `dysbiotic` request {count:,} maps per population; the "
                f"limit is {MAX_PAIRS}. Name fewer taxa."
            )

    @property
    def uses_all_side_pairs(self) -> bool:
        """Whether every protective taxon is mapped against every dysbiotic one."""
        return bool(self.protective or self.dysbiotic or not self.pair)

    @property
    def named_pairs(self) -> list[tuple[str, str]]:
        """The two names of each `pair`."""
        pairs = []
        for text in self.pair:
            names = [name.strip() for name in re.split(r"\svs\.?\s", text, flags=re.IGNORECASE)]
            if len(names) != 2 or not all(names):
                raise InputError(
                    f"`pair={text!r}` does not name two taxa. Put 'vs' between them, as in "
                    "`pair='Lactobacillus iners vs Gardnerella'`."
                )
            pairs.append((names[0], names[1]))
        return pairs
