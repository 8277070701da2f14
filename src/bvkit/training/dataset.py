"""The labelled samples of a cohort as arrays for training."""

from dataclasses import dataclass, replace

import numpy as np

from bvkit.cohort.cohort import Cohort
from bvkit.cohort.feature_taxa import collapse_to_rank, remove_host_features
from bvkit.cohort.genus_totals import build_disjoint_names, to_disjoint_table
from bvkit.cohort.grouping import get_group_ids, group_samples
from bvkit.cohort.labels import MISSING
from bvkit.core.errors import InputError, format_names
from bvkit.core.outcome import BV
from bvkit.core.settings.base import FitSettings
from bvkit.model.preprocess import Preprocess

TOTAL = "Total"
MIN_SUBJECTS_PER_CLASS = 8
"""Minimum number of subjects in each class for an estimate to be reported."""
MAX_CELL_COUNT = 250_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled samples in rows; taxa, then covariates, in columns."""

    X: np.ndarray
    """Untransformed relative abundances, then covariates with NaN for missing values."""
    y: np.ndarray
    """int8: 1 for a positive label, else 0."""
    subject_ids: np.ndarray
    """Integer subject ID of each sample. Subjects that share a duplicate sample have the same ID."""
    population: np.ndarray
    """Population name of each sample; empty if unknown."""
    study: np.ndarray
    """Study name of each sample; empty if unknown."""
    features: tuple[str, ...]
    """Feature names as in the input, for tables."""
    display_names: tuple[str, ...]
    """Unique short feature names, for prose and figures."""
    is_taxon: np.ndarray
    cohort: Cohort
    """The same samples and taxa, for their IDs, lineages, depth and metadata. Genus totals are as read."""

    @classmethod
    def from_cohort(cls, cohort: Cohort, settings: FitSettings) -> Dataset:
        """Extract the non-empty, fully measured, labelled samples without host reads, at `settings.rank`."""
        if cohort.labels is None:
            raise InputError(f"{cohort.name} has no labels. Set `label` to the column that contains them.")
        bacterial_table = remove_host_features(cohort.table)
        is_labelled = (cohort.labels.y != MISSING) & (bacterial_table.totals > 0)
        is_unmeasured = is_labelled & cohort.table.has_unmeasured_target
        is_labelled &= ~is_unmeasured
        y = cohort.labels.y[is_labelled]
        if is_unmeasured.any() and np.unique(y).size < 2:
            sample_ids = [cohort.table.sample_ids[row] for row in np.flatnonzero(is_unmeasured)]
            raise InputError(
                f"Training requires both classes, which {cohort.name} lacks without the samples that have an "
                f"unmeasured target ({format_names(sample_ids)}). Exclude that target with `not_taxon`."
            )
        if np.unique(y).size < 2:
            raise InputError(
                f"Training requires both classes; column {cohort.labels.column!r} of {cohort.name} has "
                f"{int(y.sum())} positive and {int((y == 0).sum())} negative samples. "
                "Check `label`, `positive` and `where`."
            )
        cohort = replace(group_samples(cohort), table=bacterial_table).take(np.flatnonzero(is_labelled))
        if settings.rank:
            cohort = replace(cohort, table=collapse_to_rank(to_disjoint_table(cohort.table), settings.rank))
        table, covariates = cohort.table, cohort.covariates
        taxon_count = len(table.features)
        if y.size * taxon_count > MAX_CELL_COUNT:
            raise InputError(
                f"Training is limited to {MAX_CELL_COUNT:,} cells; {cohort.name} has {y.size:,} "
                f"labelled samples and {taxon_count:,} features. "
                "Aggregate the features with `rank='species'` or `rank='genus'`."
            )
        X = to_disjoint_table(table).to_relative_abundance().toarray()
        empty_strings = np.full(y.size, "", dtype=object)
        return cls(
            X=np.column_stack([X, *covariates.values()]) if covariates else X,
            y=y,
            subject_ids=get_group_ids(cohort),
            population=empty_strings if cohort.population is None else cohort.population,
            study=empty_strings if cohort.study is None else cohort.study,
            features=(*table.features, *covariates),
            display_names=(*build_disjoint_names(table), *covariates),
            is_taxon=np.arange(taxon_count + len(covariates)) < taxon_count,
            cohort=cohort,
        )

    @property
    def outcome(self) -> str:
        """What a positive label means."""
        return self.cohort.outcome

    def get_population_rows(self) -> dict[str, np.ndarray]:
        """Return the row indices of `TOTAL` (all samples), then of each population."""
        names = sorted(set(self.population) - {""})
        rows = {
            f"{name} (population)" if name == TOTAL else name: np.flatnonzero(self.population == name)
            for name in names
        }
        return {TOTAL: np.arange(self.y.size), **rows}

    def check_sample_size(self, rows: np.ndarray | slice = slice(None)) -> str | None:
        """Return the reason why `rows` contain too few subjects for an estimate, or None."""
        return check_sample_size(self.y[rows], self.subject_ids[rows], self.outcome)

    def fit_preprocessing(self, train_rows: np.ndarray, settings: FitSettings) -> Preprocess:
        """Fit the prevalence filter and the transform on `train_rows`."""
        # Under CLR an all-zero taxon varies with the sample's geometric mean, so always filter it out.
        min_prevalence = max(
            settings.min_prevalence, 0.5 / len(train_rows) if settings.transform == "clr" else 0.0
        )
        return Preprocess.fit(self.X[train_rows], self.is_taxon, settings.transform, min_prevalence)


def count_subjects_by_class(y: np.ndarray, subject_ids: np.ndarray) -> tuple[int, int]:
    """Return the number of subjects with a positive sample and the number with a negative sample."""
    return np.unique(subject_ids[y == 1]).size, np.unique(subject_ids[y == 0]).size


def check_sample_size(y: np.ndarray, subject_ids: np.ndarray, outcome: str = BV) -> str | None:
    """Return a reason with the counts if a class has under `MIN_SUBJECTS_PER_CLASS` subjects, else None."""
    positive_count, negative_count = count_subjects_by_class(y, subject_ids)
    if min(positive_count, negative_count) >= MIN_SUBJECTS_PER_CLASS:
        return None
    noun = "subject" if positive_count == 1 else "subjects"
    return (
        f"too few to tell: {positive_count} {noun} with {outcome} and {negative_count} without; "
        f"each class requires at least {MIN_SUBJECTS_PER_CLASS}"
    )
