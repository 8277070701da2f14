"""The public function `reproduce`."""

from pathlib import Path
from typing import Unpack

from bvkit.analyses.fitting import report_compilation
from bvkit.core.settings.base import Paper, RunSettings, build_settings
from bvkit.core.settings.keywords import RunKeywords
from bvkit.core.settings.signature import expand_signature
from bvkit.execution.tasks import ProgressCallback
from bvkit.io.datasets import get_public_cohorts
from bvkit.papers.claims import build_claims_table
from bvkit.papers.claims_section import build_sections
from bvkit.papers.registry import get_reproduce_function
from bvkit.papers.reproduction import Reproduction, load_published_values
from bvkit.storage.active_run import start_run
from bvkit.storage.result import Result


@expand_signature(RunSettings)
def reproduce(
    paper: Paper,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: Unpack[RunKeywords],
) -> Result[Reproduction]:
    """Reproduce a paper on the public cohorts, and compare each of its claims with the result.

    Parameters
    ----------
    paper
        "beck2015", "perez2020" or "celeste2026".
    output
        Directory for the report, tables, figures and checkpoints. By default nothing is written.
    overwrite
        Replace the results of a different run in `output`.
    progress
        Called with a stage's name and its completed and total task counts.
    **keywords
        The options of `bvkit reproduce --help`, with `_` for `-`.

    Returns
    -------
    Result
        Its table `claims` has the published value, the reproduced value and a verdict for each claim.

    Raises
    ------
    InputError
        If the paper is unknown, or a public cohort cannot be downloaded.

    Examples
    --------
    >>> import bvkit
    >>> "claims" in bvkit.reproduce("perez2020", effort="quick", jobs=1).tables
    True
    """
    reproduce_paper = get_reproduce_function(paper)
    settings = build_settings(RunSettings, keywords)
    published = load_published_values(paper)
    with start_run(f"reproduce {paper}", [], settings, output, overwrite=overwrite, progress=progress) as run:
        report_compilation(progress)
        reproduction = reproduce_paper(settings, run.runner)
        for cohort in reproduction.cohorts:
            run.manifest["input_checksums"] |= cohort.checksums
        public_cohorts = get_public_cohorts()
        names = dict.fromkeys(cohort.name for cohort in reproduction.cohorts)
        credits = [public_cohorts[name].credit for name in names if name in public_cohorts]
        claims = build_claims_table(reproduction.claims)
        run.add_sections(build_sections(claims, published["citation"], credits, settings))
        run.add_sections(reproduction.sections)
        return run.finish(f"Reproduction: {published['title']}", reproduction)
