"""`Grid`: a header and its rows of cells, independent of the file format."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.cohort.cells import to_text
from bvkit.core.errors import InputError
from bvkit.core.files import unescape_formula
from bvkit.io.number_parser import NumberParser

MAX_CELLS = 250_000_000
BLOCK_CELLS = 200_000
"""The number of cells that are held as a dense array at once."""
THOUSANDS_PATTERNS = {mark: re.compile(rf"\{mark}[0-9]{{3}}(?![0-9])") for mark in ".,"}


class EncodedColumn(NamedTuple):
    """A dictionary-encoded column: row `i` is `cells[codes[i]]`. Raw cells may repeat or be unused."""

    codes: np.ndarray
    cells: Sequence[object]


class Grid(ABC):
    """A rectangular table whose cells are accessible as numbers and as text."""

    source: str
    header: list[str]
    row_count: int
    separator = ""
    """The file's delimiter; empty unless the grid comes from delimited text."""
    notes: tuple[str, ...] = ()

    @abstractmethod
    def parse_numbers(self, parser: NumberParser) -> sparse.csr_array:
        """Return the rows x columns matrix, with NaN for non-numeric cells."""

    @abstractmethod
    def get_row(self, index: int) -> Sequence[object]:
        """Return the raw cells of one row."""

    @abstractmethod
    def get_columns(self, indices: Sequence[int]) -> list[Sequence[object]]:
        """Return the raw cells of the columns at `indices`."""

    @abstractmethod
    def locate_row(self, index: int) -> str:
        """Return a row's location in the source for error messages, such as "line 12"."""

    @abstractmethod
    def has_thousands_pattern(self) -> bool:
        """Return whether a text cell may have a thousands separator, as 1.234 or 1,234 may."""

    def locate_cell(self, row: int, column: int) -> str:
        """Return a cell's location in the source for error messages."""
        return self.locate_row(row)

    def encode_columns(self, indices: Sequence[int]) -> list[EncodedColumn]:
        """Return the columns at `indices` dictionary-encoded, which a subclass can do without repeats."""
        return [EncodedColumn(np.arange(self.row_count), cells) for cells in self.get_columns(indices)]

    def get_text_columns(self, indices: Sequence[int]) -> list[list[str]]:
        """Return the columns at `indices` as trimmed text, caching them."""
        cache = self._text_cache
        uncached = [index for index in indices if index not in cache]
        cache.update(zip(uncached, map(clean_cells, self.get_columns(uncached)), strict=True))
        return [cache[index] for index in indices]

    @cached_property
    def _text_cache(self) -> dict[int, list[str]]:
        return {}

    def to_frame(self) -> pd.DataFrame:
        """Return all cells as text, without comment rows and QIIME 2 directive rows."""
        columns = self.get_text_columns(range(len(self.header)))
        comment_rows = [
            row
            for row, cell in enumerate(columns[0])
            if cell.startswith(("#q2:", "# "))
            or (cell.startswith("#") and not any(cells[row] for cells in columns[1:]))
        ]
        return build_text_frame(self.header, columns).drop(index=comment_rows)


