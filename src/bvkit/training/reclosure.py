"""Change one taxon's relative abundance and re-close the composition.

The other taxa are rescaled by a common factor, which preserves their ratios and the total. This is the
intervention of compositional feature dependence (Huang et al. 2023, PLoS Comput Biol 19:e1011240).
"""

from collections.abc import Callable, Sequence

import numpy as np

type ProbabilityFunction = Callable[[np.ndarray], np.ndarray]
"""Maps rows of `Dataset.X` to probabilities."""

_BATCH_CELL_COUNT = 1 << 20
_MIN_REMAINDER = 1e-9


def substitute_and_reclose(
    X: np.ndarray, columns: np.ndarray, values: np.ndarray, is_taxon: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    """Return a copy of `X` in which row i has `values[i]` in `columns[i]`. A covariate is only substituted.

    A row that consists of that taxon alone takes the ratios of the other taxa from the row `reference`.
    """
    result, rows = X.copy(), np.arange(len(X))
    taxa = result[:, : is_taxon.sum()]
    is_reclosed = is_taxon[columns]
    is_pure = is_reclosed & (1 - X[rows, columns] < _MIN_REMAINDER)
    taxa[is_pure] = reference[is_taxon]
    remainder = np.maximum(1 - result[rows, columns], _MIN_REMAINDER)
    taxa *= np.where(is_reclosed, (1 - values) / remainder, 1)[:, None]
    result[rows, columns] = values
    return result


def predict_reclosed(
    models: Sequence[ProbabilityFunction],
    X: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    is_taxon: np.ndarray,
    reference: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Score the rows of `X` unchanged, and after each substitution of `values` (columns, rows, draws).

    Return the probabilities, with shapes (models, rows) and (models, columns, rows, draws).
    """
    baseline = np.array([predict(X) for predict in models])
    probabilities = np.broadcast_to(baseline[:, None, :, None], (len(models), *values.shape)).copy()
    # The variants of a row are adjacent, so that they share most of their paths through a forest.
    changed_indices = np.argwhere(values.swapaxes(0, 1) != X[:, columns, None])
    batch_size = max(_BATCH_CELL_COUNT // X.shape[1], 1)
    for start in range(0, len(changed_indices), batch_size):
        row, column, draw = changed_indices[start : start + batch_size].T
        batch = substitute_and_reclose(
            X[row], columns[column], values[column, row, draw], is_taxon, reference
        )
        probabilities[:, column, row, draw] = [predict(batch) for predict in models]
    return baseline, probabilities


def draw_marginal_values(
    training_values: np.ndarray, row_count: int, draw_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample each column of `training_values` for `row_count` rows, with shape (columns, rows, draws).

    Each row gets one draw from each of `draw_count` equally probable strata, which reduces the variance.
    """
    sorted_values = np.sort(training_values, axis=0).T
    offsets = rng.random((len(sorted_values), row_count, 1))
    indices = ((np.arange(draw_count) + offsets) * len(training_values) / draw_count).astype(int)
    return sorted_values[np.arange(len(sorted_values))[:, None, None], indices]
