"""Apply `InputOptions` to a parsed table: select samples, then assign labels, subjects and groups."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from bvkit.cohort.cells import (
    find_column,
    fold_text,
    is_missing,
    normalize_value,
    to_alphanumeric,
)
from bvkit.cohort.cohort import Cohort, Origin
from bvkit.cohort.covariates import add_covariates, raise_if_label_leak
from bvkit.cohort.grouping import group_samples
from bvkit.cohort.grouping.subjects import infer_subjects
from bvkit.cohort.label_parser import parse_labels
from bvkit.cohort.labels import MISSING, find_merged_label
from bvkit.cohort.outcome_inference import infer_outcome
from bvkit.core.errors import InputError, format_names
from bvkit.core.outcome import BV, normalize_outcome
from bvkit.core.settings.input import InputOptions
from bvkit.io.filters import evaluate_conditions
from bvkit.io.layout.headers import SUBJECT_HEADER
from bvkit.io.metadata_join import JoinedMetadata
from bvkit.io.parsed_table import ParsedTable
from bvkit.io.units import extract_read_counts


def assemble_cohort(
    name: str,
    parsed: ParsedTable,
    joined: JoinedMetadata | None,
    options: InputOptions,
    metadata_source: str,
    *,
    keep_empty: bool = False,
) -> Cohort:
    """Build the cohort. `keep_empty` retains empty samples and those without metadata, for prediction."""
    metadata = _merge_metadata(parsed, joined)
    origin = Origin(parsed.format, parsed.orientation, parsed.non_taxon_fields)
    notes = parsed.notes + (joined.notes if joined else ())
    table = parsed.table
    if table.unit not in ("counts", "copies"):
        table = replace(table, reads=extract_read_counts(metadata))
    outcome = normalize_outcome(options.outcome or "") or BV
    cohort = Cohort(name, table, metadata, notes=notes, origin=origin, outcome=outcome)
    if joined:
        cohort = _record_exclusion(cohort, joined.unmatched_ids, "only in the metadata")
        # The output of `select` lists only the samples to stain.
        if not keep_empty and "sampling_probability" not in joined.metadata:
            cohort = _filter_samples(cohort, joined.is_matched, "not in the metadata")
    if options.where:
        is_selected = evaluate_conditions(cohort.metadata, options.where, metadata_source)
        cohort = _filter_samples(cohort, is_selected, "excluded by --where", "filtered by `where`")
    if options.min_depth:
        cohort = _filter_by_depth(cohort, options.min_depth)
    cohort = _assign_labels(cohort, metadata, options, metadata_source)
    if not keep_empty:
        cohort = _mask_empty_samples(cohort)
    cohort = _assign_groups(cohort, options, metadata_source)
    # `predict` needs no grouping, and the other commands group an ungrouped cohort themselves.
    return cohort if keep_empty and cohort.labels is None else group_samples(cohort)


def _merge_metadata(parsed: ParsedTable, joined: JoinedMetadata | None) -> pd.DataFrame:
    """Merge embedded metadata with the metadata file's columns, which take precedence."""
    columns = {name: values.to_numpy() for name, values in parsed.metadata.items()}
    if joined:
        columns |= {name: values.to_numpy() for name, values in joined.metadata.items()}
    return pd.DataFrame(columns, index=pd.Index(parsed.table.sample_ids, dtype=object), dtype=object)


def _add_note(cohort: Cohort, note: str) -> Cohort:
    return replace(cohort, notes=(*cohort.notes, note))


def _get_sample_ids(cohort: Cohort, mask: np.ndarray) -> tuple[str, ...]:
    return tuple(cohort.table.sample_ids[row] for row in np.flatnonzero(mask))


