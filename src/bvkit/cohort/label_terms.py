"""The vocabulary of label cells: missing values, Nugent categories, diagnoses and comparisons."""

import math
import re

from bvkit.cohort.cells import (
    fold_text,
    is_missing,
    normalize_value,
    parse_number,
    split_header_words,
    to_alphanumeric,
)

LOW, INTERMEDIATE, HIGH = range(3)
_POSITIVE_TERMS = {
    "bv",
    "bvpos",
    "bvpositive",
    "clinbv",
    "bacterialvaginosis",
    "vaginosis",
    "consistentwithbv",
}
_NEGATIVE_TERMS = {
    "nobv",
    "nonbv",
    "notbv",
    "bvneg",
    "bvnegative",
    "healthy",
    "normal",
    "notconsistentwithbv",
}
_TRUE_TERMS = {"1", "yes", "y", "true", "t", "pos", "positive", "present"}
_FALSE_TERMS = {"0", "no", "n", "false", "f", "neg", "negative", "absent"}
_SIGNED_TERMS = {"bv+": 1, "bv +": 1, "bv-": 0, "bv -": 0, "bv\u2212": 0}
_CATEGORY_BY_TERM = {"low": LOW, "high": HIGH} | dict.fromkeys(
    ("intermediate", "intermediatebv", "int", "medium", "mid", "indeterminateforbv"), INTERMEDIATE
)
_CATEGORY_BY_RANGE = {(0, 3): LOW, (1, 3): LOW, (4, 6): INTERMEDIATE, (7, 10): HIGH}
_RANGE = re.compile(r"(?<![\d.-])(\d{1,2}) ?(?:[-\u2013\u2014_]|to) ?(\d{1,2})(?![\d.-])")
# Excel converts the categories 4-6 and 7-10 into dates.
_EXCEL_DATE_PATTERNS = {
    INTERMEDIATE: re.compile(r"0?4-jun|0?6-apr|\d{4}-(04-06|06-04)( 00:00:00)?"),
    HIGH: re.compile(r"0?7-oct|10-jul|\d{4}-(07-10|10-07)( 00:00:00)?"),
}
_UNSCORED = re.compile(
    r"(no|not|missing|without)(nugent|amsel|gram)?"
    r"(scored?|slide|smear|stain(ed)?|data|result|sample|swab|value|read|tested|assessed|evaluated|graded|"
    r"measured|performed|taken|known)|noscore\w*|nonugent|noamsel|"
    r"un(scored|readable|scorable|available)|(slide|smear)(missing|lost|broken|unreadable)|"
    r"(inadequate|insufficient)(slide|smear|sample|material)?|qns|pending"
)
# Under these headers, "yes" may mean no BV.
_INVERTED_HEADER_WORDS = {"healthy", "health", "normal", "control", "optimal", "eubiosis", "lactobacillus"}
_INVERTED_HEADER_WORDS |= {"cured", "no", "non", "not", "neg", "negative", "free"}
_COMPARISON = re.compile(r"([<>]=?) ?(.+)")


def is_missing_label(cell: str) -> bool:
    return is_missing(cell) or bool(_UNSCORED.fullmatch(to_alphanumeric(cell)))


def get_score_category(score: float) -> int:
    return int(score >= 4) + int(score >= 7)


def parse_range(value: str) -> tuple[int, int] | None:
    """Return the limits of a range in `value`, such as "low (0-3)"; None if it has none."""
    match = _RANGE.search(fold_text(value))
    return (int(match[1]), int(match[2])) if match else None


def parse_category(value: str) -> int | None:
    text = fold_text(value)
    for category, pattern in _EXCEL_DATE_PATTERNS.items():
        if pattern.fullmatch(text):
            return category
    if limits := parse_range(value):
        return _CATEGORY_BY_RANGE.get(limits)
    return _CATEGORY_BY_TERM.get(to_alphanumeric(value))


def parse_diagnosis(value: str, true_means_bv: bool) -> int | None:
    """Return 1 for BV, 0 for no BV, or None if `value` is ambiguous."""
    key = normalize_value(value)
    if key in _SIGNED_TERMS:
        return _SIGNED_TERMS[key]
    if match := _RANGE.fullmatch(key):
        return {(0, 6): 0, (7, 10): 1}.get((int(match[1]), int(match[2])))
    if to_alphanumeric(key) in _POSITIVE_TERMS | _NEGATIVE_TERMS and "?" not in key:
        return int(to_alphanumeric(key) in _POSITIVE_TERMS)
    return parse_boolean(value) if true_means_bv else None


def parse_boolean(value: str) -> int | None:
    """Return 1 for a term such as "yes", 0 for one such as "no", and None for any other."""
    key = normalize_value(value)
    return int(key in _TRUE_TERMS) if key in _TRUE_TERMS | _FALSE_TERMS else None


def is_inverted_header(header: str) -> bool:
    """Whether "yes" under `header` may mean that a condition is absent."""
    return bool(_INVERTED_HEADER_WORDS & set(split_header_words(header)))


def parse_comparison(text: str) -> tuple[str, float] | None:
    """Parse text such as ">=7" into its operator and threshold; None for any other text."""
    match = _COMPARISON.fullmatch(text.strip().replace("\u2265", ">=").replace("\u2264", "<="))
    if match is None or math.isnan(threshold := parse_number(match[2])):
        return None
    return match[1], threshold
