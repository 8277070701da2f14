"""Merge the per-sample fields of cohorts: sample IDs, subjects, studies, labels and metadata."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bvkit.cohort.cells import fold_text, to_alphanumeric
from bvkit.cohort.cohort import Cohort, Origin
from bvkit.cohort.labels import MISSING, Labels, format_merged_header
from bvkit.cohort.table import AbundanceTable
from bvkit.core.errors import InputError, format_names
from bvkit.core.outcome import is_same_outcome

_MIN_DUPLICATE_TAXON_COUNT = 3
"""Samples with fewer taxa can have equal abundances by chance."""


def merge_samples(cohorts: Sequence[Cohort], names: Sequence[str], table: AbundanceTable) -> Cohort:
    """Build the cohort for `table`, whose rows are the concatenated samples of `cohorts`."""
    outcome = _get_shared_outcome(cohorts)
    sample_counts = [len(cohort.table.sample_ids) for cohort in cohorts]
    cohort_names = np.repeat(np.array(names, dtype=object), sample_counts)
    notes = [f"{name}: {note}" for name, cohort in zip(names, cohorts, strict=True) for note in cohort.notes]
    notes.append(f"{len(cohorts)} cohorts were merged into {len(table.features):,} shared taxa.")
    sample_ids = np.array(table.sample_ids, dtype=object)
    study = _concatenate_text_columns([cohort.study for cohort in cohorts], sample_counts, cohort_names)
    subject = _concatenate_text_columns(
        [cohort.subject for cohort in cohorts], sample_counts, cohort_names + ":" + sample_ids
    )
    if len(set(map(fold_text, sample_ids))) < sample_ids.size:
        _raise_if_duplicate_samples(table, cohort_names)
        sample_ids = cohort_names + ":" + sample_ids
        notes.append("Some sample IDs occur in several cohorts, so each ID is prefixed with its cohort name.")
    if len(set(zip(study, map(fold_text, subject), strict=True))) > len(set(map(fold_text, subject))):
        subject = study + ":" + subject
        notes.append(
            "Some subject IDs occur in several studies. They are treated as different subjects and prefixed "
            "with the study name. If they are the same subjects, assign both cohorts one study with `study`."
        )
    population = _concatenate_text_columns(
        [cohort.population for cohort in cohorts], sample_counts, np.full(sample_ids.size, "", dtype=object)
    )
    shared_covariates = [
        name for name in cohorts[0].covariates if all(name in cohort.covariates for cohort in cohorts)
    ]
    return Cohort(
        name=" + ".join(names),
        table=replace(table, sample_ids=tuple(sample_ids)),
        metadata=_merge_metadata(cohorts, sample_ids),
        labels=_merge_labels(cohorts, sample_counts, outcome, notes),
        outcome=outcome,
        population=_unify_spellings(population) if any(population) else None,
        subject=subject if any(cohort.subject is not None for cohort in cohorts) else None,
        study=study,
        covariates={
            name: np.concatenate([cohort.covariates[name] for cohort in cohorts])
            for name in shared_covariates
        },
        notes=tuple(notes),
        checksums={path: digest for cohort in cohorts for path, digest in cohort.checksums.items()},
        simulated=any(cohort.simulated for cohort in cohorts),
        origin=Origin(format="merged cohorts"),
    )


def _concatenate_text_columns(
    columns: list[np.ndarray | None], sample_counts: list[int], fallback: np.ndarray
) -> np.ndarray:
    """Concatenate one text column per cohort, using `fallback` for absent columns and empty values."""
    parts = [
        np.full(sample_count, "") if part is None else part
        for part, sample_count in zip(columns, sample_counts, strict=True)
    ]
    texts = np.concatenate([np.asarray(part).astype(object) for part in parts])
    return np.where(texts == "", fallback, texts)


def _unify_spellings(texts: np.ndarray) -> np.ndarray:
    """Replace values that differ only in case or whitespace with their first spelling."""
    spellings: dict[str, str] = {}
    return np.array([spellings.setdefault(fold_text(text), text) for text in texts], dtype=object)


def _raise_if_duplicate_samples(table: AbundanceTable, cohort_names: np.ndarray) -> None:
    """Reject samples with equal IDs and abundances, which would leak from training into test sets."""
    abundance = table.to_relative_abundance()
    first_row_by_content: dict[tuple[str, bytes, bytes], int] = {}
    duplicates = []
    for row, sample in enumerate(table.sample_ids):
        entries = slice(*abundance.indptr[row : row + 2])
        content = (
            fold_text(sample),
            abundance.indices[entries].tobytes(),
            abundance.data[entries].round(9).tobytes(),
        )
        first = first_row_by_content.setdefault(content, row)
        if first != row and entries.stop - entries.start >= _MIN_DUPLICATE_TAXON_COUNT:
            duplicates.append((first, row))
    if duplicates:
        first, second = cohort_names[list(duplicates[0])]
        raise InputError(
            f"{first} and {second} contain duplicate samples, with equal IDs and abundances: "
            f"{format_names(table.sample_ids[row] for _, row in duplicates)}. Include each sample only once."
        )


def _get_shared_outcome(cohorts: Sequence[Cohort]) -> str:
    """Return the outcome of the labelled cohorts; raise `InputError` if they have several."""
    labelled = [cohort for cohort in cohorts if cohort.labels is not None] or cohorts[:1]
    if not all(is_same_outcome(cohort.outcome, labelled[0].outcome) for cohort in labelled):
        outcomes = "; ".join(f"{cohort.name}: {cohort.outcome!r}" for cohort in labelled)
        raise InputError(
            f"Cannot merge labels of different outcomes ({outcomes}). Select labels of one outcome with "
            "`label`, or, if they mean the same, give them one name with `outcome`."
        )
    return labelled[0].outcome


def _merge_labels(
    cohorts: Sequence[Cohort], sample_counts: list[int], outcome: str, notes: list[str]
) -> Labels | None:
    labels_by_cohort = {cohort.name: cohort.labels for cohort in cohorts if cohort.labels is not None}
    all_labels = [cohort.labels for cohort in cohorts if cohort.labels is not None]
    if not all_labels:
        return None
    kinds = {labels.kind for labels in all_labels}
    definitions = "; ".join(f"{name}: {labels.definition}" for name, labels in labels_by_cohort.items())
    if {"nugent", "amsel"} <= kinds:
        raise InputError(
            f"Cannot merge Nugent and Amsel labels ({definitions}): they are different diagnoses and often "
            "disagree. Select labels of one kind with `label`."
        )
    if len(kinds) > 1:
        notes.append(f"The cohorts' labels were combined into one binary label ({definitions}).")
    if unlabelled := [cohort.name for cohort in cohorts if cohort.labels is None]:
        notes.append(f"The samples of {format_names(unlabelled)} have no label.")

    def concatenate_field(field: str, missing: float) -> np.ndarray:
        parts = [
            getattr(cohort.labels, field, np.full(sample_count, missing))
            for cohort, sample_count in zip(cohorts, sample_counts, strict=True)
        ]
        return np.concatenate(parts).astype(getattr(all_labels[0], field).dtype)

    return Labels(
        column=format_merged_header(outcome),
        kind=all_labels[0].kind if len(kinds) == 1 else "binary",
        definition=all_labels[0].definition
        if len(kinds) == 1
        else "BV against no BV, as each cohort defined it",
        y=concatenate_field("y", MISSING),
        score=concatenate_field("score", np.nan),
        category=concatenate_field("category", MISSING),
    )


def _merge_metadata(cohorts: Sequence[Cohort], sample_ids: np.ndarray) -> pd.DataFrame:
    """Concatenate all metadata, unifying headers that differ only in case or punctuation."""
    spellings: dict[str, str] = {}
    frames = []
    for cohort in cohorts:
        headers = [str(header) for header in cohort.metadata.columns]
        header_counts = Counter(map(to_alphanumeric, headers))
        unified_headers = [
            spellings.setdefault(to_alphanumeric(header), header)
            if header_counts[to_alphanumeric(header)] == 1
            else header
            for header in headers
        ]
        frames.append(cohort.metadata.set_axis(unified_headers, axis=1))
    stacked = pd.concat(frames, ignore_index=True).astype(object).fillna("")
    return stacked.set_axis(pd.Index(sample_ids, name="sample_id"))
