"""Find the best split of a node that is a list of rows.

A small node with few rows of one class uses `minority`. Otherwise each candidate gets a list as described in
`split`, by sorting the node's members or by filtering the presorted column, whichever is cheaper.
"""

import numpy as np

from bvkit.kernels.forest import minority
from bvkit.kernels.forest.columns import get_terminal_level
from bvkit.kernels.forest.compress import append_vector
from bvkit.kernels.forest.draws import DRAW_BITS, draw_candidates
from bvkit.kernels.forest.members import gather_draws, gather_levels, scatter_draws
from bvkit.kernels.forest.row_nodes import (
    COLUMN,
    CUT,
    KEY,
    LEAF,
    MEMBER_COUNT,
    MINORITY_COUNT,
    POSITIVE,
    POSITIVE_ABOVE,
    START,
    WEIGHT,
    WEIGHT_ABOVE,
    TrainingData,
    Workspace,
    get_column_offset,
)
from bvkit.kernels.forest.sorting import sort_vectors
from bvkit.kernels.forest.split import (
    NO_SPLIT,
    compute_prefix_sums,
    find_best_split,
    get_next_list_start,
    get_weights_above,
    terminate_list,
)
from bvkit.kernels.forest.vectors import LANES, WORD_BITS
from bvkit.kernels.memory import disable_loop_unrolling, inline

_UNFILTERED_STOP, _IS_SORTED, _LIST_START, _LIST_LENGTH, LIST_FIELD_COUNT = range(5)  # Fields of `lists`.
_MIN_FILTERED_MEMBERS = 48
_SORTING_COST = 3
"""The cost of sorting an entry, relative to that of gathering it."""

type _Split = tuple[int, int, int, int]
"""The candidate's index or `NO_SPLIT`, the first level below the split, and the weights above it."""


@inline
def select_split(data: TrainingData, work: Workspace, node: int) -> None:
    """Record the column, cut and weights of a batched node's best split. A leaf's column is `LEAF`."""
    draw_candidates(
        work.batch[node + KEY], work.columns, work.column_count, work.candidates, work.candidate_count
    )
    weight, positive = work.batch[node + WEIGHT], work.batch[node + POSITIVE]
    if work.batch[node + MINORITY_COUNT] <= work.max_minority_count[0] and weight <= minority.MAX_WEIGHT:
        split = _search_minority_cuts(data, work, node)
    else:
        split = _search_lists(data, work, node)
    candidate, work.batch[node + CUT], work.batch[node + WEIGHT_ABOVE], work.batch[node + POSITIVE_ABOVE] = (
        split
    )
    is_leaf = candidate == NO_SPLIT or positive == 0 or positive == weight
    work.batch[node + COLUMN] = LEAF if is_leaf else work.subset[work.candidates[candidate]]


@inline
def _search_minority_cuts(data: TrainingData, work: Workspace, node: int) -> _Split:
    start, end = work.batch[node + START], 0
    # At least one lane is padding, which adds the cut above the column's minimum for omitted members.
    group_count = work.batch[node + MINORITY_COUNT] // minority.GROUP_SIZE + 1
    stop, cut_count = start + work.batch[node + MEMBER_COUNT], group_count * LANES
    for candidate in range(work.candidate_count):
        column = work.subset[work.candidates[candidate]]
        base, terminal_level = get_column_offset(data, column), get_terminal_level(data.level_starts, column)
        for group in range(group_count):
            disable_loop_unrolling()
            first = 2 * start + group * minority.GROUP_SIZE
            minority.write_cuts(
                data.level_table,
                base,
                work.minority_rows,
                first,
                terminal_level,
                work.cuts,
                end + group * LANES,
            )
        last = end + cut_count
        while end + LANES < last:
            minority.sum_two_groups(
                data.level_table,
                base,
                work.member_rows,
                work.member_weights,
                start,
                stop,
                work.cuts,
                work.sums,
                end,
            )
            end += 2 * LANES
        if end < last:
            minority.sum_one_group(
                data.level_table,
                base,
                work.member_rows,
                work.member_weights,
                start,
                stop,
                work.cuts,
                work.sums,
                end,
            )
        end = last
    split = minority.find_best_cut(
        work.sums, work.candidate_count, cut_count, work.batch[node + WEIGHT], work.batch[node + POSITIVE]
    )
    if split == NO_SPLIT:
        return NO_SPLIT, 0, 0, 0
    candidate = split >> minority.CANDIDATE_SHIFT
    lane = candidate * cut_count + (split & minority.LANE_MASK)
    packed = np.int64(work.sums[lane])
    return candidate, np.int64(work.cuts[lane]), packed & 0xFF, packed >> 8  # type: ignore[return-value]


