"""The catalogue of taxon names, loaded from `data/` and from the optional `BVKIT_TAXA` file."""

import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from bvkit.core.errors import InputError

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
KINGDOM, PHYLUM, CLASS, ORDER, FAMILY, GENUS, SPECIES = range(len(RANKS))
NOT_BACTERIA = ("Eukaryota", "Viruses")
EXTENSION_VARIABLE = "BVKIT_TAXA"

Lineage = tuple[str, ...]
"""One name per rank from the kingdom down; an unknown rank is an empty string."""

_DATA_DIRECTORY = Path(__file__).parent / "data"
_WORD = re.compile(r"[^\W_]+")


def split_words(text: str) -> list[str]:
    """Split `text` into alphanumeric words, dropping punctuation and underscores."""
    words = text.split()  # Faster than the pattern, if there is no punctuation.
    return words if "".join(words).isalnum() else _WORD.findall(text)


def normalize_name(text: str) -> str:
    """Return the lookup key of a taxon name: its words in lower case, separated by single spaces."""
    return " ".join(split_words(text)).lower()


@dataclass(eq=False)
class Catalogue:
    """Lookup tables of taxon names, keyed by `normalize_name` unless stated otherwise."""

    lineages: dict[str, Lineage] = field(default_factory=dict)
    renames: dict[str, str] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    """The broad (sensu lato) name of each taxon that was split from it. A broad name maps to itself."""
    suspected: dict[str, str] = field(default_factory=dict)
    """The suspected organism, keyed by the verbatim entry: `name` or `ancestor > name`."""
    initials: dict[str, str] = field(default_factory=dict)

    def add_file(self, path: Path) -> None:
        """Load the TOML file at `path`. Its entries override existing ones."""
        for section, entries in tomllib.loads(path.read_text(encoding="utf-8-sig")).items():
            if section in ("renames", "splits", "suspected", "initials"):
                self._add_names(section, entries)
            elif section[:1].isupper():
                self.lineages.update(
                    (normalize_name(lineage[-1]), lineage) for lineage in _iter_lineages((section,), entries)
                )
            else:
                raise ValueError(
                    f"section [{section}] must be renames, splits, suspected, initials or a kingdom"
                )

    def _add_names(self, section: str, entries: Any) -> None:
        if not isinstance(entries, dict):
            raise ValueError(f"{section} must be a TOML table, [{section}]")
        lookup = getattr(self, section)
        target_keys = set(map(normalize_name, lookup.values()))
        for name, synonyms in entries.items():
            if not isinstance(synonyms, list) or not all(
                isinstance(entry, str) and normalize_name(entry) for entry in [name, *synonyms]
            ):
                raise ValueError(f"{name!r} under [{section}] must be a list of quoted, non-empty names")
            lookup.update(
                (synonym if section == "suspected" else normalize_name(synonym), name.strip())
                for synonym in synonyms
            )
            if section == "splits":
                lookup.setdefault(normalize_name(name), name.strip())
            elif section == "renames":
                # The latest entry defines the current name, so redirect the synonyms of superseded names.
                target_keys.add(normalize_name(name))
                if superseded := target_keys.intersection(map(normalize_name, synonyms)):
                    lookup.update(
                        {
                            old: name.strip()
                            for old, new in lookup.items()
                            if normalize_name(new) in superseded
                        }
                    )
                lookup.pop(normalize_name(name), None)


def _iter_lineages(lineage: Lineage, children: Any) -> Iterator[Lineage]:
    """Yield `lineage` and the lineage of each of its descendants in a nested backbone table."""
    yield lineage
    if isinstance(children, str) and len(lineage) == GENUS:
        yield from ((*lineage, genus) for genus in children.split())
    elif isinstance(children, dict) and len(lineage) < GENUS:
        for name, descendants in children.items():
            yield from _iter_lineages((*lineage, name), descendants)
    else:
        raise ValueError(
            f'{lineage[-1]!r} must follow the layout [kingdom.phylum.class.order] family = "genera"'
        )


def get_extension_path() -> Path | None:
    """Return the path in `BVKIT_TAXA`, or None if the variable is unset or empty."""
    value = os.environ.get(EXTENSION_VARIABLE)
    return Path(value) if value else None


def get_catalogue() -> Catalogue:
    """Return the cached catalogue of packaged names, extended by the `BVKIT_TAXA` file."""
    return _load_catalogue(os.environ.get(EXTENSION_VARIABLE, ""))


@cache
def _load_catalogue(extension_path: str) -> Catalogue:
    catalogue = Catalogue()
    catalogue.add_file(_DATA_DIRECTORY / "backbone.toml")
    catalogue.add_file(_DATA_DIRECTORY / "names.toml")
    if extension_path:
        try:
            catalogue.add_file(Path(extension_path))
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot load {extension_path}, the taxon name file set by {EXTENSION_VARIABLE}: {error}. "
                f"Use the format of the files in {_DATA_DIRECTORY}, or unset the variable."
            ) from error
    return catalogue
