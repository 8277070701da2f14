"""The run directory: locked during a run, with results that are published atomically."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bvkit.core.errors import InputError, format_names
from bvkit.core.files import compute_checksum, copy_mode, write_atomically
from bvkit.execution.checkpoints import CheckpointStore
from bvkit.execution.cluster import ClusterError
from bvkit.storage import manifest
from bvkit.storage.outputs import resolve_output_path

WORK_DIRECTORY = ".bvkit"
"""Contains the lock, the checkpoints and staged results."""
_RESULT_NAMES = (
    manifest.FILE_NAME,
    "report.html",
    "model.bvm",
    "panel.bvm",
    "panel_specification.md",
    "tables",
    "figures",
)


@dataclass(frozen=True)
class RunDirectory:
    """A directory that this process has locked for one run."""

    path: Path
    description: dict[str, Any]
    checkpoints: CheckpointStore

    def publish(self, write: Callable[[Path], None], summary: dict[str, Any]) -> None:
        """Call `write` on a staging directory, then replace the previous run's files with its files."""
        staging = _get_staging_directory(self.path)
        staging.mkdir()
        write(staging)
        files = {name: compute_checksum(staging / name) for name in _list_files(staging)}
        previous_files = (manifest.read_manifest(self.path) or {"files": {}})["files"]
        _raise_if_present(self.path, [name for name in files if name not in previous_files])
        # The staged manifest marks the results as complete.
        with write_atomically(staging / manifest.FILE_NAME) as partial:
            partial.write_bytes(json.dumps(self.description | summary | {"files": files}, indent=2).encode())
        for name in (*files, manifest.FILE_NAME):
            copy_mode(self.path / name, staging / name)
        _commit_staged_files(self.path)
        self.checkpoints.close()
        _get_checkpoint_path(self.path).unlink()


@contextmanager
def open_run_directory(
    output: str | Path, description: dict[str, Any], overwrite: bool
) -> Iterator[RunDirectory]:
    """Lock the directory for the described run, which resumes from any checkpoints there."""
    path = resolve_output_path(output)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, but `output` must be a directory.")
    if not (path / WORK_DIRECTORY).is_dir():
        _validate_existing_results(path, description, overwrite)  # Before anything is created in it.
    (path / WORK_DIRECTORY).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path / WORK_DIRECTORY / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {path}. Wait, or change `output`.") from None
    with lock:
        _commit_staged_files(path)
        _validate_existing_results(path, description, overwrite)
        with closing(CheckpointStore(_get_checkpoint_path(path))) as checkpoints:
            previous, identity = checkpoints.get_identity(), manifest.get_run_identity(description)
            if previous != identity:
                if previous and not overwrite:
                    raise InputError(
                        f"{path} contains an unfinished run that differs in "
                        f"{_format_differences(previous, identity)}. "
                        "Repeat that run's command to resume it, change `output`, or pass "
                        "`overwrite=True` to restart."
                    )
                checkpoints.reset(identity)
            try:
                yield RunDirectory(path, description, checkpoints)
            except ClusterError:
                raise
            except InputError:
                checkpoints.reset(identity)  # This run cannot finish, so it must not block a corrected one.
                raise


def _validate_existing_results(path: Path, description: dict[str, Any], overwrite: bool) -> None:
    """Raise if publishing the run would destroy an input, an edited file or another run's results."""
    previous = manifest.read_manifest(path)
    if previous is None:
        _raise_if_present(path, [name for name in _RESULT_NAMES if not _is_empty_directory(path / name)])
        return
    present = {name: digest for name, digest in previous["files"].items() if (path / name).is_file()}
    inputs = {Path(name).resolve() for name in description["input_checksums"]}
    if input_files := [name for name in present if (path / name).resolve() in inputs]:
        raise InputError(f"This run reads {format_names(input_files)} in {path}. Change `output`.")
    if overwrite:
        return
    remedy = "Change `output`, or pass `overwrite=True` to replace"
    if differences := _format_differences(
        manifest.get_run_identity(previous), manifest.get_run_identity(description)
    ):
        raise InputError(
            f"{path} contains the results of a run that differs in {differences}. {remedy} them."
        )
    if edited := [name for name, digest in present.items() if compute_checksum(path / name) != digest]:
        raise InputError(f"In {path}, {format_names(edited)} changed after bvkit wrote it. {remedy} it.")


def _raise_if_present(path: Path, names: list[str]) -> None:
    if existing := [name for name in names if (path / name).exists()]:
        raise InputError(
            f"{path} already contains {format_names(existing)}, which no finished bvkit run there wrote. "
            "Move it, or change `output`."
        )


def _commit_staged_files(path: Path) -> None:
    """Move complete staged results into `path` and delete incomplete ones. Safe to repeat after a kill."""
    staging = _get_staging_directory(path)
    if (staging / manifest.FILE_NAME).exists():
        if previous := manifest.read_manifest(path):
            for name in (*previous["files"], manifest.FILE_NAME):
                (path / name).unlink(missing_ok=True)
        for name in sorted(_list_files(staging), key=lambda name: name == manifest.FILE_NAME):
            (path / name).parent.mkdir(exist_ok=True)
            (staging / name).replace(path / name)
    if staging.exists():
        shutil.rmtree(staging)


def _format_differences(previous: dict[str, Any], current: dict[str, Any]) -> str:
    if previous["the command"] != current["the command"]:
        return f"the command, which was {previous['the command']}"
    return ", ".join(name for name in current | previous if previous.get(name) != current.get(name))


def _list_files(directory: Path) -> list[str]:
    return sorted(file.relative_to(directory).as_posix() for file in directory.rglob("*") if file.is_file())


def _is_empty_directory(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _get_staging_directory(path: Path) -> Path:
    return path / WORK_DIRECTORY / "staging"


def _get_checkpoint_path(path: Path) -> Path:
    return path / WORK_DIRECTORY / "checkpoints.sqlite"
