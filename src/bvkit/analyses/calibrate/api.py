"""The public function `calibrate`."""

from pathlib import Path
from typing import Unpack

from bvkit.analyses.calibrate.compute import compute_calibration
from bvkit.analyses.calibrate.keywords import CalibrateKeywords
from bvkit.analyses.calibrate.settings import CalibrateSettings
from bvkit.analyses.model_argument import ModelSource, list_model_files, resolve_model
from bvkit.cohort.arguments import require_cohort
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import group_samples
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.model.model import Model
from bvkit.storage.outputs import MODEL_SUFFIXES, resolve_output_file, write_files


@expand_signature(CalibrateSettings)
def calibrate(
    cohort: Cohort,
    model: ModelSource = None,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    **keywords: Unpack[CalibrateKeywords],
) -> Model:
    """Adapt a model's probabilities and threshold to a laboratory, from its labelled samples.

    Parameters
    ----------
    cohort
        All of the laboratory's samples, of which some have labels.
    model
        A `Model`, or anything that `load_model` accepts. By default, the built-in model.
    output
        The `.bvm` file to write. By default nothing is written.
    overwrite
        Replace a different file at `output`.
    **keywords
        The options of `bvkit calibrate --help`, with `_` for `-`.

    Returns
    -------
    Model
        Its `card["local_calibration"]` has the cross-validated `performance` before and after calibration,
        and the cohort's `prevalence`.

    Raises
    ------
    InputError
        If fewer than 2 subjects have a label and a call, `model` predicts another outcome or was calibrated
        on this table, or `output` exists.

    Examples
    --------
    >>> import bvkit
    >>> model = bvkit.calibrate(bvkit.simulate(60, 30))
    >>> [row["stage"] for row in model.card["local_calibration"]["performance"]]
    ['before', 'after', 'change']
    """
    require_cohort(cohort, "calibrate")
    settings = build_settings(CalibrateSettings, keywords)
    loaded_model = resolve_model(model)
    inputs: list[str | Path] = [*cohort.checksums, *list_model_files(model)]
    path = None if output is None else resolve_output_file(output, inputs, MODEL_SUFFIXES)
    calibrated = compute_calibration(group_samples(cohort), loaded_model, settings)
    if path:
        write_files({path: calibrated.save}, overwrite)
    return calibrated
