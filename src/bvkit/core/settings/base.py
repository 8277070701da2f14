"""Base settings classes, and their construction from keyword arguments or other settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from numbers import Real
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le

from bvkit.core.errors import InputError, suggest_choice
from bvkit.core.settings.input import InputOptions

Effort = Literal["quick", "standard", "full"]
Rank = Literal["species", "genus", "family", "order", "class", "phylum"]
Transform = Literal["shares", "log", "clr"]
Paper = Literal["beck2015", "perez2020", "celeste2026"]
Count = Annotated[int, Ge(1)]
Fraction = Annotated[float, Ge(0), Le(1)]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Base of all settings. Each field is a keyword argument, a flag and a TOML key."""

    def __post_init__(self) -> None:
        """Validate combinations of fields. Overrides call `super()`, so that settings can be combined."""

    def resolve_defaults(self) -> dict[str, Any]:
        """Return the value in use for each field whose None means a default. Overrides extend `super()`."""
        return {}


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    """The seed, the amount of work and where it runs."""

    seed: Annotated[int, Ge(0)] = 0
    """Seed from which every random draw derives."""
    jobs: Count | None = None
    """Number of cores; all by default. Results do not depend on it."""
    effort: Effort = "standard"
    """Preset for the numbers of folds, repeats and tuning trials."""
    scheduler: str | None = None
    """Address of a Dask scheduler to run on."""

    def select_by_effort[Value](self, quick: Value, standard: Value, full: Value) -> Value:
        """Return the argument that corresponds to `effort`."""
        return {"quick": quick, "standard": standard, "full": full}[self.effort]


@dataclass(frozen=True, kw_only=True)
class FitSettings(RunSettings):
    """Preprocessing of abundances into predictors."""

    rank: Rank | None = None
    """Sum features to this taxonomic rank. By default they stay as in the file."""
    min_prevalence: Fraction = 0.0
    """Keep taxa that are present in at least this fraction of a split's training samples."""
    transform: Transform = "shares"
    """Use relative abundances (shares), their logarithms (log) or centred log-ratios (clr)."""


_COMMA_SEPARATED_FIELDS = ("models", "selectors", "rankings")
"""Unlike taxon and column names, their values never contain a comma."""


def build_settings[SettingsType](
    settings_type: type[SettingsType], keywords: Mapping[str, Any]
) -> SettingsType:
    """Validate `keywords` and return them as a `settings_type`."""
    if not keywords:
        return settings_type()  # Avoids importing pydantic, which is slow.
    from pydantic import ValidationError

    field_types = {field.name: field.type for field in fields(settings_type)}  # type: ignore[arg-type]
    values = dict(keywords)
    for name, value in keywords.items():
        if name not in field_types and hasattr(InputOptions, name):
            raise InputError(f"`{name}` is an input option. Pass it to bvkit.read or bvkit.from_frames.")
        if name not in field_types:
            raise InputError(f"Unknown setting {name!r}. {suggest_choice(name, field_types)}")
        if isinstance(value, str) and field_types[name] in (tuple[str, ...], tuple[str, ...] | None):
            values[name] = value = (value,)
        if isinstance(value, Real) and field_types[name] == tuple[float, ...]:
            values[name] = (value,)
        if name in _COMMA_SEPARATED_FIELDS and isinstance(value, list | tuple):
            values[name] = tuple(word.strip() for text in value for word in str(text).split(","))
    try:
        return _build_validator(settings_type)(values)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            raise cause from None
        raise InputError(f"`{first['loc'][0]}` cannot be {first['input']!r}. {first['msg']}.") from None


@cache
def _build_validator(settings_type: Any) -> Callable[[Mapping[str, Any]], Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(settings_type).validate_python


def project_settings[SettingsType](
    settings_type: type[SettingsType], settings: object, **overrides: Any
) -> SettingsType:
    """Create a `settings_type` from the fields that it shares with `settings`, then `overrides`."""
    names = [field.name for field in fields(settings_type)]  # type: ignore[arg-type]
    shared = {name: getattr(settings, name) for name in names if hasattr(settings, name)}
    return settings_type(**shared | overrides)
