"""Pipeline selection: the winner, each pipeline's standing against it, and the nested choice."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvkit.analyses.compare.fitting_task import PipelineGrid
from bvkit.analyses.compare.grid import PipelineResults, join_predictions
from bvkit.analyses.compare.result import WINNER
from bvkit.analyses.compare.selection_score import compute_selection_score
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.core.seeds import create_generator
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.significance import (
    AHEAD,
    BEHIND,
    SignificanceResult,
    adjust_p_values_holm,
    classify_difference,
)
from bvkit.training.pipeline import Pipeline

_PREFERRED_MODELS = ("forest", "logistic", "xgboost", "svm", "mlp")
"""The forest requires neither scaling nor tuning, and is the default of `train`. Other models come last."""
_DIFFERENCE_COLUMNS = [
    *("population", "model", "selector", "winner_model", "winner_selector"),
    *("difference", "difference_low", "difference_high", "p_value", "p_holm", "standing", "ties"),
]


@dataclass(frozen=True, eq=False)
class PipelineSelection:
    """The selected pipelines of one population."""

    winner: Pipeline
    """The result of `choose_pipeline` on the test sets."""
    winner_predictions: HeldOutPredictions
    differences: dict[Pipeline, SignificanceResult]
    """Each other pipeline's balanced accuracy minus the winner's."""
    standings: dict[Pipeline, str]
    nested_pipelines: dict[int, Pipeline]
    """By split ID, the result of `choose_pipeline` within that split's training set."""
    nested_predictions: HeldOutPredictions


def create_difference_rng(seed: int) -> np.random.Generator:
    """Create the bootstrap generator for paired differences."""
    return create_generator(seed, "compare", "difference")


def sort_by_preference(pipelines: Iterable[Pipeline]) -> list[Pipeline]:
    """Sort by `_PREFERRED_MODELS`, then all features before any selector, then in the given order."""
    ranks = {model: rank for rank, model in enumerate(_PREFERRED_MODELS)}
    return sorted(pipelines, key=lambda each: (ranks.get(each.model, len(ranks)), each.selector != "none"))


def choose_pipeline(candidates: Mapping[Pipeline, HeldOutPredictions], settings: CompareSettings) -> Pipeline:
    """Return the most preferred candidate that no other is `AHEAD` of, or else the highest-scoring one.

    Among near ties the highest score is decided by the seed, whereas the order of preference is fixed.
    """
    if settings.winner == "highest":
        return max(
            candidates,
            key=lambda pipeline: compute_selection_score(candidates[pipeline], settings.penalizes_variance),
        )
    accuracies = {pipeline: held_out.balanced_accuracy for pipeline, held_out in candidates.items()}

    def is_beaten(pipeline: Pipeline) -> bool:
        challengers = [candidates[other] for other in candidates if accuracies[other] > accuracies[pipeline]]
        tests = candidates[pipeline].compare_challengers(challengers, create_difference_rng(settings.seed))
        return any(classify_difference(test.estimate, settings.equivalence_margin) == AHEAD for test in tests)

    return next(pipeline for pipeline in sort_by_preference(candidates) if not is_beaten(pipeline))


def select_pipelines(
    grid: PipelineGrid, population: str, results: PipelineResults
) -> PipelineSelection | None:
    """Select the winner and the nested choice. Return None if no pipeline was fitted on every split."""
    settings, splits = grid.settings, grid.design.splits[population]
    complete = {pipeline: result.held_out for pipeline, result in results.items() if result.held_out}
    if not complete:
        return None
    winner = choose_pipeline(complete, settings)
    others = [pipeline for pipeline in sort_by_preference(complete) if pipeline != winner]
    tests = complete[winner].compare_challengers(
        [complete[pipeline] for pipeline in others], create_difference_rng(settings.seed)
    )
    differences = dict(zip(others, tests, strict=True))
    standings = {winner: WINNER} | {
        pipeline: classify_difference(difference.estimate, settings.equivalence_margin)
        for pipeline, difference in differences.items()
    }
    nested_pipelines = {split_id: _choose_in_training(results, split_id, settings) for split_id in splits}
    predictions = {
        split_id: results[pipeline].fits[split_id].predictions
        for split_id, pipeline in nested_pipelines.items()
    }
    nested = join_predictions(grid, splits, predictions)
    return PipelineSelection(winner, complete[winner], differences, standings, nested_pipelines, nested)


def build_difference_table(selections: Mapping[str, PipelineSelection]) -> pd.DataFrame:
    """Tabulate each pipeline's balanced accuracy minus the winner's. `p_holm` is per population."""
    records = []
    for population, selection in selections.items():
        winner, differences = selection.winner, selection.differences
        adjusted = adjust_p_values_holm(np.array([test.p_value for test in differences.values()]))
        for (pipeline, test), p_holm in zip(differences.items(), adjusted, strict=True):
            names = (population, pipeline.model, pipeline.selector, winner.model, winner.selector)
            standing = selection.standings[pipeline]
            records.append((*names, *test, p_holm, standing, standing != BEHIND))
    return pd.DataFrame(records, columns=_DIFFERENCE_COLUMNS).astype({"ties": bool})


def _choose_in_training(results: PipelineResults, split_id: int, settings: CompareSettings) -> Pipeline:
    """Use this split's inner folds only: the other splits were trained on its test rows."""
    candidates = {
        pipeline: fit.inner_predictions
        for pipeline, result in results.items()
        if (fit := result.fits.get(split_id)) and fit.inner_predictions
    }
    return choose_pipeline(candidates, settings) if candidates else next(iter(results))
