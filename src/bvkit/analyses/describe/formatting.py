"""Format the estimates of `describe` for prose and for summary tables."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from bvkit.analyses.describe.result import DescribeResult
from bvkit.report.blocks import Plot


def format_percent_estimate(row: Any, name: str) -> str:
    """Format the columns `name`, `name_low` and `name_high` of `row` as "45% (38% to 52%)"."""
    value, low, high = (row[name + suffix] for suffix in ("", "_low", "_high"))
    if math.isnan(value):
        return "not available"
    return f"{value:z.0%}" + ("" if math.isnan(low) else f" ({low:z.0%} to {high:z.0%})")


def format_p_value(p_value: float) -> str:
    """Format as "p = 0.031" or "p < 0.001"."""
    if math.isnan(p_value):
        return "no test possible"
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def format_estimates(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Replace each estimate of `names` and its confidence limits by one column of percentages."""
    texts = {name: [format_percent_estimate(row, name) for row in table.to_dict("records")] for name in names}
    return table.assign(**texts).drop(
        columns=[name + suffix for name in names for suffix in ("_low", "_high")]
    )


def create_plot(
    name: str, draw: Callable[[DescribeResult], Figure], result: DescribeResult, caption: str
) -> Plot:
    """Return the plot `describe_<name>`."""
    return Plot(f"describe_{name}", caption, partial(draw, result))


def select_tables(result: DescribeResult, *names: str) -> dict[str, pd.DataFrame]:
    """Return those of the tables `names` that the result has."""
    return {name: result.tables[name] for name in names if name in result.tables}
