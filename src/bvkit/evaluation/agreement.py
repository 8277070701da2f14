"""Agreement between predicted and observed Nugent categories."""

import numpy as np
from scipy import sparse

from bvkit.evaluation.intervals import DRAW_COUNT, Estimate

AGREEMENT_METRICS = (
    *("weighted_kappa", "linear_kappa", "mean_recall"),
    *("recall_normal", "recall_intermediate", "recall_bv"),
)
_CATEGORY_COUNT = 3
_DISTANCES = np.abs(np.subtract.outer(range(_CATEGORY_COUNT), range(_CATEGORY_COUNT)))


def estimate_agreement(
    observed: np.ndarray,
    predicted: np.ndarray,
    subject_ids: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, Estimate]:
    """Estimate `AGREEMENT_METRICS` from category indices, by the subject bootstrap of `intervals`.

    A `predicted` value of -1 is a no-call, which counts as a uniform guess. `weighted_kappa` has quadratic
    weights (Cohen 1968; R: `irr::kappa2(weight = "squared")`).
    """
    guesses = np.where(predicted[:, None] < 0, 1 / _CATEGORY_COUNT, np.eye(_CATEGORY_COUNT)[predicted])
    cells = np.eye(_CATEGORY_COUNT)[observed][:, :, None] * guesses[:, None, :]
    subject_indices = np.unique(subject_ids, return_inverse=True)[1]
    aggregation = sparse.csr_array((weights, (subject_indices, np.arange(weights.size))))
    subject_tables = aggregation @ cells.reshape(weights.size, -1)
    # The exponential weights of subjects with equal tables sum to one gamma variate.
    tables, counts = np.unique(subject_tables, axis=0, return_counts=True)
    shape = (-1, _CATEGORY_COUNT, _CATEGORY_COUNT)
    total = (counts @ tables).reshape(shape)
    draws = (rng.standard_gamma(counts, (DRAW_COUNT, counts.size)) @ tables).reshape(shape)
    # The prior adds one pseudo-subject of typical weight to each observed category.
    row_weights = subject_tables.reshape(shape).sum(axis=2)
    typical_weights = (row_weights**2).sum(axis=0) / np.maximum(row_weights.sum(axis=0), 1e-12)
    prior = rng.standard_gamma(np.where(_DISTANCES, 0.25, 0.5), draws.shape) * typical_weights[:, None]
    values, *draw_sets = map(_compute_agreement, (total, draws, draws + prior))
    limits = np.vstack([values, *(np.quantile(each, [0.025, 0.975], axis=0) for each in draw_sets)])
    estimates = np.column_stack([values[0], limits.min(axis=0), limits.max(axis=0)])
    return {name: Estimate(*row) for name, row in zip(AGREEMENT_METRICS, estimates.tolist(), strict=True)}


def _compute_agreement(tables: np.ndarray) -> np.ndarray:
    """Return one row of `AGREEMENT_METRICS` per table, whose rows are the observed categories."""
    observed, predicted = tables.sum(axis=2, keepdims=True), tables.sum(axis=1, keepdims=True)
    expected = observed * predicted / observed.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        kappas = [
            1 - np.tensordot(tables, penalty) / np.tensordot(expected, penalty)
            for penalty in (_DISTANCES**2, _DISTANCES)
        ]
        recalls = np.diagonal(tables / observed, axis1=1, axis2=2)
    return np.column_stack([*kappas, recalls.mean(axis=1), recalls])
