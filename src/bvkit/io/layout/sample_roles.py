"""Classify the entries of the sample axis: samples, annotations of the features, and summaries."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import sparse

from bvkit.cohort.cells import is_missing, parse_numbers, split_header_words, to_alphanumeric, to_templates
from bvkit.io.grid import get_entry_rows
from bvkit.io.layout import headers
from bvkit.io.layout.abundances import select_finite_block
from bvkit.io.layout.annotation_values import detect_annotation_values
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.oriented_grid import OrientedGrid
from bvkit.io.layout.summaries import detect_summaries

_CONTROL_NAME = re.compile(r"mock|blank|ntc|control|ctrl|neg|pos|zymo|water|h2o|pool|standard", re.IGNORECASE)
_ID_PREFIX = re.compile(r"(\D+)\d|\d+(\D?)")
_RELATIVE_WORDS = {
    "pct",
    "percent",
    "percentage",
    "frac",
    "fraction",
    "rel",
    "relative",
    "prop",
    "proportion",
    "abundance",
}


def find_annotations(
    table: OrientedGrid, values: sparse.csr_array, is_taxon: np.ndarray, hints: Hints
) -> np.ndarray:
    """Mask the entries whose name or text shows that they are not samples: lineages, units, footnotes."""
    names = table.samples
    is_annotation = np.array(
        [not name[-1:].isdigit() and _is_annotation_name(name, table.taxa_in_rows) for name in names],
        dtype=bool,
    )
    for index in np.flatnonzero(is_annotation).tolist():
        is_annotation[index] = not hints.is_known_sample(names[index])
    if table.taxa_in_rows:
        is_annotation[0] |= not names[0]  # Row numbers.
        is_annotation[[] if table.id_column is None else [table.id_column]] = True
    nan_entries = np.flatnonzero(np.isnan(values.data))
    nan_rows = get_entry_rows(values, nan_entries[is_taxon[values.indices[nan_entries]]])
    is_mostly_nan = 2 * np.bincount(nan_rows, minlength=is_annotation.size) > is_taxon.sum()
    candidates = np.flatnonzero(is_mostly_nan & ~is_annotation).tolist()
    for index, cells in zip(candidates, table.get_sample_texts(candidates), strict=True):
        filled = [cell for cell, taxon in zip(cells, is_taxon, strict=True) if taxon and not is_missing(cell)]
        if filled:
            is_annotation[index] = np.isnan(parse_numbers(filled)).mean() > 0.5
            is_annotation[index] &= names[index] not in hints.known_samples
        else:
            is_footnote = not re.fullmatch(r"\w\S*", names[index]) and sum(map(bool, cells)) <= 2
            is_annotation[index] = (is_footnote and not hints.is_known_sample(names[index])) or not names[
                index
            ]
    return is_annotation


def _is_annotation_name(name: str, taxa_in_rows: bool) -> bool:
    if len(name) > 60:
        return False
    key = to_alphanumeric(name)
    if headers.SUMMARY_HEADER.fullmatch(key) or headers.ANNOTATION_HEADER.fullmatch(key):
        return len(key) > 3 or key == "sum"  # Shorter names may be a subject's initials.
    feature_patterns = (headers.RANK_HEADER, headers.FEATURE_ID_HEADER)
    describes_feature = key in headers.RANK_PREFIXES or any(
        pattern.fullmatch(key) for pattern in feature_patterns
    )
    return bool(headers.LINEAGE_HEADER.fullmatch(key)) or (taxa_in_rows and describes_feature)


def detect_numeric_annotations(
    table: OrientedGrid, values: sparse.csr_array, samples: np.ndarray, taxa: np.ndarray, hints: Hints
) -> np.ndarray:
    """Mask the `samples` that are scores, lengths or summaries of the others, judged by the `taxa`.

    A row is a sample regardless of its values if its name follows the numbering of the other IDs, denotes a
    control, or is in the metadata.
    """
    names = [table.samples[index] for index in samples.tolist()]
    get_block = cache(lambda: select_finite_block(values, samples, taxa))
    is_numbered = _detect_numbered_names(names)
    is_annotation = _detect_relative_copies(get_block, names)
    is_candidate = ~is_numbered & ~is_annotation
    for index in np.flatnonzero(is_candidate).tolist():
        name = names[index]
        if hints.is_known_sample(name):
            is_candidate[index] = False
        elif headers.is_summary_name(name) or headers.is_feature_attribute_name(name):
            is_annotation[index] = True
        elif _CONTROL_NAME.search(name):
            is_candidate[index] = False
    if is_annotation.all():  # The only column of a profile may have any header.
        is_annotation[0] = is_annotation.size > 1
    if not (is_candidate & ~is_annotation).any():
        return is_annotation
    block = get_block()
    is_annotation |= detect_annotation_values(
        block, is_candidate & ~is_annotation, is_numbered & ~is_annotation
    )
    rows = np.flatnonzero(~is_annotation)
    is_annotation[rows] = detect_summaries(
        block[rows] if is_annotation.any() else block, [names[row] for row in rows], is_candidate[rows]
    )
    # Min or SD may be a subject's initials, but not beside other summaries.
    for index in np.flatnonzero(is_candidate).tolist() if is_annotation.any() else ():
        is_annotation[index] |= bool(headers.SUMMARY_HEADER.fullmatch(to_alphanumeric(names[index])))
    return is_annotation


def _detect_numbered_names(names: list[str]) -> np.ndarray:
    """Mask the `names` that share the text around their first number with several others."""
    templates = to_templates(names)
    prefixes, counts = {}, Counter[tuple[str, ...]]()
    for template, count in Counter(templates).items():
        if match := _ID_PREFIX.match(template):
            prefixes[template] = match.groups()
            counts[match.groups()] += count
    min_count = min(max([2, *counts.values()]), 3)
    numbered = {template for template, prefix in prefixes.items() if counts[prefix] >= min_count}
    return np.fromiter(map(numbered.__contains__, templates), bool)


def _detect_relative_copies(get_block: Callable[[], sparse.csr_array], names: list[str]) -> np.ndarray:
    """Mask the percentages in a table that has both counts and percentages, such as S1_reads and S1_pct."""
    is_copy = np.zeros(len(names), dtype=bool)
    if re.search("%|pct|perc|frac|rel|prop|abund", "\n".join(names).lower()):
        is_copy[:] = [
            "%" in name or not _RELATIVE_WORDS.isdisjoint(split_header_words(name)) for name in names
        ]
    if is_copy.all() or not is_copy.any():
        return np.zeros_like(is_copy)
    block = get_block()
    has_fractions = [bool((block[np.flatnonzero(mask)].data % 1).any()) for mask in (is_copy, ~is_copy)]
    return is_copy & (block.sum(axis=1) <= 105) & (has_fractions == [True, False])
