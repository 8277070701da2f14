"""Excel and OpenDocument workbooks, read with calamine."""

import re
import zipfile
from io import BytesIO
from itertools import takewhile

import numpy as np

from bvkit.cohort.cells import to_text
from bvkit.core.errors import InputError
from bvkit.io.files import InputFile, translate_parser_errors
from bvkit.io.grid import ArrayGrid, Grid, clean_cells
from bvkit.io.header_row import HEADER_SEARCH_ROWS, find_header_row
from bvkit.io.lines import Lines
from bvkit.io.parsed_table import TableCollection
from bvkit.io.records import Records

MAX_SHEET_CELLS = 20_000_000
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "content.xml"}
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')


def sniff_workbook(file: InputFile) -> bool:
    """Accept .xls files, and zip archives with an Office Open XML or OpenDocument member."""
    if file.archive is None:
        return file.data.startswith(_XLS_SIGNATURE)
    return not _WORKBOOK_MEMBERS.isdisjoint(file.archive.namelist())


def read_workbook(file: InputFile) -> TableCollection:
    """Read each sheet that has at least two non-empty rows and columns."""
    from python_calamine import CalamineWorkbook

    if file.archive is not None:
        _validate_dimensions(file.archive, file.source)
    with translate_parser_errors("a workbook", file.source):
        workbook = CalamineWorkbook.from_filelike(BytesIO(file.data))
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names
        }
        rows_by_sheet = {name: sheet.to_python() for name, sheet in sheets.items()}
    grids: dict[str, Grid] = {}
    for name, rows in rows_by_sheet.items():
        indices = [index for index, row in enumerate(rows) if row.count("") < len(row)]
        if len(indices) > 1 and max(len(row) - row.count("") for row in rows[:HEADER_SEARCH_ROWS]) > 1:
            first_row_number = (sheets[name].start or (0, 0))[0] + 1
            source = file.source if len(sheets) == 1 else f"{file.source} (sheet {name!r})"
            row_numbers = [first_row_number + index for index in indices]
            grids[name] = SheetGrid([rows[index] for index in indices], row_numbers, source)
    return TableCollection("Excel workbook", grids)


def _validate_dimensions(archive: zipfile.ZipFile, source: str) -> None:
    """Raise InputError if a sheet's used range, which calamine allocates, exceeds `MAX_SHEET_CELLS`."""
    for name in archive.namelist():
        if not (name.startswith("xl/worksheets/") and name.endswith(".xml")):
            continue
        with translate_parser_errors("a workbook", source), archive.open(name) as sheet:
            match = _DIMENSION.search(sheet.read(4096))
        if not match:
            continue
        column_letters, row_count = match[1], int(match[2])
        column_count = sum(26**power * (letter - 64) for power, letter in enumerate(column_letters[::-1]))
        if column_count * row_count > MAX_SHEET_CELLS:
            raise InputError(
                f"A sheet of {source} extends to cell {column_letters.decode()}{row_count}, which exceeds "
                f"the limit of {MAX_SHEET_CELLS:,} cells. Clear stray cells, or save the sheet as CSV."
            )


class SheetGrid(ArrayGrid):
    """A worksheet. It keeps its rows, because a profiler's report may have no header."""

    def __init__(self, rows: list[list], row_numbers: list[int], source: str) -> None:
        start = find_header_row([clean_cells(row) for row in rows[:HEADER_SEARCH_ROWS]], row_numbers, source)
        columns = list(np.array(rows, dtype=object)[start + 1 :].T)
        super().__init__(source, rows[start], columns, lambda row: f"row {row_numbers[start + 1 + row]:,}")
        self._rows, self._row_numbers = rows, row_numbers
        if start:
            self.notes = (f"The header is on row {row_numbers[start]}; earlier rows are skipped.",)

    def to_records(self, max_count: int | None = None) -> Records:
        """Return the rows as untrimmed text: any leading comments, and up to `max_count` others."""
        comment_count = len(list(takewhile(lambda row: str(row[0]).startswith("#"), self._rows)))
        rows = self._rows[: max_count and comment_count + max_count]
        lines = ("\t".join(map(_format_cell, row)) for row in rows)
        return Records(self.source, Lines.from_strings(lines), self._row_numbers, "\t", "\t")


def _format_cell(cell: object) -> str:
    return cell.replace("\t", " ").replace("\n", " ") if isinstance(cell, str) else to_text(cell)
