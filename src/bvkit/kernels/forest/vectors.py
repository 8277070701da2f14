"""The forest's operations on bitset words and vectors. Each is exact, so results are CPU-independent."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bvkit.kernels.intrinsics import (
    I1,
    I32,
    I64,
    broadcast,
    build_intrinsic,
    call_llvm_intrinsic,
    emit_bit_mask,
    emit_is_less,
    emit_nonzero_mask,
    make_constant_vector,
)
from bvkit.kernels.memory import MemoryAccessor, inline

WORD_BITS = 64
"""Bits per bitset word."""
BLOCK_WORDS = 8
"""Bitset words per SIMD vector."""

LANES = 16
"""List entries per SIMD vector."""


def unpack_bits(words: np.ndarray, bit_count: int) -> np.ndarray:
    """Return the first `bit_count` bits of each row of `words`, as 0 and 1."""
    return np.unpackbits(
        words.astype("<i8", copy=False).view(np.uint8), axis=1, count=bit_count, bitorder="little"
    )


@intrinsic
def mask_nonzero(_: Any, array: Any, start: Any) -> Any:
    """Return a word whose bit i is `array[start + i] != 0`."""

    def emit(builder: Any, array: MemoryAccessor, start: Any) -> Any:
        return emit_nonzero_mask(builder, array.load(start, WORD_BITS))

    return build_intrinsic(types.int64, (array, start), emit)


@intrinsic
def count_trailing_zeros(_: Any, word: Any) -> Any:
    """Return the index of the lowest set bit of `word`, which must be non-zero."""
    return build_intrinsic(types.int64, (word,), lambda builder, word: builder.cttz(word, I1(1)))


@intrinsic
def count_set_bits(_: Any, word: Any) -> Any:
    """Return the population count of `word`."""
    return build_intrinsic(types.int64, (word,), lambda builder, word: builder.ctpop(word))


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Prefetch `array[index]` into the CPU cache."""

    def emit(builder: Any, array: MemoryAccessor, index: Any) -> None:
        address = builder.gep(array.data, [index])
        call_llvm_intrinsic(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return build_intrinsic(types.void, (array, index), emit)


@intrinsic
def mask_above(_: Any, values: Any, start: Any, threshold: Any) -> Any:
    """Return a word whose bit i is `values[start + i] > threshold`."""

    def emit(builder: Any, values: MemoryAccessor, start: Any, threshold: Any) -> Any:
        above = builder.fcmp_ordered(
            ">", values.load(start, WORD_BITS), broadcast(builder, threshold, WORD_BITS)
        )
        return builder.bitcast(above, I64)

    return build_intrinsic(types.int64, (values, start, threshold), emit)


@intrinsic
def fill_block(_: Any, array: Any, start: Any, first: Any, step: Any) -> Any:
    """Fill one block with `first`, `first + step` and so on."""

    def emit(builder: Any, array: MemoryAccessor, start: Any, first: Any, step: Any) -> None:
        steps = builder.mul(
            broadcast(builder, step, BLOCK_WORDS), make_constant_vector(I64, range(BLOCK_WORDS))
        )
        array.store(start, builder.add(broadcast(builder, first, BLOCK_WORDS), steps))

    return build_intrinsic(types.void, (array, start, first, step), emit)


@intrinsic
def move_block(_: Any, sets: Any, source: Any, target: Any, masks: Any, mask: Any) -> Any:
    """Move the bits set in `masks[mask]` from the block at `source` to that at `target`, overwriting it."""

    def emit(
        builder: Any, sets: MemoryAccessor, source: Any, target: Any, masks: MemoryAccessor, mask: Any
    ) -> None:
        members = sets.load(source, BLOCK_WORDS)
        moved = builder.and_(members, masks.load(mask, BLOCK_WORDS))
        sets.store(target, moved)
        sets.store(source, builder.xor(members, moved))

    return build_intrinsic(types.void, (sets, source, target, masks, mask), emit)


@intrinsic
def fill_vector(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Write `value` to `LANES` elements."""

    def emit(builder: Any, array: MemoryAccessor, start: Any, value: Any) -> None:
        array.store(start, broadcast(builder, builder.trunc(value, array.element_type), LANES))

    return build_intrinsic(types.void, (array, start, value), emit)


@intrinsic
def mask_less(_: Any, values: Any, start: Any, limit: Any) -> Any:
    """Return a word whose bit i is `values[start + i] < limit`, as signed integers."""

    def emit(builder: Any, values: MemoryAccessor, start: Any, limit: Any) -> Any:
        return emit_bit_mask(builder, emit_is_less(builder, values.load(start, WORD_BITS), limit))

    return build_intrinsic(types.int64, (values, start, limit), emit)


@inline
def mask_low_bits(count: int) -> int:
    """Return a word whose lowest `count` bits are set."""
    return -1 if count >= WORD_BITS else (1 << count) - 1


@inline
def round_up_to_vectors(entry_count: Any) -> Any:
    return (entry_count + LANES - 1) & -LANES


@inline
def round_up_to_blocks(word_count: Any) -> Any:
    return (word_count + BLOCK_WORDS - 1) & -BLOCK_WORDS
