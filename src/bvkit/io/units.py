"""Determine the scale of a table: the unit of its values and each sample's read count."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.cohort.cells import parse_numbers, to_alphanumeric
from bvkit.cohort.table import AbundanceTable, Unit
from bvkit.core.errors import InputError, format_names
from bvkit.core.settings.input import Unit as DeclaredUnit
from bvkit.io.layout.headers import READ_COUNT_HEADER
from bvkit.io.qpcr import LOGARITHMIC_UNITS
from bvkit.io.transforms import detect_transform

RELATIVE_UNIT_TOTALS: dict[Unit, int] = {"proportion": 1, "percent": 100}
MAX_ROUNDED_TOTAL = 1.05
"""The factor by which rounding can raise a sample's total."""
_MIN_ROUNDED_SAMPLES = 3
_MIN_ESTIMATED_DEPTH = 1000


def infer_unit(matrix: sparse.csr_array) -> Unit:
    """Infer the unit from the sample totals and from how many values are integers."""
    all_totals = np.asarray(matrix.sum(axis=1))
    totals = all_totals[all_totals > 0]
    is_fractional = matrix.data != np.floor(matrix.data)
    fractional_count = np.count_nonzero(is_fractional)
    is_mostly_integer = fractional_count <= max(0.1 * matrix.nnz, matrix.nnz >= 4)
    for unit, expected_total in RELATIVE_UNIT_TOTALS.items():
        if not totals.size or totals.max() > MAX_ROUNDED_TOTAL * expected_total:
            continue
        if not is_mostly_integer:
            is_relative = np.median(totals) >= 0.5 * expected_total  # Taxa may have been removed.
        elif totals.size >= _MIN_ROUNDED_SAMPLES:
            is_relative = np.median(totals) >= 0.95 * expected_total
        else:  # A few shallow samples can have such totals by chance.
            is_relative = (unit == "percent" or fractional_count) and np.allclose(totals, expected_total)
        if is_relative:
            return unit
    if not fractional_count:
        return "counts"
    # Fractional counts are estimates, unless they are relative abundances in a table of mixed units.
    fractional_counts = np.diff(np.searchsorted(np.flatnonzero(is_fractional), matrix.indptr))
    fractional_totals = all_totals[fractional_counts > 1]
    if any(np.isclose(fractional_totals, total, rtol=0.02).any() for total in RELATIVE_UNIT_TOTALS.values()):
        return "other"
    is_estimated = np.median(totals) >= _MIN_ESTIMATED_DEPTH and np.ptp(totals) > 0.02 * totals.max()
    return "counts" if is_mostly_integer or is_estimated else "other"


def apply_unit(table: AbundanceTable, unit: DeclaredUnit | None, source: str) -> AbundanceTable:
    """Validate `table` against the declared `unit`, and set it. `io.plates` converts logarithmic units."""
    validate_linear_scale(table, unit, source)
    if unit is None or unit == "ct" or unit == "log10-copies":
        return table
    totals = table.totals
    if totals.max() > MAX_ROUNDED_TOTAL * RELATIVE_UNIT_TOTALS.get(unit, np.inf):
        raise InputError(
            f"In {source}, sample {format_names([table.sample_ids[totals.argmax()]])} sums to "
            f"{totals.max():,.6g}, which contradicts `unit={unit!r}`. Check `unit`, and name any column in "
            "another unit with `not_taxon`."
        )
    return replace(table, unit=unit)


def validate_linear_scale(table: AbundanceTable, unit: DeclaredUnit | None, source: str) -> None:
    """Raise InputError if `table` appears to be transformed, unless `unit` declares that."""
    transform = None if unit in LOGARITHMIC_UNITS else detect_transform(table, unit)
    if transform is None:
        return
    remedies = {
        "Ct values": "Specify `unit='ct'` to convert them to relative copies",
        "logarithms": "Provide the untransformed values, or specify `unit='log10-copies'` for log10 copies",
        "square roots": "Provide the untransformed counts or relative abundances",
    }
    override = "" if unit else " If they are untransformed, specify their `unit`."
    raise InputError(
        f"{source} appears to contain {transform}, which would give wrong relative abundances. "
        f"{remedies[transform]}.{override}"
    )


def extract_read_counts(metadata: pd.DataFrame) -> np.ndarray | None:
    """Return the first valid read count column of `metadata`, with NaN for empty cells, or None."""
    for name, cells in metadata.items():
        if READ_COUNT_HEADER.fullmatch(to_alphanumeric(str(name))):
            read_counts = parse_numbers(re.sub(r"[.,\s'](?=\d{3}(?!\d))", "", cell) for cell in cells)
            observed = read_counts[~np.isnan(read_counts)]
            if observed.size and (observed >= 0).all() and (observed % 1 == 0).all():
                return read_counts
    return None
