"""The public function `subsets`, and its step in `run`."""

from pathlib import Path
from typing import Unpack

from bvkit.analyses.fitting import FittingContext, start_fitting
from bvkit.analyses.rank.key_taxa_overlap import get_key_taxa
from bvkit.analyses.subsets.compute import SubsetResult, compute_subset_importance
from bvkit.analyses.subsets.keywords import SubsetKeywords
from bvkit.analyses.subsets.section import build_sections
from bvkit.analyses.subsets.settings import SubsetSettings
from bvkit.cohort.cohort import Cohort
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.execution.tasks import ProgressCallback
from bvkit.storage.result import Result


@expand_signature(SubsetSettings)
def subsets(
    cohort: Cohort,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: Unpack[SubsetKeywords],
) -> Result[SubsetResult]:
    """Score small feature subsets and estimate what each feature adds (Beck and Foster 2015).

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
        The options of `bvkit subsets --help`, with `_` for `-`.

    Returns
    -------
    Result
        Its table `subset_importance` lists the features, most important first.

    Raises
    ------
    InputError
        If a setting is invalid, the cohort has no labels, or `output` contains other results.

    Examples
    --------
    >>> import bvkit
    >>> cohort = bvkit.simulate(60, 10)
    >>> result = bvkit.subsets(cohort, subsets=20, trees=20, effort="quick", jobs=1)
    >>> result.tables["subset_importance"]["importance"].is_monotonic_decreasing
    True
    """
    settings = build_settings(SubsetSettings, keywords)
    with start_fitting(
        "subsets", cohort, settings, output, overwrite=overwrite, progress=progress
    ) as context:
        return context.run.finish(f"Subset importance: {cohort.name}", run_step(context, settings))


def run_step(context: FittingContext, settings: SubsetSettings) -> SubsetResult:
    """Compute subset importance, reusing the run's rankings if it has any, and add it to the run."""
    result = compute_subset_importance(
        context.dataset, settings, context.run.runner, rank_result=context.results.get("rank")
    )
    context.run.add_sections(build_sections(result, get_key_taxa(context.results)), order=40)
    return result
