"""Open the directory of a finished run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bvkit.core.errors import InputError, format_names
from bvkit.core.files import expand_path, unescape_formula
from bvkit.inference.named_models import load_model
from bvkit.model.model import Model
from bvkit.storage.manifest import FILE_NAME, read_manifest


@dataclass(frozen=True, eq=False)
class StoredRun:
    """The contents of a run directory.

    Attributes
    ----------
    manifest
        The contents of `run.json`: settings, versions, checksums and findings.
    tables
        The tables, by the names of their CSV files.
    models
        `model` and `panel`, if the run saved them.
    """

    manifest: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    models: dict[str, Model]


def open_run(folder: str | Path) -> StoredRun:
    """Read the tables and models of a finished run.

    Parameters
    ----------
    folder
        The run directory.

    Returns
    -------
    StoredRun
        Names and IDs such as `007` are read back as text.

    Raises
    ------
    InputError
        If the directory has no finished run, lacks one of its files or has a newer format.

    Examples
    --------
    >>> import bvkit
    >>> _ = bvkit.rank(bvkit.simulate(40, 10), "ranks", rankings="auc", effort="quick", jobs=1)
    >>> bvkit.open_run("ranks").manifest["command"]
    'rank'
    """
    directory = expand_path(folder)
    manifest = read_manifest(directory)
    if manifest is None:
        raise InputError(f"{directory} contains no finished run: it has no {FILE_NAME} written by bvkit.")
    paths = [directory / name for name in manifest["files"] if name.endswith((".csv", ".bvm"))]
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError(f"The run in {directory} lacks {format_names(missing)}. Restore it, or run again.")
    return StoredRun(
        manifest=manifest,
        tables={
            path.stem: _read_table(path, manifest["text_columns"][path.stem])
            for path in paths
            if path.suffix == ".csv"
        },
        models={path.stem: load_model(path) for path in paths if path.suffix == ".bvm"},
    )


def _read_table(path: Path, text_columns: list[int]) -> pd.DataFrame:
    converters = dict.fromkeys(text_columns, unescape_formula)
    return pd.read_csv(path, converters=converters, skip_blank_lines=False).rename(columns=unescape_formula)
