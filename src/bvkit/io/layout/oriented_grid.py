"""`OrientedGrid`: a samples x variables view of a grid in either orientation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bvkit.cohort.cells import to_alphanumeric
from bvkit.io.grid import Grid, clean_cells
from bvkit.io.layout.headers import FEATURE_ID_HEADER, LINEAGE_HEADER, RANK_PREFIXES


@dataclass(frozen=True, eq=False)
class OrientedGrid:
    """A grid with named axes. `samples` still includes annotations, and `variables` includes metadata."""

    grid: Grid
    taxa_in_rows: bool
    id_column: int | None
    """The index of the grid column with the row IDs, if there is one."""
    samples: list[str]
    variables: list[str]

    @property
    def has_sample_ids(self) -> bool:
        """Whether `samples` comes from the file."""
        return self.taxa_in_rows or self.id_column is not None

    def has_feature_header(self) -> bool:
        """Return whether a header such as "OTU ID" or "Genus" declares that the rows are features."""
        if not self.taxa_in_rows:
            return False
        key = to_alphanumeric(self.grid.header[self.id_column or 0])
        patterns = (FEATURE_ID_HEADER, LINEAGE_HEADER)
        return (
            self.id_column is None
            or key in RANK_PREFIXES
            or any(pattern.fullmatch(key) for pattern in patterns)
        )

    def orient_values(self, values: sparse.csr_array) -> sparse.csr_array:
        """Convert the grid's rows x columns `values` to samples x variables."""
        return values.T.tocsr() if self.taxa_in_rows else values

    def get_variable_texts(self, indices: Sequence[int]) -> list[list[str]]:
        """Return the text of the variables at `indices`, in every sample."""
        return self._get_texts(indices, self.taxa_in_rows)

    def get_sample_texts(self, indices: Sequence[int]) -> list[list[str]]:
        """Return the text of every variable in the samples at `indices`."""
        return self._get_texts(indices, not self.taxa_in_rows)

    def _get_texts(self, indices: Sequence[int], by_row: bool) -> list[list[str]]:
        if by_row:
            return [clean_cells(self.grid.get_row(row)) for row in indices]
        return self.grid.get_text_columns(indices)

    def collect_distinct_texts(self, samples: np.ndarray, variables: np.ndarray) -> set[str]:
        """Return the distinct string cells in the block of `samples` and `variables`."""
        rows, columns = (variables, samples) if self.taxa_in_rows else (samples, variables)
        distinct: set[object] = set()
        column_indices = columns.tolist()
        for row in rows:
            distinct.update(map(self.grid.get_row(row).__getitem__, column_indices))
        return {cell for cell in distinct if isinstance(cell, str)}

    def iter_cells(self, samples: np.ndarray, variables: np.ndarray) -> Iterator[tuple[int, object]]:
        """Yield `i` and the raw cell at `samples[i]`, `variables[i]`, in file order."""
        rows, columns = (variables, samples) if self.taxa_in_rows else (samples, variables)
        current_row, cells = -1, self.grid.get_row(0)
        for index in np.lexsort((columns, rows)).tolist():
            if rows[index] != current_row:
                current_row, cells = rows[index], self.grid.get_row(rows[index])
            yield index, cells[columns[index]]

    def locate_cell(self, sample: int, variable: int) -> str:
        """Return a cell's line or row in the source, for error messages."""
        return self.grid.locate_cell(*((variable, sample) if self.taxa_in_rows else (sample, variable)))
