"""Find the sample, feature and value columns of a long table from its structure, under any headers.

A table is long if its feature names repeat beside a key that also repeats, and each pair occurs once.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
import pandas as pd

from bvkit.cohort.cells import (
    is_missing,
    match_columns,
    normalize_value,
    parse_numbers,
    split_header_words,
    to_alphanumeric,
)
from bvkit.core.errors import InputError, format_names
from bvkit.io.grid import EncodedColumn, Grid, clean_cells
from bvkit.io.layout import headers
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.orientation import MIN_TAXON_FRACTION, compute_taxon_fraction
from bvkit.io.number_parser import NumberParser
from bvkit.io.qpcr import LOGARITHMIC_UNITS
from bvkit.io.taxonomy import extract_lineages

_MAX_COLUMNS = 500
_SAMPLED_ROW_COUNT = 30
_MAX_KEY_CANDIDATES = 10
_MAX_KEY_SIZE = 3
_MAX_FLAGS_PER_ROW = 50  # Beyond this, a hash table counts pairs faster than an array of flags.
_MIN_REPEATS = 1.5  # Rows per feature.
_VALUE_WORDS = re.compile(
    r"abundances?|abund|counts?|reads|value|copies|quantity|percent(age)?|pct|proportion|fraction|freq(uency)?"
)


@dataclass(frozen=True, eq=False)
class Key:
    """A partition of the rows by the text of one or more columns."""

    columns: tuple[int, ...]
    codes: np.ndarray
    """One per row, numbered in order of first appearance."""
    names: list[str]
    """The text of each code."""

    @classmethod
    def from_cells(cls, columns: tuple[int, ...], cells: Sequence[str]) -> Key:
        """Partition the rows by `cells`."""
        codes, names = pd.factorize(np.array(cells, dtype=object))
        return cls(columns, codes, names.tolist())

    @classmethod
    def from_encoded_column(cls, index: int, column: EncodedColumn) -> Key:
        """Partition the rows by the trimmed text of `column`, which is at `index` in its grid."""
        return cls.from_cells((index,), clean_cells(column.cells)).take_rows(column.codes)

    @property
    def first_rows(self) -> np.ndarray:
        """The first row of each code."""
        return np.searchsorted(np.maximum.accumulate(self.codes), np.arange(len(self.names)))

    def take_rows(self, rows: np.ndarray) -> Key:
        """Return the partition of `rows`."""
        codes, old_codes = pd.factorize(self.codes[rows])
        return Key(self.columns, codes, [self.names[code] for code in old_codes.tolist()])

    def get_texts(self, rows: np.ndarray) -> list[str]:
        """Return the text of each of `rows`."""
        return [self.names[code] for code in self.codes[rows].tolist()]

    def encode_pairs(self, other: Key) -> np.ndarray:
        """Return one code per row for the combination of both keys."""
        return self.codes * len(other.names) + other.codes

    def count_pairs(self, other: Key) -> int:
        """Count the distinct combinations of both keys."""
        pairs = self.encode_pairs(other)
        if (size := len(self.names) * len(other.names)) > _MAX_FLAGS_PER_ROW * pairs.size:
            return pd.unique(pairs).size
        is_present = np.zeros(size, dtype=bool)
        is_present[pairs] = True
        return int(np.count_nonzero(is_present))

    def determines(self, other: Key) -> bool:
        """Return whether `other` is constant within each code."""
        return len(other.names) <= len(self.names) == self.count_pairs(other)


@dataclass(frozen=True, eq=False)
class LongLayout:
    """The roles of a long table's columns. Any other column is metadata or an annotation."""

    samples: Key
    features: Key
    value_column: int


def find_long_layout(grid: Grid, hints: Hints) -> LongLayout | None:
    """Return the layout of `grid` if it is long, or None. Raise InputError if it is long but ambiguous."""
    if not 3 <= len(grid.header) < _MAX_COLUMNS or not grid.row_count:
        return None
    return _LongLayoutSearch(grid, hints).find_layout()


