"""Loss, gradient and optimiser steps for a small float32 ReLU network with one logistic output.

Each layer ends with a constant unit of 1, whose outgoing weights are the next layer's biases, and is padded
with zeros to a whole number of SIMD vectors. `weights` concatenates the layers' (inputs + 1, width) matrices.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from bvkit.kernels.matrix_products import (
    LANE_COUNT,
    add_product,
    add_sparse_outer_product,
    store_product,
    store_product_where_positive,
    store_rectified_product,
    store_rectified_sparse_product,
)
from bvkit.kernels.memory import (
    Pointer,
    allocate_aligned,
    as_pointer,
    as_pointer_fields,
    disable_loop_unrolling,
    inline,
)

_FASTMATH_FLAGS = {"reassoc", "contract", "nsz", "arcp"}
_FLUSH_THRESHOLD = np.float32(1e-15)
"""Smaller weights and moments are flushed to zero; those of dead units would decay to slow subnormals."""
_BLOCK_ROW_COUNT = 48
"""Rows that pass through the network together, so that their activations stay in the CPU cache."""
_MAX_SPARSE_DENSITY = 0.4
"""Up to this fraction of stored values, the sparse first layer is faster than the dense one."""


class Inputs(NamedTuple):
    """Rows that end with the constant unit. A sparse table is `offsets` plus a CSR matrix."""

    is_sparse: bool
    offsets: np.ndarray
    """Each column's minimum, which is what scaling makes of an abundance of 0."""
    row_starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Layers(NamedTuple):
    """A network's dimensions and buffers. Layer 0 is the input, and matrix i leads from layer i."""

    count: int  # type: ignore[assignment]
    """The number of weight matrices."""
    sizes: np.ndarray
    widths: np.ndarray
    """Each layer's size with the constant unit and padding."""
    weight_starts: np.ndarray
    transposed_starts: np.ndarray
    activation_starts: np.ndarray
    transposed: np.ndarray
    """Each matrix after the first, transposed and without its biases."""
    activations: np.ndarray
    """One block's activations, which backpropagation replaces with the loss's derivatives."""
    offset_product: np.ndarray


def encode_inputs(X: np.ndarray) -> Inputs:
    """Return the rows of `X` as float32, in sparse form if most values are their column's minimum."""
    table = np.column_stack([X, np.ones(len(X))])
    offsets = np.append(X.min(axis=0), 0)
    is_stored = table != offsets
    if is_stored.mean() > _MAX_SPARSE_DENSITY:
        no_indices = np.empty(0, np.int64)
        return Inputs(
            False, offsets.astype(np.float32), no_indices, no_indices, table.astype(np.float32).ravel()
        )
    rows, columns = np.divmod(np.flatnonzero(is_stored), offsets.size)
    values = (table[rows, columns] - offsets[columns]).astype(np.float32)
    return Inputs(True, offsets.astype(np.float32), rows.searchsorted(np.arange(len(X) + 1)), columns, values)


def allocate_zeros(size: int) -> np.ndarray:
    """Return float32 zeros, aligned for vector loads."""
    array = allocate_aligned((size,), np.float32)
    array.fill(0)
    return array


