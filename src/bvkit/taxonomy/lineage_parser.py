"""Parse a lineage in the format of Greengenes, SILVA, GTDB, NCBI, RDP or MetaPhlAn."""

import re
from functools import lru_cache

from bvkit.taxonomy.catalogue import (
    FAMILY,
    GENUS,
    KINGDOM,
    RANKS,
    SPECIES,
    Catalogue,
    normalize_name,
    split_words,
)
from bvkit.taxonomy.name_parser import ParsedName, infer_rank_from_suffix, is_placeholder, parse_name

METAPHLAN_UNCLASSIFIED = ("UNCLASSIFIED", "UNKNOWN")
"""The feature names of MetaPhlAn 4 and 3 for reads absent from their database, such as host reads."""
_VIRGO_MULTI_GENUS = "MultiGenera"
"""VIRGO2's feature for genes shared by several genera. Its reads originate from the sample's named taxa."""

_PREFIX = r"(?:D_\d{1,2}__|(?:sk|[dkpcofgst])(?:__|:))"
_SEPARATOR = re.compile(rf"[;|]|[.,/ ]\s?(?={_PREFIX})|(?<=[^\W_])_(?=[pcofgst]__)")
_FIELD = re.compile(rf"({_PREFIX}|[dkpcofgs]_(?=[A-Z]))?(.*?)(?:\s?\([\d.]+%?\))?", re.DOTALL)
_RANK_BY_PREFIX = {"d": 0, "sk": 0} | {rank[0]: index for index, rank in enumerate(RANKS)}
_STRAIN = len(RANKS)
_GTDB_SUFFIX = re.compile(r"(?:_[A-Z]{1,2})?(?:_\d{4,})?$")
_CONFIDENCE = re.compile(r"[01](?:[.,]\d+)?")
"""A field that nf-core/ampliseq appends to each lineage."""
_UNNAMED = re.compile("uncultured|unidentified|unclassified|metagenome", re.IGNORECASE)
_ORGANELLE = re.compile(r"(?<![a-z/])(?:mitochondria|chloroplast)(?![a-z])", re.IGNORECASE)
"""Organelles, which 16S databases classify as bacteria. Excludes RDP's phylum Cyanobacteria/Chloroplast."""
_NO_KINGDOM = re.compile(r"\W*(?:[dk]__)?(?:unassigned|unclassified|unknown|no blast hit)", re.IGNORECASE)
_POLYPHYLETIC_GENERA = frozenset({"Clostridium", "Ruminococcus", "Eubacterium"})
"""Genus names that databases use in several families for unrelated organisms."""


def split_lineage(text: str) -> list[str]:
    """Split a lineage into its fields, highest rank first."""
    return _SEPARATOR.split(text)


def has_no_kingdom(name: str, lineage: str) -> bool:
    """Whether an unidentified feature consists of reads that the classifier assigned to no kingdom.

    False for a plain `Unclassified` in a genus table, which may be bacteria without a genus assignment.
    """
    if name in (*METAPHLAN_UNCLASSIFIED, _VIRGO_MULTI_GENUS):
        return True
    return bool(_NO_KINGDOM.match(lineage or name)) and (bool(lineage) or len(split_lineage(name)) > 1)


def parse_lineage(text: str, catalogue: Catalogue) -> ParsedName:
    """Parse a lineage or a plain name. Ranks above the lowest recognised name come from the backbone."""
    if organelle := _ORGANELLE.search(text):
        return ParsedName(("Eukaryota", *[""] * FAMILY, organelle[0].capitalize()), recognised=True)
    parsed = ParsedName()
    for field_index, field in enumerate(split_lineage(text)):
        parsed = _append_field(parsed, field, field_index, catalogue)
    return parsed


@lru_cache(maxsize=1 << 16)
def _append_field(parent: ParsedName, field: str, field_index: int, catalogue: Catalogue) -> ParsedName:
    """Extend `parent`, the result of the preceding fields, with one more lineage field."""
    rank, name = _split_prefix(field.strip(" \t\r\n\"'"))
    if is_placeholder(name) or _CONFIDENCE.fullmatch(field.strip()) or (rank or 0) >= _STRAIN:
        return parent
    depth = len(parent.lineage)
    if depth > SPECIES:
        return parent
    if depth == SPECIES and rank in (None, SPECIES):
        return _append_species(parent, name, catalogue)
    parsed = parse_name(name, catalogue)
    if parsed.recognised:
        return _append_recognised(parent, parsed, name, rank)
    if rank is None:
        rank = _infer_rank(parent, parsed, name, field_index)
    if rank is None or rank < depth or _UNNAMED.search(name):
        return parent
    if rank == SPECIES:
        if len(parsed.lineage) <= SPECIES:
            return parent
        return ParsedName(
            (*_pad_lineage(parent, GENUS), *parsed.lineage[GENUS:]), parsed.detail, parent.recognised
        )
    if len(parsed.lineage) == rank + 1:
        return ParsedName((*_pad_lineage(parent, rank), parsed.lineage[-1]), parsed.detail, parent.recognised)
    return ParsedName(
        (*_pad_lineage(parent, rank), _GTDB_SUFFIX.sub("", name).strip("[]")), "", parent.recognised
    )


