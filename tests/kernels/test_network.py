import numpy as np
import pytest
from scipy.special import expit

from bvkit.kernels.network import encode_inputs
from bvkit.training.learners.network_training import Network, _compute_lbfgs_step, _CurvaturePair


def compute_reference(X, y, weights, biases):
    """Return the probabilities, the penalised loss, and each layer's gradient with its biases' last."""
    layers = [X]
    for matrix, bias in zip(weights, biases, strict=True):
        log_odds = layers[-1] @ matrix + bias
        layers.append(np.maximum(log_odds, 0))
    loss = np.logaddexp(0, (1 - 2 * y) * log_odds[:, 0]).sum() + 5e-5 * sum((W**2).sum() for W in weights)
    delta, gradients = expit(log_odds) - y[:, None], []
    for matrix, inputs in zip(weights[::-1], layers[-2::-1], strict=True):
        gradients.insert(0, np.vstack([inputs.T @ delta + 1e-4 * matrix, delta.sum(axis=0)]) / y.size)
        delta = delta @ matrix.T * (inputs > 0)
    return expit(log_odds[:, 0]), loss / y.size, gradients


@pytest.mark.parametrize("is_sparse", [True, False])
@pytest.mark.parametrize(
    ("row_count", "column_count", "hidden_sizes"),
    [(101, 21, [18]), (48, 16, [109, 15]), (55, 31, [126, 88, 13]), (13, 9, [32, 16]), (7, 12, [1])],
)
def test_probabilities_loss_and_gradient_match_numpy(row_count, column_count, hidden_sizes, is_sparse):
    rng = np.random.default_rng(0)
    X = rng.random((row_count, column_count))
    X = X * (rng.random(X.shape) < (0.2 if is_sparse else 1)) - rng.random(column_count)
    y, inputs = rng.integers(0, 2, row_count), encode_inputs(X)
    assert inputs.is_sparse == is_sparse
    network = Network(inputs, y, hidden_sizes, 0)
    probabilities, expected_loss, expected_gradients = compute_reference(X, y, *network.get_layers())
    assert network.predict_probability(inputs, row_count) == pytest.approx(probabilities, abs=1e-6)
    loss, network.weights = network.evaluate_objective(network.weights)
    assert loss == pytest.approx(expected_loss, abs=1e-6)
    gradients = network._get_matrices()
    for gradient, expected in zip(gradients, expected_gradients, strict=True):
        np.testing.assert_allclose(gradient, expected, atol=1e-6)
    assert np.count_nonzero(network.weights) == sum(map(np.count_nonzero, gradients))  # Padding stays 0.


@pytest.mark.parametrize("pair_count", [1, 2, 5])
def test_lbfgs_step_matches_the_explicit_inverse_hessian(pair_count):
    rng = np.random.default_rng(0)
    history = [_CurvaturePair(16) for _ in range(pair_count)]
    for pair in history:
        pair.step[:] = rng.normal(size=16)
        pair.gradient_change[:] = pair.step * rng.uniform(0.5, 4, 16)
        pair.curvature = float(pair.step @ pair.gradient_change)
    inverse = np.eye(16) * pair.curvature / (pair.gradient_change @ pair.gradient_change)
    for pair in history:
        projection = np.eye(16) - np.outer(pair.step, pair.gradient_change) / pair.curvature
        inverse = projection @ inverse @ projection.T + np.outer(pair.step, pair.step) / pair.curvature
    gradient, step = rng.normal(size=(2, 16)).astype(np.float32)
    assert _compute_lbfgs_step(gradient, history, step) == pytest.approx(
        -gradient @ inverse @ gradient, rel=1e-5
    )
    assert step == pytest.approx(-inverse @ gradient, abs=1e-5)
