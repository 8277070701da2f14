"""Prevalence filtering, imputation and transformation, fitted on training rows only."""

from dataclasses import dataclass

import numpy as np

from bvkit.core.settings.base import Transform

PSEUDO_ABUNDANCE = 1e-4
"""Pseudocount of the log transforms, as a relative abundance. Fixed, so that cohorts are comparable."""


@dataclass(frozen=True, eq=False)
class Preprocess:
    """Row-wise transformation of relative abundances and covariates into a learner's input."""

    columns: np.ndarray
    """Indices of the selected input columns."""
    is_taxon: np.ndarray
    """For each selected column, True for a taxon and False for a covariate."""
    fill: np.ndarray
    """For each selected column, the value imputed for NaN: the training median for a covariate."""
    transform: Transform

    @classmethod
    def fit(
        cls, X: np.ndarray, is_taxon: np.ndarray, transform: Transform, min_prevalence: float
    ) -> Preprocess:
        """Select the taxa with at least `min_prevalence` in `X`, and compute the covariate medians."""
        columns = np.flatnonzero(~is_taxon | ((X > 0).mean(axis=0) >= min_prevalence))
        fill = np.zeros(columns.size)
        for index in np.flatnonzero(~is_taxon[columns]):
            values = X[:, columns[index]]
            observed = values[~np.isnan(values)]
            fill[index] = np.median(observed) if observed.size else 0.0
        return cls(columns, is_taxon[columns], fill, transform)

    def apply(self, X: np.ndarray) -> np.ndarray:
        """Return the selected columns of `X`, imputed and transformed, as a new C-contiguous array."""
        selected = take_columns(np.asarray(X, dtype=np.float64), self.columns)
        if (is_missing := np.isnan(selected)).any():
            np.copyto(selected, self.fill, where=is_missing)
        if self.transform != "shares" and self.is_taxon.any():
            # log1p keeps an absent taxon at zero, which the forest's sparse path relies on.
            log_abundances = np.log1p(np.compress(self.is_taxon, selected, axis=1) / PSEUDO_ABUNDANCE)
            if self.transform == "clr":
                log_abundances -= log_abundances.mean(axis=1, keepdims=True)
            selected[:, self.is_taxon] = log_abundances
        return selected


def take_columns(X: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return `X[:, columns]` as a new C-contiguous array. Copying all columns is several times faster."""
    return X.copy() if np.array_equal(columns, np.arange(X.shape[1])) else np.take(X, columns, axis=1)
