"""Classify row and column headers by name alone. `*_HEADER` patterns match `to_alphanumeric(header)`."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from bvkit.cohort.cells import split_header_words, to_alphanumeric, to_templates
from bvkit.taxonomy.taxon import is_taxon_name

type Role = Literal["taxon", "metadata", "unknown"]
type HeaderUnit = Literal["ct", "log10-copies", "log", "copies", "percent"]

SAMPLE_ID_HEADER = re.compile(
    r"(x|seq|library)?(sample|specimen|swab)s?(id|ids|name|names|no|nr|number|code|identifier)?|"
    r"id|index|run|runid|runaccession|rownames|row|rn|x|unnamed0|"
)
SUBJECT_HEADER = re.compile(
    r"(host|study)?(subject|subj|woman|women|patient|participant|individual|person|donor|volunteer)"
    r"(id|no|nr|num|number|code|name)?[a-h]?|(p|s|pt|pat|host)id"
)
FEATURE_ID_HEADER = re.compile(
    r"x?(z?otu|asv|sv|feature|taxon|taxa|clade|organism|target|observation)s?(id|ids|name|names|number)?|"
    r"name|sequence|assay"
)
LINEAGE_HEADER = re.compile(
    r"(consensus|full)?(taxonomy|lineage|classification|taxon)(string|path|name)?|cladename"
)
RANK_PREFIXES = {
    "domain": "d",
    "superkingdom": "d",
    "kingdom": "k",
    "phylum": "p",
    "class": "c",
    "order": "o",
}
RANK_PREFIXES |= {"family": "f", "genus": "g", "species": "s"}
RANK_HEADER = re.compile(r"(tax|taxonomy|taxonomic|taxon)?(rank|lvl|level)")
SUMMARY_HEADER = re.compile(
    r"(grand|row|col|column)?(totals?|sums?|mean|average|median|sd|stdev|min|max)(of)?"
    r"(reads|counts?|abundance|frequency|samples)?"
)
ANNOTATION_HEADER = re.compile(
    r"(ncbi|clade)?tax(onomy|on)?id|confidence|size|(seq|sequence)?length|prevalence|rankid|daughterlevels|"
    r"(percent|pct)?identity|evalue|bitscore|additionalspecies|q2types|units?"
)
READ_COUNT_HEADER = re.compile(
    r"(total|n|num|no)(number)?(of)?(reads?|seqs|sequences)(counts?)?[a-h]?|(numberof)?reads|readcounts?|totalcounts?|"
    r"(library|lib)size|(read|seq|sequencing)?depth"
)

_FEATURE_NAME = re.compile(
    r"(?i:z?otu|asv|sv|denovo|sgb|vsg)[ _.-]?\d.*|(?:CAG|UBA|UCG|RUG|GGB)-?\d+|"
    r"X?[0-9a-f]{32,40}|[ACGTN]{40,}|"
    r".*(?:^|[;|. ])(?:[a-z]|D_\d+)__.*",
    re.DOTALL,
)
_LATIN_TAXON_NAME = re.compile(
    r"\[?[A-Z][a-z]{2,}(?:coccus|bacter|bacterium|bacteria|bacillus|ella|monas|aceae|ales|plasma|myces|spira|vibrio|"
    r"oides|virus|phaga|philus|archaeota)(?![a-z])"
)
_LATIN_WORD = re.compile(
    r"[A-Z][a-z]{4,}(?:a|us|um|is|ix|ex|as|ae|ales|[fg]er|"
    r"actor|pes|genes|etes|cutes|ans|io(?<!ratio)|illi)(?![a-z])"
)
_MEDICAL_TERM = re.compile(
    r".*(?:itis|[oa]sis|emia|uria|algia|rrho?ea|reunia|plasia|psia|oma|gravida|para|partum)|"
    r"Pruritus|Coitus|Abortus|Cervix|Vagina|Placenta|Erythema|Asthma|Malaria|Syphilis|Analysis|Criteria|"
    r"Inoculum|Maximum|Minimum|Stratum|Quantum|Calcium|Stigma|Trauma|Marijuana|Cannabis|Speculum|Replica"
)
_BINOMIAL_NAME = re.compile(r"[A-Z][a-z]{3,}(?:us|a|um|is|es|as)[ _.][a-z]{3,}(?:us|a|um|is|ii|ae|ans|ens)")
_TAXON_WORDS = frozenset(
    [
        "taxon",
        "otu",
        "asv",
        "sp",
        "spp",
        "bacterium",
        "unclassified",
        "unassigned",
        "uncultured",
        "unidentified",
        "unresolved",
        "incertae",
        "sedis",
        "candidatus",
        "phage",
        "bvab",
    ]
)
_TAXON_ONLY_WORDS = {"bacterium", "uncultured", "candidatus"}
_REMAINDER_HEADERS = {
    "other",
    "others",
    "othertaxa",
    "otherbacteria",
    "othergenera",
    "otherspecies",
    "unknown",
    "rest",
    "unmapped",
    "multigenera",
    "unnamedfeature",
}
# These headers name a clinical test result as often as a taxon.
_TESTED_PATHOGENS = {"chlamydia", "trichomonas", "candida"}
# These words mark a header as metadata even if it names a taxon: "Lactobacillus score".
_TAXON_ATTRIBUTE_WORDS = frozenset(
    [
        "score",
        "morphotype",
        "morphotypes",
        "dominant",
        "dominated",
        "dominance",
        "status",
        "positive",
        "pos",
        "result",
        "test",
        "culture",
        "ratio",
        "grade",
        "infection",
        "present",
        "presence",
        "detected",
        "total",
        "sum",
        "diversity",
        "richness",
        "nugent",
        "amsel",
    ]
)
_METADATA_WORDS = _TAXON_ATTRIBUTE_WORDS | frozenset(
    [
        "ph",
        "age",
        "bmi",
        "weight",
        "height",
        "parity",
        "gravida",
        "gravidity",
        "gestation",
        "gestational",
        "depth",
        "shannon",
        "simpson",
        "chao",
        "evenness",
        "pielou",
        "observed",
        "coverage",
        "cst",
        "subcst",
        "vagitype",
        "year",
        "years",
        "month",
        "months",
        "week",
        "weeks",
        "day",
        "days",
        "date",
        "time",
        "timepoint",
        "visit",
        "id",
        "subject",
        "patient",
        "participant",
        "woman",
        "race",
        "ethnicity",
        "ethnic",
        "population",
        "study",
        "cohort",
        "site",
        "batch",
        "plate",
        "bv",
        "label",
        "diagnosis",
        "outcome",
        "clue",
        "whiff",
        "odor",
        "odour",
        "discharge",
        "menses",
        "hiv",
        "hpv",
        "smoker",
        "smoking",
        "pregnant",
        "pregnancy",
        "partners",
        "concentration",
        "conc",
        "latitude",
        "longitude",
        "sim",
        "similarity",
        "index",
        "category",
        *("leukocytes", "leucocytes", "neutrophils", "wbc", "pmn", "pmns", "epithelial", "cells"),
        *("il", "tnf", "ifn", "crp", "cytokine", "lactate", "estradiol", "progesterone"),
        *("pc", "pcoa", "nmds", "umap", "axis"),
    ]
)
_METADATA_HEADERS = {
    "group",
    "class",
    "type",
    "sex",
    "run",
    "lane",
    "y",
    "n",
    "case",
    "para",
    "target",
    "numotus",
    "root",
}
_METADATA_STEMS = re.compile(
    r"nugent|amsel|ethnic|shannon|^(subject|patient|sample)id|^(vag|vaginal)?ph[a-h]?$|^16s"
)
_FEATURE_ATTRIBUTE_WORDS = frozenset(
    {"score", "identity", "pident", "similarity", "confidence", "bootstrap", "probability"}
    | {"length", "evalue", "bitscore", "coverage", "qcovs", "mismatch", "mismatches", "taxid", "accession"}
    | {"pvalue", "qvalue", "ncbi", "ident", "padj", "fdr"}
)
_SUMMARY_NAME = re.compile(
    r"\W*(grand |sub-?|column |col |row )?(totals?|sum(?= )|mean|average|median|std\.? ?dev|prevalence)"
    r"([ _.:(].*(?<!\d)|\W*)|\D* (sub)?total|sum|root|% of total",
    re.IGNORECASE,
)
_UNIT_KEYWORDS: dict[HeaderUnit, str] = {
    "ct": r"c[tq\u0442]|cycle threshold",
    "log": r"log2|ln|clr",
    "log10-copies": r"log(?:10)?",
    "copies": r"(?:q|dd)?pcr|copies|cfu|load",
    "percent": r"%|pct|percent(?:age)?",
}
_UNIT_PATTERNS = {
    unit: re.compile(rf"(?<![a-z0-9])(?:{keywords})(?![a-z0-9]|[ _-]?\d)", re.IGNORECASE)
    for unit, keywords in _UNIT_KEYWORDS.items()
}
_UNIT_STEMS = (
    "ct",
    "cq",
    "c\u0442",
    "cycle",
    "log",
    "ln",
    "clr",
    "pcr",
    "copies",
    "cfu",
    "load",
    "%",
    "percent",
)
_UNIT_STEM = re.compile("|".join(_UNIT_STEMS), re.IGNORECASE)
_UNIT_TEXT = re.compile(
    rf"(?<![a-z0-9])(?:{'|'.join(_UNIT_KEYWORDS.values())}|values?|mean|"
    r"(?:per[ _.]|(?<=/))(?:swab|[mu\u00b5]l|g))"
    r"(?![a-z0-9])",
    re.IGNORECASE,
)
_RANK_WORD = re.compile(r"(?i:phylum|class|order|family|genus|species)[ _.:-]+(?=[A-Z])")


def classify_header(name: str) -> Role:
    """Return whether `name` denotes a taxon, a known metadata field, or neither."""
    role = _classify_plain_header(name)
    if role != "taxon" and (match := _RANK_WORD.match(name)) and is_latin_name(name[match.end() :]):
        return "taxon"
    if role == "unknown" and get_header_unit(name) and (plain_name := strip_header_unit(name)):
        return _classify_plain_header(plain_name)
    return role


def detect_feature_ids(names: Sequence[str]) -> np.ndarray:
    """Mask the `names` that `classify_header` takes for taxa by their form alone, such as ASV12."""
    templates = to_templates(names)
    matches = set(filter(_FEATURE_NAME.fullmatch, set(templates)))
    return np.fromiter(map(matches.__contains__, templates), bool)


def _classify_plain_header(name: str) -> Role:
    if _FEATURE_NAME.fullmatch(name):
        return "taxon"
    words, key = set(split_header_words(name)), to_alphanumeric(name)
    is_lineage = name.count(";") + name.count("|") > 1 and name[0].isalpha()
    if words & _TAXON_ATTRIBUTE_WORDS and not is_lineage:
        return "metadata"
    if key in _TESTED_PATHOGENS:
        return "unknown"
    if _LATIN_TAXON_NAME.match(name) or key in _REMAINDER_HEADERS or is_taxon_name(name):
        return "taxon"
    if words & _METADATA_WORDS or key in _METADATA_HEADERS or _METADATA_STEMS.search(key):
        return "unknown" if words & _TAXON_ONLY_WORDS else "metadata"
    if (
        READ_COUNT_HEADER.fullmatch(key)
        or SUMMARY_HEADER.fullmatch(key)
        or (key and SAMPLE_ID_HEADER.fullmatch(key))
    ):
        return "metadata"
    return "taxon" if words & _TAXON_WORDS or _BINOMIAL_NAME.fullmatch(name) or is_lineage else "unknown"


def are_taxon_names(names: Sequence[str]) -> bool:
    """Return whether most of the first distinct `names` denote taxa."""
    roles = [classify_header(name) for name in list(dict.fromkeys(names))[:20] if name]
    return 2 * roles.count("taxon") > len(roles)


def is_latin_name(name: str) -> bool:
    """Return whether `name` starts with a word that is formed like a genus, or has one such as bacterium."""
    if not _TAXON_ONLY_WORDS.isdisjoint(split_header_words(name)):
        return True
    match = _LATIN_WORD.match(name)
    return match is not None and not _MEDICAL_TERM.fullmatch(match[0])


def is_summary_name(name: str) -> bool:
    """Return whether `name` denotes a total or another statistic of the rows or columns beside it."""
    return len(name) <= 60 and bool(_SUMMARY_NAME.fullmatch(name))


def is_feature_attribute_name(name: str) -> bool:
    """Return whether `name` denotes a number that describes each feature, such as a classifier's score."""
    words = {*split_header_words(name), to_alphanumeric(name)}
    return not re.search(r"\d", name) and not _FEATURE_ATTRIBUTE_WORDS.isdisjoint(words)


def get_header_unit(name: str) -> HeaderUnit | None:
    """Return the unit that `name` states, as "Gardnerella Ct" and "Gardnerella (%)" do."""
    if not _UNIT_STEM.search(name):
        return None
    return next((unit for unit, pattern in _UNIT_PATTERNS.items() if pattern.search(name[:100])), None)


def find_header_units(names: Sequence[str]) -> dict[int, HeaderUnit]:
    """Return the unit of each of `names` that states one, by index."""
    short_names = [name.lower() if len(name) < 100 else "" for name in names]
    stems = list(filter("\n".join(short_names).__contains__, _UNIT_STEMS))
    indices = {index for stem in stems for index, name in enumerate(short_names) if stem in name}
    return {index: unit for index in sorted(indices) if (unit := get_header_unit(names[index]))}


def strip_header_unit(name: str) -> str:
    """Remove the unit from `name`: "Gardnerella (log10 copies/mL)" becomes "Gardnerella"."""
    return re.sub(r"[(\[][\W_]*[)\]]", "", _UNIT_TEXT.sub("", name)).strip(" _.,:/-")