def _split_prefix(field: str) -> tuple[int | None, str]:
    match = _FIELD.fullmatch(field)
    assert match is not None
    prefix, name = match.groups()
    if not prefix:
        return None, name
    if prefix.startswith("D_"):
        return int(prefix.strip("D_")), name
    return _RANK_BY_PREFIX.get(prefix.rstrip("_:"), _STRAIN), name


def _pad_lineage(parent: ParsedName, length: int) -> tuple[str, ...]:
    return (*parent.lineage, *[""] * length)[:length]


def _infer_rank(parent: ParsedName, parsed: ParsedName, name: str, field_index: int) -> int | None:
    """Infer the rank index of an unrecognised name that has no rank prefix; None if it is unranked."""
    depth = len(parent.lineage)
    if field_index == 0 and parsed.detail and not infer_rank_from_suffix(split_words(name)[0]):
        return None  # an ID such as `Feature_12`
    if len(parsed.lineage) > SPECIES and (field_index == 0 or field_index >= GENUS or depth == GENUS):
        return SPECIES
    if depth == GENUS:
        return GENUS
    if suffix_rank := infer_rank_from_suffix(name):
        return suffix_rank
    if field_index == 0:
        return len(parsed.lineage) - 1 if parsed.lineage else None
    # NCBI's clades and RDP's subclasses and suborders correspond to none of `RANKS`.
    is_unranked = name.endswith((" group", "idae", "ineae", "ati"))
    return field_index if depth and field_index <= GENUS and not is_unranked else None


def _append_recognised(parent: ParsedName, parsed: ParsedName, name: str, rank: int | None) -> ParsedName:
    """Extend or replace `parent` with a field whose name is in the backbone."""
    depth, parsed_depth = len(parent.lineage), len(parsed.lineage)
    if parsed_depth == SPECIES and parsed.lineage[GENUS] in _POLYPHYLETIC_GENERA:
        family = parent.lineage[FAMILY] if depth == GENUS else parsed.lineage[FAMILY]
        if name.startswith("[") or family != parsed.lineage[FAMILY]:
            lineage = parent.lineage if depth == GENUS else (*parsed.lineage[:FAMILY], "")
            return ParsedName((*lineage, f"[{parsed.lineage[GENUS]}]"), parsed.detail, True)
    if parsed_depth > depth or (rank is not None and parsed_depth == rank + 1):
        return parsed
    if rank == KINGDOM or parsed.lineage != parent.lineage[:parsed_depth]:
        return parsed if parsed_depth == depth else parent
    if (
        parsed.lineage[-1] == "Actinomycetota"
        and depth == parsed_depth
        and normalize_name(name) == "actinobacteria"
    ):
        # Actinobacteria is both a former name of the phylum and a class within it.
        return ParsedName((*parsed.lineage, "Actinomycetes"), recognised=True, renamed=True)
    # A higher name repeated in a lower field: `Lachnospiraceae_NK4A136_group`, `Clostridiales_unclassified`.
    if parsed_depth == depth == GENUS and parsed.detail and "unclassified" not in parsed.detail.lower():
        is_clade = rank != FAMILY and not parsed.detail.isdigit() and "/" not in parsed.detail
        return ParsedName((*parsed.lineage, " ".join(split_words(name))), "", True) if is_clade else parsed
    return parent


def _append_species(genus: ParsedName, name: str, catalogue: Catalogue) -> ParsedName:
    """Extend `genus` with a species field: an epithet, a binomial or, in SILVA, the submitter's free text."""
    parsed = parse_name(name, catalogue)
    genus_name = genus.lineage[GENUS]
    if len(parsed.lineage) > SPECIES and parsed.recognised:
        genera = (parsed.lineage[GENUS], genus_name.strip("[]"))
        is_same_genus = (
            len({catalogue.splits.get(normalize_name(genus_option), genus_option) for genus_option in genera})
            == 1
        )
        if is_same_genus and genus_name.startswith("["):
            return parsed._replace(lineage=(*genus.lineage, parsed.lineage[SPECIES]))
        is_compatible_synonym = parsed.renamed and (
            not genus.recognised or parsed.lineage[:FAMILY] == genus.lineage[:FAMILY]
        )
        return (
            parsed
            if is_same_genus or is_compatible_synonym or normalize_name(genus_name) not in catalogue.lineages
            else genus
        )
    if parsed.recognised or _UNNAMED.search(name):
        return genus
    genus_words, name_words = split_words(genus_name), split_words(name)
    if name_words[: len(genus_words)] == genus_words:
        name = " ".join(name_words[len(genus_words) :])
    elif not name[0].islower():
        return genus
    if normalize_name(genus_name) in catalogue.lineages and not genus_name.startswith("["):
        return parse_name(f"{genus_name} {name}", catalogue)
    if is_placeholder(name):
        return genus
    return ParsedName((*genus.lineage, f"{genus_name} {name.replace('_', ' ')}"), "", genus.recognised)
