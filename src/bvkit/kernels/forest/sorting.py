"""A branch-free bitonic sort (Batcher 1968) of whole vectors of unsigned integers."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from bvkit.kernels.forest.vectors import LANES
from bvkit.kernels.intrinsics import build_intrinsic, shuffle
from bvkit.kernels.memory import MemoryAccessor, Pointer, inline

_MERGE_STAGES = (8, 4, 2, 1)
_SORT_STAGES = (1, 3, 1, 7, 2, 1, 15, 4, 2, 1)
"""In each stage, lane i is compared with lane i XOR the stage's value."""


@inline
def sort_vectors(values: Pointer, start: int, length: int) -> None:
    """Sort the vectors that hold `length` elements from `start`, in ascending order."""
    for offset in range(0, length, LANES):
        _sort_lanes(values, start + offset)
    run_length = LANES
    while run_length < length:
        for offset in range(run_length, length, LANES):
            if offset & run_length:
                _exchange_reversed(values, start + (offset ^ 2 * run_length - LANES), start + offset)
        distance = run_length >> 1
        while distance >= LANES:
            for offset in range(distance, length, LANES):
                if offset & distance:
                    _exchange(values, start + offset - distance, start + offset)
            distance >>= 1
        for offset in range(0, length, LANES):
            _merge_lanes(values, start + offset)
        run_length *= 2


def _define_network(stages: tuple[int, ...]) -> Any:
    """Return an intrinsic that applies `stages` to one vector."""

    @intrinsic
    def apply_network(_: Any, values: Any, start: Any) -> Any:
        def emit(builder: Any, values: MemoryAccessor, start: Any) -> None:
            vector = values.load(start, LANES)
            for stage in stages:
                partners = shuffle(builder, vector, vector, [lane ^ stage for lane in range(LANES)])
                lanes = [lane + LANES * (lane > lane ^ stage) for lane in range(LANES)]
                vector = shuffle(builder, *_emit_extremes(builder, vector, partners), lanes)
            values.store(start, vector)

        return build_intrinsic(types.void, (values, start), emit)

    return apply_network


def _define_exchange(lanes: range) -> Any:
    """Return an intrinsic that orders two vectors lane by lane, the upper one permuted by `lanes`."""

    @intrinsic
    def exchange(_: Any, values: Any, lower: Any, upper: Any) -> Any:
        def emit(builder: Any, values: MemoryAccessor, lower: Any, upper: Any) -> None:
            vector = values.load(upper, LANES)
            minima, maxima = _emit_extremes(
                builder, values.load(lower, LANES), shuffle(builder, vector, vector, lanes)
            )
            values.store(lower, minima)
            values.store(upper, shuffle(builder, maxima, maxima, lanes))

        return build_intrinsic(types.void, (values, lower, upper), emit)

    return exchange


def _emit_extremes(builder: Any, first: Any, second: Any) -> tuple[Any, Any]:
    is_less = builder.icmp_unsigned("<", first, second)
    return builder.select(is_less, first, second), builder.select(is_less, second, first)


_sort_lanes, _merge_lanes = _define_network(_SORT_STAGES), _define_network(_MERGE_STAGES)
_exchange, _exchange_reversed = _define_exchange(range(LANES)), _define_exchange(range(LANES)[::-1])
