"""The commands that write a report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import bvkit
from bvkit.analyses.describe.settings import DescribeSettings
from bvkit.api.settings import DemoSettings
from bvkit.cli.console import print_summary
from bvkit.cli.options import (
    SETTINGS,
    Config,
    Input,
    OutputDirectory,
    Overwrite,
    Table,
    get_changed_keywords,
    read_cohort,
)
from bvkit.cli.progress import show_progress
from bvkit.core.settings.base import Paper, RunSettings


def create_command(name: str, settings_type: type[RunSettings], summary: str) -> Callable[..., None]:
    """Create the command that calls `bvkit.<name>` on a table, with the flags of `settings_type`."""

    def run_command(
        table: Table,
        /,
        *,
        output: OutputDirectory,
        overwrite: Overwrite = False,
        config: Config = None,
        options: Input = None,
        settings: Any = None,
    ) -> None:
        cohort = read_cohort(table, options)
        run_with_report(partial(getattr(bvkit, name), cohort), output, overwrite, settings)

    run_command.__name__, run_command.__doc__ = name, summary
    run_command.__annotations__["settings"] = Annotated[settings_type | None, SETTINGS]
    return run_command


def describe(
    table: Table,
    /,
    *,
    output: OutputDirectory,
    model: Annotated[str | None, Parameter(help="The model that makes the calls, as for predict.")] = None,
    overwrite: Overwrite = False,
    config: Config = None,
    options: Input = None,
    settings: Annotated[DescribeSettings | None, SETTINGS] = None,
) -> None:
    """Report composition, calls, prevalence and time courses. Labels are optional."""
    known_taxa = bvkit.load_model(model).inputs.taxa
    cohort = read_cohort(table, options, keep_empty=True, known_taxa=known_taxa)
    run_with_report(partial(bvkit.describe, cohort, model), output, overwrite, settings)


def demo(
    *,
    output: OutputDirectory = Path("bvkit-demo"),
    overwrite: Overwrite = False,
    config: Config = None,
    settings: Annotated[DemoSettings | None, SETTINGS] = None,
) -> None:
    """Run every analysis on a simulated cohort, offline."""
    run_with_report(bvkit.demo, output, overwrite, settings)


def reproduce(
    paper: Paper,
    /,
    *,
    output: OutputDirectory,
    overwrite: Overwrite = False,
    config: Config = None,
    settings: Annotated[RunSettings | None, SETTINGS] = None,
) -> None:
    """Reproduce a paper, and compare its claims with the results."""
    run_with_report(partial(bvkit.reproduce, paper), output, overwrite, settings)


def run_with_report(function: Callable[..., Any], output: Path, overwrite: bool, settings: object) -> None:
    """Call a public function that writes a run directory, with progress, and print its summary."""
    with show_progress() as progress:
        keywords = get_changed_keywords(settings)
        result = function(output=output, overwrite=overwrite, progress=progress, **keywords)
    print_summary(result, output)
