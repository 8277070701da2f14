"""The task runner. Only the parent process writes checkpoints and reports progress."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Protocol

TaskKey = tuple[str | int, ...]
"""Identifies one task of a stage."""

TaskRecord = dict[str, Any]
"""A task's result. Each value is a plain NumPy array or a JSON value (lists, not tuples)."""

ProgressCallback = Callable[[str, int, int], None]
"""Called with a stage's name and its completed and total task counts. A total of 0 marks a notice."""


class TaskStore(Protocol):
    """Stores completed tasks, so that an interrupted run can resume."""

    def load(self, stage: str) -> dict[TaskKey, TaskRecord]: ...

    def save(self, stage: str, key: TaskKey, record: TaskRecord) -> None: ...


@dataclass(frozen=True)
class Runner:
    """Runs tasks through joblib: on threads, on processes or, given a scheduler, on Dask."""

    jobs: int = 1
    store: TaskStore | None = None
    progress: ProgressCallback | None = None
    backend: str | None = None
    scope: str = ""

    def with_scope(self, scope: str) -> Runner:
        """Return a runner whose stage names have a prefix, so that one run can repeat an analysis."""
        return replace(self, scope=f"{self.scope}{scope}: ")

    def map[Shared, KeyType: TaskKey](
        self,
        stage: str,
        function: Callable[[Shared, KeyType], TaskRecord],
        shared: Shared,
        keys: Sequence[KeyType],
        *,
        threads: bool = False,
    ) -> list[TaskRecord]:
        """Return `function(shared, key)` for each key, in the keys' order.

        `stage` is shown to the user and must be unique in a run. `function` is a module-level
        function. Set `threads` if it spends its time in kernels that release the GIL.
        """
        stage = self.scope + stage
        stored = self.store.load(stage) if self.store else {}
        done: dict[TaskKey, TaskRecord] = {key: stored[key] for key in keys if key in stored}
        pending = [key for key in keys if key not in done]
        if pending:
            self._report_progress(stage, len(done), len(keys))
            calls: list[Any] = [(_run_task, (function, shared, key), {}) for key in pending]
            with self._start_tasks(calls, threads) as results:
                for key, record in results:
                    if self.store:
                        self.store.save(stage, key, record)
                    done[key] = record
                    self._report_progress(stage, len(done), len(keys))
        return [done[key] for key in keys]

    def map_items[Item](
        self, stage: str, function: Callable[[Item], Any], items: Sequence[Item]
    ) -> list[Any]:
        """Return `function(item)` for each item, without checkpoints. A task receives only its item."""
        done: dict[TaskKey, Any] = {}
        if items:
            self._report_progress(stage, 0, len(items))
            calls: list[Any] = [
                (_run_item, (function, item, (index,)), {}) for index, item in enumerate(items)
            ]
            with self._start_tasks(calls, threads=False) as results:
                for key, value in results:
                    done[key] = value
                    self._report_progress(stage, len(done), len(items))
        return [done[key] for key in sorted(done)]

    def _report_progress(self, stage: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(stage, done, total)

    @contextmanager
    def _start_tasks(self, calls: list[Any], threads: bool) -> Iterator[Iterator[tuple[TaskKey, TaskRecord]]]:
        """Yield the results in order of completion. Exiting early cancels the remaining calls."""
        from joblib import Parallel, parallel_config
        from threadpoolctl import threadpool_limits

        from bvkit.execution import workers

        options: dict[str, Any]
        launch: AbstractContextManager[None] = nullcontext()
        if self.backend:
            options = {"backend": self.backend, "n_jobs": -1}
        elif threads or min(self.jobs, len(calls)) == 1:
            options = {"backend": "threading", "n_jobs": min(self.jobs, len(calls))}
        else:
            # Copy-on-write maps: read-only arrays would compile each kernel a second time.
            options = {"backend": "loky", "n_jobs": self.jobs, "inner_max_num_threads": 1, "mmap_mode": "c"}
            options |= workers.get_worker_options()
            launch = workers.ignore_interrupts()
        with threadpool_limits(1), parallel_config(**options):
            with launch:
                results = Parallel(return_as="generator_unordered")(calls)
            try:
                yield results
            except BaseException as error:
                results.throw(error)  # Otherwise joblib's generator would keep running, then warn.


def _run_task(
    function: Callable[[Any, Any], TaskRecord], shared: Any, key: TaskKey
) -> tuple[TaskKey, TaskRecord]:
    return key, function(shared, key)


def _run_item(function: Callable[[Any], Any], item: Any, key: TaskKey) -> tuple[TaskKey, Any]:
    return key, function(item)
