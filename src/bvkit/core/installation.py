"""The shell command that installs this copy of bvkit on the Python version with HDF5 support."""

import json
import os
import shlex
import subprocess
import sys
from importlib.metadata import distributions
from importlib.util import find_spec

HDF5_PYTHON_VERSION = "3.14"
ENVIRONMENT_DIRECTORY = "bvkit-env"


def format_install_command(*extra_packages: str) -> str:
    """Return one command line that installs bvkit into a new `ENVIRONMENT_DIRECTORY`, and uv if needed."""
    if find_spec("pip"):
        uv, commands = [sys.executable, "-m", "uv"], [[sys.executable, "-m", "pip", "install", "uv"]]
    else:  # uv creates environments without pip.
        uv, commands = ["uv"], []
    commands += [
        [*uv, "venv", "--python", HDF5_PYTHON_VERSION, ENVIRONMENT_DIRECTORY],
        [*uv, "pip", "install", "--python", ENVIRONMENT_DIRECTORY, _get_install_source(), *extra_packages],
    ]
    return " && ".join(map(subprocess.list2cmdline if os.name == "nt" else shlex.join, commands))


def _get_install_source() -> str:
    """Return the directory, wheel or commit that the installer recorded (PEP 610), else a placeholder.

    Never the bare name: bvkit is not on PyPI, where that name could be another project's.
    """
    for distribution in distributions(name="bvkit"):
        if text := distribution.read_text("direct_url.json"):
            record = json.loads(text)
            vcs = record.get("vcs_info")
            return f"{vcs['vcs']}+{record['url']}@{vcs['commit_id']}" if vcs else record["url"]
    return "PATH/TO/BVKIT/CLONE"
