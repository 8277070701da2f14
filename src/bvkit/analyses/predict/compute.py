"""Apply a fitted model to new samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bvkit.analyses.predict.settings import PredictSettings
from bvkit.cohort.cells import to_text
from bvkit.cohort.cohort import Cohort
from bvkit.core.errors import InputError, format_names, suggest_choice
from bvkit.core.settings.calls import CallSettings
from bvkit.inference import input_validation
from bvkit.inference.calls import (
    CALL_NAMES,
    CATEGORY_NAMES,
    NEGATIVE,
    NO_CALL,
    POSITIVE,
    Calls,
    compute_calls,
    join_warnings,
)
from bvkit.inference.decontamination import decontaminate
from bvkit.inference.model_alignment import ModelAlignment
from bvkit.inference.named_models import MISSING_CENTROIDS_MESSAGE
from bvkit.inference.plate_checks import compute_loads
from bvkit.inference.valencia import CommunityTypes, assign_community_types
from bvkit.model.boundary import BoundaryMap
from bvkit.model.categories import INTERMEDIATE, NORMAL
from bvkit.model.inputs import UNUSED
from bvkit.model.model import Model
from bvkit.taxonomy.taxon import parse_taxon

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REQUIRED_COLUMNS = ("sample_id", "probability", "call", "reason", "cst", "sub_cst", "placed", "unresolved")
"""The leading columns of every prediction table."""

_MAX_NON_VAGINAL_FRACTION = 0.25
_MAX_LISTED_INPUTS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """One model's calls on one cohort, as returned by `predict`.

    Attributes
    ----------
    model : Model
        The model that made the calls.
    calls : pandas.DataFrame
        One row per sample, with its `probability` of BV, its `call` and, for a no-call, the `reason`.
    tables : dict of str to pandas.DataFrame
        `predictions`, which is `calls`, and `alignment`, with one row per feature.
    figures : Mapping of str to matplotlib.figure.Figure
        `predict_probabilities`, a histogram of the probabilities.
    findings : list of str
        Summary sentences.
    warnings : list of str
        Conditions that could invalidate the calls.

    Examples
    --------
    >>> import bvkit
    >>> prediction = bvkit.predict(bvkit.simulate(12, 30))
    >>> list(prediction.calls.columns[:4])
    ['sample_id', 'probability', 'call', 'reason']
    >>> list(prediction.tables)
    ['predictions', 'alignment']
    """

    model: Model
    tables: dict[str, pd.DataFrame]
    findings: list[str]
    warnings: list[str]

    @property
    def calls(self) -> pd.DataFrame:
        """The prediction table, with one row per sample."""
        return self.tables["predictions"]

    @property
    def figures(self) -> Mapping[str, "Figure"]:  # noqa: UP037 (Matplotlib is not imported at run time)
        """Matplotlib figures by name, each drawn on access."""
        from bvkit.analyses.predict.figures import draw_probabilities
        from bvkit.report.blocks import Plot
        from bvkit.report.figure_mapping import FigureMapping

        draw = partial(draw_probabilities, self.calls, self.model.threshold, self.model.outcome)
        caption = f"Distribution of the predicted probability of {self.model.outcome}"
        plot = Plot("predict_probabilities", caption, draw)
        return FigureMapping({plot.name: plot})

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *(f"! {warning}" for warning in self.warnings)])


@dataclass(frozen=True, eq=False)
class CohortPrediction:
    """The calls on one cohort, as arrays and as the table that `predict` writes."""

    alignment: ModelAlignment
    """Its `model` has the threshold in effect."""
    calls: Calls
    table: pd.DataFrame
    warnings: list[str]


def compute_prediction(
    cohort: Cohort, model: Model, settings: PredictSettings, valencia: Model | None
) -> Prediction:
    """Return the result of `predict`: `predict_cohort`'s, with the boundary map's calls and a summary."""
    boundary = _select_boundary(model, settings)
    prediction = predict_cohort(cohort, model, settings, valencia, boundary=boundary)
    alignment = prediction.alignment
    tables = {"predictions": prediction.table, "alignment": build_alignment_table(alignment)}
    return Prediction(
        alignment.model, tables, _summarize_calls(alignment, prediction.calls), prediction.warnings
    )


def predict_cohort(
    cohort: Cohort,
    model: Model,
    settings: CallSettings,
    valencia: Model | None,
    *,
    drivers: bool = True,
    boundary: BoundaryMap | None = None,
) -> CohortPrediction:
    """Call each sample of `cohort`. `valencia`, if given, assigns the community state types."""
    alignment, calls = call_cohort(cohort, model, settings, drivers=drivers)
    table = build_prediction_table(alignment, calls, _assign_community_types(alignment, calls, valencia))
    if boundary is not None:
        table["boundary"] = " / ".join(get_pair_names(model, boundary))
        table["boundary_call"] = CALL_NAMES[compute_boundary_calls(alignment, calls, [boundary])[0]]
    warnings = [
        *_collect_table_warnings(alignment, calls),
        *collect_background_warnings(alignment.model, calls, settings),
    ]
    if valencia is None and not _is_target_list(alignment):
        warnings.append(f"The column cst is empty. {MISSING_CENTROIDS_MESSAGE}")
    return CohortPrediction(alignment, calls, _append_metadata(table, cohort), warnings)


def call_cohort(
    cohort: Cohort, model: Model, settings: CallSettings, *, drivers: bool = True
) -> tuple[ModelAlignment, Calls]:
    """Align, validate, decontaminate and call `cohort`. Every command obtains its calls from this function.

    Background is estimated from all samples, so select samples afterwards, with `Calls.take`.
    """
    if settings.threshold is not None:
        model = replace(model, threshold=settings.threshold)
    alignment = input_validation.align_cohort(model, cohort, settings.assay)
    if not settings.same_ids:
        input_validation.validate_feature_ids(alignment, cohort.name)
    alignment = decontaminate(alignment, cohort, settings)
    calls = compute_calls(alignment, settings, drivers=drivers)
    if (calls.call == NEGATIVE).any() and calls.is_usable.mean() >= 0.5:
        input_validation.validate_taxon_coverage(alignment, cohort.name)
    caveats = [warning.partition(". ")[0] for warning in get_model_warnings(model)]  # The first sentence.
    if fraction := _compute_excess_non_vaginal_fraction(calls):
        caveats.append(f"body site: {fraction:.0%} of the table's samples are not vaginal")
    table_warning = np.where(calls.call == NO_CALL, "", np.array("; ".join(caveats), dtype=object))
    return alignment, replace(calls, warning=join_warnings(calls.warning, table_warning))


def collect_background_warnings(model: Model, calls: Calls, settings: CallSettings) -> list[str]:
    """Return a warning if run background was detected, which states whether it was subtracted."""
    fractions = calls.background_fraction[calls.background_fraction > 0]
    if not fractions.size:
        return []
    if not model.decontaminate:
        action = f"{model.name} does not correct for it, so false positives are likely."
    elif settings.correct_background:
        action = "It was subtracted, but calls are less accurate than in a clean batch."
    else:
        action = "With `correct_background=False`, false positives are likely."
    return [
        f"Run background: in {fractions.size:,} samples, about {np.median(fractions):.0%} of the reads are "
        f"from other samples of the batch. {action}"
    ]


def _collect_table_warnings(alignment: ModelAlignment, calls: Calls) -> list[str]:
    """Return the warnings about the whole table."""
    warnings = input_validation.collect_alignment_warnings(alignment) + get_model_warnings(alignment.model)
    if quality := alignment.table.plate_quality:
        warnings += quality.warnings
    if non_vaginal_fraction := _compute_excess_non_vaginal_fraction(calls):
        warnings.append(
            f"{non_vaginal_fraction:.0%} of the samples are clearly not vaginal. If the other samples come "
            "from the same body site, their calls are invalid."
        )
    return warnings


def _compute_excess_non_vaginal_fraction(calls: Calls) -> float:
    """Return the fraction of non-vaginal samples if it is high enough to invalidate other calls, else 0."""
    fraction = float(np.mean([reason.startswith("not vaginal") for reason in calls.reason]))
    return fraction if fraction > _MAX_NON_VAGINAL_FRACTION and (calls.call != NO_CALL).any() else 0


def build_prediction_table(alignment: ModelAlignment, calls: Calls, types: CommunityTypes) -> pd.DataFrame:
    """Return the prediction table, with one row per sample and no boundary or metadata columns."""
    columns = (
        *(alignment.table.sample_ids, calls.probability, CALL_NAMES[calls.call], calls.reason),
        *(types.cst, types.sub_cst, calls.placed_fraction, calls.unresolved_fraction),
    )
    table = pd.DataFrame(dict(zip(REQUIRED_COLUMNS, columns, strict=True)))
    if alignment.model.nugent is not None:
        table["nugent_estimate"] = calls.nugent
    if alignment.model.reference is not None:
        table["drivers"] = calls.drivers
    table = table.assign(
        nugent_category=CATEGORY_NAMES[calls.category],
        probability_normal=calls.category_probabilities[:, NORMAL],
        probability_intermediate=calls.category_probabilities[:, INTERMEDIATE],
        background_fraction=calls.background_fraction,
        warning=calls.warning,
        cst_reason=types.reason,
    )
    return table.assign(load=compute_loads(alignment)) if alignment.table.plate_quality else table


def _append_metadata(table: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Append `cohort.named_columns` as text. A name that `table` already has gets the prefix `metadata_`."""
    for column in dict.fromkeys(cohort.named_columns.values()):
        if column in cohort.metadata:
            name = column
            while name in table:
                name = f"metadata_{name}"
            table[name] = [to_text(value) for value in cohort.metadata[column]]
    return table


