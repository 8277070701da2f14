"""Parse and evaluate the `where` conditions that select samples."""

import operator
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bvkit.cohort.cells import (
    find_column,
    fold_text,
    is_missing,
    normalize_value,
    parse_number,
    parse_numbers,
)
from bvkit.core.errors import InputError, format_names, suggest_choice

_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==|=|<|>)(.*)", re.DOTALL)
_NUMERIC_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def parse_condition(condition: str) -> tuple[str, str, str]:
    """Split `condition` into its column, comparison operator and value."""
    match = _CONDITION.fullmatch(condition)
    if not match:
        raise InputError(f"`where` requires the form COLUMN=VALUE, such as site=vagina; got {condition!r}.")
    return match[1].strip(), match[2].replace("==", "="), match[3].strip()


def evaluate_conditions(metadata: pd.DataFrame, conditions: Sequence[str], source: str) -> np.ndarray:
    """Return the mask of rows that meet all `conditions`. `=` conditions on one column combine with OR."""
    is_selected = np.ones(len(metadata), dtype=bool)
    equality_masks: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(metadata), dtype=bool))
    for condition in conditions:
        name, comparison, value = parse_condition(condition)
        column = find_column(name, list(metadata.columns), "`where`", source)
        cells, location = metadata[column].tolist(), f"column {column!r} of {source}"
        if comparison in _NUMERIC_COMPARISONS:
            operands = _parse_operands(cells, value, condition, location)
            is_selected &= _NUMERIC_COMPARISONS[comparison](*operands)
            continue
        is_equal = _match_value(cells, value)
        if not is_equal.any():
            suggestion = suggest_choice(value, dict.fromkeys(cells))
            raise InputError(f"`where` {condition!r}: no sample has {value!r} in {location}. {suggestion}")
        if comparison == "=":
            equality_masks[column] |= is_equal
        else:
            is_selected &= ~is_equal
    return np.logical_and.reduce([is_selected, *equality_masks.values()])


def _match_value(cells: list[str], value: str) -> np.ndarray:
    distinct = set(cells)
    if not value:
        matches = set(filter(is_missing, distinct))
    elif re.match(r"0\d", value) and value in distinct:  # A zero-padded ID: 007 must not match 7.
        matches = {value}
    else:
        matches = {
            cell
            for cell in distinct
            if fold_text(cell) == fold_text(value) or normalize_value(cell) == normalize_value(value)
        }
    return np.array([cell in matches for cell in cells], dtype=bool)


def _parse_operands(cells: list[str], value: str, condition: str, location: str) -> tuple[np.ndarray, float]:
    context = f"`where` {condition!r} compares numbers"
    if np.isnan(parse_number(value)):
        raise InputError(f"{context}, but {value!r} is not numeric. Use = or != for text.")
    if invalid := [
        cell for cell in dict.fromkeys(cells) if np.isnan(parse_number(cell)) and not is_missing(cell)
    ]:
        raise InputError(
            f"{context}, but {location} contains {format_names(invalid)}. Fix those cells, or use = or !=."
        )
    return parse_numbers(cells), parse_number(value)
