from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from bvkit.kernels import svm
from bvkit.kernels.svm import solve_dual

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 3))[RNG.integers(90, size=150)]  # Includes duplicate rows.
Y = (X[:, 0] + RNG.normal(size=150) > 0.5).astype(np.int8)
MATRIX = rbf_kernel(X).astype(np.float32)


@pytest.mark.parametrize("cost", [0.001, 1.0, 100.0])
def test_held_out_rows_get_the_margins_of_libsvm_fitted_without_them(cost):
    is_train = np.arange(150) % 4 > 0
    dual, margins = solve_dual(MATRIX, Y, cost * is_train, 100_000)
    reference = SVC(kernel="precomputed", C=cost).fit(MATRIX[is_train][:, is_train], Y[is_train])
    assert not dual[~is_train].any()
    assert margins == pytest.approx(
        reference.decision_function(MATRIX[:, is_train]) - reference.intercept_, abs=0.01 * min(cost, 1)
    )


@pytest.mark.parametrize("max_iterations", [0, 1, 20])
def test_solution_is_feasible_and_matches_its_margins_at_max_iterations(max_iterations):
    dual, margins = solve_dual(MATRIX, Y, np.full(150, 2.0), max_iterations)
    assert min(max_iterations, 2) <= np.count_nonzero(dual) <= 2 * max_iterations
    assert dual.sum() == pytest.approx(0, abs=1e-12)
    assert (np.abs(dual - (2 * Y - 1)) <= 1).all()
    assert margins == pytest.approx(MATRIX @ dual, abs=1e-6)


@pytest.mark.parametrize("max_iterations", [150, 151, 400, 100_000])
def test_shrinking_keeps_all_margins_current_and_reaches_the_optimum(max_iterations, monkeypatch):
    monkeypatch.setattr(svm, "_UPDATE_BATCH_SIZE", 3)
    monkeypatch.setattr(svm, "_solve_active_rows", solve_active_rows := Mock(wraps=svm._solve_active_rows))
    matrix = (X @ X.T).astype(np.float32)
    dual, margins = solve_dual(matrix, Y, np.full(150, 10.0), max_iterations)
    assert dual.sum() == pytest.approx(0, abs=1e-9)
    assert margins == pytest.approx(matrix @ dual, abs=1e-9)
    if max_iterations == 100_000:
        assert solve_active_rows.called
        reference = SVC(kernel="precomputed", C=10).fit(matrix, Y)
        assert margins == pytest.approx(reference.decision_function(matrix) - reference.intercept_, abs=0.01)


def test_mismatched_shapes_raise():
    with pytest.raises(ValueError, match="one element per row"):
        solve_dual(MATRIX, Y[:10], np.ones(10), 1)
