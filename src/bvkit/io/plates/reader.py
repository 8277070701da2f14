"""The entry points for qPCR data: instrument exports, tables of replicates and tables in a qPCR unit."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from bvkit.cohort.cells import to_text
from bvkit.cohort.table import AbundanceTable
from bvkit.core.errors import InputError
from bvkit.io.grid import Grid
from bvkit.io.layout.hints import Hints
from bvkit.io.parsed_table import ParsedTable
from bvkit.io.plates import long_plate, wide_plate
from bvkit.io.plates.columns import is_total_target
from bvkit.io.plates.quantify import quantify_wells
from bvkit.io.plates.wells import WellUnit
from bvkit.io.units import validate_linear_scale

_FORMAT = "qPCR plate"
_WELL_UNITS: tuple[WellUnit, ...] = ("ct", "log10-copies", "copies")
_MAX_TARGET_COUNT = 200  # A larger table of copies is a sequencing profile that was scaled by its load.


def read_plates(grids: Mapping[str, Grid], hints: Hints, source: str) -> ParsedTable:
    """Read the exports in `grids`, keyed by file or sheet name, as one table."""
    plates = {name: long_plate.read_wells(grid, hints, name) for name, grid in grids.items()}
    return quantify_wells(long_plate.combine_plates(plates, source), hints, _FORMAT)


def read_grid_as_plate(grid: Grid, hints: Hints) -> ParsedTable | None:
    """Read an export, or a wide table with replicate rows; return None for any other table."""
    if long_plate.sniff_plate(grid, hints):
        return read_plates({hints.default_sample_id: grid}, hints, grid.source)
    unit = _get_well_unit(hints.options.unit)
    if unit is None or (id_index := wide_plate.find_replicated_id_column(grid, hints)) is None:
        return None
    parsed, sample_ids = wide_plate.read_replicated_table(grid, id_index, hints, _FORMAT)
    validate_linear_scale(parsed.table, hints.options.unit, grid.source)
    return quantify_wells(
        wide_plate.convert_to_wells(parsed, sample_ids, unit, hints, grid.source), hints, _FORMAT
    )


def quantify_table(parsed: ParsedTable, hints: Hints, source: str) -> ParsedTable:
    """Return `parsed` in copies and with its quality data if it is qPCR data, and otherwise unchanged."""
    table, unit = parsed.table, _get_well_unit(hints.options.unit or parsed.table.unit)
    if unit is None and hints.options.targets:
        raise InputError(f"`targets` requires qPCR data, but {source} shows no qPCR unit. Specify `unit`.")
    if unit is None or (unit == "copies" and len(table.features) > _MAX_TARGET_COUNT):
        return parsed
    wells = wide_plate.convert_to_wells(parsed, list(table.sample_ids), unit, hints, source)
    quantified = quantify_wells(wells, hints, parsed.format)
    if table.lineages:
        lineage_by_feature = dict(zip(table.features, table.lineages, strict=True))
        lineages = tuple(lineage_by_feature.get(name, "") for name in quantified.table.features)
        quantified = replace(quantified, table=replace(quantified.table, lineages=lineages))
    fields = dict.fromkeys([*parsed.non_taxon_fields, *quantified.non_taxon_fields])
    return replace(
        parsed,
        table=quantified.table,
        metadata=quantified.metadata,
        non_taxon_fields=tuple(name for name in fields if name not in quantified.table.features),
        notes=quantified.notes,
    )


def add_plate_quality(table: AbundanceTable, metadata: pd.DataFrame, source: str) -> AbundanceTable:
    """Add the loads and control flags to a table of copies whose unit was not declared. Its values stay."""
    totals = metadata[[name for name in metadata.columns if is_total_target(str(name))]].map(to_text)
    parsed, hints = ParsedTable(table, _FORMAT, totals), Hints()
    wells = wide_plate.convert_to_wells(parsed, list(table.sample_ids), "copies", hints, source)
    return replace(table, plate_quality=quantify_wells(wells, hints, _FORMAT).table.plate_quality)


def _get_well_unit(unit: str | None) -> WellUnit | None:
    return next((well_unit for well_unit in _WELL_UNITS if well_unit == unit), None)
