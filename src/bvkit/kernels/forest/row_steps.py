"""Inlined steps that grow trees on lists of rows, in memory that is linear in the table's size.

Each step processes a batch of nodes, which removes the data dependency between consecutive nodes.
"""

import numpy as np

from bvkit.kernels.forest.columns import get_terminal_level
from bvkit.kernels.forest.compress import append_half_vector, append_masked, append_vector
from bvkit.kernels.forest.draws import derive_child_keys
from bvkit.kernels.forest.members import TEST_LANES, mask_members_above, mask_test_rows_above, unpack_members
from bvkit.kernels.forest.row_nodes import (
    BATCH_FIELD_COUNT,
    BATCH_SIZE,
    COLUMN,
    CUT,
    KEY,
    LEAF,
    MEMBER_COUNT,
    MINORITY_COUNT,
    PENDING_FIELD_COUNT,
    POSITIVE,
    POSITIVE_ABOVE,
    ROWS_PER_BATCH,
    START,
    TARGET,
    TEST_COUNT,
    TEST_START,
    WEIGHT,
    WEIGHT_ABOVE,
    TrainingData,
    Workspace,
    get_column_offset,
    pad_members,
    write_pending,
)
from bvkit.kernels.forest.split import compute_majority_vote, compute_midpoint
from bvkit.kernels.forest.vectors import (
    LANES,
    WORD_BITS,
    fill_vector,
    mask_low_bits,
    mask_nonzero,
    round_up_to_vectors,
)
from bvkit.kernels.memory import Pointer, disable_loop_unrolling, inline

_FEATURE, _LEFT, _NODE_WEIGHT, _NODE_POSITIVE, _VOTE, NODE_FIELD_COUNT = range(6)  # Fields of `nodes`.


@inline
def push_root(data: TrainingData, work: Workspace, key: int, target: int, positive: int) -> None:
    """Make the rows in `bag`, and all test rows, the only pending node."""
    end = 0
    for row in range(0, data.row_count, WORD_BITS):
        end = append_masked(
            mask_nonzero(work.bag, row), work.bag, row, data.shifted_rows, row, work.pending_rows, end
        )
    first_test = pad_members(work.pending_rows, end, data.row_count)
    for row in range(work.test_count):
        work.pending_rows[first_test + row] = row
    node = key, target, data.row_count, positive
    write_pending(work.pending, work.pending_rows, 0, node, 0, end, first_test + work.test_count)


@inline
def take_batch(data: TrainingData, work: Workspace, pending_count: int) -> int:
    """Move the newest pending nodes to the batch, and list their minority rows. Return their count."""
    node_count = end = test_end = 0
    while node_count < BATCH_SIZE and node_count < pending_count and end + test_end < ROWS_PER_BATCH:
        source, node = (pending_count - 1 - node_count) * PENDING_FIELD_COUNT, node_count * BATCH_FIELD_COUNT
        for field in range(TEST_START):
            work.batch[node + field] = work.pending[source + field]
        start, member_count = work.pending[source + START], work.pending[source + MEMBER_COUNT]
        work.batch[node + START], work.batch[node + TEST_START] = end, test_end
        first_test = start + round_up_to_vectors(member_count)
        for offset in range(0, work.pending[source + TEST_COUNT], TEST_LANES):
            disable_loop_unrolling()
            test_end = append_half_vector(
                -1, work.pending_rows, first_test + offset, work.test_rows, test_end
            )
        inversion = -np.int64(2 * work.pending[source + POSITIVE] > work.pending[source + WEIGHT])
        minority_start = minority_end = 2 * end
        for offset in range(0, member_count, LANES):
            disable_loop_unrolling()
            positives = unpack_members(
                work.pending_rows, start + offset, work.members, work.member_rows, work.member_weights, end
            )
            mask = (positives ^ inversion) & mask_low_bits(member_count - offset)
            minority_end = append_vector(mask, work.member_rows, end, work.minority_rows, minority_end)
            end += LANES
        fill_vector(work.minority_rows, minority_end, data.row_count)
        work.batch[node + MINORITY_COUNT] = minority_end - minority_start
        node_count += 1
    return node_count


@inline
def mask_upper_rows(data: TrainingData, work: Workspace, node: int) -> None:
    """Compute the threshold of a batched node's split, and mask the members and test rows above it."""
    column, start = work.batch[node + COLUMN], work.batch[node + START]
    upper_level, lower_level = mask_members_above(
        data.level_table,
        get_column_offset(data, column),
        work.member_rows,
        start,
        start + work.batch[node + MEMBER_COUNT],
        work.batch[node + CUT],
        work.member_masks,
    )
    first_level = data.level_starts[column]
    lower_level = min(lower_level, get_terminal_level(data.level_starts, column))
    threshold = compute_midpoint(
        data.values[first_level + upper_level], data.values[first_level + lower_level]
    )
    if not work.test_count:
        work.thresholds[work.batch[node + TARGET]] = threshold
    first_test = work.batch[node + TEST_START]
    for row in range(first_test, first_test + work.batch[node + TEST_COUNT], TEST_LANES):
        disable_loop_unrolling()
        work.test_masks[row // TEST_LANES] = mask_test_rows_above(
            work.test_values, column * work.test_stride, work.test_rows, row, threshold
        )


