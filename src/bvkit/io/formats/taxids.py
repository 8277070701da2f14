"""Tables whose taxa are only NCBI taxonomy IDs, as taxpasta writes them by default."""

import re
from dataclasses import replace

import numpy as np

from bvkit.cohort.cells import parse_number, to_alphanumeric, to_text
from bvkit.core.errors import InputError
from bvkit.io.grid import ArrayGrid, Grid
from bvkit.io.layout.generic import read_generic_table
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.wide import read_wide_table
from bvkit.io.parsed_table import ParsedTable

_TAXID_HEADER = re.compile(r"(ncbi)?tax(onomy|on)?id")
_LONG_HEADER = ["taxonomy_id", "count", "sample"]


def sniff_table(grid: Grid) -> bool:
    """Accept taxpasta's long table, or a numeric grid whose first column has distinct taxonomy IDs."""
    if grid.header == _LONG_HEADER:
        return True
    if not grid.row_count or not _TAXID_HEADER.fullmatch(to_alphanumeric(grid.header[0])):
        return False
    (taxids,) = grid.get_text_columns([0])
    cells = (cell for row in (0, grid.row_count - 1) for cell in grid.get_row(row))
    is_numeric = all(parse_number(to_text(cell)) >= 0 for cell in cells)
    return is_numeric and all(map(str.isdecimal, taxids)) and len(set(taxids)) == len(taxids)


def read_table(grid: Grid, hints: Hints) -> ParsedTable:
    """Read the table if a taxonomy or a model names the IDs, or if the `taxa_in` option is set."""
    (taxids,) = grid.get_text_columns([0])
    if hints.options.taxa_in is None and hints.known_taxa.isdisjoint(taxids):
        raise InputError(
            f"{grid.source} identifies its taxa only by the numbers in column {grid.header[0]!r}. Pass a "
            "table of these IDs and their names as `taxonomy`, or export the table with names or lineages. "
            "`taxa_in='rows'` reads the numbers as feature names."
        )
    format = "table of taxonomy IDs"
    if grid.header == _LONG_HEADER:
        columns = [np.array(cells, dtype=object) for cells in grid.get_columns(range(len(_LONG_HEADER)))]
        long_grid = ArrayGrid(grid.source, ["taxon", *_LONG_HEADER[1:]], columns, grid.locate_row)
        return read_generic_table(long_grid, replace(hints, known_taxa=frozenset(taxids)), format)
    return read_wide_table(grid, hints.with_orientation(hints.options.taxa_in or "rows"), format)
