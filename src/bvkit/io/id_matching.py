"""Match IDs between two files, tolerating the changes that R, spreadsheets and pipelines make."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import filterfalse, repeat

import numpy as np
import pandas as pd

from bvkit.cohort.cells import fold_text, normalize_value

_MAX_INEXACT_COLUMNS = 8
_PIPELINE_SUFFIX = re.compile(
    r"([._-](profile|profiled|metaphlan\d?|mpa|kraken2?|k2|bracken|kreport2?|report|species|genus|abundance|"
    r"txt|tsv|out|fastq|fq|gz|[fr]_filt|filt|s\d+_l\d{3}(_r[12])?(_001)?|r[12](?=[._])(_001)?|taxon_report)|;size=\d+;?)+$"
)
_TAXPROFILER_SUFFIX = re.compile(
    r"\.(kraken2\.kraken2\.report|bracken(\.kraken2\.report(_bracken)?)?|krakenuniq\.report|metaphlan(_profile)?|"
    r"kaijutable|centrifuge(\.report)?)(\.txt|\.tsv)?$"
)
_PLAIN_EXTENSIONS = (
    "bracken",
    "metaphlan",
    "metaphlan_profile",
    "centrifuge",
    "centrifuge.report",
    "krakenuniq.report",
)
_DATABASE_NAME = re.compile(r"db|database|standard|pluspf|mpa|gtdb|refseq", re.IGNORECASE)
_EMU_SUFFIX = re.compile(r"(\.f(ast)?[aq])?_rel-abundance(-threshold-[\d.e-]+)?(-[a-z]+)?$")
_R_PREFIX = re.compile(r"^x(?=[\d.])")
_PUNCTUATION = re.compile(r"[\W_]")
DATABASE_WORD_COUNTS = (1, 2, 3, 4)
"""The possible numbers of words for the run and the database in a file name of nf-core/taxprofiler."""


def strip_profiler_suffix(name: str, word_count: int = 1) -> str:
    """Remove the suffix of Emu, or that of nf-core/taxprofiler and the `word_count` words before it."""
    match = _TAXPROFILER_SUFFIX.search(name) if "_" in name else None
    # `S_1.bracken` is a sample's name with a file extension, unless the last word can name a database.
    if match and (match[1] not in _PLAIN_EXTENSIONS or _DATABASE_NAME.search(name[: match.start()])):
        return name[: match.start()].rsplit("_", word_count)[0]
    return _EMU_SUFFIX.sub("", name)


def _normalize_r_name(name: str) -> str:
    """Remove the differences that R's make.names introduces: punctuation, and an X before a digit."""
    return _R_PREFIX.sub("", _PUNCTUATION.sub(".", fold_text(name)))


def _strip_pipeline_affixes(name: str) -> str:
    name = fold_text(name).removeprefix("profiled_")
    return _normalize_r_name(name[:-60] + _PIPELINE_SUFFIX.sub("", name[-60:]))


def _normalize_numeric_id(name: str) -> str:
    """Apply a spreadsheet's number conversion: 007 becomes 7, and 1E5 becomes 100000."""
    stripped = _strip_pipeline_affixes(name)
    if re.fullmatch(r"\d+\.\d*[1-9]0*", name) or len(name) > 15:  # 1.10 must not match 1.1.
        return name
    return normalize_value(stripped if stripped.isdigit() else name)


_NORMALIZERS: tuple[Callable[[str], str], ...] = (
    str,
    fold_text,
    _normalize_r_name,
    _strip_pipeline_affixes,
    _normalize_numeric_id,
    *(partial(strip_profiler_suffix, word_count=count) for count in DATABASE_WORD_COUNTS),
)


def count_id_matches(ids: Sequence[str], frame: pd.DataFrame) -> dict[str, int]:
    """Count the `ids` in each column that has any. Match inexactly if IDs are numeric or few match."""
    id_set = set(ids)
    distinct = {str(name): list(dict.fromkeys(cells.tolist())) for name, cells in frame.items()}
    counts = {name: len(id_set.intersection(cells)) for name, cells in distinct.items()}
    has_few_matches = 2 * max(counts.values(), default=0) <= min(len(id_set), len(frame))
    if has_few_matches or all(name.isdigit() for name in id_set):
        candidates = sorted(distinct, key=lambda name: -len(distinct[name]))[:_MAX_INEXACT_COLUMNS]
        normalizers = [cache(normalize) for normalize in _NORMALIZERS]  # Each column needs the keys of `ids`.
        counts |= {name: int((match_ids(ids, distinct[name], normalizers) >= 0).sum()) for name in candidates}
    return {name: count for name, count in counts.items() if count}


def match_ids(
    query_ids: Sequence[str],
    target_ids: Sequence[str],
    normalizers: Sequence[Callable[[str], str]] = _NORMALIZERS,
) -> np.ndarray:
    """Return the index of each of `query_ids` in `target_ids`, or -1.

    Normalizers run from strictest to loosest. Each pairs only unmatched IDs whose normalized form is unique
    on both sides, so `7` never matches `007` when an exact match exists.
    """
    matches = np.full(len(query_ids), -1)
    query_indices = list(range(len(query_ids)))
    target_indices = [index for index, target_id in enumerate(target_ids) if target_id]
    for normalize in normalizers:
        query_keys = [normalize(query_ids[index]) for index in query_indices]
        target_keys = [normalize(target_ids[index]) for index in target_indices]
        query_by_key = _index_unique_keys(query_keys, query_indices)
        target_by_key = _index_unique_keys(target_keys, target_indices)
        matches[list(query_by_key.values())] = list(map(target_by_key.get, query_by_key, repeat(-1)))
        query_indices = np.flatnonzero(matches < 0).tolist()
        target_indices = list(filterfalse(set(matches.tolist()).__contains__, target_indices))
        if not query_indices or not target_indices:
            break
    return matches


def _index_unique_keys(keys: list[str], indices: list[int]) -> dict[str, int]:
    """Map each non-empty key that occurs once to its entry in `indices`."""
    index_by_key = dict(zip(keys, indices, strict=True))
    if len(index_by_key) < len(keys):
        index_by_key = {key: index_by_key[key] for key, count in Counter(keys).items() if count == 1}
    index_by_key.pop("", None)
    return index_by_key
