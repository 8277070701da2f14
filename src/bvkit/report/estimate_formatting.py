"""Format table columns of estimates and confidence limits for the report."""

from collections.abc import Mapping

import pandas as pd

from bvkit.evaluation.intervals import from_columns
from bvkit.report.formatting import format_interval

METRIC_HEADINGS = {
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
}
_THREE_DIGIT_ESTIMATES = ("difference", "lead_over_rule")


def format_estimate(row: pd.Series, name: str) -> str:
    """Format the estimate `name` of `row` with its confidence interval."""
    return format_interval(*from_columns(row, name), digits=3 if name in _THREE_DIGIT_ESTIMATES else 2)


def format_estimate_table(
    table: pd.DataFrame, columns: list[str], headings: Mapping[str, str]
) -> pd.DataFrame:
    """Return `columns` unchanged, then one text column per estimate in `headings`; NaN gives a blank."""
    rows = [row for _, row in table.iterrows()]
    formatted = {
        heading: ["" if pd.isna(row[name]) else format_estimate(row, name) for row in rows]
        for name, heading in headings.items()
    }
    return table[columns].assign(**formatted)
