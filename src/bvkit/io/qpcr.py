"""Validate qPCR quantities, and recognise their non-detects."""

import re
from collections.abc import Sequence

import numpy as np

from bvkit.cohort.cells import normalize_value, to_alphanumeric
from bvkit.core.errors import InputError

LOGARITHMIC_UNITS = ("ct", "log10-copies")
MAX_CYCLES = 40
"""The Ct of one relative copy. A target that has not amplified by this cycle is a non-detect."""
MAX_CT = 50
_MIN_CT = 3
_MIN_CUTOFF_CT = 35
_MAX_LOG10_COPIES = 16
_CT_PLACEHOLDERS = (99, 100, 999, 9999)  # Written for non-detects by some instruments.
_DETECTION_HEADER = re.compile(r"(is|was|target)?(detect(ed|ion|able)?|above(l?lo[dq]|limit)|amplified)")
_NON_DETECTION_HEADER = re.compile(
    r"(is|was)?((un|not?|non)detect(ed|able)?|(left)?censored|below(l?lo[dq]|limit|detection(limit)?)|bdl)"
)
FLAG_VALUES = dict.fromkeys(("true", "t", "yes", "y", "1", "detected", "positive", "pos", "checked"), True)
FLAG_VALUES |= dict.fromkeys(("false", "f", "no", "n", "0", "not detected", "negative", "neg"), False)


def convert_logarithms(values: np.ndarray, source: str) -> np.ndarray:
    """Convert log10 copies to copies. Zeros are non-detects and stay zero."""
    validate_range(values, 0, _MAX_LOG10_COPIES, "log10-copies", source)
    return np.where(values > 0, 10**values, values)


def clear_non_detects(cycles: np.ndarray, max_cycles: np.ndarray, source: str) -> np.ndarray:
    """Set the Ct values that denote non-detects to 0. Where `max_cycles` is NaN, the cutoff is inferred."""
    measured = cycles[(cycles > 0) & ~is_ct_placeholder(cycles)]
    validate_range(measured, _MIN_CT, MAX_CT, "ct", source)
    # A run that stops earlier has its last cycle written for every non-detect.
    last_cycle = measured.max(initial=0)
    is_cutoff = last_cycle >= _MIN_CUTOFF_CT and last_cycle % 1 == 0 and (measured == last_cycle).sum() > 1
    cutoff = min(last_cycle, MAX_CYCLES) if is_cutoff else MAX_CYCLES
    is_placeholder = is_cutoff & (cycles == last_cycle)
    return np.where(
        (cycles >= np.where(np.isnan(max_cycles), cutoff, max_cycles)) | is_placeholder, 0, cycles
    )


def is_ct_placeholder(values: np.ndarray) -> np.ndarray:
    """Mask the numbers that instruments write instead of a Ct value."""
    return np.isin(values, _CT_PLACEHOLDERS)


def validate_range(values: np.ndarray, minimum: float, maximum: float, unit: str, source: str) -> None:
    """Raise InputError if any of `values` is outside the range of `unit`."""
    invalid = values[(values < minimum) | (values > maximum)]
    if invalid.size:
        raise InputError(
            f"{source} has the value {invalid[0]:g}, but `unit={unit!r}` requires values from {minimum} to "
            f"{maximum}. Check `unit`, and name any column in another unit with `not_taxon`."
        )


def parse_non_detect_flags(header: str, cells: Sequence[str]) -> np.ndarray | None:
    """Mask the non-detects, if `header` and `cells` are a column of detection flags; else return None."""
    key = to_alphanumeric(header)
    is_inverted = bool(_NON_DETECTION_HEADER.fullmatch(key))
    if not (is_inverted or _DETECTION_HEADER.fullmatch(key)):
        return None
    flags = {cell: FLAG_VALUES.get(normalize_value(cell)) for cell in set(cells) if cell}
    if not flags or None in flags.values():
        return None
    return np.array([flags.get(cell) == is_inverted for cell in cells])
