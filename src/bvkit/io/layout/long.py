"""Pivot a long table, with one row per sample and taxon, such as psmelt's output or an assay export."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.cohort.cells import is_missing, match_columns, to_alphanumeric
from bvkit.core.errors import InputError, format_names
from bvkit.io.grid import (
    EncodedColumn,
    Grid,
    build_text_frame,
    clean_cells,
    detect_thousands_pattern,
    to_sparse,
    validate_cell_count,
)
from bvkit.io.layout import headers
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.long_keys import Key, LongLayout
from bvkit.io.layout.variable_roles import validate_header_unit
from bvkit.io.layout.wide import read_wide_table
from bvkit.io.number_parser import NumberParser
from bvkit.io.parsed_table import ParsedTable, validate_names, validate_shape
from bvkit.io.qpcr import LOGARITHMIC_UNITS, parse_non_detect_flags
from bvkit.io.taxonomy import extract_lineages


def read_long_table(grid: Grid, layout: LongLayout, hints: Hints) -> ParsedTable:
    """Pivot `grid` to a wide table. Columns that are constant within each sample become metadata."""
    value_header = grid.header[layout.value_column]
    validate_header_unit([value_header], headers.get_header_unit(value_header), hints.options, grid.source)
    encoded_columns = grid.encode_columns(range(len(grid.header)))
    value_codes, value_cells = encoded_columns[layout.value_column]
    rows = _select_data_rows(layout, encoded_columns[layout.value_column])
    keys = {key.columns: key for key in (layout.samples, layout.features)}
    columns = {
        index: keys.get((index,)) or Key.from_encoded_column(index, column)
        for index, column in enumerate(encoded_columns)
    }
    samples, features = layout.samples, layout.features
    if rows.size < grid.row_count:
        samples, features = samples.take_rows(rows), features.take_rows(rows)
        columns = {index: key.take_rows(rows) for index, key in columns.items()}
    validate_shape(len(samples.names), len(features.names), grid.source)
    validate_names(samples.names, "sample ID", grid.source)
    validate_cell_count(10 * len(samples.names), len(features.names), grid.source)
    _validate_unique_pairs(grid, rows, samples, features)

    value_codes, value_cells = value_codes[rows].astype(np.intp), [*value_cells, 0]
    others = {
        index: key
        for index, key in columns.items()
        if index != layout.value_column and (index,) != features.columns
    }
    notes, has_detection_flags = list(grid.notes), False
    for index, key in others.items():
        if (flags := parse_non_detect_flags(grid.header[index], key.names)) is not None:
            is_non_detect = flags[key.codes]
            value_codes[is_non_detect], has_detection_flags = len(value_cells) - 1, True
            notes.append(
                f"Non-detects in column {grid.header[index]!r} are read as 0: {is_non_detect.sum():,}."
            )
    value_codes, used_codes = pd.factorize(value_codes)
    values = EncodedColumn(value_codes, [value_cells[code] for code in used_codes.tolist()])
    if not hints.options.blank_is_zero:
        is_assay = has_detection_flags or hints.options.unit in (*LOGARITHMIC_UNITS, "copies")
        _validate_complete_samples(samples, features, values.cells, grid.source, is_assay=is_assay)
    lineages = _extract_feature_lineages(grid, columns, features, samples)
    wide_grid = _PivotedGrid(grid, rows, values, samples, features, lineages)
    parsed = read_wide_table(wide_grid, _build_wide_hints(grid, hints, samples), "long table")

    metadata_columns = [
        index
        for index, key in others.items()
        if not _is_taxonomy_header(grid.header[index]) and samples.determines(key)
    ]
    metadata_rows = samples.first_rows[pd.Index(samples.names).get_indexer(parsed.table.sample_ids)]
    metadata = build_text_frame(
        [*(grid.header[index] for index in metadata_columns), *parsed.metadata.columns],
        [others[index].get_texts(metadata_rows) for index in metadata_columns]
        + [cells.tolist() for _, cells in parsed.metadata.items()],
    )
    sample_headers = format_names(grid.header[index] for index in samples.columns)
    notes.append(f"Samples are identified by {sample_headers}, and their abundances are in {value_header!r}.")
    fields = [grid.header[index] for index in others if (index,) != samples.columns]
    return replace(
        parsed,
        table=replace(parsed.table, unit="copies")
        if has_detection_flags and _is_absolute(parsed)
        else parsed.table,
        metadata=metadata,
        orientation="",
        non_taxon_fields=(*fields, *parsed.metadata.columns),
        notes=(*notes, *parsed.notes),
    )


def _is_absolute(parsed: ParsedTable) -> bool:
    return parsed.table.unit in ("counts", "other")


def _is_taxonomy_header(name: str) -> bool:
    key = to_alphanumeric(name)
    return key in headers.RANK_PREFIXES or bool(headers.LINEAGE_HEADER.fullmatch(key))


def _select_data_rows(layout: LongLayout, values: EncodedColumn) -> np.ndarray:
    """Return the indices of all rows except footnotes and the totals under the table."""

    def is_unnamed(key: Key) -> np.ndarray:
        parts = (name.split("_") if len(key.columns) > 1 else [name] for name in key.names)
        flags = [all(map(is_missing, names)) or any(map(headers.is_summary_name, names)) for names in parts]
        return np.array(flags)[key.codes]

    lacks_sample, lacks_feature = is_unnamed(layout.samples), is_unnamed(layout.features)
    is_excluded = lacks_sample & lacks_feature
    suspects = np.flatnonzero(lacks_sample ^ lacks_feature)
    texts = clean_cells([values.cells[code] for code in values.codes[suspects].tolist()])
    is_excluded[suspects] = np.isnan(NumberParser().parse_cells(texts))
    return np.flatnonzero(~is_excluded)


def _validate_unique_pairs(grid: Grid, rows: np.ndarray, samples: Key, features: Key) -> None:
    if samples.count_pairs(features) < rows.size:
        index = int(pd.Series(samples.encode_pairs(features)).duplicated().argmax())
        raise InputError(
            f"In {grid.source}, {grid.locate_row(rows[index])} is a second row for "
            f"{format_names([features.names[features.codes[index]]])} in sample "
            f"{format_names([samples.names[samples.codes[index]]])}, and no column distinguishes them. Sum "
            "the rows if they are different ASVs, average them if they are replicates, or add the column "
            "with their feature IDs or visits."
        )


def _validate_complete_samples(
    samples: Key, features: Key, values: Sequence[object], source: str, *, is_assay: bool
) -> None:
    """Raise InputError if a table that lists its non-detects has an unmeasured target or a split sample."""
    row_counts, feature_count = np.bincount(samples.codes), len(features.names)
    incomplete = np.flatnonzero(row_counts < feature_count)
    if not 0 < incomplete.size <= max(0.25 * row_counts.size, min(2, row_counts.size - 2)):
        return
    listed = features.codes[np.isin(samples.codes, incomplete)]
    is_split = incomplete.size > 1 and np.ptp(np.bincount(listed, minlength=feature_count)) == 0
    lists_non_detects = not all(NumberParser().parse_cells(set(values)))
    if lists_non_detects and (is_split or is_assay):
        absent = np.setdiff1d(np.arange(feature_count), features.codes[samples.codes == incomplete[0]])
        raise InputError(
            f"{source} lists every taxon for each sample except "
            f"{format_names(samples.names[code] for code in incomplete)}; the first has no row for "
            f"{format_names(features.names[code] for code in absent)}. Correct any mistyped sample ID; "
            "`blank_is_zero=True` reads missing rows as 0."
        )


def _extract_feature_lineages(
    grid: Grid, columns: dict[int, Key], features: Key, samples: Key
) -> list[str] | None:
    """Return each feature's lineage, from the taxonomy columns or else from a column of taxon names."""
    feature_rows = features.first_rows
    indices = tuple(index for index, name in enumerate(grid.header) if _is_taxonomy_header(name))
    if indices and (len(indices) > 1 or indices != features.columns):
        return extract_lineages(
            {grid.header[index]: columns[index].get_texts(feature_rows) for index in indices}
        )
    for index, key in columns.items():
        if index not in (*features.columns, *samples.columns):
            names = key.get_texts(feature_rows)
            if headers.are_taxon_names(names) and features.determines(key):
                return names
    return None


