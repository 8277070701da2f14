"""phyloseq and SummarizedExperiment objects, and R data frames and matrices such as DADA2's tables."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from bvkit.core.errors import InputError, format_names
from bvkit.io.files import InputFile, translate_parser_errors
from bvkit.io.grid import ArrayGrid, Grid, build_text_frame, clean_cells
from bvkit.io.id_matching import match_ids
from bvkit.io.layout.nested_ranks import collapse_nested_ranks
from bvkit.io.parsed_table import FileTable, ParsedTable, TableCollection, build_table
from bvkit.io.taxonomy import extract_lineages

if TYPE_CHECKING:
    from bvkit.io.formats.r_objects import RValue

_SIGNATURE = re.compile(rb"RD[XAB][23]\r?\n|[XB]\n[\x00-\x03]|A\r?\n[23]\r?\n\d{6}")
_MAX_LIST_DEPTH = 10
_PREFERRED_ASSAYS = ("counts", "relabundance", "relative_abundance")


def sniff_r_data(file: InputFile) -> bool:
    """Accept .rds, .rda and .RData files."""
    return bool(_SIGNATURE.match(file.data))


def read_r_data(file: InputFile) -> TableCollection:
    """Read each object that is a table, including those in nested lists."""
    from bvkit.io.formats.r_objects import read_r_objects

    with translate_parser_errors("R data", file.source):
        top_level = read_r_objects(file.data)
        objects = _index_objects_by_name(list(_iter_objects(top_level, ())))
        tables: dict[str, FileTable] = {}
        errors = []
        for name, value in objects.items():
            source = file.source if len(objects) == 1 else f"{file.source} (object {name!r})"
            try:
                if (table := _read_object(value, source)) is not None:
                    tables[name] = table
            except InputError as error:  # A workspace often has a transformed copy beside the counts.
                errors.append(error)
        parsed_tables = {name: table for name, table in tables.items() if isinstance(table, ParsedTable)}
        if errors and not parsed_tables:
            raise errors[0]
        notes = tuple(f"An object is skipped: {error}" for error in errors)
        tables |= {name: replace(table, notes=table.notes + notes) for name, table in parsed_tables.items()}
        if not tables:
            classes = [name for value in objects.values() for name in value.classes] or ["no table"]
            raise InputError(
                f"{file.source} contains {format_names(dict.fromkeys(classes))}. Save a phyloseq object, a "
                "SummarizedExperiment, a data frame, or a matrix with row and column names."
            )
    return TableCollection("R table", tables)


def _iter_objects(
    objects: dict[str, RValue], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], RValue]]:
    """Yield each object with its path, replacing a plain list with its elements."""
    for name, value in objects.items():
        is_list = set(value.classes) <= {"list", "SimpleList"} and len(path) < _MAX_LIST_DEPTH
        if is_list and (elements := value.get_named_elements()):
            yield from _iter_objects(elements, (*path, name))
        else:
            yield (*path, name), value


def _index_objects_by_name(objects: list[tuple[tuple[str, ...], RValue]]) -> dict[str, RValue]:
    """Key each object by its own name, or by a path such as study/counts if that name is not unique."""
    name_counts = Counter(path[-1] for path, _ in objects)
    return {path[-1] if name_counts[path[-1]] == 1 else "/".join(path): value for path, value in objects}


def _read_object(value: RValue, source: str) -> FileTable | None:
    if "phyloseq" in value.classes:
        return _read_phyloseq(value.attributes, source)
    if "otu_table" in value.classes:
        return _read_phyloseq({"otu_table": value}, source)
    if value.attributes.keys() >= {"assays", "colData"}:
        return _read_experiment(value, source)
    return _to_grid(value, source)


def _to_grid(value: RValue, source: str) -> Grid | None:
    """Convert a data frame or matrix, with any explicit row names as the first column; else return None."""
    if {"data.frame", "sample_data"} & set(value.classes):
        header = list(value.get_attribute("names"))
        columns = [element.to_array() for element in value.get_elements()]
        row_names = value.get_attribute("row.names")
        if row_names.size == 2 and row_names.dtype.kind == "f" and np.isnan(row_names[0]):  # Compact 1:n.
            row_names = row_names[:0]
        row_count = row_names.size or max(map(len, columns), default=0)
        # Drop list and matrix columns.
        header = [name for name, cells in zip(header, columns, strict=True) if len(cells) == row_count]
        columns = [cells for cells in columns if len(cells) == row_count]
    elif {"DFrame", "DataFrame"} & set(value.classes):
        row_names, row_count = value.get_attribute("rownames"), value.get_attribute("nrows")[0]
        arrays = {name: element.to_array() for name, element in value.get_named_elements().items()}
        header = [name for name, cells in arrays.items() if len(cells) == row_count]
        columns = [arrays[name] for name in header]
    elif (shape := value.get_attribute("dim")).size == 2 and "dimnames" in value.attributes:
        row_names, column_names = _get_dimnames(value)
        header, columns = list(column_names), list(value.to_array().reshape(int(shape[1]), int(shape[0])))
    else:
        return None
    if not header:
        return None
    if row_names.size:
        header, columns = ["", *header], [row_names, *columns]
    return ArrayGrid(source, header, columns)


def _get_dimnames(matrix: RValue) -> list[np.ndarray]:
    return [element.to_array() for element in matrix.attributes["dimnames"].get_elements()]


def _read_phyloseq(slots: dict[str, RValue], source: str) -> ParsedTable:
    otu_table = slots["otu_table"]
    row_names, column_names = (clean_cells(names.tolist()) for names in _get_dimnames(otu_table))
    values = otu_table.to_array().reshape(len(column_names), len(row_names))  # R is column-major.
    if otu_table.get_attribute("taxa_are_rows")[0] == "TRUE":
        sample_ids, features = column_names, row_names
    else:
        values, sample_ids, features = values.T, row_names, column_names
    lineages = extract_lineages(_read_slot_columns(slots.get("tax_table"), features, source))
    table = build_table(values, sample_ids, features, source, lineages)
    columns = _read_slot_columns(slots.get("sam_data"), sample_ids, source)
    return ParsedTable(table, "phyloseq", build_text_frame(list(columns), list(columns.values())))


def _read_experiment(experiment: RValue, source: str) -> ParsedTable:
    """Read a SummarizedExperiment or a subclass, such as TreeSummarizedExperiment. Its taxa are in rows."""
    slots = experiment.attributes
    assay_list = slots["assays"].attributes.get("data")
    assays = assay_list.get_named_elements() if assay_list else {}
    name = next((name for name in _PREFERRED_ASSAYS if name in assays), None)
    if name is None and len(assays) != 1:
        raise InputError(
            f"{source} has no assay named counts or relabundance, among {len(assays)} assays. Give that name "
            "to the assay with the untransformed abundances, and save the object again."
        )
    name = name or next(iter(assays))
    # A RangedSummarizedExperiment keeps its row names and rowData in rowRanges.
    row_slots = slots["rowRanges"].attributes if "rowRanges" in slots else slots
    row_names = (row_slots.get("partitioning") or row_slots.get("ranges") or experiment).get_attribute(
        "NAMES"
    )
    values = _read_matrix(assays[name], source).T
    features = clean_cells(row_names.tolist()) or [f"feature{index + 1}" for index in range(values.shape[1])]
    sample_ids = clean_cells(slots["colData"].get_attribute("rownames").tolist())
    if not sample_ids:
        raise InputError(f"{source} has no column names. Set them to the sample IDs, and save it again.")
    lineages = extract_lineages(_read_slot_columns(row_slots.get("elementMetadata"), features, source))
    table, notes = collapse_nested_ranks(build_table(values, sample_ids, features, source, lineages))
    columns = _read_slot_columns(slots["colData"], sample_ids, source)
    metadata = build_text_frame(list(columns), list(columns.values()))
    return ParsedTable(table, experiment.classes[0], metadata, notes=(f"The assay {name!r} is read.", *notes))


def _read_matrix(matrix: RValue, source: str) -> np.ndarray | sparse.sparray:
    """Convert a base matrix, a data frame or a sparse matrix of the Matrix package."""
    if "dgCMatrix" in matrix.classes:
        indices, indptr, shape = (matrix.get_attribute(name).astype(int) for name in ("i", "p", "Dim"))
        values = sparse.csc_array((matrix.get_attribute("x"), indices, indptr), shape=tuple(shape))
        values.check_format(full_check=True)
        return values
    if "data.frame" in matrix.classes:
        return np.column_stack([column.to_array() for column in matrix.get_elements()]).astype(float)
    if (shape := matrix.get_attribute("dim").astype(int)).size != 2:
        raise InputError(
            f"The assay of {source} is a {format_names(matrix.classes or ['vector'])}. Convert it with "
            "as.matrix, and save the object again."
        )
    return matrix.to_array().astype(float).reshape(shape, order="F")


def _read_slot_columns(slot: RValue | None, ids: list[str], source: str) -> dict[str, list[str]]:
    """Return the text columns of `slot`, with rows in the order of `ids`."""
    if slot is None or (grid := _to_grid(slot, source)) is None:
        return {}
    columns = grid.get_text_columns(range(len(grid.header)))
    is_positional = grid.header[0] and grid.row_count == len(ids)
    rows = range(len(ids)) if is_positional else match_ids(ids, columns[0]).tolist()
    named_columns = zip(grid.header, columns, strict=True)
    return {name: [cells[row] if row >= 0 else "" for row in rows] for name, cells in named_columns if name}
