"""The inputs of both bitset growers: every bag's draws in each column's sort order, shared by subsets."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from bvkit.kernels.forest.columns import SortedColumns, pad_columns
from bvkit.kernels.forest.draws import MIN_BAG_COUNT, draw_bag
from bvkit.kernels.forest.vectors import LANES, WORD_BITS
from bvkit.kernels.forest.vote_request import VoteRequest
from bvkit.kernels.intrinsics import I8, I64, build_intrinsic, emit_gather, fill_like
from bvkit.kernels.memory import MemoryAccessor, Pointer, allocate_aligned, as_pointer

MAX_BYTES = 1 << 26
"""The size limit for each of the masks, node bitsets and ordered draws. Job packing depends on it."""
_PACKED_BAG_COUNT = 4
"""The draws of this many bags are gathered at once, as the bytes of an integer."""


class ForestInputs(NamedTuple):
    """Read-only inputs common to a chunk of subsets. The first fields are those of `SortedColumns`."""

    starts: Pointer
    rows: Pointer
    levels: Pointer
    level_starts: Pointer
    values: Pointer
    draw_starts: Pointer  # The index of each column's first word in `draws`.
    draws: Pointer  # Indexed by column, bag and entry.
    bag_positives: Pointer
    test_values: Pointer  # Indexed by column and test row.
    train_count: int
    test_count: int
    test_word_count: int
    first_tree: int
    tree_count: int
    vote_stride: int
    seed: int


def count_words(columns: SortedColumns) -> np.ndarray:
    """Return the number of bitset words that hold each column's entries."""
    return -(-np.diff(columns.starts) // WORD_BITS)


def fits_memory_limit(
    request: VoteRequest, draw_word_counts: np.ndarray, *word_counts: np.ndarray
) -> np.ndarray:
    """Return whether the draws for `draw_word_counts`, and arrays of `word_counts`, each fit `MAX_BYTES`."""
    draw_bytes = draw_word_counts * WORD_BITS * _count_bags(request)
    return np.max([draw_bytes, *(8 * counts for counts in word_counts)], axis=0) <= MAX_BYTES


def iter_inputs(
    columns: SortedColumns, y: np.ndarray, request: VoteRequest, subsets: np.ndarray
) -> Iterator[tuple[ForestInputs, np.ndarray]]:
    """Yield the inputs of consecutive chunks of `subsets`, whose columns' draws together fit `MAX_BYTES`."""
    word_counts = np.zeros(columns.starts.size - 1, np.int64)
    word_counts[subsets] = count_words(columns)[subsets]
    if len(subsets) > 1 and not fits_memory_limit(request, word_counts.sum(keepdims=True))[0]:
        for half in np.array_split(subsets, 2):
            yield from iter_inputs(columns, y, request, half)
        return
    starts, rows, _ = pad_columns(columns, word_counts * WORD_BITS, y.size)
    draw_starts = starts // WORD_BITS * _count_bags(request)
    draws = allocate_aligned((draw_starts[-1], WORD_BITS), np.uint8)
    positives = np.empty(_count_bags(request), np.int64)
    bags = np.empty(y.size, np.uint8), np.zeros(y.size + 1, np.uint32)
    _order_draws(starts, rows, y, request.seed, *bags, draws, positives)
    sizes = y.size, request.test_count, request.test_word_count, request.trees.start, len(request.trees)
    arrays = draw_starts, draws, positives, request.test_values
    yield ForestInputs(*columns, *arrays, *map(int, (*sizes, request.vote_stride, request.seed))), subsets


def _count_bags(request: VoteRequest) -> int:
    return -(-max(request.trees.stop, MIN_BAG_COUNT) // _PACKED_BAG_COUNT) * _PACKED_BAG_COUNT


@njit(cache=True, nogil=True, error_model="numpy")
def _order_draws(
    starts: np.ndarray,
    padded_rows: np.ndarray,
    y: np.ndarray,
    seed: int,
    bag: np.ndarray,
    packed_bags: np.ndarray,
    draws: np.ndarray,
    positives: np.ndarray,
) -> None:
    """Write each bag's draws in the order of `padded_rows`, whose columns begin at `starts`."""
    rows, packed, out = as_pointer(padded_rows), as_pointer(packed_bags), as_pointer(draws)
    for first_bag in range(0, positives.size, _PACKED_BAG_COUNT):
        for member in range(_PACKED_BAG_COUNT):
            positives[first_bag + member] = draw_bag(seed, first_bag + member, y, bag)
            for row in range(y.size):
                packed_bags[row] = packed_bags[row] >> 8 | np.uint32(bag[row]) << 8 * (_PACKED_BAG_COUNT - 1)
        for column in range(starts.size - 1):
            length = starts[column + 1] - starts[column]
            offset = starts[column] * positives.size + first_bag * length
            for entry in range(0, length, LANES):
                _gather_bags(packed, rows, starts[column] + entry, out, offset + entry, length)


@intrinsic
def _gather_bags(_: Any, packed: Any, rows: Any, entry: Any, out: Any, start: Any, stride: Any) -> Any:
    """Write byte i of `packed[rows[entry:]]` to the vector at `start + i * stride`."""

    def emit(
        builder: Any,
        packed: MemoryAccessor,
        rows: MemoryAccessor,
        entry: Any,
        out: MemoryAccessor,
        start: Any,
        stride: Any,
    ) -> None:
        vector = emit_gather(builder, packed, I64(0), rows, entry, LANES)
        for member in range(_PACKED_BAG_COUNT):
            bag = builder.trunc(builder.lshr(vector, fill_like(vector, 8 * member)), ir.VectorType(I8, LANES))
            out.store(builder.add(start, builder.mul(stride, I64(member))), bag)

    return build_intrinsic(types.void, (packed, rows, entry, out, start, stride), emit)
