import numpy as np
import pandas as pd
import pytest

from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.metrics import METRICS, compute_curves, compute_metrics


def create_predictions(weights=None):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    scores = (0.3 * y + 0.7 * rng.random(60)).round(1)
    scores[rng.random(60) < 0.2] = np.nan
    return HeldOutPredictions.from_samples(y, np.arange(60) // 3, scores, scores > 0.5, weights=weights)


def test_no_call_is_a_tie_in_auc_and_half_an_error():
    held_out = create_predictions()
    cases, controls = held_out.scores[held_out.y == 1], held_out.scores[held_out.y == 0]
    expected = {
        "auc": np.mean(np.nan_to_num(np.sign(cases[:, None] - controls)) / 2 + 0.5),
        "sensitivity": np.mean(cases > 0.5) + np.isnan(cases).mean() / 2,
        "specificity": np.mean(controls <= 0.5) + np.isnan(controls).mean() / 2,
    }
    metrics = compute_metrics(held_out.y, held_out.scores, held_out.calls)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    estimates = held_out.estimate_metrics(np.random.default_rng(0))
    assert {name: estimates[name].value for name in METRICS} == pytest.approx(metrics)


def test_integer_weights_equal_repeated_rows():
    counts = np.random.default_rng(1).integers(1, 5, 60)
    weighted = create_predictions(counts * 1.0)
    repeated = create_predictions().select(np.repeat(np.arange(60), counts))

    def compute_results(held_out):
        other = held_out.with_predictions(held_out.scores**2, held_out.scores > 0.3)
        rng = np.random.default_rng(0)
        return [
            held_out.metrics_by_split,
            pd.DataFrame(held_out.estimate_metrics(rng)),
            pd.DataFrame(held_out.estimate_differences(other, rng)),
            pd.DataFrame(held_out.estimate_balanced_means(held_out.correctness[None], rng, prior=(0, 1))),
            held_out.compute_calibration_table(rng),
            compute_curves(held_out.y, held_out.scores, held_out.weights),
        ]

    for actual, expected in zip(compute_results(weighted), compute_results(repeated), strict=True):
        pd.testing.assert_frame_equal(actual, expected)
