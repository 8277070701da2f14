"""Relate another analysis's list of features to the key taxa of the same run."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from bvkit.report.blocks import Paragraph
from bvkit.report.formatting import format_list
from bvkit.training.dataset import TOTAL


def get_key_taxa(results: Mapping[str, Any]) -> pd.DataFrame | None:
    """Return the key taxa that the run's findings name, or None if `explain` found no pooled model."""
    explanation = results.get("explain")
    return explanation.get_key_taxa() if explanation and TOTAL in explanation.pipelines else None


def describe_overlap(key_taxa: pd.DataFrame, ranked_features: pd.Series, difference: str) -> Paragraph:
    """Give each key taxon's rank in `ranked_features`, after `difference`, which contrasts the two lists."""
    ranks = {feature: rank for rank, feature in enumerate(ranked_features, start=1)}
    key_ranks = format_list(
        f"{taxon.name} ({ranks.get(taxon.feature, 'unranked')})" for taxon in key_taxa.itertuples()
    )
    overlap = (
        f"The top key taxa, with their positions in this table, are {key_ranks}."
        if key_ranks
        else "No key taxon was found."
    )
    return Paragraph(f"{difference} {overlap}", heading="Relation to the key taxa")
