"""Result types of the explanation analysis."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvkit.analyses.explain.settings import ExplainSettings
from bvkit.model.boundary import BoundaryMap
from bvkit.training.dataset import TOTAL, Dataset
from bvkit.training.pipeline import Pipeline

_MAX_NAMED_TAXA = 5


@dataclass(frozen=True, eq=False)
class BoundaryView:
    """A boundary map with the data required to render it."""

    boundary: BoundaryMap
    columns: tuple[int, int]
    """The columns of `Dataset.X` on the x and y axes."""
    repeat_classes: np.ndarray
    """Shape (repeats, points): each point's class in the maps of the first ten splits; -1 if held out."""


@dataclass(frozen=True, eq=False)
class PopulationBoundaries:
    """One population's boundary maps."""

    rows: np.ndarray
    calls: np.ndarray
    """The call for each of `rows` by the model fitted on all of them."""
    views: tuple[BoundaryView, ...]

    @property
    def selected_view(self) -> BoundaryView:
        return next(view for view in self.views if view.boundary.is_selected)


@dataclass(frozen=True, eq=False)
class ExplainResult:
    """Each population's key taxa, and the effect curves, maps and permutation importance of its model.

    This is `Result.analysis` of `bvkit.explain`.

    Attributes
    ----------
    dataset : Dataset
        The labelled samples that were analysed.
    settings : ExplainSettings
        The settings of the analysis.
    pipelines : dict of str to Pipeline
        The explained pipeline, by population.
    equivalent_pipelines : dict of str to tuple of Pipeline
        The pipelines over which the key taxa are averaged, by population; at most one per learner.
    split_counts : dict of str to int
        The number of train/test splits, by population.
    key_taxa_split_counts : dict of str to int
        The number of those splits that the key taxa and effect curves use, by population.
    skip_reasons : dict of str to str
        The reason for each population that has no model.
    boundaries : dict of str to PopulationBoundaries
        The boundary maps of each population that has at least one.
    tables : dict of str to pandas.DataFrame
        `key_taxa`, `shared_taxa`, `effect_curves`, `turning_points`, `boundaries`, `boundary_choice`,
        `permutation_importance` and `cluster_importance`.
    """

    dataset: Dataset
    settings: ExplainSettings
    pipelines: dict[str, Pipeline]
    equivalent_pipelines: dict[str, tuple[Pipeline, ...]]
    split_counts: dict[str, int]
    key_taxa_split_counts: dict[str, int]
    skip_reasons: dict[str, str]
    boundaries: dict[str, PopulationBoundaries]
    tables: dict[str, pd.DataFrame]

    def get_key_taxa(self, population: str = TOTAL) -> pd.DataFrame:
        """Return the rows of `key_taxa` that the report names for `population`: at most five, best first."""
        table = self.tables["key_taxa"]
        return table[(table["population"] == population) & table["is_key"]].head(_MAX_NAMED_TAXA)

    @property
    def maps(self) -> tuple[BoundaryMap, ...]:
        """All boundary maps, each fitted on all samples of its population."""
        return tuple(view.boundary for population in self.boundaries.values() for view in population.views)
