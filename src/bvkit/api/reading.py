"""The public functions that build a cohort: `read` and `from_frames`."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from bvkit.cohort.cells import to_text
from bvkit.cohort.cohort import Cohort
from bvkit.core.errors import InputError
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.input import InputOptions
from bvkit.core.settings.keywords import FrameKeywords, InputKeywords
from bvkit.core.settings.signature import expand_signature
from bvkit.io.formats.h5ad import AnnDataLike
from bvkit.io.load import load_anndata, load_cohort, load_frames


@expand_signature(InputOptions)
def read(
    source: str | Path | AnnDataLike,
    *,
    keep_empty: bool = False,
    known_taxa: Collection[str] = (),
    **options: Unpack[InputKeywords],
) -> Cohort:
    """Read an abundance table, a directory of profiles, a public cohort or an AnnData object.

    Parameters
    ----------
    source
        A path, a public cohort's name such as "ravel2011", or an AnnData object.
    keep_empty
        Keep samples without reads or without metadata, so that `predict` reports them.
    known_taxa
        Names to read as taxa wherever they occur, such as the targets of an assay.
    **options
        The input options of `bvkit inspect --help`, with `_` for `-`. `where` may also be a dict.

    Returns
    -------
    Cohort
        Its `notes` say how the input was read.

    Raises
    ------
    InputError
        If the input is invalid or ambiguous.

    Examples
    --------
    >>> import bvkit
    >>> bvkit.read("ravel2011")
    <Cohort 'ravel2011': 394 samples x 247 features>
    """
    if isinstance(source, pd.DataFrame):
        raise InputError("bvkit.read takes a path or a cohort's name. Pass a DataFrame to from_frames.")
    input_options = build_input_options(options)
    if isinstance(source, AnnDataLike):
        return load_anndata(source, input_options, keep_empty=keep_empty, known_taxa=known_taxa)
    return load_cohort(source, input_options, keep_empty=keep_empty, known_taxa=known_taxa)


@expand_signature(InputOptions)
def from_frames(
    abundances: pd.DataFrame,
    metadata: pd.DataFrame | None = None,
    taxonomy: pd.DataFrame | None = None,
    *,
    name: str = "The cohort",
    keep_empty: bool = False,
    known_taxa: Collection[str] = (),
    **options: Unpack[FrameKeywords],
) -> Cohort:
    """Build a cohort from DataFrames, which are read as their files would be.

    Parameters
    ----------
    abundances
        Taxa in rows or in columns, with IDs in the index or in a column.
    metadata
        One row per sample, matched by ID.
    taxonomy
        One row per feature, with its lineage.
    name
        The cohort's name in reports.
    keep_empty
        Keep samples without reads or without metadata, so that `predict` reports them.
    known_taxa
        Names to read as taxa wherever they occur, such as the targets of an assay.
    **options
        The input options of `bvkit inspect --help`, with `_` for `-`. `where` may also be a dict.

    Returns
    -------
    Cohort
        Its `notes` say how the input was read.

    Raises
    ------
    InputError
        If the input is invalid or ambiguous.

    Examples
    --------
    >>> import bvkit, pandas as pd
    >>> counts = {"Lactobacillus iners": [900, 40], "Gardnerella vaginalis": [15, 700]}
    >>> bvkit.from_frames(pd.DataFrame(counts, index=["s1", "s2"]), name="pilot")
    <Cohort 'pilot': 2 samples x 2 features>
    """
    return load_frames(
        abundances,
        metadata,
        taxonomy,
        build_input_options(options),
        name,
        keep_empty=keep_empty,
        known_taxa=known_taxa,
    )


def build_input_options(keywords: Mapping[str, Any]) -> InputOptions:
    """Validate the options, accepting a scalar for a list, a number for text and a dict for `where`."""
    options = {name: value for name, value in keywords.items() if value is not None}
    if isinstance(where := options.get("where"), dict):
        options["where"] = [
            f"{column}={to_text(value)}" for column, values in where.items() for value in _to_list(values)
        ]
    for name in options.keys() & {"negative", "covariate", "where", "taxon", "not_taxon"}:
        options[name] = tuple(map(to_text, _to_list(options[name])))
    for name in options.keys() & {"positive", "level"}:
        options[name] = to_text(options[name])
    return build_settings(InputOptions, options)


def _to_list(value: Any) -> list[Any]:
    return list(value) if pd.api.types.is_list_like(value) else [value]
