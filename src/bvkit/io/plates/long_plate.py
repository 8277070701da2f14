"""Read a table with one row per well and target, as instruments export it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bvkit.cohort.cells import is_missing, match_columns, normalize_value, to_alphanumeric
from bvkit.core.errors import InputError, format_names
from bvkit.io.grid import Grid
from bvkit.io.layout.headers import classify_header, get_header_unit
from bvkit.io.layout.hints import Hints
from bvkit.io.number_parser import DecimalMark
from bvkit.io.plates import columns
from bvkit.io.plates.targets import normalize_target_name
from bvkit.io.plates.wells import Wells, WellUnit, build_well_frame, infer_decimal_mark, parse_cells
from bvkit.io.qpcr import FLAG_VALUES, parse_non_detect_flags

_ABUNDANCE_HEADERS = {"abundance", "count", "counts", "reads", "relativeabundance"}
_BLANKS = ("", "nan", "na", "n/a", "-", "--")
"""Instruments write these for a non-detect. Other missing values, such as #REF!, were not measured."""
_NON_DETECT_STATUSES = {"noamp", "negative"}
_INSTRUMENT_FIELDS = {"well", "role", "replicate"}


def sniff_plate(grid: Grid, hints: Hints) -> bool:
    """Accept a long table of Ct values or copies that has wells, tasks or replicates."""
    fields = _find_fields(grid, hints)
    if "sample" not in fields or not grid.row_count or not (values := _find_value_columns(grid, hints)[0]):
        return False
    is_wide = sum(classify_header(name) == "taxon" for name in grid.header[:200]) > 2
    if is_wide or not _ABUNDANCE_HEADERS.isdisjoint(map(to_alphanumeric, grid.header)):
        return False
    if "target" not in fields:
        return columns.is_results_header(grid.header)
    if "well" in fields:
        return True
    # Without wells, the generic reader combines a sample's name with the other columns of its key.
    keys = pd.DataFrame(dict(enumerate(grid.get_text_columns([fields["sample"], fields["target"]]))))
    has_replicates = len(values) > 1 or keys.duplicated().any() or bool(fields.keys() & _INSTRUMENT_FIELDS)
    return has_replicates and not _find_varying_key(grid, keys[0].to_numpy(), np.arange(len(keys)), hints)