def _is_target_list(alignment: ModelAlignment) -> bool:
    """Return whether the table has only an assay's targets, whichever model is applied to it."""
    table = alignment.table
    return alignment.assay or (table.plate_quality is not None and not table.lineages)


def _assign_community_types(
    alignment: ModelAlignment, calls: Calls, valencia: Model | None
) -> CommunityTypes:
    """Return each sample's community state type, or the reason why it has none."""
    empty = np.full(calls.call.size, "", dtype=object)
    if _is_target_list(alignment):
        return CommunityTypes(empty, empty, empty + "assay: a type requires the whole community")
    if valencia is None:
        return CommunityTypes(empty, empty, empty + "no centroids: VALENCIA's are not downloaded")
    types = assign_community_types(valencia, alignment.table)
    return CommunityTypes(*np.where(calls.is_usable, types, [empty, empty, calls.reason]))


def compute_boundary_calls(
    alignment: ModelAlignment, calls: Calls, maps: Sequence[BoundaryMap]
) -> np.ndarray:
    """Return calls of shape (map_count, sample_count); `NO_CALL` for unusable or ambiguous samples."""
    column_pairs = [get_pair_columns(alignment.model, boundary) for boundary in maps]

    def classify_samples(X: np.ndarray) -> np.ndarray:
        return np.array(
            [boundary.call(X[:, x], X[:, y]) for boundary, (x, y) in zip(maps, column_pairs, strict=True)]
        )

    return np.where(calls.is_usable, alignment.compute_consensus_classes(classify_samples), NO_CALL)


