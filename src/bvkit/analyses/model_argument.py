"""Resolve the `model` argument of the public functions that apply a model."""

from pathlib import Path
from typing import NamedTuple

from bvkit.core.errors import InputError
from bvkit.core.files import compute_checksum
from bvkit.inference.named_models import load_model, resolve_model_path
from bvkit.model.model import Model


class LoadedModel(NamedTuple):
    """A model and the source that it was loaded from, for a caller that has already loaded it."""

    model: Model
    source: str | Path | None


ModelSource = Model | LoadedModel | str | Path | None


def resolve_model(source: ModelSource) -> Model:
    """Return `source` if it is a model, and load it otherwise."""
    if not isinstance(source, ModelSource):
        raise InputError(
            f"`model` is a {type(source).__name__}. Pass a path, a model's name or a Model, such as one of "
            "a result's models."
        )
    if isinstance(source, LoadedModel):
        return source.model
    return source if isinstance(source, Model) else load_model(source)


def list_model_files(source: ModelSource) -> list[Path]:
    """Return the file that `source` refers to, if any."""
    if isinstance(source, LoadedModel):
        source = source.source
    path = None if isinstance(source, Model) else resolve_model_path(source)
    return [] if path is None else [path]


def compute_model_checksums(source: ModelSource, model: Model) -> dict[str, str]:
    """Identify `model` in a run's manifest: by its file, or by its content if it has none."""
    import joblib

    checksums = {str(path): compute_checksum(path) for path in list_model_files(source)}
    return checksums or {model.name: joblib.hash(model)}
