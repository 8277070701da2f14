"""Infer the outcome's name from a label column's header and values."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from bvkit.cohort.cells import normalize_value, split_header_words, to_alphanumeric
from bvkit.cohort.label_terms import (
    is_inverted_header,
    parse_boolean,
    parse_category,
    parse_comparison,
    parse_diagnosis,
)
from bvkit.cohort.labels import MERGED_LABEL_PREFIX
from bvkit.core.outcome import BV, normalize_outcome
from bvkit.core.settings.input import InputOptions

_BV_TERM = re.compile(
    r"nugent|amsel|vaginos|\b(is|has|no|non|not|clin|mol|[asn])?bv(pos|neg|stat|score|cat|diag|dx|\b)"
    r"|\b(nug|nugscore|ns|ison)\b|\bgram ?(stain|score)"
)
"""Matches words, joined by spaces, that name BV or a method of diagnosing it; not HBV or BVAB1."""
_DERIVED_OUTCOME = re.compile(
    r"\b(recur|relaps|histor|hx\b|prior\b|previous|past\b|ever\b|cure|clear|persist|respon|symptoms?\b)"
)
"""Matches words that make a BV header another outcome, as in bv_recurrence."""
_GENERIC_WORDS = frozenset(
    split_header_words(
        "label labels class classes classification outcome target response truth true ground gold standard "
        "reference status state group groups category categories cat type code coded binary flag result "
        "results value var variable column col score scores grade scale index total sum mean average avg "
        "median final consensus diagnosis diagnosed diagnostic dx diag condition disease diseased phenotype "
        "case cases control controls clinical lab test sample patient subject study baseline visit day week "
        "reader read reading rater pos positive neg negative yes no is has of at the and or vs health "
        "healthy normal abnormal sick affected vaginal flora microscopy smear slide stain gram criteria "
        "description "
    )
)
"""Words that name no outcome. A header or value that has no others means BV."""
_HEADER_AFFIXES = re.compile(r"^(is|has) | (status|label|flag|yn)$", re.IGNORECASE)


def infer_outcome(header: str, cells: Sequence[str], options: InputOptions) -> str:
    """Return `options.outcome`, else `BV` unless the header or the positive value names something else."""
    if outcome := normalize_outcome(options.outcome or ""):
        return outcome
    positive, name = options.positive, format_header(header)
    is_bv_header = _has_bv_term(header) and not _DERIVED_OUTCOME.search(_join_words(header))
    is_bv_header = not header.startswith(MERGED_LABEL_PREFIX) and (is_bv_header or _is_generic(header))
    if positive is None:
        has_bv_values = not _has_bv_term(header) and any(map(_is_bv_diagnosis, set(cells)))
        return BV if is_bv_header or has_bv_values else name
    if (comparison := parse_comparison(positive)) and positive not in cells:
        symbol, threshold = comparison
        is_standard = comparison == (">=", 3 if "amsel" in header.lower() else 7)
        return BV if is_bv_header and is_standard else f"{name} {symbol} {threshold:g}"
    if not is_bv_header:
        if _is_bv_diagnosis(positive) and not _has_bv_term(header):
            return BV
        is_implied = parse_boolean(positive) == 1 or to_alphanumeric(positive) == to_alphanumeric(name)
        return name if is_implied else f"{name} = {positive}"
    return _infer_from_positive_value(header, positive)


def format_header(header: str) -> str:
    """Format `header` as an outcome's name: "is_preterm" as "preterm"."""
    if header.startswith(MERGED_LABEL_PREFIX):
        return normalize_outcome(header.removeprefix(MERGED_LABEL_PREFIX)) or BV
    words = " ".join(re.sub(r"_|\.(?!\d)", " ", header).split())
    return normalize_outcome(_HEADER_AFFIXES.sub("", words))


def _infer_from_positive_value(header: str, positive: str) -> str:
    """Name the outcome of a column whose header is generic or names BV."""
    words = set(split_header_words(header))
    if (
        parse_boolean(positive) == 1
        and is_inverted_header(header)
        and not words & {"case", "pos", "positive"}
    ):
        # Under "healthy", "yes" is the opposite of BV, whereas 1 may be a code for either class.
        return BV if normalize_value(positive) == "1" else format_header(header)
    if parse_diagnosis(positive, true_means_bv=False) == 0:
        return positive
    is_bv_value = _has_bv_term(positive) or _is_generic(positive) or parse_category(positive) is not None
    return BV if is_bv_value or _has_bv_term(header) else normalize_outcome(positive)


def _join_words(text: str) -> str:
    return " ".join(split_header_words(text))


def _has_bv_term(text: str) -> bool:
    words = split_header_words(text)
    is_misspelled = any(get_close_matches(word, ["nugent"], cutoff=0.83) for word in words if word[0] == "n")
    return is_misspelled or any(
        _BV_TERM.search(form) for form in (" ".join(words), text.lower().replace("_", " "))
    )


def _is_generic(text: str) -> bool:
    return all(
        word in _GENERIC_WORDS or word.isdigit() or len(word) == 1 for word in split_header_words(text)
    )


def _is_bv_diagnosis(value: str) -> bool:
    return parse_diagnosis(value, true_means_bv=False) is not None and _has_bv_term(value)
