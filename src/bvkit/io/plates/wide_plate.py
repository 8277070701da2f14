"""Treat a table of samples and targets, as the generic readers return it, as wells."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bvkit.cohort.cells import match_columns
from bvkit.io.grid import ArrayGrid, Grid
from bvkit.io.layout.generic import read_generic_table
from bvkit.io.layout.headers import classify_header, get_header_unit, strip_header_unit
from bvkit.io.layout.hints import Hints
from bvkit.io.parsed_table import ParsedTable
from bvkit.io.plates import columns
from bvkit.io.plates.targets import normalize_target_name
from bvkit.io.plates.wells import Wells, WellUnit, build_well_frame, infer_decimal_mark, parse_cells

_ROW_ID = "plate row"


def find_replicated_id_column(grid: Grid, hints: Hints) -> int | None:
    """Return the sample column of a table with targets in columns, if its IDs repeat or are empty."""
    fields = columns.find_fields(grid.header)
    target_count = sum(hints.classify_name(name) == "taxon" for name in grid.header[:200])
    names = match_columns(hints.options.id_column or "", grid.header) if hints.options.id_column else []
    index = grid.header.index(names[0]) if names else fields.get("sample")
    if index is None or target_count < 2 or "target" in fields or hints.options.taxa_in == "rows":
        return None
    key_columns = [i for i, name in enumerate(grid.header) if columns.is_sample_key_header(name)]
    ids, *keys = grid.get_text_columns([index, *key_columns])
    rows = [row for row in zip(ids, *keys, strict=True) if row[0]]
    has_one_key_per_id = len(set(rows)) == len(set(ids) - {""})
    return index if has_one_key_per_id and (len(set(rows)) < len(rows) or "role" in fields) else None


def read_replicated_table(
    grid: Grid, id_index: int, hints: Hints, format: str
) -> tuple[ParsedTable, list[str]]:
    """Read a wide table with one row per replicate. Return it with unique IDs, and each row's sample."""
    cells = grid.get_columns(range(len(grid.header)))
    (sample_ids,) = grid.get_text_columns([id_index])
    row_ids = [f"{name} ({grid.locate_row(row)})".strip() for row, name in enumerate(sample_ids)]
    cells[id_index] = row_ids
    header = [_ROW_ID if index == id_index else name for index, name in enumerate(grid.header)]
    numbered = ArrayGrid(grid.source, header, [np.array(c, dtype=object) for c in cells], grid.locate_row)
    numbered.separator, numbered.notes = grid.separator, grid.notes
    fields = columns.find_fields(header)
    well_columns = [header[index] for field, index in fields.items() if field != "sample"]
    options = replace(
        hints.options,
        id_column=_ROW_ID,
        taxa_in="columns",
        not_taxon=(*hints.options.not_taxon, *well_columns),
    )
    parsed = read_generic_table(
        numbered, replace(hints, options=options, known_samples=frozenset(row_ids)), format
    )
    sample_by_row_id = dict(zip(row_ids, sample_ids, strict=True))
    metadata = parsed.metadata.drop(columns=_ROW_ID, errors="ignore")
    return replace(parsed, metadata=metadata), [sample_by_row_id[name] for name in parsed.table.sample_ids]


def convert_to_wells(
    parsed: ParsedTable, sample_ids: list[str], unit: WellUnit, hints: Hints, source: str
) -> Wells:
    """Return one well per cell of `parsed`, including the totals that the generic reader made metadata."""
    values = dict(zip(parsed.table.features, parsed.table.values.toarray().T, strict=True))
    metadata = (
        parsed.metadata.set_axis(sample_ids) if parsed.metadata.size else pd.DataFrame(index=sample_ids)
    )
    header = [str(name) for name in metadata.columns]
    explicit_names = hints.get_explicit_roles([*header, *values], source) if hints.options.not_taxon else {}

    def read_numbers(name: str, is_logarithmic: bool) -> np.ndarray:
        cells = metadata[name].tolist()
        mark = None if is_logarithmic else hints.options.decimal or infer_decimal_mark(cells, "point", source)
        numbers = parse_cells(cells, mark, lambda row: f"In {source}, {name!r} of {sample_ids[row]!r}")
        return np.where(numbers > 0, numbers, 0)

    for name in header:
        plain_name = strip_header_unit(name) or name
        is_total = columns.is_total_target(plain_name) or _is_genus_total(plain_name)
        has_table_unit = get_header_unit(re.sub("(?i)load", "", name)) in (None, unit)
        if is_total and has_table_unit and name not in explicit_names:
            values[name] = read_numbers(name, unit != "copies")
    fields = {field: header[index] for field, index in columns.find_fields(header).items()}
    attributes: dict[str, object] = {"sample": sample_ids}
    if "plate" in fields:
        attributes["plate"] = metadata[fields["plate"]].tolist()
    if "role" in fields:
        attributes["role"] = list(map(columns.parse_well_role, metadata[fields["role"]]))
    if "quantity" in fields and unit == "ct":
        attributes["quantity"] = read_numbers(fields["quantity"], False)
    frame = pd.concat(
        [build_well_frame(**attributes, target=name, value=cells) for name, cells in values.items()],
        ignore_index=True,
    )
    groups = metadata.drop(columns=[name for name in header if name in values]).groupby(level=0, sort=False)
    is_constant = (groups.nunique().drop(index="", errors="ignore") == 1).all() | (
        len(set(sample_ids)) == len(sample_ids)
    )
    return Wells(frame, unit, source, groups.first().loc[:, is_constant], parsed.notes)


def _is_genus_total(name: str) -> bool:
    taxon = normalize_target_name(name)
    return taxon != name and classify_header(taxon) == "taxon"
