"""Vector operations on the members and test rows of `row_nodes`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bvkit.kernels.forest.draws import DRAW_BITS, POSITIVE_FLAG
from bvkit.kernels.forest.split import emit_packed_weights
from bvkit.kernels.forest.vectors import LANES
from bvkit.kernels.intrinsics import (
    I8,
    I32,
    I64,
    broadcast,
    build_intrinsic,
    call_llvm_intrinsic,
    emit_bit_mask,
    emit_gather,
    emit_is_less,
    emit_nonzero_mask,
    fill_like,
)
from bvkit.kernels.memory import MemoryAccessor

_ENTRIES = ir.VectorType(I32, LANES)
_DRAW_MASK = (1 << DRAW_BITS) - 1
TEST_LANES = 8


@intrinsic
def unpack_members(_: Any, source: Any, start: Any, members: Any, rows: Any, weights: Any, end: Any) -> Any:
    """Copy a vector of members, and write their rows and packed weights. Return the mask of positives."""

    def emit(
        builder: Any,
        source: MemoryAccessor,
        start: Any,
        members: MemoryAccessor,
        rows: MemoryAccessor,
        weights: MemoryAccessor,
        end: Any,
    ) -> Any:
        vector = source.load(start, LANES)
        members.store(end, vector)
        rows.store(end, builder.lshr(vector, fill_like(vector, DRAW_BITS)))
        packed = emit_packed_weights(builder, vector)
        # Two copies fill 32 bits, which AVX2 broadcasts from memory at no cost.
        weights.store(end, builder.or_(packed, builder.shl(packed, fill_like(packed, 16))))
        return emit_nonzero_mask(builder, builder.and_(vector, fill_like(vector, POSITIVE_FLAG)))

    return build_intrinsic(types.int64, (source, start, members, rows, weights, end), emit)


@intrinsic
def gather_levels(
    _: Any,
    table: Any,
    base: Any,
    rows: Any,
    members: Any,
    member: Any,
    terminal_level: Any,
    out: Any,
    end: Any,
) -> Any:
    """Write the entries of a vector of members in one column. Mask those above the column's minimum."""

    def emit(
        builder: Any,
        table: MemoryAccessor,
        base: Any,
        rows: MemoryAccessor,
        members: MemoryAccessor,
        member: Any,
        terminal_level: Any,
        out: MemoryAccessor,
        end: Any,
    ) -> Any:
        levels = emit_gather(builder, table, base, rows, member, LANES)
        draws = builder.and_(members.load(member, LANES), _ENTRIES([_DRAW_MASK] * LANES))
        out.store(
            end, builder.or_(builder.shl(builder.zext(levels, _ENTRIES), fill_like(draws, DRAW_BITS)), draws)
        )
        return emit_bit_mask(builder, emit_is_less(builder, levels, terminal_level))

    return build_intrinsic(types.int64, (table, base, rows, members, member, terminal_level, out, end), emit)


@intrinsic
def gather_draws(_: Any, draws: Any, rows: Any, levels: Any, entry: Any, out: Any, end: Any) -> Any:
    """Write a vector of a sorted column's entries, with the `draws` of their rows. Mask the drawn ones."""

    def emit(
        builder: Any,
        draws: MemoryAccessor,
        rows: MemoryAccessor,
        levels: MemoryAccessor,
        entry: Any,
        out: MemoryAccessor,
        end: Any,
    ) -> Any:
        gathered = emit_gather(builder, draws, I64(0), rows, entry, LANES)
        out.store(end, builder.or_(levels.load(entry, LANES), builder.zext(gathered, _ENTRIES)))
        return emit_nonzero_mask(builder, gathered)

    return build_intrinsic(types.int64, (draws, rows, levels, entry, out, end), emit)


@intrinsic
def scatter_draws(_: Any, members: Any, start: Any, draws: Any) -> Any:
    """Write the draws of a vector of members to `draws`, by row."""

    def emit(builder: Any, members: MemoryAccessor, start: Any, draws: MemoryAccessor) -> None:
        for first in range(0, LANES, LANES // 2):  # A load after a store may have to wait for its address.
            group = [members.load(builder.add(start, I64(first + lane))) for lane in range(LANES // 2)]
            for member in group:
                row = builder.zext(builder.lshr(member, I32(DRAW_BITS)), I64)
                draws.store(row, builder.trunc(builder.and_(member, I32(_DRAW_MASK)), I8))

    return build_intrinsic(types.void, (members, start, draws), emit)


@intrinsic
def mask_members_above(
    _: Any, table: Any, base: Any, rows: Any, start: Any, stop: Any, cut: Any, masks: Any
) -> Any:
    """Write a mask per vector of the members whose level is less than `cut`.

    Return the nearest level on each side of the cut. With no member below it, the second is out of range.
    """

    def emit(
        builder: Any,
        table: MemoryAccessor,
        base: Any,
        rows: MemoryAccessor,
        start: Any,
        stop: Any,
        cut: Any,
        masks: MemoryAccessor,
    ) -> list[Any]:
        # As unsigned integers, the distances of the upper rows from the cut exceed those of the lower rows.
        vector_type, suffix = ir.VectorType(table.element_type, LANES), f"v{LANES}i{table.element_bits}"
        extremes = {
            name: cgutils.alloca_once_value(builder, vector_type([initial] * LANES))
            for name, initial in (("umax", 0), ("umin", (1 << table.element_bits - 1) - 1))
        }
        with cgutils.for_range_slice(builder, start, stop, I64(LANES)) as (member, _):
            levels = emit_gather(builder, table, base, rows, member, LANES)
            masks.store(
                builder.udiv(member, I64(LANES)), emit_bit_mask(builder, emit_is_less(builder, levels, cut))
            )
            distances = builder.sub(levels, broadcast(builder, builder.trunc(cut, table.element_type), LANES))
            for name, extreme in extremes.items():
                builder.store(
                    call_llvm_intrinsic(
                        builder, f"llvm.{name}.{suffix}", vector_type, builder.load(extreme), distances
                    ),
                    extreme,
                )
        reduced = [
            call_llvm_intrinsic(
                builder, f"llvm.vector.reduce.{name}.{suffix}", table.element_type, builder.load(extreme)
            )
            for name, extreme in extremes.items()
        ]
        return [builder.add(cut, builder.sext(distance, I64)) for distance in reduced]

    return build_intrinsic(types.UniTuple(types.int64, 2), (table, base, rows, start, stop, cut, masks), emit)


@intrinsic
def mask_test_rows_above(_: Any, values: Any, base: Any, rows: Any, start: Any, threshold: Any) -> Any:
    """Return the mask of `TEST_LANES` rows whose `values[base + row]` exceeds `threshold`."""

    def emit(
        builder: Any, values: MemoryAccessor, base: Any, rows: MemoryAccessor, start: Any, threshold: Any
    ) -> Any:
        gathered = emit_gather(builder, values, base, rows, start, TEST_LANES)
        return emit_bit_mask(
            builder, builder.fcmp_ordered(">", gathered, broadcast(builder, threshold, TEST_LANES))
        )

    return build_intrinsic(types.int64, (values, base, rows, start, threshold), emit)
