"""`Wells`: the measurements of one or more plates, before they are converted and averaged."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from bvkit.cohort.cells import is_missing, to_text
from bvkit.core.errors import InputError, format_names
from bvkit.io.number_parser import DecimalMark, NumberParser, find_decimal_mark_examples

type WellUnit = Literal["ct", "log10-copies", "copies"]

_SPACED_DECIMAL_COMMA = re.compile(r"\d\s\d{3},\d")
_DEFAULTS = {"role": "sample", "plate": "", "quantity": np.nan, "slope": np.nan, "intercept": np.nan}


@dataclass(frozen=True, eq=False)
class Wells:
    """One row per well and target."""

    frame: pd.DataFrame
    """`sample`, `target`, `value` (0 for a non-detect; NaN if omitted) and the columns of `_DEFAULTS`."""
    unit: WellUnit
    source: str
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Text, indexed by sample ID."""
    notes: tuple[str, ...] = ()


def build_well_frame(**columns: object) -> pd.DataFrame:
    """Return the `frame` of `Wells`, with defaults for the optional columns."""
    return pd.DataFrame(_DEFAULTS | columns)


def infer_decimal_mark(cells: Sequence[object], default: DecimalMark | None, source: str) -> DecimalMark:
    """Return the decimal mark that `cells` show, else `default`; raise InputError if it is undecidable."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    if any(map(_SPACED_DECIMAL_COMMA.search, texts)):
        return "comma"
    examples = find_decimal_mark_examples(texts)
    if ("comma" in examples) != ("point" in examples):
        return "comma" if "comma" in examples else "point"
    if examples and default is None:
        raise InputError(
            f"In {source}, the decimal mark of {format_names(examples.values())} is ambiguous. Specify "
            "`decimal='point'` or `decimal='comma'`."
        )
    return default or "point"


def parse_cells(
    cells: Sequence[object], mark: DecimalMark | None, locate_cell: Callable[[int], str]
) -> np.ndarray:
    """Parse numbers, with 0 for a stated non-detect and NaN for a missing value. Other text is an error."""
    values = np.array(NumberParser(mark).parse_cells(cells))
    for index in np.flatnonzero(~np.isfinite(values)).tolist():
        if not is_missing(text := to_text(cells[index])):
            raise InputError(
                f"{locate_cell(index)} is {format_names([text])}, not a number. Enter a number, or ND "
                "for a non-detect."
            )
    return values
