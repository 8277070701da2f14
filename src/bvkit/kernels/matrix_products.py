"""Float32 matrix products for the network, accumulated in SIMD registers.

BLAS would copy both operands first, which at these sizes takes about as long as the product. A matrix is a
pointer and a start index. `B` and `C` are row-major with `width` columns, a multiple of `LANE_COUNT`.
"""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bvkit.kernels.intrinsics import I64, broadcast, build_intrinsic, call_llvm_intrinsic

LANE_COUNT = 16
_TILE_ROW_COUNT = 6  # The accumulators fill 12 of AVX2's 16 registers.
_SPARSE_TILE_WIDTHS = (112, 64, 32, 16)


def _emit_multiply_add(builder: Any, first: Any, second: Any, addend: Any) -> Any:
    return call_llvm_intrinsic(builder, f"llvm.fmuladd.v{LANE_COUNT}f32", addend.type, first, second, addend)


def _emit_accumulate(builder: Any, total: Any, first: Any, second: Any) -> None:
    builder.store(_emit_multiply_add(builder, first, second, builder.load(total)), total)


def _emit_mask(builder: Any, condition: Any, values: Any) -> Any:
    """Emit `values` where `condition` is positive, and 0 elsewhere."""
    zeros = values.type(None)
    return builder.select(builder.fcmp_ordered(">", condition, zeros), values, zeros)


def _emit_index(builder: Any, start: Any, index: Any, stride: Any) -> Any:
    return builder.add(start, builder.mul(index, stride))


def _emit_loop(builder: Any, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """Yield the index once; code that is emitted meanwhile becomes the body of a loop."""
    with cgutils.for_range_slice(builder, start, stop, I64(step)) as (index, _):
        # Unrolling would spill the accumulators, and LLVM does not unroll a loop that contains assembly.
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        yield index


def _define_dense_product(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Return an intrinsic that sets C to `combine(builder, C, A @ B)`.

    Its arguments are (A, start, row stride, column stride), (B, start), (C, start), and the shape
    (row count, inner size, width).
    """

    def emit(builder: Any, *arguments: Any) -> None:
        A, a_start, row_stride, column_stride, B, b_start, C, c_start, row_count, inner_size, width = (
            arguments
        )
        last_row = builder.sub(row_count, I64(1))
        for column in _emit_loop(builder, I64(0), width, LANE_COUNT):
            b_column, c_column = builder.add(b_start, column), builder.add(c_start, column)
            for first_row in _emit_loop(builder, I64(0), row_count, _TILE_ROW_COUNT):
                # An incomplete tile repeats its last row.
                rows = [
                    call_llvm_intrinsic(
                        builder, "llvm.smin.i64", I64, builder.add(first_row, I64(i)), last_row
                    )
                    for i in range(_TILE_ROW_COUNT)
                ]
                zeros = broadcast(builder, C.element_type(0), LANE_COUNT)
                totals = [cgutils.alloca_once_value(builder, zeros) for _ in rows]
                for k in _emit_loop(builder, I64(0), inner_size):
                    vector = B.load(_emit_index(builder, b_column, k, width), LANE_COUNT)
                    a_column = _emit_index(builder, a_start, k, column_stride)
                    for row, total in zip(rows, totals, strict=True):
                        factor = A.load(_emit_index(builder, a_column, row, row_stride))
                        _emit_accumulate(builder, total, broadcast(builder, factor, LANE_COUNT), vector)
                indices = [_emit_index(builder, c_column, row, width) for row in rows]
                results = [
                    combine(builder, C.load(index, LANE_COUNT), builder.load(total))
                    for index, total in zip(indices, totals, strict=True)
                ]
                for index, result in zip(indices, results, strict=True):
                    C.store(index, result)

    @intrinsic
    def multiply(_: Any, *arguments: Any) -> Any:
        return _build_variadic_intrinsic(arguments, emit)

    return multiply


def _build_variadic_intrinsic(argument_types: tuple[Any, ...], emit: Callable[..., None]) -> Any:
    signature, generate = build_intrinsic(types.void, argument_types, emit)
    return types.void(types.StarArgTuple(signature.args)), lambda context, builder, _, values: generate(
        context, builder, signature, cgutils.unpack_tuple(builder, values[0])
    )


store_product = _define_dense_product(lambda builder, old, product: product)
store_rectified_product = _define_dense_product(
    lambda builder, old, product: _emit_mask(builder, product, product)
)
store_product_where_positive = _define_dense_product(_emit_mask)
add_product = _define_dense_product(lambda builder, old, product: builder.fadd(old, product))


def _emit_sparse_tiles(builder: Any, width: Any) -> Iterator[list[Any]]:
    """Emit a loop over the widest tiles that divide `width`, yielding the columns of a tile's vectors."""
    is_pending = cgutils.true_bit
    for tile_width in _SPARSE_TILE_WIDTHS:
        is_divisor = builder.icmp_signed("==", builder.urem(width, I64(tile_width)), I64(0))
        with builder.if_then(builder.and_(is_pending, is_divisor)):
            for column in _emit_loop(builder, I64(0), width, tile_width):
                yield [builder.add(column, I64(offset)) for offset in range(0, tile_width, LANE_COUNT)]
        is_pending = builder.and_(is_pending, builder.not_(is_divisor))


@intrinsic
def store_rectified_sparse_product(
    _: Any,
    indices: Any,
    values: Any,
    start: Any,
    end: Any,
    B: Any,
    addend: Any,
    C: Any,
    c_start: Any,
    width: Any,
) -> Any:
    """Set one row of C to max(a @ B + `addend`, 0), where a has the entries from `start` to `end`."""

    def emit(builder: Any, *arguments: Any) -> None:
        indices, values, start, end, B, addend, C, c_start, width = arguments
        for columns in _emit_sparse_tiles(builder, width):
            totals = [
                cgutils.alloca_once_value(builder, addend.load(column, LANE_COUNT)) for column in columns
            ]
            for entry in _emit_loop(builder, start, end):
                factor, row = broadcast(builder, values.load(entry), LANE_COUNT), indices.load(entry)
                for column, total in zip(columns, totals, strict=True):
                    _emit_accumulate(
                        builder, total, factor, B.load(_emit_index(builder, column, row, width), LANE_COUNT)
                    )
            for column, total in zip(columns, map(builder.load, totals), strict=True):
                C.store(builder.add(c_start, column), _emit_mask(builder, total, total))

    return build_intrinsic(types.void, (indices, values, start, end, B, addend, C, c_start, width), emit)


@intrinsic
def add_sparse_outer_product(
    _: Any, indices: Any, values: Any, start: Any, end: Any, B: Any, b_start: Any, C: Any, width: Any
) -> Any:
    """Add to C the outer product of a, which has the entries from `start` to `end`, and one row of B."""

    def emit(builder: Any, *arguments: Any) -> None:
        indices, values, start, end, B, b_start, C, width = arguments
        for columns in _emit_sparse_tiles(builder, width):
            vectors = [B.load(builder.add(b_start, column), LANE_COUNT) for column in columns]
            for entry in _emit_loop(builder, start, end):
                factor, row = broadcast(builder, values.load(entry), LANE_COUNT), indices.load(entry)
                for column, vector in zip(columns, vectors, strict=True):
                    index = _emit_index(builder, column, row, width)
                    C.store(index, _emit_multiply_add(builder, factor, vector, C.load(index, LANE_COUNT)))

    return build_intrinsic(types.void, (indices, values, start, end, B, b_start, C, width), emit)
