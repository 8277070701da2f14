"""Evaluate a stored model and the published baselines on a labelled cohort. Nothing is fitted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bvkit.analyses.predict.compute import (
    build_alignment_table,
    call_cohort,
    compute_boundary_calls,
    predict_cohort,
)
from bvkit.analyses.summary import errors
from bvkit.analyses.summary.cards import LACTOBACILLUS_RULE
from bvkit.analyses.summary.published_models import (
    build_published_model_table,
    describe_builtin_overlap,
    list_training_cohorts,
)
from bvkit.analyses.validate import scoring
from bvkit.analyses.validate.boundaries import build_boundary_tables
from bvkit.analyses.validate.categories import build_category_tables
from bvkit.analyses.validate.overlap import (
    describe_overlap,
    detect_calibration_overlap,
    detect_public_cohorts,
    detect_training_overlap,
)
from bvkit.analyses.validate.result import ValidateResult
from bvkit.analyses.validate.scoring import GroundTruth, ModelPredictions, group_rows
from bvkit.analyses.validate.settings import ValidateSettings
from bvkit.cohort.cells import find_column, is_missing, to_text
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import get_group_ids
from bvkit.cohort.labels import MISSING
from bvkit.core.errors import InputError
from bvkit.core.outcome import check_model_outcome
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.sampling import compute_sampling_weights, read_sampling_probabilities
from bvkit.inference.calls import NO_CALL
from bvkit.inference.named_models import MISSING_CENTROIDS_MESSAGE
from bvkit.model.model import Model
from bvkit.training.dataset import TOTAL


def compute_validation(
    cohort: Cohort,
    model: Model,
    settings: ValidateSettings,
    baselines: Sequence[Model] = (),
    valencia: Model | None = None,
    builtin: Model | None = None,
) -> ValidateResult:
    """Evaluate `model` and its boundary maps.

    `valencia` assigns community state types and is a baseline. `builtin` is reported beside `model`.
    """
    if cohort.labels is None or (cohort.labels.y == MISSING).all():
        raise InputError(
            f"Validation requires labelled samples; {cohort.name!r} has none. "
            "Set `label` to the label column."
        )
    if not settings.allow_other_outcome:
        check_model_outcome(model.name, model.outcome, cohort.outcome)
    is_labelled, public_names = cohort.labels.y != MISSING, detect_public_cohorts(cohort)
    rows = np.flatnonzero(is_labelled)
    weights = compute_sampling_weights(read_sampling_probabilities(cohort), is_labelled).label[rows]
    truth = GroundTruth(cohort.labels.take(rows), get_group_ids(cohort)[rows], weights, cohort.outcome)

    # Unlabelled samples are called too, because they contribute to the estimate of run background.
    prediction = predict_cohort(cohort, model, settings, valencia)
    alignment, calls = prediction.alignment, prediction.calls.take(rows)
    if (calls.call == NO_CALL).all():
        raise InputError(
            f"Validation requires at least one call; {model.name!r} gives a no-call for every labelled "
            f"sample of {cohort.name!r} (first reason: {calls.reason[0]}). "
            "Run predict to see each sample's reason."
        )
    has_baselines = not alignment.assay and cohort.is_bv
    candidates = [*baselines, *filter(None, [valencia])] if has_baselines else []
    baselines = [baseline for baseline in candidates if baseline.name != model.name]
    model_predictions = ModelPredictions(model.name, calls)
    baseline_predictions, notes = _predict_baselines(cohort, rows, baselines, settings)
    predictions = [model_predictions, *baseline_predictions]
    overlap = describe_overlap(model, cohort, public_names)
    published: dict[Model, HeldOutPredictions] = {}
    if builtin and has_baselines and not truth.check_sample_size():
        builtin_predictions, builtin_notes = _predict_baselines(cohort, rows, [builtin], settings)
        published = {builtin: builtin_predictions[0].to_held_out(truth)} if builtin_predictions else {}
        notes += builtin_notes or describe_builtin_overlap(builtin, public_names)
    warnings = [
        *detect_training_overlap(model, cohort, public_names),
        *detect_calibration_overlap(model, cohort),
        *(warning for warning in prediction.warnings if MISSING_CENTROIDS_MESSAGE not in warning),
    ]

    cohort, samples = cohort.take(rows), prediction.table.iloc[rows].reset_index(drop=True)
    if settings.cst:
        samples = samples.assign(cst=_read_cst_column(cohort, settings.cst), sub_cst="", cst_reason="")
    elif alignment.assay:
        notes.append("An assay has too few targets for the baselines and for community state types.")
    elif valencia is None:
        notes.append(f"Community state types were not assigned. {MISSING_CENTROIDS_MESSAGE}")
    cst = samples["cst"].to_numpy(dtype=object)

    population = np.full(rows.size, "", dtype=object) if cohort.population is None else cohort.population
    subpopulation_rows = group_rows(np.where(population == TOTAL, f"{TOTAL} (population)", population))
    population_rows = {TOTAL: np.arange(rows.size), **subpopulation_rows}
    performance = scoring.build_performance_table(truth, predictions, "population", population_rows, settings)
    selector = "".join(model.get_card_strings("selector"))
    performance.insert(
        2, "selector", [selector if name == model.name else "" for name in performance["model"]]
    )
    seed = settings.seed
    tables = {
        "performance": performance,
        "performance_by_cst": scoring.build_performance_table(
            truth, predictions, "cst", group_rows(cst), settings
        ),
        "baseline_differences": scoring.build_difference_table(
            truth, model_predictions, baseline_predictions, seed
        ),
        "population_gaps": scoring.build_gap_table(truth, model_predictions, subpopulation_rows, seed),
        "calibration": scoring.build_calibration_table(truth, model_predictions, seed),
        "errors_by_nugent_band": scoring.build_nugent_error_table(truth, predictions, seed),
        **build_category_tables(truth, predictions, settings),
        "predictions": samples.assign(bv=truth.labels.y, population=population, sampling_weight=weights),
        "alignment": build_alignment_table(alignment),
    }
    held_out = {each.name: each.to_held_out(truth) for each in predictions}
    tables["confusion"] = errors.build_confusion_table(held_out[model.name])
    if not truth.check_sample_size():
        tables |= errors.build_probability_tables(held_out[model.name], held_out.get(LACTOBACILLUS_RULE))
    if published:
        tables["published_models"] = build_published_model_table(
            held_out[model.name], published, public_names, seed
        )
    if len(study_rows := group_rows(cohort.study)) > 1:
        tables["performance_by_study"] = scoring.build_performance_table(
            truth, predictions, "study", study_rows, settings
        )
    if model.boundaries:
        map_calls = compute_boundary_calls(alignment, prediction.calls, model.boundaries)[:, rows]
        tables |= build_boundary_tables(
            alignment, map_calls, model_predictions, truth, population_rows, cst, seed
        )

    if reason := truth.check_sample_size():
        warnings.append(f"The cohort is too small to estimate balanced accuracy ({reason}).")
    notes += [
        f"{baseline.name} was probably developed on these samples, so its estimates are optimistic."
        for baseline in baselines
        if list_training_cohorts(baseline, public_names)
    ]
    return ValidateResult(
        alignment.model,
        cohort,
        settings,
        predictions,
        tables,
        warnings,
        notes,
        truth.subject_ids,
        overlap,
        public_names,
    )


def _predict_baselines(
    cohort: Cohort, rows: np.ndarray, baselines: Sequence[Model], settings: ValidateSettings
) -> tuple[list[ModelPredictions], list[str]]:
    """Return the predictions of the applicable baselines at `rows`, and a note for each of the others."""
    predictions, notes = [], []
    for baseline in baselines:
        try:
            _, calls = call_cohort(
                cohort, baseline, replace(settings, assay=False, threshold=None), drivers=False
            )
        except InputError as error:
            notes.append(f"The baseline {baseline.name} is omitted. {error}")
        else:
            predictions.append(ModelPredictions(baseline.name, calls.take(rows)))
    return predictions, notes


def _read_cst_column(cohort: Cohort, name: str) -> np.ndarray:
    column = find_column(name, list(cohort.metadata.columns), "`cst`", cohort.name)
    values = map(to_text, cohort.metadata[column])
    return np.array(["" if is_missing(value) else value for value in values], dtype=object)
