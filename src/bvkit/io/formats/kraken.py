"""Reports of Kraken, Bracken and KrakenUniq, in the standard or mpa style, single or merged."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress, count, islice
from pathlib import Path
from typing import NoReturn

import numpy as np

from bvkit.cohort.cells import to_alphanumeric
from bvkit.core.errors import InputError
from bvkit.io.files import get_sample_id
from bvkit.io.formats.clade_depths import resolve_depths
from bvkit.io.formats.clade_tree import CladeTree
from bvkit.io.formats.clades import RANK_CODES, read_clades
from bvkit.io.formats.profile import Profile
from bvkit.io.header_row import HEADER_SEARCH_ROWS
from bvkit.io.layout.hints import Hints
from bvkit.io.lines import Lines
from bvkit.io.records import Records

# The groups of a row are its read counts, rank, indentation and name.
_PERCENT = r"[0-9 .,eE%-]++"
_COUNT = r"[0-9]{1,18}+"
_CODE = r"([A-Z-][0-9]*+|[0-9]*+(?=\t[0-9]+\t *[A-Za-z]))"  # Some builds of Kraken 2 omit R and D.
_NAME = r"( *+)([^\t\n]++)\t*+$"
_FLAGS = re.ASCII | re.MULTILINE
_KRAKEN_ROW = re.compile(
    rf"^{_PERCENT}\t({_COUNT})\t{_COUNT}\t(?:|{_COUNT}\t{_COUNT}\t){_CODE}\t{_COUNT}\t{_NAME}", _FLAGS
)
_COMBINED_ROW = re.compile(rf"^{_PERCENT}\t\d+\t\d+\t((?:{_COUNT}\t)*){_CODE}\t\d+\t{_NAME}", _FLAGS)
_KRAKENUNIQ_ROW = re.compile(rf"^ *({_COUNT})\t *({_COUNT})\t([A-Za-z ]+)\t{_NAME}", _FLAGS)
_KRAKENUNIQ_KEYS = ("reads", "taxreads", "rank", "taxname")
"""The columns of `_KRAKENUNIQ_ROW`."""
_COMBINED_HEADER = ["#perc", "tot_all", "tot_lvl"]
_MPA_ROW = re.compile(r"^([a-z]__?[^\t\n]+)((?:\t\d{1,18}(?:\.\d+)?(?:[eE]-\d+)?)+)\t*$", _FLAGS)
_MPA_HEADER = ["#classification"]
_TREE_ROW_END = re.compile(r"\t[A-Z-]\d*\t\d[^\t]*\t(?:root|unclassified|  +[A-Za-z][^\t]*)$")
_REPORT_WIDTHS = (6, 8)
_SNIFFED_ROWS = 8
_MAX_HEADER_LENGTH = 300


def _find_header(records: Records, header: list[str], max_lines: int = HEADER_SEARCH_ROWS) -> int | None:
    for index, line in enumerate(islice(records.iter_lines(), max_lines)):
        start = line[:100].lower()
        if (
            header[0] in start
            and list(map(str.strip, start.split(records.separator)))[: len(header)] == header
        ):
            return index
    return None


def _find_first_row(records: Records) -> int:
    """Return the index of the first line that is neither a comment nor a title, else the line count."""
    separator = records.separator
    is_row = (
        not line.startswith("#") and separator in line.rstrip(separator) for line in records.iter_lines()
    )
    return next(compress(count(), is_row), len(records.lines))


def _get_leading_rows(records: Records) -> list[str]:
    """Return the first rows, separated by tabs."""
    start = _find_first_row(records)
    return [
        line.replace(records.separator, "\t")
        for line in islice(records.iter_lines(), start, start + _SNIFFED_ROWS)
    ]


def _count_tree_columns(records: Records) -> int:
    """Count the cells of a leading row that ends as a report row does, even if its numbers are invalid."""
    rows = (row.rstrip("	") for row in _get_leading_rows(records))
    return next((row.count("	") + 1 for row in rows if _TREE_ROW_END.search(row[-200:])), 0)


def _match_rows(records: Records, start: int, pattern: re.Pattern[str], format: str) -> list[list[str]]:
    """Return each group of `pattern` in the lines from `start`; raise InputError if one does not match."""
    lines, stride = records.lines[start:], pattern.groups + 1
    text = lines.text.replace(records.separator, "\t").replace("\xa0", " ")
    parts = pattern.split(text)  # Unlike findall, this builds no tuple per row.
    if len(parts) // stride < len(lines):
        index = next(index for index, line in enumerate(text.split("\n")) if not pattern.match(line))
        _reject_row(records, start + index, format)
    if not lines:
        raise InputError(f"{records.source} has the header of a {format}, but no rows. Export it again.")
    return [parts[group::stride] for group in range(1, stride)]


def _reject_row(records: Records, index: int, format: str) -> NoReturn:
    raise InputError(
        f"Line {records.line_numbers[index]:,} of {records.source} is not a row of a {format}. Provide one "
        "complete report."
    )


def _parse_counts(texts: Sequence[str]) -> np.ndarray:
    """Parse matches of `_COUNT` into an array of one row."""
    return np.fromstring(" ".join(texts), np.int64, sep=" ").astype(float)[None]


def _split_counts(records: Records, start: int, texts: Sequence[str], width: int, format: str) -> np.ndarray:
    """Parse the `width` tab-separated numbers of each row into a `width` x rows array."""
    cells = [text.split() for text in texts]
    for index in (index for index, row in enumerate(cells) if len(row) != width):
        _reject_row(records, start + index, format)
    return np.array(cells, dtype=float).T


def _read_tree(
    fields: Sequence[Sequence[str]],
    counts: np.ndarray,
    parse_own_counts: Callable[[], np.ndarray],
    sample_ids: Sequence[str],
    format: str,
    source: str,
    hints: Hints,
) -> Profile:
    """Read the clade `counts` of the rows whose rank codes, indentation and names are `fields`."""
    codes, indents, names = fields
    depths = resolve_depths(codes, indents, counts, parse_own_counts, source)
    tree = CladeTree.from_rows(depths, codes, list(map(str.strip, names)))
    return read_clades(tree, counts, sample_ids, format, source, hints.options.level, validate_sums=True)


def sniff_report(records: Records) -> bool:
    """Accept text whose first row is a report row. Reports have no header."""
    return (
        any(map(_KRAKEN_ROW.match, _get_leading_rows(records)[:1]))
        or _count_tree_columns(records) in _REPORT_WIDTHS
    )


def read_report(records: Records, hints: Hints) -> Profile:
    """Read a report with or without minimizer columns."""
    format, start = "Kraken report", _find_first_row(records)
    counts, *fields = _match_rows(records, start, _KRAKEN_ROW, format)

    def parse_own_counts() -> np.ndarray:
        return _parse_counts([line.split(records.separator)[2] for line in records.lines[start:]])

    values, sample_ids = _parse_counts(counts), [hints.default_sample_id]
    return _read_tree(fields, values, parse_own_counts, sample_ids, format, records.source, hints)


def _find_krakenuniq_columns(records: Records) -> tuple[int, list[int]] | None:
    """Return the index of the header and the indices of `_KRAKENUNIQ_KEYS` in it, if there is one."""
    for index, line in enumerate(records.leading_lines):
        if "tax" in line[:_MAX_HEADER_LENGTH].lower() and len(line) < _MAX_HEADER_LENGTH:
            keys = [to_alphanumeric(cell.replace("%", "percent")) for cell in records.get_cells(index)]
            if all(keys.count(key) == 1 for key in _KRAKENUNIQ_KEYS):
                is_long_table = any("sample" in key for key in keys)
                return None if is_long_table else (index, list(map(keys.index, _KRAKENUNIQ_KEYS)))
    return None


def sniff_krakenuniq(records: Records) -> bool:
    """Accept text with KrakenUniq's columns of read counts, ranks and names, in any order."""
    return _find_krakenuniq_columns(records) is not None


