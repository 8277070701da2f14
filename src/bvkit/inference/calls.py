"""Compute each sample's call, or the reason for a no-call, from the aligned and decontaminated table."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from bvkit.core.settings.calls import CallSettings
from bvkit.inference.align import DRAW_COUNT
from bvkit.inference.completeness import CompletenessCheck
from bvkit.inference.drivers import DriverAttribution
from bvkit.inference.habitat import build_habitat_indicators, is_non_vaginal_sample
from bvkit.inference.model_alignment import Batch, ModelAlignment
from bvkit.inference.plate_checks import PlateCheck
from bvkit.inference.table_caveats import TableCaveats
from bvkit.model.categories import BV, INTERMEDIATE, NORMAL
from bvkit.model.model import Model

POSITIVE, NEGATIVE, NO_CALL = 1, 0, -1
CALL_NAMES = np.array(["negative", "positive", "no_call"], dtype=object)
"""Indexed by a call code."""
NO_CATEGORY = -1
CATEGORY_NAMES = np.array(["normal", "intermediate", "bv", ""], dtype=object)
"""Indexed by a category code."""

MIN_PLACED_FRACTION = 0.5
MAX_PROBABILITY_RANGE = {NEGATIVE: 0.15, POSITIVE: 0.5}
"""A call is withheld if the imputations' probabilities span the threshold and a wider range than this."""
_MAX_EXCESS_ABUNDANCE = 0.5
_MIN_REPORTED_REAGENT_FRACTION = 0.05
_NUGENT_CUT_POINTS = (4, 7)


@dataclass(frozen=True, eq=False)
class Calls:
    """Per-sample results. For a no-call, the estimates are NaN and `drivers` is empty."""

    call: np.ndarray
    probability: np.ndarray
    reason: np.ndarray
    """Values of the `reason` column, which are part of the public interface."""
    is_usable: np.ndarray
    """False if the sample failed quality control: such as empty, shallow or not vaginal."""
    placed_fraction: np.ndarray
    unresolved_fraction: np.ndarray
    nugent: np.ndarray
    drivers: np.ndarray
    category: np.ndarray
    """The Nugent category's index, or `NO_CATEGORY`."""
    category_probabilities: np.ndarray
    """Of shape (sample_count, 3); NaN if the model has no `categories`."""
    background_fraction: np.ndarray
    warning: np.ndarray
    """Each sample's caveats, separated by semicolons."""

    def take(self, rows: np.ndarray) -> Calls:
        """Return the results of the samples at the indices `rows`."""
        return Calls(**{name: values[rows] for name, values in vars(self).items()})


class _Checks(NamedTuple):
    """The checks that are prepared once per table."""

    completeness: CompletenessCheck
    caveats: TableCaveats
    plate: PlateCheck


def compute_calls(alignment: ModelAlignment, settings: CallSettings, *, drivers: bool = True) -> Calls:
    """Call every sample of the aligned table. `drivers=False` skips the slow attribution to taxa."""
    habitat_indicators = build_habitat_indicators(alignment.mapping.taxa)
    attribution = DriverAttribution(alignment) if drivers and alignment.model.reference is not None else None
    completeness, caveats = CompletenessCheck(alignment), TableCaveats(alignment)
    checks = _Checks(completeness, caveats, PlateCheck(alignment, settings.min_load))
    with np.errstate(all="ignore"):  # A non-finite score becomes a no-call.
        batch_calls = [
            _call_batch(alignment, batch, settings, habitat_indicators, attribution, checks)
            for batch in alignment.iter_batches()
        ]
    return Calls(
        *(np.concatenate([getattr(calls, field.name) for calls in batch_calls]) for field in fields(Calls))
    )


