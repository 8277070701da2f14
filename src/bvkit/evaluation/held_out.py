"""Held-out predictions of one method, and the metrics, confidence intervals and tests derived from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bvkit.evaluation import intervals
from bvkit.evaluation.intervals import Estimate
from bvkit.evaluation.metrics import METRICS, compute_metrics, compute_weighted_mean, score_calls
from bvkit.evaluation.significance import SignificanceResult, compute_p_value_from_interval
from bvkit.evaluation.splits import Split

type ScoresAndCalls = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """Parallel arrays with one element per prediction, that is, per test sample per split.

    A NaN score is a no-call, which every method treats as `metrics` describes.
    Methods that take `other` require the same samples and splits in the same order.
    """

    y: np.ndarray
    subject_ids: np.ndarray
    scores: np.ndarray
    calls: np.ndarray
    """Boolean; True is a positive call."""
    rows: np.ndarray
    """Index of each prediction's sample in the arrays given to the constructor."""
    split_ids: np.ndarray
    weights: np.ndarray
    """Positive sampling weights; all 1 for a simple random sample."""
    test_train_ratio: float = np.nan
    """Test subject count divided by training subject count, each summed over the splits."""
    is_trained: bool = True
    """Whether each split's model was trained on the other splits' test subjects; False for a fixed rule."""
    weigh_splits_equally: bool = True
    """Whether a metric is a mean over splits, or over predictions, which suits folds of unequal size."""

    @classmethod
    def from_splits(
        cls,
        y: np.ndarray,
        subject_ids: np.ndarray,
        splits: Mapping[int, Split],
        predictions: Mapping[int, ScoresAndCalls],
        *,
        weigh_splits_equally: bool = True,
    ) -> HeldOutPredictions:
        """Concatenate the test predictions of the splits in `predictions`, in its order.

        `y` and `subject_ids` cover the whole dataset, which `splits` indexes.
        """
        used_splits = [splits[split_id] for split_id in predictions]
        train_count = sum(np.unique(subject_ids[split.train]).size for split in used_splits)
        test_count = sum(np.unique(subject_ids[split.test]).size for split in used_splits)
        scores, calls = map(np.concatenate, zip(*predictions.values(), strict=True))
        split_ids = np.repeat(list(predictions), [split.test.size for split in used_splits])
        rows = np.concatenate([split.test for split in used_splits])
        arrays = (y[rows], subject_ids[rows], scores, calls, rows, split_ids, np.ones(rows.size))
        return cls(*arrays, test_count / train_count, weigh_splits_equally=weigh_splits_equally)

    @classmethod
    def from_samples(
        cls,
        y: np.ndarray,
        subject_ids: np.ndarray,
        scores: np.ndarray,
        calls: np.ndarray,
        split_ids: np.ndarray | None = None,
        *,
        weights: np.ndarray | None = None,
    ) -> HeldOutPredictions:
        """Wrap one prediction per sample of an external cohort. Intervals treat the model as fixed."""
        if split_ids is None:
            split_ids = np.zeros(y.size, dtype=np.intp)
        weights = np.ones(y.size) if weights is None else weights
        return cls(y, subject_ids, scores, calls, np.arange(y.size), split_ids, weights, is_trained=False)

    def with_predictions(self, scores: np.ndarray, calls: np.ndarray) -> HeldOutPredictions:
        """Return another method's predictions for the same samples and splits."""
        return replace(self, scores=scores, calls=calls)

    def select(self, selection: np.ndarray) -> HeldOutPredictions:
        """Return the predictions selected by a boolean mask or an index array."""
        names = ("y", "subject_ids", "scores", "calls", "rows", "split_ids", "weights")
        return replace(self, **{name: getattr(self, name)[selection] for name in names})

    def select_rows(self, rows: np.ndarray) -> HeldOutPredictions:
        """Return the predictions of the samples at `rows` of the dataset."""
        return self.select(np.isin(self.rows, rows))

    def select_splits(self, split_ids: np.ndarray) -> HeldOutPredictions:
        """Return the predictions of the splits in `split_ids`."""
        return self.select(np.isin(self.split_ids, split_ids))

    @cached_property
    def metrics_by_split(self) -> pd.DataFrame:
        """`METRICS` in columns, indexed by split ID."""
        split_ids = np.unique(self.split_ids)
        masks = (self.split_ids == split_id for split_id in split_ids)
        records = [
            compute_metrics(self.y[mask], self.scores[mask], self.calls[mask], self.weights[mask])
            for mask in masks
        ]
        return pd.DataFrame(records, index=split_ids, columns=METRICS)

    @cached_property
    def test_counts(self) -> np.ndarray:
        """For each prediction, the number of predictions of the same sample."""
        return np.bincount(self.rows)[self.rows]

    @property
    def sample_weights(self) -> np.ndarray:
        """`weights`, divided so that a sample's total does not depend on how often it was tested."""
        return self.weights / self.test_counts

    @property
    def correctness(self) -> np.ndarray:
        """1 for a correct call, 0 for an incorrect call and 0.5 for a no-call."""
        return score_calls(self.y, self.scores, self.calls)

    @cached_property
    def balanced_accuracy(self) -> float:
        """The point estimate. A single-class split contributes to the rate of that class only."""
        if not self.weigh_splits_equally:
            masks, correctness = (self.y == 0, self.y == 1), self.correctness
            return sum(compute_weighted_mean(correctness[mask], self.weights[mask]) for mask in masks) / 2
        metrics = self.metrics_by_split
        return float(metrics["sensitivity"].mean() + metrics["specificity"].mean()) / 2

    def estimate_metrics(
        self, rng: np.random.Generator, *, prevalence: float | None = None, pooled: bool = False
    ) -> dict[str, Estimate]:
        """Estimate every metric with its confidence interval; see `intervals.estimate_metrics`."""
        return intervals.estimate_metrics(
            self.y,
            self.scores,
            self.calls,
            self.subject_ids,
            rng,
            splits=self.split_ids,
            prevalence=prevalence,
            is_trained=self.is_trained,
            pooled=pooled,
            weights=self.weights,
            weigh_splits_equally=self.weigh_splits_equally,
        )

    def estimate_differences(
        self, other: HeldOutPredictions, rng: np.random.Generator, *, pooled: bool = False
    ) -> dict[str, Estimate]:
        """Estimate each metric minus that of `other`, by a paired bootstrap. `pooled` ignores the splits."""
        differences = intervals.estimate_differences(
            self.y,
            (self.scores, self.calls),
            (other.scores, other.calls),
            self.subject_ids,
            rng,
            splits=None if pooled else self.split_ids,
            weights=self.weights,
            weigh_splits_equally=self.weigh_splits_equally,
        )
        return {name: self._widen_difference(other, estimate) for name, estimate in differences.items()}

    def estimate_balanced_means(
        self,
        terms: np.ndarray,
        rng: np.random.Generator,
        *,
        prior: tuple[float, float],
        by_class: bool = True,
        widen: bool = False,
    ) -> list[Estimate]:
        """Estimate the mean of each row of `terms`, whose columns are the predictions.

        `by_class` weights the two classes equally. See `intervals.estimate_balanced_means` for the rest.
        """
        classes = self.y if by_class else np.zeros_like(self.rows)
        return intervals.estimate_balanced_means(
            terms,
            classes,
            self.subject_ids,
            rng,
            splits=self.split_ids,
            prior=prior,
            widen=widen,
            weights=self.weights,
            weigh_splits_equally=self.weigh_splits_equally,
        )

    def compute_calibration_table(self, rng: np.random.Generator) -> pd.DataFrame:
        """Tabulate the observed positive rate per score bin, pooled over the splits."""
        return intervals.compute_calibration_table(
            self.y, self.scores, self.subject_ids, rng, weights=self.weights
        )

    def compare_balanced_accuracy(
        self, other: HeldOutPredictions, rng: np.random.Generator
    ) -> SignificanceResult:
        """Estimate balanced accuracy minus that of `other`. The p-value is derived from the interval."""
        (result,) = other.compare_challengers([self], rng)
        return result

    def compare_challengers(
        self, challengers: Sequence[HeldOutPredictions], rng: np.random.Generator
    ) -> list[SignificanceResult]:
        """Estimate each challenger's balanced accuracy minus this one's, from one set of bootstrap draws."""
        if not challengers:
            return []
        terms = np.array([challenger.correctness for challenger in challengers]) - self.correctness
        differences = self.estimate_balanced_means(terms, rng, prior=(-1, 1))
        estimates = map(self._widen_difference, challengers, differences, strict=True)
        return [SignificanceResult(*each, compute_p_value_from_interval(*each)) for each in estimates]

    @cached_property
    def _variance_factor(self) -> float:
        is_cross_validated = self.is_trained and np.unique(self.split_ids).size > 1
        return intervals.compute_widening_factor(self.balanced_accuracy) ** 2 if is_cross_validated else 1

    def _widen_difference(self, other: HeldOutPredictions, difference: Estimate) -> Estimate:
        """Multiply the variance of `difference` by the mean of the two methods' factors."""
        factor = np.sqrt((self._variance_factor + other._variance_factor) / 2)
        limits = difference.value + factor * (np.array(difference[1:]) - difference.value)
        return Estimate(difference.value, *np.clip(limits, -1, 1).tolist())
