"""The imports, `pyproject.toml` and `requirements.lock` agree."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
RUNTIME_REQUIREMENTS = [
    *PYPROJECT["project"]["dependencies"],
    *chain(*PYPROJECT["project"]["optional-dependencies"].values()),
]


def iter_imported_modules(directory):
    for path in directory.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_imported_library_is_declared(hdf5_support):
    declared = {canonicalize_name(Requirement(text).name) for text in RUNTIME_REQUIREMENTS}
    providers = packages_distributions() | {"distributed": ["dask"]}  # Declared as dask[distributed].
    modules = set(iter_imported_modules(ROOT / "src")) - sys.stdlib_module_names - {"bvkit"}
    assert "llvmlite" in modules
    assert [name for name in modules if declared.isdisjoint(map(canonicalize_name, providers[name]))] == []


def test_lock_file_holds_only_exact_versions_that_meet_every_requirement():
    versions = {}
    for pin in map(Requirement, (ROOT / "requirements.lock").read_text(encoding="utf-8").splitlines()):
        (specifier,) = pin.specifier
        assert specifier.operator == "=="
        versions[pin.name] = specifier.version
    for text in chain(RUNTIME_REQUIREMENTS, *PYPROJECT["dependency-groups"].values()):
        requirement = Requirement(text)
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier, text
