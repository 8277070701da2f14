"""Row-wise transformations applied between a model's inputs and its scorer."""

from dataclasses import dataclass

import numpy as np

from bvkit.model.checks import require, require_finite_array, require_index_array
from bvkit.model.preprocess import Preprocess


@dataclass(frozen=True, eq=False)
class Select:
    """Select `columns`, in the given order."""

    columns: np.ndarray

    def apply(self, X: np.ndarray) -> np.ndarray:
        return np.take(X, self.columns, axis=1)


@dataclass(frozen=True, eq=False)
class Log:
    """ln(x + pseudocount)."""

    pseudocount: float

    def apply(self, X: np.ndarray) -> np.ndarray:
        return np.log(X + self.pseudocount)


@dataclass(frozen=True, eq=False)
class Combine:
    """X @ weights: linear combinations of the columns, which are log ratios after `Log`."""

    weights: np.ndarray

    def apply(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights


@dataclass(frozen=True, eq=False)
class Saturate:
    """Replace each column x with one column x / (x + h) per value h of `half_saturations`."""

    half_saturations: tuple[float, ...]

    def apply(self, X: np.ndarray) -> np.ndarray:
        values = np.repeat(X, len(self.half_saturations), axis=1)
        return values / (values + np.tile(self.half_saturations, X.shape[1]))


Step = Preprocess | Select | Log | Combine | Saturate
_MAX_SATURATE_COLUMNS = 10_000


def count_output_columns(step: Step, column_count: int) -> int:
    """Return the output width of `step` for `column_count` inputs, or raise `MalformedModelError`."""
    if isinstance(step, Log):
        require(step.pseudocount > 0, f"log.pseudo must be positive, got {step.pseudocount}")
        return column_count
    if isinstance(step, Saturate):
        output_count = column_count * len(step.half_saturations)
        require(
            all(value > 0 for value in step.half_saturations), "saturate.half_saturations must be positive"
        )
        require(
            output_count <= _MAX_SATURATE_COLUMNS,
            f"saturate must output at most {_MAX_SATURATE_COLUMNS:,} columns, got {output_count:,}",
        )
        return output_count
    if isinstance(step, Combine):
        require_finite_array("combine.weights", step.weights, column_count, None)
        return step.weights.shape[1]
    require_index_array("step columns", step.columns, None, 0, column_count)
    if isinstance(step, Preprocess):
        require_finite_array("preprocess.fill", step.fill, step.columns.size)
        require_finite_array("preprocess.is_taxon", step.is_taxon, step.columns.size)
        require(step.is_taxon.dtype == bool, f"preprocess.is_taxon must be bool, got {step.is_taxon.dtype}")
    return step.columns.size
