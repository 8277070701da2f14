"""The report section on feature rankings."""

from functools import partial

import pandas as pd

from bvkit.analyses.rank import figures
from bvkit.analyses.rank.compute import RankResult
from bvkit.analyses.rank.key_taxa_overlap import describe_overlap
from bvkit.evaluation.significance import SIGNIFICANCE_LEVEL
from bvkit.report.blocks import Block, Plot, Section, Table
from bvkit.report.formatting import format_count, format_list

_TITLE = "Feature rankings"
_EXPLANATION = (
    "Each method ranks the features on the training samples of each cross-validation fold, and its scores "
    "are averaged over the folds. Training sets overlap, so a taxon that is associated with the label by "
    "chance can be selected in every fold: the adjusted p-value tests its association, corrected for "
    "multiple testing."
)
_DIFFERENCE_FROM_KEY_TAXA = (
    "These rankings are a check on the key taxa, not a second list to report. They use training samples "
    "only, and most of them favour taxa that predict the label on their own, even if they are redundant."
)
_RANKING_DESCRIPTIONS = {
    "forest": "the mean decrease in Gini impurity of a {0.tree_count}-tree random forest (Breiman 2001)",
    "logistic": "the absolute standardised coefficients of a cross-validated lasso (Friedman et al. 2010)",
    "logistic_stability": "the lasso's mean absolute coefficients over their spread in resamples of subjects",
    "relieff": "ReliefF with exponential rank weights (Robnik-Šikonja and Kononenko 2003)",
    "relieff_equal_k": "ReliefF with ten equally weighted neighbours",
    "relief": (
        "Relief (Kira and Rendell 1992) with {0.relief_neighbours} neighbours per class and "
        "{0.relief_distance} distance"
    ),
    "relief_all": "Relief with all samples as neighbours",
    "entropy": "a decision tree's information gain",
    "gini": "a decision tree's decrease in Gini impurity",
    "auc": "univariate AUC",
    "pearson": "absolute Pearson correlation",
    "ftest": "the F statistic",
}
_MAX_NAMED_FEATURES = 5
_MAX_PLOTTED_FEATURES = 40
UNIVARIATE_METHODS = (
    "Each feature's association with the label was tested by a rank-sum test whose variance accounts for "
    "repeated samples of a subject, with adjustment over all features (Holm 1979)."
)


def build_sections(result: RankResult, key_taxa: pd.DataFrame | None = None) -> list[Section]:
    """Build the section. In a report with `key_taxa`, its finding names no other list of taxa."""
    if result.skip_reason:
        finding = f"No ranking: {result.skip_reason}."
        return [Section("rank", _TITLE, _EXPLANATION, [finding], tables=result.tables)]
    blocks = _build_blocks(result)
    if key_taxa is not None:
        ranked_features = result.tables["feature_ranks"]["feature"]
        blocks.insert(0, describe_overlap(key_taxa, ranked_features, _DIFFERENCE_FROM_KEY_TAXA))
    return [
        Section(
            key="rank",
            title=_TITLE,
            explanation=_EXPLANATION,
            findings=[_format_finding(result, names_features=key_taxa is None)],
            blocks=blocks,
            tables=result.tables,
            methods=_format_methods(result),
        )
    ]


def build_univariate_headers(outcome: str) -> dict[str, str]:
    """Return the display names of the columns of univariate statistics."""
    return {
        "name": "feature",
        "with_bv": f"with {outcome}",
        "auc_alone": "univariate AUC",
        "p_holm": "adjusted p",
    }


def format_features_with_directions(features: pd.DataFrame, outcome: str) -> str:
    """List the features in row order, followed by the direction of their association with `outcome`."""
    lower_names = features["name"][features["with_bv"] == "lower"]
    if 0 < len(lower_names) < len(features):
        verb = "is" if len(lower_names) == 1 else "are"
        directions = f"{format_list(lower_names)} {verb} lower with {outcome} and the rest higher"
    else:
        directions = (
            f"{'all ' if len(features) > 1 else ''}{'lower' if len(lower_names) else 'higher'} with {outcome}"
        )
    return f"{format_list(features['name'])} ({directions})"


def _format_finding(result: RankResult, *, names_features: bool) -> str:
    feature_ranks = result.tables["feature_ranks"]
    test_count = int(feature_ranks["p_holm"].notna().sum())
    significant = feature_ranks[feature_ranks["p_holm"] < SIGNIFICANCE_LEVEL]
    if significant.empty:
        return (
            f"No feature is significantly associated with {result.outcome} after adjustment for "
            f"{format_count(test_count, 'test')}, so the order of the rankings may be noise."
        )
    verb = "is" if len(significant) == 1 else "are"
    features = format_count(test_count, "feature")
    text = f"{len(significant):,} of {features} {verb} significantly associated with {result.outcome}."
    if not names_features:
        return text
    return (
        f"{text} Highest median rank over {format_count(len(result.rankings.names), 'ranking')}: "
        f"{format_features_with_directions(significant.head(_MAX_NAMED_FEATURES), result.outcome)}."
    )


def _build_blocks(result: RankResult) -> list[Block]:
    ranking_names, top_count = list(result.rankings.names), result.settings.top
    rankings, top_features = result.tables["rankings"], result.tables["feature_ranks"].head(top_count)
    plotted = top_features.head(_MAX_PLOTTED_FEATURES)
    frequencies = (
        rankings[rankings["feature"].isin(plotted["feature"])]
        .pivot(index="name", columns="ranking", values="chosen")
        .loc[plotted["name"], ranking_names]
    )
    top_lists = rankings[rankings["place"] <= top_count].pivot(
        index="place", columns="ranking", values="name"
    )
    headers = build_univariate_headers(result.outcome) | {
        "median_place": "median rank",
        "chosen": "selection frequency",
    }
    return [
        Plot(
            "chosen",
            f"Selection frequency: how often each ranking has a feature in its top {top_count}, over "
            f"{len(result.rankings.splits)} training sets. A lasso or a tree drops redundant features.",
            partial(figures.draw_selection_frequency, frequencies),
        ),
        Table(
            "The top features, by median rank over the rankings.",
            top_features[["name", "median_place", "chosen", "with_bv", "auc_alone", "p_holm"]].rename(
                columns=headers
            ),
        ),
        Table(
            "Each ranking's top features, by mean importance.",
            top_lists[ranking_names].reset_index(names="rank"),
            collapsed=True,
        ),
    ]


def _format_methods(result: RankResult) -> str:
    rankings = result.rankings
    repeats = format_count(len(rankings.splits) // rankings.fold_count, "repeat")
    descriptions = format_list(_RANKING_DESCRIPTIONS[name].format(result.settings) for name in rankings.names)
    return (
        f"Features were ranked on the training samples of {repeats} of {rankings.fold_count}-fold "
        f"cross-validation, stratified by label and grouped by subject, by {descriptions}. "
        f"{UNIVARIATE_METHODS}"
    )
