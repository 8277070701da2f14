"""One population's permutation records, concatenated over splits, and their confidence intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bvkit.analyses.explain.job import ExplainJob, SplitKey
from bvkit.core.seeds import create_generator
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import Estimate
from bvkit.execution.tasks import TaskRecord


@dataclass(frozen=True, eq=False)
class PopulationRecords:
    """The `permute_split` records of one population. A prediction is one test sample in one split."""

    job: ExplainJob
    name: str
    records: dict[SplitKey, TaskRecord]
    weigh_splits_equally: bool

    @cached_property
    def predictions(self) -> HeldOutPredictions:
        """The full model's test predictions."""
        splits, predictions = {}, {}
        for key, record in self.records.items():
            scores = record["scores"][self.job.locate_split(key)[1]]
            splits[key[1]] = self.job.fit_specifications[key].split
            predictions[key[1]] = scores, scores >= record["threshold"]
        dataset = self.job.dataset
        return HeldOutPredictions.from_splits(
            dataset.y,
            dataset.subject_ids,
            splits,
            predictions,
            weigh_splits_equally=self.weigh_splits_equally,
        )

    def stack_feature_values(self, field: str, fill_value: float = 0) -> np.ndarray:
        """Return `field` with shape (splits, features), and `fill_value` for unselected features."""
        values = np.full((len(self.records), len(self.job.dataset.features)), fill_value, dtype=float)
        for split_values, record in zip(values, self.records.values(), strict=True):
            split_values[record["feature_indices"]] = record[field]
        return values

    def stack_accuracy_loss(self, *, clustered: bool) -> sparse.csr_array:
        """Return the accuracy loss with shape (features, predictions), of each feature or of its cluster."""
        blocks = []
        for key, record in self.records.items():
            feature_indices, cluster_ids = record["feature_indices"], record["cluster_ids"]
            # Matrix rows: the selected features, the clusters, then a zero row for unselected features.
            zero_row = feature_indices.size + cluster_ids.max() + 1
            loss = sparse.csr_array(
                (record["loss_values"], tuple(record["loss_coordinates"])),
                shape=(zero_row + 1, self.job.fit_specifications[key].split.test.size),
            )
            source_rows = np.full(len(self.job.dataset.features), zero_row)
            source_rows[feature_indices] = np.where(
                clustered & (cluster_ids >= 0),
                feature_indices.size + cluster_ids,
                np.arange(feature_indices.size),
            )
            blocks.append(loss[source_rows])
        return sparse.hstack(blocks, format="csr")

    def estimate_fidelity(self, calls: np.ndarray) -> list[Estimate]:
        """Estimate the agreement with the full model of each row of `calls`, shape (maps, predictions)."""
        agrees = calls == self.predictions.calls
        return self.predictions.estimate_balanced_means(
            agrees, self._create_rng(), prior=(0, 1), by_class=False
        )

    def estimate_balanced_accuracy(self, calls: np.ndarray) -> list[Estimate]:
        """Estimate the balanced accuracy of each row of `calls`."""
        is_correct = calls == self.predictions.y
        return self.predictions.estimate_balanced_means(
            is_correct, self._create_rng(), prior=(0, 1), widen=True
        )

    def estimate_importance(self, accuracy_loss: np.ndarray) -> list[Estimate]:
        """Estimate the decrease in balanced accuracy for each row of `accuracy_loss`, ignoring NaN."""
        return self.predictions.estimate_balanced_means(accuracy_loss, self._create_rng(), prior=(-1, 1))

    def _create_rng(self) -> np.random.Generator:
        return create_generator(self.job.settings.seed, "explain intervals", self.name)
