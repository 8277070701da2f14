"""Performance tables of the built-in model, from held-out predictions. A no-call counts as half an error."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bvkit.cohort.labels import NUGENT_CATEGORIES
from bvkit.core.seeds import create_generator
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import estimate_proportion, to_columns
from bvkit.evaluation.metrics import compute_metrics, score_calls
from bvkit.inference.calls import NO_CALL, NO_CATEGORY, POSITIVE
from bvkit.inference.named_models import BUILTIN
from bvkit.training.dataset import check_sample_size
from scripts.builtin.held_out import HeldOutCase, call_samples, mix_batch_mean

MEAN = "Mean"
ADDED_BACKGROUND = 0.2


def compute_call_accuracy(samples: pd.DataFrame) -> np.ndarray:
    """Score each sample's call as `validate` does: 1, 0, or 0.5 for a no-call."""
    return score_calls(*_get_outcomes(samples))


def summarize_by_cohort(predictions: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each model in each cohort, followed by its mean over the cohorts."""
    records = []
    for model, model_samples in predictions.groupby("model", sort=False):
        cohorts = dict(iter(model_samples.groupby("cohort", sort=False)))
        metrics = {cohort: _compute_metrics(samples) for cohort, samples in cohorts.items()}
        metrics[MEAN] = pd.DataFrame(metrics).mean(axis=1).to_dict()
        for cohort, samples in (cohorts | {MEAN: model_samples}).items():
            accuracy = _estimate_balanced_accuracy(
                compute_call_accuracy(samples), samples, (0, 1), model, cohort
            )
            records.append(
                {"model": model, "cohort": cohort, **_count_samples(samples), **accuracy, **metrics[cohort]}
            )
    return pd.DataFrame(records)


def compare_with_baselines(predictions: pd.DataFrame, model_name: str = BUILTIN) -> pd.DataFrame:
    """Tabulate one model's mean balanced accuracy minus each baseline's, on the same samples."""
    baselines = dict(iter(predictions.groupby("model", sort=False)))
    samples = baselines.pop(model_name)
    records = []
    for name, baseline in baselines.items():
        differences = compute_call_accuracy(samples) - compute_call_accuracy(baseline)
        records.append(
            {"baseline": name, **_estimate_balanced_accuracy(differences, samples, (-1, 1), "gain", name)}
        )
    return pd.DataFrame(records)


def summarize_by_population(predictions: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each population over all cohorts and within each, because the two are confounded."""
    records = []
    for population, members in predictions[predictions["population"] != ""].groupby("population"):
        for cohort, samples in [("All", members.assign(cohort="All")), *members.groupby("cohort")]:
            record = {"population": population, "cohort": cohort, **_count_samples(samples)}
            if not check_sample_size(samples["y"].to_numpy(), samples["woman"].to_numpy()):
                call_scores = compute_call_accuracy(samples)
                record |= _estimate_balanced_accuracy(call_scores, samples, (0, 1), population, cohort)
                record |= _compute_metrics(samples)
            records.append(record)
    return pd.DataFrame(records)


def summarize_by_nugent_band(predictions: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each Nugent category's error rate and its fraction of all errors."""
    total_errors = (1 - compute_call_accuracy(predictions)).sum()
    records = []
    for category, samples in predictions.groupby("band"):
        errors, rng = 1 - compute_call_accuracy(samples), create_generator(0, "band", category)
        records.append(
            {
                "band": NUGENT_CATEGORIES[category],
                "samples": len(samples),
                "called_positive": (samples["call"] == POSITIVE).mean(),
                **to_columns({"errors": estimate_proportion(errors, samples["woman"].to_numpy(), rng)}),
                "part_of_errors": errors.sum() / total_errors,
                "median_estimate": samples["nugent_estimate"].median(),
            }
        )
    return pd.DataFrame(records)


def summarize_category_recall(predictions: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the recall of each Nugent category, for models that assign one. A no-call is an error."""
    tables = []
    for model, samples in predictions.groupby("model", sort=False):
        if (samples["category"] != NO_CATEGORY).any():
            is_correct = samples["category"] == samples["band"]
            recall = is_correct.groupby([samples["cohort"], samples["band"]], sort=False).mean().unstack()
            recall = recall.sort_index(axis=1).rename(columns=dict(enumerate(NUGENT_CATEGORIES)))
            recall["mean_recall"] = recall.mean(axis=1)
            recall.loc[MEAN] = recall.mean()
            tables.append(recall.reset_index().assign(model=model)[["model", "cohort", *recall]])
    return pd.concat(tables, ignore_index=True)


def summarize_background(cases: Sequence[HeldOutCase]) -> pd.DataFrame:
    """Tabulate each cohort's background, and the calls that are unchanged after adding more."""
    records = []
    for cohort, model in cases:
        calls, mixed_cohort = call_samples(cohort, model), mix_batch_mean(cohort, ADDED_BACKGROUND)
        kept_fractions = [
            np.mean(call_samples(mixed_cohort, variant).call == call_samples(cohort, variant).call)
            for variant in (model, replace(model, decontaminate=False))
        ]
        records.append((cohort.name, calls.background_fraction.max(), *kept_fractions))
    return pd.DataFrame(
        records, columns=["cohort", "background_fraction", "calls_kept", "without_correction"]
    )


def summarize_nugent_error(predictions: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the error of the estimated Nugent score in each cohort that has Nugent scores."""
    scored = predictions.dropna(subset=["nugent", "nugent_estimate"])
    records = []
    for cohort, samples in scored.groupby("cohort", sort=False):
        errors = samples["nugent_estimate"] - samples["nugent"]
        records.append((cohort, len(samples), errors.abs().mean(), errors.mean(), (errors.abs() <= 2).mean()))
    return pd.DataFrame(records, columns=["cohort", "samples", "mean_absolute_error", "bias", "within_2"])


def summarize_calibration(predictions: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the observed positive rate per probability bin, excluding no-calls."""
    called = _to_held_out(predictions.dropna(subset="probability"))
    return called.compute_calibration_table(create_generator(0, "calibration"))


def _to_held_out(samples: pd.DataFrame) -> HeldOutPredictions:
    """Treat each held-out cohort as a split."""
    columns = ("y", "woman", "probability", "call", "cohort")
    y, subject_ids, scores, calls, cohorts = (samples[column].to_numpy() for column in columns)
    return HeldOutPredictions.from_samples(y, subject_ids, scores, calls == POSITIVE, cohorts)


def _estimate_balanced_accuracy(
    terms: np.ndarray, samples: pd.DataFrame, prior: tuple[int, int], *seed_key: object
) -> dict[str, float]:
    """Estimate the mean over cohorts of balanced accuracy, or of its difference, from per-sample `terms`."""
    rng = create_generator(0, *seed_key)
    (estimate,) = _to_held_out(samples).estimate_balanced_means(terms[None], rng, prior=prior)
    return to_columns({"balanced_accuracy": estimate})


def _get_outcomes(samples: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the labels, the probabilities (NaN for a no-call) and whether each call is positive."""
    return samples["y"].to_numpy(), samples["probability"].to_numpy(), samples["call"].to_numpy() == POSITIVE


def _compute_metrics(samples: pd.DataFrame) -> dict[str, float]:
    metrics = compute_metrics(*_get_outcomes(samples))
    return {
        **{name: metrics[name] for name in ("auc", "sensitivity", "specificity")},
        "auc_of_called": compute_metrics(*_get_outcomes(samples.dropna(subset="probability")))["auc"],
        "no_calls": (samples["call"] == NO_CALL).mean(),
    }


def _count_samples(samples: pd.DataFrame) -> dict[str, int]:
    return {"samples": len(samples), "women": samples["woman"].nunique(), "positives": samples["y"].sum()}
