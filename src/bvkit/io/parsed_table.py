"""The results of readers, and the validation that all formats share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.cohort.table import AbundanceTable, Unit
from bvkit.core.errors import InputError, format_names
from bvkit.io.grid import Grid, get_entry_rows, to_sparse
from bvkit.io.units import infer_unit

MAX_SAMPLES = 2_000_000
MAX_FEATURES = 2_000_000
MAX_ABUNDANCE = 1e100


@dataclass(frozen=True, eq=False)
class ParsedTable:
    """An abundance table with the metadata embedded in its file."""

    table: AbundanceTable
    format: str
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Text, in the table's row order; without columns if the file has no metadata."""
    orientation: str = ""
    non_taxon_fields: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    has_sample_ids: bool = True
    """False if the IDs are generated row numbers, which must not be joined to another file."""
    has_other_tables: bool = False
    """Whether the file has other sheets or objects, which may contain the metadata."""


type FileTable = Grid | ParsedTable


@dataclass(frozen=True, eq=False)
class TableCollection:
    """The named tables of one file: worksheets or R objects."""

    format: str
    tables: Mapping[str, FileTable]


def build_table(
    values: np.ndarray | sparse.sparray,
    sample_ids: Sequence[str],
    features: Sequence[str],
    source: str,
    lineages: Sequence[str] | None = None,
    unit: Unit | None = None,
) -> AbundanceTable:
    """Validate the samples x features `values` and their names, and infer `unit` if it is None."""
    validate_shape(len(sample_ids), len(features), source)
    validate_names(sample_ids, "sample ID", source)
    validate_names(features, "feature name", source)
    matrix = to_sparse(values) if isinstance(values, np.ndarray) else sparse.csr_array(values, dtype=float)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    invalid_entries = np.flatnonzero(~((matrix.data > 0) & (matrix.data < MAX_ABUNDANCE)))[:1]
    if invalid_entries.size:
        value, feature = matrix.data[invalid_entries[0]], features[matrix.indices[invalid_entries[0]]]
        sample_id = sample_ids[get_entry_rows(matrix, invalid_entries)[0]]
        problem = "negative" if value < 0 else "missing" if np.isnan(value) else "too large"
        raise InputError(
            f"In {source}, the abundance of {format_names([feature])} in sample {format_names([sample_id])} "
            f"is {problem} ({value:g}). Provide counts, copies or relative abundances that are not "
            "log-transformed, with 0 for an absent taxon."
        )
    feature_lineages = tuple(lineages) if lineages is not None and any(lineages) else None
    return AbundanceTable(
        matrix, tuple(sample_ids), tuple(features), unit or infer_unit(matrix), feature_lineages
    )


def validate_shape(sample_count: int, feature_count: int, source: str) -> None:
    """Raise InputError if the table is empty, or exceeds `MAX_SAMPLES` or `MAX_FEATURES`."""
    if not sample_count or not feature_count:
        raise InputError(
            f"{source} has {sample_count:,} samples and {feature_count:,} taxa. Provide an abundance table "
            "with a header, at least one sample and at least one taxon."
        )
    if sample_count > MAX_SAMPLES or feature_count > MAX_FEATURES:
        raise InputError(
            f"{source} has {sample_count:,} samples and {feature_count:,} features; the limits are "
            f"{MAX_SAMPLES:,} and {MAX_FEATURES:,}. Split it, or collapse it to species."
        )


def validate_names(names: Sequence[str], description: str, source: str) -> None:
    """Raise InputError if any of `names` is empty or duplicated."""
    distinct = set(names)
    if "" in distinct:
        index = list(names).index("")
        predecessor = f", after {format_names([names[index - 1]])}" if index else ""
        raise InputError(
            f"{source} has an empty {description} (number {index + 1:,}{predecessor}). Fill it in."
        )
    if len(distinct) < len(names):
        duplicates = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(
            f"{source} has a duplicate {description}: {format_names(duplicates)}. Each must be unique: "
            "rename them if they are different, or remove a copy."
        )
