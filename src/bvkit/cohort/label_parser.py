"""Parse a label column into `Labels`. An unrecognised value raises an error and never counts as negative."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NoReturn

import numpy as np

from bvkit.cohort.cells import (
    normalize_value,
    parse_number,
    split_header_words,
    to_alphanumeric,
)
from bvkit.cohort.label_terms import (
    HIGH,
    INTERMEDIATE,
    LOW,
    get_score_category,
    is_inverted_header,
    is_missing_label,
    parse_boolean,
    parse_category,
    parse_comparison,
    parse_diagnosis,
    parse_range,
)
from bvkit.cohort.labels import MERGED_LABEL, MISSING, Labels
from bvkit.cohort.outcome_inference import format_header, infer_outcome
from bvkit.core.errors import InputError, format_names
from bvkit.core.outcome import BV, is_same_outcome
from bvkit.core.settings.input import InputOptions

LabelKind = Literal["nugent", "amsel", "binary"]

_NUGENT_DEFINITION = "Nugent 7-10 against 0-6"
_METHOD_PREFIX = re.compile(r"^(nugent|amsel) ", re.IGNORECASE)
_COMPARISON_FUNCTIONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_MIN_CODED_SAMPLE_COUNT = 50
"""From this many samples, a column of only 0 and 1 is a diagnosis: real scores would have other values."""
_SCORE_HEADER_WORDS = {"score", "scores", "count", "total", "sum", "points", "number"}
_DIAGNOSIS_HEADER_WORDS = {"bv", "pos", "positive", "binary", "diagnosis", "dx", "status"}


def parse_labels(
    cells: Sequence[str],
    column: str,
    sample_ids: Sequence[str],
    source: str,
    options: InputOptions,
    unfiltered_cells: Sequence[str] = (),
) -> Labels:
    """Parse one label per sample. `unfiltered_cells`, the column before filtering, helps infer its scale."""
    unfiltered_cells = unfiltered_cells or cells
    outcome = infer_outcome(column, unfiltered_cells, options)
    labels = _LabelColumn(cells, column, sample_ids, source, outcome).parse(options, unfiltered_cells)
    if not options.drop_intermediate:
        return labels
    if (labels.category == MISSING).all():
        raise InputError(
            f"`drop_intermediate=True` requires Nugent scores or categories, but column {column!r} of "
            f"{source} contains neither. Omit the option, or select another column with `label`."
        )
    y = np.where(labels.category == INTERMEDIATE, MISSING, labels.y).astype(np.int8)
    return replace(
        labels, y=y, definition=labels.definition.replace("against 0-6", "against 0-3, without 4-6")
    )


@dataclass(frozen=True)
class _LabelColumn:
    """The cells of a label column, with one parsing method per supported encoding."""

    cells: Sequence[str]
    header: str
    sample_ids: Sequence[str]
    source: str
    outcome: str

    def parse(self, options: InputOptions, unfiltered_cells: Sequence[str]) -> Labels:
        explicit_keys = {
            normalize_value(value) for value in (options.positive, *options.negative) if value is not None
        }
        values = [
            cell
            for cell in dict.fromkeys(self.cells)
            if normalize_value(cell) in explicit_keys or not is_missing_label(cell)
        ]
        if not values:
            self.raise_input_error("has no values for these samples. Check `label` and `where`.")
        if options.positive is not None:
            is_literal = normalize_value(options.positive) in map(normalize_value, unfiltered_cells)
            if not is_literal and (comparison := parse_comparison(options.positive)):
                return self.parse_thresholded_values(values, comparison, options.negative)
            return self.parse_explicit_classes(values, options.positive, options.negative)
        if self.outcome != BV:
            return self.parse_binary_values(values)
        if self.has_diagnosis_codes([cell for cell in unfiltered_cells if not is_missing_label(cell)]):
            return self.parse_binary_values(values)
        scores = {value: parse_number(_METHOD_PREFIX.sub("", value)) for value in values}
        observed_scores = set(filter(self.is_valid_score, map(parse_number, set(unfiltered_cells))))
        if (
            self.kind == "amsel"
            and not all(map(math.isnan, scores.values()))
            and (max(observed_scores, default=0) >= 3 or self.is_score_header)
        ):
            return self.parse_amsel_counts(scores)
        if mixed_labels := self.parse_mixed_values(scores, observed_scores):
            return mixed_labels
        if self.is_nugent_score(scores, observed_scores):
            return self.parse_nugent_scores(scores)
        return self.parse_categories(values) or self.parse_binary_values(values)

    @property
    def kind(self) -> LabelKind:
        header = to_alphanumeric(self.header)
        if self.outcome != BV:
            return "binary"
        return "amsel" if "amsel" in header else "nugent" if "nugent" in header else "binary"

    @property
    def standard_cutoff(self) -> int:
        """The lowest number of Amsel criteria, or else the lowest Nugent score, that means BV."""
        return 3 if self.kind == "amsel" else 7

    @property
    def is_score_header(self) -> bool:
        """Whether the header says that the values are scores or counts rather than diagnoses."""
        words = set(split_header_words(self.header))
        is_qualified = bool(words & _SCORE_HEADER_WORDS and not words & _DIAGNOSIS_HEADER_WORDS)
        return is_qualified or to_alphanumeric(self.header).endswith("score")

    def has_diagnosis_codes(self, cells: list[str]) -> bool:
        """Whether 0 and 1 in `cells` are diagnoses, not scores. Raise an error if they may be either."""
        keys, is_large = set(map(normalize_value, set(cells))), len(cells) >= _MIN_CODED_SAMPLE_COUNT
        names_scale = self.kind == "nugent" or self.header == MERGED_LABEL
        if self.kind == "nugent" and self.is_score_header:
            return False
        if keys in ({"0", "1", "9"}, {"1", "2", "9"}) and (is_large or not names_scale):
            self.raise_input_error(
                f"contains only {format_names(sorted(keys))}, so 9 may be a missing-value code rather than a "
                "Nugent score. Specify the classes with `positive` and `negative`, or set `positive='>=7'` "
                "for Nugent scores."
            )
        if not keys <= {"0", "1"} or "1" not in keys:
            return False
        words = set(split_header_words(self.header))
        may_be_scores = (
            self.is_score_header
            or self.header == MERGED_LABEL
            or (self.kind == "nugent" and not words & _DIAGNOSIS_HEADER_WORDS)
        )
        if may_be_scores and not (is_large and len(keys) == 2):
            scale = "counts of Amsel criteria" if self.kind == "amsel" else "Nugent scores"
            self.raise_input_error(
                f"contains only {format_names(sorted(keys))}, which may be low {scale} or diagnoses. Set "
                f"`positive='>={self.standard_cutoff}'` if they are {scale}, or `positive='1'` if 1 means BV."
            )
        return True

    def parse_amsel_counts(self, counts: dict[str, float]) -> Labels:
        for value, count in counts.items():
            if count not in range(5):
                self.raise_input_error(
                    f"appears to count Amsel criteria, but {self.describe_occurrence(value)}, which is not "
                    "an integer from 0 to 4. Correct the cell, or leave it empty if the count is missing."
                )
        y = {value: int(count >= 3) for value, count in counts.items()}
        return self.build_labels("amsel", "three or four of Amsel's criteria against fewer", y)

    def parse_thresholded_values(
        self, values: list[str], comparison: tuple[str, float], negative: Sequence[str]
    ) -> Labels:
        if negative:
            raise InputError("`negative` cannot be combined with a comparison in `positive`. Omit it.")
        numbers = {value: parse_number(value) for value in values}
        if self.outcome == BV and self.kind == "amsel" and comparison == (">=", 3):
            return self.parse_amsel_counts(numbers)
        is_nugent = self.kind == "nugent" or all(map(self.is_valid_score, numbers.values()))
        if self.outcome == BV and comparison == (">=", 7) and is_nugent:
            return self.parse_nugent_scores(numbers)
        for value in (value for value, number in numbers.items() if math.isnan(number)):
            self.raise_input_error(
                f"must be numeric for a comparison in `positive`, but {self.describe_occurrence(value)}."
            )
        symbol, threshold = comparison
        y = {
            value: int(_COMPARISON_FUNCTIONS[symbol](number, threshold)) for value, number in numbers.items()
        }
        return self.build_labels(self.kind, f"values {symbol} {threshold:g} against the rest", y)

    def is_valid_score(self, score: float) -> bool:
        """Accept averages only under a header that names the scale, because pH has the same range."""
        may_be_average = self.kind == "nugent" or self.header == MERGED_LABEL
        return 0 <= score <= 10 and (may_be_average or score % 1 == 0)

    def parse_mixed_values(self, scores: dict[str, float], observed_scores: set[float]) -> Labels | None:
        """Parse scores mixed with categories or diagnoses, as in a merged table; None for other columns."""
        categories = {
            value: get_score_category(score) if self.is_valid_score(score) else parse_category(value)
            for value, score in scores.items()
        }
        categorised = {value: category for value, category in categories.items() if category is not None}
        diagnoses = {
            value: parse_diagnosis(_METHOD_PREFIX.sub("", value), False)
            for value in scores
            if value not in categorised
        }
        if None in diagnoses.values() or not (
            self.header == MERGED_LABEL or (max(observed_scores, default=0) >= 7 and not diagnoses)
        ):
            return None
        if categorised and not diagnoses:
            labels = self.build_category_labels(categorised, _NUGENT_DEFINITION)
        else:
            methods = {"nugent"} if categorised else set()
            methods |= {
                match[1].lower() if (match := _METHOD_PREFIX.match(value)) else "binary"
                for value in diagnoses
            }
            kind: LabelKind = "amsel" if "amsel" in methods else "nugent" if "nugent" in methods else "binary"
            y = {value: int(categories[value] == HIGH or diagnoses.get(value) == 1) for value in scores}
            labels = replace(
                self.build_labels(kind, "BV against no BV, as each study defined it", y),
                category=self.encode_cells(categorised),
            )
        return replace(labels, score=np.array([scores.get(cell, math.nan) for cell in self.cells]))

    def is_nugent_score(self, scores: dict[str, float], observed_scores: set[float]) -> bool:
        if 2 * sum(map(math.isnan, scores.values())) > len(scores) or not observed_scores:
            return False
        is_declared = self.kind == "nugent" and (max(observed_scores) > 3 or self.is_score_header)
        return max(observed_scores) >= 7 or is_declared

    def parse_nugent_scores(self, scores: dict[str, float]) -> Labels:
        for value, score in scores.items():
            if not self.is_valid_score(score):
                expected = "a number" if self.kind == "nugent" else "an integer"
                self.raise_input_error(
                    f"appears to contain Nugent scores, but {self.describe_occurrence(value)}, which is not "
                    f"{expected} from 0 to 10. Correct the cell, or leave it empty if the score is missing."
                )
        categories = {value: get_score_category(score) for value, score in scores.items()}
        labels = self.build_category_labels(categories, _NUGENT_DEFINITION)
        return replace(labels, score=np.array([scores.get(cell, math.nan) for cell in self.cells]))

    def parse_categories(self, values: list[str]) -> Labels | None:
        """Parse the three Nugent categories; None if a value is not one or the column is only binary."""
        categories = {value: parse_category(value) for value in values}
        if (
            self.outcome != BV
            or self.kind == "amsel"
            or all(category is None for category in categories.values())
        ):
            return None
        if self.kind != "nugent" and {to_alphanumeric(value) for value in values} <= {"low", "high"}:
            return None
        for value in values:
            if categories[value] is None and not normalize_value(value).isdigit():
                diagnosis = parse_diagnosis(value, true_means_bv=True)
                categories[value] = {1: HIGH, 0: LOW, None: None}[diagnosis]
        recognised = {value: category for value, category in categories.items() if category is not None}
        has_combined_negatives = any(parse_range(value) == (0, 6) for value in values)
        if len(recognised) < len(values) or has_combined_negatives:
            return None
        positive_values = [value for value in values if recognised[value] == HIGH]
        return self.build_category_labels(
            recognised,
            f"{_NUGENT_DEFINITION}, from categories ({format_names(positive_values) or 'none'} is BV)",
        )

    def parse_binary_values(self, values: list[str]) -> Labels:
        is_true_positive = not is_inverted_header(self.header) or is_same_outcome(
            self.outcome, format_header(self.header)
        )
        if self.outcome == BV:
            y = {value: parse_diagnosis(value, is_true_positive) for value in values}
        else:
            y = {value: parse_boolean(value) if is_true_positive else None for value in values}
        recognised = {value: label for value, label in y.items() if label is not None}
        if len(recognised) < len(values):
            self.raise_unrecognised_value(values, next(value for value in values if value not in recognised))
        return self.build_binary_labels(recognised)

    def raise_unrecognised_value(self, values: list[str], unrecognised_value: str) -> NoReturn:
        distinct_count = len(set(map(normalize_value, values)))
        if distinct_count <= 2:
            self.raise_input_error(
                f"contains {format_names(values)}. Specify the positive value with `positive`."
            )
        if self.outcome != BV:
            is_numeric = not any(math.isnan(parse_number(value)) for value in values)
            remedy = (
                "Specify a cutoff, as in `positive='>=5'`"
                if is_numeric
                else "Specify the classes with `positive` and `negative`"
            )
            self.raise_input_error(
                f"contains {distinct_count:,} values ({format_names(values)}), but the outcome "
                f"{self.outcome!r} requires two classes. {remedy}; or, if the column has Nugent scores or "
                "categories, set `outcome='BV'`."
            )
        self.raise_input_error(
            f"contains {distinct_count:,} values ({format_names(values)}) that are not Nugent scores, Nugent "
            f"categories or BV diagnoses: {self.describe_occurrence(unrecognised_value)}. Correct the cell, "
            "or specify the classes with `positive` and `negative`, or a cutoff, as in "
            f"`positive='>={self.standard_cutoff}'`."
        )

    def parse_explicit_classes(self, values: list[str], positive: str, negative: Sequence[str]) -> Labels:
        keys = {value: normalize_value(value) for value in values}
        for parameter, name in [("`positive`", positive), *(("`negative`", name) for name in negative)]:
            if normalize_value(name) not in keys.values():
                self.raise_input_error(
                    f"has no value {name!r} for {parameter}. Its values are {format_names(values, 12)}."
                )
        y = {value: int(key == normalize_value(positive)) for value, key in keys.items()}
        if negative:
            negative_keys = set(map(normalize_value, negative))
            return self.build_binary_labels(
                {value: y[value] for value in values if y[value] or keys[value] in negative_keys}
            )
        labels = self.parse_categories(values)
        if labels and all((labels.y[self.cells.index(value)] == 1) == y[value] for value in values):
            return labels
        other_values = [value for value in values if not y[value]]
        if len({keys[value] for value in other_values}) > 1:
            self.raise_input_error(
                f"contains several values other than {positive!r}: {format_names(other_values)}. Specify "
                "each negative value with `negative`, or omit `positive` for Nugent scores."
            )
        return self.build_binary_labels(y)

    def build_binary_labels(self, y: dict[str, int]) -> Labels:
        class_names = (
            format_names([value for value in y if y[value] == label]) or "none" for label in (1, 0)
        )
        method = {"nugent": "Nugent BV: ", "amsel": "Amsel BV: ", "binary": ""}[self.kind]
        return self.build_labels(self.kind, method + " against ".join(class_names), y)

    def build_category_labels(self, categories: dict[str, int], definition: str) -> Labels:
        labels = self.build_labels(
            "nugent", definition, {value: int(category == HIGH) for value, category in categories.items()}
        )
        return replace(labels, category=self.encode_cells(categories))

    def build_labels(self, kind: LabelKind, definition: str, y: dict[str, int]) -> Labels:
        return Labels(
            self.header,
            kind,
            definition,
            self.encode_cells(y),
            np.full(len(self.cells), np.nan),
            self.encode_cells({}),
        )

    def encode_cells(self, codes: dict[str, int]) -> np.ndarray:
        return np.array([codes.get(cell, MISSING) for cell in self.cells], dtype=np.int8)

    def describe_occurrence(self, value: str) -> str:
        return (
            f"sample {format_names([self.sample_ids[self.cells.index(value)]])} has {format_names([value])}"
        )

    def raise_input_error(self, problem: str) -> NoReturn:
        raise InputError(f"Column {self.header!r} of {self.source} {problem}")
