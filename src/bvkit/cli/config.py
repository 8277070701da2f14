"""`--config study.toml`: the same settings as the flags, which override it."""

import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from cyclopts import App, ArgumentCollection
from cyclopts.config import Dict

from bvkit.core.errors import InputError, suggest_choice
from bvkit.core.files import expand_path
from bvkit.core.settings.input import InputOptions

_MAX_BYTES = 1_000_000
_PATH_KEYS = ("metadata", "taxonomy", "targets", "mapping", "output")


def apply_config(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """Apply the file's top-level settings that the command has, then those of its own `[command]` table."""
    flags = _get_flags(arguments)
    if "config" not in flags or not (tokens := flags["config"].tokens):
        return
    path = expand_path(tokens[-1].value)
    outputs = flags["output"].tokens if "output" in flags else ()
    if any(expand_path(token.value).resolve() == path.resolve() for token in outputs):
        raise InputError(f"{path} is one of the inputs. Change `output`.")
    root = app.app_stack.current_frame[0]
    settings = _select_settings(read_config(path), commands[0], path, root)
    Dict(settings, source=str(path), use_commands_as_keys=False)(app, commands, arguments)


def read_config(path: Path) -> dict[str, Any]:
    """Return the file's settings by flag name, with paths resolved from the file's directory."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} exceeds the limit of {_MAX_BYTES:,} bytes for settings. Check `config`.")
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{path} is not TOML: {error}. Write one setting per line, as in effort = "quick".'
        ) from None
    tables = {name: value for name, value in document.items() if isinstance(value, dict)}
    settings = _normalize_settings({name: document[name] for name in document if name not in tables}, path)
    return settings | {name: _normalize_settings(table, path) for name, table in tables.items()}


def read_table_config(path: Path, root: App) -> tuple[str, dict[str, Any]]:
    """Return the table that a TOML file names for `merge`, and its input options as keywords."""
    config = read_config(path)
    if not isinstance(table := config.get("table"), str):
        raise InputError(f'{path} names no table. Add a line such as table = "counts.tsv".')
    settings = _select_settings(config, "merge", path, root)
    names = {field.name.replace("_", "-"): field.name for field in fields(InputOptions)}
    return table, {names[name]: value for name, value in settings.items() if name in names}


def _normalize_settings(settings: dict[str, Any], path: Path) -> dict[str, Any]:
    normalized: dict[str, Any] = {}
    for name, value in settings.items():
        if any(isinstance(item, dict | list) for item in (value if isinstance(value, list) else [value])):
            raise InputError(f"{path} nests settings under {name!r}. Only a command's name can head a table.")
        flag = name.replace("_", "-")
        if isinstance(value, list):
            normalized[flag] = [_resolve_path(flag, item, path.parent) for item in value]
        else:
            normalized[flag] = _resolve_path(flag, value, path.parent)
    return normalized


def _resolve_path(name: str, value: Any, directory: Path) -> Any:
    is_path = isinstance(value, str) and _is_path(name, value, directory)
    return str(directory / expand_path(value)) if is_path else value


def _is_path(name: str, value: str, directory: Path) -> bool:
    """Whether a setting's value is a path, and not the name of a public cohort, model, learner or taxon."""
    if name not in ("table", "model", "panel-targets"):
        return name in _PATH_KEYS
    path = directory / expand_path(value)
    if name == "table":
        return path.exists()
    if name == "panel-targets":
        return path.is_file()
    from bvkit.inference.named_models import resolve_model_path

    is_model_name = resolve_model_path(value) != resolve_model_path(expand_path(value).absolute())
    return path.exists() and not _is_learner(value) and (path.is_file() or not is_model_name)


def _is_learner(name: object) -> bool:
    from bvkit.training.learners.registry import LEARNER_REGISTRY

    return isinstance(name, str) and name in LEARNER_REGISTRY


def _select_settings(config: dict[str, Any], command: str, path: Path, root: App) -> dict[str, Any]:
    """Return the settings of `config` that apply to `command`. Raise for those that apply to none."""
    command_names = [name for name in root if not name.startswith("-")]
    flags = _get_flags(root[command].assemble_argument_collection())
    settings, other_names = {}, []
    for name, value in config.items():
        if isinstance(value, dict):
            if name not in command_names:
                raise InputError(
                    f"{path} has a table {name!r}, which is not a command. "
                    f"{suggest_choice(name, command_names)}"
                )
            _validate_names(list(value), [name], path, root)
        elif name not in flags:
            other_names.append(name)
        elif name != "model" or _is_model_for(command, value):
            settings[name] = value
    if other_names:  # Assembling every command's flags is slow.
        _validate_names(other_names, command_names, path, root)
    return settings | config[command] if isinstance(config.get(command), dict) else settings


def _is_model_for(command: str, value: object) -> bool:
    """`model` is a learner for `train`, and a stored model for the other commands."""
    if command != "train":
        return not _is_learner(value)
    from bvkit.inference.named_models import resolve_model_path

    path = resolve_model_path(str(value))
    return _is_learner(value) or not (path is None or path.suffix or path.exists())


def _validate_names(names: list[str], commands: list[str], path: Path, root: App) -> None:
    flags = {
        flag for command in commands for flag in _get_flags(root[command].assemble_argument_collection())
    }
    for name in names:
        if name != "table" and name not in flags:
            raise InputError(f"{path} has an unknown setting {name!r}. {suggest_choice(name, sorted(flags))}")


def _get_flags(arguments: ArgumentCollection) -> dict[str, Any]:
    return {name[2:]: argument for argument in arguments for name in argument.names if name.startswith("--")}
