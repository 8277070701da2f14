"""Dask as a joblib backend, with its failures translated into messages for the user."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Any

from bvkit.core.errors import InputError
from bvkit.core.version import __version__

_CONNECT_TIMEOUT_SECONDS = 15
_WORKER_TIMEOUT_SECONDS = 60
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "joblib", "distributed")
_INSTALL_REMEDY = (
    "Start `dask scheduler` and `dask worker` from the environment that runs this command, or omit "
    "`scheduler` to run on this machine."
)


class ClusterError(InputError):
    """A failure of the Dask cluster. The run's checkpoints remain valid."""


@contextmanager
def connect_backend(scheduler: str | None) -> Iterator[str | None]:
    """Connect to the scheduler, if there is one, and yield the name of the joblib backend to use."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(
            "`scheduler` requires Dask. Run pip install 'dask[distributed]', or omit `scheduler`."
        ) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS)
    except OSError, ValueError, RuntimeError, TypeError:
        raise ClusterError(
            f"No Dask scheduler responds at {scheduler!r}. Set `scheduler` to the address that "
            "`dask scheduler` printed, such as tcp://HOST:8786, or omit it to run on this machine."
        ) from None
    with _suppress_client_log(), client, _translate_errors(client, scheduler):
        _wait_for_worker(client, scheduler)
        _validate_versions(client)
        yield "dask"


@contextmanager
def _suppress_client_log() -> Iterator[None]:
    """Hide the tracebacks that Dask logs for a lost connection, which `_translate_errors` reports."""
    logger = logging.getLogger("distributed.client")
    previous_level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(previous_level)


def _wait_for_worker(client: Any, scheduler: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        raise _build_no_worker_error(scheduler) from None


def _build_no_worker_error(scheduler: str) -> ClusterError:
    return ClusterError(
        f"The Dask scheduler at {scheduler!r} has no workers. Start some with `dask worker {scheduler} "
        "--nthreads 1` and repeat the command, or omit `scheduler` to run on this machine."
    )


def _validate_versions(client: Any) -> None:
    """Raise unless the workers have this process's versions. Only standard library functions are sent."""
    queries: dict[str, tuple[Any, str, str]] = {
        "bvkit": (resolve_name, "bvkit.core.version:__version__", __version__)
    }
    queries |= {name: (version, name, version(name)) for name in _LIBRARIES}
    for name, (function, argument, expected) in queries.items():
        for worker, actual in client.run(function, argument, on_error="return").items():
            if actual != expected:
                description = f"{name} {actual}" if isinstance(actual, str) else f"no working {name}"
                raise ClusterError(
                    f"The Dask worker at {worker} has {description}; this command has {name} {expected}. "
                    f"{_INSTALL_REMEDY}"
                )


@contextmanager
def _translate_errors(client: Any, scheduler: str) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except InputError:
        raise
    except KilledWorker:
        raise ClusterError(
            "Several Dask workers died while running one task, usually from lack of memory. Restart them "
            "with a higher --memory-limit, or omit `scheduler`, and repeat the command to resume."
        ) from None
    except Exception as error:
        if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
            raise ClusterError(
                f"The connection to the Dask scheduler at {scheduler!r} was lost. Restart `dask scheduler` "
                "and its workers, or omit `scheduler`, and repeat the command to resume."
            ) from None
        # The scheduler, and workers that join later, also import the tasks' modules.
        if isinstance(error, ImportError) or "deserializ" in str(error):
            raise ClusterError(f"The Dask cluster cannot load bvkit's tasks. {_INSTALL_REMEDY}") from error
        if isinstance(error, TimeoutError) and not client.nthreads():
            raise _build_no_worker_error(scheduler) from None
        raise
