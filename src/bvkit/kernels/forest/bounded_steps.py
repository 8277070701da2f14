"""Inlined steps that split the large nodes of trees on long columns.

As in `bitset_steps`, a node is one bitset of training rows per column, in that column's sort order, and one
of test rows. `bounds` excludes most words from the search. `word_masks` holds the rows before each word, so a
split is a bitwise AND and a correction for the few rows in one word. Small nodes are left to `row_steps`.
"""

from typing import NamedTuple

import numpy as np

from bvkit.kernels.forest.bitset_inputs import ForestInputs
from bvkit.kernels.forest.bounds import bound_scores, sum_block_weights, write_bit_planes
from bvkit.kernels.forest.columns import get_terminal_level
from bvkit.kernels.forest.compress import append_bit_indices, append_masked, append_sparse
from bvkit.kernels.forest.draws import DRAW_BITS, derive_child_keys, draw_candidates
from bvkit.kernels.forest.row_nodes import pad_members, write_pending
from bvkit.kernels.forest.split import (
    compute_midpoint,
    compute_prefix_sums,
    find_best_split,
    get_next_list_start,
    get_weights_above,
    terminate_list,
)
from bvkit.kernels.forest.vectors import (
    BLOCK_WORDS,
    LANES,
    WORD_BITS,
    count_set_bits,
    count_trailing_zeros,
    mask_above,
    mask_less,
    mask_low_bits,
    mask_nonzero,
    move_block,
)
from bvkit.kernels.memory import Pointer, disable_loop_unrolling, inline

KEY, WEIGHT, POSITIVE, FIELD_COUNT = range(4)  # Fields of `nodes`.
_COUNT_BITS = DRAW_BITS - 1
_ROUNDING_ERROR = 2.0**-20
"""Times a node's weight, a bound of the relative error between two of its scores."""


class Workspace(NamedTuple):
    """Per-thread buffers. Each node has a slot in `train_sets`, `test_sets` and `nodes`."""

    column_count: int
    candidate_count: int
    stride: int  # Words per node. The last block is not read: it takes the bits of absent entries.
    subset: Pointer
    word_starts: Pointer  # Each column's first word, followed by the word count; all at whole blocks.
    levels: Pointer  # Each bit's level, numbered within the column and shifted by `DRAW_BITS`.
    shifted_rows: Pointer
    bit_indices: Pointer  # By row and column.
    first_entries: Pointer  # The bitset of each row's first entry.
    ends_level: Pointer  # Per word, 1 if the next word starts with another level; else 0.
    word_masks: Pointer  # Per column, the rows before each word, then all rows.
    draw_offsets: Pointer  # Per column, the distance from a bit's index to its index in `draws`.
    planes: Pointer
    train_sets: Pointer
    test_sets: Pointer
    nodes: Pointer
    slots: Pointer  # The stack of nodes, followed by the free slots.
    columns: Pointer
    candidates: Pointer
    weights: Pointer
    positives: Pointer
    bounds: Pointer
    vector_words: Pointer  # Per vector of `entries`.
    vector_members: Pointer
    entries: Pointer
    sums: Pointer
    carries: Pointer
    pending: Pointer  # The stack of `row_nodes`.
    pending_rows: Pointer


