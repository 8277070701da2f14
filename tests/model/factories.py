"""Factories for small test cohorts and models."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.analyses.predict.compute import compute_prediction
from bvkit.analyses.predict.settings import PredictSettings
from bvkit.analyses.train.compute import train_model
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.simulate import simulate
from bvkit.cohort.table import AbundanceTable
from bvkit.core.settings.learning import LearningSettings
from bvkit.execution.tasks import Runner
from bvkit.model.inputs import Inputs
from bvkit.model.model import Model
from bvkit.model.scorers import LinearScorer
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import Pipeline

QUICK_SETTINGS = LearningSettings(effort="quick")


def make_cohort(*samples, unit="counts", lineages=None, metadata=None):
    """Build a cohort from one {feature: abundance} dict per sample."""
    frame = pd.DataFrame(list(samples)).fillna(0)
    sample_ids = tuple(f"s{index}" for index in range(len(frame)))
    lineages = lineages and tuple(lineages.get(name, "") for name in frame)
    table = AbundanceTable(sparse.csr_array(frame.to_numpy(float)), sample_ids, tuple(frame), unit, lineages)
    return Cohort("table.tsv", table, pd.DataFrame(metadata or {}, index=list(sample_ids)))


def extract_sample(cohort, row):
    """Return the sample at `row` as a cohort of only its non-zero features, in reverse order."""
    sample = cohort.take(np.array([row]))
    table, feature_indices = sample.table, sample.table.values.indices[::-1]
    features = tuple(table.features[index] for index in feature_indices)
    lineages = table.lineages and tuple(table.lineages[index] for index in feature_indices)
    return replace(
        sample,
        table=replace(table, values=table.values[:, feature_indices], features=features, lineages=lineages),
    )


def make_linear_model(training, coef, intercept, **options):
    """Build a logistic model over the features of `training`, or those selected by `columns`."""
    inputs = Inputs.from_table(training.table, training.table.features, **options)
    return Model(
        name="test", inputs=inputs, scorer=LinearScorer(coef=np.array(coef, float), intercept=intercept)
    )


def predict_calls(cohort, model, **settings):
    return compute_prediction(cohort, model, PredictSettings(**settings), None).calls


@cache
def get_trained_model(learner="logistic"):
    """Return a cached model trained on `simulate(120, 15)`."""
    return train_model(
        Dataset.from_cohort(simulate(120, 15), QUICK_SETTINGS), QUICK_SETTINGS, Runner(), Pipeline(learner)
    )
