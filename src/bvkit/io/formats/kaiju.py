"""The output of kaiju2table, for one sample or several."""

from pathlib import Path

import numpy as np
import pandas as pd

from bvkit.io.files import get_sample_id
from bvkit.io.formats.profile import Profile, index_header, list_other_fields, parse_columns
from bvkit.io.grid import Grid, validate_cell_count
from bvkit.io.layout.hints import Hints
from bvkit.io.parsed_table import validate_names

_UNRESOLVED_PREFIXES = ("cannot be assigned to a", "belong to a")
_UNRESOLVED_FEATURE = "Unassigned"
_NOTE = (
    "Unclassified reads are excluded. So are the reads without a taxon at the table's rank, unless they are "
    f"most of a sample's classified reads; then they form the feature {_UNRESOLVED_FEATURE!r}."
)


def sniff_table(grid: Grid) -> bool:
    """Accept a grid with kaiju2table's columns."""
    return index_header(grid).keys() >= {"file", "percent", "reads", "taxonid", "taxonname"}


def read_table(grid: Grid, hints: Hints) -> Profile:
    """Read each taxon's read count. A sample is named after its entry in the file column."""
    columns = [index_header(grid)[key] for key in ("file", "taxonname", "taxonid", "reads")]
    paths, names, taxids = grid.get_text_columns(columns[:3])
    (counts,) = parse_columns(grid, columns[3:], is_count=True)
    validate_names(
        [f"{name} ({taxid}) in {path}" for path, name, taxid in zip(paths, names, taxids, strict=True)],
        "row",
        grid.source,
    )
    names = [
        _UNRESOLVED_FEATURE if name.startswith(_UNRESOLVED_PREFIXES) else name.rstrip(";") for name in names
    ]
    (rows, files), (indices, features) = (
        pd.factorize(np.array(cells, dtype=object)) for cells in (paths, names)
    )
    validate_cell_count(10 * len(files), len(features), grid.source)
    values = np.zeros((len(files), len(features)))
    np.add.at(values, (rows, indices), counts)
    values[:, features == "unclassified"] = 0
    is_unresolved = features == _UNRESOLVED_FEATURE
    values[np.ix_(2 * (values @ is_unresolved) <= values.sum(axis=1), is_unresolved)] = 0
    sample_ids = [get_sample_id(Path(path)) for path in files]
    if len(set(sample_ids)) < len(sample_ids):  # One directory per sample.
        sample_ids = list(files)
    profile = Profile(
        "Kaiju table",
        sample_ids,
        list(features),
        values,
        None,
        (_NOTE,),
        list_other_fields(grid, [columns[1], columns[3]]),
        "counts",
    )
    return profile.select_features(
        (values.any(axis=0) | ~(is_unresolved | (features == "unclassified"))).tolist()
    )
