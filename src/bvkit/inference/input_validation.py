"""Table-level checks that a cohort is compatible with a model, as errors and warnings."""

import re

import numpy as np

from bvkit.cohort.cohort import Cohort
from bvkit.core.errors import InputError, format_names
from bvkit.inference.covariates import build_covariate_matrix
from bvkit.inference.matching import EXACT_MATCH_TYPES, Match, MatchType
from bvkit.inference.model_alignment import ModelAlignment
from bvkit.io.plates.reader import add_plate_quality
from bvkit.model.inputs import UNUSED
from bvkit.model.model import Model
from bvkit.taxonomy.lineage_parser import split_lineage
from bvkit.taxonomy.taxon import Taxon

_MIN_COHORT_SIZE = 20  # An unfiltered table of this many vaginal samples lists every common taxon.
_MAX_MISSING_WEIGHT_FRACTION = 0.6
_MIN_COMMON_ABUNDANCE = 0.005
_SEQUENTIAL_ID = re.compile(r"(?:asv|z?otu|sv|seq|denovo|feature|sp)[\W_]?\d+", re.IGNORECASE)
_MAX_SEQUENTIAL_ID_FRACTION = 0.25


def align_cohort(model: Model, cohort: Cohort, assay: bool | None = None) -> ModelAlignment:
    """Align `cohort` with `model`, or raise `InputError`. If `assay` is None, it is detected."""
    inputs, table = model.inputs, cohort.table
    covariates = build_covariate_matrix(model, cohort)
    if assay and inputs.basis != "targets":
        raise InputError(
            "`assay=True` requires a panel model, which uses only the ratios among its targets; "
            f"{model.name} requires whole-sample abundances. Set `model` to a file written by panel."
        )
    alignment = ModelAlignment(model, table, covariates, assay=bool(assay))
    if assay is None and _is_assay_table(alignment):
        alignment = ModelAlignment(model, table, covariates, assay=True)
    if alignment.assay and table.plate_quality is None and table.unit in ("counts", "other"):
        alignment = ModelAlignment(
            model, add_plate_quality(table, cohort.metadata, cohort.name), covariates, assay=True
        )
    if alignment.assay and (
        missing_names := [inputs.names[column] for column in find_missing_columns(alignment)]
    ):
        raise InputError(
            f"{cohort.name} has no target {format_names(missing_names)}, which {model.name} requires. An "
            "unmeasured target is not a non-detect: add it, with 0 or ND where it was not detected, or "
            "give its taxon in `targets` if it has another name. For a "
            "sequencing table that lists only the detected taxa, use `assay=False`."
        )
    unaligned_types = (
        {MatchType.UNNAMED, MatchType.NEW} if alignment.mapping.matcher.is_id_based else {MatchType.UNNAMED}
    )
    match_types = set(map(_get_effective_type, alignment.mapping.matches)) - {MatchType.NOT_BACTERIAL}
    if match_types and match_types <= unaligned_types:
        raise InputError(
            f"{cohort.name} cannot be aligned with {model.name}: {_describe_alignment_failure(alignment)}"
        )
    if inputs.basis == "reads" and np.isnan(table.depth).all():
        raise InputError(
            f"{model.name} requires read counts; {cohort.name} has {table.unit} values and no column of "
            "total reads. Provide the count table, or use another model."
        )
    return alignment


def validate_feature_ids(alignment: ModelAlignment, cohort_name: str) -> None:
    """Raise `InputError` if many reads match by run-specific IDs and the feature lists differ."""
    table, matches = alignment.table, alignment.mapping.matches
    id_indices = [
        index
        for index, (name, match) in enumerate(zip(table.features, matches, strict=True))
        if match.type is MatchType.SAME_ID and _SEQUENTIAL_ID.fullmatch(name)
    ]
    if not id_indices or set(table.features) == set(alignment.model.inputs.taxa):
        return
    if table.values[:, id_indices].sum() > _MAX_SEQUENTIAL_ID_FRACTION * table.values.sum():
        feature_ids = format_names((table.features[index] for index in id_indices), 3)
        raise InputError(
            f"{cohort_name} matches {alignment.model.name} by IDs ({feature_ids}) that each pipeline run "
            "assigns to different organisms, and its feature list differs from the training table's. Provide "
            "`taxonomy` for both training and prediction, or use `same_ids=True` if both tables come from "
            "one run."
        )


