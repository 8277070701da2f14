"""Feature scaling for logistic regression, the SVM and the MLP."""

from typing import NamedTuple

import numpy as np

from bvkit.training.learners.base import Learner, SampleSet

_CONSTANT_COLUMN_SCALE = 1e30
"""Scales a column that is constant in training to about 0, so that it cannot inflate RBF distances."""


class Scaling(NamedTuple):
    """Covariates are standardised. All taxa are divided by the largest of their standard deviations.

    Standardising each taxon would give a few contaminant reads the weight of a dominant species.
    """

    centre: np.ndarray
    scale: np.ndarray
    varying_columns: np.ndarray
    """Indices of the columns that vary in training. Learners give the other columns zero weight."""

    @classmethod
    def fit(cls, samples: SampleSet) -> Scaling:
        is_varying = np.ptp(samples.Z, axis=0) > 0
        standard_deviation = np.where(is_varying, samples.Z.std(axis=0), _CONSTANT_COLUMN_SCALE)
        is_varying_taxon = samples.is_taxon & is_varying
        scale = np.where(
            is_varying_taxon, standard_deviation[is_varying_taxon].max(initial=0.0), standard_deviation
        )
        return cls(samples.Z.mean(axis=0), scale, np.flatnonzero(is_varying))

    def apply(self, Z: np.ndarray) -> np.ndarray:
        """Return the varying columns, centred and scaled."""
        return (np.take(Z, self.varying_columns, axis=1) - self.centre[self.varying_columns]) / self.scale[
            self.varying_columns
        ]

    def expand_columns(self, values: np.ndarray) -> np.ndarray:
        """Expand the first axis of `values` from the varying columns to all columns, filling with zeros."""
        expanded = np.zeros((self.centre.size, *values.shape[1:]))
        expanded[self.varying_columns] = values
        return expanded


class ScaledLearner(Learner):
    """A learner that works on the varying columns, centred and scaled."""

    def __init__(self, samples: SampleSet, seed: int) -> None:
        super().__init__(samples, seed)
        self.scaling = Scaling.fit(samples)
        self.scaled_inputs = self.scaling.apply(samples.Z)
