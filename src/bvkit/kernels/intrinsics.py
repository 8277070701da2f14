"""Emit Numba intrinsics in LLVM's portable vector types, which it lowers to the available instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bvkit.kernels.memory import MemoryAccessor

I1, I8, I16, I32, I64 = map(ir.IntType, (1, 8, 16, 32, 64))


def build_intrinsic(
    result_type: Any, argument_types: tuple[Any, ...], emit: Callable[..., Any]
) -> tuple[Any, Any]:
    """Return an intrinsic's signature and code generator.

    `emit` receives the IR builder, then each argument: arrays as `MemoryAccessor`, scalars unchanged.
    """
    argument_types = tuple(
        types.int64 if isinstance(value_type, types.Integer) else value_type for value_type in argument_types
    )

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            value
            if isinstance(value_type, types.Number)
            else MemoryAccessor(context, builder, value_type, value)
            for value_type, value in zip(argument_types, values, strict=True)
        ]
        value = emit(builder, *arguments)
        if isinstance(result_type, types.BaseTuple):
            return context.make_tuple(builder, result_type, value)
        return context.get_dummy_value() if value is None else value

    return result_type(*argument_types), generate


def make_constant_vector(element_type: Any, values: Any) -> Any:
    values = list(values)
    return ir.Constant(ir.VectorType(element_type, len(values)), values)


def broadcast(builder: Any, value: Any, lane_count: int) -> Any:
    """Return a vector with `value` in every lane."""
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, lane_count), None), value, I32(0))
    return builder.shuffle_vector(first, first, make_constant_vector(I32, [0] * lane_count))


def fill_like(vector: Any, value: int) -> Any:
    """Return a constant of `vector`'s type with `value` in every lane."""
    return make_constant_vector(vector.type.element, [value] * vector.type.count)


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """Return the given lanes of the concatenation of two vectors."""
    return builder.shuffle_vector(first, second, make_constant_vector(I32, lanes))


def emit_maximum(builder: Any, first: Any, second: Any) -> Any:
    """Emit the lane-wise maximum of floats; `second` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def emit_horizontal_maximum(builder: Any, values: Any) -> Any:
    distance = values.type.count
    while distance := distance // 2:
        lanes = [lane ^ distance for lane in range(values.type.count)]
        values = emit_maximum(builder, values, shuffle(builder, values, values, lanes))
    return builder.extract_element(values, I32(0))


def emit_bit_mask(builder: Any, conditions: Any) -> Any:
    """Emit a word with one bit per lane of `conditions`."""
    return builder.zext(builder.bitcast(conditions, ir.IntType(conditions.type.count)), I64)


def emit_is_less(builder: Any, vector: Any, limit: Any) -> Any:
    """Emit the signed comparison of each lane with a scalar."""
    limits = broadcast(builder, builder.trunc(limit, vector.type.element), vector.type.count)
    return builder.icmp_signed("<", vector, limits)


def emit_nonzero_mask(builder: Any, vector: Any) -> Any:
    return emit_bit_mask(builder, builder.icmp_unsigned("!=", vector, vector.type(None)))


def emit_gather(
    builder: Any,
    source: MemoryAccessor,
    base: Any,
    indices: MemoryAccessor,
    start: Any,
    lane_count: int,
) -> Any:
    """Emit `source[base + indices[start:]]` as scalar loads; gather instructions are slower on many CPUs."""
    vector = ir.VectorType(source.element_type, lane_count)(None)
    for lane in range(lane_count):
        index = builder.zext(indices.load(builder.add(start, I64(lane))), I64)
        vector = builder.insert_element(vector, source.load(builder.add(base, index)), I32(lane))
    return vector


def call_llvm_intrinsic(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    """Emit a call to the LLVM intrinsic `name`."""
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)