def validate_taxon_coverage(alignment: ModelAlignment, cohort_name: str) -> None:
    """Raise `InputError` if a cohort-sized table lacks most of the model's non-Lactobacillus taxa."""
    inputs = alignment.model.inputs
    weights = compute_column_weights(alignment) * ~find_lactobacillus_columns(alignment)
    missing_columns = find_missing_columns(alignment)
    # An unfiltered cohort can lack many of a training table's species, but not most of a model's guilds.
    is_conclusive = inputs.expects_unresolved or weights.argmax() in missing_columns
    is_filtered = (
        is_conclusive and weights[missing_columns].sum() > _MAX_MISSING_WEIGHT_FRACTION * weights.sum()
    )
    if is_filtered and len(alignment.table.sample_ids) >= _MIN_COHORT_SIZE:
        names = [
            inputs.names[column] for column in sorted(missing_columns, key=lambda column: -weights[column])
        ]
        raise InputError(
            f"{cohort_name} has no row or column for {format_names(names)}, which {alignment.model.name} "
            "requires. Taxa that were filtered out would cause false negatives. Provide the unfiltered "
            "table, including its zeros."
        )


def collect_alignment_warnings(alignment: ModelAlignment) -> list[str]:
    """Return table-level warnings about the alignment. They do not affect any sample's call."""
    warnings = []
    if alignment.mapping.relies_on_ids:
        warnings.append(
            "The model identifies its features by ID only. Each pipeline run assigns IDs such as ASV1 or "
            "Otu001 to different organisms, so these calls are valid only if this table uses the same IDs "
            "as the training table."
        )
    warnings += [
        f"The assay target {format_names([target])} is used as a proxy for the panel's "
        f"{format_names([name])}, which is not exactly the same taxon."
        for target, name in find_proxy_targets(alignment).items()
    ]
    if unlisted_columns := find_unlisted_columns(alignment):
        names = format_names(alignment.model.inputs.names[column] for column in unlisted_columns)
        warnings.append(
            f"The table has no feature for {names}, which the model uses and treats as absent. If they were "
            "filtered out, or are missing from the reference database, calls may be incorrect."
        )
    return warnings


def find_proxy_targets(alignment: ModelAlignment) -> dict[str, str]:
    """Map each assay target that is not exactly a panel's taxon to the input that it is used for."""
    return {
        target: alignment.model.inputs.names[match.column]
        for target, match in zip(alignment.table.features, alignment.mapping.matches, strict=True)
        if alignment.assay and match.column != UNUSED and match.type not in EXACT_MATCH_TYPES
    }


def find_unlisted_columns(alignment: ModelAlignment) -> list[int]:
    """Return the common input columns that may have been filtered out of the table, most abundant first."""
    # A small table without zeros lists only the detected taxa, so its unlisted taxa are true absences.
    sample_count, feature_count = alignment.table.values.shape
    has_zeros = alignment.table.values.count_nonzero() < sample_count * feature_count
    if sample_count < _MIN_COHORT_SIZE and not has_zeros:
        return []
    weights = compute_column_weights(alignment)
    if alignment.model.inputs.expects_unresolved:  # A guild that receives its family's reads is not missing.
        weights[[match.column for match in alignment.mapping.matches if match.column != UNUSED]] = 0
    return sorted(
        (column for column in find_missing_columns(alignment) if weights[column] >= _MIN_COMMON_ABUNDANCE),
        key=lambda column: -weights[column],
    )


