"""`scripts/env.py`, with uv's calls recorded instead of run."""

import shutil
import sys

import pytest

from scripts import env


@pytest.fixture
def sync_environment(tmp_path, monkeypatch):
    """A function that syncs a temporary project for a command and returns the steps that uv was given."""
    for name in (".python-version", "pyproject.toml", "requirements.lock"):
        shutil.copy(env.ROOT / name, tmp_path)
    steps = []

    def record_step(uv, subcommand, *arguments):
        if subcommand == "venv":
            shutil.rmtree(env.ENVIRONMENT, ignore_errors=True)
            (env.ENVIRONMENT / env.BIN).mkdir(parents=True)
            shutil.copy(sys.executable, env.ENVIRONMENT / env.BIN / "python")
            steps.append(f"venv {arguments[arguments.index('--python') + 1]}")
        else:
            steps.append(f"install {arguments[-1] if '--group' in arguments else 'bvkit'}")

    def run_sync(command):
        steps.clear()
        env.sync_environment("uv", command.split())
        return steps

    monkeypatch.setattr(env, "ROOT", tmp_path)
    monkeypatch.setattr(env, "ENVIRONMENT", tmp_path / ".venv")
    monkeypatch.setattr(env, "run_in_root", record_step)
    monkeypatch.delenv("UV_PYTHON", raising=False)
    return run_sync


@pytest.mark.parametrize(
    ("command", "expected_group"),
    [
        ("bvkit demo", "bvkit"),
        ("bvkit run benchmarks.tsv", "bvkit"),
        ("python", "bvkit"),
        ("pytest -n 2", "test"),
        ("python -m pytest", "test"),
        ("mypy", "lint"),
        ("mkdocs serve", "docs"),
        ("python -m benchmarks.forest", "benchmark"),
        ("python scripts/fuzz_model.py", "fuzz"),
    ],
)
def test_command_installs_only_its_group_and_only_once(sync_environment, command, expected_group):
    assert sync_environment(command) == ["venv 3.14", f"install {expected_group}"]
    assert sync_environment(command) == []
    assert sync_environment("bvkit demo") == []


def test_second_group_is_added_to_the_existing_environment(sync_environment):
    sync_environment("bvkit demo")
    assert sync_environment("pytest") == ["install test"]


@pytest.mark.parametrize("name", ["pyproject.toml", "requirements.lock"])
def test_changed_dependencies_recreate_the_environment(sync_environment, tmp_path, name):
    sync_environment("pytest")
    (tmp_path / name).write_text("changed")
    assert sync_environment("pytest") == ["venv 3.14", "install test"]


def test_changed_or_deleted_interpreter_recreates_the_environment(sync_environment, monkeypatch):
    sync_environment("bvkit")
    monkeypatch.setenv("UV_PYTHON", "3.15")
    assert sync_environment("bvkit") == ["venv 3.15", "install bvkit"]
    (env.ENVIRONMENT / env.BIN / "python").unlink()
    assert sync_environment("bvkit") == ["venv 3.15", "install bvkit"]


@pytest.mark.parametrize(
    ("script", "expected_directory"),
    [
        ("echo uv 0.14.1", "path"),
        ("echo uv 0.9.0", "path"),
        ("echo uv 0.8.22", ".uv/bin"),
        ("exit 127", ".uv/bin"),  # A pyenv shim for another interpreter's uv.
    ],
)
def test_uv_on_path_is_used_only_if_it_runs_and_is_recent(tmp_path, monkeypatch, script, expected_directory):
    for directory in (tmp_path / "path", tmp_path / ".uv/bin"):
        directory.mkdir(parents=True)
        (directory / "uv").write_text(f"#!/bin/sh\n{script}\n")
        (directory / "uv").chmod(0o755)
    monkeypatch.setattr(env, "ROOT", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    assert env.ensure_uv() == str(tmp_path / expected_directory / "uv")
