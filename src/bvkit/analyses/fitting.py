"""The run context that analyses share when they fit models on one cohort."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib

from bvkit.analyses.inspect.section import build_sections
from bvkit.analyses.registry import ANALYSES
from bvkit.cohort.arguments import require_cohort
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import group_samples
from bvkit.cohort.time_points import TimePoints
from bvkit.core.settings.base import FitSettings
from bvkit.execution.tasks import ProgressCallback
from bvkit.kernels import cache
from bvkit.storage.active_run import ActiveRun, start_run
from bvkit.training.dataset import Dataset


@dataclass(eq=False)
class FittingContext:
    """What each analysis's `run_step` receives."""

    run: ActiveRun
    cohort: Cohort
    dataset: Dataset
    estimators: Mapping[str, Any] | None
    results: dict[str, Any] = field(default_factory=dict)
    """The results of the earlier steps, by analysis name."""


@contextmanager
def start_fitting(
    command: str,
    cohort: Cohort,
    settings: FitSettings,
    output: str | Path | None,
    *,
    overwrite: bool,
    progress: ProgressCallback | None,
    estimators: Mapping[str, Any] | None = None,
    times: TimePoints | None = None,
) -> Iterator[FittingContext]:
    """Start a run on the cohort's labelled samples, whose report opens with how the input was read."""
    require_cohort(cohort, command)
    cohort = group_samples(cohort)
    dataset = Dataset.from_cohort(cohort, settings)
    for analysis in ANALYSES:  # Fail before the first analysis runs and before `output` is created.
        if isinstance(settings, analysis.settings_type) and hasattr(
            api := analysis.import_api(), "validate_inputs"
        ):
            api.validate_inputs(dataset, settings, estimators or {})
    checksums = {f"estimator {item[0]}": joblib.hash(item) for item in (estimators or {}).items()}
    with start_run(
        command, [cohort], settings, output, overwrite=overwrite, progress=progress, checksums=checksums
    ) as run:
        report_compilation(progress)
        run.add_sections(build_sections(cohort, settings, times))
        yield FittingContext(run, cohort, dataset, estimators)


def report_compilation(progress: ProgressCallback | None) -> None:
    """Send a notice to `progress` if no kernel has been compiled yet."""
    if progress and cache.is_empty():
        progress("Compiling kernels on first use. This adds up to 30 s, once per installation", 0, 0)
