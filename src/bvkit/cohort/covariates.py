"""Encode metadata columns as numeric predictors."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bvkit.cohort.cells import find_column, normalize_value, parse_numbers, to_cell_texts
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.label_leakage import describe_leak
from bvkit.core.errors import InputError, format_names

MAX_CATEGORIES = 30
_AMBIGUOUS_COMMA = re.compile(r"[1-9]\d{0,2},\d{3}")


def add_covariates(cohort: Cohort, names: Sequence[str]) -> Cohort:
    """Add the metadata columns `names` as predictors, without checking for label leakage."""
    covariates = dict(cohort.covariates)
    for name in names:
        column = find_column(name, list(cohort.metadata.columns), "`covariate`", cohort.name)
        covariates |= _encode_column(cohort, column)
    if collisions := sorted(set(covariates) & set(cohort.table.features)):
        raise InputError(
            f"{format_names(collisions)} is both a taxon and a covariate in {cohort.name}. Rename one."
        )
    return replace(cohort, covariates=covariates)


def raise_if_label_leak(cohort: Cohort, column: str) -> None:
    """Raise `InputError` if the header or values of `column` show that it defines or recodes the label."""
    if cohort.labels is not None and (reason := describe_leak(cohort, cohort.labels, column)):
        raise InputError(
            f"Column {column!r} of {cohort.name} cannot be a covariate: {reason}, so it would leak the label "
            "to the model. Remove it from `covariate`."
        )


def _encode_column(cohort: Cohort, column: str) -> dict[str, np.ndarray]:
    """Parse a numeric column, or one-hot encode a categorical one as `column=level`; NaN where missing."""
    cells = to_cell_texts(cohort.metadata[column])
    values, is_present = parse_numbers(cells), np.array([bool(cell) for cell in cells])
    prefix = f"Covariate {column!r} of {cohort.name}"
    if not is_present.any():
        raise InputError(f"{prefix} has no values. Remove it from `covariate`.")
    is_text = is_present & np.isnan(values)
    if not is_text.any():
        comma_cells = [cell for cell in cells if "," in cell]
        if comma_cells and all(map(_AMBIGUOUS_COMMA.fullmatch, comma_cells)):
            raise InputError(
                f"{prefix} has the ambiguous value {comma_cells[0]!r}: the comma may be a decimal mark or a "
                "thousands separator. Write the numbers without commas."
            )
        return {column: values}
    if 2 * is_text.sum() < is_present.sum():
        row = int(is_text.argmax())
        raise InputError(
            f"{prefix} is mostly numeric, but sample {cohort.table.sample_ids[row]!r} has "
            f"{format_names([cells[row]])}. Replace it with a number or an empty cell."
        )
    keys = np.array([normalize_value(cell) for cell in cells], dtype=object)
    levels = {key: cell for key, cell in sorted(zip(keys, cells, strict=True), reverse=True) if key}
    if len(levels) > MAX_CATEGORIES:
        raise InputError(
            f"{prefix} has {len(levels):,} categories. Group them into {MAX_CATEGORIES} or fewer."
        )
    encoded_keys = sorted(levels)[1:] if len(levels) == 2 else sorted(levels)
    return {f"{column}={levels[key]}": np.where(is_present, keys == key, np.nan) for key in encoded_keys}
