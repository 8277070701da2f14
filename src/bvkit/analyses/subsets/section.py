"""The report section on subset importance, with Beck and Foster's four figures and their table."""

from functools import partial

import pandas as pd

from bvkit.analyses.rank.key_taxa_overlap import describe_overlap
from bvkit.analyses.rank.section import (
    UNIVARIATE_METHODS,
    build_univariate_headers,
    format_features_with_directions,
)
from bvkit.analyses.subsets import figures
from bvkit.analyses.subsets.compute import SubsetResult
from bvkit.evaluation.intervals import from_columns
from bvkit.evaluation.significance import SIGNIFICANCE_LEVEL
from bvkit.report.blocks import Block, Plot, Section, Table
from bvkit.report.formatting import format_count, format_interval

_TITLE = "Subset importance of taxa"
_EXPLANATION = (
    "Random forests and logistic regressions are trained on small feature subsets and evaluated by AUC on "
    "held-out subjects (0.5 is chance, 1 is perfect). A feature's subset importance is the mean AUC of the "
    "random subsets that contain it minus the mean AUC of all subsets. It shows association, not causation."
)
_DIFFERENCE_FROM_KEY_TAXA = (
    "Subset importance is a check on the key taxa, not a second list to report. It measures what a taxon "
    "adds to a few random others, so it favours taxa that predict the label on their own; the key taxa are "
    "those that models of the whole community rely on."
)
_MAX_NAMED_FEATURES = 5
_MAX_PLOTTED_FEATURES = 40
_INTERVAL_INFLATION = 1.5  # Folds share training rows, so the AUC interval undercovers on noise.
_NEGLIGIBLE_GAIN = 0.02


def build_sections(result: SubsetResult, key_taxa: pd.DataFrame | None = None) -> list[Section]:
    """Build the section. In a report with `key_taxa`, its findings name no other list of taxa."""
    if result.skip_reason:
        finding = f"No subset study: {result.skip_reason}."
        return [Section("subsets", _TITLE, _EXPLANATION, [finding], tables=result.tables)]
    blocks = _build_blocks(result)
    if key_taxa is not None:
        ranked_features = result.tables["subset_importance"]["feature"]
        blocks.insert(0, describe_overlap(key_taxa, ranked_features, _DIFFERENCE_FROM_KEY_TAXA))
    return [
        Section(
            key="subsets",
            title=_TITLE,
            explanation=_EXPLANATION,
            findings=_build_findings(result, names_features=key_taxa is None),
            warnings=_build_warnings(result),
            blocks=blocks,
            tables=result.tables,
            methods=_format_methods(result),
        )
    ]


def _build_findings(result: SubsetResult, *, names_features: bool) -> list[str]:
    """Report the forest ranking, which is prespecified: the best of six combinations would be optimistic."""
    summary = result.tables["top_n_summary"].set_index(["ranking", "learner"]).loc["forest"]
    forest_auc, logistic_auc = (from_columns(summary.loc[name], "auc") for name in ("forest", "logistic"))
    performance = (
        f"The forest's top {format_count(result.subset_size, 'feature')} "
        f"{'gives' if result.subset_size == 1 else 'give'} a held-out AUC of {format_interval(*forest_auc)} "
        f"in a forest and {format_interval(*logistic_auc)} in a logistic regression."
    )
    lower_limits = (
        auc.value - _INTERVAL_INFLATION * (auc.value - auc.low) for auc in (forest_auc, logistic_auc)
    )
    if max(lower_limits) <= 0.5:
        consequence = ", so no taxon is reported" if names_features else ""
        return [f"{performance} That is not clearly better than chance (0.5){consequence}."]
    performance += _describe_gain(summary)
    if not names_features:
        return [performance]
    top_features = result.tables["subset_importance"].head(result.settings.top)
    significant = top_features[
        (top_features["p_holm"] < SIGNIFICANCE_LEVEL)
        & (2 * top_features["folds"] >= len(result.tables["subset_folds"]))
        & (top_features["importance"] > 0)
    ]
    if significant.empty:
        return [
            "No top feature is individually significant, so the order of importance may be noise.",
            performance,
        ]
    names = format_features_with_directions(significant.head(_MAX_NAMED_FEATURES), result.outcome)
    return [
        f"Most important for classifying {result.outcome}: {names}.",
        performance,
        *_describe_agreement(result),
    ]


def _describe_gain(summary: pd.DataFrame) -> str:
    small_count, large_count = summary["few"].iloc[0], summary["many"].iloc[0]
    if large_count <= small_count:
        return ""
    learner = summary["gain"].idxmax()
    gain = from_columns(summary.loc[learner], "gain")
    if summary["gain_high"].max() < _NEGLIGIBLE_GAIN:
        return f" The top {large_count} add less than {_NEGLIGIBLE_GAIN} to either AUC."
    if gain.low > 0:
        return f" The top {large_count} increase the {learner} model's AUC by {format_interval(*gain)}."
    return f" Its top {large_count} add nothing significant to either: at most {format_interval(*gain)}."


