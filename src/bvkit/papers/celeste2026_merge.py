"""Reproduce the cohort merge of Celeste et al. 2026."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bvkit.cohort.cohort import Cohort
from bvkit.cohort.merge import MergeResult
from bvkit.papers.claims import Claim, evaluate_claim
from bvkit.report.blocks import Section, Table
from bvkit.report.formatting import format_list


def reproduce_merge(
    paper: dict[str, Any], sources: Sequence[Cohort], merged: MergeResult
) -> tuple[Section, list[Claim]]:
    """Compare the size and sample totals of the merged cohort with the published values."""
    published, table = paper["merge"], merged.cohort.table
    samples, features = table.values.shape
    original_totals = np.concatenate([cohort.table.values.sum(axis=1) for cohort in sources])
    max_relative_change = float(np.abs(table.values.sum(axis=1) / original_totals - 1).max())
    sizes = format_list(f"{len(cohort.table.sample_ids)} in {cohort.name}" for cohort in sources)
    claims = [
        evaluate_claim(
            "The merge keeps each sample's total",
            f"within {published['tolerance']:.0%}",
            f"within {max_relative_change:.2%}",
            rule_holds=max_relative_change <= published["tolerance"],
            rule="no sample's total changes by more than was published",
        ),
        evaluate_claim(
            "Samples and features after the merge",
            f"{published['samples']} and {published['features']}",
            f"{samples} and {features}",
            rule_holds=(samples, features) == (published["samples"], published["features"]),
            rule="the same counts",
            reason=(
                f"The public copies have {sizes}, where the paper has 396 and 220. The authors grouped "
                "unmatched taxa manually; bvkit keeps every group that both cohorts measure, however rare."
            ),
        ),
    ]
    section = Section(
        "merge",
        "The merge",
        f"Each feature was mapped to the lowest taxonomic group that both cohorts measure, giving {features} "
        f"taxa for {samples} subjects. The paper's combined Leptotrichia is treated as Sneathia, because "
        "nearly all Leptotrichia in these tables is the species now called Sneathia vaginalis.",
        blocks=[
            Table(
                "The merged taxon of each feature.",
                merged.mapping[["cohort", "feature", "merged"]],
                collapsed=True,
            )
        ],
        tables={"merge_mapping": merged.mapping},
    )
    return section, claims
