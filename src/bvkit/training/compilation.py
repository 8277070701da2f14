"""Compile the kernels in parallel on first use. Otherwise each stage of a run waits for its own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bvkit.execution.tasks import Runner
from bvkit.training.learners.base import FittedLearner, SampleSet
from bvkit.training.learners.registry import LEARNER_REGISTRY
from bvkit.training.permutation import draw_permutations, permute_groups
from bvkit.training.rankings import rank_features
from bvkit.training.subset_scores import score_subsets


def compile_kernels(runner: Runner) -> None:
    """Fill Numba's cache from the worker processes, if `runner` has several on this machine."""
    if runner.jobs > 1 and not runner.backend:
        replace(runner, progress=None).map_items("Compiling kernels", _run_example, list(_EXAMPLES))


def _run_example(name: str) -> None:
    rng, rows = np.random.default_rng(0), np.arange(40)
    _EXAMPLES[name](SampleSet(rng.random((rows.size, 3)), (rows % 2).astype(np.int8), rows, np.ones(3, bool)))


def _fit_learner(name: str, samples: SampleSet) -> FittedLearner:
    learner = LEARNER_REGISTRY[name].load_class()(samples, 0)
    return learner.fit(learner.defaults)


def _explain_forest(samples: SampleSet) -> None:
    permutations = draw_permutations(samples.y.size, 1, np.random.default_rng(0))
    permute_groups(_fit_learner("forest", samples).to_scorer(), 0.5, samples.Z, samples.y, permutations)  # type: ignore[attr-defined]


def _rank(name: str, samples: SampleSet) -> object:
    return rank_features(name, samples.Z, samples.y, samples.subject_ids, 0)


def _score_subsets(learner: str, samples: SampleSet) -> object:
    return score_subsets(samples.Z, samples.y, samples.Z, [[0, 1]], learner=learner)  # type: ignore[arg-type]


_EXAMPLES: dict[str, Callable[[SampleSet], object]] = {  # The slowest to compile come first.
    "forest": _explain_forest,
    "lasso": lambda samples: (_rank("logistic", samples), _score_subsets("logistic", samples)),
    "subset forests": lambda samples: _score_subsets("forest", samples),
    "relief": lambda samples: (_rank("relieff", samples), _rank("relief", samples)),
    "mlp": lambda samples: _fit_learner("mlp", samples),
    "tree": lambda samples: _rank("entropy", samples),
    "svm": lambda samples: _fit_learner("svm", samples),
}
