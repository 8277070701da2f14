"""Worker processes that exit with their parent, even if it is killed."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing import Pipe
from threading import Thread, current_thread, main_thread
from typing import Any

from bvkit.core.garbage_collection import configure_garbage_collector


def get_worker_options() -> dict[str, Any]:
    """Return options for joblib's loky backend. Without them, the workers of a killed run stay in memory."""
    return {"initializer": _initialize_worker, "initargs": (_get_sentinel_pipe()[0],)}


@cache
def _get_sentinel_pipe() -> tuple[Any, Any]:
    """Return an unused pipe, whose write end the operating system closes when this process exits."""
    return Pipe(duplex=False)


def _initialize_worker(connection: Any) -> None:
    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            connection.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches workers too; the parent terminates them.
    Thread(target=exit_with_parent, daemon=True).start()
    configure_garbage_collector()


@contextmanager
def ignore_interrupts() -> Iterator[None]:
    """Ignore SIGINT while workers start. They inherit that, so Ctrl-C prints no import traceback."""
    if current_thread() is not main_thread() or (previous_handler := signal.getsignal(signal.SIGINT)) is None:
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
