"""Inlined steps that grow trees on bitsets.

A node is one bitset of training rows per column, in that column's sort order, and one of test rows.
`level_masks` holds, for each level, the bitsets of all rows at or above it, so a split is a bitwise AND.
Nodes that no test row reaches are skipped. Each step processes a batch of nodes from many trees, which
makes loops long and predictable and removes the data dependency between consecutive nodes.
"""

from typing import NamedTuple

import numpy as np

from bvkit.kernels.forest.bitset_inputs import ForestInputs
from bvkit.kernels.forest.compress import append_masked
from bvkit.kernels.forest.draws import DRAW_BITS, MAX_ATTEMPTS, derive_child_keys, draw_candidates, draw_root
from bvkit.kernels.forest.split import (
    NO_SPLIT,
    compute_majority_vote,
    compute_midpoint,
    find_best_split,
    get_next_list_start,
    get_weights_above,
    terminate_list,
)
from bvkit.kernels.forest.vectors import (
    BLOCK_WORDS,
    WORD_BITS,
    count_set_bits,
    count_trailing_zeros,
    fill_block,
    mask_above,
    mask_low_bits,
    mask_nonzero,
    move_block,
    prefetch,
    round_up_to_blocks,
)
from bvkit.kernels.memory import Pointer, disable_loop_unrolling, inline

BATCH_SIZE, WORDS_PER_BATCH = 32, 128
FIELD_COUNT = 8
_KEY, _TREE, _BAG, _WEIGHT, _POSITIVE, _ATTEMPT = range(6)  # Fields of `nodes`.
_SLOT, _LAST_JOB, _SPLIT = range(3)  # Fields of `batch`.
_FIRST_WORD, _WORD_COUNT, _DRAW_START, _BASE_JOB = range(4)  # Fields of `layout`.
# A job identifies one bitset word. It packs the word's indices in the subset, `draws` and `train_sets`.
_DRAWS_SHIFT, _SETS_SHIFT = 16, 38
_WORD_MASK = (1 << _DRAWS_SHIFT) - 1
_JOB_INCREMENT = 1 + (1 << _DRAWS_SHIFT) + (1 << _SETS_SHIFT)


class Workspace(NamedTuple):
    """Per-thread buffers. Each node has a slot in `train_sets`, `test_sets` and `nodes`."""

    column_count: int
    candidate_count: int
    slot_count: int
    level_masks: Pointer
    levels: Pointer  # Each bit's level, numbered within the subset and shifted by `DRAW_BITS`.
    values: Pointer
    level_test_offsets: Pointer
    test_masks: Pointer  # Per level, the bitset of test rows with a greater value.
    layout: Pointer
    terminal_levels: Pointer  # Per word, the level of its column's minimum.
    terminal_masks: Pointer  # Per word, -1 if it is its column's last; else 0.
    bit_indices: Pointer  # By row and column: the row's bit index plus one, or 0 if it has no entry.
    train_sets: Pointer
    test_sets: Pointer
    nodes: Pointer
    pending_slots: Pointer
    free_slots: Pointer
    root_slots: Pointer
    batch: Pointer
    columns: Pointer
    candidates: Pointer
    jobs: Pointer  # 1-based. A completed job is overwritten with the end index of its entries.
    copies: Pointer  # Pairs of a job and its start index in `entries`.
    entries: Pointer
    sums: Pointer
    carries: Pointer
    votes: Pointer  # Per tree, the bitset of test rows predicted positive.


