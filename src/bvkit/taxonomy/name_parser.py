"""Parse a single taxon name, such as `L.iners`, `Prevotella_6` or `Ca_Lachnocurva_vaginae`."""

import re
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from bvkit.taxonomy.catalogue import GENUS, PHYLUM, SPECIES, Catalogue, Lineage, normalize_name, split_words

_PLACEHOLDERS = """uncultured unclassified unidentified unassigned unknown unresolved unmapped uncl other
    others na nan none null sp spp bacterium archaeon organism prokaryote metagenome ambiguous taxa
    multigenera incertae sedis genera genus species family order class phylum cluster group complex gut human
    noname ge fa or cl ph root sensu stricto subsp of"""
_PLACEHOLDER_WORDS = frozenset(_PLACEHOLDERS.split())
_NON_EPITHETS = _PLACEHOLDER_WORDS | {"otu", "asv", "ucg", "cag"}
_IGNORED_PREFIX = re.compile(
    r"(?:(?:candidatus|ca|uncultured|unclassified|unidentified|unknown|others?|un_[a-z])[\W_]+"
    r"|(?:asv|z?otu|sv|seq|denovo)[\W_]?\d+[\W_]+(?-i:[kpcofgs]_+(?=[A-Z]))?"
    r"|(?:x?\d+|x?[0-9a-f]{32}|ra|rel[\W_]?ab[a-z]*|domain|kingdom|phylum|class|order|family|genus|species)"
    r"[\W_]+(?=(?-i:[A-Z][a-z.]|BVAB)))+",
    re.IGNORECASE,
)
_IGNORED_SUFFIX = re.compile(r"[\W_]+(?:ref|meta|ext)_mOTU.*|(?<=\w) \[[a-z][^\]]*\]$", re.DOTALL)
"""A database's own identifier after the name, such as `[ref_mOTU_v3_01039]`."""
_PHAGE_ALTERNATIVE = re.compile(
    r"/(?:pro)?phage(?![a-z])|(?<![a-z])(?:pro)?phage/|(?<=[a-z])\.prophage(?=\.[a-z]{5}|$)"
)
"""SILVA lists a prophage among the species that match a 16S sequence. R writes the slashes as dots."""
_VIRUS = re.compile(r"(?:phage|virus|viridae)(?![a-z])", re.IGNORECASE)
_BVAB = re.compile(
    r"(?<![a-z])(?:bvab|(?:bv|bacterial[\W_]vaginosis)[\W_]+associated[\W_]+bacteri(?:um|a))[\W_]?([123])(?!/?[0-9])",
    re.IGNORECASE,
)
_SILVA_GENUS = re.compile(r"UCG \d+|.+ group")
"""The text after the family in a SILVA genus name such as Lachnospiraceae NK4A136 group."""
_SUBDIVISION = re.compile(r"[A-Z]{1,2}|\d+")
_UNNAMED_SPECIES = re.compile(r"sp\d+|spnov\d*|sgb\d+|genomosp|genomospecies|genogroup|type|bvab\d", re.I)
_LATIN_NAME = re.compile(r"[A-Z][a-z]{2,}")
_JOINED_BINOMIAL = re.compile(r"([A-Z][a-z]+)([A-Z][a-z]{3,})")
_EPITHET = re.compile(r"[A-Za-z]{3,}")
_MAX_LOOKUP_WORDS = 6
"""The maximum number of leading words that are looked up in the catalogue."""


class ParsedName(NamedTuple):
    """The lineage parsed from a name. `recognised` is true if the backbone contains it or an ancestor."""

    lineage: Lineage = ()
    detail: str = ""
    """The qualifier below the lowest rank: the `8` of `Lachnospiraceae_8`."""
    recognised: bool = False
    renamed: bool = False


def is_unnamed_group_code(name: str) -> bool:
    """Whether `name` is a MetaPhlAn or EzBioCloud code for an unnamed group: `GGB123`, `AB123_g`."""
    return bool(re.match(r"[CO]?[FG]GB\d|[A-Z\d]+_[fg]$", name))


def is_placeholder(text: str) -> bool:
    """Whether `text` consists only of placeholder words such as "uncultured" or "sp"."""
    return _PLACEHOLDER_WORDS.issuperset(map(str.lower, split_words(text)))


