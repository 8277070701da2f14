"""Read a wide table, with taxa in rows or in columns, into abundances, lineages and metadata."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.cohort.cells import to_alphanumeric
from bvkit.cohort.table import AbundanceTable
from bvkit.core.errors import InputError, format_names
from bvkit.io.grid import Grid, build_text_frame
from bvkit.io.layout.abundances import (
    fill_missing_abundances,
    resolve_notation,
    select_block,
    select_finite_block,
)
from bvkit.io.layout.feature_names import assign_feature_names
from bvkit.io.layout.headers import RANK_HEADER, READ_COUNT_HEADER, get_header_unit, strip_header_unit
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.invariants import (
    detect_excess_columns,
    validate_no_repeated_blocks,
    validate_single_header,
)
from bvkit.io.layout.nested_ranks import collapse_nested_ranks, format_nesting_note, select_lowest_rank
from bvkit.io.layout.orientation import infer_orientation
from bvkit.io.layout.oriented_grid import OrientedGrid
from bvkit.io.layout.profile_statistics import validate_not_statistics
from bvkit.io.layout.sample_roles import detect_numeric_annotations, find_annotations
from bvkit.io.layout.unknown_variables import (
    classify_unknown_variables,
    is_between_taxa,
    select_reference_taxa,
)
from bvkit.io.layout.variable_roles import (
    classify_variables_by_name,
    detect_score_variables,
    update_roles_by_content,
)
from bvkit.io.number_parser import NumberParser
from bvkit.io.parsed_table import ParsedTable, build_table, validate_shape
from bvkit.io.qpcr import LOGARITHMIC_UNITS
from bvkit.io.taxonomy import extract_lineages
from bvkit.io.units import apply_unit, extract_read_counts, infer_unit


@dataclass(frozen=True, eq=False)
class _WideLayout:
    """The role of every row and column. A variable that is not a taxon is metadata."""

    table: OrientedGrid
    values: sparse.csr_array
    """The numbers in `table`, with samples in rows."""
    samples: np.ndarray
    is_taxon: np.ndarray
    annotations: list[tuple[str, list[str]]]
    """The name and the cells of each entry of the sample axis that is neither a sample nor the IDs."""
    lineages: list[str] | None
    explicit_names: set[str]
    """The variables whose role an option states."""


def read_wide_table(grid: Grid, hints: Hints, format: str) -> ParsedTable:
    """Assign a role to every row and column of `grid`, check the result, and read it."""
    validate_shape(grid.row_count, len(grid.header), grid.source)
    notes = list(grid.notes)
    layout = _assign_roles(grid, hints, notes)
    abundances, reading_notes = _read_abundances(layout, hints)
    if hints.options.unit not in LOGARITHMIC_UNITS and (excess := _find_excess_variables(layout, abundances)):
        is_excess = np.array([name in excess for name in layout.table.variables])
        layout = replace(layout, is_taxon=layout.is_taxon & ~is_excess)
        notes.append(_format_metadata_note("the sample totals", excess))
        abundances, reading_notes = _read_abundances(layout, hints)

    table = layout.table
    metadata = _extract_metadata(table, ~layout.is_taxon, layout.samples)
    id_header = (
        "" if table.taxa_in_rows or table.id_column is None else grid.header[table.id_column] or "column 1"
    )
    fields = dict.fromkeys([*metadata.columns, *(name for name, _ in layout.annotations)])
    return ParsedTable(
        abundances,
        format,
        metadata,
        orientation="taxa in rows" if table.taxa_in_rows else "taxa in columns",
        non_taxon_fields=tuple(name for name in fields if name and name != id_header),
        notes=(*notes, *reading_notes),
        has_sample_ids=table.has_sample_ids,
    )


def _assign_roles(grid: Grid, hints: Hints, notes: list[str]) -> _WideLayout:
    """Classify both axes, first by names and text and then by values. Append to `notes`."""
    parser = NumberParser()
    values = grid.parse_numbers(parser)
    table = infer_orientation(grid, values, hints)
    values = table.orient_values(values)

    explicit_roles = hints.get_explicit_roles(table.variables, grid.source)
    roles = classify_variables_by_name(table, hints, explicit_roles)
    is_annotation = find_annotations(table, values, select_reference_taxa(table.variables, roles), hints)
    samples = np.flatnonzero(~is_annotation)
    annotations = _extract_annotations(table, np.flatnonzero(is_annotation))
    validate_single_header(table, annotations)
    lineages = extract_lineages(dict(annotations))
    update_roles_by_content(table, roles, select_block(values, samples), lineages)
    reference_taxa = np.flatnonzero(select_reference_taxa(table.variables, roles))
    is_metadata_table = not (roles == "taxon").any() and reference_taxa.size < (roles == "metadata").sum() - 1
    _validate_axes(table, samples.size, 0 if is_metadata_table else reference_taxa.size)

    sample_names = [table.samples[index] for index in samples.tolist()]
    is_annotation = detect_numeric_annotations(table, values, samples, reference_taxa, hints)
    if is_annotation.any():
        annotations += _extract_annotations(table, samples[is_annotation])
        names = format_names(sample_names[index] or "(no name)" for index in np.flatnonzero(is_annotation))
        notes.append(f"Classified as annotations or totals, not samples: {names}.")
        samples = samples[~is_annotation]
    _validate_axes(table, samples.size, reference_taxa.size)
    validate_not_statistics(table, values, samples, reference_taxa, hints)
    values, notation_notes = resolve_notation(
        table, values, parser.notations, samples, reference_taxa, hints.options
    )
    notes += notation_notes

    sample_values = select_block(values, samples)
    for index in np.flatnonzero(detect_score_variables(sample_values, roles == "taxon")):
        if table.variables[index] not in explicit_roles:
            roles[index] = "metadata"
    try:
        is_taxon = _select_taxa(table, sample_values, samples, roles, notes)
    except InputError:  # An ambiguous variable. Transformed values, such as Ct, are the more basic fault.
        _validate_scale(table, values, samples, reference_taxa, hints)
        raise
    _validate_axes(table, samples.size, int(is_taxon.sum()))
    return _WideLayout(table, values, samples, is_taxon, annotations, lineages, set(explicit_roles))


def _read_abundances(layout: _WideLayout, hints: Hints) -> tuple[AbundanceTable, list[str]]:
    """Return the block of samples and taxa without double counting, and notes."""
    table, samples, taxa = layout.table, layout.samples, np.flatnonzero(layout.is_taxon)
    source, unit = table.grid.source, hints.options.unit
    block = select_block(layout.values, samples, taxa)
    notes = fill_missing_abundances(table, block, samples, taxa, hints.options)
    for ranks in (
        cells for name, cells in layout.annotations if RANK_HEADER.fullmatch(to_alphanumeric(name))
    ):
        if not (is_selected := select_lowest_rank(block, [ranks[index] for index in taxa.tolist()])).all():
            taxa, block = taxa[is_selected], block[:, np.flatnonzero(is_selected)]
            notes.append(format_nesting_note("The lowest rank is read"))

    def select_taxa(cells: list[str]) -> list[str]:
        return cells if taxa.size == len(cells) else [cells[index] for index in taxa.tolist()]

    names = select_taxa(table.variables)
    if unit in LOGARITHMIC_UNITS:
        names = [strip_header_unit(name) if get_header_unit(name) else name for name in names]
    annotations = [select_taxa(cells) for _, cells in layout.annotations]
    if hints.options.taxa_in is None:
        validate_no_repeated_blocks(names, annotations, source)
    features, naming_notes = assign_feature_names(names, block, annotations, source)
    if table.has_sample_ids:
        sample_ids = [table.samples[index] for index in samples.tolist()]
    else:
        sample_ids = [f"row{index + 1}" for index in range(samples.size)]
        notes.append("No column contains sample IDs, so the samples are numbered in order.")
    abundances = build_table(
        block, sample_ids, features, source, layout.lineages and select_taxa(layout.lineages)
    )
    if unit in LOGARITHMIC_UNITS:
        return abundances, notes + naming_notes
    abundances, nesting_notes = collapse_nested_ranks(abundances)
    return abundances, notes + naming_notes + nesting_notes


def _find_excess_variables(layout: _WideLayout, abundances: AbundanceTable) -> list[str]:
    """Return the taxa that break the sample totals, unless an option or a lineage confirms them."""
    read_counts = _extract_read_counts(layout.table, ~layout.is_taxon, layout.samples)
    indices = np.flatnonzero(detect_excess_columns(abundances.values, read_counts)).tolist()
    names = [abundances.features[index] for index in indices]
    if any(abundances.lineages[index] for index in indices if abundances.lineages) or any(
        ";" in name or "|" in name for name in names
    ):
        return []
    # A repeated name does not identify one variable.
    return [
        name
        for name in names
        if name not in layout.explicit_names and layout.table.variables.count(name) == 1
    ]


def _extract_read_counts(
    table: OrientedGrid, is_metadata: np.ndarray, samples: np.ndarray
) -> np.ndarray | None:
    is_read_count = np.zeros_like(is_metadata)
    for index in np.flatnonzero(is_metadata).tolist():
        is_read_count[index] = bool(READ_COUNT_HEADER.fullmatch(to_alphanumeric(table.variables[index])))
    return (
        extract_read_counts(_extract_metadata(table, is_read_count, samples)) if is_read_count.any() else None
    )


def _extract_annotations(table: OrientedGrid, indices: np.ndarray) -> list[tuple[str, list[str]]]:
    selected = [index for index in indices.tolist() if not (table.taxa_in_rows and index == table.id_column)]
    return list(
        zip((table.samples[index] for index in selected), table.get_sample_texts(selected), strict=True)
    )


def _format_metadata_note(evidence: str, names: list[str]) -> str:
    return f"Classified as metadata by {evidence}: {format_names(names)}. `taxon` overrides this."


def _select_taxa(
    table: OrientedGrid, values: sparse.csr_array, samples: np.ndarray, roles: np.ndarray, notes: list[str]
) -> np.ndarray:
    """Return the final taxon mask, and append to `notes` the metadata variables that could be taxa."""
    is_unknown, is_taxon = roles == "unknown", roles == "taxon"
    if is_unknown.any():
        read_counts = _extract_read_counts(table, roles == "metadata", samples)
        is_taxon = classify_unknown_variables(table, values, roles, read_counts)
    for evidence, mask in (
        ("name and values", is_unknown),
        ("name", ~is_unknown & is_between_taxa(is_taxon)),
    ):
        if names := [table.variables[index] for index in np.flatnonzero(mask & ~is_taxon)]:
            notes.append(_format_metadata_note(evidence, names))
    return is_taxon


def _validate_scale(
    table: OrientedGrid, values: sparse.csr_array, samples: np.ndarray, taxa: np.ndarray, hints: Hints
) -> None:
    """Raise InputError if the `taxa` appear to be transformed, and no logarithmic unit is declared."""
    if hints.options.unit not in LOGARITHMIC_UNITS:
        block = select_finite_block(values, samples, taxa)
        block.eliminate_zeros()
        sample_ids = tuple(table.samples[index] for index in samples.tolist())
        features = tuple(table.variables[index] for index in taxa.tolist())
        abundances = AbundanceTable(block, sample_ids, features, infer_unit(block))
        apply_unit(abundances, hints.options.unit, table.grid.source)


def _validate_axes(table: OrientedGrid, sample_count: int, taxon_count: int) -> None:
    if not taxon_count:
        raise InputError(
            f"{table.grid.source} has no taxa: {format_names(table.variables)} look like text or metadata. "
            "Pass the abundance table first and this file as `metadata`, or name the taxa with `taxon`."
        )
    if not sample_count:
        raise InputError(
            f"{table.grid.source} has no samples: {format_names(table.samples)} contain no abundances. Pass "
            "the abundance table first, and a table of lineages as `taxonomy`."
        )


def _extract_metadata(table: OrientedGrid, is_metadata: np.ndarray, samples: np.ndarray) -> pd.DataFrame:
    indices, rows = np.flatnonzero(is_metadata).tolist(), samples.tolist()
    columns = [
        cells if len(cells) == len(rows) else [cells[row] for row in rows]
        for cells in table.get_variable_texts(indices)
    ]
    return build_text_frame([table.variables[index] for index in indices], columns)
