"""Parse abundance cells: decimal commas, thousands separators, percent signs and non-detects."""

import math
import re
import unicodedata
from collections.abc import Iterable
from numbers import Real
from typing import Literal

type DecimalMark = Literal["point", "comma"]

_NON_DETECT = re.compile(
    r"n\.?d\.?|undetermined|undetect(ed|able)|no[tn][ -]?detect(ed)?|bdl|bl?oq|blq|no (c[tq]|amp\w*)|"
    r"(<|below) ?(l?lo[dq]|m?dl|[0-9][0-9.,e+]*)",
    re.IGNORECASE,
)
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:([.,])[0-9]*)?(?:[eE][+-]?[0-9]+)?")
NUMBER_PREFIX = re.compile(r"\s*([\W\d]|[NnUuBb])")  # The letters are the initials of non-detects.
_MARK_NAMES = {".": "point", ",": "comma"}
_FORMATTED_NUMBERS = {
    mark: re.compile(
        rf"[+-]?((?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '\u2019][0-9]{{3}})+)"
        rf"(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
        r"([eE][+-]?[0-9]+)?(?: ?%)?"
    )
    for mark, decimal, thousands in (("point", ".", ","), ("comma", ",", "."))
}
_MAX_CACHE_SIZE = 1_000_000


def is_non_detect(cell: object) -> bool:
    """Return whether `cell` reports a value below the detection limit: ND, <LOD, Undetermined."""
    return isinstance(cell, str) and bool(_NON_DETECT.fullmatch(cell.strip()))


def _parse_formatted_number(text: str, mark: str) -> float:
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").strip()
    if not (match := _FORMATTED_NUMBERS[mark].fullmatch(text)):
        return math.nan
    digits = re.sub("[^0-9.]" if mark == "point" else "[^0-9,]", "", match[1])
    return float(("-" if text[0] == "-" else "") + digits.replace(",", ".") + (match[2] or ""))


class NumberParser(dict[object, float]):
    """A memoizing map from cell to number, or NaN. With `mark=None`, both decimal marks are accepted."""

    def __init__(self, mark: DecimalMark | None = None) -> None:
        self.marks = ("point", "comma") if mark is None else (mark,)
        self.notations: set[str] = set()
        """Those encountered: decimal "point", decimal "comma", or "other" for any formatted number."""

    def parse_cells(self, cells: Iterable[object]) -> list[float]:
        """Return the number in each of `cells`."""
        return list(map(self.__getitem__, cells))

    def __missing__(self, cell: object) -> float:
        if len(self) > _MAX_CACHE_SIZE:
            self.clear()
        if isinstance(cell, str) and cell.isdigit() and cell.isascii():
            value = float(cell)
        elif isinstance(cell, str):
            value = self._parse_text(cell.strip()) if NUMBER_PREFIX.match(cell) else math.nan
        else:
            value = float(cell) if isinstance(cell, (float, Real)) else math.nan
        self[cell] = value
        return value

    def _parse_text(self, text: str) -> float:
        match = _PLAIN_NUMBER.fullmatch(text)
        if match and (mark := _MARK_NAMES.get(match[1])) in (None, *self.marks):
            self.notations.update([mark] if mark else ())
            return float(text.replace(",", "."))
        value = 0.0 if is_non_detect(text) else math.nan
        for mark in self.marks:
            value = _parse_formatted_number(text, mark) if math.isnan(value) else value
        self.notations.update(() if math.isnan(value) else ["other"])
        return value


def find_decimal_mark_examples(cells: Iterable[str]) -> dict[str, str]:
    """Find the first cell that parses only with a decimal "point", only with a "comma", and with "either"."""
    examples: dict[str, str] = {}
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [
                mark for mark in _FORMATTED_NUMBERS if not math.isnan(_parse_formatted_number(cell, mark))
            ]
            if marks:
                examples.setdefault(marks[0] if len(marks) == 1 else "either", cell.strip())
    return examples