def read_wells(grid: Grid, hints: Hints, default_target: str) -> Wells:
    """Read the wells in `grid`. `default_target` is the target of an export that names none."""
    fields, (value_columns, unit) = _find_fields(grid, hints), _find_value_columns(grid, hints)
    if hints.options.unit not in (None, unit):
        raise InputError(
            f"{grid.source} has the column {grid.header[value_columns[0]]!r}, which contradicts "
            f"`unit={hints.options.unit!r}`. Omit `unit`."
        )
    texts = pd.DataFrame(dict(zip(fields, grid.get_text_columns(list(fields.values())), strict=True)))
    texts = texts.reindex(columns=list({"target", "dye", "role", "plate", "well", *fields}), fill_value="")
    texts["role"] = texts["role"].map({text: columns.parse_well_role(text) for text in set(texts["role"])})
    if (texts["target"] == "").all():  # The dye identifies the targets of a multiplex run.
        is_multiplex = len(set(texts["dye"]) - {""}) > 1
        texts["target"] = texts["dye"] if is_multiplex else _validate_file_target(default_target, grid, hints)
        texts.loc[texts["well"] == "", "target"] = ""
    is_unnamed = texts["sample"].map(is_missing) & (texts["role"] == "sample")
    has_target = ~texts["target"].map(is_missing) & (texts["target"] != grid.header[fields.get("target", 0)])
    notes = list(grid.notes)

    def read_numbers(index: int, mark: DecimalMark | None) -> np.ndarray:
        cells = [
            cell if is_used else ""
            for cell, is_used in zip(grid.get_columns([index])[0], has_target, strict=True)
        ]
        name = grid.header[index]
        return parse_cells(cells, mark, lambda row: f"In {grid.source}, {grid.locate_row(row)}, {name!r}")

    mark = hints.options.decimal or _infer_mark(grid, value_columns[0], unit)
    attributes: dict[str, np.ndarray] = {
        field: read_numbers(fields[field], None) for field in ("slope", "intercept") if field in fields
    }
    for field in ("quantity", "concentration"):  # A LightCycler lists the standards' copies separately.
        if field in fields and unit == "ct":
            quantities = read_numbers(
                fields[field], infer_decimal_mark(grid.get_columns([fields[field]])[0], mark, grid.source)
            )
            if to_alphanumeric(grid.header[fields[field]]) == "standard":
                texts.loc[quantities > 0, "role"] = "standard"
            known = attributes.get("quantity", quantities)
            attributes["quantity"] = np.where(known > 0, known, quantities)
    is_unnamed &= texts["role"] == "sample"
    is_used = (has_target & ~is_unnamed).to_numpy()
    if unnamed_count := int((has_target & is_unnamed).sum()):
        notes.append(f"Wells without a sample name are skipped: {unnamed_count:,}.")
    _validate_targets(grid, (~has_target & ~is_unnamed & (texts["well"] != "")).to_numpy(), value_columns[0])

    is_non_detect, is_omitted = _find_non_detects(grid, texts), _find_omitted_wells(texts)
    frames = []
    for index in value_columns:
        values = read_numbers(index, None if unit == "ct" else mark)
        is_blank = np.isnan(values) & is_used & ~is_non_detect
        if is_blank.any() and not (unit == "ct" or "well" in fields or hints.options.blank_is_zero):
            raise InputError(
                f"In {grid.source}, {grid.locate_row(int(is_blank.argmax()))}, {grid.header[index]!r} is "
                "empty. Enter the number, or ND; `blank_is_zero=True` reads all such cells as non-detects."
            )
        is_lost = is_blank & ~np.isin([cell.lower() for cell in grid.get_text_columns([index])[0]], _BLANKS)
        is_placeholder = (values < 0) & (unit != "copies")
        values = np.where(
            is_omitted | is_lost, np.nan, np.where(is_blank | is_non_detect | is_placeholder, 0, values)
        )
        names = {field: texts[field] for field in ("sample", "target", "role", "plate")}
        frames.append(build_well_frame(**names, **attributes, value=values)[is_used])
    rows = np.flatnonzero(is_used & (texts["role"] == "sample"))
    samples = texts["sample"].to_numpy()
    if key := _find_varying_key(grid, samples, rows, hints):
        raise InputError(
            f"In {grid.source}, wells with one sample name differ in {key!r}, so they are not replicates. "
            "Give each sample its own name."
        )
    well_columns = {*fields.values(), *value_columns} - {fields.get("plate")}
    metadata = _extract_metadata(grid, samples, rows, well_columns, hints)
    return Wells(pd.concat(frames, ignore_index=True), unit, grid.source, metadata, tuple(notes))


def combine_plates(plates: dict[str, Wells], source: str) -> Wells:
    """Concatenate the wells of several files or sheets, each of which is one or more plates."""
    if len(plates) == 1:
        return next(iter(plates.values()))
    if len({wells.unit for wells in plates.values()}) > 1:
        raise InputError(f"{source} mixes Ct values, copies and logarithms. Export every plate in one unit.")
    frames = [
        wells.frame.assign(plate=(name + " " + wells.frame["plate"]).str.strip())
        for name, wells in plates.items()
    ]
    metadata = pd.concat([wells.metadata for wells in plates.values()]).groupby(level=0).first().fillna("")
    notes = tuple(dict.fromkeys(note for wells in plates.values() for note in wells.notes))
    frame = pd.concat(frames, ignore_index=True)
    return replace(next(iter(plates.values())), frame=frame, source=source, metadata=metadata, notes=notes)


def _find_fields(grid: Grid, hints: Hints) -> dict[str, int]:
    fields = columns.find_fields(grid.header)
    if hints.options.id_column and (names := match_columns(hints.options.id_column, grid.header)):
        fields["sample"] = grid.header.index(names[0])
    return fields


def _find_value_columns(grid: Grid, hints: Hints) -> tuple[list[int], WellUnit]:
    """Return the columns with the measurements, and their unit: the declared one, or preferably Ct."""
    header, fields = grid.header[:200], columns.find_fields(grid.header)
    units = list(map(get_header_unit, header))
    quantity_columns = [fields[field] for field in ("concentration", "quantity") if field in fields]
    is_quantified = hints.options.unit == "copies" or fields.keys() >= {"well", "role", "quantity"}
    candidates: dict[WellUnit, list[int]] = {
        "ct": columns.find_ct_columns(header),
        "copies": [
            *(i for i, unit in enumerate(units) if unit == "copies"),
            *quantity_columns * is_quantified,
        ][:1],
        "log10-copies": [index for index, unit in enumerate(units) if unit == "log10-copies"][:1],
    }
    unit = min(candidates, key=lambda unit: (not candidates[unit], unit != hints.options.unit))
    return candidates[unit], unit


