"""Tables of a model's agreement with the three Nugent categories."""

import numpy as np
import pandas as pd

from bvkit.analyses.validate.scoring import GroundTruth, ModelPredictions, build_performance_table
from bvkit.analyses.validate.settings import ValidateSettings
from bvkit.cohort.labels import MISSING, NUGENT_CATEGORIES
from bvkit.core.seeds import create_generator
from bvkit.evaluation.agreement import estimate_agreement
from bvkit.evaluation.intervals import to_columns
from bvkit.inference.calls import CATEGORY_NAMES, NO_CATEGORY
from bvkit.model.categories import BV, NORMAL

PREDICTED_COLUMNS = [*CATEGORY_NAMES[:NO_CATEGORY], "no_call"]
"""The count columns of `category_confusion`, indexed by a category code."""


def build_category_tables(
    truth: GroundTruth, models: list[ModelPredictions], settings: ValidateSettings
) -> dict[str, pd.DataFrame]:
    """Return no table unless the labels have Nugent categories; the last two need a model that has them."""
    observed = truth.labels.category
    rows = np.flatnonzero(observed != MISSING)
    if not rows.size:
        return {}
    groups = {"7-10 against 0-3": np.flatnonzero(np.isin(observed, (NORMAL, BV)))}
    tables = {
        "performance_without_intermediate": build_performance_table(truth, models, "labels", groups, settings)
    }
    confusion, agreement = [], []
    for model in models:
        predicted = model.calls.category[rows]
        if (predicted == NO_CATEGORY).all():
            continue
        counts = np.zeros((len(NUGENT_CATEGORIES), len(PREDICTED_COLUMNS)), dtype=int)
        np.add.at(counts, (observed[rows], predicted), 1)
        confusion += [(model.name, band, *row) for band, row in zip(NUGENT_CATEGORIES, counts, strict=True)]
        rng = create_generator(settings.seed, "validate categories")
        estimates = estimate_agreement(
            observed[rows], predicted, truth.subject_ids[rows], truth.weights[rows], rng
        )
        agreement.append({"model": model.name, "samples": rows.size, **to_columns(estimates)})
    if agreement:
        tables["category_confusion"] = pd.DataFrame(confusion, columns=["model", "band", *PREDICTED_COLUMNS])
        tables["category_agreement"] = pd.DataFrame(agreement)
    return tables
