from dataclasses import replace

import numpy as np
import pytest

from bvkit.analyses.compare import fitting_task
from bvkit.analyses.compare.design import build_design
from bvkit.analyses.compare.selection import choose_pipeline
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.analyses.train.compute import train_selected_model
from bvkit.cohort.simulate import simulate
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.execution.tasks import Runner
from bvkit.training.pipeline import Pipeline
from tests.analyses.comparing import get_estimates, make_dataset, run_comparison

FOREST, LOGISTIC, MLP = map(Pipeline, ("forest", "logistic", "mlp"))


def create_predictions(error_rows, sample_count=200):
    rows = np.arange(sample_count)
    calls = (rows % 2 == 1) ^ np.isin(rows, error_rows)
    return HeldOutPredictions.from_samples(rows % 2, rows, calls * 1.0, calls)


@pytest.mark.parametrize(
    ("forest_error_count", "winner", "expected"),
    [(26, "stable", FOREST), (60, "stable", LOGISTIC), (26, "highest", MLP)],
)
def test_winner_is_most_preferred_pipeline_that_is_not_behind(forest_error_count, winner, expected):
    candidates = {
        MLP: create_predictions(range(20)),
        LOGISTIC: create_predictions(range(10, 34)),
        FOREST: create_predictions(range(100, 100 + forest_error_count)),
    }
    assert choose_pipeline(candidates, CompareSettings(winner=winner)) == expected


def test_paired_interval_is_clustered_by_subject_and_within_range():
    first, second = create_predictions([], 20), create_predictions(range(18), 20)
    single = first.compare_balanced_accuracy(second, np.random.default_rng(0))
    rows = np.tile(np.arange(20), 10)
    repeated = first.select(rows).compare_balanced_accuracy(second.select(rows), np.random.default_rng(0))
    assert repeated == pytest.approx(single)
    assert 0 < single.low < single.value < single.high <= 1


@pytest.mark.parametrize(("options", "expected_count"), [({}, 5), ({"effort": "full"}, 10)])
def test_inner_folds_exclude_test_subjects_and_share_training_sets(options, expected_count):
    dataset, settings = make_dataset(simulate(60, 6, visits=3)), CompareSettings(repeats=1, **options)
    design = build_design(dataset, settings)
    grid = fitting_task.PipelineGrid(dataset, settings, design, (FOREST, LOGISTIC), False)
    training_sets = set()
    for split_id, split in design.splits["Total"].items():
        folds = grid.build_inner_folds("Total", split_id)
        assert sorted(np.concatenate([fold.test for fold in folds])) == split.train.tolist()
        for fold in folds:
            subject_ids = [np.unique(dataset.subject_ids[rows]) for rows in (*fold, split.test)]
            assert sorted(np.concatenate(subject_ids)) == list(range(60))
            training_sets.add(fold.train.tobytes())
    assert len(training_sets) == expected_count


def test_saved_model_quotes_nested_estimate():
    result = run_comparison(replace(simulate(80, 20, signal=0.4), population=None))
    card, nested = train_selected_model(result, Runner()).card, get_estimates(result)
    for column in ("balanced_accuracy", "balanced_accuracy_low", "auc"):
        assert card["held_out"][0][column] == nested[column]
    assert f"2 pipelines has a balanced accuracy of {nested['balanced_accuracy']:.2f}" in card["summary"]
    assert nested["balanced_accuracy_low"] > 0.5 and "chance" not in " ".join(card["warnings"])


def test_resolved_defaults_reproduce_settings():
    resolved = CompareSettings().resolve_defaults()
    assert (resolved["scheme"], resolved["repeats"], resolved["trials"]) == ("kfold", 3, 0)
    assert CompareSettings(**resolved).resolve_defaults() == resolved
    assert CompareSettings(test_share=0.3).resolve_defaults()["scheme"] == "holdout"
