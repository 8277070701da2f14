"""Detect covariates that define the label or are a recoding of it."""

import math
import re

import numpy as np
import pandas as pd

from bvkit.cohort.cells import normalize_value, parse_numbers, split_header_words, to_cell_texts
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.labels import MISSING, Labels

_CRITERION_HEADERS = {
    "nugent": re.compile(r"nugent|morphotype|\bison\b|\bgram (stain|score)"),
    "amsel": re.compile(
        r"amsel|\b(vag|vaginal)?ph[a-h]?\b|clue|whiff|\bamine|\bkoh\b|discharge|\bvag (dis|fluid)\b"
    ),
}
"""By diagnostic method, the headers of the columns that define its label."""
_LEAK_THRESHOLD = 0.98
"""The balanced accuracy or absolute rank correlation from which a column counts as a recoding."""
_SIGNIFICANCE_LEVEL = 1e-3
"""The maximum probability that a column separates the classes by chance."""


def describe_leak(cohort: Cohort, labels: Labels, column: str) -> str | None:
    """Return why the header or values of metadata `column` leak `labels`, or None if they do not."""
    if column == labels.column:
        return "it is the label"
    method_by_criterion = {
        header: method.title()
        for method in _infer_diagnostic_methods(cohort, labels)
        for header in cohort.metadata.columns
        if _CRITERION_HEADERS[method].search(" ".join(split_header_words(header)))
    }
    if column in method_by_criterion:
        return f"it defines or recodes the {method_by_criterion[column]} label"
    cells = to_cell_texts(cohort.metadata[column])
    if _can_predict_label(cells, labels.y):
        return f"its values recode the label {labels.column!r}"
    for criterion, method in method_by_criterion.items():
        if _is_recoding(cells, to_cell_texts(cohort.metadata[criterion])):
            return f"its values recode {criterion!r}, which defines the {method} label"
    return None


def _infer_diagnostic_methods(cohort: Cohort, labels: Labels) -> list[str]:
    """Return the methods that define the label. A binary label takes any method whose column predicts it."""
    declared = {labels.kind, "nugent" if (labels.category != MISSING).any() else labels.kind}

    def has_matching_column(method: str) -> bool:
        columns = (column for column in cohort.metadata.columns if method in column.lower())
        return any(_can_predict_label(to_cell_texts(cohort.metadata[column]), labels.y) for column in columns)

    return [
        method
        for method in _CRITERION_HEADERS
        if method in declared or (labels.kind == "binary" and has_matching_column(method))
    ]


def _can_predict_label(cells: list[str], y: np.ndarray) -> bool:
    """Whether a majority vote per category, or one numeric threshold, predicts `y` at `_LEAK_THRESHOLD`."""
    is_labelled = y != MISSING
    is_present = np.array([bool(cell) for cell in cells])
    keys = np.array([normalize_value(cell) for cell in cells], dtype=object)
    values = parse_numbers(cells)
    if _can_predict_by_category(keys[is_labelled], y[is_labelled]):  # Missing counts as a category here.
        return True
    is_complete = is_labelled & is_present
    keys, values, y = keys[is_complete], values[is_complete], y[is_complete]
    if _can_predict_by_category(keys, y):
        return True
    if np.isnan(values).any() or _compute_log_permutation_count(y) < math.log(2 / _SIGNIFICANCE_LEVEL):
        return False
    positive_fractions, negative_fractions = _compute_class_distributions(values, y)
    return bool(0.5 + np.abs(np.cumsum(positive_fractions - negative_fractions)).max() / 2 >= _LEAK_THRESHOLD)


def _can_predict_by_category(keys: np.ndarray, y: np.ndarray) -> bool:
    category_count = len(set(keys))
    min_log_count = category_count * math.log(2) - math.log(_SIGNIFICANCE_LEVEL)
    if _compute_log_permutation_count(y) < min_log_count or 4 * category_count > y.size:
        return False
    return bool(np.maximum(*_compute_class_distributions(keys, y)).sum() / 2 >= _LEAK_THRESHOLD)


def _compute_class_distributions(values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the fractions of positive and of negative samples at each sorted distinct value."""
    codes = np.unique(values, return_inverse=True)[1]
    return np.bincount(codes, y == 1) / (y == 1).sum(), np.bincount(codes, y == 0) / (y == 0).sum()


def _compute_log_permutation_count(y: np.ndarray) -> float:
    """Return the log of the number of distinct permutations of `y`: log(n choose k), for k positives."""
    n, k = y.size, int((y == 1).sum())
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _is_recoding(cells: list[str], criterion_cells: list[str]) -> bool:
    """Whether `cells` is a dichotomization, monotonic transform or relabelling of `criterion_cells`."""
    rows = [row for row, pair in enumerate(zip(cells, criterion_cells, strict=True)) if all(pair)]
    keys, criterion_keys = (
        [normalize_value(column[row]) for row in rows] for column in (cells, criterion_cells)
    )
    levels = sorted(set(keys))
    if len(rows) < 20 or len(levels) < 2 or len(set(criterion_keys)) < 2:
        return False
    if len(levels) == 2 and _can_predict_label(criterion_keys, np.array([levels.index(key) for key in keys])):
        return True
    pairs = pd.DataFrame({"covariate": parse_numbers(keys), "criterion": parse_numbers(criterion_keys)})
    if pairs.notna().all(axis=None) and abs(pairs.rank().corr().iloc[0, 1]) >= _LEAK_THRESHOLD:
        return True
    is_bijection = len(set(zip(keys, criterion_keys, strict=True))) == len(levels) == len(set(criterion_keys))
    return 4 * len(levels) <= len(rows) and is_bijection