def get_pair_columns(model: Model, boundary: BoundaryMap) -> list[int]:
    """Return the input column indices of the two taxa of `boundary`."""
    return [
        model.inputs.column[model.inputs.taxa.index(name)] for name in (boundary.taxon_x, boundary.taxon_y)
    ]


def get_pair_names(model: Model, boundary: BoundaryMap) -> list[str]:
    """Return the display names of the two taxa of `boundary`."""
    return [model.inputs.names[column] for column in get_pair_columns(model, boundary)]


def get_model_warnings(model: Model) -> list[str]:
    """Return the model card's warnings, which accompany every use of the model."""
    return model.get_card_strings("warnings")


def build_alignment_table(alignment: ModelAlignment) -> pd.DataFrame:
    """Return each feature's match type, candidate inputs and mean relative abundance, most abundant first."""
    input_names, mapping, table = alignment.model.inputs.names, alignment.mapping, alignment.scored_table

    def format_inputs(columns: Sequence[int]) -> str:
        names = [input_names[column] for column in columns if column != UNUSED][:_MAX_LISTED_INPUTS]
        return " or ".join(names) + (" or others" if 0 < len(names) < len(columns) else "")

    inputs_by_key = {}
    for match in mapping.unresolved_matches:
        candidates = sorted(match.candidates, key=lambda candidate: -candidate.mean_weight)
        inputs_by_key[match.key] = format_inputs([candidate.column for candidate in candidates])
    frame = pd.DataFrame(
        {
            "feature": table.features,
            "name": [taxon.name for taxon in mapping.taxa],
            "match": [str(match.type) for match in mapping.matches],
            "input": [
                inputs_by_key.get(match.key) or format_inputs([match.column]) for match in mapping.matches
            ],
            "mean_share": np.asarray(table.to_relative_abundance().sum(axis=0)) / len(table.sample_ids),
        }
    )
    return frame.sort_values("mean_share", ascending=False, kind="stable", ignore_index=True)


