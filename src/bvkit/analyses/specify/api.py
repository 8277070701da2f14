"""The public function `specify`."""

from pathlib import Path
from typing import Unpack

from bvkit.analyses.model_argument import ModelSource, list_model_files, resolve_model
from bvkit.analyses.specify.document import build_specification, format_specification
from bvkit.analyses.specify.keywords import SpecifyKeywords
from bvkit.analyses.specify.settings import SpecifySettings
from bvkit.core.files import expand_path
from bvkit.core.settings.base import build_settings
from bvkit.core.settings.signature import expand_signature
from bvkit.inference.named_models import PANEL
from bvkit.storage.outputs import resolve_output_file, write_files


@expand_signature(SpecifySettings)
def specify(
    model: ModelSource = PANEL,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    **keywords: Unpack[SpecifyKeywords],
) -> str:
    """Write a panel's formula, threshold, worked example and confirmation study for use without bvkit.

    Parameters
    ----------
    model
        A panel as a `Model`, a `.bvm` file or a run directory. By default, the ready panel.
    output
        The Markdown file to write. By default nothing is written.
    overwrite
        Replace a different file at `output`.
    **keywords
        The options of `bvkit specify --help`, with `_` for `-`.

    Returns
    -------
    str
        The specification, as Markdown.

    Raises
    ------
    InputError
        If `model` is not a panel, a setting is invalid, or `output` exists.

    Examples
    --------
    >>> import bvkit
    >>> bvkit.specify().splitlines()[0]
    '# Assay specification: panel'
    """
    settings = build_settings(SpecifySettings, keywords)
    if isinstance(model, str | Path) and (run_panel := expand_path(model) / "panel.bvm").is_file():
        model = run_panel
    panel = resolve_model(model)
    text = format_specification(panel, build_specification(panel, settings))
    if output is not None:
        path = resolve_output_file(output, list_model_files(model), (".md", ".txt"))
        write_files({path: lambda destination: destination.write_bytes(text.encode())}, overwrite)
    return text
