"""Count the votes of forests on few, short columns. `bitset_steps` describes the algorithm."""

import numpy as np
from numba import njit

from bvkit.kernels.forest import bitset_steps
from bvkit.kernels.forest.bitset_inputs import ForestInputs, count_words, fits_memory_limit, iter_inputs
from bvkit.kernels.forest.bitset_steps import BATCH_SIZE, FIELD_COUNT, WORDS_PER_BATCH, Workspace
from bvkit.kernels.forest.columns import SortedColumns
from bvkit.kernels.forest.draws import DRAW_BITS
from bvkit.kernels.forest.split import PADDING, compute_prefix_sums
from bvkit.kernels.forest.vectors import BLOCK_WORDS, LANES, WORD_BITS, round_up_to_blocks
from bvkit.kernels.forest.vote_request import VoteRequest
from bvkit.kernels.memory import allocate_aligned, as_pointer, as_pointer_fields

_MAX_LEVELS = 1 << 16 - DRAW_BITS
_MAX_WORDS = 128
"""Every node costs a pass over its words, so the other growers are faster on longer columns."""


class BitsetGrower:
    """Grows forests on column subsets of one training set, without storing their trees."""

    def __init__(self, columns: SortedColumns, y: np.ndarray) -> None:
        self._columns, self._y = columns, y

    def is_within_limits(self, request: VoteRequest, subsets: np.ndarray) -> np.ndarray:
        """Return whether each subset is small, with entries that fit 16 bits, and fits the memory limit."""
        level_counts, word_counts = self._compute_sizes(subsets)
        node_word_counts = word_counts + request.test_word_count
        slot_word_counts = self._count_slots(request) * (node_word_counts + FIELD_COUNT)
        is_small = (level_counts <= _MAX_LEVELS) & (word_counts <= _MAX_WORDS)
        return is_small & fits_memory_limit(
            request, word_counts, level_counts * node_word_counts, slot_word_counts
        )

    def count_votes(self, request: VoteRequest, subsets: np.ndarray) -> np.ndarray:
        """Return each subset's positive votes, as `VoteRequest.allocate_votes` describes them."""
        work, votes = self._allocate_workspace(request, subsets), []
        for inputs, chunk in iter_inputs(self._columns, self._y, request, subsets):
            votes.append(request.allocate_votes(chunk))
            _accumulate_votes(inputs, work, np.ascontiguousarray(chunk, np.int64), votes[-1].reshape(-1))
        return np.concatenate(votes)

    def _compute_sizes(self, subsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each subset's level count and words per node."""
        level_counts = np.diff(self._columns.level_starts)[subsets].sum(axis=1)
        return level_counts, round_up_to_blocks(count_words(self._columns)[subsets].sum(axis=1))

    def _count_slots(self, request: VoteRequest) -> int:
        # At most BATCH_SIZE trees grow at once, and a tree's pending nodes have disjoint rows.
        return BATCH_SIZE * min(request.test_count, self._y.size) + 2

    def _allocate_workspace(self, request: VoteRequest, subsets: np.ndarray) -> Workspace:
        level_count, word_count = (int(size.max()) for size in self._compute_sizes(subsets))
        column_count, slot_count = subsets.shape[1], self._count_slots(request)
        job_count = WORDS_PER_BATCH + word_count + BLOCK_WORDS
        entry_count = job_count * (WORD_BITS + LANES) + PADDING
        return Workspace(
            column_count=column_count,
            candidate_count=request.candidate_count,
            slot_count=slot_count,
            level_masks=allocate_aligned((level_count, word_count), np.int64),
            levels=allocate_aligned((word_count, WORD_BITS), np.uint16),
            values=np.empty(level_count),
            level_test_offsets=np.empty(level_count, np.int64),
            test_masks=np.empty(level_count * request.test_word_count, np.int64),
            layout=np.empty(column_count * FIELD_COUNT, np.int64),
            terminal_levels=np.empty(word_count, np.int64),
            terminal_masks=np.empty(word_count, np.int64),
            bit_indices=np.empty(self._y.size * column_count, np.uint32),
            train_sets=allocate_aligned((slot_count * word_count + WORD_BITS,), np.int64),
            test_sets=np.empty(slot_count * request.test_word_count, np.int64),
            nodes=allocate_aligned((slot_count, FIELD_COUNT), np.int64),
            pending_slots=np.empty(slot_count, np.int64),
            free_slots=np.arange(slot_count, dtype=np.int64)[::-1].copy(),
            root_slots=np.empty(BATCH_SIZE, np.int64),
            batch=np.empty(BATCH_SIZE * FIELD_COUNT, np.int64),
            columns=np.arange(column_count, dtype=np.int64),
            candidates=np.empty(request.candidate_count, np.int64),
            jobs=np.zeros(job_count, np.int64),
            copies=np.empty(2 * job_count, np.int64),
            entries=allocate_aligned((entry_count,), np.uint16),
            sums=allocate_aligned((entry_count,), np.uint16),
            carries=np.empty(entry_count // LANES * 2, np.int32),
            votes=np.empty(len(request.trees) * request.test_word_count, np.int64),
        )


@njit(cache=True, nogil=True, error_model="numpy")
def _accumulate_votes(
    forest_inputs: ForestInputs, workspace: Workspace, subsets: np.ndarray, counts: np.ndarray
) -> None:
    inputs, work, out = as_pointer_fields(forest_inputs), as_pointer_fields(workspace), as_pointer(counts)
    for subset in range(len(subsets)):
        stride = bitset_steps.build_layout(inputs, work, subsets[subset])
        bitset_steps.build_level_masks(inputs, work, subsets[subset], stride)
        pending_count = started_count = root_count = 0
        free_count = work.slot_count
        while started_count < inputs.tree_count or pending_count + root_count > 0:
            while pending_count + root_count < BATCH_SIZE and started_count < inputs.tree_count:
                free_count -= 1
                work.root_slots[root_count] = bitset_steps.initialize_tree(
                    inputs, work, work.free_slots[free_count], started_count
                )
                started_count, root_count = started_count + 1, root_count + 1
            for root in range(root_count):
                work.pending_slots[pending_count + root] = bitset_steps.initialize_root(
                    inputs, work, work.root_slots[root], stride
                )
            pending_count += root_count
            node_count, job_count = bitset_steps.take_batch(work, pending_count, stride)
            end = bitset_steps.build_split_lists(inputs, work, job_count)
            compute_prefix_sums(work.entries, end, work.sums, work.carries)
            bitset_steps.select_splits(work, node_count, stride)
            pending_count, free_count, root_count = bitset_steps.split_batch(
                inputs, work, node_count, stride, pending_count - node_count, free_count
            )
        for tree in range(inputs.tree_count):
            for word in range(inputs.test_word_count):
                vote_bits = work.votes[tree * inputs.test_word_count + word]
                offset = subset * (counts.size // len(subsets)) + tree * inputs.vote_stride + word * WORD_BITS
                for lane in range(WORD_BITS):
                    out[offset + lane] += vote_bits >> lane & 1
