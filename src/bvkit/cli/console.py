"""Console output at the end of a command."""

import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from bvkit.core.errors import format_as_flags

if TYPE_CHECKING:
    from bvkit.storage.result import Result


def print_items(sentences: Iterable[str], prefix: str = "- ", stream: TextIO | None = None) -> None:
    """Print one sentence per item, wrapped if `stream` is a terminal."""
    stream = stream or sys.stdout
    for sentence in sentences:
        line = prefix + format_as_flags(sentence)
        if stream.isatty():
            import shutil  # Its import would slow `--help`.

            line = textwrap.fill(line, min(shutil.get_terminal_size().columns, 110), subsequent_indent="  ")
        print(line, file=stream)


def print_warnings(sentences: Iterable[str]) -> None:
    """Print warnings on standard error."""
    print_items(sentences, "Warning: ", sys.stderr)


def print_summary(result: Result[Any], directory: Path) -> None:
    """Print the report's first screen with one small table, then the warnings and the report's path."""
    from bvkit.cli.summary import format_summary

    lines, table = format_summary(result.sections)
    print(result.title)
    print_items(lines)
    if table:
        print(f"\n{textwrap.indent(table, '  ')}\n")
    print_warnings(result.warnings)
    print(f"Report: {directory / 'report.html'}")
