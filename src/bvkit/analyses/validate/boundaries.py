"""Evaluate boundary maps as classifiers on an external cohort (Celeste et al. 2026, figures 4 and S1)."""

from typing import Any

import numpy as np
import pandas as pd

from bvkit.analyses.predict.compute import get_pair_columns, get_pair_names
from bvkit.analyses.validate.scoring import (
    COUNT_COLUMNS,
    GroundTruth,
    GroupRows,
    ModelPredictions,
    group_rows,
    score_calls,
)
from bvkit.core.seeds import create_generator
from bvkit.evaluation.intervals import list_interval_columns, to_columns
from bvkit.inference.calls import NO_CALL
from bvkit.inference.input_validation import find_missing_columns
from bvkit.inference.model_alignment import ModelAlignment
from bvkit.training.dataset import MIN_SUBJECTS_PER_CLASS, TOTAL

SELECTED_IN_TRAINING, BEST_IN_HINDSIGHT = "chosen in training", "best in hindsight"
_IMPORTANCE_LABELS = {
    (False, False): "neither",
    (True, False): "protective",
    (False, True): "dysbiotic",
    (True, True): "both",
}
_MAP_COLUMNS = ["trained_on", "taxon_x", "taxon_y", "name_x", "name_y", "chosen", "important"]
_PERFORMANCE_COLUMNS = [
    *COUNT_COLUMNS,
    *("correct", "fidelity"),
    *list_interval_columns(["balanced_accuracy"]),
    *("training_balanced_accuracy", "note"),
]


def build_boundary_tables(
    alignment: ModelAlignment,
    map_calls: np.ndarray,
    predictions: ModelPredictions,
    truth: GroundTruth,
    populations: GroupRows,
    cst: np.ndarray,
    seed: int,
) -> dict[str, pd.DataFrame]:
    """Evaluate each population's maps on that population, as in the paper, and `TOTAL`'s on all of them."""
    evaluator = _BoundaryEvaluator(alignment, map_calls, predictions, truth, seed)
    records, cst_records = [], []
    for population, rows in populations.items():
        records += evaluator.evaluate(population, rows)
        for name, indices in group_rows(cst[rows]).items():
            cst_records += [
                {"cst": name, **record} for record in evaluator.evaluate(population, rows[indices])
            ]
    columns = [*_MAP_COLUMNS, *_PERFORMANCE_COLUMNS]
    table = pd.DataFrame(records, columns=["population", *columns])
    return {
        "boundaries": table,
        "boundaries_by_cst": pd.DataFrame(cst_records, columns=["population", "cst", *columns]),
        "boundary_choice": _build_selection_table(table),
    }


class _BoundaryEvaluator:
    """Holds every map's calls on the labelled samples, and evaluates them on subsets."""

    def __init__(
        self,
        alignment: ModelAlignment,
        map_calls: np.ndarray,
        predictions: ModelPredictions,
        truth: GroundTruth,
        seed: int,
    ) -> None:
        self._model, self._truth, self._seed = alignment.model, truth, seed
        self._model_calls, self._held_out = predictions.calls.call, predictions.to_held_out(truth)
        self._map_calls = map_calls
        missing_columns, names = set(find_missing_columns(alignment)), self._model.inputs.names
        self._missing_taxa = [
            [names[column] for column in get_pair_columns(self._model, boundary) if column in missing_columns]
            for boundary in self._model.boundaries
        ]

    def evaluate(self, population: str, rows: np.ndarray) -> list[dict[str, Any]]:
        """Return one table row per map that applies to `population`, evaluated on `rows`."""
        counts, skip_reason = self._truth.count_samples(rows), self._truth.check_sample_size(rows)
        records = {
            index: {"population": population, **self._describe_map(index), **counts, "note": skip_reason}
            for index, boundary in enumerate(self._model.boundaries)
            if boundary.population.casefold() in (TOTAL.casefold(), population.casefold())
        }
        for index, record in records.items():
            if missing_taxa := self._missing_taxa[index]:
                record["note"] = f"the table has no feature for {' or '.join(missing_taxa)}"
        measured = [index for index in records if not self._missing_taxa[index]]
        held_out, model_calls = self._held_out.select(rows), self._model_calls[rows]
        map_calls = self._map_calls[measured][:, rows]
        call_scores = score_calls(map_calls, held_out.y)
        for index, calls, scores in zip(measured, map_calls, call_scores, strict=True):
            both_called = (calls != NO_CALL) & (model_calls != NO_CALL)
            records[index]["no_call"] = self._truth.compute_mean(calls == NO_CALL, rows)
            if counts["women"] >= MIN_SUBJECTS_PER_CLASS and both_called.any():
                fidelity = self._truth.compute_mean((calls == model_calls)[both_called], rows[both_called])
                records[index] |= {"correct": self._truth.compute_mean(scores, rows), "fidelity": fidelity}
        if measured and not skip_reason:
            rng = create_generator(self._seed, "validate maps", population)
            estimates = held_out.estimate_balanced_means(call_scores, rng, prior=(0, 1))
            for index, estimate in zip(measured, estimates, strict=True):
                records[index] |= to_columns({"balanced_accuracy": estimate})
        return list(records.values())

    def _describe_map(self, index: int) -> dict[str, Any]:
        boundary = self._model.boundaries[index]
        importance = _IMPORTANCE_LABELS[boundary.important_x, boundary.important_y]
        pair = (boundary.taxon_x, boundary.taxon_y, *get_pair_names(self._model, boundary))
        record = dict(
            zip(_MAP_COLUMNS, (boundary.population, *pair, boundary.is_selected, importance), strict=True)
        )
        return record | {"training_balanced_accuracy": boundary.balanced_accuracy}


def _build_selection_table(table: pd.DataFrame) -> pd.DataFrame:
    """Per test and training population, list the pair selected in training, then the best on this cohort."""
    records = []
    for _, maps in table.groupby(["population", "trained_on"], sort=False):
        if maps["balanced_accuracy"].notna().any():
            selected = maps[maps["chosen"]].to_dict("records")
            records += [{"choice": SELECTED_IN_TRAINING, **record} for record in selected]
            records.append({"choice": BEST_IN_HINDSIGHT, **maps.loc[maps["balanced_accuracy"].idxmax()]})
    return pd.DataFrame(records, columns=["choice", *table.columns]).drop(columns="chosen")
