"""The commands that read, combine and fetch tables."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import bvkit
from bvkit.cli.console import print_items
from bvkit.cli.options import Config, Input, OutputFile, Overwrite, Table, get_changed_keywords, read_cohort


def inspect(
    table: Table,
    /,
    *,
    json: Annotated[bool, Parameter(help="Print the counts as JSON.")] = False,
    config: Config = None,
    options: Input = None,
) -> None:
    """Show how the input is read, without fitting anything."""
    inspection = bvkit.inspect(read_cohort(table, options))
    if json:
        from json import dumps

        print(dumps(inspection.summary, indent=2))
    else:
        print_items(inspection.lines, prefix="")


def merge(
    tables: Annotated[list[str], Parameter(help="Two or more tables or public cohorts' names.")],
    /,
    *,
    output: OutputFile,
    mapping: Annotated[Path | None, Parameter(help="An earlier merge's mapping, as you edited it.")] = None,
    overwrite: Overwrite = False,
    config: Config = None,
    options: Input = None,
) -> None:
    """Combine cohorts at their lowest shared taxonomic level.

    The input options apply to every table.
    For a table that needs its own, name a TOML file that contains them and table = "FILE".
    """
    from bvkit.cli.app import app
    from bvkit.cli.config import read_table_config

    sources = [
        read_table_config(Path(table), app) if table.endswith(".toml") else (table, {}) for table in tables
    ]
    cohorts = [bvkit.read(table, **get_changed_keywords(options) | overrides) for table, overrides in sources]
    merged = bvkit.merge(cohorts, output, mapping=mapping, overwrite=overwrite)
    print_items(merged.findings)
    print_items(map(str, merged.paths), prefix="Wrote ")


def datasets(
    names: Annotated[list[str] | None, Parameter(help="The cohorts; all by default.")] = None,
    /,
    *,
    download: Annotated[bool, Parameter(help="Fetch their files, and VALENCIA's centroids.")] = False,
) -> None:
    """List the public cohorts, or download them."""
    for cohort in bvkit.datasets(names or (), download).itertuples():
        print(f"{cohort.name} ({f'in {cohort.folder}' if cohort.available else 'not downloaded'})")
        print_items([cohort.about, cohort.credit], prefix="  ")
