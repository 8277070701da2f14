"""Reproduce the key taxa (Table 2) of Celeste et al. 2026."""

from typing import Any

import pandas as pd

from bvkit.analyses.explain.result import ExplainResult
from bvkit.papers.celeste2026_grid import MISSING_RACE_WARNING
from bvkit.papers.claims import Claim, evaluate_top_features_claim
from bvkit.report.blocks import Section, Table
from bvkit.report.formatting import format_list
from bvkit.training.dataset import TOTAL

_CORRELATION_CAVEAT = (
    "Permuting one of many correlated taxa changes few calls, and feature selection removes some of them, so "
    "the ranking depends on the best pipeline."
)


def reproduce_key_taxa(paper: dict[str, Any], explanation: ExplainResult) -> tuple[Section, list[Claim]]:
    """Reproduce Table 2: the observed importance rank of each published key taxon."""
    published = {name: population["key_taxa"] for name, population in paper["populations"].items()}
    published_taxa = list(dict.fromkeys(taxon for taxa in published.values() for taxon in taxa))
    observed = explanation.tables["permutation_importance"]
    # Taxa that the model does not use are unranked: their order would only reflect the column order.
    observed = observed[observed["probability_shift"] > 0]
    observed = observed.assign(place=observed.groupby("population").cumcount() + 1)
    rankings = {name: list(observed.loc[observed["population"] == name, "feature"]) for name in published}
    overall_ranking = list(
        observed.sort_values("importance", ascending=False, kind="stable")["feature"].unique()
    )
    significant_taxa = list(observed.loc[observed["above_zero"], "feature"].unique())

    def format_rank(taxon: str, name: str) -> str:
        text = str(rankings[name].index(taxon) + 1) if taxon in rankings[name] else "unused"
        return f"{text} *" if taxon in published[name] else text

    top_taxa = overall_ranking[: len(published_taxa)]
    taxa = list(dict.fromkeys([*published_taxa, *top_taxa]))
    view = pd.DataFrame(
        {"taxon": taxa} | {name: [format_rank(taxon, name) for taxon in taxa] for name in published}
    )
    long_table = pd.DataFrame(
        [(name, taxon) for name in published for taxon in taxa], columns=["population", "feature"]
    )
    long_table["published_key"] = [taxon in published[name] for name, taxon in long_table.to_numpy()]
    long_table = long_table.merge(
        observed[["population", "feature", "place", "importance", "above_zero"]], how="left"
    )
    best_pipeline = explanation.pipelines[TOTAL]
    section = Section(
        "table_2",
        "The paper's key taxa",
        "Each cell is the taxon's rank by permutation importance in that population's best model. An "
        "asterisk marks the paper's key taxa for that population. The 16 published taxa are followed by the "
        "other taxa in our top 16.",
        findings=[
            f"{len(set(published_taxa) & set(top_taxa))} of the paper's {len(published_taxa)} key taxa are "
            f"among our top {len(published_taxa)}. Importance is clearly above zero for "
            f"{format_list(significant_taxa) or 'no taxon'}."
        ],
        blocks=[Table("The observed rank of each taxon.", view)],
        tables={"table_2": long_table},
    )
    claims = [
        evaluate_top_features_claim(
            "Total: the key taxa",
            published[TOTAL],
            rankings[TOTAL],
            f"{_CORRELATION_CAVEAT} Ours is {best_pipeline.model}, {best_pipeline.selector}.",
        ),
        evaluate_top_features_claim(
            "The key taxa of all five populations, by their highest importance in any",
            published_taxa,
            overall_ranking,
            f"{_CORRELATION_CAVEAT} {MISSING_RACE_WARNING}",
        ),
    ]
    return section, claims
