"""Usage: python3 scripts/env.py COMMAND [ARGUMENT...]

Run COMMAND in `.venv`, where uv installs what it needs at the versions in `requirements.lock`.
The interpreter is that of `.python-version`, or of UV_PYTHON. Any Python from 3.8 can start this script.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
BIN = "Scripts" if os.name == "nt" else "bin"
MIN_UV_VERSION = (0, 9)
GROUP_BY_PROGRAM = {
    **dict.fromkeys(["ruff", "mypy", "lint-imports", "generate_keywords"], "lint"),
    **dict.fromkeys(["fuzz", "fuzz_model"], "fuzz"),
    "pytest": "test",
    "mkdocs": "docs",
    "benchmarks": "benchmark",
}


def run_in_root(*command):
    if status := subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
        sys.exit(status)


def ensure_uv():
    """Return the uv on PATH if it runs and meets `MIN_UV_VERSION`, else a copy installed in `.uv`."""
    if uv := shutil.which("uv"):
        version = subprocess.run([uv, "--version"], cwd=ROOT, capture_output=True).stdout
        if tuple(map(int, re.findall(rb"\d+", version))) >= MIN_UV_VERSION:
            return uv
    programs = ROOT / ".uv" / BIN
    if not shutil.which("uv", path=programs):
        venv.create(programs.parent, clear=True, with_pip=True, symlinks=os.name != "nt")
        run_in_root(programs / "python", "-m", "pip", "install", "--quiet", "uv")
    return shutil.which("uv", path=programs)


def sync_environment(uv, command):
    """Install the command's group once. Recreate the environment if its path or inputs changed."""
    python = os.environ.get("UV_PYTHON") or (ROOT / ".python-version").read_text().strip()
    dependencies = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "requirements.lock")]
    digest = hashlib.sha256(repr([ROOT, python, dependencies]).encode()).hexdigest()
    stamps = ENVIRONMENT / f"installed-{digest[:16]}"
    if not (stamps.exists() and shutil.which("python", path=ENVIRONMENT / BIN)):
        run_in_root(uv, "venv", "--clear", "--seed", "--python", python, ENVIRONMENT)
        stamps.mkdir()
    program = next((Path(word).stem for word in command if word not in ("python", "-m")), "")
    group = GROUP_BY_PROGRAM.get(program)
    if not (stamp := stamps / (group or "bvkit")).exists():
        options = ["--compile-bytecode", "--python", ENVIRONMENT, "--constraints", "requirements.lock"]
        run_in_root(uv, "pip", "install", *options, "--editable", ".", *(["--group", group] if group else []))
        (stamps / "bvkit").touch()
        stamp.touch()


def main():
    command = sys.argv[1:] or sys.exit(__doc__)
    uv = ensure_uv()
    if command[0] == "uv":
        command[0] = uv
    else:
        sync_environment(uv, command)
        command = [uv, "run", "--no-project", "--python", str(ENVIRONMENT), "--", *command]
    if os.name == "nt":  # Windows has no exec that keeps the console and the exit status.
        sys.exit(subprocess.call(command))
    os.execv(uv, command)


if __name__ == "__main__":
    main()
