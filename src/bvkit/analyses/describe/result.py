"""The result of `describe`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvkit.analyses.describe.composition import Composition
from bvkit.analyses.describe.settings import DescribeSettings
from bvkit.analyses.describe.study_design import StudyDesign
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.labels import Labels
from bvkit.model.model import Model


@dataclass(frozen=True, eq=False)
class DescribeResult:
    """The composition, calls, prevalence and time courses of one cohort.

    `bvkit.describe` returns it as the `analysis` attribute of its result.

    Attributes
    ----------
    cohort : Cohort
        The described samples.
    model : Model or None
        The model that made the calls, with the threshold in effect. None if `run` could not apply the
        built-in model to a labelled table.
    settings : DescribeSettings
        The settings of the description.
    design : StudyDesign
        The subject, group and parsed time of each sample.
    labels : Labels or None
        The cohort's labels, if they measure what the model predicts.
    is_assay : bool
        Whether the table was read as an assay's copies per target.
    composition : Composition
        Each sample's relative abundances of the most abundant taxa.
    profiled_rows : numpy.ndarray
        The samples with enough reads for composition, diversity and ordination.
    explained_variance : numpy.ndarray
        The fraction of variance on each of the two principal coordinates.
    states : dict of str to list of str
        The observed values of `call`, `nugent_category` and `cst`, in display order.
    tables : dict of str to pandas.DataFrame
        The result tables, by file name without the extension.
    warnings : list of str
        Conditions that could invalidate the results.

    Examples
    --------
    >>> import bvkit
    >>> bvkit.describe(bvkit.simulate(30, 20)).analysis.states["call"]
    ['negative', 'positive']
    """

    cohort: Cohort
    model: Model | None
    settings: DescribeSettings
    design: StudyDesign
    labels: Labels | None
    is_assay: bool
    composition: Composition
    profiled_rows: np.ndarray
    explained_variance: np.ndarray
    states: dict[str, list[str]]
    tables: dict[str, pd.DataFrame]
    warnings: list[str]

    @property
    def outcome(self) -> str:
        """What a positive call means."""
        return self.cohort.outcome if self.model is None else self.model.outcome

    @property
    def calls(self) -> pd.DataFrame:
        """One row per sample: its call, community state type, diversity and principal coordinates."""
        return self.tables["calls"]
