import numpy as np
import pytest

from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.splits import Split

Y = np.array([0, 1, 0, 1, 0, 1])
SUBJECT_IDS = np.array([0, 0, 1, 2, 3, 4])
SPLITS = {
    1: Split(np.array([2, 3, 4, 5]), np.array([0, 1])),
    2: Split(np.array([0, 1, 2, 3]), np.array([4, 5])),
    3: Split(np.array([0, 1, 4, 5]), np.array([2, 3])),
}


@pytest.fixture
def held_out():
    """Split 1 is classified correctly, split 2 has no predictions and split 3 has one false positive."""
    scores = {1: np.array([0.1, 0.4]), 3: np.array([0.6, 0.9])}
    predictions = {split_id: (values, values > 0.3) for split_id, values in scores.items()}
    return HeldOutPredictions.from_splits(Y, SUBJECT_IDS, SPLITS, predictions)


def test_from_splits_concatenates_only_splits_with_predictions(held_out):
    assert held_out.rows.tolist() == [0, 1, 2, 3]
    assert held_out.split_ids.tolist() == [1, 1, 3, 3]
    assert held_out.subject_ids.tolist() == [0, 0, 1, 2]
    assert held_out.test_train_ratio == (1 + 2) / (4 + 3)
    assert held_out.metrics_by_split["balanced_accuracy"].to_dict() == {1: 1, 3: 0.5}


def test_auc_ranks_scores_within_splits_unless_pooled(held_out):
    rng = np.random.default_rng(0)
    assert held_out.estimate_metrics(rng)["auc"].value == pytest.approx(1)
    assert held_out.estimate_metrics(rng, pooled=True)["auc"].value == pytest.approx(0.75)


def test_derived_predictions_do_not_reuse_cached_metrics(held_out):
    assert held_out.balanced_accuracy == 0.75
    assert held_out.select_splits([3]).balanced_accuracy == 0.5
    assert held_out.select_rows([0, 1, 5]).balanced_accuracy == 1
    assert held_out.with_predictions(held_out.scores, ~held_out.calls).balanced_accuracy == 0.25


def test_external_predictions_are_not_widened():
    rng = np.random.default_rng(0)
    y, scores = np.arange(200) % 2, rng.random(200)
    arrays = (y, np.arange(200), scores, scores > 0.5)
    unsplit, by_cohort = (
        HeldOutPredictions.from_samples(*arrays, split_ids).estimate_metrics(np.random.default_rng(1))
        for split_ids in (None, np.arange(200) // 100)
    )
    assert by_cohort["balanced_accuracy"] == pytest.approx(unsplit["balanced_accuracy"])
