"""`TextGrid`: the grid in delimited text, with numeric columns parsed in blocks."""

import csv
from collections.abc import Sequence
from io import BytesIO

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.core.errors import InputError, format_names
from bvkit.io.bit_vector import BitVector
from bvkit.io.block_parser import parse_block
from bvkit.io.grid import (
    THOUSANDS_PATTERNS,
    EncodedColumn,
    Grid,
    clean_cells,
    has_whitespace,
    to_sparse,
    validate_cell_count,
)
from bvkit.io.header_row import find_header_row
from bvkit.io.lines import NEWLINE, Lines, decode_spans, iter_chunks
from bvkit.io.number_parser import NumberParser
from bvkit.io.parsed_table import MAX_FEATURES
from bvkit.io.records import SEPARATOR_NAMES, Records

_MAX_PADDED_CELLS = 5_000_000
_FIRST_BLOCK_CELLS = 4000
_BLOCK_BYTES = 2_200_000  # A block and its temporary arrays fit the processor's cache.
_MIN_PANDAS_ROWS = 1000
"""pandas has a fixed cost per column, so `str.split` is faster on shorter tables."""
_MAX_NARROW_WIDTH = 12
"""Up to this width, encoding all columns with pandas costs about as much as splitting off two."""
_MAX_SPLIT_RATIO = 8
"""Locating one cell costs about as much as splitting off this many."""


def _split_trimmed_cells(line: str, delimiter: str) -> list[str]:
    cells = line.split(delimiter)
    return list(map(str.strip, cells)) if has_whitespace(line.replace(delimiter, "_")) else cells


