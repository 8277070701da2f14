import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from bvkit.evaluation.metrics import (
    METRICS,
    compute_balanced_accuracy,
    compute_curves,
    compute_metrics,
    compute_predictive_values,
)

TIED_SCORES = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6)), max_size=40).map(
    lambda pairs: np.array([(0, 3), (1, 2), *pairs]).T
)


@given(TIED_SCORES)
def test_metrics_and_curves_match_scikit_learn(samples):
    y, scores = samples[0], samples[1] / 6
    calls = scores >= 0.5
    sensitivity, specificity = (reference.recall_score(y, calls, pos_label=label) for label in (1, 0))
    assert compute_metrics(y, scores, calls) == pytest.approx(
        {
            "balanced_accuracy": reference.balanced_accuracy_score(y, calls),
            "auc": reference.roc_auc_score(y, scores),
            "average_precision": reference.average_precision_score(y, scores),
            "sensitivity": sensitivity,
            "specificity": specificity,
            "fpr": 1 - specificity,
            "fnr": 1 - sensitivity,
            "brier": reference.brier_score_loss(y, scores),
        }
    )
    fpr, tpr, _ = reference.roc_curve(y, scores, drop_intermediate=False)
    points = compute_curves(y, scores)
    np.testing.assert_allclose(points[["fpr", "sensitivity"]].T, [fpr, tpr])
    np.testing.assert_allclose(
        points["precision"][:0:-1], reference.precision_recall_curve(y, scores)[0][:-1]
    )


def test_undefined_metrics_are_nan():
    metrics = compute_metrics(np.zeros(3, int), np.array([-2.0, 0.1, 5.0]), np.array([0, 0, 1]))
    assert [name for name in METRICS if not np.isnan(metrics[name])] == ["specificity", "fpr"]


def test_balanced_accuracy_is_vectorized_over_rows():
    calls = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 1]])
    assert compute_balanced_accuracy(np.array([1, 0, 0]), calls).tolist() == [1, 0.75, 0]


def test_predictive_values_follow_bayes_rule():
    # 1,000 subjects: 90 true positives of 100 with BV, and 180 false positives of 900 without.
    assert compute_predictive_values(0.9, 0.8, 0.1) == pytest.approx((90 / 270, 720 / 730))
