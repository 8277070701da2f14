"""Prevalence of BV from a model's probabilities, and from labels where there are some.

A labelled sample counts as its label, and an unlabelled one as its probability p plus b x p(1 - p). To first
order, b is this laboratory's offset of the log odds. Its prior is N(0, `offset_sd`^2), the spread between
cohorts, and the labelled samples estimate it by their weighted residuals: with a flat prior, this is
prediction-powered inference (Angelopoulos et al. 2023) in ratio form, and with the prior it is the composite
estimator of Fay and Herriot (1979). Each group repeats that step from the whole cohort's result.

Intervals are Wilson's, at the effective sample size that the sampling of subjects and the error of b imply
(Korn and Graubard 1998; R: `survey::svyciprop`). A difference combines two of them (Zou and Donner 2008).
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import get_group_ids
from bvkit.cohort.labels import MISSING
from bvkit.evaluation.intervals import Estimate, list_interval_columns
from bvkit.evaluation.sampling import compute_sampling_weights, read_sampling_probabilities
from bvkit.evaluation.significance import adjust_p_values_holm, compute_p_value_from_interval
from bvkit.model.categories import INTERMEDIATE
from bvkit.model.model import Model

MODEL, PREDICTION_POWERED, LABELS = "model", "prediction-powered", "labels"
METHOD_DESCRIPTIONS = {
    MODEL: (
        "Prevalence is the mean probability of BV. Its interval allows for the sampling of subjects and for "
        "the model's error in a new laboratory."
    ),
    PREDICTION_POWERED: (
        "Prevalence is the mean probability of BV, corrected by the labelled samples (prediction-powered "
        "inference). Its interval allows for the sampling of subjects and of labels."
    ),
    LABELS: "Prevalence is the fraction of positive labels, with a Wilson interval clustered by subject.",
}
"""A sentence for each value of the `method` column."""

GROUP_OFFSET_SD = 0.4
"""The prior standard deviation of a group's offset around that of its cohort."""

_TOTAL = "Total"
_MIN_PROBABILITY = 0.02  # No probability is treated as more certain than this.
_MIN_OFFSET_SD_WITH_LABELS = 0.8
_UNMEASURED_OFFSET_SD, _UNMEASURED_PREVALENCE_SD = 2.0, 0.2
"""The error of a model that has no `offset_sd`. The second applies where its probabilities are 0 or 1."""
_QUANTILE = 0.975
_Z = float(special.ndtri(_QUANTILE))


class _Samples(NamedTuple):
    """Parallel arrays of the samples that have a label or a probability."""

    probability: np.ndarray
    y: np.ndarray
    subject_indices: np.ndarray
    sample_weight: np.ndarray
    label_weight: np.ndarray

    def take(self, rows: np.ndarray) -> _Samples:
        return _Samples(*(values[rows] for values in self))


class _Offset(NamedTuple):
    """A normal distribution of b."""

    mean: float
    variance: float
    cohort_sd: float
    """The part of the standard deviation that all groups share."""


class _GroupEstimate(NamedTuple):
    estimate: Estimate
    method: str
    counts: tuple[int, int, int]
    """Samples, subjects and labelled samples."""
    error_terms: np.ndarray
    """The contribution of each subject, then of the cohort's offset, divided by the standard error."""


@dataclass(frozen=True, eq=False)
class PrevalenceResult:
    """The prevalence of the whole cohort and of each group."""

    total: _GroupEstimate
    groups: dict[str, _GroupEstimate]

    @property
    def table(self) -> pd.DataFrame:
        """One row per group, after the row `Total`. Samples with neither a label nor a call are excluded."""
        records = [
            (name, *group.counts, *group.estimate, group.method)
            for name, group in [(_TOTAL, self.total), *self.groups.items()]
        ]
        counts = ["sample_count", "subject_count", "slide_count"]
        return pd.DataFrame(
            records, columns=["group", *counts, *list_interval_columns(["prevalence"]), "method"]
        )

    def compare_groups(self) -> pd.DataFrame:
        """Tabulate each group's prevalence minus that of each earlier group, with Holm's adjustment."""
        records = []
        for reference, name in combinations(self.groups, 2):
            difference = _estimate_difference(self.groups[name], self.groups[reference])
            records.append((name, reference, *difference, compute_p_value_from_interval(*difference)))
        columns = ["group", "reference", *list_interval_columns(["difference"]), "p_value"]
        table = pd.DataFrame(records, columns=columns)
        return table.assign(p_adjusted=adjust_p_values_holm(table["p_value"].to_numpy()))


