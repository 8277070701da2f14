"""The public functions `run` and `demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from bvkit.analyses.describe.api import describe_cohort, describe_training_cohort
from bvkit.analyses.describe.settings import DescribeSettings
from bvkit.analyses.fitting import start_fitting
from bvkit.analyses.registry import ANALYSES
from bvkit.analyses.summary.first_screen import build_first_screen
from bvkit.analyses.summary.references import build_version_section
from bvkit.analyses.summary.review import build_review_sections
from bvkit.analyses.validate.overlap import detect_public_cohorts
from bvkit.api.keywords import FullAnalysisKeywords
from bvkit.api.settings import DemoSettings, FullAnalysisSettings
from bvkit.cohort.arguments import require_cohort
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.simulate import simulate
from bvkit.core.outcome import format_outcome_title
from bvkit.core.settings.base import build_settings, project_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.execution.tasks import ProgressCallback
from bvkit.kernels import cache
from bvkit.storage.active_run import ActiveRun, start_run
from bvkit.storage.result import Result
from bvkit.training.compilation import compile_kernels

_DESCRIPTION_ORDER = 70
"""After the sections of the fitted models."""
_REVIEW_ORDER, _VERSION_ORDER = 60, 100
_DETAIL_SECTION_KEYS = ("input", "subsets", "permutation", "rank")


@expand_signature(FullAnalysisSettings)
def run(
    cohort: Cohort,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: Unpack[FullAnalysisKeywords],
) -> Result[dict[str, Any]]:
    """Run every analysis, for one report and one model.

    Parameters
    ----------
    cohort
        The samples. Without labels, the report is that of `describe`, and no model is fitted.
    output
        Directory for the report, tables, figures and checkpoints. By default nothing is written.
    overwrite
        Replace the results of a different run in `output`.
    progress
        Called with a stage's name and its completed and total task counts.
    **keywords
        The options of `bvkit run --help`, with `_` for `-`.

    Returns
    -------
    Result
        Its `analysis` maps each analysis's name, such as "compare", to that analysis's result.

    Raises
    ------
    InputError
        If a setting is invalid, the times are ambiguous, or `output` contains other results.

    Examples
    --------
    >>> import bvkit
    >>> result = bvkit.run(bvkit.simulate(60, 10), models="logistic", subsets=20, effort="quick", jobs=1)
    >>> sorted(result.models)
    ['model', 'panel']
    """
    settings = build_settings(FullAnalysisSettings, keywords)
    require_cohort(cohort, "run")
    if cohort.labels is None:
        return _run_without_labels(cohort, settings, output, overwrite, progress)
    description, sections = describe_training_cohort(cohort, settings)
    with start_fitting(
        "run",
        cohort,
        settings,
        output,
        overwrite=overwrite,
        progress=progress,
        times=description.design.times,
    ) as context:
        if cache.is_empty():
            compile_kernels(context.run.runner)
        context.results["describe"] = description
        context.run.add_sections(sections, order=_DESCRIPTION_ORDER)
        for analysis in ANALYSES:
            context.results[analysis.name] = analysis.import_api().run_step(context, settings)
        _add_summary(context.run, context.results)
        return context.run.finish(f"{format_outcome_title(cohort.outcome)}: {cohort.name}", context.results)


def _add_summary(active_run: ActiveRun, results: dict[str, Any]) -> None:
    """Add the first screen and the reviewers' sections, and move the statistical detail after them."""
    comparison, description = results["compare"], results["describe"]
    public_names = detect_public_cohorts(description.cohort)
    active_run.add_sections(build_first_screen(comparison, results["explain"]))
    active_run.add_sections(build_review_sections(comparison, description, public_names), _REVIEW_ORDER)
    active_run.move_to_detail(_DETAIL_SECTION_KEYS)
    versions = build_version_section(active_run.sections, active_run.manifest["versions"], public_names)
    active_run.add_sections([versions], _VERSION_ORDER)


def _run_without_labels(
    cohort: Cohort,
    settings: FullAnalysisSettings,
    output: str | Path | None,
    overwrite: bool,
    progress: ProgressCallback | None,
) -> Result[dict[str, Any]]:
    description, (first, *others) = describe_cohort(
        cohort, None, project_settings(DescribeSettings, settings)
    )
    warning = (
        f"{cohort.name} has no labels, so it is described with the built-in model, and no model is trained. "
        "To "
        "train one, set `label` to the column that contains them."
    )
    with start_run(
        "run", [description.cohort], settings, output, overwrite=overwrite, progress=progress
    ) as active_run:
        active_run.add_sections([replace(first, warnings=[warning, *first.warnings]), *others])
        return active_run.finish(f"Vaginal microbiome: {cohort.name}", {"describe": description})


@expand_signature(FullAnalysisSettings, effort=DemoSettings.effort)
def demo(
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: Unpack[FullAnalysisKeywords],
) -> Result[dict[str, Any]]:
    """Call `run` on 160 simulated subjects from two populations, with two visits each.

    Parameters
    ----------
    output, overwrite, progress, **keywords
        As for `run`, except that `effort` defaults to "quick".

    Returns
    -------
    Result
        As for `run`.

    Raises
    ------
    InputError
        If a setting is invalid, or `output` contains other results.

    Examples
    --------
    >>> import bvkit
    >>> "performance" in bvkit.demo(models="logistic", subsets=20, jobs=1).tables
    True
    """
    keywords.setdefault("effort", DemoSettings.effort)
    return run(simulate(160, visits=2), output, overwrite=overwrite, progress=progress, **keywords)
