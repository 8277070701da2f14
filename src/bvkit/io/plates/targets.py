"""Read the `targets` table: each qPCR target's taxon, standard curve and detection limit."""

import math
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bvkit.cohort.cells import to_alphanumeric
from bvkit.core.errors import InputError, format_names
from bvkit.io.layout.headers import classify_header
from bvkit.io.plates.columns import is_total_target
from bvkit.io.plates.wells import infer_decimal_mark, parse_cells

MIN_SLOPE, MAX_SLOPE = -6.0, -2.0
"""Ct per tenfold increase in copies, for amplification efficiencies from 47% to 216%."""
_DEFAULT_ROW = "*"
_HEADER_SYNONYMS = {
    **dict.fromkeys(("target", "targetname", "assay", "detector"), "target"),
    **dict.fromkeys(("detectionlimit", "lod", "limitofdetection"), "detection_limit"),
    "yintercept": "intercept",
    "maxct": "max_ct",
    "maxcq": "max_ct",
    **{name: name for name in ("taxon", "slope", "intercept", "efficiency")},
}
_RANGES = {
    "slope": (MIN_SLOPE, MAX_SLOPE),
    "intercept": (10, 60),
    "efficiency": (0.5, 130),
    "detection_limit": (0, 1e12),
    "max_ct": (20, 50),
}
_REPLICATE_SUFFIX = re.compile(r"[ _.(-]+rep(licate)?[ _]?\d\)?$", re.IGNORECASE)
_TOTAL_WORD = re.compile(r"^(total|all|pan)[ _-]+|[ _(-]+(total|genus)\)?$", re.IGNORECASE)


class TargetSetting(NamedTuple):
    """One row of the table. Numbers that are not given are NaN."""

    taxon: str = ""
    slope: float = math.nan
    intercept: float = math.nan
    detection_limit: float = math.nan
    max_ct: float = math.nan


@dataclass(frozen=True)
class TargetSettings:
    """The rows of the table, keyed by the target's name."""

    rows: dict[str, dict[str, str | float]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [name for name in self.rows if name != _DEFAULT_ROW]

    def get_setting(self, target: str) -> TargetSetting:
        """Return the row of `target`, ignoring case and punctuation, completed from the row `*`."""
        rows = (row for name, row in self.rows.items() if to_alphanumeric(name) == to_alphanumeric(target))
        return TargetSetting(**self.rows.get(_DEFAULT_ROW, {}) | next(rows, {}))  # type: ignore[arg-type]


def strip_replicate_suffix(name: str) -> str:
    """Remove a suffix such as `_rep2` from a target's name."""
    return _REPLICATE_SUFFIX.sub("", name)


def normalize_target_name(name: str) -> str:
    """Reduce the name of a genus total, such as `Total Lactobacillus`, to the genus."""
    taxon = _TOTAL_WORD.sub("", name)
    return taxon if classify_header(taxon) == "taxon" and not is_total_target(name) else name


def parse_target_settings(frame: pd.DataFrame, path: Path) -> TargetSettings:
    """Validate the text table `frame`, which was read from `path`. An efficiency becomes a slope."""
    frame = frame.rename(columns=lambda name: _HEADER_SYNONYMS.get(to_alphanumeric(name), name))
    for name in frame.columns.difference([*_HEADER_SYNONYMS.values()]):
        if matches := get_close_matches(to_alphanumeric(name), _HEADER_SYNONYMS, n=1):
            raise InputError(
                f"{path} has the column {name!r}. Did you mean {_HEADER_SYNONYMS[matches[0]]!r}?"
            )
    if frame.columns.intersection(["taxon", *_RANGES]).empty:
        raise InputError(f"{path} has none of the columns {format_names(['taxon', *_RANGES], 6)}. Add one.")
    names = frame["target"].tolist() if "target" in frame and frame.columns.is_unique else [""]
    if "" in names or len(set(map(to_alphanumeric, names))) < len(names):
        raise InputError(
            f"{path} must have a column 'target' that names each target once, and unique headers."
        )
    rows: dict[str, dict[str, str | float]] = {name: {} for name in names}

    def locate_cell(column: str, row: int) -> str:
        return f"In {path}, the {column} of {names[row]!r}"

    for column in frame.columns.intersection([*_RANGES]):
        cells = frame[column].tolist()
        mark = infer_decimal_mark(cells, "point", str(path)) if column == "detection_limit" else None
        values = parse_cells(cells, mark, partial(locate_cell, column))
        minimum, maximum = _RANGES[column]
        for name, value in zip(names, values.tolist(), strict=True):
            if value < minimum or value > maximum:
                raise InputError(
                    f"In {path}, the {column} of {name!r} is {value:g}, outside {minimum:g} to {maximum:g}."
                )
            rows[name] |= {} if math.isnan(value) else {column: value}
    for name, taxon in zip(names, frame.get("taxon", ()), strict=False):
        rows[name] |= {"taxon": taxon} if taxon and name != _DEFAULT_ROW else {}
    for name, row in rows.items():
        if "efficiency" in row:
            row.setdefault("slope", _convert_efficiency(float(row.pop("efficiency")), name, path))
        if "intercept" in row and "slope" not in row | rows.get(_DEFAULT_ROW, {}):
            raise InputError(
                f"In {path}, {format_names([name])} has an intercept but no slope or efficiency."
            )
    return TargetSettings(rows)


def _convert_efficiency(efficiency: float, name: str, path: Path) -> float:
    """Return the slope for an `efficiency` that is a fraction (0.95), a factor (1.95) or a percentage."""
    for low, high, factor in (
        (0.5, 1.3, 1 + efficiency),
        (1.5, 2.3, efficiency),
        (50, 130, 1 + efficiency / 100),
    ):
        if low <= efficiency <= high:
            return -1 / math.log10(factor)
    raise InputError(
        f"In {path}, the efficiency of {name!r} is {efficiency:g}. Write it as 95%, 0.95 or 1.95."
    )
