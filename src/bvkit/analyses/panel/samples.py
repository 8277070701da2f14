"""The labelled samples in terms of targets, and the weighted, distorted training sets drawn from them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from bvkit.analyses.panel.curves import TrainingSet
from bvkit.analyses.panel.targets import TargetSet
from bvkit.cohort.labels import MISSING, Labels
from bvkit.model.categories import BV
from bvkit.training import distortion

_ROWS_PER_STUDY, _MAX_ROW_COUNT = 1000, 7000
"""A smaller study is copied up to about `_ROWS_PER_STUDY` rows, while the total stays under the maximum."""
_FULL_WEIGHT_SUBJECT_COUNT = 20
"""One class of one study has less weight than the others if it has fewer subjects than this."""


@dataclass(frozen=True, eq=False)
class PanelSamples:
    """Labelled samples in rows, and targets in columns."""

    target_set: TargetSet
    values: np.ndarray
    """Relative abundances."""
    unresolved: sparse.csr_array
    """For a species, the relative abundance in its genus that has no species."""
    y: np.ndarray
    response: np.ndarray
    """A logistic function of the Nugent score where that defines `y`; otherwise `y`."""
    subject_ids: np.ndarray
    study_ids: np.ndarray
    """Integers from 0."""

    @classmethod
    def from_targets(
        cls, target_set: TargetSet, labels: Labels, subject_ids: np.ndarray, studies: np.ndarray
    ) -> PanelSamples:
        """Convert the table of `target_set`, all of whose samples are labelled."""
        abundances = target_set.table.to_relative_abundance()
        is_graded = (labels.category != MISSING).all() and np.array_equal(labels.y, labels.category == BV)
        return cls(
            target_set,
            target_set.sum_features(abundances).toarray(),
            target_set.sum_features(abundances, unresolved=True),
            labels.y,
            distortion.grade_nugent(distortion.impute_nugent(labels))
            if is_graded
            else labels.y.astype(float),
            subject_ids,
            np.unique(studies, return_inverse=True)[1],
        )

    def compute_weights(self, rows: np.ndarray) -> np.ndarray:
        """Weight the classes equally, then the studies, and a subject with n samples as sqrt(n) samples."""
        y, cells = self.y[rows], 2 * self.study_ids[rows] + self.y[rows]
        _, subject_indices, counts = np.unique(
            self.subject_ids[rows], return_inverse=True, return_counts=True
        )
        subject_counts = np.bincount(np.unique(cells * counts.size + subject_indices) // counts.size)
        weight = counts[subject_indices] ** -0.5
        weight *= (
            np.minimum(subject_counts, _FULL_WEIGHT_SUBJECT_COUNT)[cells] / np.bincount(cells, weight)[cells]
        )
        return weight / (2 * np.bincount(y, weight)[y])

    def build_training_set(
        self, rows: np.ndarray, columns: np.ndarray, rng: np.random.Generator
    ) -> TrainingSet:
        """Copy `rows`, and simulate cross-talk and primer bias in the targets `columns` of each copy."""
        values, weight, y = self.values[np.ix_(rows, columns)], self.compute_weights(rows), self.y[rows]
        signs = np.where((weight * (y - 0.5)) @ rankdata(values, axis=0) >= 0, 1, -1)
        _, studies, study_sizes = np.unique(self.study_ids[rows], return_inverse=True, return_counts=True)
        row_budget = min(_ROWS_PER_STUDY, _MAX_ROW_COUNT / study_sizes.size)
        copy_counts = np.maximum(np.round(row_budget / study_sizes), 1).astype(np.intp)[studies]
        copies = np.repeat(np.arange(rows.size), copy_counts)
        study_weights = (studies == np.arange(study_sizes.size)[:, None]) * weight
        study_means = study_weights @ values / study_weights.sum(axis=1, keepdims=True)

        distorted = values[copies]
        distorted += distortion.draw_cross_talk(copies.size, rng) * (study_means[studies[copies]] - distorted)
        efficiency = rng.lognormal(0, distortion.LOG_EFFICIENCY_SD, distorted.shape)
        is_gardnerella = ["Gardnerella" in self.target_set.targets[column].path for column in columns]
        efficiency[:, is_gardnerella] *= distortion.draw_gardnerella_recovery(copies.size, rng)[:, None]
        # The two bases share these values, so the odds are scaled, which keeps them in [0, 1].
        distorted = distorted * efficiency / (1 + distorted * (efficiency - 1))
        return TrainingSet(
            columns=columns,
            values=np.ascontiguousarray(distorted.T, np.float32),
            is_detected=np.ascontiguousarray(values[copies].T > 0),
            signs=signs,
            y=y[copies].astype(np.float32),
            response=self.response[rows][copies].astype(np.float32),
            weight=(weight / copy_counts)[copies].astype(np.float32),
        )
