"""The findings, warnings and methods of the panel section, built from its tables."""

from collections.abc import Iterator

import pandas as pd

from bvkit.analyses.panel.compute import PanelResult
from bvkit.analyses.panel.curves import SATURATE
from bvkit.analyses.panel.export import SINGLE_STUDY_LIMITATION
from bvkit.evaluation.intervals import from_columns
from bvkit.report.formatting import format_count, format_interval, format_list, format_percent
from bvkit.taxonomy.taxon import parse_taxon
from bvkit.training.dataset import TOTAL

_MIN_SELECTION_FREQUENCY = 0.5
_NO_CALL_WARNING_RATE = 0.02
_MIN_STUDY_RATE = 0.6


def iter_findings(result: PanelResult) -> Iterator[str]:
    names, performance = result.tables["panel"]["name"], _get_cohort_performance(result)
    curve = result.tables["panel_curve"].set_index(["basis", "size"])
    size, abundance_size, margin = (
        result.sizes["ratios"],
        result.sizes["shares"],
        result.settings.panel_margin,
    )
    scheme = (
        f"Leaving out each of {result.split_count} studies in turn, a panel selected on the others has a mean"
        if result.held_out_studies
        else "In nested cross-validation within one study, a panel has a"
    )
    reference = "the best panel" if is_reference_a_panel(result, "ratios") else "the forest"
    if curve["within_margin"]["ratios", size]:
        selection = (
            f"The smallest assay whose estimate is within {margin:g} of {reference} has {size} targets"
        )
    else:
        selection = f"No evaluated assay is within {margin:g} of the forest. The best has {size} targets"
    yield (
        f"{scheme} balanced accuracy of {_format_accuracy(performance.loc['ratios'])}, and a forest on all "
        f"taxa {_format_accuracy(performance.iloc[0])}. {selection}: {format_list(names[:size])}."
    )
    if curve["within_margin"]["shares", abundance_size] and abundance_size < size:
        yield (
            "With relative abundances, as from a total-bacteria target, the smallest panel within the "
            f"margin has {format_count(abundance_size, 'target')} ({format_list(names[:abundance_size])}), "
            f"with a nested balanced accuracy of {_format_accuracy(performance.loc['shares'])}."
        )
    accuracy = curve.loc["ratios", "balanced_accuracy"]
    if accuracy.max() > accuracy[size] + margin:
        larger_size = (accuracy >= accuracy.max() - margin / 2).idxmax()
        yield (
            f"More targets may help: the curve is {accuracy[larger_size] - accuracy[size]:.2f} higher at "
            f"{larger_size} than at {size}, although its highest points are optimistic."
        )


def is_reference_a_panel(result: PanelResult, basis: str) -> bool:
    """Return whether the margin is measured from the best panel, because the forest transfers worse."""
    curve = result.tables["panel_curve"]
    reference = curve.loc[curve["basis"] == basis, "reference_accuracy"].iloc[0]
    return reference > result.tables["panel_performance"]["balanced_accuracy"].iloc[0]


def iter_warnings(result: PanelResult) -> Iterator[str]:
    performance, margin = _get_cohort_performance(result).loc["ratios"], result.settings.panel_margin
    if result.held_out_studies:
        for row in result.tables["panel_by_study"].itertuples():
            for metric in ("sensitivity", "specificity"):
                if (value := getattr(row, metric)) < _MIN_STUDY_RATE:
                    yield f"Left out, {row.study} has a {metric} of only {value:.2f}."
    else:
        yield SINGLE_STUDY_LIMITATION
    if performance["gap_low"] < -margin:
        yield (
            f"The confidence interval does not exclude a loss of more than {margin:g}: the panel's nested "
            "balanced accuracy minus that of all taxa is "
            f"{format_interval(*from_columns(performance, 'gap'))}."
        )
    if performance["no_call"] >= _NO_CALL_WARNING_RATE:
        no_call_rate = format_percent(performance["no_call"])
        yield f"In {no_call_rate} of samples no target is detected, so they get no call."
    members = result.tables["panel_frequency"].query("in_panel")
    if len(unstable := members[members["chosen"] < _MIN_SELECTION_FREQUENCY]):
        yield f"Fewer than half of the splits selected {format_list(unstable['name'])} for the panel."
    has_assay = result.settings.panel_targets or result.dataset.cohort.table.unit == "copies"
    if not has_assay and (unnamed := [name for name in members["name"] if not _has_genus(result, name)]):
        yield (
            f"The table gives no genus for {format_list(unnamed)}, so primer design requires the underlying "
            "sequences. Provide `taxonomy`, or use `panel_exclude` to exclude a taxon."
        )
    if result.unavailable_targets:
        yield f"The cohort has no {format_list(result.unavailable_targets)}, so no panel could use them."