def create_layers(layer_sizes: list[int]) -> Layers:
    """Return the layout for `layer_sizes`, which includes the input and the output."""
    sizes = np.array(layer_sizes, np.int64)
    widths = (sizes // LANE_COUNT + 1) * LANE_COUNT
    weight_starts = np.cumsum([0, *(sizes[:-1] + 1) * widths[1:]])
    transposed_starts = np.cumsum([0, 0, *sizes[2:] * widths[1:-1]])
    activation_starts = np.cumsum([0, *_BLOCK_ROW_COUNT * widths])
    buffers = map(allocate_zeros, (transposed_starts[-1], activation_starts[-1], widths[1]))
    return Layers(
        sizes.size - 1, sizes, widths, weight_starts, transposed_starts, activation_starts, *buffers
    )


@inline
def _propagate_forward(
    inputs: Inputs, rows: Pointer, first: int, row_count: int, layers: Layers, weights: Pointer
) -> None:
    """Compute the activations of `row_count` rows from `rows[first]`. The last layer's are log odds."""
    activations = layers.activations
    for i in range(row_count):
        row = rows[first + i]
        if inputs.is_sparse:
            store_rectified_sparse_product(
                inputs.columns, inputs.values, inputs.row_starts[row], inputs.row_starts[row + 1],
                weights, layers.offset_product,
                activations, layers.activation_starts[1] + i * layers.widths[1], layers.widths[1],
            )  # fmt: skip
        else:
            size = layers.sizes[0]
            for column in range(size):
                activations[i * layers.widths[0] + column] = inputs.values[row * (size + 1) + column]
    for layer in range(inputs.is_sparse, layers.count):
        size, width, start = layers.sizes[layer], layers.widths[layer], layers.activation_starts[layer]
        for i in range(row_count):
            disable_loop_unrolling()
            activations[start + i * width + size] = 1
        operands = (
            activations, start, width, 1,
            weights, layers.weight_starts[layer],
            activations, layers.activation_starts[layer + 1],
            row_count, size + 1, layers.widths[layer + 1],
        )  # fmt: skip
        if layer + 1 < layers.count:
            store_rectified_product(*operands)
        else:
            store_product(*operands)


@inline
def _propagate_backward(
    inputs: Inputs, rows: Pointer, first: int, row_count: int, layers: Layers, gradient: Pointer
) -> None:
    """Add the block's share to `gradient`, given the loss's derivatives in the last layer."""
    activations = layers.activations
    for layer in range(layers.count - 1, inputs.is_sparse - 1, -1):
        width, start = layers.widths[layer], layers.activation_starts[layer]
        next_width, next_start = layers.widths[layer + 1], layers.activation_starts[layer + 1]
        add_product(
            activations, start, 1, width,
            activations, next_start,
            gradient, layers.weight_starts[layer],
            layers.sizes[layer] + 1, row_count, next_width,
        )  # fmt: skip
        if layer:
            store_product_where_positive(
                activations, next_start, next_width, 1,
                layers.transposed, layers.transposed_starts[layer],
                activations, start,
                row_count, layers.sizes[layer + 1], width,
            )  # fmt: skip
    if inputs.is_sparse:
        for i in range(row_count):
            row = rows[first + i]
            add_sparse_outer_product(
                inputs.columns, inputs.values, inputs.row_starts[row], inputs.row_starts[row + 1],
                activations, layers.activation_starts[1] + i * layers.widths[1],
                gradient, layers.widths[1],
            )  # fmt: skip


@inline
def _transpose_weights(layers: Layers, weights: Pointer) -> None:
    for layer in range(1, layers.count):
        source, source_width = layers.weight_starts[layer], layers.widths[layer + 1]
        for j in range(layers.sizes[layer + 1]):
            target = layers.transposed_starts[layer] + j * layers.widths[layer]
            for i in range(layers.sizes[layer]):
                disable_loop_unrolling()
                layers.transposed[target + i] = weights[source + i * source_width + j]


@njit(cache=True, nogil=True, fastmath=_FASTMATH_FLAGS, error_model="numpy", no_cfunc_wrapper=True)
def evaluate_network(
    encoded_inputs: Inputs,
    y: np.ndarray,
    row_indices: np.ndarray,
    network_layers: Layers,
    weight_vector: np.ndarray,
    alpha: float,
    output_vector: np.ndarray,
) -> float:
    """Return mean log loss + alpha |W|^2 / 2n over `row_indices`, and write its gradient to `output_vector`.

    If `y` is empty, only write the rows' log odds to `output_vector`. One kernel compiles faster than two.
    """
    inputs, layers = as_pointer_fields(encoded_inputs), as_pointer_fields(network_layers)
    rows, weights, output = as_pointer(row_indices), as_pointer(weight_vector), as_pointer(output_vector)
    n, input_size, first_width = row_indices.size, layers.sizes[0], layers.widths[1]
    decay, squared_norm, loss = np.float32(alpha / n), np.float32(0), 0.0
    if y.size:
        _transpose_weights(layers, weights)
        for layer in range(layers.count):
            end = layers.weight_starts[layer + 1]
            bias_start = end - layers.widths[layer + 1]
            for k in range(layers.weight_starts[layer], bias_start):
                output[k] = decay * weights[k]
                squared_norm += weights[k] * weights[k]
            for k in range(bias_start, end):
                output[k] = 0
    if inputs.is_sparse:
        store_product(
            inputs.offsets, 0, 0, 1, weights, 0, layers.offset_product, 0, 1, input_size, first_width
        )
    for first in range(0, n, _BLOCK_ROW_COUNT):
        row_count, inverse_likelihood = min(_BLOCK_ROW_COUNT, n - first), 1.0
        _propagate_forward(inputs, rows, first, row_count, layers, weights)
        for i in range(row_count):
            disable_loop_unrolling()
            index = layers.activation_starts[layers.count] + i * LANE_COUNT
            if not y.size:
                output[first + i] = layers.activations[index]
                continue
            sign = 2.0 * y[rows[first + i]] - 1
            margin = sign * layers.activations[index]
            odds = np.exp(-min(abs(margin), 30.0))
            inverse_likelihood *= 1 + odds
            loss -= min(margin, 0.0)
            layers.activations[index] = -sign * (odds if margin > 0 else 1.0) / ((1 + odds) * n)
        if y.size:
            loss += np.log(inverse_likelihood)
            _propagate_backward(inputs, rows, first, row_count, layers, output)
    if y.size and inputs.is_sparse:
        # The offsets' share is their outer product with the first biases' gradient.
        add_product(
            inputs.offsets, 0, 1, 0, output, input_size * first_width, output, 0, input_size, 1, first_width
        )
    return (loss + 0.5 * alpha * squared_norm) / n  # type: ignore[return-value]


@njit(cache=True, nogil=True, fastmath=_FASTMATH_FLAGS, error_model="numpy")
def apply_adam_step(
    weights: np.ndarray,
    gradient: np.ndarray,
    first_moments: np.ndarray,
    second_moments: np.ndarray,
    learning_rate: float,
) -> None:
    """Apply Adam (Kingma and Ba 2015), betas 0.9 and 0.999. `learning_rate` includes the bias correction."""
    float32 = np.float32
    step = float32(learning_rate)
    for k in range(weights.size):
        first_moment = float32(0.9) * first_moments[k] + float32(0.1) * gradient[k]
        second_moment = (
            float32(0.999) * second_moments[k]
            + float32(0.001) * gradient[k] * gradient[k]
            + _FLUSH_THRESHOLD * _FLUSH_THRESHOLD
        )
        weight = weights[k] - step * first_moment / (np.sqrt(second_moment) + float32(1e-8))
        first_moments[k] = first_moment if abs(first_moment) > _FLUSH_THRESHOLD else float32(0)
        second_moments[k] = second_moment
        weights[k] = weight if abs(weight) > _FLUSH_THRESHOLD else float32(0)


@njit(cache=True, nogil=True, fastmath=_FASTMATH_FLAGS)
def apply_nesterov_step(
    weights: np.ndarray, gradient: np.ndarray, velocity: np.ndarray, learning_rate: float
) -> None:
    """Apply one step of gradient descent with Nesterov momentum 0.9."""
    step, momentum = np.float32(learning_rate), np.float32(0.9)
    for k in range(weights.size):
        velocity[k] = momentum * velocity[k] - step * gradient[k]
        weights[k] += momentum * velocity[k] - step * gradient[k]


@njit(cache=True, nogil=True, fastmath=_FASTMATH_FLAGS, error_model="numpy")
def add_scaled_and_dot(target: np.ndarray, factor: float, addend: np.ndarray, other: np.ndarray) -> float:
    """Add `factor * addend` to `target`, and return its dot product with `other`, in one pass."""
    total, scale = np.float32(0), np.float32(factor)
    for k in range(target.size):
        target[k] = value = target[k] + scale * addend[k]
        total += value * other[k]
    return total  # type: ignore[return-value]