def _describe_agreement(result: SubsetResult) -> list[str]:
    table = result.tables["importance_agreement"].set_index(["measure", "other"])
    between_learners = table.loc["importance_forest", "importance_logistic"]
    with_pearson = table.loc["importance", "abs_pearson_r"]
    top_count = with_pearson["top"]
    if with_pearson["features"] < 2 * top_count:  # The two top lists would necessarily overlap.
        return []
    return [
        f"Forest and logistic regression share {between_learners['shared']:.0f} of their top {top_count:.0f} "
        f"features, and Pearson correlation with {result.outcome} recovers {with_pearson['shared']:.0f} of "
        f"the top {top_count:.0f}."
    ]


def _build_warnings(result: SubsetResult) -> list[str]:
    warnings = []
    scored_fold_count = len(result.tables["subset_folds"])
    if result.subset_size < result.settings.subset_size:
        warnings.append(
            f"Too few features vary to form distinct subsets of {result.settings.subset_size}, so the subset "
            f"size was reduced to {result.subset_size}."
        )
    if scored_fold_count < result.fold_count:
        warnings.append(
            f"{result.fold_count - scored_fold_count} of {result.fold_count} folds were excluded from the "
            "subset study: no feature varied in their training samples."
        )
    top_features = result.tables["subset_importance"].head(result.settings.top)
    if unstable_count := int((2 * top_features["folds"] < scored_fold_count).sum()):
        warnings.append(
            f"{unstable_count} of the top {len(top_features)} features by subset importance were in the pool "
            "in fewer than half of the folds, so their ranks depend on few test samples."
        )
    return warnings


def _build_blocks(result: SubsetResult) -> list[Block]:
    tables, importance = result.tables, result.tables["subset_importance"]
    top_features, outcome = importance.head(result.settings.top), result.outcome
    columns = ["name", "importance", "sd", "folds", "paper_importance", "with_bv", "pearson_r", "p_holm"]
    headers = build_univariate_headers(outcome) | {
        "sd": "SD",
        "paper_importance": "mean AUC",
        "pearson_r": "Pearson r",
    }
    band_note = "Bands are ±1 standard deviation over the folds."
    point_note = "One point per feature; fainter points were in the pool in fewer folds."
    return [
        Plot(
            "subset_importance",
            "The features with the highest subset importance. Lines are ±1 standard deviation over folds.",
            partial(figures.draw_subset_importance, top_features.head(_MAX_PLOTTED_FEATURES), outcome),
        ),
        Table(
            f"The top {len(top_features)}. Mean AUC, over the subsets that contain the feature, is Beck and "
            f"Foster's measure. The p-value is adjusted for {format_count(result.feature_count, 'feature')}.",
            top_features[columns].rename(columns=headers),
        ),
        Plot(
            "top_n",
            f"Number of features required: AUC of each ranking's top N features. {band_note}",
            partial(figures.draw_auc_curves, tables["top_n"], "features", "Features"),
        ),
        Plot(
            "sliding_window",
            f"Redundancy among features: AUC of a sliding window of {result.subset_size} along each "
            f"ranking. {band_note}",
            partial(figures.draw_auc_curves, tables["sliding_window"], "first_place", "First rank in window"),
        ),
        Plot(
            "forest_against_logistic",
            f"Agreement between the two learners; the line marks equal importance. {point_note}",
            partial(figures.draw_forest_against_logistic, importance, outcome),
        ),
        Plot(
            "importance_against_pearson",
            f"Subset importance against univariate correlation with {outcome}. {point_note}",
            partial(figures.draw_importance_against_pearson, importance, outcome),
        ),
        Plot(
            "importance_against_native",
            f"Subset importance against each method's native importance measure. {point_note}",
            partial(figures.draw_importance_against_native, importance, outcome),
            collapsed=True,
        ),
        Table("Agreement between the importance measures.", tables["importance_agreement"], collapsed=True),
        Table(
            "AUC of the top few features, and the gain from more.", tables["top_n_summary"], collapsed=True
        ),
    ]


def _format_methods(result: SubsetResult) -> str:
    settings, max_top_count = result.settings, result.tables["top_n"]["features"].max()
    subsets = format_count(result.tables["subset_folds"]["subsets"].max(), "subset")
    return (
        "Following Beck and Foster (2015), features were ranked on the training samples of "
        f"{result.fold_count} folds, stratified by label and grouped by subject, by a random forest, a "
        f"cross-validated lasso and ReliefF. Forests of {format_count(settings.subset_tree_count, 'tree')} "
        "and lasso logistic regressions (lambda at 0.01 of its maximum) were fitted to each ranking's top "
        f"1 to {max_top_count} features, to a sliding window of {result.subset_size}, and in each fold to "
        f"{subsets} of {result.subset_size} from the union of the three top {settings.pool} lists. They were "
        "evaluated by held-out AUC, with 95% confidence intervals from a bootstrap of subjects. A feature's "
        "subset importance is the mean AUC of the subsets that contain it minus the fold's mean, averaged "
        f"over both learners and over folds. {UNIVARIATE_METHODS}"
    )
