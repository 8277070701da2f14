"""Progress on standard error: bars on a terminal, and occasional plain lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bvkit.execution.tasks import ProgressCallback

_LOG_INTERVAL_SECONDS = 10


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield the progress callback that suits standard error."""
    if not sys.stderr.isatty():
        yield ProgressLog()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    task_ids: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bars:

        def update_bar(stage: str, done: int, total: int) -> None:
            if not total:
                bars.console.print(f"{stage}.", markup=False, highlight=False)
                return
            if stage not in task_ids:
                task_ids[stage] = bars.add_task(stage, total=total, completed=done)
            bars.update(task_ids[stage], completed=done, visible=done < total)

        yield update_bar


class ProgressLog:
    """A progress callback that prints each stage's start, end and estimated remaining time."""

    def __init__(self) -> None:
        self._stage = ""
        self._start_time = self._print_time = 0.0
        self._resumed_count = 0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if not total:
            line = f"{stage}."
        elif stage != self._stage:
            self._stage, self._start_time, self._resumed_count = stage, now, done
            line = f"{stage}: {done:,} of {total:,}" + (" done in an earlier run" if done else "")
        elif done == total:
            line = f"{stage}: {total:,} of {total:,} in {_format_duration(now - self._start_time)}"
        elif now - self._print_time >= _LOG_INTERVAL_SECONDS:
            remaining = (now - self._start_time) * (total - done) / max(done - self._resumed_count, 1)
            line = f"{stage}: {done:,} of {total:,}, about {_format_duration(remaining)} left"
        else:
            return
        self._print_time = now
        print(line, file=sys.stderr, flush=True)


def _format_duration(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