@lru_cache(maxsize=1 << 16)
def parse_name(text: str, catalogue: Catalogue) -> ParsedName:
    """Parse a name that has no rank separators. Matching is by whole words, never by substrings."""
    text = _PHAGE_ALTERNATIVE.sub("", _IGNORED_SUFFIX.sub("", text.strip(" \t\"'[_")))
    if prefix := _IGNORED_PREFIX.match(text):
        text = text[prefix.end() :]
    words = split_words(text)
    if is_placeholder(text):
        return ParsedName()
    if _VIRUS.search(text):
        return ParsedName(("Viruses", *[""] * GENUS, " ".join(words)), recognised=True)
    if start := _find_lowest_name_index(words, catalogue):
        return parse_name(" ".join(words[start:]), catalogue)
    words = _expand_initial(_split_joined_binomial(words[0], catalogue) + words[1:], catalogue)
    has_slash = "/" in text
    if (
        has_slash
        and normalize_name(text) not in catalogue.renames
        and (ancestor := _find_common_ancestor(text, catalogue))
    ):
        return ancestor
    if alias := _BVAB.search(text):  # Databases prefix BVAB1-3 with varying taxa.
        trailing_words = split_words(text[alias.end() :].partition("/")[0])
        return _parse_synonym(f"bvab{alias[1]}", trailing_words, catalogue)
    family = _look_up_lineage(words[0], catalogue)
    if len(family) == GENUS and _SILVA_GENUS.fullmatch(" ".join(words[1:])):
        return ParsedName((*family, " ".join(words)), "", True)
    for length in range(min(len(words), _MAX_LOOKUP_WORDS), 0, -1):
        candidate, trailing_words = " ".join(words[:length]).lower(), words[length:]
        if candidate in catalogue.renames and not (has_slash and trailing_words):
            return _parse_synonym(candidate, trailing_words, catalogue)
        if candidate in catalogue.lineages:
            return _parse_trailing_words(catalogue.lineages[candidate], trailing_words, has_slash, catalogue)
    if _LATIN_NAME.fullmatch(words[0]) and words[0].lower() not in _PLACEHOLDER_WORDS:
        rank = infer_rank_from_suffix(words[0]) or GENUS
        parsed = _parse_trailing_words((*[""] * rank, words[0]), words[1:], has_slash, catalogue)
        return parsed._replace(recognised=False)
    return ParsedName()


def infer_rank_from_suffix(name: str) -> int | None:
    """Return the rank index implied by the suffix of `name` (-aceae, -ales, -ota), or None."""
    suffix_ranks = {"aceae": GENUS - 1, "ales": GENUS - 2, "ota": 1}
    return next((rank for suffix, rank in suffix_ranks.items() if name.endswith(suffix)), None)


def get_lineage(name: str, catalogue: Catalogue) -> Lineage:
    """Return the lineage of a catalogue name, which is either a backbone taxon or a binomial."""
    if normalize_name(name) in catalogue.lineages:
        return catalogue.lineages[normalize_name(name)]
    genus = name.split()[0]
    genus_lineage = catalogue.lineages.get(normalize_name(genus), ())
    genus_lineage = genus_lineage if len(genus_lineage) == SPECIES else (*[""] * GENUS, genus)
    return genus_lineage if name == genus else (*genus_lineage, name)


def _split_joined_binomial(word: str, catalogue: Catalogue) -> list[str]:
    """Split a binomial without a separator, such as `Liners` or `LactobacillusIners`; else return [word]."""
    if (match := _JOINED_BINOMIAL.fullmatch(word)) and _look_up_lineage(match[1], catalogue):
        return [match[1], match[2]]
    initial, epithet = word[0].lower(), word[1:].lower()
    binomial = f"{catalogue.initials.get(initial, '')} {epithet}".lower()
    is_listed = (
        f"{initial} {epithet}" in catalogue.initials
        or binomial in catalogue.splits
        or binomial in catalogue.renames
    )
    return [initial, epithet] if is_listed else [word]


def _expand_initial(words: list[str], catalogue: Catalogue) -> list[str]:
    """Replace a leading initial with its genus."""
    if len(words) < 2 or len(words[0]) > 1 or not _EPITHET.match(words[1]):
        return words
    genus = catalogue.initials.get(" ".join(words[:2]).lower()) or catalogue.initials.get(words[0].lower())
    return [genus or words[0], *words[1:]]


def _find_lowest_name_index(words: list[str], catalogue: Catalogue) -> int:
    """Return the index of the lowest-ranked backbone name if `words` start at kingdom or phylum, else 0."""
    if not 0 < len(_look_up_lineage(words[0], catalogue)) <= PHYLUM + 1:
        return 0
    depths = [len(_look_up_lineage(word, catalogue)) for word in words]
    return depths.index(max(depths))


@lru_cache(maxsize=1 << 14)
def _look_up_lineage(word: str, catalogue: Catalogue) -> Lineage:
    """Return the backbone lineage of `word` after resolving synonyms; empty if it is not listed."""
    return catalogue.lineages.get(normalize_name(catalogue.renames.get(word.lower(), word)), ())


