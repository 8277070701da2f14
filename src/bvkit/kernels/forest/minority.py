"""Split search without sorting, for a node with few rows of one class.

The best split never lies within a run of one class, because the score is convex there, so only the
cuts before and after each minority row are scored. A cut puts the rows with a lower level above the split.
The vector lanes are cuts, and one pass over the node's members sums the weights above all of them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bvkit.kernels.forest.split import SplitSearch, emit_lane_indices, emit_unpacked_weights
from bvkit.kernels.forest.vectors import LANES
from bvkit.kernels.intrinsics import (
    I16,
    I32,
    I64,
    broadcast,
    build_intrinsic,
    emit_gather,
    emit_is_less,
    fill_like,
    shuffle,
)
from bvkit.kernels.memory import MemoryAccessor

GROUP_SIZE = LANES // 2
"""Minority rows per vector of cuts."""
MAX_WEIGHT = 0xFF
CANDIDATE_SHIFT, LANE_MASK = 16, 0xFF
"""A split's index packs its candidate, then its weight, which orders the cuts, and its lane."""
MAX_CANDIDATE_COUNT = 1 << 32 - CANDIDATE_SHIFT

_UNROLL_COUNT = 8


@intrinsic
def write_cuts(
    _: Any, table: Any, base: Any, rows: Any, first: Any, terminal_level: Any, cuts: Any, end: Any
) -> Any:
    """Write the cuts before and after `GROUP_SIZE` rows. No cut follows the column's minimum."""

    def emit(
        builder: Any,
        table: MemoryAccessor,
        base: Any,
        rows: MemoryAccessor,
        first: Any,
        terminal_level: Any,
        cuts: MemoryAccessor,
        end: Any,
    ) -> None:
        levels = emit_gather(builder, table, base, rows, first, GROUP_SIZE)
        has_successor = builder.zext(emit_is_less(builder, levels, terminal_level), levels.type)
        cuts.store(end, shuffle(builder, levels, builder.add(levels, has_successor), range(LANES)))

    return build_intrinsic(types.void, (table, base, rows, first, terminal_level, cuts, end), emit)


def _define_weight_sum(lane_count: int) -> Any:
    """Return an intrinsic that writes the packed weights above `lane_count` cuts, from index `end`."""

    @intrinsic
    def sum_weights_above(
        _: Any,
        table: Any,
        base: Any,
        rows: Any,
        weights: Any,
        start: Any,
        stop: Any,
        cuts: Any,
        sums: Any,
        end: Any,
    ) -> Any:
        def emit(
            builder: Any,
            table: MemoryAccessor,
            base: Any,
            rows: MemoryAccessor,
            weights: MemoryAccessor,
            start: Any,
            stop: Any,
            cuts: MemoryAccessor,
            sums: MemoryAccessor,
            end: Any,
        ) -> None:
            zeros = ir.VectorType(I16, lane_count)(None)
            cut_vector, total = cuts.load(end, lane_count), cgutils.alloca_once_value(builder, zeros)
            with cgutils.for_range_slice(builder, start, stop, I64(_UNROLL_COUNT)) as (offset, _):
                for member in (builder.add(offset, I64(lane)) for lane in range(_UNROLL_COUNT)):
                    level = table.load(builder.add(base, builder.zext(rows.load(member), I64)))
                    is_above = builder.icmp_signed("<", broadcast(builder, level, lane_count), cut_vector)
                    weight = builder.bitcast(
                        broadcast(builder, weights.load(member), lane_count // 2), zeros.type
                    )
                    builder.store(
                        builder.add(builder.load(total), builder.select(is_above, weight, zeros)), total
                    )
            sums.store(end, builder.load(total))

        return build_intrinsic(types.void, (table, base, rows, weights, start, stop, cuts, sums, end), emit)

    return sum_weights_above


sum_one_group, sum_two_groups = _define_weight_sum(LANES), _define_weight_sum(2 * LANES)


@intrinsic
def find_best_cut(_: Any, sums: Any, candidate_count: Any, cut_count: Any, weight: Any, positive: Any) -> Any:
    """Return the best split's index, or `NO_SPLIT`. `sums` has `cut_count` lanes for each candidate."""

    def emit(builder: Any, sums: MemoryAccessor, candidate_count: Any, cut_count: Any, *totals: Any) -> Any:
        search = SplitSearch(builder, *totals)
        with (
            cgutils.for_range_slice(builder, I64(0), cut_count, I64(LANES)) as (lane, _),
            cgutils.for_range(builder, candidate_count) as loop,
        ):
            packed = sums.load(builder.add(builder.mul(loop.index, cut_count), lane), LANES)
            w, p = emit_unpacked_weights(builder, builder.zext(packed, ir.VectorType(I32, LANES)))
            first = builder.add(builder.shl(loop.index, I64(CANDIDATE_SHIFT)), lane)
            search.add_splits(
                w, p, builder.add(emit_lane_indices(builder, first), builder.shl(w, fill_like(w, 8)))
            )
        return search.get_best_index()

    return build_intrinsic(types.int64, (sums, candidate_count, cut_count, weight, positive), emit)
