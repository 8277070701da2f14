"""The parameters that commands share."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, ArgumentCollection, Group, Parameter

import bvkit
from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions

if TYPE_CHECKING:
    from bvkit.cohort.cohort import Cohort

_INPUT = Group("Input", sort_key=1)
_SETTINGS = Group("Settings", sort_key=2)

SETTINGS = Parameter(name="*", group=_SETTINGS)
"""Makes each field of a settings class a flag."""

Table = Annotated[
    str, Parameter(help="An abundance table, a directory of profiles or a public cohort's name.")
]
Input = Annotated[InputOptions | None, Parameter(name="*", group=_INPUT)]
OutputDirectory = Annotated[
    Path, Parameter(name=["--output", "-o"], help="The directory for the report and its tables.")
]
OutputFile = Annotated[str, Parameter(name=["--output", "-o"], help="The file to write.")]
Overwrite = Annotated[bool, Parameter(help="Replace the output of an earlier run.")]
Config = Annotated[Path | None, Parameter(help="A TOML file with any of these options; flags override it.")]


def validate_integers(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """Reject fractions for integer options; the parser would round `--min-depth 1.500` to 2."""
    for argument in arguments:
        if argument.hint in (int, int | None):
            for token in argument.tokens:
                if "." in token.value or "e-" in token.value.lower():
                    raise InputError(f"{argument.name} takes an integer in plain digits, not {token.value}.")


def get_changed_keywords(settings: Any) -> dict[str, Any]:
    """Return the fields that differ from their defaults, as keyword arguments."""
    if settings is None:
        return {}
    values = ((field, getattr(settings, field.name)) for field in fields(settings))
    return {field.name: value for field, value in values if value != field.default}


def read_cohort(table: str, options: InputOptions | None, **keywords: Any) -> Cohort:
    """Read the cohort that the command line names."""
    return bvkit.read(table, **get_changed_keywords(options), **keywords)
