"""`run.json`: the inputs, settings and output files of a run."""

import hashlib
import json
import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count

from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import get_group_ids
from bvkit.core.errors import InputError
from bvkit.core.files import compute_checksum
from bvkit.core.settings.base import RunSettings
from bvkit.core.version import __version__
from bvkit.taxonomy.catalogue import get_extension_path

FILE_NAME = "run.json"
FORMAT = "bvkit-run"
FORMAT_VERSION = 1

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-learn", "xgboost", "xgboost-cpu", "rustuna")
_EXECUTION_SETTINGS = ("jobs", "scheduler")


def build_manifest(
    command: str, cohorts: Sequence[Cohort], settings: RunSettings, other_checksums: dict[str, str]
) -> dict[str, Any]:
    """Return the part of the manifest that is known before the run."""
    jobs = settings.jobs or cpu_count()
    if names_path := get_extension_path():
        other_checksums = other_checksums | {str(names_path): compute_checksum(names_path)}
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "command": command,
        "seed": settings.seed,
        "settings": json.loads(json.dumps(asdict(settings) | settings.resolve_defaults() | {"jobs": jobs})),
        "versions": {"bvkit": __version__, "python": platform.python_version(), **_get_library_versions()},
        "input_checksums": {path: digest for cohort in cohorts for path, digest in cohort.checksums.items()}
        | other_checksums,
        "other_inputs": sorted(other_checksums.values()),
        "cohorts": [_describe_cohort(cohort) for cohort in cohorts],
    }


def get_run_identity(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return everything that determines the results, keyed by its description in error messages."""
    return {
        "the command": manifest["command"],
        "the input or how it was read": [cohort["checksum"] for cohort in manifest["cohorts"]],
        "the model, estimators or names given": manifest.get("other_inputs"),
        **{f"the version of {name}": number for name, number in manifest["versions"].items()},
        **{
            f"`{name}`": value
            for name, value in manifest["settings"].items()
            if name not in _EXECUTION_SETTINGS
        },
    }


def read_manifest(directory: Path) -> dict[str, Any] | None:
    """Return the directory's manifest, or None if it has no bvkit manifest."""
    try:
        manifest = json.loads((directory / FILE_NAME).read_bytes())
    except FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError:
        return None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        return None
    if manifest.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{directory} is a run directory of format {manifest.get('format_version')!r}, and this "
            f"bvkit reads format {FORMAT_VERSION}. Upgrade bvkit."
        )
    required_types = {"command": str, "cohorts": list, "versions": dict, "settings": dict, "files": dict}
    if not all(
        isinstance(manifest.get(name), expected_type) for name, expected_type in required_types.items()
    ) or not all(
        (directory / name).resolve().is_relative_to(directory.resolve()) for name in manifest["files"]
    ):
        raise InputError(
            f"{directory / FILE_NAME} is damaged. Restore it, or run again into another directory."
        )
    return manifest


def _get_library_versions() -> dict[str, str]:
    versions = {}
    for library in _LIBRARIES:
        try:
            versions[library] = version(library)
        except PackageNotFoundError:
            continue  # XGBoost has two distribution names.
    return versions


def _describe_cohort(cohort: Cohort) -> dict[str, Any]:
    table, labels = cohort.table, cohort.labels
    digest = hashlib.sha256()
    for numbers in (
        table.values.data,
        table.values.indices,
        table.values.indptr,
        table.depth,
        get_group_ids(cohort),
        *(() if labels is None else (labels.y, labels.score)),
        *cohort.covariates.values(),
    ):
        digest.update(np.ascontiguousarray(numbers, dtype=np.float64).data)
    for texts in (
        table.sample_ids,
        table.features,
        table.lineages,
        cohort.population,
        cohort.subject,
        cohort.study,
        cohort.covariates,
        [cohort.outcome],
    ):
        digest.update(json.dumps(None if texts is None else list(map(str, texts))).encode())
    for column in (*map(cohort.named_columns.get, ("time", "group")), "sampling_probability"):
        if column in cohort.metadata:
            digest.update(json.dumps([column, *map(str, cohort.metadata[column])]).encode())
    return {
        "name": cohort.name,
        "simulated": cohort.simulated,
        "samples": len(table.sample_ids),
        "features": len(table.features),
        "label": None if labels is None else labels.column,
        "covariates": list(cohort.covariates),
        "notes": list(cohort.notes),
        "checksum": digest.hexdigest(),
    }
