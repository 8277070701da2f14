"""The card of a calibrated model."""

import json
from typing import Any

import numpy as np
import pandas as pd

from bvkit.analyses.validate.overlap import (
    CALIBRATION_KEY,
    compute_fingerprint,
    detect_public_cohorts,
    detect_training_overlap,
)
from bvkit.cohort.cohort import Cohort
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import from_columns
from bvkit.inference.baselines import UNCALIBRATED_NOTE
from bvkit.model.model import Model
from bvkit.report.formatting import format_count, format_interval
from bvkit.training.dataset import check_sample_size

_MIN_AUC = 0.6


def build_calibrated_card(
    original: Model,
    calibrated: Model,
    cohort: Cohort,
    labelled: HeldOutPredictions,
    performance: pd.DataFrame,
    prevalence: pd.DataFrame,
) -> dict[str, Any]:
    """Extend the card of `original`. The index of `performance` is before, after and change."""
    assert cohort.labels is not None
    subject_count = np.unique(labelled.subject_ids).size

    def format_metric(stage: str, name: str) -> str:
        return format_interval(*from_columns(performance.loc[stage], name))

    summary = [
        f"Calibrated on {format_count(labelled.y.size, 'labelled sample')} from "
        f"{format_count(subject_count, 'subject')} ({cohort.labels.definition}; {labelled.y.sum():,} "
        f"positive). The threshold is {calibrated.threshold:.2f}."
    ]
    for name, heading in (("balanced_accuracy", "Balanced accuracy"), ("brier", "The Brier score")):
        if pd.notna(performance.loc["before", name]):
            summary.append(
                f"{heading} is {format_metric('before', name)} before calibration and "
                f"{format_metric('after', name)} after it, by cross-validation: a change of "
                f"{format_metric('change', name)}."
            )
    if reason := check_sample_size(labelled.y, labelled.subject_ids, cohort.outcome):
        summary.append(f"The labels do not give a reliable estimate of accuracy ({reason}).")
    if detect_training_overlap(original, cohort, detect_public_cohorts(cohort)):
        summary.append("The original model was trained on this cohort, so these estimates are optimistic.")
    total = prevalence.iloc[0]
    summary.append(
        f"The prevalence in {format_count(total['sample_count'], 'sample')} is "
        f"{format_interval(*from_columns(total, 'prevalence'))}. Ranges are 95% confidence intervals."
    )
    warnings = original.get_card_strings("warnings")
    if performance.loc["before", "auc"] < _MIN_AUC and not reason:
        warnings.append(
            f"The model's AUC on the labels used for calibration is {format_metric('before', 'auc')}, and "
            "calibration cannot raise it. Check that each label belongs to its sample."
        )
    reader = " and the slide reader" if cohort.is_bv else ""
    limits = [
        f"The calibration applies to the protocol{reader} of {cohort.name} only.",
        *(f"The original model: {text}" for text in original.get_card_strings("summary")),
        *(text for text in original.get_card_strings("limits") if text != UNCALIBRATED_NOTE),
    ]
    details = {
        "cohort": cohort.name,
        "fingerprint": compute_fingerprint(cohort),
        "performance": _to_records(performance.reset_index(names="stage")),
        "prevalence": _to_records(prevalence)[0],
    }
    return original.card | {
        "summary": summary,
        "limits": limits,
        "warnings": warnings,
        CALIBRATION_KEY: details,
    }


def _to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.to_json(orient="records", double_precision=4))
