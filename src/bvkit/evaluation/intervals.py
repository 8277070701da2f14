"""95% confidence intervals from a Bayesian bootstrap of subjects (Rubin 1981; R: `bayesboot`).

Each draw gives every subject a random weight, shared by all of the subject's samples in all splits. The draws
are repeated under the Jeffreys prior, which adds two pseudo-subjects of weight 1/2 to each class, one always
called correctly and one never, so that 10 correct calls out of 10 do not give a zero-width interval. The
reported interval spans both sets of draws: the prior can widen it but cannot shift it away from the data.
AUC and average precision are resampled through per-sample influence values, so a draw costs one weighted sum.
No-calls and `weights` are as in `metrics`.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from bvkit.evaluation.metrics import (
    compute_placements,
    compute_predictive_values,
    compute_squared_errors,
    compute_weighted_mean,
    count_at_least,
    rank_no_calls_last,
    score_calls,
)
from bvkit.evaluation.weighted_sums import draw_weighted_sums

DRAW_COUNT = 2000
_PRIOR_WEIGHTS = np.array([0.5, 0.5, 0.5, 0.25, 0.25])
"""Pseudo-subject weight per prior group: class 0, class 1, both classes, then classes 0 and 1 for AUC.
AUC sums the deviations of the two classes, so each contributes half of the weight."""
_BOTH_CLASSES_GROUP, _FIRST_AUC_GROUP = 2, 3


class Estimate(NamedTuple):
    """A point estimate and its 95% confidence limits; NaN where undefined."""

    value: float
    low: float
    high: float


class _MeanStatistic(NamedTuple):
    """The mean over strata of each stratum's mean of `terms`. NaN terms are ignored."""

    terms: np.ndarray
    prior: tuple[float, float] | None
    """The terms of the two pseudo-subjects."""
    prior_group: int
    """Index into `_PRIOR_WEIGHTS`. Statistics of one group share the pseudo-subjects' random weights."""


def estimate_metrics(
    y: np.ndarray,
    scores: np.ndarray,
    calls: np.ndarray,
    subject_ids: np.ndarray,
    rng: np.random.Generator,
    *,
    splits: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    prevalence: float | None = None,
    is_trained: bool = True,
    pooled: bool = False,
    weigh_splits_equally: bool = True,
) -> dict[str, Estimate]:
    """Estimate each of `METRICS`, and `ppv` and `npv` at `prevalence` (default: the mean of `y`).

    If `splits` gives each prediction's split ID, scores are ranked within a split, and a metric is the mean
    over the splits that define it, or over the predictions if `weigh_splits_equally` is False. The intervals
    are then widened (see `compute_widening_factor`) unless `is_trained` is False. `pooled` keeps the
    widening but evaluates all predictions as one split.
    """
    splits, weights = _encode_ids(splits, y.size), _fill_weights(weights, y.size)
    statistics = _build_statistics(y, scores, calls, _encode_ids(None if pooled else splits, y.size), weights)
    strata = splits if weigh_splits_equally and not pooled else None
    draws = _bootstrap(statistics, subject_ids, strata, weights, rng)
    if is_trained and splits.any():
        factor = compute_widening_factor((draws["correct0"][0] + draws["correct1"][0]) / 2)
        draws = {name: _scale_deviations(values, factor) for name, values in draws.items()}
    metrics = _combine_statistics(draws, complement=1)
    if prevalence is None:
        prevalence = compute_weighted_mean(y, weights)
    metrics["ppv"], metrics["npv"] = compute_predictive_values(
        metrics["sensitivity"], metrics["specificity"], prevalence
    )
    return {name: _summarize_draws(np.clip(values, 0, 1)) for name, values in metrics.items()}


