"""Build the built-in model, with its leave-one-cohort-out performance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from bvkit.cohort.cohort import Cohort
from bvkit.inference.named_models import BUILTIN
from bvkit.model.model import Model
from scripts.builtin import performance
from scripts.builtin.card import build_builtin_card
from scripts.builtin.fit import fit_builtin
from scripts.builtin.held_out import HeldOutCase, fit_with_held_out_cases, predict_labelled_samples
from scripts.builtin.prevalence import simulate_prevalence
from scripts.builtin.training_samples import TrainingSamples


@dataclass(frozen=True, eq=False)
class BuiltinResult:
    """The model fitted on all cohorts, its card's tables plus `predictions`, and the held-out models."""

    model: Model
    tables: dict[str, pd.DataFrame]
    cases: list[HeldOutCase]


def build_builtin(cohorts: Sequence[Cohort], baselines: Mapping[str, Model]) -> BuiltinResult:
    """Score each Nugent-labelled cohort, as `predict` does, with a model fitted on the others; fit on all."""
    samples = {cohort.name: TrainingSamples.from_cohort(cohort) for cohort in cohorts}
    model, cases = fit_with_held_out_cases(
        cohorts, lambda names: fit_builtin({name: samples[name] for name in names})
    )
    predictions = pd.concat(
        [predict_labelled_samples(cohort, {BUILTIN: held_out, **baselines}) for cohort, held_out in cases],
        ignore_index=True,
    )
    builtin_predictions = predictions[predictions["model"] == BUILTIN]
    tables = {
        "by_cohort": performance.summarize_by_cohort(predictions),
        "against_baselines": performance.compare_with_baselines(predictions),
        "by_population": performance.summarize_by_population(builtin_predictions),
        "by_nugent_band": performance.summarize_by_nugent_band(builtin_predictions),
        "category_recall": performance.summarize_category_recall(predictions),
        "nugent_estimate": performance.summarize_nugent_error(builtin_predictions),
        "calibration": performance.summarize_calibration(builtin_predictions),
        "background": performance.summarize_background(cases),
        "prevalence": simulate_prevalence(cases),
    }
    card = build_builtin_card(cohorts, tables)
    return BuiltinResult(replace(model, card=card), tables | {"predictions": predictions}, cases)