def _record_exclusion(
    cohort: Cohort, sample_ids: tuple[str, ...], reason: str, description: str | None = None
) -> Cohort:
    """Record excluded samples. `reason` is a value in output tables; `description` replaces it in notes."""
    if not sample_ids:
        return cohort
    origin = replace(cohort.origin, excluded_samples=cohort.origin.excluded_samples | {reason: sample_ids})
    count = "1 sample is" if len(sample_ids) == 1 else f"{len(sample_ids):,} samples are"
    note = f"{count} excluded ({description or reason}): {format_names(sample_ids)}."
    return _add_note(replace(cohort, origin=origin), note)


def _filter_samples(
    cohort: Cohort, is_selected: np.ndarray, reason: str, description: str | None = None
) -> Cohort:
    if is_selected.all():
        return cohort
    if not is_selected.any():
        raise InputError(
            f"No sample of {cohort.name} remains: all are {description or reason}. Relax that condition."
        )
    excluded_ids = _get_sample_ids(cohort, ~is_selected)
    return _record_exclusion(cohort.take(np.flatnonzero(is_selected)), excluded_ids, reason, description)


def _filter_by_depth(cohort: Cohort, min_depth: int) -> Cohort:
    depth = cohort.table.depth
    if min_depth > 1 and np.isnan(depth).all():
        raise InputError(
            f"`min_depth` requires read counts, but {cohort.name} has neither counts nor a column of read "
            "totals. Add a column named total_reads, or omit `min_depth`."
        )
    if min_depth > 1 and (unknown_count := int(np.isnan(depth).sum())):
        cohort = _add_note(cohort, f"Samples kept although their depth is unknown: {unknown_count:,}.")
    is_selected = ~(depth < min_depth) & (cohort.table.totals > 0)
    return _filter_samples(
        cohort, is_selected, f"under --min-depth {min_depth}", f"below `min_depth={min_depth}`"
    )


def _assign_labels(
    cohort: Cohort, unfiltered_metadata: pd.DataFrame, options: InputOptions, source: str
) -> Cohort:
    columns = list(cohort.metadata.columns)
    name = find_merged_label(columns) if options.label is None else options.label
    if name is None:
        if options.positive is not None or options.drop_intermediate:
            raise InputError("`positive` and `drop_intermediate` require `label`, the column they refer to.")
        return cohort
    column = find_column(name, columns, "`label`", source)
    cells, sample_ids = cohort.metadata[column].tolist(), cohort.table.sample_ids
    unfiltered_cells = unfiltered_metadata[column].tolist()
    labels = parse_labels(cells, column, sample_ids, source, options, unfiltered_cells)
    cohort = replace(cohort, labels=labels, outcome=infer_outcome(column, unfiltered_cells, options))
    note = f"Column {column!r} is read as {labels.definition}."
    if labels.kind == "binary":
        note += f" The outcome is {cohort.outcome!r}" + (
            "." if options.outcome else "; `outcome` sets another."
        )
    cohort = _add_note(cohort, note)
    if unlabelled_ids := _get_sample_ids(cohort, labels.y == MISSING):
        note = f"Samples without a label: {len(unlabelled_ids):,} ({format_names(unlabelled_ids)})."
        cohort = _add_note(cohort, note)
    return cohort


def _mask_empty_samples(cohort: Cohort) -> Cohort:
    """Name the all-zero samples in a note, and remove their labels so that no model is fitted to them."""
    is_empty = cohort.table.totals == 0
    if is_empty.all():
        raise InputError(f"Every abundance in {cohort.name} is zero. Check that it is the intended table.")
    if not is_empty.any():
        return cohort
    if (labels := cohort.labels) is not None:
        y, category = (np.where(is_empty, MISSING, codes) for codes in (labels.y, labels.category))
        score = np.where(is_empty, np.nan, labels.score)
        cohort = replace(cohort, labels=replace(labels, y=y, score=score, category=category))
    note = (
        f"Empty samples, whose abundances are all zero: {is_empty.sum():,} "
        f"({format_names(_get_sample_ids(cohort, is_empty))}). They get no call, and count as unlabelled."
    )
    return _add_note(cohort, note)


