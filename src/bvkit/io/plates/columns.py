"""Recognise the columns, well types and special targets of qPCR exports by their names."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Literal

from bvkit.cohort.cells import split_header_words, to_alphanumeric

type WellRole = Literal["sample", "standard", "negative", "other"]

_FIELD_HEADERS = {
    # Each field's patterns, in order of preference, match `to_alphanumeric(header)`.
    "sample": (r"(sample|specimen|swab)(name|id)?", r"name|id"),
    "target": (
        r"(target|detector|gene|assay)(name|id)?|primers?(set)?",
        r"taxon|organism|bacteri(a|um)|species",
    ),
    "dye": (r"fluor|dye|reporter",),
    "well": (r"well(position|id)?|pos|position",),
    "role": (r"task|content|(sample|well)?type|role",),
    "replicate": (r"(tech|technical)?rep(licate)?(id|no|number)?",),
    "plate": (r"plate(id|name|no|number|barcode)?",),
    "quantity": (
        r"standard",
        r"quantity|qty|startingquantity(sq)?|sq|(standard|given|known)(copies|conc\w*)",
    ),
    "concentration": (r"conc(entration)?",),
    "slope": (r"slope",),
    "intercept": (r"y?intercept",),
    "omit": (r"omit(ted)?|excluded?",),
    "include": (r"included?",),
    "status": (r"ampstatus|call",),
}
_CT = "(c[tqp\u0442]|crt)(values?)?"
_CT_HEADERS = (rf"{_CT}(rep(licate)?)?\d?", rf"{_CT}(mean|avg)|(mean|avg|average){_CT}")
_KNOWN_HEADER = re.compile("|".join(chain(*_FIELD_HEADERS.values(), _CT_HEADERS)))
_MAX_HEADER_LENGTH = 200
_ROLE_PATTERNS: dict[WellRole, re.Pattern[str]] = {
    "negative": re.compile(
        r"(ntc|notemplate(control)?|neg(ative)?(ctrl|control)|(nucleasefree|pcr)?water(control|blank)?|"
        r"d{0,2}h2o|(extraction|reagent)?blank)(plate|rep)?\d*"
    ),
    "standard": re.compile(r"(std|standard)(curve)?[\de]*"),
    "other": re.compile(r"(pos(itive)?(ctrl|control)|ptc|nrt|nonreversetranscriptioncontrol|calibrator)\d*"),
}
_TOTAL_TARGET = re.compile(
    r"(total|all|pan|universal|broadrange|br)?(16s(r[dr]na)?(genes?)?|(eu)?bacteria|bacterial(load|16s|dna)?)"
    r"(total|universal|16s|load)?|total(load)?|universal"
)
_CONTROL_TARGET = re.compile(
    r"human\w*|host\w*|rnasep|rpp30|(beta|b)?(globin|actin)|actb|gapdh|alb(umin)?|18s\w*|i[ap]?c|"
    r"(internal|extraction|inhibition|amplification)(positive)?control|spike\w*|xeno\w*|phhv"
)
_SAMPLE_KEY_WORDS = frozenset(
    {"visit", "day", "week", "timepoint", "subject", "patient", "participant", "site"}
)


def find_fields(header: Sequence[str]) -> dict[str, int]:
    """Return the column index of each well attribute that `header` has."""
    keys = _select_known_keys(header)
    matches = {field: _match_keys(patterns, keys) for field, patterns in _FIELD_HEADERS.items()}
    return {field: indices[0] for field, indices in matches.items() if indices}


def find_ct_columns(header: Sequence[str]) -> list[int]:
    """Return the indices of the Ct column, of one column per replicate, or else of their mean."""
    return _match_keys(_CT_HEADERS, _select_known_keys(header))


def _select_known_keys(header: Sequence[str]) -> dict[int, str]:
    """Return the alphanumeric form of each header that matches any pattern, by column index."""
    keys = map(to_alphanumeric, header[:_MAX_HEADER_LENGTH])
    return {index: key for index, key in enumerate(keys) if _KNOWN_HEADER.fullmatch(key)}


def _match_keys(patterns: Sequence[str], keys: dict[int, str]) -> list[int]:
    matches = ([index for index, key in keys.items() if re.fullmatch(pattern, key)] for pattern in patterns)
    return next(filter(None, matches), [])


def is_results_header(header: Sequence[str]) -> bool:
    """Return whether `header` is that of an instrument's results: a well, a sample and a Ct value."""
    return bool(find_ct_columns(header)) and find_fields(header).keys() >= {"well", "sample"}


def parse_well_role(text: str) -> WellRole:
    """Return the role that a task, a content type or a sample name denotes."""
    key = to_alphanumeric(text)
    if "ntc" in split_header_words(text):
        return "negative"
    return next((role for role, pattern in _ROLE_PATTERNS.items() if pattern.fullmatch(key)), "sample")


def is_total_target(name: str) -> bool:
    """Return whether `name` is a broad-range target, which measures the total bacterial load."""
    return bool(_TOTAL_TARGET.fullmatch(to_alphanumeric(name)))


def is_control_target(name: str) -> bool:
    """Return whether `name` is a human or spiked-in control target."""
    return bool(_CONTROL_TARGET.fullmatch(to_alphanumeric(name)))


def is_sample_key_header(name: str) -> bool:
    """Return whether the column `name` can distinguish samples that have one name, as a visit does."""
    return not _SAMPLE_KEY_WORDS.isdisjoint(split_header_words(name))
