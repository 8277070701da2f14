"""The commands, in the order of `--help`."""

from collections.abc import Callable

from cyclopts import App, ArgumentCollection, Group, Parameter

from bvkit.analyses.registry import ANALYSES
from bvkit.api.settings import FullAnalysisSettings
from bvkit.cli import analyses, models, tables
from bvkit.cli.options import validate_integers
from bvkit.core.version import __version__


def _apply_config(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    from bvkit.cli.config import apply_config  # Its imports would slow `--help`.

    apply_config(app, commands, arguments)


app = App(
    name="bvkit",
    help="Recognise bacterial vaginosis (BV) from vaginal microbiome tables. For research, not diagnosis.",
    version=__version__,
    config=[_apply_config, validate_integers],
    default_parameter=Parameter(
        negative_iterable=(), json_list=False, show_default=lambda value: str(value) if value else None
    ),
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Data": [tables.inspect, tables.merge, tables.datasets],
    "Analyses": [
        analyses.demo,
        analyses.create_command("run", FullAnalysisSettings, "Run every analysis: one report and one model."),
        analyses.describe,
        *(analyses.create_command(entry.name, entry.settings_type, entry.summary) for entry in ANALYSES),
        analyses.reproduce,
    ],
    "Models": [
        models.train,
        models.predict,
        models.validate,
        models.select,
        models.calibrate,
        models.specify,
    ],
}

for _title, _commands in _COMMANDS.items():
    _group = Group.create_ordered(_title)
    for _index, _command in enumerate(_commands):
        app.command(_command, group=_group, sort_key=_index)
