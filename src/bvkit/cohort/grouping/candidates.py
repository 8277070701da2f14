"""Candidate partitions of the samples into subjects, from metadata columns and the structure of IDs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from bvkit.cohort.cells import fold_text, split_header_words, to_alphanumeric, to_cell_texts, to_templates
from bvkit.cohort.cohort import Cohort


class NameEvidence(IntEnum):
    """What the header or the IDs suggest, regardless of the samples' composition."""

    BATCH = -1
    """A name such as plate or site."""
    NONE = 0
    WEAK = 1
    STRONG = 2


class Candidate(NamedTuple):
    source: str
    """A phrase for notes, such as "column 'StudyID'"."""
    keys: np.ndarray
    """The subject key of each sample; empty if unknown."""
    evidence: NameEvidence


_TOKEN = re.compile(r"[^\W\d_]*\d+|[^\W\d_]+")
_SEPARATOR = re.compile(r"[\W_]+")
_NUMBER = re.compile(r"\d+")
_FRACTION_CHARACTER = re.compile(r"\.|[eE]-")
_MAX_ID_FRACTION_COUNT = 9
_MAX_TOKEN_COUNT = 8
_PREVIEW_SIZE = 2000

_SUBJECT_WORD = re.compile(
    r"subj|wom[ae]n|patient|pacient|paziente|particip|individu|person|donor|volunt|proband|mother|mujer|femme|"
    r"^(pt|ppt|pat|part|study|record|case|host|enrol+(ment)?|screening)(id|no|nr|num|number|code)$|^mrn$"
)
_BATCH_WORD = re.compile(
    r"(seq|sequencing|pcr)?(plate|run|batch|lane|pool|lib|library|flowcell|chip|kit|lot|box|rack)s?(id)?|"
    r"(site|cent(er|re)|clinic|hospital|lab|country|city|village|region|cohort|arm|group|extraction)s?(id)?|"
    r"well|barcode|primer|index|operator|technician"
)
_ATTRIBUTE_WORD = re.compile(
    r"\w*cst\w*|state|type|\w+type|cluster|domina\w+|taxon|species|genus|richness|observed|shannon|simpson|"
    r"chao|nugent|amsel|score|ph|age|bmi|weight|height|reads?|depth|counts?|date|time\w*|days?|weeks?|"
    r"months?|years?|visits?|race|ethnicity|stratum|probability"
)
_VISIT_NAME = (
    r"visit|day|week|wk|month|timepoint|tp|trimester|rep|replicate|dup|duplicate|repeat|rerun|reseq|redo|"
    r"copy|baseline|base|bl|screening|enrol+(?:ment)?|follow[\W_]?up|fu|pre|post|before|after|v(?=\d)"
)
_VISIT = re.compile(rf"(?<![a-z])({_VISIT_NAME})(?![a-z])(?:[\W_]?\d{{1,3}}(?!\d))?")
_SHORT_VISIT = re.compile(r"[dwmtr]\d{1,3}|[abc]")
_WELL = re.compile(r"([a-h])(\d\d?)(?!\d)")


def iter_candidates(cohort: Cohort) -> Iterator[Candidate]:
    """Yield the candidates: metadata columns first, then parts of the sample IDs and of other ID columns."""
    sample_ids = list(cohort.table.sample_ids)
    id_columns = {"the sample IDs": sample_ids}
    excluded = {column for role, column in cohort.named_columns.items() if role not in ("subject", "study")}
    for name, values in cohort.metadata.items():
        evidence = _classify_header(str(name))
        if evidence is None or name in excluded:
            continue
        codes, distinct_values = pd.factorize(values, use_na_sentinel=False)
        if _is_measurement(distinct_values[:_PREVIEW_SIZE]):
            continue
        keys = np.array(to_cell_texts(distinct_values.tolist()), dtype=object)[codes]
        if _has_repeats(cells := keys.tolist()):
            yield Candidate(f"column {name!r}", keys, evidence)
        if 2 * distinct_values.size > codes.size and cells not in id_columns.values():
            id_columns[f"the IDs in column {name!r}"] = cells
    for source, ids in id_columns.items():
        for keys, evidence in _iter_id_parts(ids):
            yield Candidate(source, np.array(keys, dtype=object), evidence)


def fold_keys(keys: list[str]) -> list[str]:
    """Return the case-insensitive form of each of `keys`."""
    return [key.lower() if key.isascii() else fold_text(key) for key in keys]


def _has_repeats(keys: list[str]) -> bool:
    return len(set(fold_keys(keys))) < len(keys)


def _classify_header(header: str) -> NameEvidence | None:
    """Return None for a header that denotes an attribute that unrelated subjects can share."""
    words = split_header_words(header)
    if any(map(_ATTRIBUTE_WORD.fullmatch, words)):
        return None
    if _SUBJECT_WORD.search(to_alphanumeric(header)):
        return NameEvidence.STRONG if _denotes_identifier(words) else NameEvidence.WEAK
    if any(map(_BATCH_WORD.fullmatch, words)):
        return NameEvidence.BATCH
    return NameEvidence.WEAK if _denotes_identifier(words) else NameEvidence.NONE


def _denotes_identifier(words: Sequence[str]) -> bool:
    return any(word.endswith("id") or word in ("no", "nr", "number", "code", "mrn") for word in words)