def estimate_differences(
    y: np.ndarray,
    first: tuple[np.ndarray, np.ndarray],
    second: tuple[np.ndarray, np.ndarray],
    subject_ids: np.ndarray,
    rng: np.random.Generator,
    *,
    splits: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    weigh_splits_equally: bool = True,
) -> dict[str, Estimate]:
    """Estimate each of `METRICS` for `first` minus `second`, both (scores, calls) of the same samples."""
    splits, weights = _encode_ids(splits, y.size), _fill_weights(weights, y.size)
    subtrahends = _build_statistics(y, *second, splits, weights)
    # The two pseudo-subjects are discordant pairs, one in each direction.
    differences = {
        name: _MeanStatistic(terms - subtrahends[name].terms, prior and (-1, 1), prior_group)
        for name, (terms, prior, prior_group) in _build_statistics(y, *first, splits, weights).items()
    }
    draws = _bootstrap(differences, subject_ids, splits if weigh_splits_equally else None, weights, rng)
    metrics = _combine_statistics(draws, complement=0)
    return {name: _summarize_draws(np.clip(values, -1, 1)) for name, values in metrics.items()}


def estimate_proportion(
    successes: np.ndarray,
    subject_ids: np.ndarray,
    rng: np.random.Generator,
    *,
    weights: np.ndarray | None = None,
) -> Estimate:
    """Estimate the mean of `successes`, whose values are in [0, 1]."""
    statistics = {"mean": _MeanStatistic(np.asarray(successes, dtype=float), (0, 1), 0)}
    draws = _bootstrap(statistics, subject_ids, None, _fill_weights(weights, successes.size), rng)
    return _summarize_draws(draws["mean"])


def estimate_balanced_means(
    terms: np.ndarray,
    classes: np.ndarray,
    subject_ids: np.ndarray,
    rng: np.random.Generator,
    *,
    splits: np.ndarray,
    prior: tuple[float, float],
    weights: np.ndarray | None = None,
    widen: bool = False,
    weigh_splits_equally: bool = True,
) -> list[Estimate]:
    """For each row of `terms`, estimate the unweighted mean of its per-class means. `classes` is 0 or 1.

    `prior` holds the terms of the two pseudo-subjects: (0, 1) for indicators, (-1, 1) for their differences.
    Set `widen` for balanced accuracies of trained models; see `compute_widening_factor`.
    """
    labels = np.unique(classes).tolist()
    statistics = {
        f"{index} {label}": _MeanStatistic(np.where(classes == label, row, np.nan), prior, label)
        for index, row in enumerate(terms)
        for label in labels
    }
    strata = splits if weigh_splits_equally else None
    class_draws = _bootstrap(statistics, subject_ids, strata, _fill_weights(weights, classes.size), rng)
    draws = np.array(list(class_draws.values())).reshape(len(terms), len(labels), -1).mean(axis=1)
    if widen and np.ptp(splits):
        draws = np.clip([_scale_deviations(row, compute_widening_factor(row[0])) for row in draws], 0, 1)
    return [_summarize_draws(row) for row in draws]


def compute_calibration_table(
    y: np.ndarray,
    scores: np.ndarray,
    subject_ids: np.ndarray,
    rng: np.random.Generator,
    bin_count: int = 5,
    *,
    weights: np.ndarray | None = None,
) -> pd.DataFrame:
    """Tabulate the mean score and observed positive rate in each non-empty equal-width bin of [0, 1]."""
    weights, is_called = _fill_weights(weights, y.size), ~np.isnan(scores)
    bin_indices = np.clip(np.floor(scores * bin_count), 0, bin_count - 1)
    records = []
    for index in np.unique(bin_indices[is_called]):
        mask = bin_indices == index
        edges = (index / bin_count, (index + 1) / bin_count)
        mean_score = compute_weighted_mean(scores[mask], weights[mask])
        observed = estimate_proportion(y[mask], subject_ids[mask], rng, weights=weights[mask])
        records.append((*edges, np.unique(subject_ids[mask]).size, mean_score, *observed))
    columns = ["score_from", "score_to", "women", "mean_score", *list_interval_columns(["observed"])]
    return pd.DataFrame(records, columns=columns)


