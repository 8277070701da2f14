"""Train a network as scikit-learn's default `MLPClassifier` does, in float32 and one epoch at a time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.special import expit

from bvkit.kernels.network import (
    Inputs,
    add_scaled_and_dot,
    allocate_zeros,
    apply_adam_step,
    apply_nesterov_step,
    create_layers,
    evaluate_network,
)

MAX_ITERATIONS = 200
_L2_PENALTY = 1e-4
_INITIAL_LEARNING_RATE = 1e-3
_BATCH_SIZE = 200
_TOLERANCE = 1e-4
_MAX_STALLED_EPOCHS = 10
_LBFGS_HISTORY_SIZE = 10
_MAX_LINE_SEARCH_STEPS = 20


def count_steps(sample_count: int) -> int:
    """Return the number of minibatch steps in `MAX_ITERATIONS` epochs."""
    return MAX_ITERATIONS * -(-sample_count // _BATCH_SIZE)


class Network:
    """A network with Glorot uniform initialisation. For a given seed, random draws match scikit-learn's."""

    def __init__(self, inputs: Inputs, y: np.ndarray, hidden_sizes: list[int], seed: int) -> None:
        self.inputs, self.y = inputs, y.astype(np.int8)
        self._layers = create_layers([inputs.offsets.size - 1, *hidden_sizes, 1])
        self.weights = allocate_zeros(self._layers.weight_starts[-1])
        self._random_state = np.random.RandomState(seed)
        for matrix in self._get_matrices():
            matrix[:] = self._random_state.uniform(-1, 1, matrix.shape) * np.sqrt(6 / (sum(matrix.shape) - 1))

    def _get_matrices(self) -> list[np.ndarray]:
        """Return each layer's (inputs + 1, outputs) view of `weights`. Its last row is the biases."""
        sizes, starts = self._layers.sizes, self._layers.weight_starts
        return [
            self.weights[start:end].reshape(fan_in + 1, -1)[:, :fan_out]
            for (fan_in, fan_out), (start, end) in zip(pairwise(sizes), pairwise(starts), strict=True)
        ]

    def get_layers(self) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        """Return each layer's current (inputs, outputs) weight matrix, and each layer's biases."""
        matrices = [matrix.astype(np.float64) for matrix in self._get_matrices()]
        return tuple(matrix[:-1] for matrix in matrices), tuple(matrix[-1] for matrix in matrices)

    def predict_probability(self, inputs: Inputs, row_count: int) -> np.ndarray:
        """Return the current probabilities of the first `row_count` rows, computed in float32."""
        log_odds = np.empty(row_count, np.float32)
        evaluate_network(inputs, self.y[:0], np.arange(row_count), self._layers, self.weights, 0.0, log_odds)
        return expit(log_odds, dtype=np.float64)

    def train(self, solver: str, schedule: str = "constant", max_steps: int | None = None) -> Iterator[int]:
        """Train, yielding the iteration count after each epoch or L-BFGS iteration.

        SGD and Adam stop after the epoch that reaches `max_steps` minibatch steps.
        """
        return (
            self._train_lbfgs() if solver == "lbfgs" else self._train_stochastic(solver, schedule, max_steps)
        )

    def _train_stochastic(self, solver: str, schedule: str, max_steps: int | None) -> Iterator[int]:
        gradient, first_moment, second_moment = allocate_zeros(3 * self.weights.size).reshape(3, -1)
        sample_count = self.y.size
        order = np.arange(sample_count)
        learning_rate, step_count, best_loss, stalled_epochs = _INITIAL_LEARNING_RATE, 0, np.inf, 0
        for epoch in range(1, MAX_ITERATIONS + 1):
            if sample_count > _BATCH_SIZE:
                self._random_state.shuffle(order)
            loss = 0.0
            for start in range(0, sample_count, _BATCH_SIZE):
                batch = order[start : start + _BATCH_SIZE]
                loss += self._evaluate_rows(batch, self.weights, gradient) * batch.size / sample_count
                step_count += 1
                if solver == "adam":
                    corrected_rate = learning_rate * (1 - 0.999**step_count) ** 0.5 / (1 - 0.9**step_count)
                    apply_adam_step(self.weights, gradient, first_moment, second_moment, corrected_rate)
                else:
                    apply_nesterov_step(self.weights, gradient, first_moment, learning_rate)
            yield epoch
            if max_steps is not None and step_count >= max_steps:
                return
            stalled_epochs = stalled_epochs + 1 if loss > best_loss - _TOLERANCE else 0
            best_loss = min(best_loss, loss)
            if schedule == "invscaling":
                learning_rate = _INITIAL_LEARNING_RATE / (epoch * sample_count + 1) ** 0.5
            if stalled_epochs > _MAX_STALLED_EPOCHS:
                if schedule != "adaptive" or learning_rate <= 1e-6:
                    return
                learning_rate, stalled_epochs = learning_rate / 5, 0

    def _train_lbfgs(self) -> Iterator[int]:
        """Run L-BFGS with a backtracking line search until the gradient is within `_TOLERANCE`."""
        history: list[_CurvaturePair] = []
        rows, pair = np.arange(self.y.size), _CurvaturePair(self.weights.size)
        gradient, next_gradient, next_weights = allocate_zeros(3 * self.weights.size).reshape(3, -1)
        loss = self._evaluate_rows(rows, self.weights, gradient)
        for iteration in range(1, MAX_ITERATIONS + 1):
            if gradient.max() <= _TOLERANCE and gradient.min() >= -_TOLERANCE:
                return
            step = pair.step
            slope = _compute_lbfgs_step(gradient, history, step)
            for _ in range(_MAX_LINE_SEARCH_STEPS):
                np.add(self.weights, step, out=next_weights)
                next_loss = self._evaluate_rows(rows, next_weights, next_gradient)
                if next_loss < loss + 1e-4 * min(slope, 0):
                    break
                step /= 3
                slope /= 3
            else:
                return
            pair.curvature = float(step @ np.subtract(next_gradient, gradient, out=pair.gradient_change))
            # Without positive curvature, the update would not give a descent direction.
            if pair.curvature > 1e-10:
                history.append(pair)
                pair = history.pop(0) if len(history) > _LBFGS_HISTORY_SIZE else _CurvaturePair(step.size)
            self.weights, next_weights = next_weights, self.weights
            loss, gradient, next_gradient = next_loss, next_gradient, gradient
            yield iteration

    def evaluate_objective(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the penalised loss over all rows at `weights`, and its gradient."""
        gradient = allocate_zeros(weights.size)
        return self._evaluate_rows(np.arange(self.y.size), weights, gradient), gradient

    def _evaluate_rows(self, rows: np.ndarray, weights: np.ndarray, gradient: np.ndarray) -> float:
        return evaluate_network(self.inputs, self.y, rows, self._layers, weights, _L2_PENALTY, gradient)


class _CurvaturePair:
    """An L-BFGS step, the resulting change in the gradient, and their dot product."""

    def __init__(self, size: int) -> None:
        self.step, self.gradient_change = allocate_zeros(2 * size).reshape(2, -1)
        self.curvature = 0.0


def _compute_lbfgs_step(gradient: np.ndarray, history: list[_CurvaturePair], step: np.ndarray) -> float:
    """Compute `step` by the two-loop recursion (Nocedal 1980); return its dot product with `gradient`."""
    if not history:
        return float(gradient @ np.divide(gradient, -np.linalg.norm(gradient), out=step))
    oldest, newest = history[0], history[-1]
    product, coefficients = float(np.negative(gradient, out=step) @ newest.step), []
    # Each pass also computes the dot product that the next pass needs.
    for index, pair in reversed(list(enumerate(history))):
        coefficients.append(product / pair.curvature)
        other = history[index - 1].step if index else oldest.gradient_change
        product = add_scaled_and_dot(step, -coefficients[-1], pair.gradient_change, other)
    scale = newest.curvature / float(newest.gradient_change @ newest.gradient_change)
    step *= scale
    product *= scale
    for pair, other in zip(
        history, [*(later.gradient_change for later in history[1:]), gradient], strict=True
    ):
        product = add_scaled_and_dot(step, coefficients.pop() - product / pair.curvature, pair.step, other)
    return product