def _summarize_calls(alignment: ModelAlignment, calls: Calls) -> list[str]:
    positive_count, negative_count = (int((calls.call == call).sum()) for call in (POSITIVE, NEGATIVE))
    reasons, reason_counts = np.unique(
        [reason.partition(":")[0] for reason in calls.reason if reason], return_counts=True
    )
    breakdown = ", ".join(f"{count:,} {reason}" for reason, count in zip(reasons, reason_counts, strict=True))
    outcome = "" if alignment.model.is_bv else f" for {alignment.model.outcome}"
    summary = (
        f"{alignment.model.name}: {positive_count:,} positive{outcome}, {negative_count:,} negative, "
        f"{int(np.sum(reason_counts)):,} with no call{f' ({breakdown})' if breakdown else ''}. "
        "For research use only."
    )
    if _is_target_list(alignment):
        return [summary, "The table was read as an assay's copies per target."]
    median_fraction = np.median(calls.placed_fraction)
    return [summary, f"A median of {median_fraction:.0%} of each sample was aligned with the model."]


def _select_boundary(model: Model, settings: PredictSettings) -> BoundaryMap | None:
    """Return the map requested in `settings`; by default the pair selected in training, if there is one."""
    population = settings.boundary_population
    maps = [boundary for boundary in model.boundaries if boundary.population == population]
    if not maps and (settings.boundary or population != PredictSettings.boundary_population):
        populations = sorted({boundary.population for boundary in model.boundaries})
        remedy = (
            suggest_choice(population, populations)
            if populations
            else "Use a model written by run or explain."
        )
        raise InputError(f"{model.name} has no boundary maps for population {population!r}. {remedy}")
    if not settings.boundary:
        return next((boundary for boundary in maps if boundary.is_selected), None)
    requested_names = {_normalize_taxon_name(name) for name in settings.boundary.split(",")}
    for boundary in maps:
        for names in ((boundary.taxon_x, boundary.taxon_y), get_pair_names(model, boundary)):
            if set(map(_normalize_taxon_name, names)) == requested_names:
                return boundary
    pairs = format_names(",".join(get_pair_names(model, boundary)) for boundary in maps)
    raise InputError(f"{model.name} has no boundary map of {settings.boundary!r}. Its pairs are {pairs}.")


def _normalize_taxon_name(name: str) -> str:
    taxon = parse_taxon(name.strip())
    return f"{taxon.name} {taxon.detail}" if taxon.recognised else name.strip()