@inline
def build_layout(inputs: ForestInputs, work: Workspace, subset: np.ndarray) -> int:
    """Index the bits and levels of `subset`. Return the words per node, rounded up to whole blocks."""
    first_word = level = 0
    for index in range(inputs.train_count * work.column_count):
        work.bit_indices[index] = 0
    for member in range(work.column_count):
        column, offset = subset[member], member * FIELD_COUNT
        column_start, length = inputs.starts[column], inputs.starts[column + 1] - inputs.starts[column]
        word_count = (length + WORD_BITS - 1) // WORD_BITS
        for entry in range(length):
            work.levels[first_word * WORD_BITS + entry] = (
                inputs.levels[column_start + entry] - inputs.level_starts[column] + level
            ) << DRAW_BITS
            work.bit_indices[inputs.rows[column_start + entry] * work.column_count + member] = (
                first_word * WORD_BITS + entry + 1
            )
        for source_level in range(inputs.level_starts[column], inputs.level_starts[column + 1]):
            work.values[level] = inputs.values[source_level]
            work.level_test_offsets[level] = column * inputs.test_word_count * WORD_BITS
            for word in range(inputs.test_word_count):
                work.test_masks[level * inputs.test_word_count + word] = mask_above(
                    inputs.test_values, work.level_test_offsets[level] + word * WORD_BITS, work.values[level]
                )
            level += 1
        for word in range(word_count):
            disable_loop_unrolling()
            work.terminal_levels[first_word + word] = level - 1
            work.terminal_masks[first_word + word] = -1 if word == word_count - 1 else 0
        work.layout[offset + _FIRST_WORD] = first_word
        work.layout[offset + _WORD_COUNT] = word_count
        work.layout[offset + _DRAW_START] = inputs.draw_starts[column]
        work.layout[offset + _BASE_JOB] = (
            first_word + (inputs.draw_starts[column] << _DRAWS_SHIFT) + (first_word << _SETS_SHIFT)
        )
        first_word += word_count
    return round_up_to_blocks(first_word)


@inline
def build_level_masks(inputs: ForestInputs, work: Workspace, subset: np.ndarray, stride: int) -> None:
    """Fill `level_masks`, using slot 0 of `train_sets` as the accumulator."""
    for member in range(work.column_count):
        column_start = inputs.starts[subset[member]]
        first_word = work.layout[member * FIELD_COUNT + _FIRST_WORD]
        for word in range(stride):
            work.train_sets[word] = 0
        for entry in range(inputs.starts[subset[member] + 1] - column_start):
            for other in range(work.column_count):
                disable_loop_unrolling()
                bit_index = np.int64(
                    work.bit_indices[inputs.rows[column_start + entry] * work.column_count + other]
                )
                has_entry = np.int64(bit_index > 0)
                work.train_sets[(bit_index - has_entry) // WORD_BITS] |= (
                    has_entry << (bit_index - 1) % WORD_BITS
                )
            level = work.levels[first_word * WORD_BITS + entry] >> DRAW_BITS
            for word in range(stride):
                work.level_masks[level * stride + word] = work.train_sets[word]


@inline
def initialize_tree(inputs: ForestInputs, work: Workspace, slot: int, tree: int) -> int:
    """Assign `slot` to `tree`, with all test rows and no votes. Return `slot`."""
    work.nodes[slot * FIELD_COUNT + _TREE], work.nodes[slot * FIELD_COUNT + _ATTEMPT] = tree, 0
    for word in range(inputs.test_word_count):
        disable_loop_unrolling()
        work.votes[tree * inputs.test_word_count + word] = 0
        work.test_sets[slot * inputs.test_word_count + word] = mask_low_bits(
            inputs.test_count - word * WORD_BITS
        )
    return slot


@inline
def initialize_root(inputs: ForestInputs, work: Workspace, slot: int, stride: int) -> int:
    """Initialise `slot` as the root of its tree's current attempt. Return `slot`."""
    node = slot * FIELD_COUNT
    key, bag = draw_root(
        inputs.seed, inputs.first_tree + work.nodes[node + _TREE], work.nodes[node + _ATTEMPT]
    )
    work.nodes[node + _KEY], work.nodes[node + _BAG] = key, bag
    work.nodes[node + _WEIGHT], work.nodes[node + _POSITIVE] = inputs.train_count, inputs.bag_positives[bag]
    for offset in range(0, work.column_count * FIELD_COUNT, FIELD_COUNT):
        target = slot * stride + work.layout[offset + _FIRST_WORD]
        word_count = work.layout[offset + _WORD_COUNT]
        source = work.layout[offset + _DRAW_START] + bag * word_count
        for word in range(word_count):
            disable_loop_unrolling()
            work.train_sets[target + word] = mask_nonzero(inputs.draws, (source + word) * WORD_BITS)
    return slot