def list_interval_columns(names: Iterable[str]) -> list[str]:
    """List the table columns `name`, `name_low` and `name_high` for each of `names`."""
    return [name + suffix for name in names for suffix in ("", "_low", "_high")]


def to_columns(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """Flatten `estimates` into one table row, keyed by `list_interval_columns`."""
    values = [value for estimate in estimates.values() for value in estimate]
    return dict(zip(list_interval_columns(estimates), values, strict=True))


def from_columns(row: Mapping[str, float], name: str) -> Estimate:
    """Read the estimate `name` from a row built by `to_columns`."""
    return Estimate(*(row[column] for column in list_interval_columns([name])))


def compute_widening_factor(balanced_accuracy: float) -> float:
    """Correct the interval width for test subjects of one split being training subjects of the others.

    Resampling fixed scores ignores that dependence (Bates, Hastie and Tibshirani 2024). It doubles the
    variance for a model fitted to noise, and vanishes as accuracy approaches 1. The interpolation is
    empirical: scripts/check_intervals.py measures the resulting coverage.
    """
    return float(np.sqrt(1 + np.fmin(2 * (1 - balanced_accuracy), 1) ** 2))


def _scale_deviations(draws: np.ndarray, factor: float) -> np.ndarray:
    """Multiply each draw's deviation from the point estimate, `draws[0]`, by `factor`."""
    return draws[0] + factor * (draws - draws[0])


def _encode_ids(ids: np.ndarray | None, size: int) -> np.ndarray:
    """Map `ids` to consecutive integers from 0. None gives `size` zeros."""
    return np.zeros(size, dtype=np.intp) if ids is None else np.unique(ids, return_inverse=True)[1]


def _fill_weights(weights: np.ndarray | None, size: int) -> np.ndarray:
    return np.ones(size) if weights is None else weights


def _build_statistics(
    y: np.ndarray, scores: np.ndarray, calls: np.ndarray, splits: np.ndarray, weights: np.ndarray
) -> dict[str, _MeanStatistic]:
    """Express the metrics as means of per-prediction terms. A name's final digit is the class label."""
    is_case, ranked = y == 1, rank_no_calls_last(scores)
    placement, precision = np.full((2, y.size), np.nan)
    for split in np.unique(splits):
        in_split = splits == split
        cases, controls = np.flatnonzero(in_split & is_case), np.flatnonzero(in_split & ~is_case)
        if cases.size and controls.size:
            placement[cases] = compute_placements(scores[cases], scores[controls], weights[controls])
            placement[controls] = 1 - compute_placements(scores[controls], scores[cases], weights[cases])
            precision[cases], precision[controls] = _compute_precision_terms(
                ranked[cases], ranked[controls], weights[cases], weights[controls]
            )
    statistics = {"brier": _MeanStatistic(compute_squared_errors(y, scores), (0, 1), _BOTH_CLASSES_GROUP)}
    correctness = score_calls(y, scores, calls)
    for label in (0, 1):
        for name, terms, prior, prior_group in (
            ("correct", correctness, (0, 1), label),
            ("placement", placement, (0, 1), _FIRST_AUC_GROUP + label),
            ("precision", precision, (0, 1) if label else None, label),
        ):
            class_terms = np.where(y == label, terms, np.nan)
            statistics[f"{name}{label}"] = _MeanStatistic(class_terms, prior, prior_group)
    return statistics


def _compute_precision_terms(
    cases: np.ndarray, controls: np.ndarray, case_weights: np.ndarray, control_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compute each score's influence on average precision. Case terms average to it, control terms to 0."""
    order = np.argsort(cases)
    thresholds = cases[order]
    true_positives = count_at_least(cases, thresholds, case_weights)
    false_positives = count_at_least(controls, thresholds, control_weights)
    positive_calls = true_positives + false_positives
    # A sample changes the precision at every threshold that does not exceed its score.
    cumulative_gain, cumulative_loss = (
        np.concatenate([[0], np.cumsum(case_weights[order] * counts / positive_calls**2)])
        for counts in (false_positives, true_positives)
    )
    case_ranks = thresholds.searchsorted(cases, "right")
    gain = cumulative_gain[case_ranks]
    class_ratio = control_weights.sum() / case_weights.sum()
    loss = cumulative_loss[thresholds.searchsorted(controls, "right")] * class_ratio
    return (
        (true_positives / positive_calls)[case_ranks - 1] + gain - compute_weighted_mean(gain, case_weights),
        compute_weighted_mean(loss, control_weights) - loss,
    )


def _combine_statistics(draws: dict[str, np.ndarray], complement: int) -> dict[str, np.ndarray]:
    """Derive the draws of `METRICS`. `complement` is 1 for rates, and 0 for differences of rates."""
    return {
        "balanced_accuracy": (draws["correct1"] + draws["correct0"]) / 2,
        "auc": draws["placement1"] + draws["placement0"] - draws["placement0"][0],
        "average_precision": draws["precision1"] + draws["precision0"],
        "sensitivity": draws["correct1"],
        "specificity": draws["correct0"],
        "fpr": complement - draws["correct0"],
        "fnr": complement - draws["correct1"],
        "brier": draws["brier"],
    }


def _bootstrap(
    statistics: dict[str, _MeanStatistic],
    subject_ids: np.ndarray,
    strata: np.ndarray | None,
    prediction_weights: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Return per statistic: the point estimate, `DRAW_COUNT` draws without the prior, and as many with it."""
    subject_ids, strata = _encode_ids(subject_ids, subject_ids.size), _encode_ids(strata, subject_ids.size)
    sums = np.array(
        [_sum_by_subject(each.terms, subject_ids, strata, prediction_weights) for each in statistics.values()]
    )
    totals = np.empty((len(statistics), 2, DRAW_COUNT + 1))
    totals[..., 0] = sums.sum(axis=-1)
    weighted_sums = draw_weighted_sums(np.concatenate(sums), DRAW_COUNT, rng)
    totals[..., 1:] = weighted_sums.reshape(len(statistics), 2, DRAW_COUNT)
    prior_draws = rng.standard_gamma(_PRIOR_WEIGHTS[:, None, None], (_PRIOR_WEIGHTS.size, 2, DRAW_COUNT))
    draws = {}
    with np.errstate(invalid="ignore"):
        for index, (name, statistic) in enumerate(statistics.items()):
            (numerator, denominator), subject_weights = totals[index], sums[index, 1]
            without_prior = numerator / denominator
            if statistic.prior:
                typical_weight = subject_weights @ subject_weights / subject_weights.sum()
                weights = prior_draws[statistic.prior_group] * typical_weight
                numerator[1:] += np.dot(statistic.prior, weights)
                denominator[1:] += weights.sum(axis=0)
            draws[name] = np.concatenate([without_prior, numerator[1:] / denominator[1:]])
    return draws


def _sum_by_subject(
    terms: np.ndarray, subject_ids: np.ndarray, strata: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each subject's weighted sum of `terms` and sum of weights. A stratum's weights sum to 1."""
    is_defined = ~np.isnan(terms)
    weights = weights * is_defined
    weights = weights / np.where(is_defined, np.bincount(strata, weights)[strata], 1)
    weighted_terms = weights * np.where(is_defined, terms, 0)
    return np.bincount(subject_ids, weighted_terms), np.bincount(subject_ids, weights)


def _summarize_draws(draws: np.ndarray) -> Estimate:
    """Span the point estimate and the central 95% of both sets of draws from `_bootstrap`."""
    value = float(draws[0])
    tail_count = DRAW_COUNT // 40
    limits = np.sort(draws[1:].reshape(2, -1))[:, [tail_count - 1, -tail_count]]
    return Estimate(value, float(limits.min(initial=value)), float(limits.max(initial=value)))
