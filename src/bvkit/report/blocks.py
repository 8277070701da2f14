"""The sections and content blocks of a report. All strings are plain text, escaped on rendering."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Paragraph:
    """A paragraph of text with an optional subheading."""

    text: str
    heading: str = ""


@dataclass(frozen=True)
class Plot:
    """A lazily drawn figure, saved as `figures/<name>.svg` and `.png`."""

    name: str
    caption: str
    draw: Callable[[], Figure]
    collapsed: bool = False
    """Whether the page initially shows only the caption."""


@dataclass(frozen=True, eq=False)
class Table:
    """A sortable summary table with display names. The complete data belong in `Section.tables`."""

    caption: str
    frame: pd.DataFrame
    collapsed: bool = False
    """Whether the page initially shows only the caption. A long collapsed table is printed last."""


@dataclass(frozen=True)
class Bar:
    """One row of `Bars`, with optional confidence limits."""

    label: str
    value: float
    text: str
    """The formatted `value`."""
    low: float = math.nan
    high: float = math.nan
    highlighted: bool = False


@dataclass(frozen=True)
class Bars:
    """A small horizontal bar chart, rendered as HTML so that it fits any width."""

    caption: str
    rows: list[Bar]
    limits: tuple[float, float] = (0, 1)

    def scale(self, value: float) -> float | None:
        """Return the position of `value` between `limits` in percent, clipped to them; None for NaN."""
        if math.isnan(value):
            return None
        low, high = self.limits
        return round(100 * min(max((value - low) / (high - low), 0), 1), 1) if high > low else 0


@dataclass(frozen=True)
class Widget:
    """An interactive component: a template under `report/templates`, rendered with `context`."""

    template: str
    context: dict[str, Any]


Block = Paragraph | Plot | Table | Bars | Widget


@dataclass(frozen=True)
class Card:
    """A question and its answer on the first screen."""

    question: str
    answer: str
    """A figure or a statement of a few words, shown in large type."""
    detail: str = ""
    caveat: str = ""
    """What qualifies `answer`; shown next to it."""
    chart: Bars | Table | None = None
    section_key: str = ""
    """The section that the card links to. The default is the section that holds the card."""


def count_words(cards: Iterable[Card]) -> int:
    """Count the words and numbers in `cards`, including their charts."""
    texts: list[object] = []
    for card in cards:
        texts += [card.question, card.answer, card.detail, card.caveat]
        match card.chart:
            case Bars(caption, rows):
                texts += [caption, *(f"{row.label} {row.text}" for row in rows)]
            case Table(caption, frame):
                texts += [caption, *frame.columns, *frame.to_numpy().flat]
    return sum(len(str(text).split()) for text in texts)


@dataclass(frozen=True, eq=False)
class Section:
    """One analysis in a report."""

    key: str
    title: str
    explanation: str
    """The method and how to interpret its output, in two or three sentences."""
    findings: list[str] = field(default_factory=list)
    """One to three sentences that open the section."""
    warnings: list[str] = field(default_factory=list)
    """Threats to the validity of the findings, each with its evidence."""
    blocks: list[Block] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Saved as `tables/<name>.csv`, and linked from the section."""
    methods: str = ""
    """Sentences for the methods paragraph, with the sample sizes and settings of this run."""
    references: list[str] = field(default_factory=list)
    """Citations, listed after the methods paragraph."""
    cards: list[Card] = field(default_factory=list)
    """Answers for the first screen, which shows the report's first three."""
    placement: Literal["main", "detail", "appendix", "cards"] = "main"
    """The part of the page. "detail" is for statisticians; of a "cards" section only `cards` is shown."""
    documents: dict[str, str] = field(default_factory=dict)
    """Text files for the run directory, by file name."""

    def with_prefix(self, key: str, title: str) -> Section:
        """Prefix identifiers with `key` and text with `title`, so that a report can repeat an analysis."""
        return replace(
            self,
            key=f"{key}_{self.key}",
            title=f"{title}: {self.title}",
            findings=[f"{title}: {finding}" for finding in self.findings],
            warnings=[f"{title}: {warning}" for warning in self.warnings],
            cards=[
                replace(
                    card,
                    question=f"{title}: {card.question}",
                    section_key=card.section_key and f"{key}_{card.section_key}",
                )
                for card in self.cards
            ],
            blocks=[
                replace(block, name=f"{key}_{block.name}") if isinstance(block, Plot) else block
                for block in self.blocks
            ],
            tables={f"{key}_{name}": table for name, table in self.tables.items()},
            documents={f"{key}_{name}": text for name, text in self.documents.items()},
        )