@inline
def take_batch(work: Workspace, pending_count: int, stride: int) -> tuple[int, int]:
    """Batch the newest pending nodes, with a job per word of their candidates. Return both counts."""
    node_count, job_count = 0, 1
    while node_count < BATCH_SIZE and node_count < pending_count and job_count < WORDS_PER_BATCH:
        slot = work.pending_slots[pending_count - 1 - node_count]
        bag = work.nodes[slot * FIELD_COUNT + _BAG]
        draw_candidates(
            work.nodes[slot * FIELD_COUNT + _KEY],
            work.columns,
            work.column_count,
            work.candidates,
            work.candidate_count,
        )
        for candidate in range(work.candidate_count):
            offset = work.candidates[candidate] * FIELD_COUNT
            word_count = work.layout[offset + _WORD_COUNT]
            job = (
                work.layout[offset + _BASE_JOB]
                + (bag * word_count << _DRAWS_SHIFT)
                + (slot * stride << _SETS_SHIFT)
            )
            if word_count <= BLOCK_WORDS:
                fill_block(work.jobs, job_count, job, _JOB_INCREMENT)
                job_count += word_count
                continue
            for group in range(0, word_count - 1, WORD_BITS):  # Skip empty words except the last.
                occupied = mask_nonzero(work.train_sets, (job >> _SETS_SHIFT) + group)
                occupied &= mask_low_bits(word_count - 1 - group)
                while occupied:
                    work.jobs[job_count] = job + (group + count_trailing_zeros(occupied)) * _JOB_INCREMENT
                    occupied, job_count = occupied & (occupied - 1), job_count + 1
            work.jobs[job_count] = job + (word_count - 1) * _JOB_INCREMENT
            job_count += 1
        work.batch[node_count * FIELD_COUNT + _SLOT] = slot
        work.batch[node_count * FIELD_COUNT + _LAST_JOB] = job_count - 1
        node_count += 1
    return node_count, job_count


@inline
def build_split_lists(inputs: ForestInputs, work: Workspace, job_count: int) -> int:
    """Write the candidate lists described in `split`, branch-free. Return their end index."""
    start = end = copy_count = 0
    for job_index in range(1, job_count):  # Lay out the lists, and keep the jobs whose word has members.
        job = work.jobs[job_index]
        members = work.train_sets[job >> _SETS_SHIFT]
        work.copies[2 * copy_count], work.copies[2 * copy_count + 1] = job, end
        copy_count, end = copy_count + (members != 0), end + count_set_bits(members)
        next_start, terminal_mask = get_next_list_start(start, end), work.terminal_masks[job & _WORD_MASK]
        start = start + (next_start - start & terminal_mask)
        work.jobs[job_index] = end = end + (next_start - end & terminal_mask)
    for copy in range(copy_count):
        job = work.copies[2 * copy]
        word, draw = job & _WORD_MASK, (job & ((1 << _SETS_SHIFT) - 1)) >> _DRAWS_SHIFT
        members, terminal_level = work.train_sets[job >> _SETS_SHIFT], work.terminal_levels[word]
        copy_end = append_masked(
            members,
            inputs.draws,
            draw * WORD_BITS,
            work.levels,
            word * WORD_BITS,
            work.entries,
            work.copies[2 * copy + 1],
        )
        terminate_list(work.entries, copy_end, terminal_level)
    return end


@inline
def select_splits(work: Workspace, node_count: int, stride: int) -> None:
    """Record the best split of each node in the batch, and prefetch its level mask."""
    start = 0
    for offset in range(0, node_count * FIELD_COUNT, FIELD_COUNT):
        node, end = work.batch[offset + _SLOT] * FIELD_COUNT, work.jobs[work.batch[offset + _LAST_JOB]]
        weight, positive = work.nodes[node + _WEIGHT], work.nodes[node + _POSITIVE]
        work.batch[offset + _SPLIT] = split = find_best_split(
            work.sums, work.carries, start, end, weight, positive
        )
        start = end
        if stride > 2 * BLOCK_WORDS and split != NO_SPLIT:
            for word in range(0, stride, BLOCK_WORDS):
                disable_loop_unrolling()
                prefetch(work.level_masks, (work.entries[split] >> DRAW_BITS) * stride + word)


