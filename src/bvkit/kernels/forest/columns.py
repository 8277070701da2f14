"""Training columns, presorted once for all trees."""

from typing import NamedTuple

import numpy as np

from bvkit.kernels.memory import Pointer, inline


class SortedColumns(NamedTuple):
    """Each column's entries in descending order, omitting rows at its minimum, which is usually zero.

    A level is the index of one distinct value of one column. Levels are numbered consecutively across
    columns, and a column's last level is its minimum.
    """

    starts: np.ndarray
    """The index of each column's first entry, followed by the entry count."""
    rows: np.ndarray
    """Each entry's row index."""
    levels: np.ndarray
    """Each entry's level."""
    level_starts: np.ndarray
    """Each column's first level, followed by the level count."""
    values: np.ndarray
    """Each level's value."""


@inline
def get_terminal_level(level_starts: Pointer, column: int) -> int:
    """Return the level of `column`'s minimum, numbered within the column."""
    return level_starts[column + 1] - level_starts[column] - 1


def sort_columns(X: np.ndarray) -> SortedColumns:
    column_count = X.shape[1]
    minima = X.min(axis=0)
    rows, columns = np.divmod(np.flatnonzero(minima < X), column_count)
    values = X[rows, columns]
    order = np.argsort(-values)
    # NumPy uses radix sort for keys of up to 16 bits.
    order = order[np.argsort(columns[order].astype(np.min_scalar_type(column_count)), kind="stable")]
    rows, columns, values = rows[order], columns[order], values[order]

    is_new_level = np.ones(rows.size, dtype=bool)
    is_new_level[1:] = (values[1:] != values[:-1]) | (columns[1:] != columns[:-1])
    distinct_counts = np.concatenate([[0], np.cumsum(is_new_level)])
    levels = distinct_counts[1:] - 1 + columns
    starts = np.searchsorted(columns, np.arange(column_count + 1))
    level_starts = distinct_counts[starts] + np.arange(column_count + 1)
    level_values = np.empty(level_starts[-1])
    level_values[levels] = values
    level_values[level_starts[1:] - 1] = minima
    return SortedColumns(starts, rows.astype(np.uint32), levels.astype(np.uint32), level_starts, level_values)


def pad_columns(columns: SortedColumns, lengths: np.ndarray, row_count: int) -> tuple[np.ndarray, ...]:
    """Pad the columns to `lengths` with the row `row_count`; a length of 0 omits the column.

    Return the new `starts` and `rows`, and each remaining entry's index in them.
    """
    starts, entry_counts = np.concatenate([[0], np.cumsum(lengths)]), np.diff(columns.starts)
    is_kept = np.repeat(lengths > 0, entry_counts)
    entries = (np.arange(columns.rows.size) + np.repeat((starts - columns.starts)[:-1], entry_counts))[
        is_kept
    ]
    rows = np.full(starts[-1], row_count, np.uint32)
    rows[entries] = columns.rows[is_kept]
    return starts, rows, entries
