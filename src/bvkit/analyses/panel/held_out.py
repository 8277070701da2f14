"""Held-out predictions of the panels, and the performance tables derived from them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bvkit.analyses.panel.curves import BASES, RATIOS
from bvkit.analyses.panel.nested import PanelJob
from bvkit.core.seeds import create_generator
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import to_columns
from bvkit.execution.tasks import TaskRecord
from bvkit.training.dataset import TOTAL

_ALL_TAXA = "all taxa"
_METRICS = ("balanced_accuracy", "auc", "sensitivity", "specificity")


class PanelEvaluation:
    """The test predictions of every panel and of the full model, concatenated over the splits."""

    def __init__(self, job: PanelJob, records: list[TaskRecord]) -> None:
        self._job, self._orders = job, [record["order"] for record in records]
        self._full_model = HeldOutPredictions.from_splits(
            job.dataset.y,
            job.dataset.subject_ids,
            dict(enumerate(job.splits)),
            {index: (record["full_scores"], record["full_calls"]) for index, record in enumerate(records)},
        )
        self.y = self._full_model.y
        self._selected_sizes = np.array([record["sizes"] for record in records])
        """Shape (splits, bases): the panel size selected within each training set."""
        # Shape (bases, sizes, predictions).
        self._scores = np.concatenate([record["scores"] for record in records], axis=-1)
        self._calls = np.concatenate([record["calls"] for record in records], axis=-1)

    def get_predictions(self, basis: int, size: int | np.ndarray) -> HeldOutPredictions:
        """Return the predictions for one panel size, or a size per prediction. A no-call's score is NaN."""
        index = (basis, size, np.arange(self.y.size))
        return self._full_model.with_predictions(self._scores[index], self._calls[index])

    def build_size_curve_table(self) -> pd.DataFrame:
        """Tabulate performance by basis and size, with the taxa selected within each training set."""
        return pd.DataFrame(
            {"basis": name, "size": size} | self._estimate_columns(self.get_predictions(basis, size))
            for basis, name in enumerate(BASES)
            for size in self._job.constraints.list_sizes(basis)
        )

    def build_nested_performance_table(self) -> pd.DataFrame:
        """Tabulate performance by population, with both taxa and size selected within each training set."""
        return pd.DataFrame(self._iter_nested_records())

    def build_study_table(self) -> pd.DataFrame:
        """Tabulate the ratio panel in each study, with its targets and size selected on the other studies."""
        records, targets = [], self._job.samples.target_set.targets
        for index, study in enumerate(self._job.held_out_studies):
            size, rows = self._selected_sizes[index, RATIOS], self._job.splits[index].test
            names = ", ".join(targets[column].name for column in self._orders[index][:size])
            estimates = self._estimate_columns(self.get_predictions(RATIOS, size), rows)
            records.append({"study": study, "samples": rows.size, "targets": names} | estimates)
        return pd.DataFrame(records)

    def _iter_nested_records(self) -> Iterator[dict[str, Any]]:
        dataset = self._job.dataset
        for population, rows in dataset.get_population_rows().items():
            record = {"population": population, "samples": rows.size}
            if reason := dataset.check_sample_size(np.intersect1d(rows, self._full_model.rows)):
                yield record | {"note": reason}
                continue
            subset = None if population == TOTAL else rows
            yield record | {"basis": _ALL_TAXA} | self._estimate_columns(self._full_model, subset)
            for basis, name in enumerate(BASES):
                sizes = self._selected_sizes[:, basis]
                panel = {"basis": name, "median_size": np.median(sizes), "largest_size": sizes.max()}
                held_out = self.get_predictions(basis, sizes[self._full_model.split_ids])
                yield record | panel | self._estimate_columns(held_out, subset)

    def _estimate_columns(
        self, held_out: HeldOutPredictions, rows: np.ndarray | None = None
    ) -> dict[str, float]:
        """Average the metrics over the splits, or pool the splits if `rows` selects a small subset."""
        full_model, is_panel = self._full_model, held_out is not self._full_model
        if rows is not None:
            held_out, full_model = held_out.select_rows(rows), full_model.select_rows(rows)
        pooled, is_no_call = rows is not None, np.isnan(held_out.scores)
        metrics = held_out.estimate_metrics(self._create_rng(), pooled=pooled)
        estimates = {name: metrics[name] for name in _METRICS}
        if is_panel:
            differences = held_out.estimate_differences(full_model, self._create_rng(), pooled=pooled)
            estimates["gap"] = differences["balanced_accuracy"]
        return to_columns(estimates) | {"no_call": float(is_no_call.mean())}

    def _create_rng(self) -> np.random.Generator:
        return create_generator(self._job.settings.seed, "panel intervals")
