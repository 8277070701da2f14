"""`Profile`: the output of a taxonomic profiler, before the validation that makes it an abundance table.

The profiles of a directory are merged and then validated once, which is faster than validating each.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from bvkit.cohort.cells import to_alphanumeric
from bvkit.cohort.table import Unit
from bvkit.core.errors import InputError, format_names
from bvkit.io.grid import Grid
from bvkit.io.number_parser import NumberParser, find_decimal_mark_examples
from bvkit.io.parsed_table import ParsedTable, build_table


@dataclass(frozen=True, eq=False)
class Profile:
    """The abundances of one sample, or of the samples in a merged file."""

    format: str
    sample_ids: Sequence[str]
    features: Sequence[str]
    """May repeat a name; such features are summed."""
    values: np.ndarray
    """Samples x features."""
    lineages: Sequence[str] | None = None
    notes: tuple[str, ...] = ()
    non_taxon_fields: tuple[str, ...] = ()
    unit: Unit | None = None
    """None if the format does not determine it."""

    @classmethod
    def from_parsed_table(cls, parsed: ParsedTable) -> Profile:
        """Convert `parsed`, without its metadata."""
        table = parsed.table
        values = table.values.toarray()
        return cls(parsed.format, table.sample_ids, table.features, values, table.lineages, parsed.notes)

    def to_parsed_table(self, source: str) -> ParsedTable:
        """Sum repeated features and validate the profile."""
        index_by_name: dict[str, int] = {}
        indices = [index_by_name.setdefault(name, len(index_by_name)) for name in self.features]
        values = np.zeros((len(self.sample_ids), len(index_by_name)))
        np.add.at(values.T, np.array(indices, dtype=int), self.values.T)
        lineages = self.lineages and list(dict(zip(self.features, self.lineages, strict=True)).values())
        table = build_table(values, self.sample_ids, list(index_by_name), source, lineages, self.unit)
        return ParsedTable(table, self.format, non_taxon_fields=self.non_taxon_fields, notes=self.notes)

    def select_features(self, is_selected: Sequence[bool]) -> Profile:
        """Return the profile of the features where `is_selected` is true."""
        indices = np.flatnonzero(is_selected).tolist()
        return replace(
            self,
            features=[self.features[index] for index in indices],
            values=self.values[:, indices],
            lineages=self.lineages and [self.lineages[index] for index in indices],
        )


def index_header(grid: Grid) -> Mapping[str, int]:
    """Map the alphanumeric form of each leading header to its column index."""
    return _index_names(tuple(grid.header[:40]))


@lru_cache(maxsize=8)
def _index_names(names: tuple[str, ...]) -> Mapping[str, int]:
    return {to_alphanumeric(name): index for index, name in reversed(list(enumerate(names)))}


def list_other_fields(grid: Grid, used_columns: Sequence[int]) -> tuple[str, ...]:
    """Return the headers of the columns outside `used_columns`."""
    used = set(used_columns)
    return tuple(name for index, name in enumerate(grid.header) if name and index not in used)


def parse_columns(
    grid: Grid, indices: Sequence[int], *, is_count: bool, blank_is_zero: bool = False
) -> np.ndarray:
    """Parse the columns at `indices` into the rows of an array; raise InputError for an invalid cell.

    With `is_count`, 1,091 and 1.091 have a thousands separator; otherwise both have a decimal mark.
    """
    columns = grid.get_text_columns(indices)
    if blank_is_zero:
        columns = [["0" if cell in ("", "NA") else cell for cell in cells] for cells in columns]
    try:
        values = np.array(columns, dtype=np.int64 if is_count else float).astype(float)
    except ValueError, OverflowError:
        values = _parse_formatted_cells(columns, is_count)
    for column, row in np.argwhere(~np.isfinite(values) | (values < 0))[:1].tolist():
        raise InputError(
            f"In {grid.source}, {grid.locate_row(row)} has {format_names([columns[column][row]])} in column "
            f"{grid.header[indices[column]]!r}; expected a non-negative number. Export the file again."
        )
    return values


def _parse_formatted_cells(columns: list[list[str]], is_count: bool) -> np.ndarray:
    examples = find_decimal_mark_examples(cell for cells in columns for cell in cells)
    if examples.keys() == {"either"}:
        has_decimal_comma = ("," in examples["either"]) != is_count
    else:
        has_decimal_comma = "comma" in examples
    parser = NumberParser("comma" if has_decimal_comma else "point")
    return np.array([parser.parse_cells(cells) for cells in columns])