def _call_batch(
    alignment: ModelAlignment,
    batch: Batch,
    settings: CallSettings,
    habitat_indicators: np.ndarray,
    attribution: DriverAttribution | None,
    checks: _Checks,
) -> Calls:
    model, aligned = alignment.model, batch.aligned
    X = alignment.build_mean_inputs(batch)
    probability, spans_threshold, is_uncertain = _estimate_probability(alignment, batch, X)
    plate_failures, plate_reasons, plate_warnings = checks.plate.check_batch(batch, probability)
    reasons = _check_sample_quality(alignment, batch, settings, habitat_indicators)
    reasons = np.where(plate_failures == "", reasons, plate_failures)
    is_usable = reasons == ""
    if model.inputs.basis == "targets":
        has_no_target = X[:, : len(model.inputs.names)].sum(axis=1) == 0
        _set_reason(reasons, has_no_target, "no target: none of the model's taxa was detected")

    reasons = np.where(reasons == "", plate_reasons, reasons)
    incomplete_reasons, incomplete_warnings = checks.completeness.check_batch(batch, probability)
    reasons = np.where(reasons == "", incomplete_reasons, reasons)
    has_missing_covariate = np.isnan(batch.covariates).any(axis=1)
    _set_reason(
        reasons,
        (is_uncertain | np.isnan(probability)) & has_missing_covariate,
        "missing covariate: the call depends on its value",
    )
    _set_reason(
        reasons,
        is_uncertain,
        "unresolved: the call depends on which taxa make up the {:.0%} that is named too coarsely",
        aligned.unresolved_fraction + aligned.unnamed_fraction,
    )
    _set_reason(reasons, ~np.isfinite(probability), "no score: the sample is outside the model's range")

    is_called = reasons == ""
    call = np.where(is_called, probability >= model.threshold, NO_CALL).astype(np.int8)
    nugent = model.estimate_nugent(X).round(10)
    category, category_probabilities = _estimate_categories(model, X, probability, nugent)
    warnings = join_warnings(
        plate_warnings,
        incomplete_warnings,
        *_describe_contamination(model, batch, settings),
        np.where(spans_threshold, "borderline: some imputations of missing values reverse the call", ""),
        np.where(has_missing_covariate, "missing covariate: the training median was used", ""),
        np.where(_is_indeterminate(model, probability), "indeterminate: near the threshold, so retest", ""),
        *checks.caveats.describe_batch(batch, incomplete_warnings),
    )
    drivers = "" if attribution is None else attribution.describe_drivers(batch, X, call == POSITIVE)
    return Calls(
        call=call,
        # Rounded because the last bits of a matrix product depend on the batch size.
        probability=np.where(is_called, probability.round(12), np.nan),
        reason=reasons,
        is_usable=is_usable,
        placed_fraction=aligned.placed_fraction.round(12),
        unresolved_fraction=aligned.unresolved_fraction.round(12),
        nugent=np.where(is_called, nugent, np.nan),
        drivers=np.where(is_called, drivers, "").astype(object),
        category=np.where(is_called, category, NO_CATEGORY).astype(np.int8),
        category_probabilities=np.where(is_called[:, None], category_probabilities.round(12), np.nan),
        background_fraction=batch.contamination.background_fraction.round(4),
        warning=np.where(is_called, warnings, "").astype(object),
    )


def join_warnings(*columns: np.ndarray) -> np.ndarray:
    """Join each sample's non-empty warnings, which are given as one array of strings per check."""
    joined = np.full(len(columns[0]), "", dtype=object)
    for column in columns:
        rows = np.flatnonzero(column != "")
        joined[rows] = [
            f"{first}; {second}" if first else second
            for first, second in zip(joined[rows], column[rows].tolist(), strict=True)
        ]
    return joined


def _is_indeterminate(model: Model, probability: np.ndarray) -> np.ndarray:
    low, high = model.indeterminate_zone or (np.inf, np.inf)
    return (probability >= low) & (probability <= high)


def _describe_contamination(model: Model, batch: Batch, settings: CallSettings) -> np.ndarray:
    """Return the reagent warnings and the background warnings, of shape (2, sample_count)."""
    contamination = batch.contamination
    warnings = np.full((2, batch.read_counts.size), "", dtype=object)
    is_reported = contamination.reagent_fraction >= _MIN_REPORTED_REAGENT_FRACTION
    for mask, action in ((contamination.is_reagent_removed, ", which were removed"), (True, "")):
        template = "contamination: {:.0%} of the sample is reagent taxa" + action
        _set_reason(warnings[0], is_reported & mask, template, contamination.reagent_fraction)
    action = "were subtracted" if model.decontaminate and settings.correct_background else "may bias the call"
    _set_reason(
        warnings[1],
        contamination.background_fraction > 0,
        "background: about {:.0%} of the reads are from other samples of the batch and " + action,
        contamination.background_fraction,
    )
    return warnings


