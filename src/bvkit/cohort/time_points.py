"""Parse a cohort's time column: numbers, dates or ordered visits."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bvkit.cohort.cells import (
    fold_text,
    normalize_value,
    parse_number,
    parse_numbers,
    split_header_words,
    to_cell_texts,
)
from bvkit.cohort.cohort import Cohort
from bvkit.core.errors import InputError, format_names

_DAYS_PER_UNIT = {"hour": 1 / 24, "day": 1, "week": 7, "month": 365.25 / 12, "year": 365.25}
_UNIT_BY_WORD = {
    **{unit + plural: unit for unit in _DAYS_PER_UNIT for plural in ("", "s")},
    "h": "hour",
    "hr": "hour",
    "d": "day",
    "w": "week",
    "wk": "week",
    "m": "month",
    "mo": "month",
    "v": "visit",
    "visit": "visit",
}
_NUMBER_WITH_WORDS = re.compile(r"((?:[^\W\d_]|[ _.])*)(-?\d+(?:[.,]\d+)?)((?:[^\W\d_]|[ _.])*)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_BASELINE_NAMES = ("baseline", "bl", "enrolment", "enrollment")
_VISIT_SEQUENCES = (
    ("screening", "baseline", "follow-up"),
    ("pre", "during", "post"),
    ("pre-treatment", "treatment", "post-treatment"),
    ("before", "during", "after"),
)
_SPREADSHEET_DATE_RANGE = (20_000, 80_000)  # Serial numbers of the years 1954 to 2119.
_CLOCK_TIME = r"[ T](\d{1,2}:\d\d)(:\d\d(?:\.\d+)?)?$"
_DATE_LIKE = re.compile(r"\d+[./-]\d+[./-]\d+|\d+\W(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I)
_UNAMBIGUOUS_DATE_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %b %y", "%d %B %Y", "%d%b%Y", "%b %d %Y", "%B %d %Y")
_DATE_FORMATS_BY_ORDER = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}


@dataclass(frozen=True, eq=False)
class TimePoints:
    """The time of each sample."""

    column: str
    kind: Literal["number", "date", "visit"]
    values: np.ndarray
    """NaN where missing. For dates, days since the subject's first sample; for visits, the visit's index."""
    unit: str = ""
    """The singular name of the unit of `values`; empty if unknown."""
    visit_names: tuple[str, ...] = ()
    """The visits in order, if `kind` is "visit"."""

    def format_time(self, value: float) -> str:
        """Format one of `values` for an axis or a list."""
        return self.visit_names[int(value)] if self.visit_names else f"{round(value, 2):.10g}"

    def format_duration(self, duration: float) -> str:
        """Format a difference of `values` with its unit."""
        return f"{round(duration, 2):.10g} {self.unit or 'time unit'}{'s' * bool(duration != 1)}"


def parse_time_points(
    cohort: Cohort, visit_order: Sequence[str] = (), date_order: str | None = None
) -> TimePoints | None:
    """Return the cohort's times, or None without a time column. Raise `InputError` if they are ambiguous."""
    column = cohort.named_columns.get("time")
    if column is None:
        return None
    texts = pd.Series(
        to_cell_texts(cohort.metadata[column]), index=list(cohort.table.sample_ids), dtype=object
    )
    cells = _TimeCells(texts[texts != ""].drop_duplicates(), f"Time column {column!r} of {cohort.name}")
    if cells.texts.empty:
        raise InputError(f"{cells.source} is empty. Change `time`.")

    def expand(values: Iterable[float]) -> np.ndarray:
        return texts.map(dict(zip(cells.texts, values, strict=True))).to_numpy(dtype=float)

    if not visit_order and (days := _parse_dates(cells, column, date_order)) is not None:
        dates = pd.Series(expand(days))
        origin = dates.min() if cohort.subject is None else dates.groupby(cohort.subject).transform("min")
        times = TimePoints(column, "date", (dates - origin).round(6).to_numpy(), "day")
    elif not visit_order and (parsed := _parse_numbers(cells)):
        header_units = {_UNIT_BY_WORD.get(word) for word in split_header_words(column) if len(word) > 2} - {
            None
        }
        header_unit = str(header_units.pop()) if len(header_units) == 1 else ""
        times = TimePoints(column, "number", expand(parsed[0]), parsed[1] or header_unit)
    else:
        indices, names = _order_visits(cells, visit_order)
        times = TimePoints(column, "visit", expand(indices), "visit", names)
    if cohort.subject is not None:
        _raise_if_repeated(texts, times.values, cohort.subject, cells.source)
    return times


