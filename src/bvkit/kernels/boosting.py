"""XGBoost's histogram algorithm for the logistic loss (Chen and Guestrin 2016), without storing the trees.

A histogram has one slot per cut, which holds the gradient and hessian sums of the rows at or above that cut.
Values in a column's lowest bin, usually its zeros, are therefore never visited. As in XGBoost, sums are
float64 and gains are float32. The two choose the same split unless gains tie to within rounding error.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from bvkit.kernels.memory import Pointer, as_pointer, as_pointer_fields, disable_loop_unrolling, inline

_MIN_GAIN = 1e-6
_MIN_HESSIAN = np.float32(1e-16)
_MAX_EXPONENT = np.float32(88.7)


class BinnedTable(NamedTuple):
    """The training rows, followed by any rows that are only predicted."""

    row_count: int
    column_count: int
    slot_count: int
    bins: np.ndarray
    """Each value's bin index, flattened column by column."""
    column_starts: np.ndarray
    """Each column's first slot, and then the slot count."""
    row_starts: np.ndarray
    row_slots: np.ndarray
    """With `row_starts`, in CSR layout: the slot of the highest cut at or below each training value."""


class TreeParams(NamedTuple):
    """XGBoost's hyperparameters, as float32."""

    eta: np.float32
    gamma: np.float32
    min_child_weight: np.float32
    subsample: np.float32
    alpha: np.float32
    reg_lambda: np.float32
    max_depth: np.float32
    sampled_column_count: np.float32


class Sampling(NamedTuple):
    """Random draws, flattened tree by tree. A tree samples the rows and columns below its limits."""

    row_draws: np.ndarray
    """Uniform in [0, 1), compared with `subsample`."""
    column_ranks: np.ndarray
    """A permutation of the column indices, compared with `sampled_column_count`."""


class Workspace(NamedTuple):
    """Buffers for one tree. Nodes are grown depth first, and stack entry i uses histogram i."""

    gradients: np.ndarray
    hessians: np.ndarray
    rows: np.ndarray
    """Row indices, partitioned by node. Within a node, sampled rows come first."""
    row_buffer: np.ndarray
    histograms: np.ndarray
    gain_bits: np.ndarray
    stack: np.ndarray
    """Each pending node's start and end in `rows`, and its depth."""
    node_sums: np.ndarray
    """Each pending node's gradient and hessian sums."""


def bin_table(X: np.ndarray, cuts: list[np.ndarray], training_count: int) -> BinnedTable:
    """Bin each column of `X` by its ascending `cuts`, of which there are at most 255."""
    bins = np.array(
        [cut.searchsorted(values, "right") for cut, values in zip(cuts, X.T, strict=True)], np.uint8
    )
    column_starts = np.cumsum([0, *map(len, cuts)])
    rows, columns = np.nonzero(bins.T[:training_count])
    row_slots = (column_starts[columns] + bins[columns, rows] - 1).astype(np.uint32)
    row_starts = rows.searchsorted(np.arange(training_count + 1))
    return BinnedTable(
        len(X), len(cuts), int(column_starts[-1]), bins.ravel(), column_starts, row_starts, row_slots
    )


def draw_sampling(
    rng: np.random.Generator, tree_count: int, training_count: int, column_count: int
) -> Sampling:
    column_ranks = rng.permuted(np.tile(np.arange(column_count), (tree_count, 1)), axis=1)
    return Sampling(rng.random(tree_count * training_count, np.float32), column_ranks.ravel())


def create_workspace(table: BinnedTable) -> Workspace:
    row_count, slot_count = table.row_count, table.slot_count
    # The smaller child is grown first, so each level of the stack at least halves the row count.
    stack_size = row_count.bit_length() + 1
    return Workspace(
        gradients=np.empty(row_count),
        hessians=np.empty(row_count),
        rows=np.empty(row_count, np.int64),
        row_buffer=np.empty(row_count, np.int64),
        histograms=np.empty(stack_size * 2 * slot_count),
        gain_bits=np.empty(slot_count, np.int32),
        stack=np.empty(stack_size * 3, np.int64),
        node_sums=np.empty(stack_size * 2),
    )


@inline
def _shrink_gradient(gradient: float, params: TreeParams) -> float:
    """Return the magnitude of `gradient` after the L1 penalty."""
    magnitude = abs(gradient) - params.alpha
    return magnitude if magnitude > 0 else 0.0  # type: ignore[return-value]