def _estimate_categories(
    model: Model, X: np.ndarray, probability: np.ndarray, nugent: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Nugent category and its probabilities. Without `categories`, `nugent` sets the category."""
    is_positive = probability >= model.threshold
    if model.categories is not None:
        probabilities = model.categories.predict_probabilities(model.apply_steps(X), probability)
        return model.categories.assign_categories(probabilities, is_positive), probabilities
    category = np.digitize(nugent, _NUGENT_CUT_POINTS)
    category[category == np.where(is_positive, NORMAL, BV)] = INTERMEDIATE
    return np.where(np.isnan(nugent), NO_CATEGORY, category), np.full((len(X), 3), np.nan)


def _estimate_probability(
    alignment: ModelAlignment, batch: Batch, X: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean imputed probability, whether imputations span the threshold, and whether widely."""
    model = alignment.model
    probability = model.predict_probability(X)
    rows, imputed = alignment.evaluate_imputations(batch, model.predict_probability)
    # Rounding error in the mean of equal values could move a score that lies exactly on the threshold.
    draws = imputed[:DRAW_COUNT]
    probability[rows] = np.where(np.ptp(draws, axis=0) > 0, draws.mean(axis=0), draws[0])
    low, high = probability.copy(), probability.copy()
    low[rows], high[rows] = imputed.min(axis=0), imputed.max(axis=0)
    is_positive = probability >= model.threshold
    max_range = np.where(is_positive, MAX_PROBABILITY_RANGE[POSITIVE], MAX_PROBABILITY_RANGE[NEGATIVE])
    spans_threshold = (low < model.threshold) & (high >= model.threshold)
    return probability, spans_threshold, spans_threshold & (high - low > max_range)


def _check_sample_quality(
    alignment: ModelAlignment, batch: Batch, settings: CallSettings, habitat_indicators: np.ndarray
) -> np.ndarray:
    """Return each sample's first quality-control failure, or an empty string. Assays are not checked."""
    aligned = batch.aligned
    reasons = np.full(aligned.placed_fraction.size, "", dtype=object)
    if alignment.assay:
        return reasons
    is_empty = np.asarray(batch.abundances.sum(axis=1)) * aligned.bacterial_fraction == 0
    _set_reason(reasons, is_empty, "empty: the sample has no bacterial reads")
    read_counts = batch.read_counts.round()
    _set_reason(
        reasons,
        read_counts < settings.min_reads,
        f"shallow: {{:,.0f}} reads, where {settings.min_reads:,} are needed",
        read_counts,
    )
    _set_reason(
        reasons,
        batch.contamination.is_contaminated & settings.check_habitat,
        "contamination: {:.0%} of the sample is reagent taxa, and too few vaginal reads remain",
        batch.contamination.reagent_fraction,
    )
    habitat_abundances = (batch.abundances @ habitat_indicators).T / aligned.bacterial_fraction
    _set_reason(
        reasons,
        is_non_vaginal_sample(*habitat_abundances) & settings.check_habitat,
        "not vaginal: {:.0%} of the sample is taxa of other habitats, such as the gut",
        habitat_abundances[0],
    )
    _set_reason(
        reasons,
        aligned.placed_fraction < MIN_PLACED_FRACTION,
        "unrecognised: the model could place only {:.0%} of the sample",
        aligned.placed_fraction,
    )
    if alignment.mapping.relies_on_ids:
        excess_abundance = _compute_excess_abundance(alignment, batch)
        _set_reason(
            reasons,
            excess_abundance > _MAX_EXCESS_ABUNDANCE,
            "unrecognised: {:.0%} of the sample is beyond what these IDs reached in training",
            excess_abundance,
        )
    return reasons


def _compute_excess_abundance(alignment: ModelAlignment, batch: Batch) -> np.ndarray:
    """Sum each sample's abundance above the training maxima. A large sum indicates reassigned feature IDs."""
    inputs = alignment.model.inputs
    max_by_feature = dict(zip(inputs.taxa, inputs.max_abundance, strict=True))
    maxima = np.array([max_by_feature.get(name, 1.0) for name in alignment.table.features])
    entries = batch.abundances.tocoo()
    return np.bincount(entries.row, np.maximum(entries.data - maxima[entries.col], 0), entries.shape[0])


def _set_reason(
    reasons: np.ndarray, mask: np.ndarray, template: str, values: np.ndarray | None = None
) -> None:
    """Set the empty `reasons` selected by `mask` to `template`, formatted with each sample's value."""
    rows = np.flatnonzero(mask & (reasons == ""))
    reasons[rows] = template if values is None else [template.format(value) for value in values[rows]]
