"""The tables of one model's errors: the 2 x 2 table, Nugent bands, calibration line and net benefit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bvkit.cohort.labels import NUGENT_CATEGORIES
from bvkit.core.seeds import create_generator
from bvkit.evaluation.calibration_line import estimate_calibration_line
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import estimate_proportion, list_interval_columns, to_columns
from bvkit.evaluation.net_benefit import compute_net_benefit

_THRESHOLD_PROBABILITIES = np.arange(1, 17) / 20


def build_confusion_table(held_out: HeldOutPredictions) -> pd.DataFrame:
    """Count the samples by call and label, without sampling weights.

    A sample that was tested k times adds 1/k for each of its calls, so the cells sum to the sample count.
    """
    is_no_call = np.isnan(held_out.scores)
    masks = {
        "positive": held_out.calls & ~is_no_call,
        "negative": ~held_out.calls & ~is_no_call,
        "no_call": is_no_call,
    }
    fractions = 1 / held_out.test_counts
    records = [
        (call, *(round(fractions[mask & (held_out.y == label)].sum(), 9) for label in (1, 0)))
        for call, mask in masks.items()
    ]
    return pd.DataFrame(records, columns=["call", "label_positive", "label_negative"])


def build_nugent_error_table(
    methods: Mapping[str, HeldOutPredictions], categories: np.ndarray, seed: int
) -> pd.DataFrame:
    """Tabulate each method's error rate per Nugent category. `categories` has one element per sample."""
    records = []
    for index, band in enumerate(NUGENT_CATEGORIES):
        for name, held_out in methods.items():
            if not (selected := held_out.select(categories[held_out.rows] == index)).rows.size:
                continue
            weights, is_no_call = selected.sample_weights, np.isnan(selected.scores)
            rng = create_generator(seed, "validate band", band)
            error_rate = estimate_proportion(
                1 - selected.correctness, selected.subject_ids, rng, weights=weights
            )
            rates = np.average([selected.calls & ~is_no_call, is_no_call], axis=1, weights=weights)
            records.append((band, name, np.unique(selected.rows).size, *rates, *error_rate))
    columns = ["band", "model", "samples", "called_positive", "no_call", *list_interval_columns(["error"])]
    return pd.DataFrame(records, columns=columns)


def build_calibration_line_table(held_out: HeldOutPredictions) -> pd.DataFrame:
    """Tabulate the calibration slope and intercept in one row, excluding no-calls."""
    called = held_out.select(~np.isnan(held_out.scores))
    predicted, observed = np.average([called.scores, called.y], axis=1, weights=called.sample_weights)
    means = {"mean_probability": predicted, "observed": observed}
    return pd.DataFrame([to_columns(estimate_calibration_line(held_out)) | means])


def build_net_benefit_table(held_out: HeldOutPredictions, rule: HeldOutPredictions | None) -> pd.DataFrame:
    """Tabulate the net benefit of the model's probabilities, the rule's calls and calling all positive."""
    all_positive = held_out.with_predictions(np.ones(held_out.y.size), np.ones(held_out.y.size, dtype=bool))
    fixed = {"rule": rule, "all_positive": all_positive}
    return pd.DataFrame(
        {
            "threshold": threshold,
            "model": compute_net_benefit(held_out, held_out.scores >= threshold, threshold),
        }
        | {name: compute_net_benefit(each, each.calls, threshold) for name, each in fixed.items() if each}
        for threshold in _THRESHOLD_PROBABILITIES
    )


def build_probability_tables(
    held_out: HeldOutPredictions, rule: HeldOutPredictions | None
) -> dict[str, pd.DataFrame]:
    """Build `calibration_line` and `net_benefit`, if the scores are probabilities."""
    if pd.isna((line := build_calibration_line_table(held_out))["intercept"][0]):
        return {}
    return {"calibration_line": line, "net_benefit": build_net_benefit_table(held_out, rule)}
