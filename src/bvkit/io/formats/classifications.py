"""Taxonomy files without a header: those of SINTAX, the RDP classifier, speciateIT, QIIME 1 and mothur."""

import re
from collections.abc import Iterable, Sequence
from itertools import filterfalse, takewhile, zip_longest

import pandas as pd

from bvkit.cohort.cells import is_missing, parse_number
from bvkit.io.grid import build_text_frame, clean_cells
from bvkit.io.records import Records
from bvkit.io.taxonomy import is_taxon_column
from bvkit.taxonomy.taxon import is_taxon_name

MIN_CONFIDENCE = 0.8
"""The cutoff for output that was written without one."""
_SINTAX_FIELD = re.compile(r"([a-z]:[^,]*)\(([0-9.]+)\)(?:,|$)")
_SINTAX_LINEAGE = re.compile(r"[a-z]:[^,(]*(?:,|$)")
"""The start of a lineage without confidences, which SINTAX adds if it is given a cutoff."""
_RDP_TOP_RANK = re.compile(r"(rootrank|domain)$")
_UNASSIGNED = re.compile(r"unassigned|unclassified|unknown|no blast hit", re.IGNORECASE)
_MAX_COLUMNS = 40


def read_headerless_records(records: Records) -> pd.DataFrame | None:
    """Read delimited text as a taxonomy without a header; return None if it is not one."""
    lines = (line for line in records.lines if not line.startswith("# "))
    return _read_rows([line.split(records.separator, _MAX_COLUMNS) for line in lines])


def restore_header_row(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the text table `frame`, with its header as the first row if that header is a classification."""
    if not any(map(is_taxon_name, frame.columns[1:_MAX_COLUMNS])):
        return frame
    restored = _read_rows([list(frame.columns), *frame.to_numpy().tolist()])
    return frame if restored is None else restored


def _read_rows(rows: Sequence[Sequence[str]]) -> pd.DataFrame | None:
    """Build the columns `Feature ID` and `Taxon`, if the first row of several cells is a classification."""
    first_row = next((clean_cells(row[1:]) for row in rows if any(map(str.strip, row[1:]))), [])
    if not any(map(_is_classification, first_row)):
        return None
    ids, *columns = map(clean_cells, zip_longest(*(row for row in rows if len(row) > 1), fillvalue=""))
    lineages = _extract_lineages(columns)
    return None if lineages is None else build_text_frame(["Feature ID", "Taxon"], [ids, lineages])


def _extract_lineages(columns: list[list[str]]) -> list[str] | None:
    rows = zip(*columns, strict=True)
    if predictions := _find_column(columns, _SINTAX_FIELD):
        lineages = _find_column(columns, _SINTAX_LINEAGE)
        return lineages or [_apply_cutoff(_SINTAX_FIELD.findall(text)) for text in predictions]
    if _find_column(
        columns[2:], _RDP_TOP_RANK
    ):  # After the strand: a name, a rank and a confidence, repeated.
        return [_apply_cutoff(zip(row[1::3], row[3::3], strict=False)) for row in rows]
    if not is_taxon_column(columns[0]):
        return None
    rank_count = len(list(takewhile(_is_text_column, columns)))
    return [";".join(filterfalse(is_missing, row[:rank_count])) for row in rows]


def _find_column(columns: list[list[str]], pattern: re.Pattern[str]) -> list[str] | None:
    return next((cells for cells in columns if any(map(pattern.match, cells[:50]))), None)


def _is_classification(cell: str) -> bool:
    return bool(_UNASSIGNED.match(cell) or _SINTAX_FIELD.match(cell)) or is_taxon_name(cell)


def _is_text_column(cells: Sequence[str]) -> bool:
    return 2 * sum(parse_number(cell) >= 0 for cell in cells[:50]) < len(cells[:50])


def _apply_cutoff(fields: Iterable[tuple[str, str]]) -> str:
    """Join the names of the (name, confidence) `fields` that precede the first below `MIN_CONFIDENCE`."""
    confident_fields = takewhile(lambda field: parse_number(field[1]) >= MIN_CONFIDENCE, fields)
    return ";".join(name for name, _ in confident_fields)
