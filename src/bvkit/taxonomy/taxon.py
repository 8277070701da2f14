"""Identify the taxon of a feature name or lineage, independently of the reference database."""

import re
from dataclasses import dataclass
from functools import lru_cache

from bvkit.taxonomy.catalogue import GENUS, RANKS, SPECIES, Catalogue, get_catalogue, normalize_name
from bvkit.taxonomy.lineage_parser import parse_lineage, split_lineage
from bvkit.taxonomy.name_parser import ParsedName

_RANK_PREFIX = re.compile(r"^\W*(?:D_\d+|[a-z])__")
_UNNAMED_BIFIDOBACTERIUM = re.compile(r"Bifidobacterium sp\d{9}")
"""GTDB placeholder species, which each release adds. In vaginal samples most are Gardnerella."""
_MAX_NAME_LENGTH = 2000
"""Names and lineages are truncated to this many characters. The longest real lineages have about 500."""


@dataclass(frozen=True, slots=True)
class Taxon:
    """A node of the taxonomy, in current nomenclature."""

    ranks: tuple[str, ...]
    """A name for each of `RANKS`; empty where unknown. The species is a binomial."""
    path: tuple[str, ...]
    """The taxon and its ancestors, highest first, including the broad (sensu lato) name of each split taxon:
    `..., Lactobacillus, Lactobacillus jensenii, Lactobacillus mulieris`. Taxa from two databases are matched
    on the common prefix of their paths, and `"Prevotella" in taxon.path` is also true for Hoylesella."""
    detail: str = ""
    """The qualifier below the lowest rank: the `8` of `Lachnospiraceae_8`."""
    recognised: bool = False
    """Whether the backbone contains the taxon or one of its ancestors."""
    renamed: bool = False
    suspected: str = ""
    """The likely but unconfirmed identity in a vaginal sample. It does not affect `ranks` or `path`."""

    @property
    def name(self) -> str:
        """The name at the lowest known rank; empty if there is none."""
        return next((name for name in reversed(self.ranks) if name), "")

    @property
    def rank(self) -> str:
        """The lowest known rank; empty if there is none."""
        return next((RANKS[i] for i in reversed(range(len(RANKS))) if self.ranks[i]), "")

    @property
    def genus(self) -> str:
        return self.ranks[GENUS]

    @property
    def species(self) -> str:
        return self.ranks[SPECIES]

    def contains(self, other: Taxon) -> bool:
        """Whether `other` is this taxon or a descendant, with split taxa taken in their broad sense."""
        return bool(self.path) and self.path[-1] in other.path

    def get_name_at(self, rank: str) -> str:
        """Return the name at `rank`, one of `RANKS`; empty if the taxon is unresolved at that rank."""
        return self.ranks[RANKS.index(rank)]


def parse_taxon(name: str, lineage: str = "") -> Taxon:
    """Parse a feature: a plain name, a lineage, or an ID with its `lineage` from a taxonomy table.

    A recognised `name` takes precedence over `lineage`, unless `lineage` is a descendant of it.
    """
    catalogue = get_catalogue()
    if not lineage:
        return _parse_text(name[:_MAX_NAME_LENGTH], catalogue)
    lineage_taxon = _parse_text(lineage[:_MAX_NAME_LENGTH], catalogue)
    if not _can_be_taxon_name(name, catalogue):
        return lineage_taxon
    name_taxon = _parse_text(name[:_MAX_NAME_LENGTH], catalogue)
    lineage_refines_name = (
        len(lineage_taxon.path) > len(name_taxon.path)
        and name_taxon.name in lineage_taxon.path
        and "/" not in name
    )
    lineage_adds_suspected = (
        lineage_taxon.ranks == name_taxon.ranks and lineage_taxon.suspected and not name_taxon.suspected
    )
    return (
        lineage_taxon
        if lineage_refines_name or lineage_adds_suspected or not name_taxon.recognised
        else name_taxon
    )


def is_taxon_name(text: str) -> bool:
    """Whether `text` is a recognised taxon or starts with a rank prefix such as `g__`."""
    return bool(_RANK_PREFIX.match(text)) or parse_taxon(text).recognised


def _can_be_taxon_name(name: str, catalogue: Catalogue) -> bool:
    """Fast pre-filter: false for feature IDs, hashes and sequences, which then skip the name parser."""
    return not re.fullmatch(r"[A-Za-z]{0,6}[_.]?\d{2,}|[0-9a-f]{32,}|[ACGTN]{40,}", name) or (
        name.lower() in catalogue.renames or name.lower() in catalogue.lineages
    )


@lru_cache(maxsize=1 << 17)
def _parse_text(text: str, catalogue: Catalogue) -> Taxon:
    parsed = parse_lineage(text, catalogue)
    return _build_taxon(parsed, _find_suspected_organism(text, parsed, catalogue), catalogue)


@lru_cache(maxsize=1 << 16)
def _build_taxon(parsed: ParsedName, suspected: str, catalogue: Catalogue) -> Taxon:
    ranks = (*parsed.lineage, *[""] * len(RANKS))[: len(RANKS)]
    return Taxon(
        ranks, _build_path(ranks, catalogue), parsed.detail, parsed.recognised, parsed.renamed, suspected
    )


def _build_path(ranks: tuple[str, ...], catalogue: Catalogue) -> tuple[str, ...]:
    path: list[str] = []
    for rank, name in enumerate(ranks):
        if not name:
            continue
        broad_name = _get_broad_name(name, catalogue) if rank >= GENUS else name
        if rank < SPECIES or broad_name != ranks[GENUS]:  # Gardnerella vaginalis may mean the whole genus
            path += [broad_name, name]
    return tuple(dict.fromkeys(path))


@lru_cache(maxsize=1 << 14)
def _get_broad_name(name: str, catalogue: Catalogue) -> str:
    if name.startswith("["):
        return name
    genus, _, epithets = name.partition(" ")
    members = (normalize_name(f"{genus} {epithet}") for epithet in epithets.split("/"))
    broad_names = {catalogue.splits[member] for member in members if member in catalogue.splits}
    return broad_names.pop() if len(broad_names) == 1 else name


def _find_suspected_organism(text: str, parsed: ParsedName, catalogue: Catalogue) -> str:
    name = parsed.lineage[-1] if parsed.lineage else ""
    if _UNNAMED_BIFIDOBACTERIUM.fullmatch(name):
        return "Gardnerella"
    for detail, ancestor, organism in _index_suspected_organisms(catalogue).get(name, ()):
        if ancestor:
            if any(normalize_name(_RANK_PREFIX.sub("", field)) == ancestor for field in split_lineage(text)):
                return organism
        elif detail == parsed.detail and "stricto" not in text:
            return organism
    return ""


@lru_cache
def _index_suspected_organisms(catalogue: Catalogue) -> dict[str, list[tuple[str, str, str]]]:
    """Map each current name to its (required detail, required ancestor, suspected organism) entries."""
    index: dict[str, list[tuple[str, str, str]]] = {}
    for entry, organism in reversed(catalogue.suspected.items()):
        ancestor, _, name = entry.rpartition(">")
        parsed = parse_lineage(name.strip(), catalogue)
        if parsed.lineage:
            index.setdefault(parsed.lineage[-1], []).append(
                (parsed.detail, normalize_name(ancestor), organism)
            )
    return index
