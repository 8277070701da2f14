"""AnnData objects and their .h5ad files."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.core.errors import InputError
from bvkit.core.installation import ENVIRONMENT_DIRECTORY, HDF5_PYTHON_VERSION, format_install_command
from bvkit.io.files import InputFile, translate_parser_errors
from bvkit.io.formats.biom import MAX_NONZERO_VALUES, sniff_hdf5
from bvkit.io.grid import MAX_CELLS, build_text_frame, clean_cells
from bvkit.io.layout.nested_ranks import collapse_nested_ranks
from bvkit.io.parsed_table import MAX_SAMPLES, ParsedTable, build_table
from bvkit.io.taxonomy import extract_lineages, is_taxon_column

_COUNT_LAYERS = ("counts", "raw_counts", "raw")


@runtime_checkable
class AnnDataLike(Protocol):
    """The attributes of `anndata.AnnData` that are read, so that objects need no import of anndata."""

    X: Any
    obs: Any
    var: Any
    layers: Any
    uns: Any


def sniff_h5ad(file: InputFile) -> bool:
    """Accept HDF5 with the attribute that anndata writes on every group. This needs no HDF5 library."""
    return sniff_hdf5(file) and b"encoding-type" in file.data


def read_h5ad(file: InputFile) -> ParsedTable:
    """Read the abundances and the annotations of both axes, but not embeddings or graphs."""
    source = file.source
    try:
        import h5py
        from anndata.io import read_elem
    except ModuleNotFoundError as error:
        raise InputError(
            f"{source} is an AnnData file, which requires Python {HDF5_PYTHON_VERSION} and bvkit's extra "
            f"anndata. Install anndata there, or run this command and activate {ENVIRONMENT_DIRECTORY}: "
            f"{format_install_command('anndata')}"
        ) from error

    with translate_parser_errors("an AnnData file", source), h5py.File(BytesIO(file.data), "r") as root:
        layer = _select_layer(root.get("layers", {}), root.get("uns", {}), source)
        elements = [root[f"layers/{layer}" if layer else "X"], root["obs"], root["var"]]
        for element, max_size in zip(elements, (MAX_NONZERO_VALUES, MAX_SAMPLES, MAX_SAMPLES), strict=True):
            _validate_declared_size(element, max_size, source)
        values, observations, variables = map(read_elem, elements)
        return _build_parsed_table(values, observations, variables, layer, source, None)


def convert_anndata(data: AnnDataLike, source: str, taxa_in: str | None) -> ParsedTable:
    """Convert an object without modifying it. `taxa_in="rows"` means that its observations are taxa."""
    layer = _select_layer(data.layers, data.uns, source)
    values = data.layers[layer] if layer else data.X
    if values is None:
        raise InputError(f"{source} has neither X nor a layer named counts. Store the abundances in either.")
    values = values.to_memory() if hasattr(values, "to_memory") else values  # A backed sparse matrix.
    return _build_parsed_table(values, data.obs, data.var, layer, source, taxa_in)


def _select_layer(layers: Mapping[str, Any], unstructured: Mapping[str, Any], source: str) -> str | None:
    """Return the layer with the original counts, or None for X."""
    layer = next((name for name in _COUNT_LAYERS if name in layers), None)
    if layer is None and "log1p" in unstructured:
        raise InputError(
            f"{source} is log-transformed, which would give wrong relative abundances. Store the "
            "untransformed abundances in a layer named counts."
        )
    return layer


def _validate_declared_size(element: Any, max_size: int, source: str) -> None:
    """Raise InputError for an oversized array, which a small compressed file can declare."""
    if hasattr(element, "keys"):
        for child in element.values():
            _validate_declared_size(child, max_size, source)
    elif element.size > (MAX_CELLS if element.ndim == 2 else max_size):
        raise InputError(f"{source} has an array of {element.size:,} values, which is too large. Split it.")


def _build_parsed_table(
    values: Any,
    observations: pd.DataFrame,
    variables: pd.DataFrame,
    layer: str | None,
    source: str,
    taxa_in: str | None,
) -> ParsedTable:
    values = sparse.csr_array(
        values if sparse.issparse(values) else np.asarray(values, dtype=float), copy=True
    )
    values.check_format(full_check=True)
    samples, features = _Axis(observations), _Axis(variables)
    if taxa_in == "rows" or (taxa_in is None and samples.has_taxa and not features.has_taxa):
        values, samples, features = values.T, features, samples
    table = build_table(values, samples.names, features.names, source, features.lineages)
    table, notes = collapse_nested_ranks(table)
    metadata = build_text_frame(list(samples.columns), list(samples.columns.values()))
    layer_notes = (f"The layer {layer!r} is read instead of X.",) if layer else ()
    return ParsedTable(table, "AnnData", metadata, notes=(*layer_notes, *notes))


class _Axis:
    """The names and text annotations of the observations or the variables."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.names = clean_cells(frame.index.tolist())
        self.columns = {str(name): clean_cells(cells.tolist()) for name, cells in frame.items()}
        self.lineages = extract_lineages(self.columns)
        self.has_taxa = is_taxon_column(self.names) or is_taxon_column(self.lineages or [])
