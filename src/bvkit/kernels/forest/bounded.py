"""Count the votes of forests on few, long columns. `bounded_steps` describes the algorithm."""

import numpy as np
from numba import njit

from bvkit.kernels.forest import bounded_steps, row_nodes
from bvkit.kernels.forest.bitset_inputs import ForestInputs, count_words, fits_memory_limit, iter_inputs
from bvkit.kernels.forest.bounded_steps import FIELD_COUNT, POSITIVE, WEIGHT, Workspace
from bvkit.kernels.forest.columns import SortedColumns
from bvkit.kernels.forest.draws import DRAW_BITS, MAX_ATTEMPTS, draw_root
from bvkit.kernels.forest.split import NO_SPLIT, PADDING
from bvkit.kernels.forest.trees import TreeGrower
from bvkit.kernels.forest.vectors import BLOCK_WORDS, LANES, WORD_BITS, round_up_to_blocks
from bvkit.kernels.forest.vote_request import VoteRequest
from bvkit.kernels.memory import allocate_aligned, as_pointer_fields

_MIN_ROW_COUNT, _MIN_ROWS_PER_WORD = 600, 4
_STACK_SIZE = 1 << 15
"""The subtrees are grown when they hold this many rows, while these are still in the CPU cache."""


class BoundedGrower:
    """Grows the large nodes of forests on column subsets, and leaves their subtrees to `tree_grower`."""

    def __init__(self, columns: SortedColumns, y: np.ndarray, tree_grower: TreeGrower) -> None:
        self._columns, self._y, self._tree_grower = columns, y, tree_grower
        self._word_counts = round_up_to_blocks(count_words(columns))

    def is_within_limits(self, request: VoteRequest, subsets: np.ndarray) -> np.ndarray:
        """Return whether each subset has large nodes, and fits the memory limit with its quadratic masks."""
        word_counts = self._word_counts[subsets].sum(axis=1)
        has_large_nodes = self._y.size >= np.maximum(_MIN_ROW_COUNT, _MIN_ROWS_PER_WORD * word_counts)
        return has_large_nodes & fits_memory_limit(request, word_counts, word_counts**2)

    def count_votes(self, request: VoteRequest, subsets: np.ndarray) -> np.ndarray:
        """Return each subset's positive votes, as `VoteRequest.allocate_votes` describes them."""
        # One more tree may exceed `_STACK_SIZE` by its rows, and by the padding of a subtree per test row.
        stack_size = _STACK_SIZE + self._y.size + (2 * LANES + 1) * request.test_count
        subtrees = self._tree_grower.allocate_vote_workspace(request, subsets.shape[1], stack_size)
        work, votes = self._allocate_workspace(subsets, request, subtrees), request.allocate_votes(subsets)
        vote_arrays = iter(votes)
        for inputs, chunk in iter_inputs(self._columns, self._y, request, subsets):
            for subset in chunk:
                self._tree_grower.select_subset(subtrees, subset)
                subtrees = subtrees._replace(votes=next(vote_arrays).reshape(-1))
                work.word_starts[1:] = np.cumsum(self._word_counts[subset])
                work, tree = work._replace(stride=int(work.word_starts[-1]) + BLOCK_WORDS), 0
                while tree < len(request.trees):
                    tree, pending_count = _grow_large_nodes(inputs, work, tree)
                    self._tree_grower.grow_pending(subtrees, pending_count)
        return votes

    def _allocate_workspace(
        self, subsets: np.ndarray, request: VoteRequest, subtrees: row_nodes.Workspace
    ) -> Workspace:
        column_count, stride = (
            subsets.shape[1],
            int(self._word_counts[subsets].sum(axis=1).max()) + BLOCK_WORDS,
        )
        slot_count = self._y.size.bit_length() + 1  # The lighter child is on top of the stack.
        entry_count = stride * (WORD_BITS + LANES) + PADDING
        return Workspace(
            column_count=column_count,
            candidate_count=request.candidate_count,
            stride=stride,
            subset=subtrees.subset,
            word_starts=np.zeros(column_count + 1, np.int64),
            levels=allocate_aligned((stride, WORD_BITS), np.uint32),
            shifted_rows=allocate_aligned((stride, WORD_BITS), np.uint32),
            bit_indices=np.empty(self._y.size * column_count, np.uint32),
            first_entries=np.zeros(stride + WORD_BITS, np.int64),
            ends_level=allocate_aligned((stride,), np.float32),
            word_masks=allocate_aligned((stride + column_count, stride), np.int64),
            draw_offsets=np.empty(column_count, np.int64),
            planes=allocate_aligned((DRAW_BITS, stride), np.int64),
            train_sets=allocate_aligned((slot_count * stride + WORD_BITS,), np.int64),
            test_sets=np.empty(slot_count * request.test_word_count, np.int64),
            nodes=np.empty(slot_count * FIELD_COUNT, np.int64),
            slots=np.arange(slot_count, dtype=np.int64),
            columns=subtrees.columns,
            candidates=subtrees.candidates,
            weights=allocate_aligned((stride,), np.int32),
            positives=allocate_aligned((stride,), np.int32),
            bounds=np.zeros(stride + WORD_BITS, np.float32),
            vector_words=np.empty(entry_count // LANES, np.int64),
            vector_members=np.empty(entry_count // LANES, np.int64),
            entries=allocate_aligned((entry_count,), np.uint32),
            sums=allocate_aligned((entry_count,), np.uint16),
            carries=np.empty(entry_count // LANES * 2, np.int32),
            pending=subtrees.pending,
            pending_rows=subtrees.pending_rows,
        )


@njit(cache=True, nogil=True, error_model="numpy")
def _grow_large_nodes(forest_inputs: ForestInputs, workspace: Workspace, tree: int) -> tuple[int, int]:
    """Grow trees from `tree` on, until the stack is full. Return the next tree and the subtree count."""
    inputs, work = as_pointer_fields(forest_inputs), as_pointer_fields(workspace)
    if tree == 0:
        bounded_steps.index_subset(inputs, work)
        bounded_steps.build_word_masks(inputs, work)
    node_count = pending_count = end = attempt = plane_count = 0
    while node_count or (tree < inputs.tree_count and end < _STACK_SIZE):
        if not node_count:
            key, bag = draw_root(inputs.seed, inputs.first_tree + tree, attempt)
            plane_count = bounded_steps.initialize_root(inputs, work, work.slots[0], key, bag)
            node_count, attempt = 1, attempt + 1
        slot, upper_slot = work.slots[node_count - 1], work.slots[node_count]
        weight, positive = work.nodes[slot * FIELD_COUNT + WEIGHT], work.nodes[slot * FIELD_COUNT + POSITIVE]
        is_leaf, is_root = positive == 0 or positive == weight, weight == inputs.train_count
        is_reached = bounded_steps.is_reached(inputs, work, slot)
        # A node costs `stride` here, and its weight as a list of rows.
        if is_reached and not is_leaf and (is_root or weight > work.stride):
            min_score = bounded_steps.bound_candidates(work, slot, plane_count)
            split = bounded_steps.select_split(
                work, slot, bounded_steps.build_word_lists(inputs, work, slot, min_score)
            )
            if split != NO_SPLIT:
                bounded_steps.split_node(inputs, work, slot, upper_slot, split)
                if 2 * work.nodes[upper_slot * FIELD_COUNT + WEIGHT] > weight:
                    work.slots[node_count - 1], work.slots[node_count] = upper_slot, slot
                node_count += 1
                continue
            is_leaf = True
        node_count -= 1
        if is_root and attempt < MAX_ATTEMPTS:
            continue
        if is_reached and positive:
            end = bounded_steps.push_subtree(inputs, work, slot, tree, is_leaf, pending_count, end)
            pending_count += 1
        if not node_count:
            tree, attempt = tree + 1, 0
    return tree, pending_count
