"""Split delimited text into records: detect the separator and remove the quoting."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from bvkit.cohort.cells import parse_number
from bvkit.core.errors import InputError
from bvkit.io.header_row import HEADER_SEARCH_ROWS
from bvkit.io.lines import Lines
from bvkit.io.parsed_table import MAX_FEATURES

SEPARATOR_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space"}
_UNIT_SEPARATOR = "\x1f"  # Replaces the file's separator when cells may contain that.
_CONTENT_CHARACTER = re.compile(r"[^\s,;\"|`]")
_IS_CONTENT_BYTE = np.array([byte < 128 and bool(_CONTENT_CHARACTER.match(chr(byte))) for byte in range(256)])
_MAX_SKIPPED_BYTES = 3
_QUOTED_CELL = re.compile(r'"[^"]*"')
_SNIFFED_CHARACTERS = 1000  # At the end of a line.


@dataclass(frozen=True)
class Records:
    """The non-empty records of a delimited text, without quotes."""

    source: str
    lines: Lines
    line_numbers: Sequence[int]
    separator: str
    """The separator within `lines`."""
    file_separator: str
    """The separator in the file."""

    @cached_property
    def leading_lines(self) -> list[str]:
        """The lines that are searched for the header."""
        return list(self.lines[:HEADER_SEARCH_ROWS])

    def iter_lines(self) -> Iterator[str]:
        """Yield the lines. A sniffer that stops within `leading_lines` decodes no others."""
        yield from self.leading_lines
        yield from self.lines[HEADER_SEARCH_ROWS:]

    def get_cells(self, index: int) -> list[str]:
        """Return the trimmed cells of one record."""
        return [cell.strip() for cell in self.lines[index].split(self.separator)]


def split_records(text: str, source: str) -> Records:
    """Split `text` into records, using Excel's `sep=` line or else a detected separator."""
    if "\0" in text:
        line_number = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"{source} is not text, or has a NUL character on line {line_number}. Save it as CSV (UTF-8), "
            "or provide a BIOM, QIIME 2, R or Excel file."
        )
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    lines = Lines.from_text(text, 2 * MAX_FEATURES)
    if len(lines) > 2 * MAX_FEATURES:
        raise InputError(f"{source} exceeds the limit of {2 * MAX_FEATURES:,} lines. Split it.")
    lines, line_numbers = _select_content_lines(lines)
    if lines and (declaration := re.fullmatch(r'"?sep=([\t,;| ])"?[\t,;]*', lines[0])):
        separator, lines, line_numbers = declaration[1], lines[1:], line_numbers[1:]
    else:
        separator = _detect_separator(lines[:HEADER_SEARCH_ROWS])
    if separator != " " and '"' not in text:
        return Records(source, lines, line_numbers, separator, separator)
    if separator != " " and (unquoted := _strip_redundant_quotes(lines, separator)) is not None:
        return Records(source, unquoted, line_numbers, separator, separator)
    return _parse_quoted_records(lines, line_numbers, separator, source)


def _select_content_lines(lines: Lines) -> tuple[Lines, Sequence[int]]:
    """Return the `lines` that are neither empty nor a code fence, and their line numbers."""
    # Most lines show content in their first byte after any indentation or quote.
    data, offsets = lines.data, lines.offsets[:-1]
    for _ in range(_MAX_SKIPPED_BYTES):
        first_bytes = data[offsets]
        if not (is_skipped := (first_bytes == ord(" ")) | (first_bytes == ord('"'))).any():
            break
        offsets = offsets + is_skipped
    has_content = _IS_CONTENT_BYTE[data[offsets]]
    for index in np.flatnonzero(~has_content).tolist():
        line = lines[index]
        has_content[index] = bool(_CONTENT_CHARACTER.search(line)) and not line.startswith("```")
    if has_content[: (count := int(np.count_nonzero(has_content)))].all():
        return lines[:count], range(1, count + 1)
    return Lines.from_strings(compress(lines, has_content)), (np.flatnonzero(has_content) + 1).tolist()


def _detect_separator(lines: Sequence[str]) -> str:
    """Select the separator that gives the most rows of equal length and the most numeric cells."""
    lines = [_QUOTED_CELL.sub("0", line) if '"' in line else line for line in lines]
    if 2 * sum("\t" in line.strip() for line in lines) > len(lines):
        return "\t"

    def score_separator(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        cells = (
            cell
            for line in lines[-5:]
            if separator in line
            for cell in line[-_SNIFFED_CHARACTERS:].split(separator)[-20:]
        )
        return max(counts.values(), default=0) + sum(not np.isnan(parse_number(cell)) for cell in cells)

    # Spaces that pad cells or occur within IDs are not separators.
    is_padded = any(all(separator + " " in line for line in lines[-3:]) for separator in ",;")
    is_rectangular = any(
        all(0 < line.count(separator) == lines[0].count(separator) for line in lines) for separator in ",;"
    )
    candidates = (name for name in SEPARATOR_NAMES if name != " " or not (is_padded or is_rectangular))
    return max(candidates, key=score_separator)


def _strip_redundant_quotes(lines: Lines, separator: str) -> Lines | None:
    """Delete all quotes from `lines`; return None if that would change any cell."""
    unquoted = []
    for line in lines:
        if '"' in line:
            pieces = line.split('"')
            if len(pieces) % 2 == 0 or separator in "".join(pieces[1::2]) or "" in pieces[2:-1:2]:
                return None
            line = "".join(pieces)
        unquoted.append(line)
    return Lines.from_strings(unquoted)


def _parse_quoted_records(lines: Lines, line_numbers: Sequence[int], separator: str, source: str) -> Records:
    padding = " " if separator == " " else ""
    terminated_lines = (line.strip(padding).replace(_UNIT_SEPARATOR, " ") + "\n" for line in lines)
    # Leading spaces are kept unless they hide a quote, because they encode the tree of a Kraken report.
    is_padded = separator == " " or bool(re.search(rf'(?m)(^|{re.escape(separator)}) +"', lines.text))
    reader = csv.reader(terminated_lines, delimiter=separator, skipinitialspace=is_padded)
    records, record_line_numbers, start = [], [], 0
    try:
        for cells in reader:
            # After an unclosed quote, one cell contains whole rows.
            if reader.line_num > start + 1 and any(
                cell.count(separator) >= max(len(cells), 2) for cell in cells if "\n" in cell
            ):
                raise csv.Error
            records.append(_UNIT_SEPARATOR.join(cells).replace("\n", " "))
            record_line_numbers.append(line_numbers[start])
            start = reader.line_num
    except csv.Error:
        raise InputError(
            f"Line {line_numbers[start]:,} of {source} has an unclosed quote, or a cell of more than "
            f"{csv.field_size_limit():,} characters. Close or remove the quote."
        ) from None
    return Records(source, Lines.from_strings(records), record_line_numbers, _UNIT_SEPARATOR, separator)