@inline
def _search_lists(data: TrainingData, work: Workspace, node: int) -> _Split:
    _gather_entries(data, work, work.batch[node + START], work.batch[node + MEMBER_COUNT])
    entry = end = 0
    for candidate in range(work.candidate_count):
        offset, column = candidate * LIST_FIELD_COUNT, work.subset[work.candidates[candidate]]
        work.lists[offset + _LIST_START] = start = end
        while entry < work.lists[offset + _UNFILTERED_STOP]:
            end = append_vector(work.entry_masks[entry // LANES], work.unfiltered, entry, work.entries, end)
            entry += LANES
        terminate_list(work.entries, end, get_terminal_level(data.level_starts, column))
        work.lists[offset + _LIST_LENGTH] = end - start
        end = get_next_list_start(start, end)
    for offset in range(0, work.candidate_count * LIST_FIELD_COUNT, LIST_FIELD_COUNT):
        if work.lists[offset + _LIST_LENGTH] > 1 and not work.lists[offset + _IS_SORTED]:
            sort_vectors(work.entries, work.lists[offset + _LIST_START], work.lists[offset + _LIST_LENGTH])
    compute_prefix_sums(work.entries, end, work.sums, work.carries)
    split = find_best_split(
        work.sums, work.carries, 0, end, work.batch[node + WEIGHT], work.batch[node + POSITIVE]
    )
    if split == NO_SPLIT:
        return NO_SPLIT, 0, 0, 0
    candidate = work.candidate_count - 1
    while work.lists[candidate * LIST_FIELD_COUNT + _LIST_START] > split:
        candidate -= 1
    weight, positive = get_weights_above(work.sums, work.carries, split)
    return candidate, (np.int64(work.entries[split]) >> DRAW_BITS) + 1, weight, positive  # type: ignore[return-value]


@inline
def _gather_entries(data: TrainingData, work: Workspace, start: int, member_count: int) -> None:
    """Write each candidate's entries to `unfiltered`, from its sorted column or from the node's members."""
    end, has_node_draws = 0, False
    for candidate in range(work.candidate_count):
        column = work.subset[work.candidates[candidate]]
        is_sorted = _is_filtering_cheaper(data, column, member_count)
        if is_sorted:
            if not has_node_draws:
                for row in range(data.row_count):
                    work.node_draws[row] = 0
                for member in range(start, start + member_count, LANES):
                    scatter_draws(work.members, member, work.node_draws)
                has_node_draws = True
            for entry in range(data.starts[column], data.starts[column + 1], LANES):
                work.entry_masks[end // LANES] = gather_draws(
                    work.node_draws, data.rows, data.levels, entry, work.unfiltered, end
                )
                end += LANES
        else:
            base, terminal_level = (
                get_column_offset(data, column),
                get_terminal_level(data.level_starts, column),
            )
            for member in range(start, start + member_count, LANES):
                work.entry_masks[end // LANES] = gather_levels(
                    data.level_table,
                    base,
                    work.member_rows,
                    work.members,
                    member,
                    terminal_level,
                    work.unfiltered,
                    end,
                )
                end += LANES
        offset = candidate * LIST_FIELD_COUNT
        work.lists[offset + _UNFILTERED_STOP], work.lists[offset + _IS_SORTED] = end, is_sorted


@inline
def _is_filtering_cheaper(data: TrainingData, column: int, member_count: int) -> bool:
    """Return whether filtering `column` costs less than gathering and sorting `member_count` members."""
    length = data.starts[column + 1] - data.starts[column]
    return member_count >= max(_MIN_FILTERED_MEMBERS, data.row_count // WORD_BITS) and (
        length * data.row_count < member_count * (data.row_count + _SORTING_COST * length)
    )
