"""Fitted learners stored as arrays, and evaluated with NumPy only."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bvkit.model.checks import require, require_finite_array
from bvkit.model.trees import Trees

BV_SUB_CSTS = ("IV-A", "IV-B")
_MAX_BATCH_ELEMENTS = 1 << 21


def compute_sigmoid(log_odds: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + exp(-x)) without overflow. Importing SciPy's `expit` would slow `predict`'s start."""
    return np.exp(-np.logaddexp(0.0, -log_odds))


@dataclass(frozen=True, eq=False, kw_only=True)
class Scorer:
    """Base class of the scorers, which map each row of a matrix to a probability of BV."""

    centre: np.ndarray | None = None
    """Subtracted from each column."""
    scale: np.ndarray | None = None
    """Divisor of each column, applied after `centre`."""

    def standardize(self, X: np.ndarray) -> np.ndarray:
        """Return Z, the centred and scaled columns of `X`."""
        Z = np.ascontiguousarray(X, dtype=np.float64)
        if self.centre is not None:
            Z = Z - self.centre
        if self.scale is not None:
            Z = Z / self.scale
        return Z

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return each row's decision value: log odds, a margin or a vote fraction."""
        Z = self.standardize(X)
        batch_size = max(1, _MAX_BATCH_ELEMENTS // max(self._count_elements_per_row(), 1))
        starts = range(0, len(Z) or 1, batch_size)
        return np.concatenate([self._compute_decision(Z[start : start + batch_size]) for start in starts])

    def predict_probability(self, X: np.ndarray) -> np.ndarray:
        """Return each row's uncalibrated probability of BV."""
        return self.to_probability(self.decision_function(X))

    def to_probability(self, decision: np.ndarray) -> np.ndarray:
        """Convert `decision` values to probabilities."""
        return compute_sigmoid(decision)

    def check(self, column_count: int) -> None:
        """Raise `MalformedModel` unless the scorer is valid for `column_count` columns."""
        if self.centre is not None:
            require_finite_array("scorer.centre", self.centre, column_count)
        if self.scale is not None:
            require_finite_array("scorer.scale", self.scale, column_count)
            require((self.scale > 0).all(), "scorer.scale must be positive")
        self._check_parameters(column_count)

    def _compute_decision(self, Z: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _check_parameters(self, column_count: int) -> None:
        raise NotImplementedError

    def _count_elements_per_row(self) -> int:
        """Return the size per row of the largest intermediate array, which limits the batch size."""
        return 1


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearScorer(Scorer):
    """link(Z . coef + intercept)."""

    coef: np.ndarray
    intercept: float
    link: Literal["logistic", "identity"] = "logistic"

    def _compute_decision(self, Z: np.ndarray) -> np.ndarray:
        return Z @ self.coef + self.intercept

    def to_probability(self, decision: np.ndarray) -> np.ndarray:
        return compute_sigmoid(decision) if self.link == "logistic" else np.clip(decision, 0, 1)

    def _check_parameters(self, column_count: int) -> None:
        require_finite_array("linear.coef", self.coef, column_count)


@dataclass(frozen=True, eq=False, kw_only=True)
class ForestScorer(Scorer):
    """The mean of the leaf values, each a vote of 0 or 1. In float64, `<=` goes left, as in R."""

    trees: Trees

    def _compute_decision(self, Z: np.ndarray) -> np.ndarray:
        return self.trees.sum_leaf_values(Z, ties_go_left=True) / self.trees.roots.size

    def to_probability(self, decision: np.ndarray) -> np.ndarray:
        return np.clip(decision, 0, 1)

    def _check_parameters(self, column_count: int) -> None:
        self.trees.check(column_count)


@dataclass(frozen=True, eq=False, kw_only=True)
class BoostedScorer(Scorer):
    """sigmoid(intercept + the sum of the leaf values). In float32, `<` goes left, as in XGBoost."""

    trees: Trees
    intercept: float

    def _compute_decision(self, Z: np.ndarray) -> np.ndarray:
        return self.intercept + self.trees.sum_leaf_values(Z.astype(np.float32), ties_go_left=False)

    def _check_parameters(self, column_count: int) -> None:
        self.trees.check(column_count)


@dataclass(frozen=True, eq=False, kw_only=True)
class SvmScorer(Scorer):
    """sigmoid(slope * margin + offset), where margin = K(Z, support) . dual + intercept, as in libsvm."""

    kernel: Literal["linear", "poly", "rbf", "sigmoid"]
    support: np.ndarray
    """The support vectors: standardized training rows."""
    dual: np.ndarray
    intercept: float
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 3
    slope: float = 1.0
    offset: float = 0.0

    def _compute_decision(self, Z: np.ndarray) -> np.ndarray:
        return self.compute_decision_from_products(Z @ self.support.T, (Z * Z).sum(axis=1))

    def compute_decision_from_products(self, similarity: np.ndarray, squared_norms: np.ndarray) -> np.ndarray:
        """Return decision values from each row's dot products with the support vectors and with itself."""
        if self.kernel == "rbf":
            squared_distance = squared_norms[..., None] - 2 * similarity + (self.support**2).sum(axis=1)
            similarity = np.exp(-self.gamma * np.maximum(squared_distance, 0))
        elif self.kernel == "poly":
            similarity = (self.gamma * similarity + self.coef0) ** self.degree
        elif self.kernel == "sigmoid":
            similarity = np.tanh(self.gamma * similarity + self.coef0)
        return similarity @ self.dual + self.intercept

    def to_probability(self, decision: np.ndarray) -> np.ndarray:
        return compute_sigmoid(self.slope * decision + self.offset)

    def _count_elements_per_row(self) -> int:
        return len(self.support)

    def _check_parameters(self, column_count: int) -> None:
        require_finite_array("svm.support", self.support, None, column_count)
        require_finite_array("svm.dual", self.dual, len(self.support))
        require(0 <= self.degree <= 20, f"svm.degree must be in [0, 20], got {self.degree}")


@dataclass(frozen=True, eq=False, kw_only=True)
class MlpScorer(Scorer):
    """A multi-layer perceptron with one logistic output, laid out as scikit-learn's `coefs_`."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    activation: Literal["relu", "tanh"] = "relu"

    def _compute_decision(self, Z: np.ndarray) -> np.ndarray:
        return self.propagate_from_first_layer(Z @ self.weights[0] + self.biases[0])

    def propagate_from_first_layer(self, layer: np.ndarray) -> np.ndarray:
        """Return decision values from `layer`, the pre-activations of the first layer."""
        for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
            layer = (np.maximum(layer, 0) if self.activation == "relu" else np.tanh(layer)) @ weights + biases
        return layer[..., 0]

    def _count_elements_per_row(self) -> int:
        return max(biases.size for biases in self.biases)

    def _check_parameters(self, column_count: int) -> None:
        require(
            len(self.weights) == len(self.biases) > 0,
            "mlp.weights and mlp.biases must have the same, non-zero length",
        )
        for weights, biases in zip(self.weights, self.biases, strict=True):
            require_finite_array("mlp.weights", weights, column_count, None)
            column_count = weights.shape[1]
            require_finite_array("mlp.biases", biases, column_count)
        require(column_count == 1, f"an mlp must have 1 output, got {column_count}")


@dataclass(frozen=True, eq=False, kw_only=True)
class EnsembleScorer(Scorer):
    """sigmoid(intercept + the weighted sum of the members' decisions). All members receive the same Z."""

    members: tuple[Scorer, ...]
    weights: np.ndarray
    intercept: float = 0.0

    def _compute_decision(self, Z: np.ndarray) -> np.ndarray:
        return (
            np.column_stack([member.decision_function(Z) for member in self.members]) @ self.weights
            + self.intercept
        )

    def _count_elements_per_row(self) -> int:
        return len(self.members)

    def _check_parameters(self, column_count: int) -> None:
        require(self.members, "ensemble.members must not be empty")
        require_finite_array("ensemble.weights", self.weights, len(self.members))
        for member in self.members:
            member.check(column_count)


@dataclass(frozen=True, eq=False, kw_only=True)
class CentroidScorer(Scorer):
    """b / (b + o), where b and o are the similarities to the nearest BV and non-BV centroids."""

    sub_csts: tuple[str, ...]
    centroids: np.ndarray

    def compute_similarity(self, X: np.ndarray) -> np.ndarray:
        """Return Yue and Clayton's theta = sum(pq) / (sum((p - q)^2) + sum(pq)) per sample and centroid.

        All taxa absent from the centroids are pooled into one additional taxon.
        """
        products = X @ self.centroids.T
        squared_norms = (X * X).sum(axis=1) + (1 - X.sum(axis=1)) ** 2
        return products / (squared_norms[:, None] + (self.centroids**2).sum(axis=1) - products)

    def _compute_decision(self, Z: np.ndarray) -> np.ndarray:
        theta, is_bv = self.compute_similarity(Z), np.isin(self.sub_csts, BV_SUB_CSTS)
        bv_similarity, other_similarity = theta[:, is_bv].max(axis=1), theta[:, ~is_bv].max(axis=1)
        return bv_similarity / (bv_similarity + other_similarity)

    def to_probability(self, decision: np.ndarray) -> np.ndarray:
        return np.clip(decision, 0, 1)

    def _count_elements_per_row(self) -> int:
        return len(self.sub_csts)

    def _check_parameters(self, column_count: int) -> None:
        require_finite_array("centroid.centroids", self.centroids, len(self.sub_csts), column_count)
        require(((self.centroids >= 0) & (self.centroids <= 1)).all(), "centroid.centroids must be in [0, 1]")
        require(
            set(BV_SUB_CSTS) < set(self.sub_csts),
            "centroid.sub_csts must contain IV-A, IV-B and at least one other sub-CST",
        )
