"""The result of a comparison."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bvkit.analyses.compare.settings import CompareSettings
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.significance import BEHIND, EQUIVALENT
from bvkit.evaluation.splits import Split
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import FittedPipeline, Pipeline, fit_pipeline

WINNER = "winner"


@dataclass(frozen=True, eq=False)
class FitSpecification:
    """The arguments that reproduce one fit of the grid without tuning. Small enough to send to a task."""

    pipeline: Pipeline
    split: Split
    settings: CompareSettings
    seed: int
    params: dict[str, Any]
    selection_rows: np.ndarray | None = None

    def fit(self, dataset: Dataset) -> FittedPipeline:
        """Refit the model that scored the test rows of `split`."""
        arguments = (dataset, self.split.train, self.pipeline, self.settings, self.seed)
        return fit_pipeline(*arguments, params=self.params, selection_rows=self.selection_rows)


@dataclass(frozen=True, eq=False)
class CompareResult:
    """Held-out performance of every pipeline in every population.

    `bvkit.compare` returns it as the `analysis` attribute of its result. A pipeline is a model with a
    feature selector. The population ``"Total"`` is the whole cohort.

    Attributes
    ----------
    dataset : Dataset
        The labelled samples. All row indices refer to it.
    settings : CompareSettings
        The settings of the comparison.
    pipelines : tuple of Pipeline
        The compared pipelines.
    splits : dict of str to list of Split
        Training and test row indices, for each population with enough subjects.
    best_pipelines : dict of str to Pipeline
        The winner of each population. Populations in `skip_reasons` are absent.
    standings : dict of str to dict of Pipeline to str
        For the same populations: "winner", then whether each other fitted pipeline is "equivalent" to the
        winner, "behind" it or "undetermined". With ``winner="highest"`` a pipeline can also be "ahead".
    nested_predictions : dict of str to HeldOutPredictions
        For the same populations, the test predictions of the pipeline selected within each training set.
    rule_predictions : dict of str to HeldOutPredictions
        The calls of the Lactobacillus rule on the same samples; empty if the rule does not apply.
    skip_reasons : dict of str to str
        The reason for each population without an estimate, which can include ``"Total"``.
    fit_specifications : dict of (str, int, Pipeline) to FitSpecification
        The arguments of each successful fit, by population, index into its `splits`, and pipeline.
    selected_before_split : bool
        Whether feature selection included the test rows. True only in paper reproductions.
    tables : dict of str to pandas.DataFrame
        The result tables, by file name without the extension.

    Examples
    --------
    >>> import bvkit
    >>> from bvkit.cohort.simulate import simulate
    >>> result = bvkit.compare(simulate(60, 6), models=["logistic"], selectors=["none"], effort="quick")
    >>> result.analysis.best_pipelines["Total"]
    Pipeline(model='logistic', selector='none')
    """

    dataset: Dataset
    settings: CompareSettings
    pipelines: tuple[Pipeline, ...]
    splits: dict[str, list[Split]]
    best_pipelines: dict[str, Pipeline]
    standings: dict[str, dict[Pipeline, str]]
    nested_predictions: dict[str, HeldOutPredictions]
    rule_predictions: dict[str, HeldOutPredictions]
    skip_reasons: dict[str, str]
    fit_specifications: dict[tuple[str, int, Pipeline], FitSpecification]
    selected_before_split: bool
    tables: dict[str, pd.DataFrame]

    def list_equivalent_pipelines(
        self, population: str, include_undetermined: bool = False
    ) -> list[Pipeline]:
        """List the winner and its equivalents; with `include_undetermined`, every pipeline not behind it."""
        return [
            pipeline
            for pipeline, standing in self.standings[population].items()
            if standing in (WINNER, EQUIVALENT) or (include_undetermined and standing != BEHIND)
        ]

    def get_fit_specification(
        self, population: str, split_index: int, pipeline: Pipeline | None = None
    ) -> FitSpecification:
        """Return the arguments of one fit. The parameters and errors are those of `refit`."""
        return self.fit_specifications[population, split_index, pipeline or self.best_pipelines[population]]

    def refit(self, population: str, split_index: int, pipeline: Pipeline | None = None) -> FittedPipeline:
        """Refit the model that scored one split's test rows, with its stored hyperparameters.

        Parameters
        ----------
        population : str
            A key of `splits`.
        split_index : int
            Zero-based index into ``splits[population]``.
        pipeline : Pipeline, optional
            One of `pipelines`. The default is the population's winner.

        Returns
        -------
        FittedPipeline
            A model that reproduces the stored test scores.

        Raises
        ------
        KeyError
            If the comparison has no successful fit for these arguments.
        """
        return self.get_fit_specification(population, split_index, pipeline).fit(self.dataset)