def _is_measurement(values: pd.Index) -> bool:
    """Whether the values are numbers with fractions. IDs such as 12.1, 12.2 have few distinct fractions."""
    texts = [text for text in map(str, values.tolist()) if _FRACTION_CHARACTER.search(text)]
    if len(texts) < _MAX_ID_FRACTION_COUNT:  # All other numbers have the fraction 0.
        return False
    fractions = (pd.to_numeric(values.astype(str), errors="coerce").dropna() % 1).round(6)
    return fractions.nunique() > _MAX_ID_FRACTION_COUNT


def _iter_id_parts(ids: list[str]) -> Iterator[tuple[list[str], NameEvidence]]:
    """Yield the keys that parts of the IDs give, except those followed by a plate's wells."""
    folded = fold_keys(ids)
    # Patterns treat all digits alike, so they are matched once per template, such as S00_v0.
    templates = to_templates(ids)
    if any(map(_VISIT.search, fold_keys(list(set(templates))))):
        keys = list(map(_remove_visit, ids, folded, strict=True))
        if keys != ids:
            yield keys, NameEvidence.NONE if _denotes_batches(keys) else NameEvidence.STRONG
    for keys in _iter_shortened_ids(ids, templates):
        if keys != ids and _has_repeats(keys) and (evidence := _classify_suffixes(folded, keys)) is not None:
            yield keys, NameEvidence.BATCH if _denotes_batches(keys) else evidence


def _iter_shortened_ids(ids: list[str], templates: list[str]) -> Iterator[list[str]]:
    """Yield the IDs without leading or trailing tokens, or without their final digits."""
    spans = {template: [match.span() for match in _TOKEN.finditer(template)] for template in set(templates)}
    token_count = min(max(map(len, spans.values())), _MAX_TOKEN_COUNT)
    selections = [slice(None, end) for end in (-1, -2, -3, *range(1, token_count))]
    selections += [slice(start, start + width) for start in range(1, token_count) for width in (1, 2, 99)]

    def select_tokens(selection: slice, stride: int) -> list[str]:
        parts = {template: _join_spans(spans[template][selection]) for template in set(templates[::stride])}
        return [
            text[parts[template]] for text, template in zip(ids[::stride], templates[::stride], strict=True)
        ]

    stride = len(ids) // _PREVIEW_SIZE + 1
    previews = {tuple(ids[::stride])}
    for selection in selections:
        preview = tuple(select_tokens(selection, stride))
        if preview not in previews and len(set(preview)) > 2:
            previews.add(preview)
            yield select_tokens(selection, 1)
    if token_count > 2:
        yield [_SEPARATOR.split(text, maxsplit=1)[0] for text in ids]
    numbers = {
        template: _join_spans([match.span()] if (match := _NUMBER.search(template)) else [])
        for template in spans
    }
    yield [text[numbers[template]] for text, template in zip(ids, templates, strict=True)]
    for digit_count in (1, 2):
        # In a number such as 10302, the visit takes few of the possible values; a serial number takes most.
        has_long_numbers = all(template[-digit_count - 2 :].isdigit() for template in spans)
        if has_long_numbers and len({text[-digit_count:] for text in ids}) <= (6, 30)[digit_count - 1]:
            yield [text[:-digit_count] for text in ids]


def _remove_visit(text: str, folded: str) -> str:
    """Remove the first visit or replicate name, and what follows it if the subject's number precedes it."""
    if len(text) != len(folded) or not (match := _VISIT.search(folded)):
        return text
    before = text[: match.start()].rstrip("_-. (")
    if _NUMBER.search(before):
        return before
    # The only number in an ID such as post_12 is the subject's.
    end = match.end() if _NUMBER.search(text, match.end()) else match.end(1)
    return f"{before}_{text[end:].lstrip('_-. ')}".strip("_")


def _join_spans(spans: list[tuple[int, int]]) -> slice:
    """Return the slice from the first of `spans` to the last; without any, that of the whole text."""
    return slice(spans[0][0], spans[-1][1]) if spans else slice(None)


def _denotes_batches(keys: list[str]) -> bool:
    """Whether most keys end with a batch name, such as plate1 or run_B."""
    preview = keys[:: len(keys) // _PREVIEW_SIZE + 1]
    templates = Counter(to_templates(preview))
    batch_count = sum(
        count
        for template, count in templates.items()
        if any(map(_BATCH_WORD.fullmatch, split_header_words(template)[-2:]))
    )
    return 2 * batch_count > len(preview)


def _classify_suffixes(folded_ids: list[str], keys: list[str]) -> NameEvidence | None:
    """Classify what follows the keys in the IDs: WEAK for visits such as d7 or b, and None for wells."""
    suffixes = {
        text[len(key) :].lstrip("_-. ") if text.startswith(key.lower()) else "?"
        for text, key in zip(folded_ids, keys, strict=True)
    } - {""}
    wells = [match for suffix in suffixes if (match := _WELL.match(suffix))]
    if {well[1] for well in wells} >= set("abc") and len({well[2] for well in wells}) > 1:
        return None
    return NameEvidence.WEAK if suffixes and all(map(_SHORT_VISIT.fullmatch, suffixes)) else NameEvidence.NONE
