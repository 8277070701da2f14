"""The result of a validation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvkit.analyses.validate.scoring import ModelPredictions
from bvkit.analyses.validate.settings import ValidateSettings
from bvkit.cohort.cohort import Cohort
from bvkit.model.model import Model


@dataclass(frozen=True, eq=False)
class ValidateResult:
    """Performance of one stored model on one labelled cohort.

    `bvkit.validate` returns it as the `analysis` attribute of its result.

    Attributes
    ----------
    model : Model
        The validated model, with the threshold in effect.
    cohort : Cohort
        The labelled samples of the input cohort.
    settings : ValidateSettings
        The settings of the validation.
    predictions : list of ModelPredictions
        The name and calls of the model, then of each baseline that applies to the table.
    tables : dict of str to pandas.DataFrame
        The result tables, by file name without the extension.
    warnings : list of str
        Conditions that can bias the estimates, such as overlap with the training data.
    notes : list of str
        The baselines and community state types that were omitted, with the reasons, and the baselines that
        were developed on this cohort.
    subject_ids : numpy.ndarray
        An integer per labelled sample, shared by a subject's samples and by duplicates.
    overlap : str
        "trained on this cohort" or "calibrated on this cohort"; empty if no such use was detected.
    public_names : set of str
        The public cohorts that the samples come from.

    Examples
    --------
    >>> import bvkit
    >>> from bvkit.cohort.simulate import simulate
    >>> analysis = bvkit.validate(simulate(60)).analysis
    >>> int(analysis.tables["performance"].loc[0, "samples"])
    60
    """

    model: Model
    cohort: Cohort
    settings: ValidateSettings
    predictions: list[ModelPredictions]
    tables: dict[str, pd.DataFrame]
    warnings: list[str]
    notes: list[str]
    subject_ids: np.ndarray
    overlap: str
    public_names: set[str]
