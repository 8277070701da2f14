"""Format numbers and lists for report prose."""

import math
from collections.abc import Iterable


def format_list(items: Iterable[object]) -> str:
    """Join `items` as "a, b and c"."""
    texts = [str(item) for item in items]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Format as "1 subject" or "1,200 subjects"; `plural` defaults to `singular` plus "s"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_interval(value: float, low: float, high: float, digits: int = 2) -> str:
    """Format as "0.91 (0.87 to 0.94)", omitting the interval if a limit is NaN."""
    if math.isnan(value):
        return "not available"
    interval = "" if math.isnan(low) or math.isnan(high) else f" ({low:z.{digits}f} to {high:z.{digits}f})"
    return f"{value:z.{digits}f}{interval}"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage with two significant digits: "45%", "2.5%" or "0.031%"."""
    return f"{float(f'{100 * fraction:.2g}'):g}%"