def _assign_groups(cohort: Cohort, options: InputOptions, source: str) -> Cohort:
    """Assign each sample's subject, population, study and covariates."""
    columns = list(cohort.metadata.columns)

    def resolve_column(parameter: str, name: str | None, default: str | None) -> str | None:
        return default if name is None else find_column(name, columns, f"`{parameter}`", source)

    is_merged = find_merged_label(columns) is not None and "population" in columns
    default_study = next((column for column in columns if fold_text(column) == "study"), None)
    population = resolve_column("population", options.population, "population" if is_merged else None)
    study = resolve_column("study", options.study, default_study)
    default_subject = None if options.independent else _detect_subject_column(cohort.metadata)
    subject = resolve_column("subject", options.subject, default_subject)
    cohort = replace(cohort, population=_parse_groups(cohort, population), study=_parse_groups(cohort, study))
    roles = {
        "label": None if cohort.labels is None else cohort.labels.column,
        "subject": subject,
        "population": population,
        "study": study,
        "time": resolve_column("time", options.time, None),
        "group": resolve_column("group", options.group, None),
    }
    cohort = replace(cohort, named_columns={role: column for role, column in roles.items() if column})
    cohort = replace(cohort, group=_parse_groups(cohort, roles["group"]))
    if options.independent:
        sample_ids = np.array(cohort.table.sample_ids, dtype=object)
        cohort = replace(cohort, subject=sample_ids, duplicate_ids=np.arange(sample_ids.size))
        cohort = _add_note(cohort, "Every sample is treated as a different subject (`independent=True`).")
    elif subject:
        # A detected column without repeats may identify the samples, whose subjects are evident elsewhere.
        is_unique = options.subject is None and cohort.metadata[subject].is_unique
        if not (is_unique and infer_subjects(cohort)):
            cohort = _assign_subjects(cohort, subject)
    for name in options.covariate:
        column = find_column(name, columns, "`covariate`", source)
        if column in (population, subject):
            raise InputError(
                f"Column {column!r} of {source} cannot be a covariate: populations and subjects are used to "
                "split and audit results, not as predictors. Remove it from `covariate`."
            )
        raise_if_label_leak(cohort, column)
    return add_covariates(cohort, options.covariate)


def _detect_subject_column(metadata: pd.DataFrame) -> str | None:
    """Find a column with a subject ID header. Ignoring it would leak subjects across splits."""
    columns = [
        str(column)
        for column in metadata.columns
        if SUBJECT_HEADER.fullmatch(to_alphanumeric(column)) and metadata[column].nunique() > 2
    ]
    return min(columns, key=lambda column: metadata[column].is_unique, default=None)


def _parse_groups(
    cohort: Cohort, column: str | None, normalize: Callable[[str], str] = normalize_value
) -> np.ndarray | None:
    """Map each cell of `column` to the most frequent spelling of its value, or to "" if missing."""
    if column is None:
        return None
    cells = cohort.metadata[column].tolist()
    spellings: dict[str, str] = {}
    group_names = {
        cell: "" if is_missing(cell) else spellings.setdefault(normalize(cell), cell)
        for cell, _ in Counter(cells).most_common()
    }
    groups = np.array([group_names[cell] for cell in cells], dtype=object)
    return groups if any(group_names.values()) else None


def _assign_subjects(cohort: Cohort, column: str) -> Cohort:
    subject_ids = _parse_groups(cohort, column, fold_text)
    if subject_ids is None:
        note = f"Column {column!r} is empty, so each sample is treated as a separate subject."
        return _add_note(cohort, note)
    missing_rows = np.flatnonzero(subject_ids == "")
    # These generated IDs are values in output tables.
    subject_ids[missing_rows] = [f"(woman of {cohort.table.sample_ids[row]})" for row in missing_rows]
    note = f"Column {column!r} identifies the subjects; a subject's samples stay on one side of every split."
    if missing_rows.size:
        note += f" Samples without a subject ID, treated as separate subjects: {missing_rows.size:,}."
    return _add_note(replace(cohort, subject=subject_ids), note)