class TextGrid(Grid):
    """A grid that stores lines and extracts their cells on demand."""

    def __init__(self, records: Records) -> None:
        self.source, self.separator, self._delimiter = (
            records.source,
            records.file_separator,
            records.separator,
        )
        leading_lines = records.leading_lines
        if any(line.count(self._delimiter) > MAX_FEATURES for line in leading_lines):
            raise InputError(f"{self.source} exceeds the limit of {MAX_FEATURES:,} columns. Split it.")
        rows = [_split_trimmed_cells(line, self._delimiter) for line in leading_lines]
        start = find_header_row(rows, records.line_numbers, self.source)
        header, body = clean_cells(rows[start]), rows[start + 1 :]
        if body and all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body):
            header.insert(0, "")  # R's write.table omits the header of the row names.
        if any(not row[0].startswith("#") for row in rows[:start]):
            self.notes = (f"The header is on line {records.line_numbers[start]}; earlier lines are skipped.",)
        self.header = header
        self._line_numbers = records.line_numbers[start + 1 :]
        self.row_count = len(self._line_numbers)
        validate_cell_count(self.row_count, len(header), self.source)
        self._index_lines(records.lines[start + 1 :])
        self._normalize_row_lengths()
        self._columns: dict[int, list[str]] = {}
        self._encoded_columns: dict[int, EncodedColumn] = {}

    def _index_lines(self, lines: Lines) -> None:
        """Store `lines`, and mark the delimiter or newline that ends each cell."""
        self._lines = lines
        self._cell_ends = BitVector.from_masks(
            (chunk == ord(self._delimiter)) | (chunk == NEWLINE) for _, chunk in iter_chunks(lines.data)
        )

    def _normalize_row_lengths(self) -> None:
        """Pad short lines to the header's length, and remove trailing empty cells from long lines."""
        width, padded_count = len(self.header), 0
        irregular_rows = np.flatnonzero(np.diff(self._cell_ends.rank(self._lines.offsets)) != width)
        if not irregular_rows.size:
            return
        lines = list(self._lines)
        for row in irregular_rows.tolist():
            cells = lines[row].split(self._delimiter)
            missing_count = width - len(cells)
            padded_count += max(missing_count, 0)
            if any(map(str.strip, cells[width:])) or padded_count > _MAX_PADDED_CELLS:
                raise InputError(
                    f"In {self.source}, {self.locate_row(row)} has {len(cells):,} cells, but the header "
                    f"({format_names(self.header, 3)}) has {width:,}. Give every column a header, and quote "
                    f"cells that contain a {SEPARATOR_NAMES[self.separator]}."
                )
            lines[row] = self._delimiter.join(cells[:width] + [""] * missing_count)
        self._index_lines(Lines.from_strings(lines))

    def parse_numbers(self, parser: NumberParser) -> sparse.csr_array:
        # Blocks start small, so that the text columns are identified before the bulk is parsed.
        width = len(self.header)
        is_text = np.arange(width) == 0
        blocks, start, step = [sparse.csr_array((0, width))], 0, max(1, _FIRST_BLOCK_CELLS // width)
        max_step = max(1, _BLOCK_BYTES * self.row_count // max(self._lines.data.size, 1))
        while start < self.row_count:
            lines = self._lines[start : start + step]
            block = parse_block(lines, self._delimiter, is_text, parser)
            if block is None:
                values = np.array([parser.parse_cells(line.split(self._delimiter)) for line in lines])
                if 2 * (has_text := np.isnan(values).any(axis=0)).sum() <= width:
                    is_text |= has_text
                block = to_sparse(values)
            blocks.append(block)
            start, step = start + step, min(32 * step, max_step)
        return sparse.vstack(blocks, format="csr")

    def get_row(self, index: int) -> Sequence[object]:
        return self._lines[index].split(self._delimiter)

    def get_columns(self, indices: Sequence[int]) -> list[Sequence[object]]:
        if uncached := sorted(set(indices) - self._columns.keys()):
            self._extract_columns(uncached)
        return [self._columns[index] for index in indices]

    def _extract_columns(self, indices: Sequence[int]) -> None:
        """Cache the columns at the sorted `indices`, and all others if that is as fast."""
        width = len(self.header)
        if width <= _MAX_SPLIT_RATIO * len(indices):
            text, indices = self._lines.text, range(width)
        else:
            cells = (width * np.arange(self.row_count)[:, None] + indices).ravel()
            previous_ends, ends = self._cell_ends.select(np.array([cells - 1, cells]))
            text = decode_spans(self._lines.data, np.where(cells > 0, previous_ends + 1, 0), ends + 1)
        texts = text.replace("\n", self._delimiter).split(self._delimiter)
        self._columns |= {index: texts[start : -1 : len(indices)] for start, index in enumerate(indices)}

    def encode_columns(self, indices: Sequence[int]) -> list[EncodedColumn]:
        is_narrow = len(self.header) <= _MAX_NARROW_WIDTH
        if self.row_count < _MIN_PANDAS_ROWS or not (is_narrow or len(indices) > 1):
            return super().encode_columns(indices)
        if not self._encoded_columns:
            # Without a row of words, pandas would convert the categories 007 and 7.0 to 7.
            word_row = self._delimiter.join("x" * len(self.header))
            frame = pd.read_csv(
                BytesIO(b"".join([f"{word_row}\n".encode(), self._lines.data.data])),
                sep=self._delimiter,
                header=None,
                dtype="category",
                quoting=csv.QUOTE_NONE,
                na_filter=False,
                skip_blank_lines=False,
                low_memory=False,
            )
            for index, (_, column) in enumerate(frame.items()):
                codes, cells = column.cat.codes.to_numpy()[1:], column.cat.categories.tolist()
                self._encoded_columns[index] = EncodedColumn(codes, cells)
        return [self._encoded_columns[index] for index in indices]

    def locate_row(self, index: int) -> str:
        return f"line {self._line_numbers[index]:,}"

    def has_thousands_pattern(self) -> bool:
        return any(
            pattern.search(self._lines.text)
            for mark, pattern in THOUSANDS_PATTERNS.items()
            if mark != self._delimiter
        )
