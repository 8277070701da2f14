"""Normalize and parse the text of metadata cells and column headers."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from bvkit.core.errors import InputError, format_names, suggest_choice

_MISSING_MARKERS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "nat", "<na>", "null"}
    | {"#n/a", "#null!", "#value!", "#div/0!", "#ref!"}
    | {".", "-", "--", "\u2013", "\u2014", "?"}
    | {"missing", "unknown", "nd", "n.d.", "not done", "not determined", "not applicable"}
    | {"not available", "not collected", "not provided", "not recorded", "restricted access"}
)
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
_INVISIBLE_CHARACTERS = {0xA0: " ", 0x202F: " ", 0x200B: None, 0xFEFF: None}
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W\d_]+")


def to_text(value: object) -> str:
    """Convert a cell to stripped text. Integer-valued floats drop `.0`; a missing value becomes empty."""
    if isinstance(value, str):
        text = (
            str(value)
            if value.isascii()
            else unicodedata.normalize("NFC", value).translate(_INVISIBLE_CHARACTERS)
        )
        return text.strip()
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return ""
        return str(int(value)) if abs(float(value)) < 1e16 and value % 1 == 0 else str(value)
    text = "" if value is None else str(value)
    return "" if text in ("<NA>", "NaT") else text


def fold_text(text: str) -> str:
    """Case-fold `text`, apply Unicode NFKC normalization and collapse whitespace."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold().split())


def to_alphanumeric(text: str) -> str:
    """Keep only the case-folded letters and digits, so that `Nugent score` equals `nugent_score`."""
    folded = text.lower() if text.isascii() else fold_text(text)
    return folded if folded.isalnum() else _NOT_ALPHANUMERIC.sub("", folded)


def split_header_words(header: str) -> list[str]:
    """Split `header` into lower-case words at punctuation, digits and camel-case boundaries."""
    return [word.lower() for word in _WORD.findall(header.replace("pH", "Ph"))]


def to_templates(texts: Sequence[str]) -> list[str]:
    """Replace each digit of `texts` with 0. Many IDs share a template, which a pattern can match once."""
    templates = "\n".join(texts).translate(_DIGITS_TO_ZERO).split("\n")  # Faster than one call per text.
    return templates if len(templates) == len(texts) else [text.translate(_DIGITS_TO_ZERO) for text in texts]


def is_missing(text: str) -> bool:
    """Whether `text` is empty or a missing-value marker such as "NA" or "not collected"."""
    folded = fold_text(text)
    return folded in _MISSING_MARKERS or folded.startswith("missing:")


def to_cell_texts(values: Iterable[object]) -> list[str]:
    """Apply `to_text` to each of `values`, replacing missing-value markers with empty strings."""
    texts = list(map(to_text, values))
    templates = to_templates(texts)
    suspects = set(filter(is_missing, set(templates)))
    return [
        "" if template in suspects and is_missing(text) else text
        for text, template in zip(texts, templates, strict=True)
    ]


def parse_number(text: str) -> float:
    """Parse a finite number with a decimal point or comma; return NaN for any other text."""
    text = text.strip() if text.isascii() else fold_text(text).replace("\u2212", "-")
    value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return value if math.isfinite(value) else math.nan


def parse_numbers(texts: Iterable[str]) -> np.ndarray:
    """Apply `parse_number` to each of `texts`."""
    texts = list(texts)
    value_by_text = {text: parse_number(text) for text in set(texts)}
    return np.array([value_by_text[text] for text in texts], dtype=float)


def normalize_value(text: str) -> str:
    """Return a comparison key that is equal for equivalent cells: `BV` and `bv`, or `1` and `1.0`."""
    value = parse_number(text)
    return fold_text(text).removesuffix(".") if math.isnan(value) else to_text(value)


def match_columns(name: str, columns: Sequence[str]) -> list[str]:
    """Match `name` exactly, else ignoring case and punctuation, else also ignoring a footnote letter."""
    key = to_alphanumeric(name)
    if name in columns or not key:
        return [column for column in columns if column == name]
    keys = [(column, to_alphanumeric(column)) for column in columns]
    return [column for column, column_key in keys if column_key == key] or [
        column
        for column, column_key in keys
        if len(key) > 3
        and column_key[:-1] == key
        and column_key[-1] in "abcdefgh"
        and not column[-1].isupper()
    ]


def find_column(name: str, columns: Sequence[str], parameter: str, source: str) -> str:
    """Return the unique column that matches `name`; raise `InputError` if none or several do.

    `parameter` is inserted verbatim into the message, so it includes its backticks.
    """
    matches = match_columns(name, columns)
    if len(matches) > 1:
        raise InputError(
            f"{parameter} {name!r} matches several columns of {source}: {format_names(matches)}. Rename one."
        )
    if not matches:
        remedy = suggest_choice(name, columns) if columns else "Pass a metadata file as `metadata`."
        raise InputError(f"{source} has no column {name!r} for {parameter}. {remedy}")
    return matches[0]
