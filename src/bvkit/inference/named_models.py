"""Load a model by name, or from a file or run directory."""

from pathlib import Path

from bvkit.core.errors import InputError, suggest_choice
from bvkit.core.files import expand_path
from bvkit.inference import baselines
from bvkit.inference.valencia import read_valencia_model
from bvkit.io.datasets import get_valencia_centroids_path
from bvkit.model.file import read_model
from bvkit.model.model import Model

BUILTIN, PANEL = "builtin", "panel"
BASELINES = ("lactobacillus", "log-ratio", "molbv", "valencia")
MISSING_CENTROIDS_MESSAGE = (
    "VALENCIA's centroids are not in the cache: download them with `bvkit datasets valencia --download`."
)

SHIPPED_MODEL_PATHS = {name: Path(__file__).with_name(f"{name}.bvm") for name in (BUILTIN, PANEL)}
_RUN_MODEL_FILES = ("model.bvm", "panel.bvm")
_RULE_BUILDERS = {
    "lactobacillus": baselines.build_lactobacillus_model,
    "logratio": baselines.build_log_ratio_model,
    "molbv": baselines.build_molbv_model,
}


def resolve_model_path(source: str | Path | None) -> Path | None:
    """Return the model file for a path, a run directory or a shipped model; None for a baseline."""
    name = _parse_model_name(source)
    if name is not None:
        return SHIPPED_MODEL_PATHS.get(name)
    path = expand_path(source or "")
    if not path.is_dir():
        return path
    paths = [path / name for name in _RUN_MODEL_FILES]
    return next(filter(Path.is_file, paths), paths[0])


def load_model(source: str | Path | None = None) -> Model:
    """Load a model by name, or from a `.bvm` file or a run directory.

    Loading executes no code from the file.

    Parameters
    ----------
    source : str or Path, optional
        A `.bvm` file; a run directory, for its `model.bvm` or else its `panel.bvm`; or one of the names
        `builtin` (the default), `panel`, `lactobacillus`, `log-ratio`, `molbv` and `valencia`. `valencia`
        downloads its centroids if they are not cached.

    Returns
    -------
    Model
        The model, for use with `predict` and `validate`.

    Raises
    ------
    InputError
        If `source` is neither a model name nor an existing file, or if the file is corrupt, was modified,
        or has a newer format version.

    Examples
    --------
    >>> import bvkit
    >>> bvkit.load_model("lactobacillus").name
    'Lactobacillus under 50%'
    """
    path = resolve_model_path(source)
    if path is None:
        name = _parse_model_name(source)
        if name in _RULE_BUILDERS:
            return _RULE_BUILDERS[name]()
        if (model := load_valencia_if_available(download=True)) is None:
            raise InputError(MISSING_CENTROIDS_MESSAGE)
        return model
    if not path.exists() and not path.suffix:
        suggestion = suggest_choice(str(source), (BUILTIN, PANEL, *BASELINES))
        raise InputError(f"`model` must be a file or a model name, got {str(source)!r}. {suggestion}")
    return read_model(path)


def build_rule_baselines() -> list[Model]:
    """Return the baselines that require no data file: all except VALENCIA."""
    return [build_model() for build_model in _RULE_BUILDERS.values()]


def load_valencia_if_available(*, download: bool = False) -> Model | None:
    """Return the VALENCIA model, or None if its centroids are not cached and `download` is False."""
    path = get_valencia_centroids_path(download)
    return None if path is None else read_valencia_model(path)


def _parse_model_name(source: str | Path | None) -> str | None:
    """Return the normalized model name, or None if `source` is a path.

    An existing file takes precedence, as does a run directory called `panel`.
    """
    if source is None:
        return BUILTIN
    name = str(source).lower().replace("-", "").replace("_", "")
    is_run_directory = name == PANEL and any(Path(source, file).is_file() for file in _RUN_MODEL_FILES)
    is_name = name in (*SHIPPED_MODEL_PATHS, *_RULE_BUILDERS, "valencia")
    return name if is_name and not (Path(source).is_file() or is_run_directory) else None
