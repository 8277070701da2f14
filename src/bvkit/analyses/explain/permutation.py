"""The per-split permutation task: scores, permutation effects and the nested choice of a pair."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from bvkit.analyses.explain.job import ExplainJob, SplitKey, get_predictor
from bvkit.analyses.explain.projection import PairProjection, select_pair
from bvkit.analyses.explain.reliance import compute_slope_decrease, measure_reliance, subsample_by_class
from bvkit.core.seeds import create_generator
from bvkit.execution.tasks import TaskRecord
from bvkit.training.feature_clustering import cluster_correlated_columns
from bvkit.training.permutation import PermutationEffects, draw_permutations, permute_groups
from bvkit.training.pipeline import FittedPipeline

_MAX_TRAINING_ROWS = 200
_TRAINING_PERMUTATION_COUNT = 2
_MAX_NESTED_CLASS_SIZE = 40


def permute_split(job: ExplainJob, key: SplitKey) -> TaskRecord:
    """Permute one split's test rows. Feature clusters and the nested pair use its training rows only."""
    dataset, rows = job.dataset, job.population_rows[key[0]]
    rng = create_generator(job.settings.seed, "shuffle", *key)
    fitted = job.fit_specifications[key].fit(dataset)
    predictor, threshold = get_predictor(fitted), fitted.threshold
    Z, y = fitted.transform(dataset.X[rows]), dataset.y[rows]
    train, test = job.locate_split(key)
    scores = fitted.predict_transformed(Z)
    uncentered = _transform_uncentered(fitted, dataset.X[rows]) if fitted.preprocess.transform == "clr" else Z

    def permute_rows(
        indices: np.ndarray, permutations: np.ndarray, group_ids: np.ndarray | None = None
    ) -> PermutationEffects:
        component = None if uncentered is Z else uncentered[indices]
        return permute_groups(
            predictor, threshold, Z[indices], y[indices], permutations, group_ids, component
        )

    subsample = rng.permutation(train)[:_MAX_TRAINING_ROWS]
    training_effects = permute_rows(
        subsample, draw_permutations(subsample.size, _TRAINING_PERMUTATION_COUNT, rng)
    )
    cluster_ids = cluster_correlated_columns(
        uncentered[train], training_effects.absolute_change, job.settings.cluster_correlation
    )
    permutations = draw_permutations(test.size, job.settings.shuffles, rng)
    feature_effects = permute_rows(test, permutations)
    cluster_effects = permute_rows(test, permutations, cluster_ids)

    ranking = _rank_on_training_rows(job, fitted, rows[train], rng)
    pairs, _ = job.pair_request.resolve(dataset, rows[train], scores[train], *ranking)
    nested_pair = pairs and select_pair(dataset, rows[train], scores[train], threshold, pairs, rng)
    if nested_pair:
        projection = PairProjection(dataset, rows, nested_pair)
        nested_calls = projection.predict_calls(projection.fit_classes(train, scores, threshold), test)
    else:
        # Without a candidate pair, the baseline is the majority call on the training rows.
        nested_calls = np.full(test.size, np.mean(scores[train] >= threshold) > 0.5, dtype=np.int8)

    accuracy_loss = sparse.vstack([feature_effects.accuracy_loss, cluster_effects.accuracy_loss]).tocoo()
    return {
        "scores": scores,
        "threshold": float(threshold),
        "feature_indices": fitted.feature_indices,
        "absolute_change": feature_effects.absolute_change,
        "signed_change": feature_effects.signed_change,
        "cluster_ids": cluster_ids,
        "loss_values": accuracy_loss.data,
        "loss_coordinates": np.array(accuracy_loss.coords),
        "nested_pair": list(nested_pair),
        "nested_calls": nested_calls,
    }


def _rank_on_training_rows(
    job: ExplainJob, fitted: FittedPipeline, train: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return shape (2, features): the importance and trend of the key taxa, without using a test row."""
    dataset = job.dataset
    ranking = np.zeros((2, len(dataset.features)))
    if job.pair_request.uses_key_taxa:
        rows = subsample_by_class(train, dataset.y, _MAX_NESTED_CLASS_SIZE, rng)
        reliance = measure_reliance(dataset, [fitted], train, rows, _TRAINING_PERMUTATION_COUNT, rng)
        importance = compute_slope_decrease(reliance.error_increase, dataset.y[rows])
        ranking[:, reliance.columns] = importance[0], reliance.signed_change[0]
    return ranking


def _transform_uncentered(fitted: FittedPipeline, X: np.ndarray) -> np.ndarray:
    """Return log inputs without CLR centering, whose effect would be attributed to every rare taxon."""
    return replace(fitted, preprocess=replace(fitted.preprocess, transform="log")).transform(X)
