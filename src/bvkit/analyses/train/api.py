"""The public function `train`."""

from pathlib import Path
from typing import Unpack
from zipfile import is_zipfile

from bvkit.analyses.fitting import report_compilation
from bvkit.analyses.train.compute import train_model
from bvkit.analyses.train.keywords import TrainKeywords
from bvkit.analyses.train.settings import TrainSettings
from bvkit.cohort.arguments import require_cohort
from bvkit.cohort.cohort import Cohort
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.execution.startup import open_runner
from bvkit.execution.tasks import ProgressCallback
from bvkit.model.model import Model
from bvkit.storage.outputs import MODEL_SUFFIXES, raise_if_exists, resolve_output_file, write_files
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import Pipeline


@expand_signature(TrainSettings)
def train(
    cohort: Cohort,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
    **keywords: Unpack[TrainKeywords],
) -> Model:
    """Fit one model on all labelled samples.

    Parameters
    ----------
    cohort
        A labelled cohort.
    output
        The `.bvm` file to write. By default nothing is written.
    overwrite
        Replace a different file at `output`.
    progress
        Called with a stage's name and its completed and total task counts.
    **keywords
        The options of `bvkit train --help`, with `_` for `-`.

    Returns
    -------
    Model
        Its `card` has the cross-validated performance.

    Raises
    ------
    InputError
        If a setting is invalid, a class has too few subjects, or `output` exists.

    Examples
    --------
    >>> import bvkit
    >>> model = bvkit.train(bvkit.simulate(60, 10), model="logistic", effort="quick", jobs=1)
    >>> 0 < model.threshold < 1
    True
    """
    require_cohort(cohort, "train")
    settings = build_settings(TrainSettings, keywords)
    pipeline = Pipeline(settings.model, settings.selector)
    path = None if output is None else resolve_output_file(output, cohort.checksums, MODEL_SUFFIXES)
    if path and not overwrite:
        raise_if_exists(path, is_zipfile)  # An existing model file is compared after the fit.
    dataset = Dataset.from_cohort(cohort, settings)
    with open_runner(settings, progress) as runner:
        report_compilation(progress)
        model = train_model(dataset, settings, runner, pipeline)
    if path:
        write_files({path: model.save}, overwrite)
    return model
