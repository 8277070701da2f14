"""The claims of Pérez-Gómez et al. 2020, and their rules."""

from itertools import product
from typing import Any

import pandas as pd

from bvkit.evaluation.intervals import from_columns
from bvkit.papers.claims import (
    Claim,
    build_untestable_claim,
    evaluate_claim,
    evaluate_numeric_claim,
    evaluate_top_features_claim,
)
from bvkit.papers.perez2020_scores import FEATURE_SETS, MODELS, RANKING_BY_FEATURE_SET
from bvkit.report.formatting import format_interval, format_list

_ACCURACY_TOLERANCE = 0.015
_RECALL_TOLERANCE = 0.03  # Single-class recall varies about twice as much as balanced accuracy.
_LEAKAGE_CAVEAT = (
    "The Nugent score and its category, which define the label, are among the published features."
)
_SWAPPED_METRICS_CAVEAT = (
    "The paper's sensitivity is the recall of the negative class, and its specificity that of BV."
)
_RANKING_CLAIMS = (
    ("relief", "relief_all", "Relief's top 15, with all samples as neighbours", ""),
    (
        "relief",
        "relief",
        "Relief's top 15, with FSelector's default of five neighbours",
        "The paper gives no count.",
    ),
    ("tree", "auc", "The tree's top 15, as single-feature AUC", "That is what caret returns for a J48 tree."),
    (
        "tree",
        "entropy",
        "The tree's top 15, as information gain",
        "One split on the Nugent score ends the tree.",
    ),
)


def evaluate_ranking_claims(
    paper: dict[str, Any], rankings: pd.DataFrame, beck_features: list[str]
) -> list[Claim]:
    """Evaluate Table 3 on the run with the leaking columns. Features with zero importance are unranked."""
    features_by_ranking = {
        name: list(rows["feature"]) for name, rows in rankings.query("importance != 0").groupby("ranking")
    }
    claims = [
        evaluate_top_features_claim(claim, list(paper["table_3"][key]), features_by_ranking[name], caveat)
        for key, name, claim, caveat in _RANKING_CLAIMS
    ]
    importance = rankings.set_index(["ranking", "feature"])["importance"]
    observed_overlap = set(beck_features).intersection(
        *(features_by_ranking[name][: len(beck_features)] for name in RANKING_BY_FEATURE_SET.values())
    )
    published, published_overlap = (
        paper["shared_by_three_lists"],
        set(beck_features).intersection(*paper["table_3"].values()),
    )
    return [
        *claims,
        evaluate_numeric_claim(
            "The tree's importance of pH, out of 100",
            paper["table_3"]["tree"]["ph"],
            [importance["auc", "ph"]],
            1,
        ),
        evaluate_claim(
            "Features that both lists share with Beck and Foster's",
            f"{published} in the text",
            str(len(observed_overlap)),
            rule_holds=len(observed_overlap) == published,
            rule="the same count",
            spread=f"the paper's own Table 3 shares {len(published_overlap)}",
            reason=f"The text claims {published} features in all three rankings, but its Table 3 lists "
            f"{len(published_overlap)}: {format_list(sorted(published_overlap))}.",
        ),
        evaluate_claim(
            "Features that all three lists of Table 3 share",
            f"{len(published_overlap)} in the table",
            f"{len(observed_overlap)}, including {len(observed_overlap & published_overlap)} of the table's",
            rule_holds=observed_overlap == published_overlap,
            rule="the same features",
        ),
    ]


def evaluate_score_claims(paper: dict[str, Any], leaky: pd.DataFrame, leak_free: pd.DataFrame) -> list[Claim]:
    """Evaluate Table 4 from each repeat's scores with and without the leaking columns."""
    claims = []
    leaky_groups, leak_free_groups = (scores.groupby(["model", "features"]) for scores in (leaky, leak_free))
    for (features, feature_set_title), (model, model_title) in product(FEATURE_SETS.items(), MODELS.items()):
        claim, published = (
            f"Balanced accuracy of {model_title} on {feature_set_title}",
            paper["table_4"][model][features][0],
        )
        observed, observed_leak_free = (
            runs.get_group((model, features))["balanced_accuracy"]
            for runs in (leaky_groups, leak_free_groups)
        )
        if (model, features) == ("logistic", "all"):
            reason = "The classes are separable, so the unpenalised fit has no optimum and solvers differ."
            claims.append(build_untestable_claim(claim, f"{published:.3f}", reason, f"{observed.mean():.3f}"))
        elif features == "beck":
            claims.append(evaluate_numeric_claim(claim, published, observed, _ACCURACY_TOLERANCE))
        else:
            claims.append(
                evaluate_numeric_claim(claim, published, observed, _ACCURACY_TOLERANCE, _LEAKAGE_CAVEAT)
            )
            claims.append(
                evaluate_numeric_claim(
                    f"{claim}, without the Nugent columns",
                    published,
                    observed_leak_free,
                    _ACCURACY_TOLERANCE,
                    _LEAKAGE_CAVEAT,
                )
            )
    for model, model_title in MODELS.items():
        observed, (_, published_sensitivity, published_specificity) = (
            leaky_groups.get_group((model, "beck")),
            paper["table_4"][model]["beck"],
        )
        setting = f"of {model_title} on {FEATURE_SETS['beck']}"
        claims += [
            evaluate_numeric_claim(
                f"Sensitivity {setting}",
                published_sensitivity,
                observed["sensitivity"],
                _RECALL_TOLERANCE,
                _SWAPPED_METRICS_CAVEAT,
            ),
            evaluate_numeric_claim(
                f"Sensitivity {setting}, read as specificity",
                published_sensitivity,
                observed["specificity"],
                _RECALL_TOLERANCE,
            ),
            evaluate_numeric_claim(
                f"Specificity {setting}, read as sensitivity",
                published_specificity,
                observed["sensitivity"],
                _RECALL_TOLERANCE,
            ),
        ]
    return claims


def evaluate_selection_gain(gains: pd.DataFrame, version: str) -> Claim:
    """Evaluate whether every confidence interval of `build_gain_table` is above 0."""
    descriptions = [
        f"{MODELS[row['model']]} on {FEATURE_SETS[row['features']]}: "
        + format_interval(*from_columns(row, "gain"), digits=3)
        for _, row in gains.iterrows()
    ]
    is_positive = gains["gain_low"] > 0
    return evaluate_claim(
        f"A top 15 beats all features, {version}",
        "for both models and both rankings",
        f"a clear gain in {is_positive.sum()} of {len(gains)} cases",
        rule_holds=bool(is_positive.all()),
        rule="the 95% confidence interval of the gain in balanced accuracy is above 0 in all four cases",
        spread="; ".join(descriptions),
        reason="An interval that includes 0 does not show that there is no gain. Logistic regression on all "
        "features has no optimum, so its gains depend on the solver.",
    )
