"""The model card: training data and held-out performance, without sample or subject IDs."""

from typing import Any

import numpy as np

from bvkit.cohort.genus_totals import find_genus_totals
from bvkit.core.seeds import create_generator
from bvkit.core.version import __version__
from bvkit.evaluation.intervals import estimate_metrics, to_columns
from bvkit.training.dataset import TOTAL, Dataset

RESEARCH_ONLY = "For research use only. It is not a diagnostic test."
_METRICS = ("balanced_accuracy", "auc", "sensitivity", "specificity")


def build_model_card(dataset: Dataset, method: str, **extra_fields: Any) -> dict[str, Any]:
    """Build the card of a model fitted on `dataset`. `method` starts its summary: "A random forest"."""
    cohort, subject_count = dataset.cohort, np.unique(dataset.subject_ids).size
    label = cohort.labels.definition if cohort.labels else ""
    limits = [RESEARCH_ONLY, f"Its probabilities assume the training cohort's {cohort.outcome} prevalence."]
    warnings = ["The model was trained on simulated data, and is not valid for real samples."]
    grouping = _describe_grouping(dataset)
    return {
        "summary": (
            f"{method}, fitted on {dataset.y.size:,} samples from {subject_count:,} subjects ({label})."
            + f" {grouping}" * (subject_count < dataset.y.size)
        ),
        "grouping": grouping,
        "cohorts": sorted({cohort.name, *dataset.study} - {""}),
        "checksums": sorted(cohort.checksums.values()),
        "simulated": cohort.simulated,
        "label": label,
        "outcome": cohort.outcome,
        "samples": dataset.y.size,
        "women": subject_count,
        "positives": int(dataset.y.sum()),
        "trained_by": f"bvkit {__version__}",
        **({"genus_totals": "subtracted"} if find_genus_totals(cohort.table) else {}),
        **extra_fields,
        "warnings": warnings * cohort.simulated + extra_fields.get("warnings", []),
        "limits": limits + extra_fields.get("limits", []),
    }


def _describe_grouping(dataset: Dataset) -> str:
    """State which samples were kept together in cross-validation."""
    cohort, grouped = dataset.cohort, []
    subject_count = dataset.y.size if cohort.subject is None else len(set(cohort.subject))
    if subject_count < dataset.y.size:
        grouped.append("each subject's samples" + " (subjects were inferred)" * cohort.is_subject_inferred)
    if dataset.subject_ids.max() + 1 < subject_count:
        grouped.append("duplicate and near-duplicate samples")
    if not grouped:
        return "Every sample was treated as a different subject."
    return f"Every split kept {' and '.join(grouped)} on one side."


def summarize_held_out_performance(
    dataset: Dataset, scores: np.ndarray, calls: np.ndarray, fold_indices: np.ndarray, seed: int
) -> list[dict[str, Any]]:
    """Return one entry per population from held-out `scores` and `calls`, excluding NaN scores."""
    entries = []
    for population, rows in dataset.get_population_rows().items():
        rows = rows[~np.isnan(scores[rows])]
        entry: dict[str, Any] = {"population": population, "samples": rows.size}
        if reason := dataset.check_sample_size(rows):
            entries.append(entry | {"note": reason})
            continue
        estimates = estimate_metrics(
            dataset.y[rows],
            scores[rows],
            calls[rows],
            dataset.subject_ids[rows],
            create_generator(seed, "card", population),
            splits=fold_indices[rows],
            pooled=population != TOTAL,
        )
        entries.append(entry | to_columns({name: estimates[name] for name in _METRICS}))
    return entries
