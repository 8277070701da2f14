"""Labels: Nugent scores and categories, Amsel diagnoses and binary columns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bvkit.core.outcome import BV

MISSING = -1
NUGENT_CATEGORIES = ("0-3", "4-6", "7-10")
MERGED_LABEL = "bv_label"
"""The label column of a merged table, used by default when that table is read."""
MERGED_LABEL_PREFIX = "label: "
"""For an outcome other than BV, that column is named with this prefix and the outcome."""


@dataclass(frozen=True, eq=False)
class Labels:
    """The label of each sample."""

    column: str
    kind: Literal["nugent", "amsel", "binary"]
    definition: str
    """The positive and negative classes as a phrase, such as "Nugent 7-10 against 0-6"."""
    y: np.ndarray
    """int8: 1 for positive, 0 for negative, `MISSING` for no label."""
    score: np.ndarray
    """The Nugent score, which may be an average of several readings; NaN where it is not known."""
    category: np.ndarray
    """int8: the index into `NUGENT_CATEGORIES`, or `MISSING`."""

    def take(self, rows: np.ndarray) -> Labels:
        """Return the labels at the indices `rows`."""
        return replace(self, y=self.y[rows], score=self.score[rows], category=self.category[rows])


def format_merged_header(outcome: str) -> str:
    """Return the name of the label column of a merged table."""
    return MERGED_LABEL if outcome == BV else MERGED_LABEL_PREFIX + outcome


def find_merged_label(columns: Iterable[str]) -> str | None:
    """Return the label column of a merged table, or None if `columns` has none."""
    return next(
        (name for name in columns if name == MERGED_LABEL or str(name).startswith(MERGED_LABEL_PREFIX)), None
    )


def format_labels(labels: Labels) -> list[str]:
    """Format each label for a merged table: the score, else the category, else the diagnosis, else empty."""
    if labels.column.startswith(MERGED_LABEL_PREFIX):
        return [{1: "yes", 0: "no", MISSING: ""}[y] for y in labels.y]
    # Without the method's name, these scores would look like diagnosis codes.
    score_prefix = "Nugent " * (set(labels.score[~np.isnan(labels.score)]) <= {0, 1, 2, 9})
    method = {"nugent": "Nugent ", "amsel": "Amsel ", "binary": ""}[labels.kind]

    def format_label(y: int, score: float, category: int) -> str:
        if y == MISSING:
            return ""
        if not np.isnan(score):
            return f"{score_prefix}{score:.15g}"
        return NUGENT_CATEGORIES[category] if category != MISSING else method + ("BV" if y else "no BV")

    return list(map(format_label, labels.y, labels.score, labels.category, strict=True))
