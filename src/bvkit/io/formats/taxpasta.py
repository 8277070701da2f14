"""The tables of taxpasta, which nf-core/taxprofiler runs, with names or lineages."""

from dataclasses import replace

import numpy as np

from bvkit.io.grid import ArrayGrid, Grid
from bvkit.io.layout.generic import read_generic_table
from bvkit.io.layout.hints import Hints
from bvkit.io.parsed_table import ParsedTable

_ANNOTATIONS = ("taxonomy_id", "name", "rank", "lineage", "id_lineage", "rank_lineage")
_NO_KINGDOM_IDS = ("0", "1", "131567")
"""NCBI's IDs for unclassified reads, the root and cellular organisms."""


def sniff_table(grid: Grid) -> bool:
    """Accept a grid whose first column is taxonomy_id, with taxpasta's name or lineage column."""
    return grid.header[0] == _ANNOTATIONS[0] and not {"name", "lineage"}.isdisjoint(grid.header)


def read_table(grid: Grid, hints: Hints) -> ParsedTable:
    """Read a wide or long table. Features are named by lineage, so that nested ranks are detected."""
    name_column = grid.header.index("lineage" if "lineage" in grid.header else "name")
    taxids, names = grid.get_text_columns([0, name_column])
    features = [name or taxid for taxid, name in zip(taxids, names, strict=True)]
    rows = np.flatnonzero([taxid not in _NO_KINGDOM_IDS for taxid in taxids])
    other_columns = [index for index, name in enumerate(grid.header) if name not in _ANNOTATIONS]
    subgrid = ArrayGrid(
        grid.source,
        ["taxon", *(grid.header[index] for index in other_columns)],
        [np.array(cells, dtype=object)[rows] for cells in (features, *grid.get_columns(other_columns))],
        lambda row: grid.locate_row(int(rows[row])),
    )
    hints = replace(hints, known_taxa=hints.known_taxa | frozenset(features))
    return read_generic_table(subgrid, hints, "taxpasta table")
