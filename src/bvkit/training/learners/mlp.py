"""The multi-layer perceptron."""

from typing import ClassVar

import numpy as np

from bvkit.kernels.network import Inputs, encode_inputs
from bvkit.model.scorers import MlpScorer
from bvkit.training.learners.base import Hyperparameters, PruningCallback, SampleSet, SearchSpace
from bvkit.training.learners.network_training import Network, count_steps
from bvkit.training.learners.scaling import ScaledLearner

MAX_INPUT_COUNT = 256
"""Wider inputs are projected onto this many principal components, later merged into the first layer."""
PRUNING_CHECKPOINTS = (6, 12, 25, 50, 100)


class MlpLearner(ScaledLearner):
    """A ReLU network with the default hyperparameters of scikit-learn's `MLPClassifier`."""

    defaults: ClassVar[Hyperparameters] = {
        "layers": "109-15",
        "solver": "adam",
        "schedule": "constant",
        "max_steps": 1000,
    }
    """`max_steps` applies above 1,000 samples, where 200 epochs overfit. Sampled trials omit it."""
    search_space: ClassVar[SearchSpace] = {
        "layers": ["18", "109-15", "126-88-13"],
        "solver": ["lbfgs", "sgd", "adam"],
        "schedule": ["constant", "invscaling", "adaptive"],
    }
    uses_tpe = False

    def __init__(self, samples: SampleSet, seed: int) -> None:
        super().__init__(samples, seed)
        self._components = None
        if self.scaled_inputs.shape[1] > MAX_INPUT_COUNT:
            from sklearn.utils.extmath import randomized_svd

            components = randomized_svd(
                self.scaled_inputs.astype(np.float32), MAX_INPUT_COUNT, n_iter=1, random_state=seed
            )[2]
            self._components = components.T.astype(np.float64)
        self._inputs = self._encode(self.scaled_inputs)
        self._validation_inputs: Inputs | None = None

    def get_effective_params(self, params: Hyperparameters) -> Hyperparameters:
        if params.get("max_steps", 0) >= count_steps(self.samples.y.size):
            params = {name: value for name, value in params.items() if name != "max_steps"}
        return params if params["solver"] == "sgd" else params | {"schedule": "constant"}

    def fit(self, params: Hyperparameters) -> MlpScorer:
        network = self._create_network(params)
        for _ in network.train(params["solver"], params["schedule"], params.get("max_steps")):
            pass
        return self._build_scorer(network)

    def run_trial(self, params: Hyperparameters, Z: np.ndarray, should_prune: PruningCallback) -> np.ndarray:
        if self._validation_inputs is None:
            self._validation_inputs = self._encode(self.scaling.apply(Z))
        network = self._create_network(params)
        for epoch in network.train(params["solver"], params["schedule"], params.get("max_steps")):
            if epoch in PRUNING_CHECKPOINTS:
                probability = network.predict_probability(self._validation_inputs, len(Z))
                if should_prune(probability):
                    return probability
        return self._build_scorer(network).predict_probability(Z)

    def _build_scorer(self, network: Network) -> MlpScorer:
        weights, biases = network.get_layers()
        first_layer = weights[0] if self._components is None else self._components @ weights[0]
        return MlpScorer(
            centre=self.scaling.centre,
            scale=self.scaling.scale,
            weights=(self.scaling.expand_columns(first_layer), *weights[1:]),
            biases=biases,
        )

    def _encode(self, scaled_inputs: np.ndarray) -> Inputs:
        return encode_inputs(scaled_inputs if self._components is None else scaled_inputs @ self._components)

    def _create_network(self, params: Hyperparameters) -> Network:
        return Network(
            self._inputs, self.samples.y, [int(size) for size in params["layers"].split("-")], self.seed
        )