def estimate_cohort_prevalence(
    cohort: Cohort,
    model: Model,
    probability: np.ndarray,
    groups: Mapping[str, np.ndarray] | None = None,
    *,
    is_usable: np.ndarray | None = None,
) -> PrevalenceResult:
    """Call `estimate_prevalence` with the labels, subjects and sampling probabilities of `cohort`."""
    labels = cohort.labels
    # `drop_intermediate` removes the label of Nugent 4-6, but the sample is still known not to have BV.
    y = None if labels is None else np.where(labels.category == INTERMEDIATE, 0, labels.y)
    return estimate_prevalence(
        probability,
        model.offset_sd,
        y=y,
        subject_ids=get_group_ids(cohort),
        sampling_probabilities=read_sampling_probabilities(cohort),
        groups=groups,
        is_usable=is_usable,
    )


def estimate_prevalence(
    probability: np.ndarray,
    offset_sd: float,
    *,
    y: np.ndarray | None = None,
    subject_ids: np.ndarray | None = None,
    sampling_probabilities: np.ndarray | None = None,
    groups: Mapping[str, np.ndarray] | None = None,
    is_usable: np.ndarray | None = None,
) -> PrevalenceResult:
    """Estimate the prevalence in all samples, and in each of `groups`, which maps a name to row indices.

    `probability` is NaN for a no-call, `offset_sd` is the model's, and `y` is `MISSING` where unlabelled.
    An unlabelled no-call is excluded. If it `is_usable`, its composition caused the no-call, so it is not
    missing at random, and the interval allows for it to be of either class.
    """
    probability = np.asarray(probability, dtype=float)
    y = np.full(probability.size, MISSING) if y is None else y
    if sampling_probabilities is None:
        sampling_probabilities = np.full(probability.size, np.nan)
    subjects, subject_indices = np.unique(
        np.arange(y.size) if subject_ids is None else subject_ids, return_inverse=True
    )
    weights = compute_sampling_weights(sampling_probabilities, y != MISSING)
    samples = _Samples(probability, y, subject_indices, *weights)
    is_included = (y != MISSING) | ~np.isnan(probability)
    included = samples.take(is_included)
    if (y != MISSING).any():
        offset_sd = get_prior_sd(offset_sd)
    elif np.isnan(offset_sd) and included.y.size:
        mean_slope = _compute_variances(included.probability).mean()
        offset_sd = max(_UNMEASURED_OFFSET_SD, _UNMEASURED_PREVALENCE_SD / mean_slope)
    offset = _update_offset(included, _Offset(0, offset_sd**2, offset_sd))
    is_undetermined = ~is_included & (False if is_usable is None else is_usable)

    def widen_interval(group: _GroupEstimate, rows: np.ndarray | slice) -> _GroupEstimate:
        undetermined = weights.sample[rows] @ is_undetermined[rows]
        fraction = undetermined / max(undetermined + weights.sample[rows] @ is_included[rows], 1)
        value, low, high = group.estimate
        return group._replace(estimate=Estimate(value, low - fraction * low, high + fraction * (1 - high)))

    total = _estimate_group(included, offset, subjects.size)
    group_prior = _Offset(offset.mean, offset.variance + GROUP_OFFSET_SD**2, np.sqrt(offset.variance))
    estimates = {}
    for name, rows in (groups or {}).items():
        members = samples.take(rows[is_included[rows]])
        group = _estimate_group(members, _update_offset(members, group_prior), subjects.size)
        if group.method == MODEL and total.method == PREDICTION_POWERED:
            group = group._replace(method=PREDICTION_POWERED)
        estimates[name] = widen_interval(total if members.y.size == included.y.size else group, rows)
    return PrevalenceResult(widen_interval(total, slice(None)), estimates)


def get_prior_sd(offset_sd: float) -> float:
    """Return the prior standard deviation of the offset that labels update, given a model's `offset_sd`.

    It has a lower bound, because the model may have been calibrated on those same labels.
    """
    return _UNMEASURED_OFFSET_SD if np.isnan(offset_sd) else max(offset_sd, _MIN_OFFSET_SD_WITH_LABELS)


