"""The public function `explain`, and its step in `run`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from bvkit.analyses.compare import api as compare_api
from bvkit.analyses.compare.result import CompareResult
from bvkit.analyses.explain.compute import compute_explanation
from bvkit.analyses.explain.keywords import ExplainKeywords
from bvkit.analyses.explain.result import ExplainResult
from bvkit.analyses.explain.section import build_sections
from bvkit.analyses.explain.settings import ExplainSettings
from bvkit.analyses.fitting import FittingContext, start_fitting
from bvkit.analyses.summary.first_screen import build_first_screen
from bvkit.analyses.train import section as model_section
from bvkit.analyses.train.compute import train_selected_model
from bvkit.cohort.cohort import Cohort
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.execution.tasks import ProgressCallback
from bvkit.storage.active_run import ActiveRun
from bvkit.storage.result import Result
from bvkit.training.dataset import TOTAL


@expand_signature(ExplainSettings)
def explain(
    cohort: Cohort,
    output: str | Path | None = None,
    *,
    estimators: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: Unpack[ExplainKeywords],
) -> Result[ExplainResult]:
    """Run `compare`, then find each population's key taxa, and map its selected model's boundaries.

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
        The options of `bvkit explain --help`, with `_` for `-`.

    Returns
    -------
    Result
        Its tables include `key_taxa` and `boundaries`; `models["model"]` is the selected model.

    Raises
    ------
    InputError
        If a setting is invalid, the cohort has no labels, or `output` contains other results.

    Examples
    --------
    >>> import bvkit
    >>> cohort = bvkit.simulate(60, 10)
    >>> result = bvkit.explain(cohort, models="logistic", selectors="none", effort="quick", jobs=1)
    >>> list(result.models)
    ['model']
    """
    settings = build_settings(ExplainSettings, keywords)
    with start_fitting(
        "explain", cohort, settings, output, overwrite=overwrite, progress=progress, estimators=estimators
    ) as context:
        context.results["compare"] = compare_api.run_step(context, settings)
        explanation = run_step(context, settings)
        context.run.add_sections(build_first_screen(context.results["compare"], explanation))
        context.run.move_to_detail(["input", "permutation"])
        return context.run.finish(f"Models explained: {cohort.name}", explanation)


def run_step(context: FittingContext, settings: ExplainSettings) -> ExplainResult:
    """Explain the run's comparison, and add the explanation and the best model to the run."""
    comparison = context.results["compare"]
    result = compute_explanation(comparison, settings, context.run.runner)
    context.run.add_sections(build_sections(result), order=30)
    _add_best_model(context.run, comparison, result)
    return result


def _add_best_model(run: ActiveRun, comparison: CompareResult, explanation: ExplainResult) -> None:
    """Fit the whole cohort's best pipeline on all samples, and store the boundary maps with it."""
    pipeline = comparison.best_pipelines.get(TOTAL)
    model, reason = None, ""
    if pipeline is None or pipeline.estimator is not None:
        reason = comparison.skip_reasons.get(
            TOTAL, "the best pipeline is a user-supplied estimator, which a model file cannot store"
        )
    else:
        model = train_selected_model(comparison, run.runner, explanation.maps)
        run.models["model"] = model
    run.add_sections(model_section.build_sections(model, reason), order=90)
