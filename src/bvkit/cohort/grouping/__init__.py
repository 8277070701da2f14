"""Group the samples that must stay on one side of every split: a subject's samples, and duplicates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping.components import merge_partitions
from bvkit.cohort.grouping.duplicates import find_duplicates
from bvkit.cohort.grouping.profiles import build_profiles
from bvkit.cohort.grouping.subjects import infer_subjects


def group_samples(cohort: Cohort) -> Cohort:
    """Infer `subject` if it is None, and set `duplicate_ids`. A grouped cohort is returned unchanged."""
    if cohort.duplicate_ids is not None:
        return cohort
    notes, profiles = [], build_profiles(cohort.table)
    if cohort.subject is None and (inferred := infer_subjects(cohort, profiles)):
        cohort = replace(cohort, subject=inferred.subject_ids, is_subject_inferred=True)
        notes.append(
            f"Subjects were inferred from {inferred.source}: {len(cohort.table.sample_ids):,} samples from "
            f"{len(set(inferred.subject_ids)):,} subjects, such as {_format_example(cohort)}. A subject's "
            "samples stay on one side of every split. If that is wrong, set `subject` or `independent=True`."
        )
    subject_codes = _encode_subjects(cohort)
    duplicate_ids = find_duplicates(cohort.table, profiles, subject_codes)
    cohort = replace(cohort, duplicate_ids=duplicate_ids)
    # Duplicates within one subject do not change the groups.
    group_ids = merge_partitions(subject_codes, duplicate_ids)
    if group_ids.max() < subject_codes.max():
        rows = _get_linking_rows(cohort, subject_codes)
        first, second = (cohort.table.sample_ids[row] for row in rows[:2])
        notes.append(
            f"{rows.size:,} samples are duplicates or near-duplicates of another sample, such as {first!r} "
            f"and {second!r}. They stay on one side of every split, and count as one subject in estimates: "
            f"{group_ids.max() + 1:,} in all. To treat them as independent, set `independent=True`."
        )
    return replace(cohort, notes=(*cohort.notes, *notes))


def get_group_ids(cohort: Cohort) -> np.ndarray:
    """Return each sample's group for splitting and resampling, as consecutive integers from 0."""
    cohort = group_samples(cohort)
    assert cohort.duplicate_ids is not None
    return merge_partitions(_encode_subjects(cohort), cohort.duplicate_ids)


def _encode_subjects(cohort: Cohort) -> np.ndarray:
    if cohort.subject is None:
        return np.arange(len(cohort.table.sample_ids))
    codes, names = pd.factorize(cohort.subject)  # Hashing first leaves fewer strings to sort.
    return np.argsort(sorted(range(names.size), key=names.tolist().__getitem__))[codes]


def _get_linking_rows(cohort: Cohort, subject_codes: np.ndarray) -> np.ndarray:
    """Return the rows that have a duplicate in another subject, with duplicates adjacent."""
    duplicate_ids = np.asarray(cohort.duplicate_ids)
    ids, subject_counts = np.unique(np.unique([duplicate_ids, subject_codes], axis=1)[0], return_counts=True)
    rows = np.flatnonzero(np.isin(duplicate_ids, ids[subject_counts > 1]))
    return rows[np.argsort(duplicate_ids[rows], kind="stable")]


def _format_example(cohort: Cohort) -> str:
    codes = _encode_subjects(cohort)
    first_row = np.argmax(np.bincount(codes)[codes] > 1)
    first, second = np.flatnonzero(codes == codes[first_row])[:2]
    return f"{cohort.table.sample_ids[first]!r} with {cohort.table.sample_ids[second]!r}"
