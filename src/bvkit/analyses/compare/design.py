"""The splits of a comparison. A population's split is the whole cohort's split, restricted to its rows."""

from dataclasses import dataclass

import numpy as np

from bvkit.analyses.compare.settings import CompareSettings
from bvkit.core.errors import InputError
from bvkit.core.seeds import create_generator
from bvkit.evaluation.splits import Split, split_holdout, split_k_fold, split_leave_one_group_out
from bvkit.training.dataset import TOTAL, Dataset

TOO_FEW = "too few to tell"
"""The documented verdict, and prefix of a skip reason, for an insufficient sample size."""


@dataclass(frozen=True, eq=False)
class ComparisonDesign:
    """Each population is a key of either `splits` or `skip_reasons`."""

    splits: dict[str, dict[int, Split]]
    """By population and split ID, which is the 1-based index of the whole cohort's split."""
    skip_reasons: dict[str, str]
    held_out_studies: dict[int, str]
    """By split ID; empty unless the scheme is "study"."""
    repeat_ids: dict[int, int]
    """By split ID. The folds of one k-fold repeat share a value; any other split has its own."""

    def list_repeat_splits(self, population: str, repeat_id: int) -> list[int]:
        """List the population's split IDs in one repeat."""
        return [split_id for split_id in self.splits[population] if self.repeat_ids[split_id] == repeat_id]


def build_design(dataset: Dataset, settings: CompareSettings) -> ComparisonDesign:
    """Split the cohort by subject: by study, or at random, stratified by population and class."""
    study_splits = _split_by_study(dataset) if settings.scheme == "study" else {}
    repeats = [[split] for split in study_splits.values()] or _split_randomly(dataset, settings)
    cohort_splits = [split for repeat in repeats for split in repeat]
    repeat_ids = dict(enumerate((index for index, repeat in enumerate(repeats) for _ in repeat), 1))
    splits, skip_reasons = {}, {}
    for population, rows in dataset.get_population_rows().items():
        if reason := dataset.check_sample_size(rows):
            skip_reasons[population] = reason
            continue
        restricted = (Split(*(side[np.isin(side, rows)] for side in split)) for split in cohort_splits)
        usable = {
            split_id: split
            for split_id, split in enumerate(restricted, 1)
            if split.test.size and not (study_splits and dataset.check_sample_size(split.train))
        }
        if np.unique([label for split in usable.values() for label in dataset.y[split.test]]).size == 2:
            splits[population] = usable
        elif study_splits:
            skip_reasons[population] = f"{TOO_FEW}: holding out a study leaves too few training subjects"
        else:
            skip_reasons[population] = f"{TOO_FEW}: the test subjects are all of one class"
    return ComparisonDesign(splits, skip_reasons, dict(enumerate(study_splits, 1)), repeat_ids)


def split_training_rows(
    dataset: Dataset, repeat: list[Split], index: int, fold_count: int, rng: np.random.Generator
) -> list[Split]:
    """Split the training rows of `repeat[index]` into inner folds.

    Where possible, an inner fold is a block of consecutive outer folds. The splits of one repeat then have
    inner training sets in common, which are fitted once.
    """
    train, others = repeat[index].train, repeat[index + 1 :] + repeat[:index]
    if len(others) < fold_count:
        folds = split_k_fold(dataset.y[train], dataset.subject_ids[train], fold_count, rng)
        return [Split(train[fold.train], train[fold.test]) for fold in folds]
    blocks = np.array_split(np.arange(len(others)), fold_count)
    test_sets = (np.sort(np.concatenate([others[other].test for other in block])) for block in blocks)
    return [Split(np.setdiff1d(train, test), test) for test in test_sets]


def _split_by_study(dataset: Dataset) -> dict[str, Split]:
    splits = split_leave_one_group_out(dataset.study)
    splits.pop("", None)
    if len(splits) < 2:
        raise InputError(
            f"`scheme='study'` requires at least 2 studies; {dataset.cohort.name!r} has {len(splits)}. "
            "Set `study` to the column of study names, or combine cohorts with bvkit merge."
        )
    # A subject enrolled in two studies is removed from training when either study is the test set.
    return {
        study: Split(train[~np.isin(dataset.subject_ids[train], dataset.subject_ids[test])], test)
        for study, (train, test) in splits.items()
    }


def _split_randomly(dataset: Dataset, settings: CompareSettings) -> list[list[Split]]:
    """Return the splits of each repeat."""
    strata = _assign_strata(dataset)
    repeats = []
    for repeat in range(settings.repeat_count):
        rng = create_generator(settings.seed, "compare", "split", repeat)
        if settings.resolved_scheme == "holdout":
            # `split_holdout` sorts subjects by the mean of this key: by stratum, then by positive rate.
            sort_key = dataset.y + 2.0 * strata
            repeats.append([split_holdout(sort_key, dataset.subject_ids, settings.test_fraction, rng)])
        else:
            repeats.append(_split_stratified_folds(dataset, strata, settings.test_folds, rng))
    return repeats


def _assign_strata(dataset: Dataset) -> np.ndarray:
    """Give each row the population index of its subject's first row, or 0 for too small a population."""
    strata = np.zeros(dataset.y.size, dtype=np.intp)
    for index, (population, rows) in enumerate(dataset.get_population_rows().items()):
        if population != TOTAL and not dataset.check_sample_size(rows):
            strata[rows] = index
    _, first_rows, subject_indices = np.unique(dataset.subject_ids, return_index=True, return_inverse=True)
    return strata[first_rows][subject_indices]


def _split_stratified_folds(
    dataset: Dataset, strata: np.ndarray, fold_count: int, rng: np.random.Generator
) -> list[Split]:
    fold_ids = np.empty(strata.size, dtype=np.intp)
    offset = 0  # The round-robin assignment continues across strata, which balances the fold sizes.
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        subject_ids = dataset.subject_ids[rows]
        for index, split in enumerate(split_k_fold(dataset.y[rows], subject_ids, fold_count, rng)):
            fold_ids[rows[split.test]] = (offset + index) % fold_count
        offset += np.unique(subject_ids).size
    return list(split_leave_one_group_out(fold_ids).values())
