"""The catalog of public cohorts, read from `datasets.toml`."""

import tomllib
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bvkit.core.settings.input import InputOptions
from bvkit.io.downloads import PublicFile

_FILE_ROLES = ("table", "metadata", "taxonomy")


@dataclass(frozen=True)
class PublicCohort:
    """One entry of `datasets.toml`."""

    name: str
    about: str
    credit: str
    files: dict[str, PublicFile]
    """Keyed by role: table, metadata or taxonomy."""
    options: dict[str, Any]
    """Default values of `InputOptions` fields."""
    labels: dict[str, str] = field(default_factory=dict)
    """The column that `label="nugent"` or `label="amsel"` selects."""
    id_column: str | None = None
    only: dict[str, str] = field(default_factory=dict)
    """The value that a sample must have in each of these columns to belong to the cohort."""
    recode: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each column, the replacement of each coded value."""
    extract: dict[str, list[str]] = field(default_factory=dict)
    """For each added column, a source column and the pattern whose group is the new value."""

    def apply_defaults(self, options: InputOptions) -> InputOptions:
        """Fill the unset fields of `options`, and resolve `label="nugent"` or `label="amsel"`."""
        defaults = {name: value for name, value in self.options.items() if getattr(options, name) is None}
        if options.independent:
            defaults.pop("subject", None)
        options = replace(options, id_column=self.id_column, **defaults)
        return replace(options, label=self.labels.get(str(options.label).lower(), options.label))

    def transform_metadata(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Apply `recode` and `extract` to those of their columns that `frame` has."""
        extracted = {
            name: frame[column].str.extract(pattern, expand=False).fillna("")
            for name, (column, pattern) in self.extract.items()
            if column in frame
        }
        return frame.replace(self.recode).assign(**extracted)

    def select_rows(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the indices of the rows of the metadata `frame` that satisfy `only`."""
        return np.flatnonzero((frame[list(self.only)] == pd.Series(self.only, dtype=object)).all(axis=1))


@cache
def _load_catalog() -> dict[str, Any]:
    return tomllib.loads(resources.files("bvkit.io").joinpath("datasets.toml").read_text(encoding="utf-8"))


def get_public_cohorts() -> dict[str, PublicCohort]:
    """Return the public cohorts, keyed by name."""
    return {
        name: PublicCohort(
            name,
            files={role: PublicFile(**entry[role]) for role in _FILE_ROLES if role in entry},
            **{key: value for key, value in entry.items() if key not in _FILE_ROLES},
        )
        for name, entry in _load_catalog().items()
        if name != "valencia"
    }


def get_valencia_centroids_path(download: bool) -> Path | None:
    """Return the path of VALENCIA's centroids, or None if the file is absent and `download` is false."""
    centroids = PublicFile(**_load_catalog()["valencia"]["table"])
    return centroids.fetch() if download or centroids.path.is_file() else None
