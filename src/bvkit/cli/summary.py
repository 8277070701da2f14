"""Format a report's first screen as a few lines and a small table."""

from collections.abc import Sequence

import pandas as pd

from bvkit.report.blocks import Bars, Card, Section, Table
from bvkit.report.display_table import format_column
from bvkit.report.outline import collect_cards
from bvkit.report.style import truncate_label

_MAX_FINDING_COUNT = 3
_MAX_ROW_COUNT = 6
_MAX_TABLE_WIDTH = 100


def format_summary(sections: Sequence[Section]) -> tuple[list[str], str]:
    """Return one line per card, and a table as text; empty if there is none.

    A report without cards gives the first finding of its leading sections, and its first table.
    """
    if cards := collect_cards(sections):
        charts = [card.chart for card in cards if card.chart]
        table = next((chart for chart in charts if isinstance(chart, Table)), charts[0] if charts else None)
        return [_format_card(card, card.chart is not table) for card in cards], _format_table(table)
    findings = [section.findings[0] for section in sections if section.findings]
    tables = (
        block
        for section in sections
        for block in section.blocks
        if section.key != "input" and isinstance(block, Table) and len(block.frame)
    )
    return findings[:_MAX_FINDING_COUNT], _format_table(next(tables, None))


def _format_card(card: Card, include_bars: bool) -> str:
    answer = card.answer
    if include_bars and isinstance(card.chart, Bars):
        answer += f" [{'; '.join(f'{row.label} {row.text}' for row in card.chart.rows)}]"
    return " ".join(filter(None, [card.question, answer and f"{answer}.", card.detail, card.caveat]))


def _format_table(chart: Bars | Table | None) -> str:
    """Align the first rows of `chart`, in as many of its leading columns as fit."""
    if chart is None:
        return ""
    if isinstance(chart, Bars):
        frame = pd.DataFrame([(row.label, row.text) for row in chart.rows], columns=["", chart.caption])
    else:
        frame = chart.frame
    lines = [""] * (min(len(frame), _MAX_ROW_COUNT) + 1)
    for name, values in frame.head(_MAX_ROW_COUNT).items():
        cells = [str(name).replace("_", " "), *map(truncate_label, format_column(values.tolist()))]
        width = max(map(len, cells))
        if len(lines[0]) + width > _MAX_TABLE_WIDTH:
            break
        lines = [f"{line}{cell:<{width}}  " for line, cell in zip(lines, cells, strict=True)]
    if len(frame) > _MAX_ROW_COUNT:
        lines.append(f"... and {len(frame) - _MAX_ROW_COUNT:,} more in the report")
    return "\n".join(line.rstrip() for line in lines)