def find_missing_columns(alignment: ModelAlignment) -> list[int]:
    """Return the input columns that no feature can contribute to.

    In a table with genus-level features, a family-level feature does not cover the family's genera.
    """
    inputs, mapping = alignment.model.inputs, alignment.mapping
    has_genera = any(taxon.genus for taxon in mapping.taxa)
    genus_columns = set(inputs.column[[bool(taxon.genus) for taxon in mapping.matcher.taxa]])
    matches = {
        _get_broadest_match(match) if taxon.genus or not has_genera else match
        for match, taxon in zip(mapping.matches, mapping.taxa, strict=True)
        if not has_genera
        or _is_single_organism(taxon)
        or (not match.candidates and match.column not in genus_columns)
    }
    covered_columns = {match.column for match in matches}
    covered_columns |= {candidate.column for match in matches for candidate in match.candidates}
    lactobacillus_columns = set(np.flatnonzero(find_lactobacillus_columns(alignment)).tolist())
    # A table lists either the Lactobacillus species or the genus, so any of these columns covers all.
    if inputs.expects_unresolved and covered_columns & lactobacillus_columns:
        covered_columns |= lactobacillus_columns
    return [column for column in range(len(inputs.names)) if column not in covered_columns]


def _is_single_organism(taxon: Taxon) -> bool:
    """Return whether the feature is a genus, a species, a bare ID or a numbered cluster with an identity."""
    return bool(taxon.genus or taxon.suspected or not taxon.path)


def _get_broadest_match(match: Match) -> Match:
    return match.fallback if match.fallback and match.fallback.candidates else match


def _get_effective_type(match: Match) -> MatchType:
    """Return the match's type, counting a name above `coarsest_rank` as unnamed even if the model has it."""
    return MatchType.UNNAMED if match.fallback and match.fallback.type is MatchType.UNNAMED else match.type


def compute_column_weights(alignment: ModelAlignment) -> np.ndarray:
    """Return each column's mean training abundance (1 if unknown), excluding taxa above genus rank."""
    inputs = alignment.model.inputs
    is_included = np.array([bool(taxon.genus) or not taxon.path for taxon in alignment.mapping.matcher.taxa])
    return np.minimum(inputs.sum_by_column(inputs.mean_abundance * is_included), 1)


def find_lactobacillus_columns(alignment: ModelAlignment) -> np.ndarray:
    inputs = alignment.model.inputs
    is_lactobacillus = ["Lactobacillus" in taxon.path for taxon in alignment.mapping.matcher.taxa]
    return np.isin(np.arange(len(inputs.names)), inputs.column[is_lactobacillus])


def _is_assay_table(alignment: ModelAlignment) -> bool:
    """Detect a table without lineages that has copies, or mostly the panel's targets in absolute values."""
    table, matches = alignment.table, alignment.mapping.matches
    if table.lineages or any(len(split_lineage(name)) > 1 for name in table.features):
        return False
    target_columns = {match.column for match in matches} - {UNUSED}
    is_panel = alignment.model.inputs.basis == "targets"
    has_mostly_targets = table.unit in ("counts", "other") and 2 * len(target_columns) >= len(matches)
    return is_panel and (table.unit == "copies" or has_mostly_targets)


def _describe_alignment_failure(alignment: ModelAlignment) -> str:
    features = format_names(alignment.table.features, 3)
    if alignment.mapping.matcher.is_id_based:
        return (
            f"the model has only feature IDs ({format_names(alignment.model.inputs.taxa, 3)}), and none "
            f"matches the table's features ({features}). Retrain the model with `taxonomy`."
        )
    if any(taxon.recognised for taxon in alignment.mapping.taxa):
        return f"its features ({features}) are classified at too high a rank. Provide genera or species."
    return f"none of its features ({features}) is a recognised taxon. If they are IDs, provide `taxonomy`."