@dataclass(frozen=True, eq=False)
class _TimeCells:
    """The distinct non-empty cells of a time column, indexed by the first sample that has each."""

    texts: pd.Series
    source: str

    def format_rows(self, mask: np.ndarray) -> str:
        rows = self.texts[mask]
        listed = ", ".join(
            f"{format_names([text])} in sample {sample_id!r}" for sample_id, text in rows.head(5).items()
        )
        return listed + (f" and {len(rows) - 5:,} more" if len(rows) > 5 else "")


def _parse_dates(cells: _TimeCells, column: str, date_order: str | None) -> np.ndarray | None:
    """Return days since a fixed date, or None if the cells are not dates."""
    numbers, (first, last) = parse_numbers(cells.texts), _SPREADSHEET_DATE_RANGE
    if "date" in split_header_words(column) and ((numbers > first) & (numbers < last)).all():
        return numbers
    texts = cells.texts.astype(str)
    candidates = []
    if texts.str.match(r"\d{4}-\d\d-\d\d").all():
        candidates = [pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)]
    elif not texts.str.fullmatch(r"[+-]?\d{0,7}([.,]\d*)?").all():
        clock = texts.str.extract(_CLOCK_TIME)
        offsets = pd.to_timedelta(clock[0].fillna("0:00") + clock[1].fillna(":00"))
        fields = texts.str.replace(_CLOCK_TIME, "", regex=True).str.replace(r"[\s.,/-]+", " ", regex=True)
        candidates = [
            pd.to_datetime(fields, format=pattern, errors="coerce", utc=True) + offsets
            for pattern in _list_date_formats(texts, date_order)
        ]
    complete = [dates for dates in candidates if dates.notna().all()]
    if not complete:
        if not any(map(_DATE_LIKE.match, texts)):
            return None
        best = max(candidates, key=lambda dates: dates.count())
        raise InputError(
            f"{cells.source} has values that are not dates in the format of its other values: "
            f"{cells.format_rows(best.isna().to_numpy())}. Write every date as YYYY-MM-DD."
        )
    if (is_ambiguous := np.any([dates != complete[0] for dates in complete], axis=0)).any():
        raise InputError(
            f"{cells.source} has dates whose day and month could be swapped: "
            f"{cells.format_rows(is_ambiguous)}. "
            "Write them as YYYY-MM-DD, or pass `date_order='day-first'` or `date_order='month-first'`."
        )
    return ((complete[0] - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()


def _list_date_formats(texts: pd.Series, date_order: str | None) -> list[str]:
    """List the `strptime` formats that `texts` could have, with spaces for separators."""
    orders = [date_order] if date_order else _DATE_FORMATS_BY_ORDER
    formats = [
        *_UNAMBIGUOUS_DATE_FORMATS,
        *(each for order in orders for each in _DATE_FORMATS_BY_ORDER[order]),
    ]
    if texts.str.fullmatch(r"(19|20)\d{6}").all():
        formats.append("%Y%m%d")
    if not date_order and texts.str.match(r"\d\d-\d\d-\d\d\b").all():
        formats.append("%y %m %d")
    return formats


def _parse_numbers(cells: _TimeCells) -> tuple[np.ndarray, str] | None:
    """Parse numbers such as 7, D7, "week 2" or "baseline", with their unit; None if they have no order."""
    texts = [fold_text(text) for text in cells.texts]
    has_comma = np.array(["," in text for text in texts])
    if has_comma.any() and all(_THOUSANDS.fullmatch(text) for text in texts if "," in text):
        raise InputError(
            f"{cells.source} has commas that could mark decimals or thousands: "
            f"{cells.format_rows(has_comma)}. "
            "Remove them, or use a decimal point."
        )
    numbers, units = np.zeros(len(texts)), {}
    for index, text in enumerate(texts):
        if not np.isnan(number := parse_number(text)):
            numbers[index], units[index] = number, ""
        elif match := _NUMBER_WITH_WORDS.fullmatch(text):
            word = (match[1] + match[3]).strip(" _.")
            numbers[index], units[index] = parse_number(match[2]), _UNIT_BY_WORD.get(word, word)
        elif text not in _BASELINE_NAMES:
            return None
    is_numbered = np.isin(np.arange(len(texts)), list(units))
    is_hyphenated = np.array([bool(re.search(r"[^\W\d_]-\d", text)) for text in texts])
    if is_hyphenated.any() and (is_hyphenated == is_numbered).all():
        numbers = np.abs(numbers)  # In day-0, day-7 and day-30 the hyphen is a separator.
    if not units or (not is_numbered.all() and numbers[is_numbered].min() < 0):
        return None
    distinct_units = {unit for index, unit in units.items() if numbers[index] or unit}
    if len(distinct_units) <= 1:
        unit = next(iter(distinct_units), "")
        return numbers, unit if unit in _UNIT_BY_WORD else ""
    if not distinct_units <= _DAYS_PER_UNIT.keys():
        return None
    return numbers * [_DAYS_PER_UNIT.get(units.get(index, ""), 0) for index in range(len(texts))], "day"


def _order_visits(cells: _TimeCells, visit_order: Sequence[str]) -> tuple[list[int], tuple[str, ...]]:
    """Return each cell's visit index, and the names of the visits in order."""

    def get_key(name: str) -> str:
        return re.sub(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])", "", normalize_value(name))

    keys = [get_key(text) for text in cells.texts]
    if visit_order:
        names = tuple(name.strip() for name in visit_order)
        if len(names) == 1 and get_key(names[0]) not in keys:
            names = tuple(name.strip() for name in names[0].split(","))
    else:
        sequence = next((names for names in _VISIT_SEQUENCES if set(keys) <= set(map(get_key, names))), None)
        if sequence is None:
            has_no_digit = ~cells.texts.str.contains(r"\d").to_numpy(dtype=bool)
            rows = cells.format_rows(has_no_digit | ~has_no_digit.any())
            raise InputError(
                f"{cells.source} has visits with no evident order: {rows}. Use numbers or "
                "dates, or list the visits from first to last in `visit_order`."
            )
        names = tuple(name for name in sequence if get_key(name) in keys)
    index_by_key = {get_key(name): index for index, name in enumerate(names)}
    if len(index_by_key) < len(names):
        raise InputError(f"`visit_order` lists a visit more than once: {format_names(names, 12)}.")
    if (is_unlisted := ~np.isin(keys, list(index_by_key))).any():
        raise InputError(
            f"{cells.source} has visits that `visit_order` omits: {cells.format_rows(is_unlisted)}."
        )
    return [index_by_key[key] for key in keys], names


def _raise_if_repeated(texts: pd.Series, times: np.ndarray, subject_ids: np.ndarray, source: str) -> None:
    samples = pd.DataFrame({"subject": subject_ids, "time": times, "text": texts}).dropna(subset="time")
    repeats = samples[samples.duplicated(["subject", "time"], keep=False)].groupby(["subject", "time"])
    if not repeats.ngroups:
        return
    examples = [
        f"{format_names(rows.index)} (subject {subject!r} at {rows['text'].iloc[0]!r})"
        for _, ((subject, _), rows) in zip(range(3), repeats, strict=False)
    ]
    remainder = f"; and {repeats.ngroups - 3:,} more" if repeats.ngroups > 3 else ""
    raise InputError(
        f"{source} gives several samples of one subject the same time: {'; '.join(examples)}{remainder}. "
        "Correct the times, or keep one sample per subject and time, for example with `where`."
    )