@inline
def index_subset(inputs: ForestInputs, work: Workspace) -> None:
    """Assign each entry of `subset` its bit."""
    absent = (work.stride - 1) * WORD_BITS
    for index in range(inputs.train_count * work.column_count):
        work.bit_indices[index] = absent
    for word in range(work.stride):
        work.first_entries[word], work.ends_level[word] = 0, 1
    for member in range(work.column_count):
        column = work.subset[member]
        offset = work.word_starts[member] * WORD_BITS - inputs.starts[column]
        for entry in range(inputs.starts[column], inputs.starts[column + 1]):
            bit, row = offset + entry, np.int64(inputs.rows[entry])
            work.levels[bit] = inputs.levels[entry] - inputs.level_starts[column] << DRAW_BITS
            work.shifted_rows[bit] = row << DRAW_BITS
            is_first = True
            for other in range(member):
                disable_loop_unrolling()
                is_first &= work.bit_indices[row * work.column_count + other] == absent
            work.first_entries[bit // WORD_BITS] |= np.int64(is_first) << bit % WORD_BITS
            work.bit_indices[row * work.column_count + member] = bit
            if bit % WORD_BITS == 0 and entry > inputs.starts[column]:
                work.ends_level[bit // WORD_BITS - 1] = work.levels[bit] != work.levels[bit - 1]


@inline
def build_word_masks(inputs: ForestInputs, work: Workspace) -> None:
    """Fill `word_masks`, using slots 0 and 1 of `train_sets` as accumulators."""
    for member in range(work.column_count):
        column, first_bit = work.subset[member], work.word_starts[member] * WORD_BITS
        stop = first_bit + inputs.starts[column + 1] - inputs.starts[column]
        for word in range(work.stride):
            work.train_sets[word] = 0
        for start in range(first_bit, stop + WORD_BITS, WORD_BITS):
            for word in range(work.stride):
                work.word_masks[(start // WORD_BITS + member) * work.stride + word] = work.train_sets[word]
            for bit in range(start, min(start + WORD_BITS, stop)):
                _toggle_row(work, bit, 0, work.stride)


@inline
def _toggle_row(work: Workspace, bit: int, first_set: int, second_set: int) -> None:
    """Toggle the row of `bit` in every column of two bitsets."""
    offset = (work.shifted_rows[bit] >> DRAW_BITS) * work.column_count
    for member in range(work.column_count):
        disable_loop_unrolling()
        row_bit = np.int64(work.bit_indices[offset + member])
        work.train_sets[first_set + row_bit // WORD_BITS] ^= 1 << row_bit % WORD_BITS
        work.train_sets[second_set + row_bit // WORD_BITS] ^= 1 << row_bit % WORD_BITS


@inline
def initialize_root(inputs: ForestInputs, work: Workspace, slot: int, key: int, bag: int) -> int:
    """Make `slot` the root. Return the number of bit planes that the bag's multiplicities use."""
    high_bits = 0
    for member in range(work.column_count):
        column, first_word = work.subset[member], work.word_starts[member]
        word_count = (inputs.starts[column + 1] - inputs.starts[column] + WORD_BITS - 1) // WORD_BITS
        offset = (inputs.draw_starts[column] + bag * word_count - first_word) * WORD_BITS
        work.draw_offsets[member] = offset
        for word in range(first_word, first_word + word_count):
            work.train_sets[slot * work.stride + word] = write_bit_planes(
                inputs.draws, offset + word * WORD_BITS, work.planes, word, work.stride
            )
            high_bits |= work.planes[(_COUNT_BITS - 1) * work.stride + word]
        for word in range(first_word + word_count, work.word_starts[member + 1]):
            disable_loop_unrolling()
            work.train_sets[slot * work.stride + word] = 0
    for word in range(inputs.test_word_count):
        disable_loop_unrolling()
        work.test_sets[slot * inputs.test_word_count + word] = mask_low_bits(
            inputs.test_count - word * WORD_BITS
        )
    node = slot * FIELD_COUNT
    work.nodes[node + KEY], work.nodes[node + WEIGHT] = key, inputs.train_count
    work.nodes[node + POSITIVE] = inputs.bag_positives[bag]
    return _COUNT_BITS - (high_bits == 0)


@inline
def bound_candidates(work: Workspace, slot: int, plane_count: int) -> float:
    """Draw the node's candidates and bound their words. Return a score that the best split exceeds."""
    node, best = slot * FIELD_COUNT, np.float32(0)
    weight, positive = work.nodes[node + WEIGHT], work.nodes[node + POSITIVE]
    draw_candidates(
        work.nodes[node + KEY], work.columns, work.column_count, work.candidates, work.candidate_count
    )
    for candidate in range(work.candidate_count):
        member = work.candidates[candidate]
        start, stop = work.word_starts[member], work.word_starts[member + 1]
        for word in range(start, stop, BLOCK_WORDS):
            sum_block_weights(
                work.train_sets,
                slot * work.stride + word,
                work.planes,
                word,
                work.stride,
                plane_count,
                work.weights,
                work.positives,
            )
        best = max(
            best,
            bound_scores(
                work.weights, work.positives, work.ends_level, start, stop, weight, positive, work.bounds
            ),
        )
    return max(best * (1 - weight * _ROUNDING_ERROR), 0) - _ROUNDING_ERROR


@inline
def build_word_lists(inputs: ForestInputs, work: Workspace, slot: int, min_score: float) -> int:
    """Write a list, as described in `split`, for each word that may exceed `min_score`. Return their end."""
    sets, end = slot * work.stride, 0
    for candidate in range(work.candidate_count):
        member = work.candidates[candidate]
        stop = work.word_starts[member + 1]
        for group in range(work.word_starts[member], stop, WORD_BITS):
            selected = mask_above(work.bounds, group, np.float32(min_score)) & mask_low_bits(stop - group)
            while selected:
                word, selected = group + count_trailing_zeros(selected), selected & selected - 1
                bit, start, members = word * WORD_BITS, end, work.train_sets[sets + word]
                end = append_masked(
                    members,
                    inputs.draws,
                    work.draw_offsets[member] + bit,
                    work.levels,
                    bit,
                    work.entries,
                    start,
                )
                terminate_list(work.entries, end, _find_next_level(inputs, work, sets, member, word))
                end = get_next_list_start(start, end)
                for vector in range(start // LANES, end // LANES):
                    disable_loop_unrolling()
                    work.vector_words[vector], work.vector_members[vector] = word, member
    return end


@inline
def _find_next_level(inputs: ForestInputs, work: Workspace, sets: int, member: int, word: int) -> int:
    """Return the level of a node's first row after `word`."""
    word, stop = word + 1, work.word_starts[member + 1]
    while word < stop and not work.train_sets[sets + word]:
        word += 1
    if word == stop:
        return get_terminal_level(inputs.level_starts, work.subset[member])
    bit = word * WORD_BITS + count_trailing_zeros(work.train_sets[sets + word])
    return np.int64(work.levels[bit]) >> DRAW_BITS  # type: ignore[return-value]


@inline
def select_split(work: Workspace, slot: int, end: int) -> int:
    """Return the best split in the word lists, which continue the sums of the words before them."""
    compute_prefix_sums(work.entries, end, work.sums, work.carries)
    for vector in range(end // LANES):
        disable_loop_unrolling()
        work.carries[2 * vector] += work.weights[work.vector_words[vector]]
        work.carries[2 * vector + 1] += work.positives[work.vector_words[vector]]
    node = slot * FIELD_COUNT
    return find_best_split(
        work.sums, work.carries, 0, end, work.nodes[node + WEIGHT], work.nodes[node + POSITIVE]
    )


@inline
def split_node(inputs: ForestInputs, work: Workspace, slot: int, upper_slot: int, split: int) -> None:
    """Move the rows above `split` to `upper_slot`."""
    split_word, member = work.vector_words[split // LANES], work.vector_members[split // LANES]
    sets, upper_sets, first_bit = slot * work.stride, upper_slot * work.stride, split_word * WORD_BITS
    members = work.train_sets[sets + split_word]
    upper_members = members & mask_less(work.levels, first_bit, work.entries[split])
    rounds_up = 2 * count_set_bits(upper_members) > count_set_bits(members)
    mask = (split_word + member + rounds_up) * work.stride
    for word in range(0, work.word_starts[work.column_count], BLOCK_WORDS):
        move_block(work.train_sets, sets + word, upper_sets + word, work.word_masks, mask + word)
    misplaced = upper_members ^ members if rounds_up else upper_members
    while misplaced:
        _toggle_row(work, first_bit + count_trailing_zeros(misplaced), sets, upper_sets)
        misplaced &= misplaced - 1

    column, word_count = work.subset[member], inputs.test_word_count
    first_level = inputs.level_starts[column]
    threshold = compute_midpoint(
        inputs.values[first_level + (work.entries[split] >> DRAW_BITS)],
        inputs.values[first_level + (work.entries[split + 1] >> DRAW_BITS)],
    )
    for word in range(word_count):
        reached = work.test_sets[slot * word_count + word]
        above = reached & mask_above(inputs.test_values, (column * word_count + word) * WORD_BITS, threshold)
        work.test_sets[slot * word_count + word] = reached ^ above
        work.test_sets[upper_slot * word_count + word] = above

    node, child = slot * FIELD_COUNT, upper_slot * FIELD_COUNT
    work.nodes[node + KEY], work.nodes[child + KEY] = derive_child_keys(work.nodes[node + KEY])
    work.nodes[child + WEIGHT], work.nodes[child + POSITIVE] = get_weights_above(
        work.sums, work.carries, split
    )
    work.nodes[node + WEIGHT] -= work.nodes[child + WEIGHT]
    work.nodes[node + POSITIVE] -= work.nodes[child + POSITIVE]


@inline
def is_reached(inputs: ForestInputs, work: Workspace, slot: int) -> bool:
    """Return whether the node has a test row."""
    rows = 0
    for word in range(inputs.test_word_count):
        disable_loop_unrolling()
        rows |= work.test_sets[slot * inputs.test_word_count + word]
    return rows != 0


@inline
def push_subtree(
    inputs: ForestInputs, work: Workspace, slot: int, tree: int, is_leaf: bool, index: int, start: int
) -> int:
    """Write a node as `row_nodes` describes it, without members if it `is_leaf`. Return its end index."""
    sets, end = slot * work.stride, start
    for member in range(0 if is_leaf else work.column_count):
        stop = work.word_starts[member + 1]
        for group in range(work.word_starts[member], stop, WORD_BITS):
            occupied = mask_nonzero(work.first_entries, group) & mask_low_bits(stop - group)
            if occupied:
                occupied &= mask_nonzero(work.train_sets, sets + group)
            while occupied:
                word, occupied = group + count_trailing_zeros(occupied), occupied & occupied - 1
                members, bit = work.train_sets[sets + word] & work.first_entries[word], word * WORD_BITS
                end = append_sparse(
                    members,
                    inputs.draws,
                    work.draw_offsets[member] + bit,
                    work.shifted_rows,
                    bit,
                    work.pending_rows,
                    end,
                )
    test_end = pad_members(work.pending_rows, end, inputs.train_count)
    for word in range(inputs.test_word_count):
        rows = work.test_sets[slot * inputs.test_word_count + word]
        test_end = append_bit_indices(rows, word * WORD_BITS, work.pending_rows, test_end)
    offset = slot * FIELD_COUNT
    node = (
        work.nodes[offset + KEY],
        tree * inputs.vote_stride,
        work.nodes[offset + WEIGHT],
        work.nodes[offset + POSITIVE],
    )
    return write_pending(work.pending, work.pending_rows, index, node, start, end, test_end)
