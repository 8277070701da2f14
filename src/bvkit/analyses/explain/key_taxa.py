"""The key taxa: held-out reliance on each feature, averaged over a population's equivalent models."""

import numpy as np
import pandas as pd
from scipy import sparse, special

from bvkit.analyses.explain.importance import classify_directions
from bvkit.analyses.explain.job import ExplainJob, SplitKey
from bvkit.analyses.explain.reliance import compute_slope_decrease, measure_reliance, subsample_by_class
from bvkit.core.seeds import create_generator
from bvkit.evaluation.significance import SIGNIFICANCE_LEVEL
from bvkit.execution.tasks import TaskRecord
from bvkit.training.associations import is_varying
from bvkit.training.dataset import count_subjects_by_class

KEY_TAXA_COLUMNS = [
    *("population", "feature", "importance", "name", "direction", "is_key"),
    *("importance_low", "importance_high", "importance_min", "importance_max", "model_count"),
    *("probability_trend", "p_bonferroni"),
]
DRAW_COUNT = 4
MAX_CLASS_SIZE = 100
"""The maximum number of test samples per class and split."""
MIN_KEY_IMPORTANCE = 0.01


def measure_split_reliance(job: ExplainJob, key: SplitKey) -> TaskRecord:
    """Measure each equivalent model's reliance on one split's test rows."""
    dataset, specifications = job.dataset, job.equivalent_specifications[key]
    rng = create_generator(job.settings.seed, "key taxa", *key)
    train, test = specifications[0].split
    rows = subsample_by_class(test, dataset.y, MAX_CLASS_SIZE, rng)
    models = [specification.fit(dataset) for specification in specifications]
    return {"rows": rows} | measure_reliance(dataset, models, train, rows, DRAW_COUNT, rng)._asdict()


def build_key_taxa_table(job: ExplainJob, population: str, records: list[TaskRecord]) -> pd.DataFrame:
    """Return the screened features by descending importance, indexed by their columns in `Dataset.X`."""
    dataset = job.dataset
    columns = np.unique(np.concatenate([record["columns"] for record in records]))
    rows = np.concatenate([record["rows"] for record in records])
    error_increase = np.concatenate([_expand(record, "error_increase", columns) for record in records], 2)
    absolute_change, signed_change = (
        np.mean([_expand(record, field, columns) for record in records], axis=(0, 1))
        for field in ("absolute_change", "signed_change")
    )
    model_importance = compute_slope_decrease(error_increase, dataset.y[rows])
    importance = model_importance.mean(axis=0)
    y, subject_ids = dataset.y[rows], dataset.subject_ids[rows]
    standard_errors = _compute_standard_errors(error_increase.mean(axis=0), y, subject_ids)
    degrees_of_freedom = max(min(count_subjects_by_class(y, subject_ids)) - 1, 1)
    margins = special.stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2) * standard_errors
    # A chance association is shared by training and test rows, so adjust for all the features screened.
    t_values = np.divide(importance, standard_errors, out=np.zeros(columns.size), where=standard_errors > 0)
    test_count = is_varying(dataset.X[job.population_rows[population]]).sum()
    p_values = np.minimum(test_count * special.stdtr(degrees_of_freedom, -t_values), 1)
    table = pd.DataFrame(
        {
            "population": population,
            "feature": [dataset.features[column] for column in columns],
            "importance": importance,
            "name": [dataset.display_names[column] for column in columns],
            "direction": classify_directions(absolute_change, signed_change),
            "is_key": (importance >= MIN_KEY_IMPORTANCE) & (p_values < SIGNIFICANCE_LEVEL),
            "importance_low": importance - margins,
            "importance_high": importance + margins,
            "importance_min": model_importance.min(axis=0),
            "importance_max": model_importance.max(axis=0),
            "model_count": len(model_importance),
            "probability_trend": signed_change,
            "p_bonferroni": p_values,
        },
        index=columns,
    )
    return table.sort_values("importance", ascending=False, kind="stable")


def _expand(record: TaskRecord, field: str, columns: np.ndarray) -> np.ndarray:
    """Expand axis 1 of `record[field]` to `columns`, with zero for those that the split did not screen."""
    values = record[field]
    expanded = np.zeros((len(values), columns.size, *values.shape[2:]))
    expanded[:, np.searchsorted(columns, record["columns"])] = values
    return expanded


def _compute_standard_errors(
    error_increase: np.ndarray, y: np.ndarray, subject_ids: np.ndarray
) -> np.ndarray:
    """Return the subject-clustered standard error of each row's sum of the two class means."""
    class_means = np.column_stack([error_increase[:, y == label].mean(axis=1) for label in (0, 1)])
    influence = (error_increase - class_means[:, y]) / np.bincount(y)[y]
    subject_sums = sparse.csr_array((np.ones(y.size), (subject_ids, np.arange(y.size)))) @ influence.T
    return np.linalg.norm(subject_sums, axis=0)
