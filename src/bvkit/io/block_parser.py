"""Parse a block of delimited lines into a sparse matrix, skipping the cells that are zero."""

import re

import numpy as np
from scipy import sparse

from bvkit.io.bit_vector import BitVector
from bvkit.io.decimal_parser import MAX_DECIMAL_LENGTH, parse_decimals
from bvkit.io.lines import Lines, decode_spans
from bvkit.io.number_parser import NUMBER_PREFIX, NumberParser

_MAY_START_NUMBER = np.array([byte > 127 or bool(NUMBER_PREFIX.match(chr(byte))) for byte in range(256)])
_SNIFFED_CHARACTERS = 10_000


def parse_block(
    lines: Lines, delimiter: str, is_text: np.ndarray, parser: NumberParser
) -> sparse.csr_array | None:
    """Parse `lines` of `is_text.size` cells; return None unless the non-text cells are plain numbers."""
    width, line_offsets = is_text.size, lines.offsets
    data = np.concatenate([np.zeros(MAX_DECIMAL_LENGTH, np.uint8), lines.data])
    # Now a delimiter precedes each cell, and one follows the last.
    data[line_offsets + (MAX_DECIMAL_LENGTH - 1)] = ord(delimiter)
    zero = _find_zero_spelling(lines[0][:_SNIFFED_CHARACTERS], delimiter, is_text)
    cells, starts, lengths = _locate_other_cells(data, delimiter, zero)
    row_starts = np.arange(len(lines) + 1) * width
    indptr = np.searchsorted(cells, row_starts)
    columns = cells - np.repeat(row_starts[:-1], np.diff(indptr))
    is_text_cell = is_text.take(columns)

    values, marks = parse_decimals(data, starts, lengths * ~is_text_cell)
    remaining = np.flatnonzero(np.isnan(values) & ~is_text_cell)
    # These zeros represent the other cells, whose decimal marks are evidence of the notation.
    zeros = [zero, *(f"0{mark}0" for mark in marks)]

    def decode_cells(indices: np.ndarray) -> str:
        """Return the cells at `indices`, each after a delimiter."""
        return decode_spans(data, starts[indices] - 1, starts[indices] + lengths[indices])

    line = delimiter.join(zeros) + decode_cells(remaining)
    if (numbers := _parse_plain_numbers(line, delimiter, parser)) is None:
        return None
    values[remaining] = numbers[len(zeros) :]
    texts = np.flatnonzero(is_text_cell)
    texts = texts[_MAY_START_NUMBER[data[starts[texts]]]]
    values[texts] = parser.parse_cells(decode_cells(texts).split(delimiter)[1:])
    block = sparse.csr_array(
        (values, columns.astype(np.int32), indptr.astype(np.int32)), shape=(len(lines), width)
    )
    block.eliminate_zeros()
    return block


def _find_zero_spelling(line: str, delimiter: str, is_text: np.ndarray) -> str:
    """Return the usual zero of `line`: 0, or its first with decimals if that is in a numeric column."""
    separator, marks = re.escape(delimiter), ".,".replace(delimiter, "")
    match = re.search(rf"{separator}(0[{marks}]0{{1,20}})(?={separator})", line)
    if not match or is_text[line.count(delimiter, 0, match.end())]:
        return "0"
    return max(match[1], "0", key=line.split(delimiter).count)


def _locate_other_cells(
    data: np.ndarray, delimiter: str, zero: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ordinal, the offset and the length of each cell of `data` that is not spelled `zero`."""
    pattern, zero_stride = f"{zero}{delimiter}", len(zero) + 1
    matches = {character: BitVector.from_masks([data == ord(character)]) for character in set(pattern)}
    precedes_zero = is_delimiter = matches[delimiter]
    for offset, character in enumerate(pattern, 1):
        precedes_zero &= matches[character] >> offset
    offsets = (is_delimiter ^ precedes_zero).list_offsets()  # Ends with the delimiter after the last cell.
    cells = is_delimiter.rank(offsets)
    # Only zeros lie between two of these cells, which determines the length of the first.
    lengths = np.diff(offsets - zero_stride * cells) + (zero_stride - 1)
    return cells[:-1], offsets[:-1] + 1, lengths


def _parse_plain_numbers(line: str, delimiter: str, parser: NumberParser) -> np.ndarray | None:
    """Parse the cells of `line` and record their decimal mark in `parser`; return None if one is invalid."""
    has_comma = delimiter != "," and "," in line
    # Integers (no mark) parse faster, but NumPy's integer parser can crash on non-ASCII text.
    for mark in ("", *parser.marks) if line.isascii() else parser.marks:
        if (has_comma and mark != "comma") or ("." in line and mark != "point"):
            continue
        if mark == "comma" and delimiter == ",":
            return None
        try:
            text = line.replace(",", ".") if has_comma else line
            numbers = np.loadtxt([text], float if mark else np.int64, None, delimiter, ndmin=1)
        except ValueError:
            continue
        parser.notations.update([mark] if mark else ())
        return numbers
    return None
