"""Completed tasks in SQLite, so that a kill or a full disk loses only the running tasks."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from bvkit.execution.tasks import TaskKey, TaskRecord

_ARRAY_KEY = "__array__"


class CheckpointStore:
    """A `TaskStore` in one file, with the identity of the run that its tasks belong to."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._translate_errors(), ExitStack() as cleanup:
            self._database = sqlite3.connect(path, isolation_level=None)
            cleanup.callback(self.close)
            # With an exclusive lock the log needs no shared memory, which network disks lack.
            self._database.executescript(
                "PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                "CREATE TABLE IF NOT EXISTS study (identity TEXT);"
                "CREATE TABLE IF NOT EXISTS task (stage, key, record, PRIMARY KEY (stage, key))"
            )
            cleanup.pop_all()

    def get_identity(self) -> dict[str, Any] | None:
        """Return the identity of the stored tasks' run, or None if there are no tasks."""
        with self._translate_errors():
            row = self._database.execute("SELECT identity FROM study WHERE EXISTS (SELECT 1 FROM task)")
            return next((json.loads(identity) for (identity,) in row.fetchall()), None)

    def reset(self, identity: dict[str, Any]) -> None:
        """Delete all tasks and record a new run identity."""
        with self._translate_errors():
            self._database.executescript("DELETE FROM task; DELETE FROM study")
            self._database.execute("INSERT INTO study VALUES (?)", (json.dumps(identity),))

    def load(self, stage: str) -> dict[TaskKey, TaskRecord]:
        with self._translate_errors():
            rows = self._database.execute("SELECT key, record FROM task WHERE stage = ?", (stage,))
            return {tuple(json.loads(key)): _decode_record(record) for key, record in rows}

    def save(self, stage: str, key: TaskKey, record: TaskRecord) -> None:
        with self._translate_errors():
            row = (stage, json.dumps(key, default=int), _encode_record(record))
            self._database.execute("INSERT OR REPLACE INTO task VALUES (?, ?, ?)", row)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(None, str(error), str(self._path)) from error
        except sqlite3.DatabaseError as error:
            message = f"{error}. It contains only an unfinished run's tasks, and can be deleted"
            raise OSError(None, message, str(self._path)) from error


def _encode_record(record: TaskRecord) -> bytes:
    """Encode as one line of JSON, followed by the referenced arrays in NumPy's format."""
    arrays = BytesIO()

    def write_array(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        reference = {_ARRAY_KEY: arrays.tell()}
        np.save(arrays, value, allow_pickle=False)
        return reference

    return json.dumps(record, default=write_array).encode() + b"\n" + arrays.getvalue()


def _decode_record(content: bytes) -> TaskRecord:
    text, _, array_bytes = content.partition(b"\n")
    arrays = BytesIO(array_bytes)

    def read_array(value: dict[str, Any]) -> Any:
        if value.keys() != {_ARRAY_KEY}:
            return value
        arrays.seek(value[_ARRAY_KEY])
        return np.load(arrays, allow_pickle=False)

    return json.loads(text, object_hook=read_array)
