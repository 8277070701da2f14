"""Read a table that no pipeline's reader recognises, as a long or a wide table."""

import numpy as np

from bvkit.cohort.cells import parse_numbers, to_alphanumeric
from bvkit.core.errors import InputError, format_names
from bvkit.io.grid import ArrayGrid, Grid
from bvkit.io.layout.headers import FEATURE_ID_HEADER, classify_header
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.long import read_long_table
from bvkit.io.layout.long_keys import find_long_layout
from bvkit.io.layout.unknown_variables import compute_series_sizes
from bvkit.io.layout.wide import read_wide_table
from bvkit.io.parsed_table import ParsedTable

_INSPECTED_ROW_COUNT = 20
_INSPECTED_COLUMN_COUNT = 20


def read_generic_table(grid: Grid, hints: Hints, format: str) -> ParsedTable:
    """Read the abundances in `grid`. `format` is reported if the table is wide."""
    header = grid.header
    if lacks_header := _is_header_data(grid, hints):
        grid = _prepend_header_as_row(grid, hints.default_sample_id)
    if layout := find_long_layout(grid, hints):
        return read_long_table(grid, layout, hints)
    if lacks_header and not (len(header) == 2 and hints.classify_name(header[0]) == "taxon"):
        raise InputError(
            f"{grid.source} starts with {format_names(header, 3)}, which is a row of data. Add a header with "
            "the sample IDs or taxon names."
        )
    return read_wide_table(grid, hints, format)


def _is_header_data(grid: Grid, hints: Hints) -> bool:
    """Return whether the header has numbers above numbers, and a name like those below it."""
    names = grid.header[:_INSPECTED_COLUMN_COUNT]
    is_number = np.isfinite(parse_numbers(names))
    if not is_number.any() or not grid.row_count:
        return False
    rows = [grid.get_row(row) for row in range(min(grid.row_count, _INSPECTED_ROW_COUNT))]
    columns = [[str(row[index]) for row in rows] for index in range(len(names))]
    evidence = []
    for name, cells in zip(names, columns, strict=True):
        if name and np.isnan(parse_numbers([name])[0]):
            is_taxon = classify_header(name) == "taxon" and not FEATURE_ID_HEADER.fullmatch(
                to_alphanumeric(name)
            )
            is_numeric = np.isfinite(parse_numbers(cells)).any()
            is_in_series = compute_series_sizes([name, *cells])[0] > max(len(cells) / 2, 1)
            evidence.append(
                not is_numeric and (is_taxon or name in hints.known_taxa or name in cells or is_in_series)
            )
    return bool(evidence) and all(evidence)


def _prepend_header_as_row(grid: Grid, sample_id: str) -> Grid:
    columns = grid.get_columns(range(len(grid.header)))
    header = ["taxon", sample_id] if len(columns) == 2 else [f"column {n + 1}" for n in range(len(columns))]
    extended = ArrayGrid(
        grid.source,
        header,
        [np.array([name, *cells], dtype=object) for name, cells in zip(grid.header, columns, strict=True)],
        lambda row: grid.locate_row(row - 1) if row else "the first row",
    )
    extended.separator = grid.separator
    extended.notes = (*grid.notes, "The table has no header; its first row is read as data.")
    return extended