class _PivotedGrid(Grid):
    """A long table with the features in rows. A pair without a row is 0."""

    def __init__(
        self,
        grid: Grid,
        rows: np.ndarray,
        values: EncodedColumn,
        samples: Key,
        features: Key,
        lineages: list[str] | None,
    ) -> None:
        annotations = {"feature": features.names} | ({"taxonomy": lineages} if lineages else {})
        self.source, self.separator = grid.source, grid.separator
        self.header, self.row_count = clean_cells([*annotations, *samples.names]), len(features.names)
        self._grid, self._rows = grid, rows
        self._feature_codes, self._column_codes = features.codes, samples.codes + len(annotations)
        # `_codes` has the grid's shape and indexes `_cells`: "0", the annotations, and then the values.
        self._cells = np.array(["0", *chain(*annotations.values()), *values.cells], dtype=object)
        self._codes = np.zeros((self.row_count, len(self.header)), dtype=np.int32)
        value_start = 1 + len(annotations) * self.row_count
        self._codes[:, : len(annotations)] = np.arange(1, value_start).reshape(len(annotations), -1).T
        self._codes[self._feature_codes, self._column_codes] = value_start + values.codes

    def parse_numbers(self, parser: NumberParser) -> sparse.csr_array:
        return to_sparse(np.array(parser.parse_cells(self._cells))[self._codes])

    def get_row(self, index: int) -> Sequence[object]:
        return self._cells[self._codes[index]].tolist()

    def get_columns(self, indices: Sequence[int]) -> list[Sequence[object]]:
        return [self._cells[self._codes[:, index]].tolist() for index in indices]

    def has_thousands_pattern(self) -> bool:
        return detect_thousands_pattern(self._cells)

    def locate_row(self, index: int) -> str:
        return self._grid.locate_row(self._rows[(self._feature_codes == index).argmax()])

    def locate_cell(self, row: int, column: int) -> str:
        is_match = (self._feature_codes == row) & (self._column_codes == column)
        return self._grid.locate_row(self._rows[is_match.argmax()])


def _build_wide_hints(grid: Grid, hints: Hints, samples: Key) -> Hints:
    not_taxon = tuple(name for name in hints.options.not_taxon if not match_columns(name, grid.header))
    options = replace(hints.options, taxa_in="rows", id_column=None, not_taxon=not_taxon)
    sample_ids = frozenset(name for name in samples.names if not headers.is_summary_name(name))
    return replace(hints, options=options, known_samples=sample_ids)