def _infer_mark(grid: Grid, index: int, unit: WellUnit) -> DecimalMark:
    """Infer the file's decimal mark. Ct values and logarithms have no thousands separators."""
    cells = grid.get_columns([index])[0]
    if unit != "copies":
        return "comma" if any(isinstance(cell, str) and "," in cell for cell in cells) else "point"
    return infer_decimal_mark(cells, "point" if grid.separator == "," else None, grid.source)


def _validate_file_target(name: str, grid: Grid, hints: Hints) -> str:
    """Return the file's `name` if it is that of a target; otherwise raise InputError."""
    is_target = hints.classify_name(normalize_target_name(name)) == "taxon"
    if not (is_target or columns.is_total_target(name) or columns.is_control_target(name)):
        raise InputError(
            f"{grid.source} names no targets. Add a column 'Target' or, if it has only one, name the "
            f"file after its taxon or list {name!r} in `targets`."
        )
    return name


def _validate_targets(grid: Grid, lacks_target: np.ndarray, value_column: int) -> None:
    """Raise InputError if a sample's well has a measurement but no target."""
    (cells,) = grid.get_text_columns([value_column])
    for row in np.flatnonzero(lacks_target):
        if cells[row][:1].isdigit():
            raise InputError(
                f"In {grid.source}, {grid.locate_row(int(row))} has the value {format_names([cells[row]])} "
                "but no target. Name the target, or delete the row."
            )


def _find_non_detects(grid: Grid, texts: pd.DataFrame) -> np.ndarray:
    is_non_detect = np.zeros(len(texts), dtype=bool)
    if "status" in texts:
        is_non_detect |= texts["status"].map(to_alphanumeric).isin(_NON_DETECT_STATUSES).to_numpy()
    for name, cells in zip(grid.header, grid.get_text_columns(range(len(grid.header))), strict=True):
        if (flags := parse_non_detect_flags(name, cells)) is not None:
            is_non_detect |= flags
    return is_non_detect


def _find_omitted_wells(texts: pd.DataFrame) -> np.ndarray:
    is_omitted = np.zeros(len(texts), dtype=bool)
    for field, omitted_value in (("omit", True), ("include", False)):
        if field in texts:
            is_omitted |= [FLAG_VALUES.get(normalize_value(text)) == omitted_value for text in texts[field]]
    return is_omitted


def _group_by_sample(
    grid: Grid, samples: np.ndarray, rows: np.ndarray, indices: list[int]
) -> pd.api.typing.DataFrameGroupBy:
    cells = dict(zip((grid.header[index] for index in indices), grid.get_text_columns(indices), strict=True))
    return pd.DataFrame(cells, index=samples, dtype=object).iloc[rows].groupby(level=0, sort=False)


def _find_varying_key(grid: Grid, samples: np.ndarray, rows: np.ndarray, hints: Hints) -> str | None:
    """Return a column, such as a visit, that differs among the `rows` of one sample name."""
    declared = {
        name
        for option in (hints.options.subject, hints.options.time)
        if option
        for name in match_columns(option, grid.header)
    }
    indices = [
        i for i, name in enumerate(grid.header) if name in declared or columns.is_sample_key_header(name)
    ]
    is_named = np.array([columns.parse_well_role(name) == "sample" for name in samples[rows]], dtype=bool)
    counts = _group_by_sample(grid, samples, rows[is_named], indices).nunique()
    return next((str(name) for name, values in counts.items() if (values > 1).any()), None)


def _extract_metadata(
    grid: Grid, samples: np.ndarray, rows: np.ndarray, well_columns: set[int], hints: Hints
) -> pd.DataFrame:
    """Return the columns that are constant within each sample, without an instrument's constant settings."""
    requested = {name for option in hints.option_columns for name in match_columns(option, grid.header)}
    indices = [
        i for i, name in enumerate(grid.header) if name in requested or (name and i not in well_columns)
    ]
    groups = _group_by_sample(grid, samples, rows, indices)
    metadata, counts = groups.first(), groups.nunique()
    return metadata[
        [
            name
            for name in metadata
            if (counts[name] == 1).all() and (name in requested or metadata[name].nunique() > 1)
        ]
    ]
