"""Grow trees on tables of any size, to store them or only to vote. `row_steps` describes the algorithm."""

from typing import NamedTuple

import numpy as np
from numba import njit

from bvkit.kernels.forest import minority, row_steps
from bvkit.kernels.forest.columns import SortedColumns, pad_columns
from bvkit.kernels.forest.draws import DRAW_BITS, MAX_ATTEMPTS, draw_bag, draw_root
from bvkit.kernels.forest.members import TEST_LANES
from bvkit.kernels.forest.row_nodes import (
    BATCH_FIELD_COUNT,
    BATCH_SIZE,
    COLUMN,
    LEAF,
    PENDING_FIELD_COUNT,
    ROWS_PER_BATCH,
    WEIGHT,
    TrainingData,
    Workspace,
)
from bvkit.kernels.forest.row_search import LIST_FIELD_COUNT, select_split
from bvkit.kernels.forest.row_steps import NODE_FIELD_COUNT
from bvkit.kernels.forest.split import PADDING
from bvkit.kernels.forest.vectors import LANES, WORD_BITS, round_up_to_vectors
from bvkit.kernels.forest.vote_request import VoteRequest
from bvkit.kernels.memory import allocate_aligned, as_pointer_fields

_MAX_BATCH_NODES = 1 << 18
_MAX_MINORITY_GROUPS = 4
"""On columns without zeros, sorting is cheaper for a node with more groups of minority rows."""


class TreeBatch(NamedTuple):
    """Trees as node arrays. `left` is the left child's index within its tree; the right child is next."""

    node_counts: np.ndarray
    feature: np.ndarray
    left: np.ndarray
    weight: np.ndarray
    positive: np.ndarray
    vote: np.ndarray
    threshold: np.ndarray


