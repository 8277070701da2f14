"""Boundary maps: evaluated on each split's test samples, then fitted on all samples."""

import numpy as np
import pandas as pd

from bvkit.analyses.explain.job import ExplainJob, SplitKey
from bvkit.analyses.explain.pairs import Pair, RejectedPair
from bvkit.analyses.explain.population import PopulationRecords
from bvkit.analyses.explain.projection import PairProjection, compute_selection_score
from bvkit.analyses.explain.result import BoundaryView, PopulationBoundaries
from bvkit.core.seeds import derive_seed
from bvkit.evaluation.intervals import to_columns
from bvkit.execution.tasks import TaskRecord
from bvkit.model.boundary import BoundaryMap
from bvkit.training.pipeline import FitError, fit_pipeline

_NAME_COLUMNS = ["population", "taxon_x", "taxon_y", "name_x", "name_y"]
_METRIC_COLUMNS = [
    metric + suffix for metric in ("fidelity", "balanced_accuracy") for suffix in ("", "_low", "_high")
]
BOUNDARY_COLUMNS = [*_NAME_COLUMNS, *_METRIC_COLUMNS, "repeat_disagreement", "chosen", "reason"]
CHOICE_COLUMNS = [
    *(*_NAME_COLUMNS, "pairs", "fidelity", "balanced_accuracy"),
    *(f"nested_{column}" for column in _METRIC_COLUMNS),
    *("chosen_again", "model_balanced_accuracy", "one_call_fidelity"),
]
_MAX_DISPLAYED_REPEATS = 10

type SplitScores = dict[SplitKey, tuple[np.ndarray, float]]
"""Each split's scores for all rows of its population, and its threshold."""


def fit_final_model(job: ExplainJob, key: tuple[str]) -> TaskRecord:
    """Fit a population's best pipeline on all of its samples, and score them."""
    specification = next(value for (name, _), value in job.fit_specifications.items() if name == key[0])
    rows, seed = job.population_rows[key[0]], derive_seed(job.settings.seed, "whole", *key)
    try:
        fitted = fit_pipeline(job.dataset, rows, specification.pipeline, specification.settings, seed)
    except FitError as error:
        return {"error": f"No model could be fitted on all samples: {error}."}
    return {"scores": fitted.predict_probability(job.dataset.X[rows]), "threshold": float(fitted.threshold)}


def evaluate_pair(shared: tuple[ExplainJob, SplitScores], key: tuple[str, int, int]) -> TaskRecord:
    """Fit one pair's map in each split of a population, and call that split's test samples."""
    (job, split_scores), population = shared, key[0]
    projection = PairProjection(job.dataset, job.population_rows[population], key[1:])
    classes, calls = [], []
    for split_key in job.fit_specifications:
        if split_key[0] == population:
            train, test = job.locate_split(split_key)
            classes.append(projection.fit_classes(train, *split_scores[split_key]))
            calls.append(projection.predict_calls(classes[-1], test))
    return {"classes": np.array(classes[:_MAX_DISPLAYED_REPEATS]), "calls": np.concatenate(calls)}


def build_population_boundaries(
    population: PopulationRecords,
    final_model: TaskRecord,
    pair_records: dict[Pair, TaskRecord],
    is_key: np.ndarray,
) -> tuple[PopulationBoundaries, pd.DataFrame, pd.DataFrame]:
    """Return one population's maps, its `boundaries` rows and its `boundary_choice` row."""
    dataset, rows = population.job.dataset, population.job.population_rows[population.name]
    pairs, split_records = list(pair_records), population.records.values()
    test_rows, model_calls = population.predictions.rows, population.predictions.calls
    pair_calls = [record["calls"] for record in pair_records.values()]
    nested_calls = np.concatenate([record["nested_calls"] for record in split_records])
    majority_calls = np.full(nested_calls.size, model_calls.mean() > 0.5)
    calls = np.array([*pair_calls, nested_calls, model_calls, majority_calls])
    fidelities, accuracies = population.estimate_fidelity(calls), population.estimate_balanced_accuracy(calls)
    *pair_metrics, nested_metrics, model_metrics, majority_metrics = (
        to_columns({"fidelity": fidelity, "balanced_accuracy": accuracy})
        for fidelity, accuracy in zip(fidelities, accuracies, strict=True)
    )
    table = pd.DataFrame(pair_metrics)
    selection_scores = compute_selection_score(
        table["fidelity"].to_numpy(), table["balanced_accuracy"].to_numpy()
    )
    order = np.argsort(-selection_scores, kind="stable")
    best_index = int(order[0])

    views, names = [], []
    for index, (x, y) in enumerate(pairs):
        projection = PairProjection(dataset, rows, (x, y))
        boundary = BoundaryMap(
            population=population.name,
            taxon_x=dataset.features[x],
            taxon_y=dataset.features[y],
            points=projection.points,
            classes=projection.fit_classes(slice(None), final_model["scores"], final_model["threshold"]),
            is_selected=index == best_index,
            fidelity=fidelities[index].value,
            balanced_accuracy=accuracies[index].value,
            important_x=bool(is_key[x]),
            important_y=bool(is_key[y]),
        )
        views.append(BoundaryView(boundary, (x, y), pair_records[x, y]["classes"]))
        display_names = dataset.display_names[x], dataset.display_names[y]
        names.append((population.name, boundary.taxon_x, boundary.taxon_y, *display_names))
    table[_NAME_COLUMNS] = pd.DataFrame(names)
    table = table.assign(
        repeat_disagreement=[compute_disagreement(test_rows, row) for row in calls[: len(pairs)]],
        chosen=table.index == best_index,
        reason="",
    )
    choice = table.loc[[best_index]].assign(
        pairs=len(pairs),
        **{f"nested_{column}": value for column, value in nested_metrics.items()},
        chosen_again=np.mean([tuple(record["nested_pair"]) == pairs[best_index] for record in split_records]),
        model_balanced_accuracy=model_metrics["balanced_accuracy"],
        one_call_fidelity=majority_metrics["fidelity"],
    )
    boundaries = PopulationBoundaries(rows, final_model["scores"] >= final_model["threshold"], tuple(views))
    return boundaries, table.loc[order, BOUNDARY_COLUMNS], choice[CHOICE_COLUMNS]


def build_rejection_table(population: str, rejected_pairs: list[RejectedPair]) -> pd.DataFrame:
    """Return `boundaries` rows with a reason and no metrics."""
    missing_metrics = [np.nan] * (len(_METRIC_COLUMNS) + 1)
    rows = [(population, x, y, x, y, *missing_metrics, False, reason) for x, y, reason in rejected_pairs]
    return pd.DataFrame(rows, columns=BOUNDARY_COLUMNS)


def compute_disagreement(rows: np.ndarray, calls: np.ndarray) -> float:
    """Return the probability that the maps of two splits that both test a sample call it differently."""
    test_counts, positive_counts = np.bincount(rows), np.bincount(rows, calls)
    pair_count = test_counts @ (test_counts - 1) / 2
    return float(positive_counts @ (test_counts - positive_counts) / pair_count) if pair_count else np.nan
