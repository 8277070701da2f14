"""The registry of readers. To add a format, write its module in `formats` and register it here.

A file is parsed in up to three stages: bytes, delimited records, and a grid of cells. Each stage uses the
first reader whose sniffer accepts the input, or else its default. Format modules import third-party parsers
inside their read functions, so that sniffing stays cheap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bvkit.io.files import FileRole, InputFile, decode_text, read_bytes
from bvkit.io.formats import (
    biom,
    bracken,
    czid,
    emu,
    excel,
    h5ad,
    kaiju,
    kraken,
    metaphlan,
    mothur,
    qiime2,
    r_data,
    taxids,
    taxpasta,
    unsupported,
)
from bvkit.io.formats.profile import Profile
from bvkit.io.grid import Grid
from bvkit.io.layout.generic import read_generic_table
from bvkit.io.layout.hints import Hints
from bvkit.io.parsed_table import ParsedTable, TableCollection
from bvkit.io.plates import sections
from bvkit.io.plates.reader import read_grid_as_plate
from bvkit.io.records import SEPARATOR_NAMES, Records, split_records
from bvkit.io.text_grid import TextGrid

_SNIFFED_SHEET_ROWS = 10


@dataclass(frozen=True)
class Reader[Input, Read]:
    """A sniffer that recognises one format, and the function that reads it."""

    sniff: Callable[[Input], bool]
    read: Read


type FileReader = Reader[InputFile, Callable[[InputFile], ParsedTable | TableCollection | InputFile]]
type TableReader[Input] = Reader[Input, Callable[[Input, Hints], ParsedTable]]
type ProfileReader[Input] = Reader[Input, Callable[[Input, Hints], Profile]]

FILE_READERS: list[FileReader] = [
    Reader(qiime2.sniff_artifact, qiime2.extract_artifact),
    Reader(excel.sniff_workbook, excel.read_workbook),
    Reader(h5ad.sniff_h5ad, h5ad.read_h5ad),
    Reader(biom.sniff_hdf5, biom.read_hdf5),
    Reader(r_data.sniff_r_data, r_data.read_r_data),
    Reader(unsupported.sniff_zip, unsupported.reject_zip),
    Reader(unsupported.sniff_sequences, unsupported.reject_sequences),
    Reader(biom.sniff_json, biom.read_json),
    Reader(sections.sniff_export, sections.extract_results),
]
"""Formats recognised from bytes. A container returns its member file. Default: delimited text."""

REPORT_READERS: list[ProfileReader[Records]] = [
    Reader(kraken.sniff_combined, kraken.read_combined),
    Reader(kraken.sniff_report, kraken.read_report),
    Reader(kraken.sniff_krakenuniq, kraken.read_krakenuniq),
    Reader(kraken.sniff_mpa_style, kraken.read_mpa_style),
]
"""Profilers' output that is read from delimited records. These precede `RECORD_READERS`."""

PROFILE_READERS: list[ProfileReader[Grid]] = [
    Reader(metaphlan.sniff_profile, metaphlan.read_profile),
    Reader(bracken.sniff_table, bracken.read_table),
    Reader(kaiju.sniff_table, kaiju.read_table),
    Reader(czid.sniff_report, czid.read_report),
    Reader(emu.sniff_profile, emu.read_profile),
]
"""Profilers' output that is recognised from its header. These precede `GRID_READERS`."""

RECORD_READERS: list[TableReader[Records]] = [
    Reader(mothur.sniff_shared, mothur.read_shared),
]
"""Delimited formats that are not a single header above rows. Default: a grid."""

GRID_READERS: list[TableReader[Grid]] = [
    Reader(metaphlan.sniff_merged, metaphlan.read_merged),
    Reader(emu.sniff_combined, emu.read_combined),
    Reader(taxpasta.sniff_table, taxpasta.read_table),
    Reader(taxids.sniff_table, taxids.read_table),
]
"""Layouts recognised from the header of a text, worksheet or data frame. Default: a long or wide table."""


def _find_reader[Input, Read](readers: Sequence[Reader[Input, Read]], content: Input) -> Read | None:
    return next((reader.read for reader in readers if reader.sniff(content)), None)


def parse_file(path: Path, role: FileRole) -> ParsedTable | TableCollection | Records:
    """Parse `path` as far as its format determines without layout hints."""
    file = InputFile(str(path), read_bytes(path), role)
    while read := _find_reader(FILE_READERS, file):
        content = read(file)
        if not isinstance(content, InputFile):
            return content
        file = content
    text = decode_text(file.data)
    del file  # Frees the bytes before the text is split.
    return split_records(text, str(path))


def read_profile(path: Path, hints: Hints) -> Profile | None:
    """Read a profiler's text output without building a table; return None for any other format."""
    records = parse_file(path, "abundances")
    if not isinstance(records, Records) or any(reader.sniff(records) for reader in RECORD_READERS):
        return None
    if read_report := _find_reader(REPORT_READERS, records):
        return read_report(records, hints)
    read = _find_reader(PROFILE_READERS, grid := TextGrid(records))
    return read(grid, hints) if read else None


def read_records(records: Records, hints: Hints) -> ParsedTable:
    """Read the abundance table in delimited text."""
    if read_report := _find_reader(REPORT_READERS, records):
        return read_report(records, hints).to_parsed_table(records.source)
    if read := _find_reader(RECORD_READERS, records):
        return read(records, hints)
    return read_grid(TextGrid(records), hints, f"{SEPARATOR_NAMES[records.file_separator]}-separated text")


def find_sheet_reader(sheet: excel.SheetGrid) -> Callable[[Records, Hints], Profile] | None:
    """Return the reader of the profiler's report in `sheet`, or None if it contains no report."""
    return _find_reader(REPORT_READERS, sheet.to_records(_SNIFFED_SHEET_ROWS))


def read_grid(grid: Grid, hints: Hints, format: str) -> ParsedTable:
    """Read the abundance table in `grid`. `format` is reported if the layout is a generic wide table."""
    if isinstance(grid, excel.SheetGrid) and (read_report := find_sheet_reader(grid)):
        return read_report(grid.to_records(), hints).to_parsed_table(grid.source)
    if read_samples := _find_reader(PROFILE_READERS, grid):
        return read_samples(grid, hints).to_parsed_table(grid.source)
    if read := _find_reader(GRID_READERS, grid):
        return read(grid, hints)
    return read_grid_as_plate(grid, hints) or read_generic_table(grid, hints, format)
