"""BIOM 1.0 (JSON) and BIOM 2 (HDF5). BIOM's TSV export is read as delimited text."""

import json
import re
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from scipy import sparse

from bvkit.cohort.cells import to_text
from bvkit.core.errors import InputError
from bvkit.core.installation import ENVIRONMENT_DIRECTORY, HDF5_PYTHON_VERSION, format_install_command
from bvkit.io.files import InputFile, decode_text, translate_parser_errors
from bvkit.io.grid import build_text_frame
from bvkit.io.layout.nested_ranks import collapse_nested_ranks
from bvkit.io.parsed_table import ParsedTable, build_table, validate_shape
from bvkit.io.taxonomy import extract_lineages

MAX_NONZERO_VALUES = 50_000_000
_MAX_METADATA_COLUMNS = 1000
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_SNIFFED_BYTES = 4096
_JSON_MATRIX = re.compile(r'"data"\s*:\s*(\[\s*\[[-+0-9.eE,\s\[\]]*\])')

type _AxisMetadata = Sequence[Mapping[str, Any] | None]


def sniff_json(file: InputFile) -> bool:
    """Accept text that starts with a JSON object."""
    return bool(re.match(r'\s*\{\s*"', decode_text(file.data[:_SNIFFED_BYTES])))


def read_json(file: InputFile) -> ParsedTable:
    """Read BIOM 1.0. NumPy parses the matrix, which as Python lists would use ten times the memory."""
    text = decode_text(file.data)
    with translate_parser_errors("BIOM (JSON)", file.source):
        match = _JSON_MATRIX.search(text)
        document = json.loads(text[: match.start(1)] + "[]" + text[match.end(1) :] if match else text)
        rows, columns = document["rows"], document["columns"]
        validate_shape(len(columns), len(rows), file.source)
        if match:
            numbers = np.fromstring(match[1].replace("[", " ").replace("]", " "), sep=",")
        else:
            numbers = np.array(document["data"], dtype=float)
        if document["matrix_type"] == "dense":
            values = sparse.csr_array(numbers.reshape(len(rows), len(columns)).T)
        else:
            feature_indices, sample_indices, data = (
                np.nan_to_num(numbers, copy=False, nan=-1).reshape(-1, 3).T
            )
            coordinates = (
                sample_indices.clip(-1, len(columns)).astype(np.int32),
                feature_indices.clip(-1, len(rows)).astype(np.int32),
            )
            values = sparse.csr_array((data, coordinates), shape=(len(columns), len(rows)))
        ids = [[entry["id"] for entry in axis] for axis in (columns, rows)]
        metadata = [[entry.get("metadata") for entry in axis] for axis in (columns, rows)]
        return _build_parsed_table(values, *ids, *metadata, source=file.source, format="BIOM (JSON)")


def sniff_hdf5(file: InputFile) -> bool:
    """Accept any HDF5 file."""
    return file.data.startswith(_HDF5_SIGNATURE)


def read_hdf5(file: InputFile) -> ParsedTable:
    """Read BIOM 2 with biom-format, after validating the sizes that the file declares."""
    source = file.source
    try:
        import biom
        import h5py
    except ModuleNotFoundError as error:
        raise InputError(
            f"{source} is HDF5 input, which requires h5py and biom-format; bvkit installs them only on "
            f"Python {HDF5_PYTHON_VERSION}. Run this command, then activate {ENVIRONMENT_DIRECTORY}: "
            f"{format_install_command()}"
        ) from error

    with translate_parser_errors("BIOM (HDF5)", source), h5py.File(BytesIO(file.data), "r") as root:
        validate_shape(len(root["sample/ids"]), len(root["observation/ids"]), source)
        if (
            max(root[f"sample/matrix/{name}"].size for name in ("data", "indices", "indptr"))
            > MAX_NONZERO_VALUES
        ):
            raise InputError(
                f"{source} exceeds the limit of {MAX_NONZERO_VALUES:,} non-zero values. Split it."
            )
        table = biom.Table.from_hdf5(root)
        ids = [table.ids(axis).tolist() for axis in ("sample", "observation")]
        metadata = [table.metadata(axis=axis) or () for axis in ("sample", "observation")]
        format = file.container_format or "BIOM (HDF5)"
        return _build_parsed_table(table.matrix_data.T, *ids, *metadata, source=source, format=format)


def _build_parsed_table(
    values: sparse.sparray,
    sample_ids: Sequence[object],
    feature_ids: Sequence[object],
    sample_metadata: _AxisMetadata,
    feature_metadata: _AxisMetadata,
    *,
    source: str,
    format: str,
) -> ParsedTable:
    lineages = extract_lineages(_to_text_columns(feature_metadata))
    table = build_table(
        values, list(map(to_text, sample_ids)), list(map(to_text, feature_ids)), source, lineages
    )
    table, notes = collapse_nested_ranks(table)
    columns = _to_text_columns(sample_metadata)
    metadata = build_text_frame(list(columns), list(columns.values()))
    return ParsedTable(table, format, metadata, notes=tuple(notes))


def _to_text_columns(records: _AxisMetadata) -> dict[str, list[str]]:
    names = list(dict.fromkeys(name for record in records for name in record or ()))[:_MAX_METADATA_COLUMNS]
    return {name: [_format_value((record or {}).get(name)) for record in records] for name in names}


def _format_value(value: object) -> str:
    return ";".join(map(to_text, value)) if isinstance(value, list | tuple) else to_text(value)