class TreeGrower:
    """Grows trees on one training set. Its methods are thread-safe."""

    def __init__(self, columns: SortedColumns, y: np.ndarray) -> None:
        self._y, self._lengths = y, np.diff(columns.starts)
        column = np.repeat(np.arange(self._lengths.size), self._lengths)
        levels = (columns.levels - columns.level_starts[column]).astype(np.uint32)
        terminal_levels = np.diff(columns.level_starts) - 1
        level_type = np.int16 if terminal_levels.max() <= np.iinfo(np.int16).max else np.int32
        level_table = np.repeat(terminal_levels.astype(level_type), y.size + 1)
        level_table[column * (y.size + 1) + columns.rows] = levels
        starts, rows, entries = pad_columns(columns, round_up_to_vectors(self._lengths), y.size)
        shifted_levels = np.zeros_like(rows)
        shifted_levels[entries] = levels << DRAW_BITS
        self._data = TrainingData(
            *columns._replace(starts=starts, rows=rows, levels=shifted_levels),
            level_table,
            np.arange(y.size + WORD_BITS, dtype=np.uint32) << DRAW_BITS,
            y.size,
        )

    def grow_trees(self, trees: range, candidate_count: int, seed: int) -> list[TreeBatch]:
        """Grow the trees with the indices in `trees`, in batches."""
        batch_size = min(max(1, _MAX_BATCH_NODES // (2 * self._y.size)), len(trees))
        node_count, batches = 2 * self._y.size * batch_size, []
        work = self._allocate_workspace(self._lengths.size, candidate_count)._replace(
            nodes=np.empty(node_count * NODE_FIELD_COUNT, np.int32), thresholds=np.empty(node_count)
        )
        self.select_subset(work, np.arange(self._lengths.size))
        for first in trees[::batch_size]:
            node_counts = np.empty(min(batch_size, trees.stop - first), np.int64)
            _grow_trees(self._data, self._y, work, seed, first, node_counts, 0)
            nodes = work.nodes.reshape(-1, NODE_FIELD_COUNT)[: node_counts.sum()]
            batches.append(
                TreeBatch._make([node_counts, *nodes.T.copy(), work.thresholds[: len(nodes)].copy()])
            )
        return batches

    def count_votes(self, request: VoteRequest, subsets: np.ndarray) -> np.ndarray:
        """Return each subset's positive votes, as `VoteRequest.allocate_votes` describes them."""
        work, votes = self.allocate_vote_workspace(request, subsets.shape[1]), request.allocate_votes(subsets)
        node_counts = np.empty(len(request.trees), np.int64)
        for subset, subset_votes in zip(subsets, votes, strict=True):
            self.select_subset(work, subset)
            work = work._replace(votes=subset_votes.reshape(-1))
            _grow_trees(self._data, self._y, work, request.seed, request.trees.start, node_counts, 0)
        return votes

    def grow_pending(self, work: Workspace, pending_count: int) -> None:
        """Add the votes of the subtrees whose roots another grower has written to `work.pending`."""
        _grow_trees(self._data, self._y, work, 0, 0, np.empty(0, np.int64), pending_count)

    def select_subset(self, work: Workspace, subset: np.ndarray) -> None:
        """Make `work` use the columns `subset`."""
        density = self._lengths[subset].mean() / self._y.size
        group_count = 1 + int((_MAX_MINORITY_GROUPS - 1) * density + 0.2)
        is_usable = work.candidate_count <= minority.MAX_CANDIDATE_COUNT
        work.subset[:], work.max_minority_count[0] = subset, is_usable * group_count * minority.GROUP_SIZE - 1

    def allocate_vote_workspace(
        self, request: VoteRequest, column_count: int, stack_size: int = 0
    ) -> Workspace:
        """Return buffers with room for `stack_size` more elements of `pending_rows`."""
        work = self._allocate_workspace(column_count, request.candidate_count, request.test_count, stack_size)
        return work._replace(
            test_stride=request.test_stride, test_values=request.test_values, vote_stride=request.vote_stride
        )

    def _allocate_workspace(
        self, column_count: int, candidate_count: int, test_count: int = 0, stack_size: int = 0
    ) -> Workspace:
        row_count = self._y.size
        member_count, test_row_count = (ROWS_PER_BATCH + count + PADDING for count in (row_count, test_count))
        # The descendants of one batch have disjoint rows, and each is padded twice.
        stack_size += (2 * LANES + 1) * member_count + test_row_count
        entry_count = candidate_count * (row_count + LANES) + PADDING
        cut_count = candidate_count * _MAX_MINORITY_GROUPS * LANES
        return Workspace(
            column_count=column_count,
            candidate_count=candidate_count,
            test_count=test_count,
            test_stride=0,
            test_values=np.empty(0),
            max_minority_count=np.empty(1, np.int64),
            subset=np.empty(column_count, np.int64),
            bag=np.zeros(row_count + WORD_BITS, np.uint8),
            pending=np.empty(stack_size // LANES * PENDING_FIELD_COUNT, np.int64),
            pending_rows=allocate_aligned((stack_size,), np.uint32),
            batch=np.empty(BATCH_SIZE * BATCH_FIELD_COUNT, np.int64),
            members=allocate_aligned((member_count,), np.uint32),
            member_rows=allocate_aligned((member_count,), np.uint32),
            member_weights=allocate_aligned((member_count,), np.uint32),
            member_masks=np.empty(member_count // LANES, np.int64),
            minority_rows=allocate_aligned((2 * member_count,), np.uint32),
            test_rows=allocate_aligned((test_row_count,), np.uint32),
            test_masks=np.empty(test_row_count // TEST_LANES, np.int64),
            columns=np.arange(column_count, dtype=np.int64),
            candidates=np.empty(candidate_count, np.int64),
            node_draws=np.zeros(row_count + 1, np.uint8),
            lists=np.empty(candidate_count * LIST_FIELD_COUNT, np.int64),
            unfiltered=allocate_aligned((entry_count,), np.uint32),
            entry_masks=np.empty(entry_count // LANES, np.int64),
            entries=allocate_aligned((entry_count,), np.uint32),
            cuts=allocate_aligned((cut_count,), self._data.level_table.dtype),
            sums=allocate_aligned((max(entry_count, cut_count),), np.uint16),
            carries=np.empty(entry_count // LANES * 2, np.int32),
            nodes=np.empty(0, np.int32),
            thresholds=np.empty(0),
            vote_stride=0,
            votes=np.empty(0, np.int32),
        )


@njit(cache=True, nogil=True, error_model="numpy")
def _grow_trees(
    training_data: TrainingData,
    y: np.ndarray,
    workspace: Workspace,
    seed: int,
    first_tree: int,
    node_counts: np.ndarray,
    pending_count: int,
) -> None:
    """Grow one tree per element of `node_counts`, or else the `pending_count` pending nodes."""
    data, work = as_pointer_fields(training_data), as_pointer_fields(workspace)
    tree = attempt = root = 0
    next_node = 1
    while pending_count or tree < node_counts.size:
        if not pending_count:
            key, bag = draw_root(seed, first_tree + tree, attempt)
            positive = draw_bag(seed, bag, y, workspace.bag)
            row_steps.push_root(
                data, work, key, tree * work.vote_stride if work.test_count else root, positive
            )
            if not work.test_count:
                row_steps.store_leaf(work, root, key, data.row_count, positive)
            pending_count, attempt = 1, attempt + 1
        node_count = row_steps.take_batch(data, work, pending_count)
        pending_count -= node_count
        for node in range(0, node_count * BATCH_FIELD_COUNT, BATCH_FIELD_COUNT):
            select_split(data, work, node)
        if 0 < attempt < MAX_ATTEMPTS and work.batch[WEIGHT] == data.row_count and work.batch[COLUMN] == LEAF:
            continue
        for node in range(0, node_count * BATCH_FIELD_COUNT, BATCH_FIELD_COUNT):
            if work.batch[node + COLUMN] != LEAF:
                row_steps.mask_upper_rows(data, work, node)
        pending_count, next_node = row_steps.split_batch(
            data, work, node_count, pending_count, root, next_node
        )
        if attempt and not pending_count:
            node_counts[tree] = next_node - root
            tree, attempt, root, next_node = tree + 1, 0, next_node, next_node + 1
