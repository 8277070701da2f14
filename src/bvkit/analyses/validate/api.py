"""The public function `validate`."""

from pathlib import Path
from typing import Unpack

from bvkit.analyses.inspect import section as input_section
from bvkit.analyses.model_argument import ModelSource, compute_model_checksums, resolve_model
from bvkit.analyses.summary.cards import build_card_section
from bvkit.analyses.summary.participants import build_participant_section
from bvkit.analyses.summary.references import build_version_section
from bvkit.analyses.validate.compute import compute_validation
from bvkit.analyses.validate.first_screen import build_cards
from bvkit.analyses.validate.keywords import ValidateKeywords
from bvkit.analyses.validate.result import ValidateResult
from bvkit.analyses.validate.section import build_sections
from bvkit.analyses.validate.settings import ValidateSettings
from bvkit.cohort.arguments import require_cohort
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import group_samples
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.execution.tasks import ProgressCallback
from bvkit.inference.named_models import BUILTIN, build_rule_baselines, load_model, load_valencia_if_available
from bvkit.storage.active_run import start_run
from bvkit.storage.result import Result


@expand_signature(ValidateSettings)
def validate(
    cohort: Cohort,
    model: ModelSource = None,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: Unpack[ValidateKeywords],
) -> Result[ValidateResult]:
    """Evaluate a stored model and its boundary maps on a labelled cohort, with the published baselines.

    Parameters
    ----------
    cohort
        A cohort with labels for some or all samples. A metadata column `sampling_probability` weights them.
    model
        A `Model`, or anything that `load_model` accepts. By default, the built-in model.
    output
        Directory for the report, tables, figures and checkpoints. By default nothing is written.
    overwrite
        Replace the results of a different run in `output`.
    progress
        Called with a stage's name and its completed and total task counts.
    **keywords
        The options of `bvkit validate --help`, with `_` for `-`.

    Returns
    -------
    Result
        Its table `performance` has the model's metrics with confidence intervals.

    Raises
    ------
    InputError
        If the cohort has no labels or lacks the model's inputs, the model predicts another outcome, or
        `output` contains other results.

    Examples
    --------
    >>> import bvkit
    >>> result = bvkit.validate(bvkit.simulate(60, 30))
    >>> bool(result.tables["performance"]["auc"][0] > 0.5)
    True
    """
    require_cohort(cohort, "validate")
    settings = build_settings(ValidateSettings, keywords)
    cohort = group_samples(cohort)
    loaded_model = resolve_model(model)
    checksums = compute_model_checksums(model, loaded_model)
    with start_run(
        "validate", [cohort], settings, output, overwrite=overwrite, progress=progress, checksums=checksums
    ) as run:
        baselines, valencia = build_rule_baselines(), load_valencia_if_available()
        builtin = None if loaded_model.name == BUILTIN else load_model()
        result = compute_validation(cohort, loaded_model, settings, baselines, valencia, builtin)
        run.add_sections([build_card_section(build_cards(result)), *build_sections(result)])
        run.add_sections([build_participant_section(cohort, result.cohort, result.subject_ids)])
        run.add_sections(input_section.build_sections(cohort))
        run.move_to_detail(["input"])
        run.add_sections([build_version_section(run.sections, run.manifest["versions"], result.public_names)])
        return run.finish(f"{loaded_model.name}, evaluated on {cohort.name}", result)
