"""Convert a fitted pipeline to a model that can be saved."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bvkit.cohort.genus_totals import to_disjoint_table
from bvkit.model.boundary import BoundaryMap
from bvkit.model.inputs import Inputs
from bvkit.model.model import Model
from bvkit.model.steps import Select
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import FittedPipeline


def export_model(dataset: Dataset, fitted: FittedPipeline, boundaries: Sequence[BoundaryMap] = ()) -> Model:
    """Convert `fitted` to an uncalibrated model whose inputs are the columns used by it or `boundaries`."""
    preprocess = fitted.preprocess
    # A centred log-ratio depends on every taxon, selected or not.
    kept_columns = np.arange(preprocess.columns.size) if preprocess.transform == "clr" else fitted.columns
    boundary_taxa = {name for boundary in boundaries for name in (boundary.taxon_x, boundary.taxon_y)}
    is_input = np.array([name in boundary_taxa for name in dataset.features])
    is_input[preprocess.columns[kept_columns]] = True
    is_input[0] |= not is_input[dataset.is_taxon].any()
    columns = np.flatnonzero(is_input)
    input_preprocess = replace(
        preprocess,
        columns=np.searchsorted(columns, preprocess.columns[kept_columns]),
        is_taxon=preprocess.is_taxon[kept_columns],
        fill=preprocess.fill[kept_columns],
    )
    covariates = {
        dataset.features[column]: dataset.X[:, column] for column in columns[~dataset.is_taxon[columns]]
    }
    taxon_columns = columns[dataset.is_taxon[columns]]
    return Model(
        name=f"{fitted.pipeline.model} trained on {dataset.cohort.name}",
        inputs=Inputs.from_table(
            to_disjoint_table(dataset.cohort.table),
            dataset.display_names,
            taxon_columns,
            covariates=covariates,
        ),
        steps=(input_preprocess, Select(np.searchsorted(kept_columns, fitted.columns))),
        scorer=fitted.to_scorer(),
        threshold=min(fitted.threshold, 1.0),
        boundaries=tuple(boundaries),
    )
