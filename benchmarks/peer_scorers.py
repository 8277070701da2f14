"""Convert fitted scikit-learn and XGBoost models to bvkit scorers."""

import numpy as np
from scipy.special import logit

from bvkit.model.scorers import BoostedScorer, ForestScorer, LinearScorer, MlpScorer, SvmScorer
from bvkit.model.trees import Trees
from bvkit.training.learners.boosting import extract_trees


def convert_to_scorer(model):
    """Return a scorer whose probability exceeds 0.5 where `model` predicts 1."""
    if hasattr(model, "get_booster"):
        trees = extract_trees(model.get_booster(), np.arange(model.n_features_in_))
        return BoostedScorer(trees=trees, intercept=float(logit(model.intercept_[0])))
    if hasattr(model, "estimators_"):
        return ForestScorer(trees=_concatenate_trees([tree.tree_ for tree in model.estimators_]))
    if hasattr(model, "coefs_"):
        return MlpScorer(weights=tuple(model.coefs_), biases=tuple(model.intercepts_))
    if hasattr(model, "support_vectors_"):
        return SvmScorer(
            kernel=model.kernel,
            support=model.support_vectors_,
            dual=model.dual_coef_[0],
            intercept=model.intercept_[0],
            gamma=model._gamma,
        )
    return LinearScorer(coef=model.coef_[0], intercept=model.intercept_[0])


def _concatenate_trees(trees):
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    node_arrays = [
        (
            np.maximum(tree.feature, -1),
            tree.threshold,
            tree.children_left + root,
            tree.children_right + root,
            tree.value[:, 0, 1],
        )
        for tree, root in zip(trees, roots, strict=True)
    ]
    return Trees(roots, *map(np.concatenate, zip(*node_arrays, strict=True)))
