"""The report section that compares a paper's claims with the observed results."""

from collections.abc import Sequence

import pandas as pd

from bvkit.core.settings.base import RunSettings
from bvkit.core.version import __version__
from bvkit.report.blocks import Paragraph, Section, Table
from bvkit.report.formatting import format_list

_QUICK_EFFORT_WARNING = (
    "This run used quick effort, with far fewer repeats than the paper. Its verdicts may differ from those "
    "of a full run."
)


def build_sections(
    claims: pd.DataFrame, citation: str, credits: Sequence[str], settings: RunSettings
) -> list[Section]:
    """Build the claims section. `credits` are the citations of the public cohorts that were used."""
    verdict_counts = claims["verdict"].value_counts()
    count_phrases = [
        f"{verdict_counts.get('agrees', 0)} agree with our results",
        f"{verdict_counts.get('differs', 0)} differ",
        f"{verdict_counts.get('cannot be tested', 0)} cannot be tested on the public data",
    ]
    differing = claims[claims["verdict"] == "differs"]
    return [
        Section(
            key="claims",
            title="The paper's claims",
            explanation=f"Each verdict is computed from the rule listed with it. Reference: {citation}",
            findings=[
                f"Of the paper's {len(claims)} claims, {format_list(count_phrases)}.",
                *(
                    f"Differs: {row.claim} (published {row.published}; observed {row.ours})."
                    for row in differing.itertuples()
                ),
            ],
            warnings=[_QUICK_EFFORT_WARNING] if settings.effort == "quick" else [],
            blocks=[
                Table(
                    "Published and observed values.",
                    claims[["claim", "verdict", "published", "ours", "spread"]].rename(
                        columns={"ours": "bvkit"}
                    ),
                ),
                Table(
                    "The rule and the reason for each verdict.",
                    claims[["claim", "verdict", "rule", "reason"]],
                ),
                Paragraph("; ".join(credits) + ".", heading="Sources of the data and labels"),
            ],
            tables={"claims": claims},
            methods=f"We used bvkit {__version__} with seed {settings.seed}, at {settings.effort} effort.",
        )
    ]
