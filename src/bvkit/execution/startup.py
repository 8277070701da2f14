"""Create a runner from a run's settings."""

from collections.abc import Iterator
from contextlib import contextmanager

from bvkit.core.settings.base import RunSettings
from bvkit.execution.cluster import connect_backend
from bvkit.execution.tasks import ProgressCallback, Runner, TaskStore


@contextmanager
def open_runner(
    settings: RunSettings, progress: ProgressCallback | None = None, store: TaskStore | None = None
) -> Iterator[Runner]:
    """Yield a runner on the cores or the Dask cluster that `settings` names."""
    from joblib import cpu_count

    with connect_backend(settings.scheduler) as backend:
        yield Runner(jobs=settings.jobs or cpu_count(), store=store, progress=progress, backend=backend)
