"""Classify the variables as taxa or metadata by their names and by the kind of their cells."""

from collections import Counter

import numpy as np
from scipy import sparse

from bvkit.cohort.cells import is_missing, parse_numbers
from bvkit.core.errors import InputError, format_names
from bvkit.core.settings.input import InputOptions
from bvkit.io.grid import get_entry_rows
from bvkit.io.layout import headers
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.oriented_grid import OrientedGrid
from bvkit.io.layout.unknown_variables import compute_series_sizes
from bvkit.io.qpcr import LOGARITHMIC_UNITS


def classify_variables_by_name(
    table: OrientedGrid, hints: Hints, explicit_roles: dict[str, headers.Role]
) -> np.ndarray:
    """Return the role of each variable: "taxon", "metadata" or "unknown"."""
    names, metadata_columns = table.variables, set(hints.metadata.columns)
    is_feature_id = headers.detect_feature_ids(names).tolist()
    roles = np.array(
        [
            explicit_roles.get(name) or ("taxon" if is_id else hints.classify_name(name))
            for name, is_id in zip(names, is_feature_id, strict=True)
        ],
        dtype=object,
    )
    unknown = np.flatnonzero(roles == "unknown")
    roles[[index for index in unknown if names[index] in metadata_columns]] = "metadata"
    if not table.taxa_in_rows and table.id_column is not None:
        roles[table.id_column] = "metadata"
    if not (table.taxa_in_rows or names[0]):  # Row numbers.
        roles[0] = "metadata"
    _apply_header_units(table, roles, set(explicit_roles), hints.options)
    return roles


def _apply_header_units(
    table: OrientedGrid, roles: np.ndarray, explicit_names: set[str], options: InputOptions
) -> None:
    """Update `roles` in place: a variable whose header states another unit than the table's is metadata."""
    names = table.variables
    units = {
        index: unit
        for index, unit in headers.find_header_units(names).items()
        if roles[index] != "metadata" and (names[index] not in explicit_names or unit == options.unit)
    }
    if not units:
        return
    table_unit, count = Counter(units.values()).most_common(1)[0]
    plain_taxon_count = (roles == "taxon").sum() - (roles[list(units)] == "taxon").sum()
    is_declared = options.unit in LOGARITHMIC_UNITS and options.unit in units.values()
    selected_unit = options.unit if is_declared else table_unit if count > plain_taxon_count else None
    roles[[index for index, unit in units.items() if unit != selected_unit]] = "metadata"
    selected = [names[index] for index, unit in units.items() if unit == selected_unit]
    validate_header_unit(selected, selected_unit, options, table.grid.source)


def validate_header_unit(names: list[str], unit: str | None, options: InputOptions, source: str) -> None:
    """Raise InputError if the headers `names` state a logarithmic `unit` that `options` does not declare."""
    remedies = {
        "ct": ("cycle thresholds (Ct)", "Specify `unit='ct'` to convert them to relative copies"),
        "log10-copies": ("logarithms", "Specify `unit='log10-copies'` if they are log10 copies"),
        "log": ("logarithms", "Convert them to copies, counts or relative abundances"),
    }
    if unit in remedies and unit != options.unit:
        content, remedy = remedies[unit]
        raise InputError(f"{source} contains {content}: {format_names(names, 3)}. {remedy}.")


def detect_score_variables(values: sparse.csr_array, is_taxon: np.ndarray) -> np.ndarray:
    """Mask the taxon-named variables that are small integers where the other taxa already sum to 1.

    Such a variable is a test result or a microscopy score under an organism's name.
    """
    is_large = (values.data >= 1) & is_taxon.take(values.indices)
    is_score = np.zeros_like(is_taxon)
    if not 0 < values.data[is_large].max(initial=0) <= 10 or (values.data[is_large] % 1).any():
        return is_score
    is_score[values.indices[is_large]] = True
    is_score[values.indices[(values.data > 0) & (values.data < 1)]] = False
    other_totals = np.nan_to_num(values[:, np.flatnonzero(is_taxon & ~is_score)].sum(axis=1))
    rows = get_entry_rows(values, np.flatnonzero(is_large))
    is_score[values.indices[is_large][np.abs(other_totals[rows] - 1) > 0.1]] = False
    return is_score


def update_roles_by_content(
    table: OrientedGrid, roles: np.ndarray, values: sparse.csr_array, lineages: list[str] | None
) -> None:
    """Update `roles` in place: variables with a lineage are taxa, and text or empty ones are metadata."""
    if lineages and (roles == "unknown").any():
        has_lineage = np.array([len(lineage) > 3 and lineage[0].isalpha() for lineage in lineages])
        roles[(has_lineage | (compute_series_sizes(table.variables) > 1)) & (roles == "unknown")] = "taxon"
    sample_count = values.shape[0]
    nan_counts = np.bincount(values.indices[np.isnan(values.data)], minlength=roles.size)
    is_all_nan = nan_counts == sample_count
    is_candidate = (roles == "unknown") & (2 * nan_counts > sample_count) | (roles == "taxon") & is_all_nan
    candidates = np.flatnonzero(is_candidate).tolist()
    for index, cells in zip(candidates, table.get_variable_texts(candidates), strict=True):
        distinct = {cell for cell in set(cells) if not is_missing(cell)}
        if roles[index] == "unknown":
            if is_all_nan[index] or 2 * np.isnan(parse_numbers(distinct)).sum() > len(distinct):
                roles[index] = "metadata"
        elif not table.taxa_in_rows and sample_count > 2 and 0 < len(distinct) <= 3:
            roles[index] = "metadata"  # A categorical result under a taxon's name, such as yes or no.
