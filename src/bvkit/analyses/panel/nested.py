"""Nested cross-validation of the panel search: the targets, the panel size and the threshold."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bvkit.analyses.panel.constraints import PanelConstraints
from bvkit.analyses.panel.curves import BASES, THRESHOLD
from bvkit.analyses.panel.samples import PanelSamples
from bvkit.analyses.panel.search import PanelPath, search_panels
from bvkit.analyses.panel.settings import PanelSettings
from bvkit.core.seeds import create_generator, derive_seed
from bvkit.evaluation.metrics import score_calls
from bvkit.evaluation.splits import Split, split_k_fold
from bvkit.evaluation.threshold import find_sensitivity_threshold, find_specificity_threshold
from bvkit.execution.tasks import TaskRecord
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import FitError, Pipeline, fit_pipeline
from bvkit.training.random_forest import grow_forest

_INNER_TREE_COUNT = 100


@dataclass(frozen=True, eq=False)
class PanelJob:
    """The read-only inputs shared by all panel tasks. `dataset` has no covariates."""

    dataset: Dataset
    samples: PanelSamples
    settings: PanelSettings
    constraints: PanelConstraints
    splits: list[Split]
    held_out_studies: tuple[str, ...] = ()
    """The study that each split tests; empty if the splits are folds of subjects."""

    def search_panels(self, rows: np.ndarray, *seed_key: object) -> PanelPath:
        rng = create_generator(self.settings.seed, "panel distortion", *seed_key)
        return search_panels(self.samples, rows, self.constraints, rng)

    def select_threshold(
        self, y: np.ndarray, held_out_scores: np.ndarray, default: float = THRESHOLD
    ) -> float:
        """Return the threshold that meets the target sensitivity or specificity, or else `default`."""
        settings = self.settings
        # A no-call counts against the target, so it takes the worst score for its label.
        scores = np.where(np.isnan(held_out_scores), 1 - y, held_out_scores)
        if settings.target_sensitivity is not None:
            return find_sensitivity_threshold(scores, y, settings.target_sensitivity)
        if settings.target_specificity is not None:
            return find_specificity_threshold(scores, y, settings.target_specificity)
        return default

    def select_size(self, basis: int, accuracy_by_size: np.ndarray, full_accuracy: float) -> int:
        """Return the smallest size within `panel_margin` of the reference, or else the most accurate."""
        sizes = self.constraints.list_sizes(basis)
        accuracy = accuracy_by_size[sizes]
        is_within = (
            accuracy >= self.get_reference_accuracy(accuracy, full_accuracy) - self.settings.panel_margin
        )
        return sizes[int(np.argmax(is_within if is_within.any() else accuracy))]

    def get_reference_accuracy(self, panel_accuracies: np.ndarray, full_accuracy: float) -> float:
        """Return the forest's accuracy, or across studies the best panel's if the forest transfers worse."""
        return max(full_accuracy, panel_accuracies.max()) if self.held_out_studies else full_accuracy


def split_by_study(dataset: Dataset, rows: np.ndarray, max_count: int | None = None) -> dict[str, Split]:
    """Hold out each study of `rows` that has enough subjects; nothing unless there are at least two.

    With more than `max_count` such studies, they are held out in that many groups.
    """
    studies, subject_ids = dataset.study[rows], dataset.subject_ids[rows]
    names = [
        name for name in sorted(set(studies) - {""}) if not dataset.check_sample_size(rows[studies == name])
    ]
    group_count = min(len(names), max_count or len(names))
    splits = {}
    for index in range(group_count):
        is_test = np.isin(studies, names[index::group_count])
        train = rows[~np.isin(subject_ids, subject_ids[is_test])]
        if not dataset.check_sample_size(train):
            splits[names[index]] = Split(train, rows[is_test])
    return splits if len(splits) > 1 else {}


def split_by_subject(
    dataset: Dataset, rows: np.ndarray, fold_count: int, rng: np.random.Generator
) -> list[Split]:
    folds = split_k_fold(dataset.y[rows], dataset.subject_ids[rows], fold_count, rng)
    return [Split(rows[fold.train], rows[fold.test]) for fold in folds]


def compute_panel_accuracy(y: np.ndarray, scores: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
    """Compute balanced accuracy over the last axis of `scores`, in which NaN is a no-call."""
    correctness = score_calls(y, scores, scores >= np.expand_dims(thresholds, -1))
    return (correctness[..., y == 1].mean(axis=-1) + correctness[..., y == 0].mean(axis=-1)) / 2


def evaluate_split(job: PanelJob, key: tuple[int, int]) -> TaskRecord:
    """Select targets, sizes and thresholds on the training rows of split `key[0]`, and test them."""
    split_index, dataset, seed = key[0], job.dataset, job.settings.seed
    train, test = job.splits[split_index]
    thresholds, sizes = _select_thresholds_and_sizes(job, split_index)
    path = job.search_panels(train, split_index)
    scores = path.score_sizes(job.samples.values[test], job.constraints)
    full_threshold = float(dataset.y[train].mean())
    full_scores = np.full(test.size, full_threshold)
    with suppress(FitError):  # No taxon varies in the training rows.
        forest_seed = derive_seed(seed, "panel full", split_index)
        forest = fit_pipeline(dataset, train, Pipeline("forest"), job.settings, forest_seed)
        full_scores, full_threshold = forest.predict_probability(dataset.X[test]), forest.threshold
    return {
        "order": path.order,
        "sizes": sizes,
        "scores": scores,
        "calls": scores >= thresholds[..., None],
        "full_scores": full_scores,
        "full_calls": full_scores >= full_threshold,
    }


def _select_thresholds_and_sizes(job: PanelJob, split_index: int) -> tuple[np.ndarray, list[int]]:
    """Return a threshold per basis and size, and a size per basis, by inner cross-validation."""
    dataset, train = job.dataset, job.splits[split_index].train
    fold_count = job.settings.select_by_effort(3, 3, 5)
    study_folds = (
        list(split_by_study(dataset, train, fold_count + 2).values()) if job.held_out_studies else []
    )
    rng = create_generator(job.settings.seed, "panel", split_index)
    folds = study_folds or split_by_subject(dataset, train, fold_count, rng)
    labels, scores, full_scores = [dataset.y[fold.test] for fold in folds], [], []
    for fold_index, fold in enumerate(folds):
        path = job.search_panels(fold.train, split_index, fold_index)
        scores.append(path.score_sizes(job.samples.values[fold.test], job.constraints))
        full_scores.append(_score_forest(job, fold, split_index, fold_index))
    y, all_scores, all_full_scores = (
        np.concatenate(parts, axis=-1) for parts in (labels, scores, full_scores)
    )
    thresholds = np.apply_along_axis(lambda values: job.select_threshold(y, values), -1, all_scores)
    full_threshold = job.select_threshold(y, all_full_scores, float(y.mean()))
    # Studies have equal weight, whereas folds of subjects are pooled, since one can lack a class.
    parts = (
        list(zip(labels, scores, full_scores, strict=True))
        if study_folds
        else [(y, all_scores, all_full_scores)]
    )
    accuracy = np.mean([compute_panel_accuracy(y, scores, thresholds) for y, scores, _ in parts], axis=0)
    full_accuracy = float(np.mean([compute_panel_accuracy(y, full, full_threshold) for y, _, full in parts]))
    return thresholds, [job.select_size(basis, accuracy[basis], full_accuracy) for basis in range(len(BASES))]


def _score_forest(job: PanelJob, split: Split, *seed_key: object) -> np.ndarray:
    X, y = job.dataset.X, job.dataset.y[split.train]
    preprocessing = job.dataset.fit_preprocessing(split.train, job.settings)
    if not preprocessing.columns.size:
        return np.full(split.test.size, y.mean())
    seed = derive_seed(job.settings.seed, "panel forest", *seed_key)
    forest = grow_forest(preprocessing.apply(X[split.train]), y, n_trees=_INNER_TREE_COUNT, seed=seed)
    return forest.predict_probability(preprocessing.apply(X[split.test]))
