"""The public function `datasets`."""

from collections.abc import Sequence

import pandas as pd

from bvkit.core.errors import InputError, suggest_choice
from bvkit.io.datasets import get_public_cohorts, get_valencia_centroids_path

_CENTROIDS_NAME = "valencia"
_CENTROIDS_DESCRIPTION = ("The centroids of VALENCIA's 13 community state types.", "France et al. 2020")


def datasets(names: str | Sequence[str] = (), download: bool = False) -> pd.DataFrame:
    """List the public cohorts, and optionally download them.

    Parameters
    ----------
    names
        The cohorts to list; all by default.
    download
        First fetch their files, and VALENCIA's centroids, which `predict` uses for community state types.

    Returns
    -------
    pandas.DataFrame
        One row per cohort: `name`, `about`, `credit`, `available` and `folder`.

    Raises
    ------
    InputError
        If a name is unknown or a download fails.

    Examples
    --------
    >>> import bvkit
    >>> bvkit.datasets("ravel2011")["name"].tolist()
    ['ravel2011']
    """
    cohorts = get_public_cohorts()
    requested = ([names] if isinstance(names, str) else list(names)) or list(cohorts)
    for name in requested:
        if name not in (*cohorts, _CENTROIDS_NAME):
            raise InputError(f"There is no public cohort {name!r}. {suggest_choice(str(name), cohorts)}")
    selected = [cohorts[name] for name in requested if name != _CENTROIDS_NAME]
    if download:
        for file in (file for cohort in selected for file in cohort.files.values()):
            file.fetch()
        get_valencia_centroids_path(download=True)
    rows = [
        (
            cohort.name,
            cohort.about,
            cohort.credit,
            all(file.path.is_file() for file in cohort.files.values()),
            str(cohort.files["table"].path.parent),
        )
        for cohort in selected
    ]
    if _CENTROIDS_NAME in requested:
        path = get_valencia_centroids_path(download=False)
        directory = str(path.parent) if path else ""
        rows.append((_CENTROIDS_NAME, *_CENTROIDS_DESCRIPTION, path is not None, directory))
    return pd.DataFrame(rows, columns=["name", "about", "credit", "available", "folder"])
