"""Gini split search, shared by all growers.

A grower writes one list per node and candidate column: the node's rows in descending order, omitting those
at the column's minimum. An entry is its value's level (see `columns`) shifted left by `DRAW_BITS`, plus the
row's draw (see `draws`). `terminate_list` pads each list to whole vectors, `compute_prefix_sums` processes
the lists of any number of nodes, and `find_best_split` scores every split of one node.
"""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bvkit.kernels.forest.draws import COUNT_MASK, DRAW_BITS, POSITIVE_FLAG
from bvkit.kernels.forest.vectors import LANES, WORD_BITS, fill_vector
from bvkit.kernels.intrinsics import (
    I16,
    I32,
    I64,
    broadcast,
    build_intrinsic,
    emit_horizontal_maximum,
    emit_maximum,
    fill_like,
    make_constant_vector,
    shuffle,
)
from bvkit.kernels.memory import MemoryAccessor, Pointer, inline

PADDING = 2 * WORD_BITS
"""The number of entries after the last list that may be read or written."""
NO_SPLIT = -1

_INTEGERS = ir.VectorType(I32, LANES)
_KEYS = ir.VectorType(ir.DoubleType(), LANES // 2)
_SCORE_BIAS = 1 << 23
_BYTE_ORDER_STEP = 1 if sys.byteorder == "little" else -1


@inline
def terminate_list(entries: Pointer, end: int, terminal_level: int) -> None:
    """Pad the list that ends at `end` with zero draws at the level that follows it."""
    fill_vector(entries, end, terminal_level << DRAW_BITS)


@inline
def get_next_list_start(start: int, end: int) -> int:
    """Return the index after a list's terminator and padding. An empty list takes no space."""
    return (end + (LANES if end > start else 0)) & -LANES


@inline
def compute_midpoint(upper: float, lower: float) -> float:
    """Return a threshold t with `lower` <= t < `upper`, even for adjacent floats."""
    middle = 0.5 * upper + 0.5 * lower
    return middle if lower <= middle < upper else lower


@inline
def compute_majority_vote(weight: int, positive: int, key: int) -> bool:
    """Return a leaf's majority class. The lowest bit of `key` breaks a tie."""
    return 2 * positive + (key & 1) > weight


@inline
def get_weights_above(sums: Pointer, carries: Pointer, split: int) -> tuple[int, int]:
    """Return the weight and positive weight of a list's entries up to and including `split`."""
    carry = 2 * (split // LANES)
    return carries[carry] + (sums[split] & 0xFF), carries[carry + 1] + (sums[split] >> 8)


@intrinsic
def compute_prefix_sums(_: Any, entries: Any, end: Any, sums: Any, carries: Any) -> Any:
    """Accumulate each list's weight and positive weight.

    `sums` gets both within each vector, as the bytes of a 16-bit lane; 0 marks an invalid split position.
    `carries` gets both, per vector, for the list's preceding vectors.
    """

    def emit(
        builder: Any, entries: MemoryAccessor, end: Any, sums: MemoryAccessor, carries: MemoryAccessor
    ) -> None:
        totals = [cgutils.alloca_once_value(builder, I32(0)) for _ in range(2)]
        with cgutils.for_range_slice(builder, I64(0), end, I64(LANES)) as (offset, vector_index):
            entry, successor = entries.load(offset, LANES), entries.load(builder.add(offset, I64(1)), LANES)
            level_change = builder.lshr(builder.xor(entry, successor), fill_like(entry, DRAW_BITS))
            entry = builder.trunc(entry, ir.VectorType(I16, LANES))
            count, zeros = builder.and_(entry, fill_like(entry, COUNT_MASK)), entry.type(None)
            packed = emit_prefix_sums(builder, emit_packed_weights(builder, entry))
            can_split = builder.and_(
                builder.icmp_unsigned("!=", count, zeros),
                builder.icmp_unsigned("!=", level_change, level_change.type(None)),
            )
            sums.store(offset, builder.select(can_split, packed, zeros))
            last_sum = builder.zext(builder.extract_element(packed, I32(LANES - 1)), I32)
            last_count = builder.and_(
                entries.load(builder.add(offset, I64(LANES - 1))), entries.element_type(COUNT_MASK)
            )
            list_continues = builder.sext(builder.icmp_unsigned("!=", last_count, last_count.type(0)), I32)
            increments = builder.and_(last_sum, I32(0xFF)), builder.lshr(last_sum, I32(8))
            for field, (total, increment) in enumerate(zip(totals, increments, strict=True)):
                carries.store(builder.add(builder.shl(vector_index, I64(1)), I64(field)), builder.load(total))
                builder.store(
                    builder.and_(builder.add(builder.load(total), increment), list_continues), total
                )

    return build_intrinsic(types.void, (entries, end, sums, carries), emit)


@intrinsic
def find_best_split(_: Any, sums: Any, carries: Any, start: Any, end: Any, weight: Any, positive: Any) -> Any:
    """Return the index of the last entry above the best split, or `NO_SPLIT`. Ties go to the first entry."""

    def emit(
        builder: Any, sums: MemoryAccessor, carries: MemoryAccessor, start: Any, end: Any, *totals: Any
    ) -> Any:
        search = SplitSearch(builder, *totals)
        with cgutils.for_range_slice(builder, start, end, I64(LANES)) as (offset, _):
            packed = builder.zext(sums.load(offset, LANES), _INTEGERS)
            first_carry = builder.udiv(offset, I64(LANES // 2))
            w, p = (
                builder.add(
                    part, broadcast(builder, carries.load(builder.add(first_carry, I64(field))), LANES)
                )
                for field, part in enumerate(emit_unpacked_weights(builder, packed))
            )
            w = builder.select(builder.icmp_unsigned("!=", packed, _INTEGERS(None)), w, _INTEGERS(None))
            search.add_splits(w, p, emit_lane_indices(builder, offset))
        return search.get_best_index()

    return build_intrinsic(types.int64, (sums, carries, start, end, weight, positive), emit)


class SplitSearch:
    """Emits the search for a node's best split. Ties go to the lowest index."""

    def __init__(self, builder: Any, weight: Any, positive: Any) -> None:
        self._builder, self._totals = builder, (weight, positive)
        self._best = cgutils.alloca_once_value(builder, _KEYS(None))

    def add_splits(self, weights: Any, positives: Any, indices: Any) -> None:
        """Score a vector of splits, given the weights above them. Those with an empty side are invalid."""
        builder = self._builder
        scores, can_split = emit_scores(builder, weights, positives, *self._totals)
        keys = emit_maximum(builder, *_emit_keys(builder, scores, can_split, indices))
        builder.store(emit_maximum(builder, builder.load(self._best), keys), self._best)

    def get_best_index(self) -> Any:
        builder = self._builder
        key = builder.bitcast(emit_horizontal_maximum(builder, builder.load(self._best)), I64)
        index = builder.zext(builder.not_(builder.trunc(key, I32)), I64)
        return builder.select(builder.icmp_signed(">=", key, I64(_SCORE_BIAS << 32)), index, I64(NO_SPLIT))


def emit_scores(builder: Any, weights: Any, positives: Any, weight: Any, positive: Any) -> tuple[Any, Any]:
    """Emit the scores of a vector of splits, and whether each has rows on both sides.

    With W and P the node's weight and positive weight, and w and p those above the split, the decrease in
    weighted Gini impurity is 2/W times the score (p W - P w)^2 / (w (W - w)).
    """
    floats = ir.VectorType(ir.FloatType(), weights.type.count)
    W, P = (
        broadcast(builder, builder.sitofp(total, floats.element), floats.count)
        for total in (weight, positive)
    )
    w, p = builder.sitofp(weights, floats), builder.sitofp(positives, floats)
    imbalance = builder.fsub(builder.fmul(p, W), builder.fmul(P, w))
    weight_product = builder.fmul(w, builder.fsub(W, w))
    scores = builder.fdiv(builder.fmul(imbalance, imbalance), weight_product)
    return scores, builder.fcmp_ordered(">", weight_product, floats(None))


def emit_packed_weights(builder: Any, draws: Any) -> Any:
    """Emit each draw's weight in its lane's first byte, and its positive weight in the second."""
    count, zeros = builder.and_(draws, fill_like(draws, COUNT_MASK)), draws.type(None)
    is_positive = builder.icmp_unsigned("!=", builder.and_(draws, fill_like(draws, POSITIVE_FLAG)), zeros)
    return builder.or_(count, builder.shl(builder.select(is_positive, count, zeros), fill_like(draws, 8)))


def emit_unpacked_weights(builder: Any, packed: Any) -> tuple[Any, Any]:
    return builder.and_(packed, fill_like(packed, 0xFF)), builder.lshr(packed, fill_like(packed, 8))


def emit_lane_indices(builder: Any, first: Any) -> Any:
    return builder.add(
        broadcast(builder, builder.trunc(first, I32), LANES), make_constant_vector(I32, range(LANES))
    )


def emit_prefix_sums(builder: Any, values: Any) -> Any:
    """Emit one vector's prefix sums: within each half, as AVX2 shifts, then across the halves."""
    count, half = values.type.count, values.type.count // 2
    shifts = [1 << step for step in range(half.bit_length() - 1)]
    steps = [[lane - shift if lane % half >= shift else count for lane in range(count)] for shift in shifts]
    for lanes in (*steps, [count] * half + [half - 1] * half):
        values = builder.add(values, shuffle(builder, values, values.type(None), lanes))
    return values


def _emit_keys(builder: Any, scores: Any, can_split: Any, indices: Any) -> list[Any]:
    """Pack each score and inverted index into a double, since non-negative floats order as their bits do.

    The bias keeps a valid split's key above those of invalid splits, and out of the subnormal range.
    """
    bits = builder.bitcast(scores, _INTEGERS)
    bits = builder.select(can_split, builder.add(bits, fill_like(bits, _SCORE_BIAS)), _INTEGERS(None))
    inverted_indices = builder.not_(indices)
    keys = []
    for half in (0, 2):
        lanes = [group + half + member for group in range(0, LANES, 4) for member in (0, 1)]
        pairs = [index for lane in lanes for index in (lane, LANES + lane)[::_BYTE_ORDER_STEP]]
        keys.append(builder.bitcast(shuffle(builder, inverted_indices, bits, pairs), _KEYS))
    return keys
