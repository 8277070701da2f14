"""Resolve the decimal mark and the non-numeric cells of the abundance block."""

from typing import NoReturn

import numpy as np
from scipy import sparse

from bvkit.cohort.cells import is_missing, to_text
from bvkit.core.errors import InputError, format_names
from bvkit.core.settings.input import InputOptions
from bvkit.io.grid import get_entry_rows
from bvkit.io.layout.oriented_grid import OrientedGrid
from bvkit.io.number_parser import DecimalMark, NumberParser, find_decimal_mark_examples, is_non_detect
from bvkit.io.parsed_table import MAX_ABUNDANCE
from bvkit.io.qpcr import LOGARITHMIC_UNITS

_FRACTIONAL_UNITS = ("percent", "proportion", *LOGARITHMIC_UNITS)
_MIN_DISTINCT_COUNTS = 3
_SNIFFED_ENTRIES = 1000


def select_block(
    values: sparse.csr_array, samples: np.ndarray, variables: np.ndarray | None = None
) -> sparse.csr_array:
    """Select the rows `samples` and the columns `variables`. The result is a copy if `variables` is given."""
    rows = values if samples.size == values.shape[0] else values[samples]
    return rows if variables is None else rows[:, variables]


def select_finite_block(values: sparse.csr_array, samples: np.ndarray, taxa: np.ndarray) -> sparse.csr_array:
    """Copy the rows `samples` and the columns `taxa`, with 0 for a missing or excessive value."""
    block = select_block(values, samples, taxa)
    block.data[~(np.abs(block.data) < MAX_ABUNDANCE)] = 0
    return block


def resolve_notation(
    table: OrientedGrid,
    values: sparse.csr_array,
    notations: set[str],
    samples: np.ndarray,
    taxa: np.ndarray,
    options: InputOptions,
) -> tuple[sparse.csr_array, list[str]]:
    """Return all values parsed with the decimal mark of the abundance block, and notes on the notation.

    `values` and `notations` come from a `NumberParser` that accepted both decimal marks.
    """
    mark = options.decimal or ("comma" if "comma" in notations else "point")
    non_detects = []
    if notations - {mark} or (
        options.decimal is None and notations and _is_mark_ambiguous(table, values, taxa)
    ):
        cells = sorted(table.collect_distinct_texts(samples, taxa))
        mark = options.decimal or _infer_decimal_mark(table, cells, samples, taxa, options.unit)
        non_detects = [cell.strip() for cell in cells if is_non_detect(cell)]
        values = _parse_with_mark(table, mark) if notations - {mark} else values
    notes = ["Numbers are read with a decimal comma."] if mark == "comma" else []
    if non_detects:
        notes.append(f"Non-detects are read as 0: {format_names(non_detects)}.")
    return values, notes


def _parse_with_mark(table: OrientedGrid, mark: DecimalMark) -> sparse.csr_array:
    return table.orient_values(table.grid.parse_numbers(NumberParser(mark)))


def _is_mark_ambiguous(table: OrientedGrid, values: sparse.csr_array, taxa: np.ndarray) -> bool:
    """Return whether the mark in every abundance could be a thousands separator, as in 1.234."""
    is_taxon = np.zeros(values.shape[1], dtype=bool)
    is_taxon[taxa] = True
    for entries in (slice(_SNIFFED_ENTRIES), slice(None)):  # One small fraction settles most tables.
        data = values.data[entries]
        data = data[is_taxon.take(values.indices[entries]) & np.isfinite(data)]
        fractional = data[data != np.floor(data)]
        if not _is_in_grouped_range(fractional):
            return False
    return (fractional.size > 0 or _is_in_grouped_range(data)) and table.grid.has_thousands_pattern()


def _is_in_grouped_range(data: np.ndarray) -> bool:
    """Return whether all of `data` could be counts with one thousands separator, as 1.000 to 999.999 are."""
    return bool(((data >= 1) & (data < 1000)).all())


