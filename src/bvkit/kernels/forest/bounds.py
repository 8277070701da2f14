"""Bound the scores of the splits within each word of a node's bitset, to search only a few words.

The score is convex in the weights above a split. Within a word it is therefore largest at an end, or where
all rows of one class precede the others. The splits between words give a lower bound of the best score.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bvkit.kernels.forest.draws import DRAW_BITS
from bvkit.kernels.forest.split import emit_prefix_sums, emit_scores
from bvkit.kernels.forest.vectors import BLOCK_WORDS, WORD_BITS
from bvkit.kernels.intrinsics import (
    I32,
    I64,
    build_intrinsic,
    call_llvm_intrinsic,
    emit_horizontal_maximum,
    emit_maximum,
    emit_nonzero_mask,
    fill_like,
    shuffle,
)
from bvkit.kernels.memory import MemoryAccessor

_WORDS, _INTEGERS = ir.VectorType(I64, BLOCK_WORDS), ir.VectorType(I32, BLOCK_WORDS)
_FLOATS = ir.VectorType(ir.FloatType(), BLOCK_WORDS)


@intrinsic
def write_bit_planes(_: Any, draws: Any, start: Any, planes: Any, word: Any, stride: Any) -> Any:
    """Write bit i of one word's draws to `planes[i * stride + word]`. Return the mask of non-zero draws."""

    def emit(
        builder: Any, draws: MemoryAccessor, start: Any, planes: MemoryAccessor, word: Any, stride: Any
    ) -> Any:
        vector = draws.load(start, WORD_BITS)
        for bit in range(DRAW_BITS):
            plane = emit_nonzero_mask(builder, builder.and_(vector, fill_like(vector, 1 << bit)))
            planes.store(builder.add(builder.mul(stride, I64(bit)), word), plane)
        return emit_nonzero_mask(builder, vector)

    return build_intrinsic(types.int64, (draws, start, planes, word, stride), emit)


@intrinsic
def sum_block_weights(
    _: Any,
    sets: Any,
    start: Any,
    planes: Any,
    word: Any,
    stride: Any,
    plane_count: Any,
    weights: Any,
    positives: Any,
) -> Any:
    """Write the weight and positive weight of each word of a block, from the low `plane_count` bit planes."""

    def emit(
        builder: Any,
        sets: MemoryAccessor,
        start: Any,
        planes: MemoryAccessor,
        word: Any,
        stride: Any,
        plane_count: Any,
        *outputs: MemoryAccessor,
    ) -> None:
        def load_plane(bit: Any) -> Any:
            return planes.load(builder.add(builder.mul(stride, bit), word), BLOCK_WORDS)

        members = sets.load(start, BLOCK_WORDS)
        selections = members, builder.and_(members, load_plane(I64(DRAW_BITS - 1)))
        totals = [cgutils.alloca_once_value(builder, _WORDS(None)) for _ in outputs]
        with cgutils.for_range(builder, plane_count) as loop:
            plane = load_plane(builder.sub(builder.sub(plane_count, I64(1)), loop.index))
            for total, selection in zip(totals, selections, strict=True):
                counts = call_llvm_intrinsic(
                    builder, f"llvm.ctpop.v{BLOCK_WORDS}i64", _WORDS, builder.and_(selection, plane)
                )
                builder.store(
                    builder.add(builder.shl(builder.load(total), fill_like(counts, 1)), counts), total
                )
        for output, total in zip(outputs, totals, strict=True):
            output.store(word, builder.trunc(builder.load(total), _INTEGERS))

    return build_intrinsic(
        types.void, (sets, start, planes, word, stride, plane_count, weights, positives), emit
    )


@intrinsic
def bound_scores(
    _: Any,
    weights: Any,
    positives: Any,
    ends_level: Any,
    start: Any,
    stop: Any,
    weight: Any,
    positive: Any,
    bounds: Any,
) -> Any:
    """Write an upper bound for each word of one column, or -1 if it is empty. Return a lower bound.

    The words' `weights` and `positives` are replaced with the sums of the preceding words.
    """

    def emit(
        builder: Any,
        weights: MemoryAccessor,
        positives: MemoryAccessor,
        ends_level: MemoryAccessor,
        start: Any,
        stop: Any,
        weight: Any,
        positive: Any,
        bounds: MemoryAccessor,
    ) -> Any:
        def score(w: Any, p: Any) -> Any:  # NaN if a side is empty.
            return emit_scores(builder, w, p, weight, positive)[0]

        carries = [cgutils.alloca_once_value(builder, _INTEGERS(None)) for _ in range(2)]
        best, previous = (cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in range(2))
        with cgutils.for_range_slice(builder, start, stop, I64(BLOCK_WORDS)) as (word, _):
            sums = []
            for array, carry in zip((weights, positives), carries, strict=True):
                increment = array.load(word, BLOCK_WORDS)
                end = builder.add(emit_prefix_sums(builder, increment), builder.load(carry))
                builder.store(shuffle(builder, end, end, [BLOCK_WORDS - 1] * BLOCK_WORDS), carry)
                sums.append((builder.sub(end, increment), increment, end))
                array.store(word, sums[-1][0])
            (w_start, w, w_end), (p_start, p, p_end) = sums
            end_scores = emit_maximum(builder, score(w_end, p_end), _FLOATS(None))
            start_scores = shuffle(
                builder, builder.load(previous), end_scores, range(BLOCK_WORDS - 1, 2 * BLOCK_WORDS - 1)
            )
            builder.store(end_scores, previous)
            bound = end_scores
            for scores in (
                start_scores,
                score(builder.add(w_start, p), p_end),
                score(builder.sub(w_end, p), p_start),
            ):
                bound = emit_maximum(builder, scores, bound)
            bounds.store(
                word,
                builder.select(builder.icmp_unsigned("!=", w, _INTEGERS(None)), bound, fill_like(bound, -1)),
            )
            valid_scores = builder.fmul(end_scores, ends_level.load(word, BLOCK_WORDS))
            builder.store(emit_maximum(builder, valid_scores, builder.load(best)), best)
        return emit_horizontal_maximum(builder, builder.load(best))

    return build_intrinsic(
        types.float32, (weights, positives, ends_level, start, stop, weight, positive, bounds), emit
    )