def read_krakenuniq(records: Records, hints: Hints) -> Profile:
    """Read a KrakenUniq report, which spells out its ranks."""
    format, header = "KrakenUniq report", _find_krakenuniq_columns(records)
    assert header is not None
    header_index, columns = header
    rows = [line.split(records.separator) for line in records.lines]
    width = len(rows[header_index])
    lines = (  # An empty line is rejected below.
        "\t".join(cells[index] for index in columns)
        if len(cells) > max(columns) and not any(cells[width:])
        else ""
        for cells in rows
    )
    selected = replace(records, lines=Lines.from_strings(lines), separator="\t")
    counts, own_counts, ranks, *fields = _match_rows(selected, header_index + 1, _KRAKENUNIQ_ROW, format)
    fields.insert(0, [RANK_CODES.get(rank.strip().lower(), "-") for rank in ranks])
    values, sample_ids = _parse_counts(counts), [hints.default_sample_id]
    return _read_tree(
        fields, values, lambda: _parse_counts(own_counts), sample_ids, format, records.source, hints
    )


def sniff_combined(records: Records) -> bool:
    """Accept the output of combine_kreports.py, by its header or by rows too wide for a single report."""
    header = "".join(list(islice(records.iter_lines(), _find_first_row(records) + 1))[-2:]).lower()
    has_header = "tot_all" in header and "tot_lvl" in header
    return has_header or _count_tree_columns(records) > max(_REPORT_WIDTHS)


