"""Locate the header row below a preamble: comments, a title, export details or group names."""

import math
from collections.abc import Sequence

from bvkit.cohort.cells import is_missing, parse_number, to_alphanumeric
from bvkit.core.errors import InputError, format_names
from bvkit.io.layout.headers import FEATURE_ID_HEADER
from bvkit.io.plates.columns import is_results_header

HEADER_SEARCH_ROWS = 60
"""The number of leading rows that are searched for the header."""
_MAX_PLATE_COLUMNS = 80


def find_header_row(rows: Sequence[Sequence[str]], line_numbers: Sequence[int], source: str) -> int:
    """Return the index of the header among the leading non-empty `rows`."""
    widths = [len(row) - row.count("") + (not row[0] and all(row[1:2])) for row in rows]
    if max(widths, default=0) < 2:
        problem = f"starts with {format_names(rows[0][:1])} and has only one column" if rows else "is empty"
        raise InputError(
            f"{source} {problem}. Provide a table with a header, separated by tabs, commas or semicolons."
        )
    for index, row in enumerate(rows):
        if 3 <= len(row) <= _MAX_PLATE_COLUMNS and not _has_number(row) and is_results_header(row):
            return index  # The preamble of a qPCR export can be longer than its table.
    upper_quartile = sorted(widths)[len(widths) * 3 // 4]
    typical_width = max(upper_quartile, min(widths[-1], max(widths[:-1], default=2)), 2)
    candidates = [row for row, width in enumerate(widths) if width >= 2 and width > 0.6 * typical_width]
    header_index = candidates[0]
    for next_index in candidates[1:]:
        if not _is_preamble(rows, header_index, next_index, line_numbers):
            break
        header_index = next_index
    return header_index


def _is_preamble(
    rows: Sequence[Sequence[str]], index: int, next_index: int, line_numbers: Sequence[int]
) -> bool:
    """Return whether the candidate row at `index` precedes the header, judged by the next candidate."""
    row, next_row = rows[index], rows[next_index]
    if next_row[0].startswith("#"):
        if not row[0].startswith("#") or next_row[0].startswith("#q2:") or len(next_row) < len(row):
            return False
        # A header can be followed by a commented row of sample attributes, as #NAME is by #CLASS.
        is_header = len(row) == len(next_row) == len(set(row) - {""}) and not row[0].startswith("# ")
        return not is_header or bool(FEATURE_ID_HEADER.fullmatch(to_alphanumeric(next_row[0])))
    if _has_number(next_row):
        return False
    if not any(map(_has_number, rows[next_index + 1 : next_index + 4])) or all(map(is_missing, next_row[1:])):
        return False
    name_count, next_name_count = (len(set(cells) - {""}) for cells in (row, next_row))
    is_detached = len(row) <= 3 and line_numbers[next_index] > line_numbers[index] + 1
    return name_count <= 0.7 * next_name_count or (
        name_count <= next_name_count and (is_detached or row[0].endswith(":"))
    )


def _has_number(row: Sequence[str]) -> bool:
    return not all(map(math.isnan, map(parse_number, reversed(row[1:200]))))
