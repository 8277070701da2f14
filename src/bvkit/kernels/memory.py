"""Raw pointer access for the kernels, and aligned allocation for vector loads."""

from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

Pointer = Any
"""The result of `as_pointer`: a pointer, or the array itself under NUMBA_BOUNDSCHECK."""

inline = register_jitable(forceinline=True, no_cfunc_wrapper=True, error_model="numpy")
"""Decorator for functions that are inlined into the kernels that call them."""

_CACHE_LINE_BYTES = 64


def allocate_aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Return an uninitialised 1-D array of `prod(shape)` elements, aligned to a cache line."""
    byte_count = prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(byte_count + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(dtype)


@intrinsic
def as_pointer(_: Any, array: Any) -> Any:
    """Return the data pointer of a 1-D array, which avoids reference counting and negative-index checks."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_pointer(context, builder, array, args[0])

    return _get_pointer_type(array)(array), emit


@intrinsic
def as_pointer_fields(_: Any, record: Any) -> Any:
    """Return the named tuple `record` with `as_pointer` applied to each array."""
    result_type = types.NamedTuple(
        [_get_pointer_type(value_type) for value_type in record], record.instance_class
    )

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = zip(record, cgutils.unpack_tuple(builder, args[0]), strict=True)
        return context.make_tuple(
            builder, result_type, [_emit_pointer(context, builder, *field) for field in fields]
        )

    return result_type(record), emit


def _get_pointer_type(value_type: Any) -> Any:
    return (
        types.CPointer(value_type.dtype)
        if isinstance(value_type, types.Array) and not config.BOUNDSCHECK
        else value_type
    )


def _emit_pointer(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
    if _get_pointer_type(value_type) != value_type:
        return context.make_array(value_type)(context, builder, value).data
    context.nrt.incref(builder, value_type, value)
    return value


@intrinsic
def disable_loop_unrolling(_: Any) -> Any:
    """Keep LLVM from unrolling or vectorising the enclosing loop, for loops of one or two iterations."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        return context.get_dummy_value()

    return types.void(), emit


class MemoryAccessor:
    """Emits scalar and vector loads and stores on a `Pointer` argument of an intrinsic."""

    def __init__(self, context: Any, builder: Any, value_type: Any, value: Any) -> None:
        self.context, self.builder = context, builder
        self.element_type = context.get_data_type(value_type.dtype)
        self.element_bits = value_type.dtype.bitwidth
        self.data, self.size = value, None
        if isinstance(value_type, types.Array):
            array = context.make_array(value_type)(context, builder, value)
            self.data, self.size = array.data, array.nitems

    def load(self, start: Any, lane_count: int = 1) -> Any:
        value_type = self.element_type if lane_count == 1 else ir.VectorType(self.element_type, lane_count)
        return self.builder.load(self._emit_address(start, value_type, lane_count), align=1)

    def store(self, start: Any, value: Any) -> None:
        lane_count = getattr(value.type, "count", 1)
        self.builder.store(value, self._emit_address(start, value.type, lane_count), align=1)

    def _emit_address(self, start: Any, value_type: Any, lane_count: int) -> Any:
        if self.size is not None:
            for index in (start, self.builder.add(start, start.type(lane_count - 1))):
                cgutils.do_boundscheck(self.context, self.builder, index, self.size)
        return self.builder.bitcast(self.builder.gep(self.data, [start]), value_type.as_pointer())
