"""The data of the grower that keeps each node as a list of rows.

A member is a training row's index shifted left by `DRAW_BITS`, plus its draw. A pending node holds its
members, then its test rows, each padded to whole vectors. It may omit members at every column's minimum.
"""

from typing import NamedTuple

from bvkit.kernels.forest.draws import DRAW_BITS
from bvkit.kernels.forest.vectors import fill_vector, round_up_to_vectors
from bvkit.kernels.memory import Pointer, inline

LEAF = -1
BATCH_SIZE, ROWS_PER_BATCH = 32, 384
PENDING_FIELD_COUNT, BATCH_FIELD_COUNT = 8, 16
# Fields of `pending`, then the further fields of `batch`. `TARGET` indexes `nodes` or `votes`.
KEY, TARGET, WEIGHT, POSITIVE, START, MEMBER_COUNT, TEST_COUNT = range(7)
TEST_START, MINORITY_COUNT, COLUMN, CUT, WEIGHT_ABOVE, POSITIVE_ABOVE = range(7, 13)


class TrainingData(NamedTuple):
    """Read-only inputs. The first fields are those of `SortedColumns`, with columns padded to vectors."""

    starts: Pointer
    rows: Pointer
    levels: Pointer  # Numbered within the column, and shifted by `DRAW_BITS`.
    level_starts: Pointer
    values: Pointer
    level_table: Pointer  # Indexed by column and row. Row `row_count` is the padding, at each minimum.
    shifted_rows: Pointer
    row_count: int


class Workspace(NamedTuple):
    """Per-thread buffers. Trees are stored if `test_count` is 0; otherwise they only vote."""

    column_count: int
    candidate_count: int
    test_count: int
    test_stride: int
    test_values: Pointer  # Indexed by column and test row.
    max_minority_count: Pointer  # One element, which depends on `subset`.
    subset: Pointer
    bag: Pointer
    pending: Pointer  # A stack of nodes.
    pending_rows: Pointer
    batch: Pointer
    members: Pointer
    member_rows: Pointer
    member_weights: Pointer
    member_masks: Pointer  # Per vector, the members above the split.
    minority_rows: Pointer  # A node's start is twice that of its members.
    test_rows: Pointer
    test_masks: Pointer
    columns: Pointer
    candidates: Pointer
    node_draws: Pointer  # By row, the draws of the node whose sorted columns are filtered.
    lists: Pointer
    unfiltered: Pointer  # Entries, including those that the lists omit.
    entry_masks: Pointer
    entries: Pointer
    cuts: Pointer
    sums: Pointer
    carries: Pointer
    nodes: Pointer
    thresholds: Pointer
    vote_stride: int  # The distance between trees in `votes`; 0 adds up their votes.
    votes: Pointer


@inline
def get_column_offset(data: TrainingData, column: int) -> int:
    """Return the index of `column` in `level_table`."""
    return column * (data.row_count + 1)


@inline
def pad_members(rows: Pointer, end: int, row_count: int) -> int:
    """Pad the members that end at `end`, and return the index of the node's first test row."""
    fill_vector(rows, end, row_count << DRAW_BITS)
    return round_up_to_vectors(end)


@inline
def write_pending(
    pending: Pointer,
    rows: Pointer,
    index: int,
    node: tuple[int, int, int, int],
    start: int,
    member_end: int,
    test_end: int,
) -> int:
    """Write a node's key, target, weight, positive weight and row ranges. Return its end in `rows`."""
    offset = index * PENDING_FIELD_COUNT
    pending[offset + KEY], pending[offset + TARGET], pending[offset + WEIGHT], pending[offset + POSITIVE] = (
        node
    )
    pending[offset + START], pending[offset + MEMBER_COUNT] = start, member_end - start
    pending[offset + TEST_COUNT] = test_end - round_up_to_vectors(member_end)
    fill_vector(rows, test_end, 0)
    return round_up_to_vectors(test_end)
