"""The learner interface and its input types."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from bvkit.core.seeds import create_generator
from bvkit.evaluation.splits import Split, split_k_fold
from bvkit.model.preprocess import take_columns
from bvkit.training.array_validation import has_both_classes

Hyperparameters = dict[str, Any]
"""A learner's hyperparameters, as JSON-serialisable values."""

PruningCallback = Callable[[np.ndarray], bool]
"""Takes a partly trained model's validation probabilities, and returns whether to prune the trial."""

FOLD_COUNT = 5


class Range(NamedTuple):
    """The closed interval from `low` to `high`; integer-valued if both are `int`."""

    low: float
    high: float
    log: bool = False
    """Sample uniformly in log(x), or in log(1 + x) if `low` is 0."""


SearchSpace = dict[str, Range | list[Any]]


@dataclass(frozen=True, eq=False)
class SampleSet:
    """Preprocessed samples, restricted to the selected columns."""

    Z: np.ndarray
    y: np.ndarray
    subject_ids: np.ndarray
    is_taxon: np.ndarray

    def take(self, row_indices: np.ndarray) -> SampleSet:
        return SampleSet(
            self.Z[row_indices], self.y[row_indices], self.subject_ids[row_indices], self.is_taxon
        )

    def select_columns(self, columns: np.ndarray) -> SampleSet:
        return SampleSet(take_columns(self.Z, columns), self.y, self.subject_ids, self.is_taxon[columns])

    def split_folds(self, seed: int) -> list[Split]:
        """Split into folds grouped by subject, omitting any whose training rows lack a class."""
        splits = split_k_fold(self.y, self.subject_ids, FOLD_COUNT, create_generator(seed, "folds"))
        return [split for split in splits if has_both_classes(self.y[split.train])]


class FittedLearner(Protocol):
    """A fitted learner: a `Scorer`, or an object whose `to_scorer()` returns one."""

    def predict_probability(self, Z: np.ndarray) -> np.ndarray: ...


class Learner(ABC):
    """One model type bound to one set of training samples. It caches work that its fits share."""

    defaults: ClassVar[Hyperparameters] = {}
    """The default hyperparameters, which are also the first trial."""
    search_space: ClassVar[SearchSpace] = {}
    uses_tpe: ClassVar[bool] = True
    """Whether TPE samples the trials. Random sampling suffices for a small search space."""
    is_calibrated: ClassVar[bool] = True
    """Whether the probabilities are calibrated, so that the prevalence is a valid threshold."""

    def __init__(self, samples: SampleSet, seed: int) -> None:
        self.samples = samples
        self.seed = seed

    @abstractmethod
    def fit(self, params: Hyperparameters) -> FittedLearner:
        """Fit on all training samples."""

    def get_effective_params(self, params: Hyperparameters) -> Hyperparameters:
        """Return the hyperparameters that affect the fit. Trials that agree on them run once."""
        return params

    def run_trial(self, params: Hyperparameters, Z: np.ndarray, should_prune: PruningCallback) -> np.ndarray:
        """Return probabilities for the validation rows `Z`, which must be the same in every call."""
        return self.fit(params).predict_probability(Z)
