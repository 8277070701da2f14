"""Format a data frame as the text cells of an HTML table."""

import json
import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
import pandas as pd

from bvkit.report.embedding import compress_to_base64

MAX_SHOWN_ROWS = 300
_MAX_DECIMALS = 3
_MAX_UNWRAPPED_LENGTH = 40


@dataclass(frozen=True)
class DisplayTable:
    """A table's text, with a CSS class per column."""

    headings: list[str]
    column_classes: list[str]
    rows: list[tuple[str, ...]]
    """At most `MAX_SHOWN_ROWS` rows."""
    compressed_rows: str
    """All rows as compressed JSON, which the page sorts; empty if `rows` is complete."""


def build_display_table(frame: pd.DataFrame) -> DisplayTable:
    """Format every cell of `frame`."""
    columns = [format_column(values.tolist()) for _, values in frame.items()]
    rows = list(zip(*columns, strict=True))
    return DisplayTable(
        headings=[str(name).replace("_", " ") for name in frame.columns],
        column_classes=[
            _get_column_class(dtype.kind, cells) for dtype, cells in zip(frame.dtypes, columns, strict=True)
        ],
        rows=rows[:MAX_SHOWN_ROWS],
        compressed_rows=compress_to_base64(json.dumps(rows).encode()) if len(rows) > MAX_SHOWN_ROWS else "",
    )


def _get_column_class(dtype_kind: str, cells: list[str]) -> str:
    if dtype_kind in "iuf":
        return "number"
    if any(len(cell) > _MAX_UNWRAPPED_LENGTH for cell in cells):
        return "prose"
    return "estimate" if any(cell.lstrip("-+")[:1].isdigit() for cell in cells) else ""


def format_column(values: list[object]) -> list[str]:
    """Format `values` with the fewest decimals that represent all of them exactly, or else with three."""
    numbers = [float(value) for value in values if isinstance(value, Real) and math.isfinite(value)]
    decimals = next(
        (
            count
            for count in range(_MAX_DECIMALS)
            if all(round(number, count) == number for number in numbers)
        ),
        _MAX_DECIMALS,
    )
    return [_format_cell(value, decimals) for value in values]


def _format_cell(value: object, decimals: int) -> str:
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if not isinstance(value, Real):
        return str(value)
    number = float(value)
    if math.isnan(number):
        return ""
    if 0 < number < 0.0005:
        return f"{number:.1e}"
    return f"{number:z,.{decimals if abs(number) < 100 else min(decimals, 1)}f}"
