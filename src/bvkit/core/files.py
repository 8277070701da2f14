"""Atomic file writes, and CSV output that spreadsheets do not evaluate as formulas."""

import csv
import hashlib
import io
import math
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_PARTIAL_SUFFIX = ".bvkit-partial"

_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def expand_path(path: str | Path) -> Path:
    """Expand a leading `~` to the home directory. `Path.expanduser` would raise on `~draft.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block completes.

    An existing file keeps its mode, and a symbolic link keeps pointing to it.
    """
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{secrets.token_hex(6)}{_PARTIAL_SUFFIX}")
    try:
        if target.exists():
            partial.touch(mode=0o600)  # The new content must not be more readable than the old.
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        copy_mode(target, partial)
        partial.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # It was renamed, or never created.
            partial.unlink()


def copy_mode(source: Path, destination: Path) -> None:
    """Copy the permission bits, unless `source` does not exist or the file system has none."""
    with suppress(FileNotFoundError, PermissionError):
        shutil.copymode(source, destination)


def compute_checksum(path: Path) -> str:
    """Return the file's SHA-256 as hexadecimal text."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def escape_formula(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    return text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text


def format_csv(frame: pd.DataFrame, separator: str = ",") -> str:
    """Format `frame` as CSV without its index. Missing numbers are empty cells."""
    import numpy as np
    import pandas as pd

    cells = np.empty(frame.shape, dtype=object)
    is_float = np.array([dtype == np.float64 for dtype in frame.dtypes], dtype=bool)
    # pandas formats each float in Python, so format only the distinct bit patterns: most cells are zero.
    numbers = frame.iloc[:, is_float].to_numpy(np.float64)
    codes, distinct = pd.factorize(numbers.ravel().view(np.int64))
    texts = ["" if math.isnan(value) else f"{value:.10g}" for value in distinct.view(np.float64).tolist()]
    cells[:, is_float] = np.array(texts, dtype=object)[codes].reshape(numbers.shape)
    for index in np.flatnonzero(~is_float):
        column = frame.iloc[:, index]
        if column.dtype.kind == "f":
            column = column.map("{:.10g}".format, na_action="ignore")
        elif column.dtype.kind == "O":
            column = column.astype(object).map(escape_formula)
        elif column.dtype.kind in "mM":
            column = column.astype(str)
        cells[:, index] = column.to_numpy(object, na_value="")
    output = io.StringIO()
    writer = csv.writer(output, delimiter=separator, lineterminator="\n")
    writer.writerow(map(escape_formula, frame.columns))
    writer.writerows(row.tolist() for row in cells)
    return output.getvalue()


def get_separator(path: Path) -> str:
    """Return a tab for `.tsv` and `.txt` files, as spreadsheets expect, and a comma otherwise."""
    return "\t" if path.suffix.lower() in (".tsv", ".txt") else ","


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` atomically, with the separator that the suffix of `path` implies."""
    with write_atomically(path) as partial:
        partial.write_bytes(format_csv(frame, get_separator(path)).encode())
