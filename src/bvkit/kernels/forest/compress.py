"""Select the entries of a bit mask, with the fastest instructions that the processor has.

Each intrinsic appends to `out` at `end` and returns the new end. It may read and write as many elements of
each array as the mask has bits.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bvkit.kernels.forest.vectors import LANES, WORD_BITS
from bvkit.kernels.intrinsics import (
    I1,
    I8,
    I32,
    I64,
    build_intrinsic,
    call_llvm_intrinsic,
    make_constant_vector,
)
from bvkit.kernels.memory import MemoryAccessor

_GROUP_SIZE, _UNROLL_COUNT = 8, 4

type _EntryLoader = Callable[[Any, int], Any]
"""Emits a load of the given number of entries, from the given bit index."""


def _define_entry_append(emit_append: Callable[..., Any]) -> Any:
    """Return an intrinsic that appends `draws[draw + i] | levels[level + i]` for each set bit i of `word`."""

    @intrinsic
    def append(_: Any, word: Any, draws: Any, draw: Any, levels: Any, level: Any, out: Any, end: Any) -> Any:
        def emit(
            builder: Any,
            word: Any,
            draws: MemoryAccessor,
            draw: Any,
            levels: MemoryAccessor,
            level: Any,
            out: MemoryAccessor,
            end: Any,
        ) -> Any:
            def load_entries(first: Any, lane_count: int) -> Any:
                values = levels.load(builder.add(level, first), lane_count)
                return builder.or_(
                    values, builder.zext(draws.load(builder.add(draw, first), lane_count), values.type)
                )

            emit_append(builder, word, WORD_BITS, load_entries, out, end)
            return builder.add(end, builder.ctpop(word))

        return build_intrinsic(types.int64, (word, draws, draw, levels, level, out, end), emit)

    return append


def _define_value_append(lane_count: int) -> Any:
    """Return an intrinsic that appends `values[start + i]` for each set bit i < `lane_count` of `mask`."""

    @intrinsic
    def append(_: Any, mask: Any, values: Any, start: Any, out: Any, end: Any) -> Any:
        def emit(
            builder: Any, mask: Any, values: MemoryAccessor, start: Any, out: MemoryAccessor, end: Any
        ) -> Any:
            def load_entries(first: Any, count: int) -> Any:
                return values.load(builder.add(start, first), count)

            mask = builder.and_(mask, I64((1 << lane_count) - 1))
            _emit_append(builder, mask, lane_count, load_entries, out, end)
            return builder.add(end, builder.ctpop(mask))

        return build_intrinsic(types.int64, (mask, values, start, out, end), emit)

    return append


@intrinsic
def append_bit_indices(_: Any, word: Any, first: Any, out: Any, end: Any) -> Any:
    """Append `first + i` for each set bit i of `word`."""

    def emit(builder: Any, word: Any, first: Any, out: MemoryAccessor, end: Any) -> Any:
        def load_index(bit: Any, _: int) -> Any:
            return builder.trunc(builder.add(first, bit), out.element_type)

        _emit_bit_loop(builder, word, WORD_BITS, load_index, out, end)
        return builder.add(end, builder.ctpop(word))

    return build_intrinsic(types.int64, (word, first, out, end), emit)


def _emit_append(
    builder: Any, mask: Any, bit_count: int, load_entries: _EntryLoader, out: MemoryAccessor, end: Any
) -> None:
    # Without AVX-512 VBMI2, LLVM's own compress visits the lanes one by one.
    features = out.context.codegen().magic_tuple()[2].split(",")
    if "+avx512vbmi2" in features:
        _emit_compress(builder, mask, bit_count, load_entries, out, end)
    elif "+avx2" in features:
        _emit_table_shuffles(builder, mask, bit_count, load_entries, out, end)
    else:
        _emit_bit_loop(builder, mask, bit_count, load_entries, out, end)


def _emit_compress(
    builder: Any, mask: Any, bit_count: int, load_entries: _EntryLoader, out: MemoryAccessor, end: Any
) -> None:
    lane_count = min(512 // out.element_bits, bit_count)
    for first in range(0, bit_count, lane_count):
        mask_bits = builder.trunc(builder.lshr(mask, I64(first)), ir.IntType(lane_count))
        vector = load_entries(I64(first), lane_count)
        name = f"llvm.experimental.vector.compress.v{lane_count}i{out.element_bits}"
        lane_mask = builder.bitcast(mask_bits, ir.VectorType(I1, lane_count))
        compressed = call_llvm_intrinsic(builder, name, vector.type, vector, lane_mask, vector)
        preceding_count = builder.ctpop(builder.and_(mask, I64((1 << first) - 1)))
        out.store(builder.add(end, preceding_count), compressed)


def _emit_table_shuffles(
    builder: Any, mask: Any, bit_count: int, load_entries: _EntryLoader, out: MemoryAccessor, end: Any
) -> None:
    """Emit a branch-free compress: each byte of `mask` selects a shuffle of 8 entries from a table."""
    name, unit = (
        ("llvm.x86.ssse3.pshuf.b.128", I8) if out.element_bits == 16 else ("llvm.x86.avx2.permd", I32)
    )
    width = out.element_bits // unit.width
    control_type, controls = ir.VectorType(unit, width * _GROUP_SIZE), []
    for byte in range(1 << _GROUP_SIZE):
        indices = [index for index in range(control_type.count) if byte >> index // width & 1]
        controls.append(make_constant_vector(unit, indices + [0] * (control_type.count - len(indices))))
    table = builder.module.globals.get(f"{name}.controls") or cgutils.global_constant(
        builder.module, f"{name}.controls", ir.Constant.literal_array(controls)
    )
    groups = []
    for first in range(0, bit_count, _GROUP_SIZE):
        byte = builder.and_(builder.lshr(mask, I64(first)), I64((1 << _GROUP_SIZE) - 1))
        vector = load_entries(I64(first), _GROUP_SIZE)
        control = builder.load(builder.gep(table, [I32(0), byte]))
        shuffled = call_llvm_intrinsic(
            builder, name, control_type, builder.bitcast(vector, control_type), control
        )
        groups.append((end, builder.bitcast(shuffled, vector.type)))
        end = builder.add(end, builder.ctpop(byte))
    for start, vector in groups:  # Loads that follow these overlapping stores would stall.
        out.store(start, vector)


def _emit_bit_loop(
    builder: Any, mask: Any, bit_count: int, load_entries: _EntryLoader, out: MemoryAccessor, end: Any
) -> None:
    """Emit a loop over set bits, unrolled to reduce branch mispredictions. Excess copies are overwritten."""
    remaining_bits = cgutils.alloca_once_value(builder, mask)
    stop = builder.add(end, builder.ctpop(mask))
    with cgutils.for_range_slice(builder, end, stop, I64(_UNROLL_COUNT)) as (offset, _):
        for member in range(_UNROLL_COUNT):
            bits = builder.load(remaining_bits)
            bit = builder.cttz(builder.or_(bits, I64(-1 << bit_count - 1)), I1(1))
            out.store(builder.add(offset, I64(member)), load_entries(bit, 1))
            builder.store(builder.and_(bits, builder.sub(bits, I64(1))), remaining_bits)


append_masked = _define_entry_append(_emit_append)
append_sparse = _define_entry_append(_emit_bit_loop)
"""Like `append_masked`, but faster for a word with few set bits."""
append_vector, append_half_vector = _define_value_append(LANES), _define_value_append(LANES // 2)
