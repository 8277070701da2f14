"""Read a `.bvm` file of any released format version. `Model.save` writes the current version."""

from pathlib import Path
from typing import Any

from bvkit.core.errors import InputError
from bvkit.model.archive import ARRAYS, DESCRIPTION, parse_json, read_archive
from bvkit.model.codec import decode_model
from bvkit.model.model import Model


def read_model(path: Path) -> Model:
    """Read and validate the model file at `path`, or raise `InputError`. No code in the file is executed."""
    if not path.is_file():
        raise InputError(f"There is no model file at {path}.")
    version, members = read_archive(path)
    try:
        description = _migrate_description(parse_json(members[DESCRIPTION]), version)
        model = decode_model(description, members[ARRAYS], Model)
        model.check()
    except (ValueError, RecursionError) as error:
        cause = "its JSON is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"{path} is not a valid model: {cause}. Retrain the model.") from None
    return model


def _migrate_description(description: Any, version: int) -> Any:
    """Upgrade `description` from `version` to the current format. `decode_model` reports malformed input."""
    if version < 2 and isinstance(description, dict) and isinstance(description.get("inputs"), dict):
        description["inputs"]["only_leftovers"] = False
    if version < 3 and isinstance(description, dict):
        description |= {"adjustment": None, "offset_sd": None, "categories": None, "decontaminate": False}
    return description
