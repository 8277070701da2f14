"""The life cycle of a run: lock the directory, run the tasks, publish the results."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from bvkit.cohort.cohort import Cohort
from bvkit.core.settings.base import RunSettings
from bvkit.execution.startup import open_runner
from bvkit.execution.tasks import ProgressCallback, Runner
from bvkit.model.model import Model
from bvkit.report.blocks import Section
from bvkit.storage.manifest import build_manifest
from bvkit.storage.result import Result
from bvkit.storage.run_directory import RunDirectory, open_run_directory


@dataclass(eq=False)
class ActiveRun:
    """A run in progress, which collects report sections and models until `finish`."""

    runner: Runner
    manifest: dict[str, Any]
    directory: RunDirectory | None
    models: dict[str, Model] = field(default_factory=dict)
    _sections: list[tuple[int, Section]] = field(default_factory=list)

    def add_sections(self, sections: Iterable[Section], order: int = 0) -> None:
        """Add report sections. The report sorts by `order`, then by order of addition."""
        self._sections += [(order, section) for section in sections]

    @property
    def sections(self) -> list[Section]:
        """The sections added so far, sorted."""
        return [section for _, section in sorted(self._sections, key=itemgetter(0))]

    def move_to_detail(self, keys: Collection[str]) -> None:
        """Move the sections with one of `keys` to the part of the page for statisticians."""
        self._sections = [
            (order, replace(section, placement="detail") if section.key in keys else section)
            for order, section in self._sections
        ]

    def finish[Analysis](self, title: str, analysis: Analysis) -> Result[Analysis]:
        """Return the run's result, and publish it if the run has a directory."""
        result = Result(title, analysis, self.sections, self.manifest, self.models)
        if self.directory:
            result.publish(self.directory, self.runner)
        return result


@contextmanager
def start_run(
    command: str,
    cohorts: Sequence[Cohort],
    settings: RunSettings,
    output: str | Path | None,
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    checksums: Mapping[str, str] | None = None,
) -> Iterator[ActiveRun]:
    """Start a run, with checkpoints in `output` unless that is None.

    `checksums` identifies the inputs other than `cohorts`, such as a model file.
    """
    manifest = build_manifest(command, cohorts, settings, dict(checksums or {}))
    with (
        nullcontext() if output is None else open_run_directory(output, manifest, overwrite) as directory,
        open_runner(settings, progress, directory.checkpoints if directory else None) as runner,
    ):
        yield ActiveRun(runner, manifest, directory)