class ArrayGrid(Grid):
    """A grid of typed columns: a worksheet, a DataFrame, or an R matrix or data frame."""

    def __init__(
        self,
        source: str,
        header: Sequence[object],
        columns: Sequence[np.ndarray],
        locate_row: Callable[[int], str] = lambda index: f"row {index + 1:,}",
    ) -> None:
        self.source, self.header, self.row_count = source, clean_cells(header), len(columns[0])
        self._columns, self._locate_row = columns, locate_row

    def parse_numbers(self, parser: NumberParser) -> sparse.csr_array:
        step = max(1, BLOCK_CELLS // max(self.row_count, 1))
        blocks = []
        for start in range(0, len(self._columns), step):
            columns = self._columns[start : start + step]
            block = [cells if _has_only_numbers(cells) else parser.parse_cells(cells) for cells in columns]
            blocks.append(to_sparse(np.array(block, dtype=float)))
        return sparse.vstack(blocks, format="csr").T.tocsr()

    def get_row(self, index: int) -> Sequence[object]:
        return [cells[index] for cells in self._columns]

    def get_columns(self, indices: Sequence[int]) -> list[Sequence[object]]:
        return [self._columns[index].tolist() for index in indices]

    def locate_row(self, index: int) -> str:
        return self._locate_row(index)

    def has_thousands_pattern(self) -> bool:
        return any(detect_thousands_pattern(cells) for cells in self._columns if cells.dtype.kind in "OU")


def _has_only_numbers(cells: np.ndarray) -> bool:
    return cells.dtype.kind in "fiub" or set(map(type, cells.tolist())) == {float}


def detect_thousands_pattern(cells: Iterable[object]) -> bool:
    """Return whether a string among `cells` may have a thousands separator."""
    texts = (cell for cell in cells if isinstance(cell, str))
    return any(pattern.search(text) for text in texts for pattern in THOUSANDS_PATTERNS.values())


def to_sparse(block: np.ndarray) -> sparse.csr_array:
    """Convert a dense `block` to CSR floats, without SciPy's slower intermediate COO array."""
    flat_indices = np.flatnonzero(block != 0)
    indptr = np.searchsorted(flat_indices, np.arange(len(block) + 1) * block.shape[1]).astype(np.int32)
    indices = (flat_indices % max(block.shape[1], 1)).astype(np.int32)
    return sparse.csr_array((block.ravel()[flat_indices].astype(float), indices, indptr), shape=block.shape)


def get_entry_rows(matrix: sparse.csr_array, entries: np.ndarray) -> np.ndarray:
    """Return the row index of each of `entries`, which are indices into `matrix.data`."""
    return np.searchsorted(matrix.indptr, entries, side="right") - 1


def has_whitespace(text: str) -> bool:
    """Return whether `text` contains a character that `str.strip` removes."""
    return text.split(maxsplit=1) != [text]


def clean_cells(cells: Sequence[object]) -> list[str]:
    """Convert `cells` to trimmed text, removing the formula escape that bvkit's CSV output adds."""
    with suppress(TypeError):  # A cell is not a string.
        if (text := "".join(cast("Sequence[str]", cells))).isascii() and "'" not in text:
            strings = cast("Sequence[str]", cells)
            return list(map(str.strip, strings) if has_whitespace(text) else strings)
    number_texts = {number: to_text(number) for number in {cell for cell in cells if type(cell) is float}}
    return [number_texts[cell] if type(cell) is float else _clean_cell(cell) for cell in cells]


def _clean_cell(cell: object) -> str:
    text = to_text(cell)
    return unescape_formula(text) if text[:1] == "'" else text


def build_text_frame(header: Sequence[str], columns: Sequence[Sequence[str]]) -> pd.DataFrame:
    """Build a frame of text. Unnamed columns, and different columns with one name, get their number."""
    first_columns: dict[str, Sequence[str]] = {}
    conflicting_names = {
        name
        for name, cells in zip(header, columns, strict=True)
        if first_columns.setdefault(name, cells) != cells
    }
    named_columns = {
        f"{name} column {number}".lstrip() if not name or name in conflicting_names else name: cells
        for number, (name, cells) in enumerate(zip(header, columns, strict=True), 1)
        if name or any(cells)
    }
    data = np.array(list(named_columns.values()), dtype=object).T if named_columns else None
    return pd.DataFrame(data, columns=list(named_columns), dtype=object)


def validate_cell_count(row_count: int, column_count: int, source: str) -> None:
    """Raise InputError if the table has more than `MAX_CELLS` cells."""
    if row_count * column_count > MAX_CELLS:
        raise InputError(
            f"{source} has {row_count:,} rows and {column_count:,} columns, which exceeds the limit of "
            f"{MAX_CELLS:,} cells. Remove stray cells, split it, or save it as BIOM (HDF5)."
        )