def estimate_offset_sd(cohorts: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """Estimate `offset_sd` from the (probability, y) of each cohort under a model trained without it.

    It is the root mean square of the cohorts' offsets, scaled so that a normal interval has the width of
    Student's prediction interval for one more cohort.
    """
    offsets = []
    for probability, y in cohorts:
        is_scored = (y != MISSING) & ~np.isnan(probability)
        offsets.append((y - probability)[is_scored].sum() / _compute_variances(probability[is_scored]).sum())
    return float(np.sqrt(np.mean(np.square(offsets))) * special.stdtrit(len(offsets), _QUANTILE) / _Z)


def _compute_variances(probability: np.ndarray | float) -> np.ndarray:
    """Return p(1 - p): the variance of a label, and the derivative of p with respect to its log odds."""
    clipped = np.clip(probability, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return clipped * (1 - clipped)


def _update_offset(samples: _Samples, prior: _Offset) -> _Offset:
    """Combine `prior` with the estimate from the labelled samples that represent unlabelled ones."""
    weights, is_unlabelled = samples.label_weight - samples.sample_weight, samples.y == MISSING
    rows = np.flatnonzero((weights > 0) & ~np.isnan(samples.probability))
    if not rows.size or not is_unlabelled.any():
        return prior
    labelled, weights = samples.take(rows), weights[rows]
    variances, residuals = _compute_variances(labelled.probability), labelled.y - labelled.probability
    weights = weights / (weights @ variances)
    estimate = weights @ residuals
    errors = residuals - estimate * variances
    # The largest of three estimates, because a few labels can all agree with the model by chance.
    variance = max(
        weights**2 @ variances,
        weights**2 @ errors**2,
        np.sum(np.bincount(labelled.subject_indices, weights * errors) ** 2),
    )
    # The unlabelled samples' own labels vary around their probabilities too.
    variance += max(1, errors @ errors / variances.sum()) / (
        _compute_variances(samples.probability[is_unlabelled]).sum()
    )
    # Labels that contradict the prior widen it, so that an atypical laboratory is not pulled towards it.
    prior_variance = max(prior.variance, (estimate - prior.mean) ** 2 - variance)
    gain = prior_variance / (prior_variance + variance)
    return _Offset(prior.mean + gain * (estimate - prior.mean), gain * variance, (1 - gain) * prior.cohort_sd)


def _estimate_group(samples: _Samples, offset: _Offset, subject_count: int) -> _GroupEstimate:
    """Estimate the prevalence in `samples`. `subject_count` is that of the whole cohort."""
    is_labelled = samples.y != MISSING
    counts = (samples.y.size, np.unique(samples.subject_indices).size, int(is_labelled.sum()))
    if not samples.y.size:
        return _GroupEstimate(Estimate(np.nan, np.nan, np.nan), "", counts, np.zeros(subject_count + 1))
    weights = samples.sample_weight / samples.sample_weight.sum()
    slopes = np.where(is_labelled, 0, _compute_variances(samples.probability))
    outcomes = np.where(is_labelled, samples.y, samples.probability + offset.mean * slopes)
    prevalence = float(np.clip(weights @ outcomes, 0, 1))
    outcomes = np.clip(outcomes, 0, 1)
    subject_terms = np.bincount(
        samples.subject_indices, weights * (outcomes - weights @ outcomes), subject_count
    )
    sampling_variance = _compute_sampling_variance(samples, weights, outcomes, subject_terms)
    unit_variance, slope = _compute_variances(prevalence), weights @ slopes
    relative_variance = sampling_variance + slope**2 * offset.variance / unit_variance
    error_terms = np.r_[subject_terms, slope * offset.cohort_sd] / np.sqrt(relative_variance * unit_variance)
    method = LABELS if is_labelled.all() else PREDICTION_POWERED if is_labelled.any() else MODEL
    estimate = _compute_wilson_interval(prevalence, 1 / relative_variance)
    return _GroupEstimate(estimate, method, counts, error_terms / max(np.linalg.norm(error_terms), 1))


def _compute_sampling_variance(
    samples: _Samples, weights: np.ndarray, outcomes: np.ndarray, subject_terms: np.ndarray
) -> float:
    """Return 1 / the effective sample size, as if every sample were labelled. `weights` sum to 1."""
    subject_weights = np.bincount(samples.subject_indices, weights)
    sample_count, subject_count = weights.size, np.count_nonzero(subject_weights)
    if subject_count == 1:
        return 1.0
    # Two pseudo-subjects, one always positive and one never, define the ratio when all outcomes are equal.
    pseudo_weight, mean = subject_weights @ subject_weights, weights @ outcomes
    clustered = (
        subject_terms @ subject_terms + weights**2 @ (outcomes * (1 - outcomes)) + pseudo_weight**2 / 2
    )
    variance = max(clustered / (mean * (1 - mean) + pseudo_weight / 2), 1 / sample_count)
    t_ratio = special.stdtrit(subject_count - 1, _QUANTILE) / special.stdtrit(sample_count - 1, _QUANTILE)
    return float(min(variance * t_ratio**2, 1))


def _compute_wilson_interval(proportion: float, sample_size: float) -> Estimate:
    ratio = _Z**2 / sample_size
    centre = proportion + ratio / 2
    half_width = np.sqrt(ratio * (proportion * (1 - proportion) + ratio / 4))
    low, high = np.clip(np.array([centre - half_width, centre + half_width]) / (1 + ratio), 0, 1)
    return Estimate(proportion, min(float(low), proportion), max(float(high), proportion))


def _estimate_difference(first: _GroupEstimate, second: _GroupEstimate) -> Estimate:
    """Combine the confidence limits of both groups, allowing for the correlation of their errors."""
    correlation = first.error_terms @ second.error_terms

    def combine_margins(a: float, b: float) -> float:
        return float(np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0)))

    (value, low, high), (other, other_low, other_high) = first.estimate, second.estimate
    return Estimate(
        value - other,
        value - other - combine_margins(value - low, other_high - other),
        value - other + combine_margins(high - value, other - other_low),
    )
