"""The public function `rank`, and its step in `run`."""

from pathlib import Path
from typing import Unpack

from bvkit.analyses.fitting import FittingContext, start_fitting
from bvkit.analyses.rank.compute import RankResult, compute_rankings
from bvkit.analyses.rank.key_taxa_overlap import get_key_taxa
from bvkit.analyses.rank.keywords import RankKeywords
from bvkit.analyses.rank.section import build_sections
from bvkit.analyses.rank.settings import RankSettings
from bvkit.cohort.cohort import Cohort
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.execution.tasks import ProgressCallback
from bvkit.storage.result import Result


@expand_signature(RankSettings)
def rank(
    cohort: Cohort,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: Unpack[RankKeywords],
) -> Result[RankResult]:
    """Rank the features within each cross-validation fold, by several methods.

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
        The options of `bvkit rank --help`, with `_` for `-`.

    Returns
    -------
    Result
        Its table `rankings` has each feature's mean importance under each method.

    Raises
    ------
    InputError
        If a setting is invalid, the cohort has no labels, or `output` contains other results.

    Examples
    --------
    >>> import bvkit
    >>> cohort = bvkit.simulate(60, 10)
    >>> result = bvkit.rank(cohort, rankings=["auc", "pearson"], effort="quick", jobs=1)
    >>> "feature" in result.tables["rankings"]
    True
    """
    settings = build_settings(RankSettings, keywords)
    with start_fitting("rank", cohort, settings, output, overwrite=overwrite, progress=progress) as context:
        return context.run.finish(f"Feature rankings: {cohort.name}", run_step(context, settings))


def run_step(context: FittingContext, settings: RankSettings) -> RankResult:
    """Compute the rankings and add them to the run."""
    result = compute_rankings(context.dataset, settings, context.run.runner)
    context.run.add_sections(build_sections(result, get_key_taxa(context.results)), order=50)
    return result
