"""Detect overlap with the training data. Model files hold no sample IDs, so whole tables are compared."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bvkit.cohort.cohort import Cohort
from bvkit.evaluation.intervals import from_columns, list_interval_columns
from bvkit.inference.named_models import BUILTIN
from bvkit.io.datasets import get_public_cohorts
from bvkit.model.model import Model
from bvkit.report.formatting import format_interval

# Each public cohort's sample count and largest mean relative abundances, which any copy of it shares.
_PUBLIC_FINGERPRINTS = {
    "ravel2011": (394, (0.3455, 0.2313, 0.0624, 0.0617)),
    "srinivasan2012": (220, (0.3111, 0.1897, 0.0901, 0.0639)),
    "gajer2012": (937, (0.3632, 0.1777, 0.1453, 0.0505)),
    "ravel2013_daily": (1657, (0.2959, 0.2171, 0.1032, 0.0562)),
    "holm2023": (650, (0.1206, 0.0906, 0.0869, 0.0552)),
    "usyk2022_molbv": (80, (0.1671, 0.0887, 0.0745, 0.0477)),
    "hummelen2010": (272, (0.4259, 0.2149, 0.0444, 0.0443)),
    "xiao2016": (201, (0.3604, 0.1115, 0.0575, 0.0400)),
    "deng2018": (40, (0.3184, 0.2828, 0.1131, 0.0475)),
}
CALIBRATION_KEY = "local_calibration"
"""The card entry that `calibrate` adds."""
_FINGERPRINT_SIZE = 4
_FINGERPRINT_TOLERANCE = 5e-4


def detect_public_cohorts(cohort: Cohort) -> set[str]:
    """Detect the public cohorts that `cohort` equals or contains, by name, checksum or fingerprint."""
    names = {cohort.name, *(() if cohort.study is None else cohort.study)}
    checksums = set(cohort.checksums.values())
    copies = {
        name for name, fingerprint in _PUBLIC_FINGERPRINTS.items() if _has_fingerprint(cohort, *fingerprint)
    }
    return copies | {
        name
        for name, entry in get_public_cohorts().items()
        if name in names or any(file.sha256 in checksums for file in entry.files.values())
    }


def identify_training_data(model: Model, cohort: Cohort, public_names: set[str]) -> str:
    """Name the training data of `model` that `cohort` or its `public_names` overlap; empty if none."""
    training_names = model.get_card_strings("cohorts")
    has_training_file = not set(cohort.checksums.values()).isdisjoint(model.get_card_strings("checksums"))
    is_training_table = has_training_file or _has_fingerprint(
        cohort, model.card.get("samples"), model.inputs.mean_abundance
    )
    shared_names = [name for name in training_names if name in public_names]
    if not shared_names and not is_training_table:
        return ""
    return ", ".join(shared_names or training_names) or "this table"


def describe_overlap(model: Model, cohort: Cohort, public_names: set[str]) -> str:
    """Complete "The model was ..." with its use of these samples; empty if none is detected."""
    if identify_training_data(model, cohort, public_names):
        return "trained on this cohort"
    return "calibrated on this cohort" if is_calibration_table(model, cohort) else ""


def detect_training_overlap(model: Model, cohort: Cohort, public_names: set[str]) -> list[str]:
    """Return a warning if `model` was trained on `cohort` or on one of its `public_names`."""
    if not (training_data := identify_training_data(model, cohort, public_names)):
        return []
    return [
        f"The model was trained on {training_data}, which these samples come from. Unless these subjects "
        "were excluded from training, the estimates are optimistic and are not a validation."
        f"{describe_left_out_performance(model, public_names)}"
    ]


def describe_left_out_performance(model: Model, public_names: set[str]) -> str:
    """Return one sentence, with a leading space, per row of `find_left_out_performance`."""
    return "".join(
        f" With {row['cohort']} left out of training, its balanced accuracy there is "
        f"{format_interval(*from_columns(row, 'balanced_accuracy'), digits=3)}."
        for row in find_left_out_performance(model, public_names)
    )


def detect_calibration_overlap(model: Model, cohort: Cohort) -> list[str]:
    """Return a warning if `model` was calibrated on the table of `cohort`."""
    if not is_calibration_table(model, cohort):
        return []
    return [
        "The model was calibrated on this table. Unless these subjects' labels were excluded from the "
        "calibration, the estimates are optimistic: report the cross-validated ones on the model card."
    ]


def is_calibration_table(model: Model, cohort: Cohort) -> bool:
    """Whether `model` was last calibrated on the table of `cohort`."""
    details = model.card.get(CALIBRATION_KEY)
    return isinstance(details, dict) and details.get("fingerprint") == compute_fingerprint(cohort)


def find_left_out_performance(model: Model, public_names: set[str]) -> list[dict[str, Any]]:
    """Return the built-in model's card rows for `public_names`, each measured without that cohort."""
    rows = model.card.get("by_cohort")
    if model.adjustment or not isinstance(rows, list):
        return []
    return [
        row
        for row in rows
        if isinstance(row, dict)
        and row.get("model") == BUILTIN
        and str(row.get("cohort")) in public_names
        and all(isinstance(row.get(name), float) for name in list_interval_columns(["balanced_accuracy"]))
    ]


def compute_fingerprint(cohort: Cohort) -> list[float]:
    """Return the sample count and the largest mean relative abundances, as JSON values."""
    return [len(cohort.table.sample_ids), *_compute_top_abundances(cohort).round(4).tolist()]


def _compute_top_abundances(cohort: Cohort) -> np.ndarray:
    return np.sort(cohort.table.to_relative_abundance().mean(axis=0))[-_FINGERPRINT_SIZE:]


def _has_fingerprint(cohort: Cohort, sample_count: object, mean_abundances: ArrayLike) -> bool:
    if sample_count != len(cohort.table.sample_ids):
        return False
    observed = _compute_top_abundances(cohort)
    expected = np.sort(mean_abundances)[-_FINGERPRINT_SIZE:]
    return observed.size == expected.size and np.allclose(
        observed, expected, rtol=0, atol=_FINGERPRINT_TOLERANCE
    )
