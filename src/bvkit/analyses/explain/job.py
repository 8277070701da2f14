"""The read-only inputs shared by all explanation tasks."""

from dataclasses import dataclass, field

import numpy as np

from bvkit.analyses.compare.result import FitSpecification
from bvkit.analyses.explain.pairs import PairRequest
from bvkit.analyses.explain.settings import ExplainSettings
from bvkit.training.dataset import Dataset
from bvkit.training.feature_substitution import Predictor
from bvkit.training.pipeline import FittedPipeline

type SplitKey = tuple[str, int]
"""A population name and a split index."""


@dataclass(frozen=True, eq=False)
class ExplainJob:
    """The dataset, settings and per-split fit specifications of each population's best pipeline."""

    dataset: Dataset
    settings: ExplainSettings
    pair_request: PairRequest
    population_rows: dict[str, np.ndarray]
    fit_specifications: dict[SplitKey, FitSpecification]
    equivalent_specifications: dict[SplitKey, list[FitSpecification]] = field(default_factory=dict)
    """For the splits that key taxa and effect curves use, the fit of each equivalent pipeline."""

    def locate_split(self, key: SplitKey) -> tuple[np.ndarray, np.ndarray]:
        """Return a split's training and test samples as indices into its population's rows."""
        rows, (train, test) = self.population_rows[key[0]], self.fit_specifications[key].split
        return np.searchsorted(rows, train), np.searchsorted(rows, test)


def get_predictor(fitted: FittedPipeline) -> Predictor:
    """Return the array scorer, which has fast substitution paths, or a callable for a user's estimator."""
    return fitted.to_scorer() if fitted.pipeline.estimator is None else fitted.predict_transformed
