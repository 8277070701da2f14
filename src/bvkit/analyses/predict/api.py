"""The public function `predict`. It imports no compiler, learner or plotting library."""

from pathlib import Path
from typing import Unpack

from bvkit.analyses.model_argument import ModelSource, list_model_files, resolve_model
from bvkit.analyses.predict.compute import Prediction, compute_prediction
from bvkit.analyses.predict.keywords import PredictKeywords
from bvkit.analyses.predict.settings import PredictSettings
from bvkit.cohort.arguments import require_cohort
from bvkit.cohort.cohort import Cohort
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.inference.named_models import load_valencia_if_available
from bvkit.storage.outputs import TABLE_SUFFIXES, create_csv_writer, resolve_output_file, write_files


@expand_signature(PredictSettings)
def predict(
    cohort: Cohort,
    model: ModelSource = None,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    **keywords: Unpack[PredictKeywords],
) -> Prediction:
    """Call BV in each sample.

    Parameters
    ----------
    cohort
        The samples. Labels are not needed.
    model
        A `Model`, or anything that `load_model` accepts. By default, the built-in model.
    output
        The CSV or TSV file to write. By default nothing is written.
    overwrite
        Replace a different file at `output`.
    **keywords
        The options of `bvkit predict --help`, with `_` for `-`.

    Returns
    -------
    Prediction
        Its `calls` has one row per sample.

    Raises
    ------
    InputError
        If the table lacks the model's inputs, `output` is not a CSV or TSV file, or it has other content.

    Examples
    --------
    >>> import bvkit
    >>> calls = bvkit.predict(bvkit.simulate(20, 30)).calls
    >>> list(calls)[:3], len(calls)
    (['sample_id', 'probability', 'call'], 20)
    """
    require_cohort(cohort, "predict")
    settings = build_settings(PredictSettings, keywords)
    loaded_model = resolve_model(model)
    inputs: list[str | Path] = [*cohort.checksums, *list_model_files(model)]
    path = None if output is None else resolve_output_file(output, inputs, TABLE_SUFFIXES)
    prediction = compute_prediction(cohort, loaded_model, settings, load_valencia_if_available())
    if path:
        write_files({path: create_csv_writer(prediction.calls, path)}, overwrite)
    return prediction