def iter_direction_notes(result: PanelResult) -> Iterator[str]:
    """Explain each member whose name or direction differs from that of the single features."""
    outcome = result.dataset.cohort.outcome
    for row in result.tables["panel"].query("in_panel").itertuples():
        if row.feature_count > 1:
            yield f"{row.name} is the sum of {row.feature_count:,} features."
        elif row.source_features != row.name:
            yield f"{row.name} is the table's {row.source_features}."
        if (row.auc - 0.5) * (1 if row.direction == "higher" else -1) < 0:
            yield (
                f"{row.name} is {row.direction} with {outcome} when studies and subjects are weighted as in "
                "the panel, but not in the pooled samples that other sections use."
            )
        elif row.opposite_features:
            yield (
                f"{row.name} is {row.direction} with {outcome} as a total, unlike "
                f"{format_list(row.opposite_features.split('; '))} within it."
            )
        if row.coefficient == 0:
            yield f"{row.name} has no curve of its own: it only adds to the sum that divides each target."


def format_methods(result: PanelResult) -> str:
    settings, max_size = result.settings, result.tables["panel_curve"]["size"].max()
    candidates = (
        "the specified assay targets"
        if settings.panel_targets
        else "the table's features"
        if result.is_by_feature
        else "named genera and species"
    )
    required = format_list(result.tables["panel"].query("forced")["name"])
    splits = (
        f"each of {result.split_count} splits that left out one study"
        if result.held_out_studies
        else f"each of {result.split_count} cross-validation splits, grouped by subject"
    )
    threshold = "The threshold weighted sensitivity and specificity equally."
    for metric in ("sensitivity", "specificity"):
        if (target := getattr(settings, f"target_{metric}")) is not None:
            threshold = f"The threshold was set for a {metric} of {target:g} by inner cross-validation."
    return (
        f"Panels of up to {max_size} non-overlapping targets were built by forward selection among "
        f"{candidates}{f', starting from {required}' * bool(required)}. The model was a ridge logistic "
        f"regression on {len(SATURATE.half_saturations)} saturating functions of each target, constrained to "
        "be monotone and fitted with simulated primer bias and cross-talk. It was evaluated both on relative "
        "abundances and on ratios among the targets. The targets and the smallest size within "
        f"{settings.panel_margin:g} balanced accuracy of a random forest on all "
        f"taxa{' or of the best panel' * bool(result.held_out_studies)} were selected on the training set of "
        f"{splits}. {threshold} A sample without a detected target counted as half an error. Confidence "
        "intervals come from a Bayesian bootstrap of subjects (Rubin 1981, Ann Stat 9:130)."
    )


def _has_genus(result: PanelResult, name: str) -> bool:
    assert result.model is not None
    inputs = result.model.inputs
    index = inputs.column.tolist().index(inputs.names.index(name))
    taxon = parse_taxon(inputs.taxa[index], inputs.lineages[index])
    return taxon.recognised and bool(taxon.genus)


def _get_cohort_performance(result: PanelResult) -> pd.DataFrame:
    """Return the nested estimates for the whole cohort, indexed by basis. The first row is for all taxa."""
    table = result.tables["panel_performance"]
    return table[table["population"] == TOTAL].set_index("basis")


def _format_accuracy(row: pd.Series) -> str:
    return format_interval(*from_columns(row, "balanced_accuracy"))
