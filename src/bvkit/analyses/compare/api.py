"""The public function `compare`, and its step in `run`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from bvkit.analyses.compare.compute import compute_comparison
from bvkit.analyses.compare.grid import build_pipelines
from bvkit.analyses.compare.keywords import CompareKeywords
from bvkit.analyses.compare.result import CompareResult
from bvkit.analyses.compare.section import build_sections
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.analyses.fitting import FittingContext, start_fitting
from bvkit.analyses.summary.first_screen import build_first_screen
from bvkit.cohort.cohort import Cohort
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.execution.tasks import ProgressCallback
from bvkit.storage.result import Result
from bvkit.training.dataset import Dataset


@expand_signature(CompareSettings)
def compare(
    cohort: Cohort,
    output: str | Path | None = None,
    *,
    estimators: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: Unpack[CompareKeywords],
) -> Result[CompareResult]:
    """Cross-validate each learner with each feature selector, overall and in each population.

    Parameters
    ----------
    cohort
        A labelled cohort.
    output
        Directory for the report, tables, figures and checkpoints. By default nothing is written.
    estimators
        scikit-learn classifiers to compare with the learners, by name.
    overwrite
        Replace the results of a different run in `output`.
    progress
        Called with a stage's name and its completed and total task counts.
    **keywords
        The options of `bvkit compare --help`, with `_` for `-`.

    Returns
    -------
    Result
        Its table `performance` has one row per population, learner and selector.

    Raises
    ------
    InputError
        If a setting is invalid, the cohort has no labels, or `output` contains other results.

    Examples
    --------
    >>> import bvkit
    >>> cohort = bvkit.simulate(60, 10)
    >>> result = bvkit.compare(cohort, models="logistic", selectors="none", effort="quick", jobs=1)
    >>> result.tables["performance"].loc[0, ["population", "model"]].tolist()
    ['Total', 'logistic']
    """
    settings = build_settings(CompareSettings, keywords)
    with start_fitting(
        "compare", cohort, settings, output, overwrite=overwrite, progress=progress, estimators=estimators
    ) as context:
        result = run_step(context, settings)
        context.run.add_sections(build_first_screen(result))
        context.run.move_to_detail(["input"])
        return context.run.finish(f"Models compared: {cohort.name}", result)


def validate_inputs(dataset: Dataset, settings: CompareSettings, estimators: Mapping[str, Any]) -> None:
    """Raise for an unknown learner or selector."""
    build_pipelines(settings, estimators)


def run_step(context: FittingContext, settings: CompareSettings) -> CompareResult:
    """Compute the comparison and add it to the run."""
    result = compute_comparison(context.dataset, settings, context.run.runner, estimators=context.estimators)
    context.run.add_sections(build_sections(result), order=20)
    return result