@inline
def _compute_score(gradient: float, hessian: float, params: TreeParams) -> np.float32:
    magnitude = _shrink_gradient(gradient, params)
    return np.float32(magnitude * magnitude) / np.float32(hessian + params.reg_lambda)


@inline
def _find_split(
    work: Workspace, offset: int, slot_count: int, gradient: float, hessian: float, params: TreeParams
) -> int:
    """Return the first slot with the highest gain in the histogram at `offset`; -1 if it is below gamma."""
    parent_score, min_hessian = _compute_score(gradient, hessian, params), np.float64(params.min_child_weight)
    # Positive floats sort like their bits, and LLVM vectorises only the maximum of integers.
    max_bits = np.int32(0)
    for slot in range(slot_count):
        right_gradient = work.histograms[offset + slot]
        right_hessian = work.histograms[offset + slot_count + slot]
        left_hessian = hessian - right_hessian
        gain = (
            _compute_score(gradient - right_gradient, left_hessian, params)
            + _compute_score(right_gradient, right_hessian, params)
            - parent_score
        )
        lower_hessian = left_hessian if left_hessian < right_hessian else right_hessian
        is_valid = (lower_hessian >= min_hessian) & (lower_hessian > 0)
        work.gain_bits[slot] = bits = np.float32(gain if is_valid else np.float32(0)).view(np.int32)
        max_bits = bits if bits > max_bits else max_bits
    max_gain = np.int32(max_bits).view(np.float32)
    if max_gain <= _MIN_GAIN or max_gain < params.gamma:
        return -1
    slot = 0
    while work.gain_bits[slot] != max_bits:
        slot += 1
    return slot


@inline
def _build_histogram(
    table: BinnedTable,
    work: Workspace,
    offset: int,
    start: int,
    end: int,
    sampling: Sampling,
    tree: int,
    params: TreeParams,
) -> None:
    """Sum `work.rows[start:end]` into the histogram at `offset`. Unsampled columns get zeros."""
    histograms, slot_count = work.histograms, table.slot_count
    for slot in range(2 * slot_count):
        histograms[offset + slot] = 0
    for index in range(start, end):
        row = work.rows[index]
        gradient, hessian = work.gradients[row], work.hessians[row]
        if hessian == 0:
            break
        for entry in range(table.row_starts[row], table.row_starts[row + 1]):
            disable_loop_unrolling()
            slot = offset + table.row_slots[entry]
            histograms[slot] += gradient
            histograms[slot + slot_count] += hessian
    for column in range(table.column_count):
        gradient = hessian = 0.0
        weight = np.float64(
            sampling.column_ranks[tree * table.column_count + column] < params.sampled_column_count
        )
        slot = offset + table.column_starts[column + 1]
        while slot > offset + table.column_starts[column]:
            disable_loop_unrolling()
            slot -= 1
            histograms[slot] = gradient = gradient + weight * histograms[slot]
            histograms[slot + slot_count] = hessian = hessian + weight * histograms[slot + slot_count]


@inline
def _partition_rows(work: Workspace, start: int, end: int, bins: Pointer, offset: int, cut: int) -> int:
    """Stably move the rows with `bins[offset + row] <= cut` to the front, and return where they end."""
    middle, right_count = start, 0
    for index in range(start, end):
        disable_loop_unrolling()
        work.rows[middle] = work.row_buffer[right_count] = row = work.rows[index]
        is_left = bins[offset + row] <= cut
        middle += is_left
        right_count += 1 - is_left
    for index in range(right_count):
        disable_loop_unrolling()
        work.rows[middle + index] = work.row_buffer[index]
    return middle


@inline
def _push_node(
    work: Workspace, top: int, start: int, end: int, depth: int, gradient: float, hessian: float
) -> None:
    work.stack[3 * top], work.stack[3 * top + 1], work.stack[3 * top + 2] = start, end, depth
    work.node_sums[2 * top], work.node_sums[2 * top + 1] = gradient, hessian