@inline
def split_batch(
    data: TrainingData, work: Workspace, node_count: int, pending_count: int, root: int, next_node: int
) -> tuple[int, int]:
    """Split each node or make it a leaf. Return the new pending count and `next_node`."""
    end = work.pending[pending_count * PENDING_FIELD_COUNT + START]
    for node in range(0, node_count * BATCH_FIELD_COUNT, BATCH_FIELD_COUNT):
        key, target = work.batch[node + KEY], work.batch[node + TARGET]
        weight, positive = work.batch[node + WEIGHT], work.batch[node + POSITIVE]
        if work.batch[node + COLUMN] == LEAF:
            if work.test_count and compute_majority_vote(weight, positive, key):
                first_test = work.batch[node + TEST_START]
                _add_votes(
                    work, target, work.test_rows, first_test, first_test + work.batch[node + TEST_COUNT]
                )
            continue
        if not work.test_count:
            work.nodes[target * NODE_FIELD_COUNT + _FEATURE] = work.batch[node + COLUMN]
            work.nodes[target * NODE_FIELD_COUNT + _LEFT] = next_node - root

        weight_above, positive_above = work.batch[node + WEIGHT_ABOVE], work.batch[node + POSITIVE_ABOVE]
        lower_key, upper_key = derive_child_keys(key)
        for is_upper in range(2):
            child_key = upper_key if is_upper else lower_key
            child_weight = weight_above if is_upper else weight - weight_above
            child_positive = positive_above if is_upper else positive - positive_above
            member_end, test_end = _append_child_rows(data, work, node, is_upper - 1, end)
            needs_split = (child_positive > 0) & (child_positive < child_weight)
            if work.test_count:
                is_reached = test_end > round_up_to_vectors(member_end)
                needs_split &= is_reached
                if is_reached & (child_positive == child_weight):
                    _add_votes(work, target, work.pending_rows, round_up_to_vectors(member_end), test_end)
            else:
                target, next_node = next_node, next_node + 1
                store_leaf(work, target, child_key, child_weight, child_positive)
            child = child_key, target, child_weight, child_positive
            child_end = write_pending(
                work.pending, work.pending_rows, pending_count, child, end, member_end, test_end
            )
            pending_count, end = pending_count + needs_split, end + (child_end - end & -np.int64(needs_split))
    return pending_count, next_node


@inline
def _append_child_rows(
    data: TrainingData, work: Workspace, node: int, inversion: int, end: int
) -> tuple[int, int]:
    """Push the rows whose mask bit differs from `inversion`'s. Return the ends of members and test rows."""
    start, count = work.batch[node + START], work.batch[node + MEMBER_COUNT]
    for offset in range(0, count, LANES):
        disable_loop_unrolling()
        mask = (work.member_masks[(start + offset) // LANES] ^ inversion) & mask_low_bits(count - offset)
        end = append_vector(mask, work.members, start + offset, work.pending_rows, end)
    test_end = pad_members(work.pending_rows, end, data.row_count)
    start, count = work.batch[node + TEST_START], work.batch[node + TEST_COUNT]
    for offset in range(0, count, TEST_LANES):
        disable_loop_unrolling()
        mask = (work.test_masks[(start + offset) // TEST_LANES] ^ inversion) & mask_low_bits(count - offset)
        test_end = append_half_vector(mask, work.test_rows, start + offset, work.pending_rows, test_end)
    return end, test_end


@inline
def store_leaf(work: Workspace, node: int, key: int, weight: int, positive: int) -> None:
    """Store a node as a leaf, which it stays unless it is split."""
    offset = node * NODE_FIELD_COUNT
    work.nodes[offset + _FEATURE], work.nodes[offset + _LEFT], work.thresholds[node] = LEAF, 0, 0.0
    work.nodes[offset + _NODE_WEIGHT], work.nodes[offset + _NODE_POSITIVE] = weight, positive
    work.nodes[offset + _VOTE] = compute_majority_vote(weight, positive, key)


@inline
def _add_votes(work: Workspace, target: int, test_rows: Pointer, start: int, stop: int) -> None:
    for index in range(start, stop):
        disable_loop_unrolling()
        work.votes[target + test_rows[index]] += 1
