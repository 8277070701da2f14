"""Report views of the validation tables."""

from collections.abc import Iterable

import pandas as pd

from bvkit.report.estimate_formatting import METRIC_HEADINGS, format_estimate_table

_COLUMN_HEADINGS = {
    "women": "subjects",
    "no_call": "no-call rate",
    "basis": "tested on",
    "difference": "lead",
    "name_x": "protective taxon",
    "name_y": "dysbiotic taxon",
    "cst": "CST",
    "recall_normal": "recall of 0-3",
    "recall_intermediate": "recall of 4-6",
    "recall_bv": "recall of 7-10",
}


def format_view(
    table: pd.DataFrame, columns: list[str], estimates: Iterable[str] = tuple(METRIC_HEADINGS)
) -> pd.DataFrame:
    """Return `columns`, then `estimates` with their confidence intervals, then the notes if there are any."""
    view = format_estimate_table(
        table, columns, {name: METRIC_HEADINGS.get(name, name) for name in estimates}
    )
    if "note" in table and table["note"].ne("").any():
        view = view.assign(note=table["note"])
    return view.rename(columns=_COLUMN_HEADINGS)