@inline
def _push_root(
    work: Workspace, y: np.ndarray, margins: np.ndarray, sampling: Sampling, tree: int, subsample: float
) -> None:
    """Sample rows and compute their gradients. The other rows get a hessian of 0."""
    sampled_count = 0
    for row in range(margins.size):
        disable_loop_unrolling()
        # Write to both ends of the unfilled range, which avoids an unpredictable branch.
        work.rows[sampled_count] = work.rows[margins.size - 1 - row + sampled_count] = row
        work.hessians[row] = 0
        if row < y.size:
            sampled_count += sampling.row_draws[tree * y.size + row] < subsample
    one, gradient_sum, hessian_sum = np.float32(1), 0.0, 0.0
    for index in range(sampled_count):
        disable_loop_unrolling()
        row = work.rows[index]
        # Rounding the float64 exponential makes the result independent of the maths library.
        probability = one / (one + np.float32(np.exp(np.float64(min(-margins[row], _MAX_EXPONENT)))))
        work.gradients[row] = probability - y[row]
        work.hessians[row] = max(probability * (one - probability), _MIN_HESSIAN)
        gradient_sum += work.gradients[row]
        hessian_sum += work.hessians[row]
    zero = np.int64(0)
    _push_node(work, zero, zero, margins.size, zero, gradient_sum, hessian_sum)


@inline
def _split_node(table: BinnedTable, work: Workspace, top: int, slot: int) -> None:
    """Replace the node at `top` with its larger child, and push its smaller child."""
    start, end, depth = work.stack[3 * top], work.stack[3 * top + 1], work.stack[3 * top + 2] + 1
    column = 0
    while table.column_starts[column + 1] <= slot:
        column += 1
    middle = _partition_rows(
        work, start, end, table.bins, column * table.row_count, slot - table.column_starts[column]
    )
    right_gradient = work.histograms[2 * top * table.slot_count + slot]
    right_hessian = work.histograms[(2 * top + 1) * table.slot_count + slot]
    left_gradient, left_hessian = (
        work.node_sums[2 * top] - right_gradient,
        work.node_sums[2 * top + 1] - right_hessian,
    )
    is_left_smaller = middle - start < end - middle
    _push_node(work, top + is_left_smaller, start, middle, depth, left_gradient, left_hessian)
    _push_node(work, top + 1 - is_left_smaller, middle, end, depth, right_gradient, right_hessian)


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
def add_trees(
    binned_table: BinnedTable,
    y: np.ndarray,
    params: TreeParams,
    random_draws: Sampling,
    first_tree: int,
    tree_count: int,
    workspace: Workspace,
    margins: np.ndarray,
) -> None:
    """Grow trees, and add their leaf values to the `margins` of all rows. `y` and `margins` are float32."""
    table, sampling = as_pointer_fields(binned_table), as_pointer_fields(random_draws)
    work, outputs, histogram_size = as_pointer_fields(workspace), as_pointer(margins), 2 * table.slot_count
    min_split_hessian = 2 * params.min_child_weight
    for tree in range(first_tree, first_tree + tree_count):
        _push_root(work, y, margins, sampling, tree, params.subsample)
        top, has_histogram = np.int64(0), False
        while top >= 0:
            start, end, depth = work.stack[3 * top], work.stack[3 * top + 1], work.stack[3 * top + 2]
            gradient, hessian = work.node_sums[2 * top], work.node_sums[2 * top + 1]
            offset, slot = top * histogram_size, -1
            sibling_hessian = work.node_sums[2 * top - 1] if top else 0.0
            if depth < params.max_depth:
                if not has_histogram and max(hessian, sibling_hessian) >= min_split_hessian:
                    _build_histogram(table, work, offset, start, end, sampling, tree, params)
                    if top:  # The larger sibling's histogram is the parent's minus this one.
                        for index in range(offset - histogram_size, offset):
                            work.histograms[index] -= work.histograms[index + histogram_size]
                if hessian >= min_split_hessian:
                    slot = _find_split(work, offset, table.slot_count, gradient, hessian, params)
            if slot >= 0:
                _split_node(table, work, top, slot)
            elif hessian >= params.min_child_weight and hessian > 0:
                weight = np.copysign(_shrink_gradient(gradient, params), -gradient) / (
                    hessian + params.reg_lambda
                )
                for index in range(start, end):
                    disable_loop_unrolling()
                    outputs[work.rows[index]] += np.float32(weight) * params.eta
            has_histogram = slot < 0
            top += -1 if slot < 0 else 1
