"""Leave-one-cohort-out fitting and prediction, for any function that fits a model on named cohorts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pandas as pd
from scipy import sparse

from bvkit.analyses.predict.compute import call_cohort
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.labels import MISSING
from bvkit.core.settings.calls import CallSettings
from bvkit.evaluation.prevalence import estimate_offset_sd
from bvkit.inference.calls import Calls
from bvkit.model.model import Model

type HeldOutCase = tuple[Cohort, Model]
"""A cohort, and a model that was fitted without it."""


def fit_with_held_out_cases(
    cohorts: Sequence[Cohort], fit_model: Callable[[list[str]], Model]
) -> tuple[Model, list[HeldOutCase]]:
    """Fit on all cohorts, and without each in turn. A model's `offset_sd` is from its training cohorts."""
    names = [cohort.name for cohort in cohorts]
    models = {name: fit_model([other for other in names if other != name]) for name in names}
    outcomes = {}
    for cohort in cohorts:
        assert cohort.labels is not None
        outcomes[cohort.name] = call_samples(cohort, models[cohort.name]).probability, cohort.labels.y

    def set_offset_sd(model: Model, excluded_name: str | None) -> Model:
        included = [pair for name, pair in outcomes.items() if name != excluded_name]
        return replace(model, offset_sd=estimate_offset_sd(included))

    cases = [(cohort, set_offset_sd(models[cohort.name], cohort.name)) for cohort in cohorts]
    return set_offset_sd(fit_model(names), None), cases


def call_samples(cohort: Cohort, model: Model) -> Calls:
    """Call every sample with the default settings of `predict`."""
    return call_cohort(cohort, model, CallSettings(), drivers=False)[1]


def predict_labelled_samples(cohort: Cohort, models: Mapping[str, Model]) -> pd.DataFrame:
    """Return one row per named model and sample with a Nugent category."""
    labels = cohort.labels
    assert labels is not None
    subject_ids = cohort.table.sample_ids if cohort.subject is None else cohort.subject
    samples = pd.DataFrame(
        {
            "cohort": cohort.name,
            "woman": [f"{cohort.name}:{subject_id}" for subject_id in subject_ids],
            "population": "" if cohort.population is None else cohort.population,
            "y": labels.y,
            "band": labels.category,
            "nugent": labels.score,
        }
    )
    tables = []
    for name, model in models.items():
        calls = call_samples(cohort, model)
        table = samples.assign(
            model=name,
            probability=calls.probability,
            call=calls.call,
            category=calls.category,
            nugent_estimate=calls.nugent,
        )
        tables.append(table[labels.category != MISSING])
    return pd.concat(tables, ignore_index=True)


def mix_batch_mean(cohort: Cohort, fraction: float) -> Cohort:
    """Replace `fraction` of each sample with the cohort's mean composition, keeping the sample's total."""
    table = cohort.table
    abundances = table.to_relative_abundance().toarray()
    mixed = (1 - fraction) * abundances + fraction * abundances.mean(axis=0)
    return replace(cohort, table=replace(table, values=sparse.csr_array(mixed * table.totals[:, None])))
