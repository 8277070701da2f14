"""Read a model's covariates from a new cohort's metadata."""

import numpy as np

from bvkit.cohort.cells import is_missing, match_columns, normalize_value, parse_number, to_text
from bvkit.cohort.cohort import Cohort
from bvkit.core.errors import InputError, format_names
from bvkit.model.model import Model


def build_covariate_matrix(model: Model, cohort: Cohort) -> np.ndarray:
    """Return a (sample_count, covariate_count) matrix, with NaN for missing values."""
    columns = [_read_covariate(name, model, cohort) for name in model.inputs.covariates]
    return np.array(columns, dtype=np.float64).reshape(len(columns), len(cohort.table.sample_ids)).T


def _read_covariate(name: str, model: Model, cohort: Cohort) -> np.ndarray:
    """Return a numeric column or, for a `name` such as `smoker=yes`, the indicator of that level."""
    headers = list(cohort.metadata.columns)
    if name in cohort.covariates:
        return cohort.covariates[name]
    header, separator, level = (name, "", "") if match_columns(name, headers) else name.partition("=")
    matches = match_columns(header, headers)
    if len(matches) != 1:
        raise InputError(
            f"{model.name} requires the covariate {header!r} in exactly one metadata column; {cohort.name} "
            f"has {len(matches)}. Provide it with `metadata`, or use a model without covariates."
        )
    cells = ["" if is_missing(text) else text for text in map(to_text, cohort.metadata[matches[0]])]
    if separator:
        indicators = [normalize_value(cell) == normalize_value(level) if cell else np.nan for cell in cells]
        return np.array(indicators, dtype=float)
    values = np.array([parse_number(cell) for cell in cells])
    if invalid_cells := [cell for cell, value in zip(cells, values, strict=True) if cell and np.isnan(value)]:
        raise InputError(
            f"{model.name} requires numeric values in column {matches[0]!r}; {cohort.name} has "
            f"{format_names(invalid_cells, 1)}. Enter a number, or leave the cell empty."
        )
    return values
