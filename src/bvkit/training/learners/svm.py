"""The support vector machine. All folds and trials with one kernel share its matrix."""

import warnings
from typing import ClassVar, NamedTuple

import numpy as np

from bvkit.evaluation.platt import PlattScaling
from bvkit.kernels.svm import solve_dual
from bvkit.model.scorers import SvmScorer
from bvkit.training.learners.base import Hyperparameters, PruningCallback, Range, SampleSet, SearchSpace
from bvkit.training.learners.scaling import ScaledLearner

MAX_KERNEL_ROWS = 7_000
"""Above this row count (196 MB per matrix), scikit-learn's `SVC` computes kernel values on demand."""
_BATCH_CELL_COUNT = 1 << 16  # Fits in the CPU cache.
_MAX_ITERATIONS_PER_ROW = 100
_POLYNOMIAL_DEGREE = 3


class _Solution(NamedTuple):
    """A solution whose margins have mean 0 and variance 1 over its own training rows."""

    support: np.ndarray
    dual: np.ndarray
    intercept: float
    margins: np.ndarray
    """Margins of all the learner's samples, including those held out from this solution."""


class SvmLearner(ScaledLearner):
    """C-classification with gamma = 1 / (columns x variance), as e1071's `svm` on scaled columns.

    Probabilities come from Platt scaling of out-of-fold margins. Each solution's margins are standardised
    first, because at small C the folds' margins are not on the final solution's scale.
    """

    defaults: ClassVar[Hyperparameters] = {"kernel": "rbf", "C": 1.0}
    search_space: ClassVar[SearchSpace] = {
        "kernel": ["linear", "poly", "rbf", "sigmoid"],
        "C": Range(0.001, 100.0, log=True),
    }
    kernel_dtype: ClassVar[type] = np.float32
    """libsvm also stores kernel values in single precision."""

    def __init__(self, samples: SampleSet, seed: int) -> None:
        super().__init__(samples, seed)
        self.gamma = float(1 / (self.scaled_inputs.shape[1] * self.scaled_inputs.var()))
        self._kernels: dict[str, np.ndarray] = {}
        self._validation_kernels: dict[str, np.ndarray] = {}

    def fit(self, params: Hyperparameters) -> SvmScorer:
        y = self.samples.y
        held_out_margins = np.full(y.size, np.nan)
        for train, test in self.samples.split_folds(self.seed):
            held_out_margins[test] = self._solve(params, train).margins[test]
        return self._build_scorer(params, self._solve(params), PlattScaling.fit(held_out_margins, y))

    def run_trial(self, params: Hyperparameters, Z: np.ndarray, should_prune: PruningCallback) -> np.ndarray:
        solution = self._solve(params)
        # In-sample margins suffice to rank trials, because the Brier score penalises overconfidence.
        platt = PlattScaling.fit(solution.margins, self.samples.y)
        if self.samples.y.size > MAX_KERNEL_ROWS:
            return self._build_scorer(params, solution, platt).predict_probability(Z)
        if (kernel := params["kernel"]) not in self._validation_kernels:
            self._validation_kernels[kernel] = self._compute_kernel_matrix(
                kernel, self.scaled_inputs, self.scaling.apply(Z)
            )
        margins = solution.dual @ self._validation_kernels[kernel][solution.support]
        return platt.predict_probability(margins + solution.intercept)

    def _build_scorer(self, params: Hyperparameters, solution: _Solution, platt: PlattScaling) -> SvmScorer:
        support, dual = self.scaled_inputs[solution.support], solution.dual
        if params["kernel"] == "linear":
            # The weight vector gives the same margins, and keeps training rows out of the model file.
            support, dual = (dual @ support)[None], np.ones(1)
        return SvmScorer(
            centre=self.scaling.centre,
            scale=self.scaling.scale,
            kernel=params["kernel"],
            support=np.ascontiguousarray(self.scaling.expand_columns(support.T).T),
            dual=dual,
            intercept=solution.intercept,
            gamma=self.gamma,
            degree=_POLYNOMIAL_DEGREE,
            slope=platt.slope,
            offset=platt.intercept,
        )

    def _solve(self, params: Hyperparameters, train: np.ndarray | None = None) -> _Solution:
        row_count = self.samples.y.size
        row_indices = np.arange(row_count) if train is None else train
        solve = self._solve_on_matrix if row_count <= MAX_KERNEL_ROWS else self._solve_on_demand
        # Scale C by the fold size to keep the full fit's ratio of loss to regularisation.
        support, dual, margins = solve(
            params["kernel"], params["C"] * row_count / row_indices.size, row_indices
        )
        centre, standard_deviation = margins[row_indices].mean(), margins[row_indices].std()
        factor = 1 / standard_deviation if standard_deviation > 1e-10 else 0.0
        return _Solution(support, dual * factor, float(-centre * factor), (margins - centre) * factor)

    def _solve_on_matrix(self, kernel: str, cost: float, row_indices: np.ndarray) -> tuple[np.ndarray, ...]:
        """Fit on `row_indices`; return the support indices, their coefficients and all rows' margins."""
        y = self.samples.y
        costs = np.zeros(y.size)
        costs[row_indices] = cost
        max_iterations = _MAX_ITERATIONS_PER_ROW * row_indices.size
        dual, margins = solve_dual(self._get_kernel_matrix(kernel), y, costs, max_iterations)
        support = np.flatnonzero(dual)
        return support, dual[support], margins

    def _solve_on_demand(self, kernel: str, cost: float, row_indices: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the same as `_solve_on_matrix`, without storing a kernel matrix."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import SVC

        max_iterations = _MAX_ITERATIONS_PER_ROW * row_indices.size
        svc = SVC(
            C=cost,
            kernel=kernel,
            gamma=self.gamma,
            degree=_POLYNOMIAL_DEGREE,
            max_iter=max_iterations,
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svc.fit(self.scaled_inputs[row_indices], self.samples.y[row_indices])
        margins = svc.decision_function(self.scaled_inputs) - svc.intercept_
        return row_indices[svc.support_], svc.dual_coef_[0], margins

    def _get_kernel_matrix(self, kernel: str) -> np.ndarray:
        if kernel not in self._kernels:
            if (len(self._kernels) + 1) * self.samples.y.size**2 > MAX_KERNEL_ROWS**2:
                self._kernels.clear()
                self._validation_kernels.clear()
            inputs: np.ndarray = self.scaled_inputs.astype(self.kernel_dtype)
            self._kernels[kernel] = self._compute_kernel_matrix(kernel, inputs, inputs)
        return self._kernels[kernel]

    def _compute_kernel_matrix(self, kernel: str, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        matrix = rows @ other_rows.T
        if kernel == "linear":
            return matrix
        squared_norms, other_squared_norms = (self.gamma * np.vecdot(Z, Z) for Z in (rows, other_rows))
        block_size = max(_BATCH_CELL_COUNT // len(other_rows), 1)
        for start in range(0, len(rows), block_size):
            block = matrix[start : start + block_size]
            if kernel == "rbf":
                block *= 2 * self.gamma
                block -= squared_norms[start : start + block_size, None] + other_squared_norms
                np.exp(block, out=block)
            else:
                products = self.gamma * block
                block[:] = np.tanh(products) if kernel == "sigmoid" else products * products * products
        return matrix