def _infer_decimal_mark(
    table: OrientedGrid, cells: list[str], samples: np.ndarray, taxa: np.ndarray, unit: str | None
) -> DecimalMark:
    examples, source = find_decimal_mark_examples(cells), table.grid.source
    if "point" in examples and "comma" in examples:
        raise InputError(
            f"{source} has abundances with a decimal point ({examples['point']!r}) and with a decimal comma "
            f"({examples['comma']!r}). Use one decimal mark throughout."
        )
    if "comma" in examples:
        return "comma"
    if "point" in examples or "either" not in examples:
        return "point"
    ambiguous_cell = examples["either"]
    candidate: DecimalMark = "comma" if "," in ambiguous_cell else "point"
    totals = select_block(_parse_with_mark(table, candidate), samples, taxa).sum(axis=1)
    if np.allclose(totals[totals != 0], 100, rtol=0.01) or unit in _FRACTIONAL_UNITS:
        return candidate
    # Decimals would rarely be integers, whereas every count under 1,000 is written without a separator.
    integers = {int(cell) for cell in map(str.strip, cells) if cell.isdecimal() and len(cell) < 20} - {0}
    is_grouped = len(integers) >= _MIN_DISTINCT_COUNTS and (candidate == "comma" or max(integers) < 1000)
    if is_grouped or unit == "counts":
        return "point" if candidate == "comma" else "comma"
    if table.grid.separator == "," and (candidate == "comma" or max(integers, default=0) < 1000):
        return "point"  # In decimal-comma locales, spreadsheets separate cells with semicolons.
    raise InputError(
        f"In {source}, {ambiguous_cell!r} may have a decimal mark or a thousands separator, and no other "
        "abundance shows which. Specify `decimal='point'` or `decimal='comma'`."
    )


def fill_missing_abundances(
    table: OrientedGrid, block: sparse.csr_array, samples: np.ndarray, taxa: np.ndarray, options: InputOptions
) -> list[str]:
    """Set missing cells of `block` to 0 in place where that is safe; raise InputError for any other NaN."""
    # Instruments write no Ct, or -1, for a non-detect; a negative logarithm is less than one copy.
    blank_is_zero = options.blank_is_zero or options.unit == "ct"
    if options.unit in LOGARITHMIC_UNITS and (block.data > 0).any():
        block.data[block.data < 0] = 0
    nan_entries = np.flatnonzero(np.isnan(block.data))
    if not nan_entries.size:
        return []
    rows, columns = get_entry_rows(block, nan_entries), block.indices[nan_entries]
    is_blank_row = np.bincount(rows, minlength=samples.size) == taxa.size
    # Pivot tables and assay exports write no zeros and leave many cells empty.
    omits_zeros = (
        block.nnz == samples.size * taxa.size
        and min(np.unique(rows).size, np.unique(columns).size) > 1
        and nan_entries.size >= 0.05 * block.nnz
    )
    is_missing_text: dict[str, bool] = {}
    for index, cell in table.iter_cells(samples[rows], taxa[columns]):
        text = to_text(cell)
        if text not in is_missing_text:
            is_missing_text[text] = is_missing(text)
        can_fill = blank_is_zero or is_blank_row[rows[index]] or (omits_zeros and not text)
        if not (is_missing_text[text] and can_fill):
            _raise_invalid_cell(table, samples[rows[index]], taxa[columns[index]], text)
    block.data[nan_entries] = 0
    return [f"Empty abundances are read as 0: {nan_entries.size:,}."]


def _raise_invalid_cell(table: OrientedGrid, sample: int, taxon: int, text: str) -> NoReturn:
    remedy = (
        "Enter the number, or 0 if the taxon is absent; `blank_is_zero=True` reads all such cells as 0."
        if is_missing(text)
        else "Enter a number there; if this is not a taxon, name it with `not_taxon`."
    )
    raise InputError(
        f"In {table.grid.source}, {table.locate_cell(sample, taxon)}, the abundance of "
        f"{format_names([table.variables[taxon]])} in sample {format_names([table.samples[sample]])} is "
        f"{format_names([text]) if text else 'empty'}, not a number. {remedy}"
    )