@inline
def split_batch(
    inputs: ForestInputs, work: Workspace, node_count: int, stride: int, pending_count: int, free_count: int
) -> tuple[int, int, int]:
    """Split each node or make it a leaf. Return the counts of pending, free and root slots."""
    root_count = 0
    for offset in range(0, node_count * FIELD_COUNT, FIELD_COUNT):
        slot, split = work.batch[offset + _SLOT], work.batch[offset + _SPLIT]
        node = slot * FIELD_COUNT
        key, tree = work.nodes[node + _KEY], work.nodes[node + _TREE]
        weight, positive = work.nodes[node + _WEIGHT], work.nodes[node + _POSITIVE]
        vote_offset, test_offset = tree * inputs.test_word_count, slot * inputs.test_word_count
        if split == NO_SPLIT or positive == 0 or positive == weight:
            if weight == inputs.train_count and work.nodes[node + _ATTEMPT] + 1 < MAX_ATTEMPTS:
                work.nodes[node + _ATTEMPT] += 1
                work.root_slots[root_count], root_count = slot, root_count + 1
                continue
            vote_mask = -np.int64(compute_majority_vote(weight, positive, key))
            for word in range(inputs.test_word_count):
                disable_loop_unrolling()
                work.votes[vote_offset + word] |= work.test_sets[test_offset + word] & vote_mask
            work.free_slots[free_count], free_count = slot, free_count + 1
            continue

        # Rows above the threshold move to a new slot; the others keep the parent's slot.
        free_count -= 1
        upper_slot, level = work.free_slots[free_count], work.entries[split] >> DRAW_BITS
        for word in range(0, stride, BLOCK_WORDS):
            disable_loop_unrolling()
            move_block(
                work.train_sets,
                slot * stride + word,
                upper_slot * stride + word,
                work.level_masks,
                level * stride + word,
            )
        weight_above, positive_above = get_weights_above(work.sums, work.carries, split)
        weight, positive = weight - weight_above, positive - positive_above
        child = upper_slot * FIELD_COUNT
        work.nodes[node + _KEY], work.nodes[child + _KEY] = derive_child_keys(key)
        work.nodes[child + _TREE], work.nodes[child + _BAG] = tree, work.nodes[node + _BAG]
        work.nodes[child + _WEIGHT], work.nodes[child + _POSITIVE] = weight_above, positive_above
        work.nodes[node + _WEIGHT], work.nodes[node + _POSITIVE] = weight, positive

        lower_level = work.entries[split + 1] >> DRAW_BITS
        all_above, all_below = -np.int64(positive_above == weight_above), -np.int64(positive == weight)
        any_above = any_below = 0
        for word in range(inputs.test_word_count):
            disable_loop_unrolling()
            reached = work.test_sets[test_offset + word]
            above = _select_rows_above(inputs, work, reached, word, level, lower_level)
            below = reached ^ above
            work.test_sets[upper_slot * inputs.test_word_count + word] = above
            work.test_sets[test_offset + word] = below
            work.votes[vote_offset + word] |= (above & all_above) | (below & all_below)
            any_above, any_below = any_above | above, any_below | below
        needs_split = (any_below & ~all_below != 0) & (positive > 0)
        work.pending_slots[pending_count] = work.free_slots[free_count] = slot
        pending_count, free_count = pending_count + needs_split, free_count + 1 - needs_split
        needs_split = (any_above & ~all_above != 0) & (positive_above > 0)
        work.pending_slots[pending_count] = work.free_slots[free_count] = upper_slot
        pending_count, free_count = pending_count + needs_split, free_count + 1 - needs_split
    return pending_count, free_count, root_count


@inline
def _select_rows_above(
    inputs: ForestInputs, work: Workspace, rows: int, word: int, level: int, lower_level: int
) -> int:
    """Return the test `rows` above the midpoint of two levels. Only those between the levels are compared."""
    above = rows & work.test_masks[level * inputs.test_word_count + word]
    between = rows & work.test_masks[lower_level * inputs.test_word_count + word] ^ above
    while between:
        bit = count_trailing_zeros(between)
        value = inputs.test_values[work.level_test_offsets[level] + word * WORD_BITS + bit]
        above |= np.int64(value > compute_midpoint(work.values[level], work.values[lower_level])) << bit
        between &= between - 1
    return above
