"""Output paths, and writing of single files without loss of existing data."""

import filecmp
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from bvkit.core.errors import InputError
from bvkit.core.files import expand_path, format_csv, get_separator, write_atomically

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MODEL_SUFFIXES = (".bvm",)
_EXTENSION = re.compile(r"\.(\d?[A-Za-z][A-Za-z0-9]*)")  # Not the end of a name such as calls_v1.2.


def resolve_output_path(output: str | Path) -> Path:
    """Return `output` as a path that can be created."""
    if str(output) == "-":
        raise InputError("Results are not written to standard output. Set `output` to a path.")
    path = expand_path(output)
    if (
        ancestor := next((parent for parent in path.parents if parent.exists()), None)
    ) and not ancestor.is_dir():
        raise InputError(f"{ancestor} is a file, so it cannot contain {path.name}. Change `output`.")
    return path


def is_directory_path(output: str | Path) -> bool:
    """Whether `output` is a directory or ends with a path separator."""
    return str(output).endswith(("/", os.sep)) or resolve_output_path(output).is_dir()


def resolve_output_file(
    output: str | Path, inputs: Iterable[str | Path], suffixes: Sequence[str] = ()
) -> Path:
    """Return the path of a command's output file, which must not be one of `inputs`.

    If `suffixes` is given, a file extension must be one of them, so that the name matches the content.
    """
    path = resolve_output_path(output)
    if is_directory_path(output):
        raise InputError(f"{path} is a directory, but `output` must be a file.")
    if path.exists():
        if any(Path(source).exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{path} is one of the inputs. Change `output`.")
        if not path.is_file():
            raise InputError(f"{path} is not a regular file. Change `output`.")
    if suffixes and _EXTENSION.fullmatch(path.suffix) and path.suffix.lower() not in suffixes:
        raise InputError(
            f"{path}: this command does not write {path.suffix} files, so `output` must end in "
            f"{' or '.join(suffixes[:2])}."
        )
    return path


def raise_if_exists(path: Path, is_replaceable: Callable[[Path], bool]) -> None:
    """Raise if `path` is a non-empty file, unless `is_replaceable(path)`."""
    if path.exists() and path.stat().st_size and not is_replaceable(path):
        raise InputError(f"{path} already exists. Change `output`, or pass `overwrite=True` to replace it.")


def create_csv_writer(frame: pd.DataFrame, path: Path) -> Callable[[Path], object]:
    """Return a writer for `write_files`, with the separator that the suffix of `path` implies."""
    return lambda partial: partial.write_bytes(format_csv(frame, get_separator(path)).encode())


def write_files(writers: Mapping[Path, Callable[[Path], object]], overwrite: bool) -> None:
    """Call each writer on a temporary path, and rename the files only when all are complete.

    An existing file with identical content is replaceable, so that a command can always be repeated.
    """
    with ExitStack() as stack:
        temporary_paths = {}
        for path, write in writers.items():
            temporary_paths[path] = stack.enter_context(write_atomically(path))
            write(temporary_paths[path])
            raise_if_exists(
                path, lambda old: overwrite or filecmp.cmp(old, temporary_paths[old], shallow=False)
            )