def _find_common_ancestor(text: str, catalogue: Catalogue) -> ParsedName | None:
    """Return the lowest common ancestor of slash-separated taxa, such as `Dialister/Megasphaera`.

    Return None if a taxon is unrecognised or all belong to one genus.
    """
    alternatives = [parse_name(part, catalogue) for part in text.split("/")]
    if not all(alternative.recognised for alternative in alternatives):
        return None
    ranks = zip(*(alternative.lineage for alternative in alternatives), strict=False)
    common_lineage = tuple(names[0] for names in takewhile(lambda names: len(set(names)) == 1, ranks))
    return (
        ParsedName(common_lineage, f"({text})", bool(common_lineage))
        if len(common_lineage) < SPECIES
        else None
    )


def _parse_synonym(synonym: str, trailing_words: list[str], catalogue: Catalogue) -> ParsedName:
    lineage = get_lineage(catalogue.renames[synonym], catalogue)
    return _parse_trailing_words(lineage, trailing_words, False, catalogue)._replace(renamed=True)


def _parse_trailing_words(
    lineage: Lineage, trailing_words: list[str], has_slash: bool, catalogue: Catalogue
) -> ParsedName:
    """Extend `lineage` with the lower taxon, epithet or detail that `trailing_words` contain."""
    next_lineage = _look_up_lineage(trailing_words[0], catalogue) if trailing_words else ()
    if next_lineage and next_lineage[: len(lineage)] == lineage:  # `Lachnospiraceae Blautia` is the genus.
        return parse_name(" ".join(trailing_words), catalogue)
    if len(lineage) == SPECIES and (epithet := _split_epithet(trailing_words, has_slash)):
        name, trailing_words = f"{lineage[GENUS]} {epithet[0]}", epithet[1]
        if normalize_name(name) in catalogue.renames:
            current_lineage = get_lineage(catalogue.renames[normalize_name(name)], catalogue)
            return ParsedName(current_lineage, _format_detail(trailing_words), True, True)
        if "/" in name and (current_lineage := _rename_alternatives(name, catalogue)):
            return ParsedName(current_lineage, _format_detail(trailing_words), True, True)
        lineage = (*lineage, name)
    return ParsedName(lineage, _format_detail(trailing_words), True)


def _rename_alternatives(name: str, catalogue: Catalogue) -> Lineage:
    """Return the lineage of `Genus a/b` if all its species now belong to one unrelated genus; else ()."""
    genus, _, epithets = name.partition(" ")
    keys = [normalize_name(f"{genus} {epithet}") for epithet in epithets.split("/")]
    binomials = [catalogue.renames.get(key, genus).partition(" ") for key in keys]
    new_genus = binomials[0][0]
    is_related = genus in (new_genus, catalogue.splits.get(normalize_name(new_genus)))
    if is_related or any(other_genus != new_genus for other_genus, _, _ in binomials):
        return ()
    new_epithets = "/".join(dict.fromkeys(epithet for _, _, epithet in binomials))
    return get_lineage(f"{new_genus} {new_epithets}".strip(), catalogue)


def _split_epithet(trailing_words: list[str], has_slash: bool) -> tuple[str, list[str]] | None:
    """Split the words after a genus into (species epithet, remaining words); None without an epithet."""
    start = 0
    while start < len(trailing_words) and (
        _SUBDIVISION.fullmatch(trailing_words[start]) or trailing_words[start] in ("sensu", "stricto")
    ):
        start += 1
    trailing_words = trailing_words[start:]
    if not trailing_words:
        return None
    first_word = trailing_words[0].lower()
    if first_word == "sp" and not is_placeholder(" ".join(trailing_words)):
        return " ".join(["sp.", *trailing_words[1:]]), []
    if _UNNAMED_SPECIES.fullmatch(first_word):
        is_numbered = first_word[-1].isdigit()
        return (trailing_words[0], trailing_words[1:]) if is_numbered else (" ".join(trailing_words), [])
    if not _is_epithet(trailing_words[0]):
        return None
    # R and some classifiers write slashes as dots or underscores, and repeat the genus or its initial.
    other_epithets = [word for word in trailing_words[1:] if word.islower() and _is_epithet(word)]
    if other_epithets and (
        has_slash or not {"subsp", "str", "strain", "oral", "bv", "serovar"} & set(trailing_words)
    ):
        return "/".join(dict.fromkeys([first_word, *other_epithets])), []
    return first_word, trailing_words[1:]


def _is_epithet(word: str) -> bool:
    return bool(_EPITHET.fullmatch(word)) and word.lower() not in _NON_EPITHETS


def _format_detail(trailing_words: list[str]) -> str:
    return "" if not trailing_words or is_placeholder(" ".join(trailing_words)) else " ".join(trailing_words)
