"""Read the abundance, metadata or taxonomy table of a file, selecting it if the file has several."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bvkit.cohort.cells import match_columns
from bvkit.core.errors import InputError, format_names, suggest_choice
from bvkit.core.settings.input import InputOptions
from bvkit.io.files import get_sample_id
from bvkit.io.formats.classifications import read_headerless_records, restore_header_row
from bvkit.io.formats.excel import SheetGrid
from bvkit.io.grid import Grid
from bvkit.io.layout.hints import Hints
from bvkit.io.parsed_table import FileTable, ParsedTable, TableCollection
from bvkit.io.plates.long_plate import sniff_plate
from bvkit.io.plates.reader import read_plates
from bvkit.io.records import Records
from bvkit.io.registry import find_sheet_reader, parse_file, read_grid, read_records
from bvkit.io.taxonomy import extract_lineages
from bvkit.io.text_grid import TextGrid


def read_abundances(path: Path, hints: Hints) -> ParsedTable:
    """Read the abundance table in a file of any registered format."""
    hints = replace(hints, default_sample_id=get_sample_id(path))
    content = parse_file(path, "abundances")
    if isinstance(content, TableCollection):
        return _read_collection(content, hints, str(path))
    return read_records(content, hints) if isinstance(content, Records) else content


def _read_collection(collection: TableCollection, hints: Hints, source: str) -> ParsedTable:
    """Read the table that the `sheet` option names, or else the only one with abundances."""
    tables, sheet = collection.tables, hints.options.sheet

    def read_table(table: FileTable) -> ParsedTable:
        return table if isinstance(table, ParsedTable) else read_grid(table, hints, collection.format)

    if sheet is None and (plates := _select_plates(tables, hints)):
        named_plates = plates if len(plates) > 1 else {hints.default_sample_id: next(iter(plates.values()))}
        return replace(read_plates(named_plates, hints, source), has_other_tables=len(tables) > len(plates))
    if sheet is not None or len(tables) < 2:
        parsed = read_table(_select_table(tables, sheet, "`sheet`", source))
        return replace(parsed, has_other_tables=len(tables) > 1)
    candidates, errors = {}, []
    for name in filter(lambda name: _has_taxon_names(tables[name], hints), tables):
        try:
            candidates[name] = read_table(tables[name])
        except InputError as error:  # A taxonomy sheet has taxon names but no abundances.
            errors.append(error)
    if errors and not candidates:
        raise errors[0]
    if len(candidates) != 1:
        raise _build_ambiguity_error(candidates or tables, "`sheet`", source)
    (parsed,) = candidates.values()
    note = f"Abundances are read from {format_names(candidates)}; `sheet` selects another table."
    return replace(parsed, notes=(note, *parsed.notes), has_other_tables=True)


def list_plate_grids(path: Path, hints: Hints) -> dict[str, Grid]:
    """Return the qPCR results in a file, keyed by its name and, if it has several, by sheet."""
    content, name = parse_file(path, "abundances"), get_sample_id(path)
    if isinstance(content, ParsedTable):
        return {}
    plates = _select_plates(
        content.tables if isinstance(content, TableCollection) else {"": TextGrid(content)}, hints
    )
    return {f"{name} {sheet}" if len(plates) > 1 else name: grid for sheet, grid in plates.items()}


def _select_plates(tables: Mapping[str, FileTable], hints: Hints) -> dict[str, Grid]:
    """Return the sheets with qPCR results. An instrument's other sheets repeat the wells of `Results`."""
    plates = {
        name: grid for name, grid in tables.items() if isinstance(grid, Grid) and sniff_plate(grid, hints)
    }
    return {"Results": plates["Results"]} if "Results" in plates else plates


def read_metadata(path: Path, options: InputOptions) -> pd.DataFrame:
    """Read a metadata table as text. Of several tables, prefer one with the label column or without taxa."""

    def is_metadata(table: FileTable) -> bool:
        if options.label and isinstance(table, Grid):
            return bool(match_columns(options.label, table.header))
        return not _has_taxon_names(table, Hints())

    return read_text_table(path, options.metadata_sheet, "`metadata_sheet`", is_metadata)


def read_taxonomy(path: Path) -> pd.DataFrame:
    """Read a taxonomy table as text. Of several tables, prefer one with lineage columns."""

    def is_taxonomy(table: FileTable) -> bool:
        return isinstance(table, Grid) and extract_lineages(dict.fromkeys(table.header, ("",))) is not None

    content = parse_file(path, "annotations")
    if isinstance(content, Records) and (frame := read_headerless_records(content)) is not None:
        return frame
    return restore_header_row(
        _to_text_table(content, path, None, "a separate file for `taxonomy`", is_taxonomy)
    )


def read_text_table(
    path: Path, sheet: str | None, selector: str, is_preferred: Callable[[FileTable], bool] = bool
) -> pd.DataFrame:
    """Read any table as text: the one named `sheet`, or else the only one that `is_preferred`.

    `selector` tells the user, in error messages, how to select a table.
    """
    return _to_text_table(parse_file(path, "annotations"), path, sheet, selector, is_preferred)


def _to_text_table(
    content: ParsedTable | TableCollection | Records,
    path: Path,
    sheet: str | None,
    selector: str,
    is_preferred: Callable[[FileTable], bool],
) -> pd.DataFrame:
    if isinstance(content, TableCollection):
        tables = content.tables
        preferred = {name: table for name, table in tables.items() if sheet is None and is_preferred(table)}
        table = _select_table(preferred or tables, sheet, selector, str(path))
    else:
        table = TextGrid(content) if isinstance(content, Records) else content
    if isinstance(table, ParsedTable):
        frame = pd.DataFrame({"sample_id": table.table.sample_ids, **table.metadata}, dtype=object)
    else:
        frame = table.to_frame()
    if frame.empty:
        raise InputError(f"{path} has a header but no rows. Export it again.")
    return frame


def _has_taxon_names(table: FileTable, hints: Hints) -> bool:
    if isinstance(table, ParsedTable) or (isinstance(table, SheetGrid) and find_sheet_reader(table)):
        return True
    names = table.header[1:50] + table.header[-50:] + table.get_text_columns([0])[0][:50]
    return any(hints.classify_name(name) == "taxon" for name in names)


def _select_table(tables: Mapping[str, FileTable], name: str | None, selector: str, source: str) -> FileTable:
    if not tables:
        raise InputError(f"{source} contains no table. Provide a sheet with a header and data rows.")
    if name is None and len(tables) > 1:
        raise _build_ambiguity_error(tables, selector, source)
    matches = list(tables) if name is None else match_columns(name, list(tables))
    if not matches:
        raise InputError(
            f"{source} has no table {name!r} for {selector}. {suggest_choice(str(name), tables)}"
        )
    return tables[matches[0]]


def _build_ambiguity_error(tables: Mapping[str, FileTable], selector: str, source: str) -> InputError:
    return InputError(f"{source} contains the tables {format_names(tables, 12)}. Select one with {selector}.")
