"""The public function `describe`, and its step in `run`."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from bvkit.analyses.describe.cards import build_cards
from bvkit.analyses.describe.compute import compute_description
from bvkit.analyses.describe.keywords import DescribeKeywords
from bvkit.analyses.describe.result import DescribeResult
from bvkit.analyses.describe.section import build_sections
from bvkit.analyses.describe.settings import DescribeSettings, TimeCourseSettings
from bvkit.analyses.describe.study_design import StudyDesign
from bvkit.analyses.inspect import section as input_section
from bvkit.analyses.model_argument import ModelSource, compute_model_checksums, resolve_model
from bvkit.analyses.predict.compute import predict_cohort
from bvkit.cohort.arguments import require_cohort
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import group_samples
from bvkit.core.errors import InputError
from bvkit.core.settings.base import build_settings, project_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.execution.tasks import ProgressCallback
from bvkit.inference.named_models import load_model, load_valencia_if_available
from bvkit.report.blocks import Paragraph, Section
from bvkit.storage.active_run import start_run
from bvkit.storage.result import Result


@expand_signature(DescribeSettings)
def describe(
    cohort: Cohort,
    model: ModelSource = None,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: Unpack[DescribeKeywords],
) -> Result[DescribeResult]:
    """Report a cohort's quality, composition, calls, prevalence and time courses.

    Parameters
    ----------
    cohort
        The samples. Labels are optional, and may cover only some samples. Read it with `group` to compare
        groups, and with `subject` and `time` for time courses.
    model
        A `Model`, or anything that `load_model` accepts. By default, the built-in model.
    output
        Directory for the report, tables and figures. By default nothing is written.
    overwrite
        Replace the results of a different run in `output`.
    progress
        Called with a stage's name and its completed and total task counts.
    **keywords
        The options of `bvkit describe --help`, with `_` for `-`.

    Returns
    -------
    Result
        Its tables include `calls`, `prevalence` and, for time courses, `episodes` and `transitions`.

    Raises
    ------
    InputError
        If the table lacks the model's inputs, its times are ambiguous, or `output` contains other results.

    Examples
    --------
    >>> import bvkit
    >>> result = bvkit.describe(bvkit.simulate(30, 20, visits=3))
    >>> list(result.tables["episodes"])[:4]
    ['subject', 'start_time', 'end_time', 'censored']
    """
    require_cohort(cohort, "describe")
    settings = build_settings(DescribeSettings, keywords)
    loaded_model = resolve_model(model)
    result, sections = describe_cohort(cohort, loaded_model, settings)
    checksums = compute_model_checksums(model, loaded_model)
    with start_run(
        "describe",
        [result.cohort],
        settings,
        output,
        overwrite=overwrite,
        progress=progress,
        checksums=checksums,
    ) as run:
        run.add_sections(sections)
        return run.finish(f"Vaginal microbiome: {cohort.name}", result)


def describe_cohort(
    cohort: Cohort, model: ModelSource, settings: DescribeSettings
) -> tuple[DescribeResult, list[Section]]:
    """Return the description and all sections of its report."""
    cohort = group_samples(cohort)
    design = StudyDesign.from_cohort(cohort, settings)
    prediction = predict_cohort(
        cohort, resolve_model(model), settings, load_valencia_if_available(), drivers=False
    )
    result = compute_description(cohort, design, prediction, settings)
    first, *others = build_sections(result)
    sections = [replace(first, cards=build_cards(result)), *others]
    return result, [*sections, *input_section.build_sections(cohort, times=design.times)]


def describe_training_cohort(
    cohort: Cohort, settings: TimeCourseSettings
) -> tuple[DescribeResult, list[Section]]:
    """Return the description and the sections that `run` adds to the report of a labelled cohort.

    Training does not depend on the built-in model, so a table that it rejects is described without calls,
    and its warnings stay within their sections.
    """
    call_settings = project_settings(DescribeSettings, settings)
    cohort = group_samples(cohort)
    design = StudyDesign.from_cohort(cohort, settings)
    notes = [
        "The calls in this and the next sections are from the built-in model, not from the models trained "
        "here."
    ]
    try:
        prediction = predict_cohort(
            cohort, load_model(), call_settings, load_valencia_if_available(), drivers=False
        )
    except InputError as error:
        prediction, notes = None, [f"The samples are described without calls. {error}"]
    result = compute_description(cohort, design, prediction, call_settings)
    sections = []
    for section in build_sections(result):
        paragraphs = [Paragraph(text) for text in (*notes, *section.warnings)]
        findings = section.findings[:1] if section.key in ("prevalence", "time_courses") else []
        sections.append(
            replace(section, findings=findings, warnings=[], blocks=[*paragraphs, *section.blocks])
        )
        notes = []
    return result, sections
