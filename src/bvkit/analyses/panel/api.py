"""The public function `panel`, and its step in `run`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from bvkit.analyses.fitting import FittingContext, start_fitting
from bvkit.analyses.panel.compute import PanelResult, compute_panel
from bvkit.analyses.panel.constraints import resolve_targets
from bvkit.analyses.panel.keywords import PanelKeywords
from bvkit.analyses.panel.section import build_sections
from bvkit.analyses.panel.settings import PanelSettings
from bvkit.cohort.cohort import Cohort
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.execution.tasks import ProgressCallback
from bvkit.storage.result import Result
from bvkit.training.dataset import Dataset


@expand_signature(PanelSettings)
def panel(
    cohort: Cohort,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: Unpack[PanelKeywords],
) -> Result[PanelResult]:
    """Find the smallest set of taxa that calls BV nearly as well as all taxa, and fit it as a model.

    Parameters
    ----------
    cohort
        A labelled cohort.
    output
        Directory for the report, tables, figures and checkpoints. By default nothing is written.
    overwrite
        Replace the results of a different run in `output`.
    progress
        Called with a stage's name and its completed and total task counts.
    **keywords
        The options of `bvkit panel --help`, with `_` for `-`.

    Returns
    -------
    Result
        Its table `panel` lists the taxa, and `models["panel"]` is the fitted panel.

    Raises
    ------
    InputError
        If a setting is invalid, the cohort has no labels, or `output` contains other results.

    Examples
    --------
    >>> import bvkit
    >>> cohort = bvkit.simulate(60, 10)
    >>> result = bvkit.panel(cohort, panel_max=3, effort="quick", jobs=1)
    >>> list(result.models)
    ['panel']
    """
    settings = build_settings(PanelSettings, keywords)
    with start_fitting("panel", cohort, settings, output, overwrite=overwrite, progress=progress) as context:
        return context.run.finish(f"The smallest panel: {cohort.name}", run_step(context, settings))


def validate_inputs(dataset: Dataset, settings: PanelSettings, estimators: Mapping[str, Any]) -> None:
    """Raise if a taxon that the settings name is not in `dataset`."""
    resolve_targets(dataset, settings)


def run_step(context: FittingContext, settings: PanelSettings) -> PanelResult:
    """Select the panel, and add it and its model to the run."""
    result = compute_panel(context.dataset, settings, context.run.runner)
    context.run.add_sections(build_sections(result), order=40)
    if result.model:
        context.run.models["panel"] = result.model
    return result
