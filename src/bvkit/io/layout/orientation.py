"""Infer whether taxa are in rows or in columns, and which column contains the row IDs."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bvkit.cohort.cells import find_column, match_columns, to_alphanumeric
from bvkit.core.errors import InputError, format_names
from bvkit.io.grid import Grid
from bvkit.io.layout.headers import (
    FEATURE_ID_HEADER,
    LINEAGE_HEADER,
    RANK_PREFIXES,
    SAMPLE_ID_HEADER,
    SUBJECT_HEADER,
)
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.oriented_grid import OrientedGrid
from bvkit.io.parsed_table import MAX_ABUNDANCE
from bvkit.io.taxonomy import extract_lineages

_INSPECTED_NAME_COUNT = 60  # Per column, and for the header.
_MAX_ID_CANDIDATES = 200
MIN_TAXON_FRACTION = 0.3
_ID_SUFFIXES = ("id", "name", "code", "accession", "alias")
_SEQUENCE = re.compile("[ACGTN]{40,}")


def infer_orientation(grid: Grid, values: sparse.csr_array, hints: Hints) -> OrientedGrid:
    """Orient `grid` by the `taxa_in` option or by evidence; raise InputError if there is neither."""
    is_text = (
        2 * np.bincount(values.indices[np.isnan(values.data)], minlength=len(grid.header)) > grid.row_count
    )
    keys = [to_alphanumeric(name) if len(name) < 40 else "?" for name in grid.header]
    candidates = [
        index
        for index, key in enumerate(keys)
        if is_text[index]
        or index == 0
        or key == "unnamed0"  # No other ID header has a digit.
        or (key.isalpha() and (SAMPLE_ID_HEADER.fullmatch(key) or FEATURE_ID_HEADER.fullmatch(key)))
    ][:_MAX_ID_CANDIDATES]
    columns = dict(zip(candidates, grid.get_text_columns(candidates), strict=True))
    taxa_in = hints.options.taxa_in
    if not (taxa_in == "rows" if taxa_in else _has_taxa_in_rows(grid, values, columns, hints)):
        id_column = _find_sample_id_column(grid, keys, columns, is_text, hints)
        sample_ids = [""] * grid.row_count if id_column is None else grid.get_text_columns([id_column])[0]
        return OrientedGrid(grid, False, id_column, sample_ids, grid.header)
    id_column = _find_feature_id_column(keys, columns, is_text, hints)
    rank_columns = {keys[index]: cells for index, cells in columns.items() if keys[index] in RANK_PREFIXES}
    features = columns[id_column] if id_column is not None else extract_lineages(rank_columns) or columns[0]
    return OrientedGrid(grid, True, id_column, grid.header, features)


def _has_taxa_in_rows(
    grid: Grid, values: sparse.csr_array, columns: dict[int, list[str]], hints: Hints
) -> bool:
    """Apply the tests from strongest to weakest. `columns` has the text of the candidate ID columns."""
    column_names = [name for index, name in enumerate(grid.header) if index not in columns or index == 0]
    if len(column_names) > 1 and hints.classify_name(column_names[0]) != "taxon":
        column_names = column_names[1:]
    row_names = columns[0]
    column_taxon_fraction = compute_taxon_fraction(column_names, hints)
    # Discount repeats: a dominant-taxon metadata column repeats names, and a feature ID column does not.
    row_taxon_fraction = max(
        compute_taxon_fraction(cells, hints) * (len(set(cells)) / len(cells) if column_taxon_fraction else 1)
        for cells in columns.values()
    )
    if (row_taxon_fraction >= MIN_TAXON_FRACTION) != (column_taxon_fraction >= MIN_TAXON_FRACTION):
        return row_taxon_fraction > column_taxon_fraction
    column_overlap, row_overlap = map(hints.compute_metadata_overlap, (column_names, row_names))
    if abs(column_overlap - row_overlap) >= 0.3 or (column_overlap > 0) != (row_overlap > 0):
        return column_overlap > row_overlap
    first_key = to_alphanumeric(grid.header[0])
    evidence = [
        (_has_option_column(row_names, hints), _has_option_column(grid.header, hints)),
        (_has_label_name(row_names), _has_label_name(grid.header)),
        (row_taxon_fraction > 0, column_taxon_fraction > 0),
        _check_relative_totals(values, columns),
        (
            bool(FEATURE_ID_HEADER.fullmatch(first_key)) and first_key != "name",
            "sample" in first_key or "specimen" in first_key,
        ),
    ]
    for supports_rows, supports_columns in evidence:
        if supports_rows != supports_columns:
            return supports_rows
    raise InputError(
        f"The orientation of {grid.source} is ambiguous: its columns are {format_names(column_names, 3)} and "
        f"its rows are {format_names(row_names, 3)}. Specify `taxa_in='rows'` or `taxa_in='columns'`."
    )


def compute_taxon_fraction(names: Sequence[str], hints: Hints) -> float:
    """Estimate the fraction of taxon names among the `names` that are not metadata."""
    step = max(1, len(names) // _INSPECTED_NAME_COUNT)
    roles = [hints.classify_name(name) for name in names[::step] if name]
    return roles.count("taxon") / max(1, len(roles) - roles.count("metadata"))


def _has_option_column(names: Sequence[str], hints: Hints) -> bool:
    return any(match_columns(name, names) for name in hints.option_columns)


def _has_label_name(names: Sequence[str]) -> bool:
    return any("nugent" in name.lower() or "amsel" in name.lower() for name in names)


def _check_relative_totals(values: sparse.csr_array, columns: dict[int, list[str]]) -> tuple[bool, bool]:
    """Return whether all columns, and whether all rows, sum to 1 or to 100, ignoring `columns`."""
    block = values[:, np.setdiff1d(np.arange(values.shape[1]), list(columns))]
    block.data[~(np.abs(block.data) < MAX_ABUNDANCE)] = 0
    by_column, by_row = (
        bool(sums.size) and any(np.allclose(sums, total, rtol=0.01) for total in (1, 100))
        for sums in (block.sum(axis=0), block.sum(axis=1))
    )
    return by_column, by_row


def _is_mostly_unique(cells: list[str]) -> bool:
    """Tolerate some duplicate or empty IDs, so that validation can report them."""
    return len(set(cells)) > 0.6 * len(cells)


def _is_unique(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(set(filled)) == len(filled) > 0


def _is_row_index(cells: list[str]) -> bool:
    """Return whether `cells` are the consecutive row numbers that R and pandas write."""
    return any(all(cell == str(row) for row, cell in enumerate(cells, start)) for start in (0, 1))


def _find_feature_id_column(
    keys: list[str], columns: dict[int, list[str]], is_text: np.ndarray, hints: Hints
) -> int | None:
    """Return the index of the feature name or ID column, or None if only rank columns identify rows."""
    rank_columns = [index for index in columns if keys[index] in RANK_PREFIXES]
    candidates = [index for index in columns if keys[index] not in RANK_PREFIXES]
    by_header = [
        index for index in candidates if FEATURE_ID_HEADER.fullmatch(keys[index]) or keys[index] == "id"
    ]
    by_content = [
        index for index in candidates if compute_taxon_fraction(columns[index], hints) >= MIN_TAXON_FRACTION
    ]
    matches = [*by_content, *by_header]
    if id_columns := [index for index in matches if not LINEAGE_HEADER.fullmatch(keys[index])]:
        id_column = min(id_columns)
        # Sequences annotate the features, if the first column identifies them.
        is_sequence = bool(_SEQUENCE.fullmatch(columns[id_column][0])) and not hints.known_taxa
        return 0 if is_sequence and is_text[0] and 0 in candidates and _is_unique(columns[0]) else id_column
    is_first_numeric_id = SAMPLE_ID_HEADER.fullmatch(keys[0]) and not (
        (by_content or rank_columns) and _is_row_index(columns[0])
    )
    if 0 in candidates and (is_text[0] or is_first_numeric_id):
        return 0
    if matches:
        return matches[0]
    if rank_columns:
        return rank_columns[0] if len(rank_columns) == 1 else None
    return next((index for index in candidates if is_text[index] and _is_mostly_unique(columns[index])), 0)


def _find_id_beside_row_numbers(
    keys: list[str], columns: dict[int, list[str]], is_text: np.ndarray, hints: Hints
) -> int | None:
    """Return the ID column of a data frame whose unnamed first column has only row numbers, if it has one."""
    if not all(cell.isdecimal() and (cell == "0" or cell[0] != "0") for cell in columns[0]):
        return None
    unique_columns = [
        index for index in columns if is_text[index] and all(columns[index]) and _is_unique(columns[index])
    ]
    if hints.metadata.empty:
        return next(
            (index for index in unique_columns if index == 1 or keys[index].endswith(_ID_SUFFIXES)), None
        )
    overlaps = {index: hints.compute_metadata_overlap(columns[index]) for index in (*unique_columns, 0)}
    return max(overlaps, key=lambda index: overlaps[index])


def _find_sample_id_column(
    grid: Grid, keys: list[str], columns: dict[int, list[str]], is_text: np.ndarray, hints: Hints
) -> int | None:
    """Return the index of the sample ID column, or None if there is none."""
    requested = hints.options.id_column
    if requested and (hints.metadata.empty or match_columns(requested, grid.header)):
        return grid.header.index(find_column(requested, grid.header, "`id_column`", grid.source))
    by_header = [
        index for index in columns if SAMPLE_ID_HEADER.fullmatch(keys[index]) and any(columns[index])
    ]
    # Priority: "sample_id", then "sample", then others such as "run", then row numbers.
    by_header.sort(
        key=lambda index: (
            _is_row_index(columns[index]),
            "sample" not in keys[index],
            not keys[index].endswith("id"),
        )
    )
    if (
        by_header == [0]
        and not keys[0]
        and (named_id := _find_id_beside_row_numbers(keys, columns, is_text, hints))
    ):
        return named_id
    for index in by_header:
        if _is_mostly_unique(columns[index]) or keys[index] in ("sampleid", "sample", "id", ""):
            return index
    if "numotus" in keys and "group" in keys:  # A mothur shared file with reordered columns.
        return keys.index("group")
    first_role = hints.classify_name(grid.header[0])
    # Duplicates are expected in a subject or metadata column, such as "patient" or "ethnicity".
    may_repeat = SUBJECT_HEADER.fullmatch(keys[0]) or (
        first_role == "metadata" and not keys[0].endswith("id")
    )
    if is_text[0] and (_is_unique(columns[0]) or (_is_mostly_unique(columns[0]) and not may_repeat)):
        return 0
    is_first_numeric_id = 3 * sum(map(str.isdigit, columns[0])) > 2 * grid.row_count and (
        keys[0].endswith("id") or first_role == "unknown"
    )
    unique_columns = [
        index
        for index in columns
        if _is_unique(columns[index]) and (is_text[index] or (index == 0 and is_first_numeric_id))
    ]
    return max(
        unique_columns,
        key=lambda index: (hints.compute_metadata_overlap(columns[index]), keys[index].endswith("id")),
        default=None,
    )