def read_combined(records: Records, hints: Hints) -> Profile:
    """Read each sample's clade counts. Samples with default names are named after their reports."""
    format, source = "KrakenTools combined report", records.source
    header_index = _find_header(records, _COMBINED_HEADER, len(records.lines))
    header = [] if header_index is None else records.get_cells(header_index)[3:]
    sample_ids = [name[:-4] for name in header if name.lower().endswith("_all")]
    if header_index is None or not sample_ids:
        raise InputError(
            f"{source} is a combined Kraken report without named sample columns. Combine the reports again "
            "with the default options, or provide their directory."
        )
    paths = [cells[1] for cells in map(records.get_cells, range(header_index)) if any(cells[1:2])]
    is_numbered = all(name.removeprefix("S") == str(number) for number, name in enumerate(sample_ids, 1))
    if is_numbered and len(names := {get_sample_id(Path(path)): None for path in paths}) == len(sample_ids):
        sample_ids = list(names)
    start = header_index + 1
    counts, *fields = _match_rows(records, start, _COMBINED_ROW, format)
    values = _split_counts(records, start, counts, 2 * len(sample_ids), format)
    return _read_tree(fields, values[::2], lambda: values[1::2], sample_ids, format, source, hints)


def sniff_mpa_style(records: Records) -> bool:
    """Accept lineages with values that start at a top-level clade, under no header or combine_mpa.py's."""
    start = _find_first_row(records)
    if not any(map(_MPA_ROW.match, _get_leading_rows(records)[:1])) or re.search(
        "[|;]", records.get_cells(start)[0]
    ):
        return False
    has_header = _find_header(records, _MPA_HEADER, start) is not None
    is_headerless = not any(any(records.get_cells(index)[1:]) for index in range(start))
    is_nested = len(records.lines) == start + 1 or any(
        "|" in line for line in islice(records.iter_lines(), start, None)
    )
    return is_nested and (has_header or (is_headerless and not any(records.get_cells(start)[2:])))


def read_mpa_style(records: Records, hints: Hints) -> Profile:
    """Read the output of Kraken 2's mpa style, kreport2mpa.py or combine_mpa.py."""
    format, start = "Kraken report (mpa style)", _find_first_row(records)
    header_index = _find_header(records, _MPA_HEADER, start)
    sample_ids = [] if header_index is None else list(filter(None, records.get_cells(header_index)[1:]))
    sample_ids = sample_ids if len(sample_ids) > 1 else [hints.default_sample_id]
    lineages, counts = _match_rows(records, start, _MPA_ROW, format)
    values = _split_counts(records, start, counts, len(sample_ids), format)
    if values.max() > 101 and (is_fractional := (values % 1).any(axis=0)).any():  # Not counts or percentages.
        _reject_row(records, start + int(is_fractional.argmax()), format)
    paths = [lineage.strip().split("|") for lineage in lineages]
    order = sorted(range(len(paths)), key=paths.__getitem__)
    rows = [
        (len(path), path[-1][:1].upper(), path[-1][1:].lstrip("_")) for path in map(paths.__getitem__, order)
    ]
    tree = CladeTree.from_rows(*zip(*rows, strict=True))
    return read_clades(tree, values[:, order], sample_ids, format, records.source, hints.options.level)
