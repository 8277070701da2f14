"""Merge cohorts at their lowest shared taxonomic level (Celeste et al. 2026)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.cohort.cells import fold_text, to_text
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.feature_taxa import build_aggregation_matrix, build_display_names, parse_table_taxa
from bvkit.cohort.genus_totals import find_genus_totals, rename_remainders, to_disjoint_table
from bvkit.cohort.merge_samples import merge_samples
from bvkit.cohort.shared_taxa import TaxonProfile, map_to_shared_taxa
from bvkit.cohort.table import AbundanceTable
from bvkit.core.errors import InputError, format_names

MAPPING_COLUMNS = ("cohort", "feature", "merged")
_MAX_UNRECOGNISED_FRACTION = 0.5


@dataclass(frozen=True, eq=False)
class MergeResult:
    """The merged cohort and the mapping from input features to merged features."""

    cohort: Cohort
    mapping: pd.DataFrame
    """One row per cohort and feature: `MAPPING_COLUMNS`, then `name`, `mean_share` and `suspected`."""


def merge_cohorts(
    cohorts: Sequence[Cohort], mapping: pd.DataFrame | None = None, *, match_suspected: bool = True
) -> MergeResult:
    """Concatenate the cohorts' samples over shared taxa, preserving each sample's total and unit.

    Each feature maps to the lowest containing group that every cohort measures. A `mapping` with the
    `MAPPING_COLUMNS` overrides that rule and must list every feature. `match_suspected=False` ignores
    suspected identities, such as BVAB2 for Ruminococcaceae_3. A qPCR genus total is first reduced by its
    species.
    """
    if len(cohorts) < 2:
        raise InputError(
            f"Merging requires at least two cohorts; got {len(cohorts)}. To collapse one table, use `rank`."
        )
    names = _build_unique_names(cohorts)
    notes = [
        f"The genus totals of {name} were reduced by their species, so that each copy is counted once."
        for name, cohort in zip(names, cohorts, strict=True)
        if find_genus_totals(cohort.table)
    ]
    cohorts = [
        replace(cohort, table=to_disjoint_table(cohort.table))
        for cohort in map(_drop_unmeasured_samples, cohorts)
    ]
    profiles = [
        TaxonProfile(
            parse_table_taxa(cohort.table), np.asarray(cohort.table.to_relative_abundance().mean(axis=0))
        )
        for cohort in cohorts
    ]
    if mapping is None:
        for cohort, profile in zip(cohorts, profiles, strict=True):
            _validate_recognised_fraction(cohort, profile)
        targets = map_to_shared_taxa(profiles, match_suspected)
    else:
        target_by_feature = _parse_mapping(mapping)
        targets = [
            _look_up_targets(name, cohort, target_by_feature)
            for name, cohort in zip(names, cohorts, strict=True)
        ]
    if any(cohort.table.unit == "copies" or cohort.table.plate_quality for cohort in cohorts):
        targets = _rename_remainder_targets(targets)
    rows = pd.concat(
        map(_build_mapping_rows, names, cohorts, profiles, targets, strict=True), ignore_index=True
    )
    total_abundance = rows.groupby("merged")["mean_share"].sum()
    features = tuple(
        name for _, name in sorted(zip(-total_abundance.round(12), total_abundance.index, strict=True))
    )
    table = _stack_tables([cohort.table for cohort in cohorts], targets, features)
    merged = merge_samples(cohorts, names, table)
    return MergeResult(replace(merged, notes=(*merged.notes, *notes)), rows)


def _rename_remainder_targets(targets: list[list[str]]) -> list[list[str]]:
    """Rename a genus beside its species, which reading the merged table as qPCR data would subtract again."""
    names = list(dict.fromkeys(chain.from_iterable(targets)))
    new_names = dict(zip(names, rename_remainders(names), strict=True))
    return [[new_names[target] for target in table_targets] for table_targets in targets]


def _drop_unmeasured_samples(cohort: Cohort) -> Cohort:
    """Drop the samples with an unmeasured target, which a merged table would show as a non-detect."""
    is_unmeasured = cohort.table.has_unmeasured_target
    if not is_unmeasured.any():
        return cohort
    if is_unmeasured.all():
        raise InputError(
            f"Every sample of {cohort.name} has an unmeasured target. Exclude such targets with `not_taxon`."
        )
    return cohort.take(np.flatnonzero(~is_unmeasured))


def _build_unique_names(cohorts: Sequence[Cohort]) -> list[str]:
    name_counts = Counter(cohort.name for cohort in cohorts)
    return [
        cohort.name if name_counts[cohort.name] == 1 else f"{cohort.name} ({number})"
        for number, cohort in enumerate(cohorts, 1)
    ]


def _validate_recognised_fraction(cohort: Cohort, profile: TaxonProfile) -> None:
    """Reject a cohort dominated by unrecognised features: IDs such as ASV1 are specific to one study."""
    is_unrecognised = np.array([not taxon.recognised for taxon in profile.taxa])
    abundance = profile.mean_abundance
    if abundance[is_unrecognised].sum() > _MAX_UNRECOGNISED_FRACTION * abundance.sum():
        examples = format_names(np.array(cohort.table.features, dtype=object)[is_unrecognised], 3)
        raise InputError(
            f"Merging requires recognised taxa, but over {_MAX_UNRECOGNISED_FRACTION:.0%} of the abundance "
            f"in {cohort.name} is in unrecognised features ({examples}). Pass its taxonomy table as "
            "`taxonomy`, or a feature mapping as `mapping`."
        )


def _parse_mapping(mapping: pd.DataFrame) -> dict[tuple[str, str], str]:
    columns = {fold_text(str(column)): column for column in mapping.columns}
    if missing := [column for column in MAPPING_COLUMNS if column not in columns]:
        raise InputError(
            f"The mapping has no column {format_names(missing)}; it requires "
            f"{format_names(MAPPING_COLUMNS)}. Start from the mapping file that a merge writes."
        )
    target_by_feature: dict[tuple[str, str], str] = {}
    spellings: dict[str, str] = {}
    for cells in zip(*(mapping[columns[column]] for column in MAPPING_COLUMNS), strict=True):
        cohort, feature, target = map(to_text, cells)
        if feature and not target:
            raise InputError(
                f"The mapping has an empty 'merged' cell for {feature!r} of {cohort}. Every feature requires "
                "a target, to preserve sample totals: use 'Unassigned' for features that you do not need."
            )
        target = spellings.setdefault(fold_text(target), target)
        previous_target = target_by_feature.setdefault((fold_text(cohort), feature), target)
        if previous_target != target:
            raise InputError(
                f"The mapping assigns {feature!r} of {cohort} to both "
                f"{previous_target!r} and {target!r}. Keep one of the rows."
            )
    return target_by_feature


def _look_up_targets(name: str, cohort: Cohort, target_by_feature: dict[tuple[str, str], str]) -> list[str]:
    keys = [(fold_text(name), feature.strip()) for feature in cohort.table.features]
    if missing := [key[1] for key in keys if key not in target_by_feature]:
        raise InputError(
            f"The mapping has no row with cohort {name!r} for {format_names(missing)}. Add the rows, or "
            "merge these cohorts without a mapping and edit the generated mapping file."
        )
    return [target_by_feature[key] for key in keys]


def _build_mapping_rows(name: str, cohort: Cohort, profile: TaxonProfile, targets: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "cohort": name,
            "feature": cohort.table.features,
            "merged": targets,
            "name": build_display_names(cohort.table, profile.taxa),
            "mean_share": profile.mean_abundance,
            "suspected": [taxon.suspected for taxon in profile.taxa],
        }
    )


def _stack_tables(
    tables: list[AbundanceTable], targets: list[list[str]], features: tuple[str, ...]
) -> AbundanceTable:
    aggregated = [
        table.values @ build_aggregation_matrix(table_targets, features)
        for table, table_targets in zip(tables, targets, strict=True)
    ]
    values = sparse.csr_array(sparse.vstack(aggregated))
    values.sort_indices()
    unit = tables[0].unit if len({table.unit for table in tables}) == 1 else "other"
    depth = np.concatenate([table.depth for table in tables])
    depth_equals_total = unit == "counts" and all(table.reads is None for table in tables)
    sample_ids = tuple(sample for table in tables for sample in table.sample_ids)
    return AbundanceTable(
        values,
        sample_ids,
        features,
        unit,
        reads=None if depth_equals_total or np.isnan(depth).all() else depth,
    )