class _LongLayoutSearch:
    """The evidence about each column. Only the columns that may be keys are read in full."""

    def __init__(self, grid: Grid, hints: Hints) -> None:
        self.grid, self.hints, self._keys = grid, hints, dict[int, Key]()
        self.header_keys = [to_alphanumeric(name) for name in grid.header]
        rows = np.unique(np.linspace(0, grid.row_count - 1, _SAMPLED_ROW_COUNT).astype(int)).tolist()
        sampled_rows = [clean_cells(grid.get_row(row)) for row in rows]
        self._sampled_columns = list(zip(*sampled_rows, strict=True))
        parser = NumberParser()
        non_numbers = {cell for cell in set().union(*sampled_rows) if math.isnan(parser[cell])}
        words = {cell for cell in non_numbers if not is_missing(cell)}
        self.text_columns, self.numeric_columns = list[int](), list[int]()
        for index, cells in enumerate(map(set, self._sampled_columns)):
            is_text = not words.isdisjoint(cells) and len(cells & words) > len(cells - non_numbers)
            (self.text_columns if is_text else self.numeric_columns).append(index)
        self.sample_columns = self._find_declared_sample_columns()

    def get_key(self, column: int) -> Key:
        if column not in self._keys:
            self._keys[column] = Key.from_encoded_column(column, self.grid.encode_columns([column])[0])
        return self._keys[column]

    def find_layout(self) -> LongLayout | None:
        if not self.numeric_columns or self._has_taxon_headers():
            return None
        feature_keys = self._find_feature_keys()
        if not feature_keys:
            return self._find_unnamed_layout()
        has_repeats = self.grid.row_count >= _MIN_REPEATS * len(feature_keys[0].names)
        # Without repeats or a sample column, several numeric columns are the samples of a wide table.
        is_declared = bool(self.sample_columns)
        if not (has_repeats or is_declared or len(self._select_measurements(feature_keys[0])) == 1):
            return None
        for features in feature_keys:
            if samples := self._find_sample_key(features, 1):
                return self._build_layout(samples, features)
        for size in range(2, _MAX_KEY_SIZE + 1) if has_repeats else ():
            if samples := self._find_sample_key(feature_keys[0], size):
                return self._build_layout(samples, feature_keys[0])
        return self._find_layout_with_duplicates(feature_keys[0]) if has_repeats or is_declared else None

    def _find_declared_sample_columns(self) -> list[int]:
        header, requested = self.grid.header, self.hints.options.id_column
        if requested and (matches := match_columns(requested, header)):
            return [header.index(matches[0])]
        return [
            index
            for index, key in enumerate(self.header_keys)
            if headers.SAMPLE_ID_HEADER.fullmatch(key) and re.search("sample|specimen|swab", key)
        ]

    def _has_taxon_headers(self) -> bool:
        """Return whether the numeric columns are taxa, so that a column of taxon names is metadata."""
        names = [self.grid.header[index] for index in self.numeric_columns]
        if self.sample_columns and any(_VALUE_WORDS.fullmatch(name.lower()) for name in names):
            return all(
                len(self.get_key(index).names) == self.grid.row_count > 1 for index in self.sample_columns
            )
        plain_names = [name for name in names[-40:] if headers.get_header_unit(name) is None] or names[-40:]
        return sum(self.hints.classify_name(name) == "taxon" for name in plain_names) > 1

    def _describes_features(self, column: int) -> bool:
        key = self.header_keys[column]
        patterns = (headers.LINEAGE_HEADER, headers.RANK_HEADER, headers.ANNOTATION_HEADER)
        return key in headers.RANK_PREFIXES or any(pattern.fullmatch(key) for pattern in patterns)

    def _compute_taxon_fraction(self, column: int) -> float:
        return compute_taxon_fraction(list(dict.fromkeys(self._sampled_columns[column])), self.hints)

    def _find_feature_keys(self) -> list[Key]:
        """Return the partitions that may identify the features, most likely first."""
        ranks = [index for index in self.text_columns if self.header_keys[index] in headers.RANK_PREFIXES]
        others = [index for index in self.text_columns if index not in (*ranks, *self.sample_columns)]
        fractions = {index: self._compute_taxon_fraction(index) for index in others}
        by_content = [index for index in others if fractions[index] >= MIN_TAXON_FRACTION]
        by_header = [
            index
            for index, key in enumerate(self.header_keys)
            if (headers.FEATURE_ID_HEADER.fullmatch(key) or headers.LINEAGE_HEADER.fullmatch(key))
            and index not in (*by_content, *self.sample_columns)
        ]
        by_content.sort(key=lambda index: (self._describes_features(index), -fractions[index]))
        named = [*map(self.get_key, by_content), *([self._combine_ranks(ranks)] if ranks else [])]
        declared = list(map(self.get_key, by_header))
        if not named:
            return sorted(declared, key=lambda key: -len(key.names))
        finest = max(named, key=lambda key: len(key.names))
        # A feature ID subdivides the taxa. It is preferred to a lineage, but not to a taxon's name.
        is_lineage = self._describes_features(finest.columns[0])
        ids = [key for key in declared if key.determines(finest)]
        ids = [key for key in ids if is_lineage or len(key.names) > len(finest.names)]
        if len(finest.names) == self.grid.row_count:
            return [*ids[:1], finest][:1]
        unnamed = (self.get_key(index) for index in others if index not in (*by_content, *by_header))
        unnamed_ids = [
            key
            for key in unnamed
            if len(finest.names) < len(key.names) < self.grid.row_count and key.determines(finest)
        ]
        return [*ids, finest, *unnamed_ids, *(key for key in declared if key not in ids)]

    def _combine_ranks(self, columns: list[int]) -> Key:
        """Return the lowest rank if it names every feature, and otherwise the whole lineage."""
        texts = self.grid.get_text_columns(columns)
        lineages = extract_lineages(
            dict(zip((self.header_keys[index] for index in columns), texts, strict=True))
        )
        combined = Key.from_cells(tuple(columns), lineages or texts[0])
        rank_order = list(headers.RANK_PREFIXES)
        lowest = self.get_key(max(columns, key=lambda index: rank_order.index(self.header_keys[index])))
        is_complete = len(lowest.names) == len(combined.names) and not any(map(is_missing, lowest.names))
        return lowest if is_complete or len(columns) == 1 else combined

    def _has_id_header(self, column: int) -> bool:
        key = self.header_keys[column]
        return (
            column in self.sample_columns or key.endswith("id") or bool(headers.SUBJECT_HEADER.fullmatch(key))
        )

    def _list_key_candidates(self, features: Key) -> list[Key]:
        """Return the columns that repeat, and vary within the features."""
        row_count, is_unique = self.grid.row_count, len(features.names) == self.grid.row_count
        numeric_columns = [
            index
            for index in self.numeric_columns
            if self._has_id_header(index)
            or (not is_unique and 1 < len(self.numeric_columns) <= 50 and not self._has_value_header(index))
        ]
        candidates = []
        for index in sorted({*self.text_columns, *numeric_columns} - set(features.columns)):
            if index in self.sample_columns:
                candidates.append(self.get_key(index))
            elif not self._describes_features(index) and (
                index in numeric_columns or self._compute_taxon_fraction(index) < MIN_TAXON_FRACTION
            ):
                key = self.get_key(index)
                if len(key.names) == 1:  # One sample's ID, unless the value column is named after the sample.
                    is_key = is_unique and any(map(self._has_value_header, self.numeric_columns))
                    is_key = is_key and bool(re.search(r"\d", key.names[0]))
                else:
                    is_key = len(key.names) < row_count and (is_unique or not features.determines(key))
                if is_key:
                    candidates.append(key)
        return candidates

    def _iter_keys(self, features: Key, size: int) -> Iterator[Key]:
        """Yield the keys of `size` columns that include any declared sample column."""
        candidates = self._list_key_candidates(features)
        if size > 1:
            candidates.sort(key=lambda key: (not self._has_id_header(key.columns[0]), len(key.names)))
            candidates = sorted(candidates[:_MAX_KEY_CANDIDATES], key=lambda key: key.columns)
            candidates = list(map(self._normalize_numbers, candidates))
        for parts in combinations(candidates, size):
            columns = tuple(part.columns[0] for part in parts)
            if self.sample_columns and set(columns).isdisjoint(self.sample_columns):
                continue
            if size == 1:
                if self._is_explicit_key(columns[0]) or self._may_be_numeric_id(parts[0]):
                    yield parts[0]
            elif any(map(self._is_explicit_key, columns)):
                codes = parts[0].codes
                for part in parts[1:]:
                    codes = pd.factorize(codes * len(part.names) + part.codes)[0]
                first_rows = np.unique(codes, return_index=True)[1]
                names = ["_".join(part.names[part.codes[row]] for part in parts) for row in first_rows]
                yield Key(columns, codes, names)

    def _normalize_numbers(self, key: Key) -> Key:
        """Merge the spellings of a day or visit number, such as 7 and 7.0."""
        if self._is_explicit_key(key.columns[0]):
            return key
        return Key.from_cells(
            key.columns, np.array(list(map(normalize_value, key.names)))[key.codes].tolist()
        )

    def _may_be_numeric_id(self, key: Key) -> bool:
        name = self.grid.header[key.columns[0]]
        is_id_header = headers.SAMPLE_ID_HEADER.fullmatch(self.header_keys[key.columns[0]])
        is_digits = 3 * sum(map(str.isdigit, key.names)) > 2 * len(key.names)
        return is_digits and (bool(is_id_header) or self.hints.classify_name(name) == "unknown")

    def _is_explicit_key(self, column: int) -> bool:
        return column in self.text_columns or self._has_id_header(column)

    def _find_sample_key(self, features: Key, size: int) -> Key | None:
        keys = [
            key
            for key in self._iter_keys(features, size)
            if key.count_pairs(features) == self.grid.row_count and self._groups_rows(key, features)
        ]

        def rank_key(key: Key) -> tuple[float, ...]:
            return (
                not any(map(self._is_explicit_key, key.columns)),
                len(key.names),
                -self.hints.compute_metadata_overlap(key.names) if len(keys) > 1 else 0,
                -sum(map(self._is_explicit_key, key.columns)),
                -sum(map(self._has_id_header, key.columns)),
            )

        keys.sort(key=rank_key)
        if len(keys) > 1 and not any(map(self._is_explicit_key, (*keys[0].columns, *keys[1].columns))):
            names = format_names(self.grid.header[key.columns[0]] for key in keys)
            raise InputError(
                f"{self.grid.source} is a long table in which each of {names} may identify the samples. "
                "Select one with `id_column`."
            )
        return keys[0] if keys else None

    def _groups_rows(self, key: Key, features: Key) -> bool:
        """Return whether the groups of `key` are evidently samples, given that each lists a feature once."""
        if len(key.columns) == 1 and key.columns[0] in self.sample_columns:
            return True
        if len(features.names) < self.grid.row_count:
            grouped_fraction = np.mean(np.bincount(key.codes)[key.codes] > 1)
            is_explicit = all(map(self._is_explicit_key, key.columns))
            return bool(grouped_fraction >= (0.5 if is_explicit else 0.9)) and bool(
                self._select_measurements(features, key)
            )
        # No feature repeats, so the key may be an annotation, unless it has IDs or groups of equal totals.
        if all(re.search(r"\d", name) for name in key.names):
            return True
        values = parse_numbers(self.grid.get_text_columns(self._select_measurements(features)[:1])[0])
        return any(np.allclose(np.bincount(key.codes, values), total, rtol=0.01) for total in (1, 100))

    def _find_layout_with_duplicates(self, features: Key) -> LongLayout | None:
        """Return the closest layout of a long table that repeats some pairs, which its reader reports."""
        keys = [key for key in self._iter_keys(features, 1) if self._is_explicit_key(key.columns[0])]
        samples = max(keys, key=lambda key: key.count_pairs(features), default=None)
        if samples is None or not (
            self.sample_columns or len(self._select_measurements(features, samples)) == 1
        ):
            return None
        return self._build_layout(samples, features)

    def _find_unnamed_layout(self) -> LongLayout | None:
        """Find two crossed text columns beside one measurement, where no name is a recognised taxon."""
        if len(self.text_columns) < 2 or len(self.numeric_columns) > _MAX_KEY_CANDIDATES:
            return None
        row_count = self.grid.row_count
        keys = [self.get_key(index) for index in self.text_columns[:_MAX_KEY_CANDIDATES]]
        repeated = [key for key in keys if 1 < len(key.names) <= row_count / _MIN_REPEATS]
        for first, second in combinations(repeated, 2):
            if first.count_pairs(second) < row_count or len(self._select_measurements(first, second)) != 1:
                continue
            first_score, second_score = (
                (key.columns[0] in self.sample_columns, self.hints.compute_metadata_overlap(key.names))
                for key in (first, second)
            )
            if first_score == second_score:
                names = format_names(self.grid.header[key.columns[0]] for key in (first, second))
                raise InputError(
                    f"{self.grid.source} is a long table with the keys {names}, and neither contains a "
                    "recognised taxon. Name the column of sample IDs with `id_column`."
                )
            return self._build_layout(*((first, second) if first_score > second_score else (second, first)))
        return None

    def _has_value_header(self, column: int) -> bool:
        name = self.grid.header[column]
        if headers.READ_COUNT_HEADER.fullmatch(key := self.header_keys[column]):
            return bool(re.fullmatch(r"(n|num|number)?(of)?read(s|counts?)", key))
        has_value_word = any(map(_VALUE_WORDS.fullmatch, split_header_words(name))) or "abund" in key
        return has_value_word or headers.get_header_unit(name) is not None

    def _select_measurements(self, features: Key, samples: Key | None = None) -> list[int]:
        """Return the numeric columns that are neither keys nor annotations; at most 3 without `samples`."""
        keys = [features] if samples is None else [features, samples]
        excluded = {column for key in keys for column in key.columns}
        excluded_names = {
            name
            for pattern in self.hints.options.not_taxon
            for name in match_columns(pattern, self.grid.header)
        }
        candidates = (
            index
            for index in self.numeric_columns
            if index not in excluded
            and self.grid.header[index] not in excluded_names
            and any(self._sampled_columns[index])
            and not (
                self._describes_features(index) or self._has_id_header(index) or self._is_row_index(index)
            )
        )
        if samples is None:
            return list(islice(candidates, 3))
        columns = list(candidates)
        repeated_keys = [key for key in keys if _MIN_REPEATS * len(key.names) <= self.grid.row_count]
        varying = [
            index
            for index in columns
            if not any(key.determines(self.get_key(index)) for key in repeated_keys)
        ]
        return varying or list(filter(self._has_value_header, columns))

    def _is_row_index(self, column: int) -> bool:
        return column == 0 and bool(headers.SAMPLE_ID_HEADER.fullmatch(self.header_keys[0]))

    def _build_layout(self, samples: Key, features: Key) -> LongLayout | None:
        columns = self._select_measurements(features, samples)
        if not columns:
            return None
        header, unit = self.grid.header, self.hints.options.unit
        units = {index: headers.get_header_unit(header[index]) for index in columns}
        preferences = (
            lambda index: units[index] == unit if unit in LOGARITHMIC_UNITS else True,
            self._has_value_header,
            lambda index: units[index] not in (*LOGARITHMIC_UNITS, "log"),
            lambda index: (
                self._has_value_header(index) or headers.classify_header(header[index]) != "metadata"
            ),
            lambda index: not set(self.get_key(index).names) <= {"0", "1", ""},
        )
        for is_preferred in preferences:
            columns = list(filter(is_preferred, columns)) or columns
        if len(columns) > 1:
            columns = self._select_equivalent_column(columns, samples)
        if len(columns) == 1:
            return LongLayout(samples, features, columns[0])
        if self.hints.options.taxa_in and not self.sample_columns:
            return None
        raise InputError(
            f"{self.grid.source} is a long table, with one row per "
            f"{format_names(header[index] for index in (*samples.columns, features.columns[-1]))}, but each "
            f"of {format_names(header[index] for index in columns)} may contain the abundances. Name the "
            "other columns with `not_taxon`; if each is a sample, specify `taxa_in='rows'`."
        )

    def _select_equivalent_column(self, columns: list[int], samples: Key) -> list[int]:
        """If all `columns` give the same relative abundances, return the one with the largest sum."""
        parser = NumberParser()
        values = np.nan_to_num([parser.parse_cells(cells) for cells in self.grid.get_text_columns(columns)])
        with np.errstate(all="ignore"):
            totals = np.array([np.bincount(samples.codes, row)[samples.codes] for row in values])
            fractions = np.nan_to_num(values / totals)
            is_equivalent = np.allclose(fractions, fractions[0], atol=0.01)
            return [columns[values.sum(axis=1).argmax()]] if is_equivalent else columns
