"""Join a metadata table to the samples by ID."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvkit.cohort.cells import find_column, to_alphanumeric
from bvkit.core.errors import InputError, format_names
from bvkit.io.id_matching import count_id_matches, match_ids
from bvkit.io.layout.headers import SAMPLE_ID_HEADER
from bvkit.io.parsed_table import validate_names


@dataclass(frozen=True, eq=False)
class JoinedMetadata:
    """A metadata table in sample order, with empty cells for unmatched samples."""

    metadata: pd.DataFrame
    is_matched: np.ndarray
    unmatched_ids: tuple[str, ...]
    """The metadata IDs that match no sample."""
    notes: tuple[str, ...]


def join_metadata(
    sample_ids: Sequence[str], frame: pd.DataFrame, source: str, metadata_source: str, id_column: str | None
) -> JoinedMetadata:
    """Left-join the text table `frame` to `sample_ids`, detecting `id_column` if it is None."""
    if id_column is None:
        column = _detect_id_column(sample_ids, frame, metadata_source)
    else:
        column = find_column(id_column, list(frame.columns), "`id_column`", metadata_source)
    metadata_ids = frame[column].tolist()
    row_by_id = {name: row for row, name in enumerate(metadata_ids)}
    match_indices = match_ids(sample_ids, list(row_by_id))
    is_matched = match_indices >= 0
    if not is_matched.any():
        raise InputError(
            f"{source} and {metadata_source} have no sample IDs in common: the first has "
            f"{format_names(sample_ids, 3)}, and column {column!r} of the second has "
            f"{format_names(metadata_ids, 3)}. Check that the files belong together, or name the ID column "
            "with `id_column`."
        )
    rows = np.array(list(row_by_id.values()))[match_indices]
    matched_ids = {metadata_ids[row] for row in rows[is_matched]}
    validate_names([name for name in metadata_ids if name in matched_ids], "sample ID", metadata_source)
    metadata = frame.iloc[rows].reset_index(drop=True)
    metadata.loc[~is_matched, :] = ""
    notes = [f"The metadata is joined on its column {column!r}."]
    id_pairs = (
        (sample_ids[index], metadata_ids[rows[index]]) for index in np.flatnonzero(is_matched).tolist()
    )
    if inexact := [pair for pair in id_pairs if pair[0] != pair[1]]:
        example = f"{inexact[0][0]!r} with {inexact[0][1]!r}"
        notes.append(
            f"Sample IDs matched after normalising their spelling: {len(inexact):,}, such as {example}."
        )
    unmatched_ids = tuple(name for name in row_by_id if name and name not in matched_ids)
    return JoinedMetadata(metadata, is_matched, unmatched_ids, tuple(notes))


def _detect_id_column(sample_ids: Sequence[str], frame: pd.DataFrame, source: str) -> str:
    """Find the sample ID column by its matches and its header; numeric IDs can match scores by chance."""
    match_counts = count_id_matches(sample_ids, frame)
    if not match_counts:
        return next((name for name in frame.columns if _score_id_header(name)), frame.columns[0])
    max_count = max(match_counts.values())
    candidates = [name for name, count in match_counts.items() if count > 0.5 * max_count]
    max_score = max(map(_score_id_header, candidates))
    candidates = [name for name in candidates if _score_id_header(name) == max_score]
    if len(candidates) > 1 and all(name.isdigit() for name in sample_ids):
        unique_columns = [name for name in candidates if frame[name].nunique() > 0.9 * len(frame)]
        if any(not frame[name].equals(frame[unique_columns[0]]) for name in unique_columns):
            raise InputError(
                f"Columns {format_names(unique_columns)} of {source} each match the sample IDs. Select one "
                "with `id_column`."
            )
    return max(candidates, key=lambda name: match_counts[name])


def _score_id_header(header: str) -> int:
    """Score from 0 to 3 how specifically `header` denotes sample IDs."""
    key = to_alphanumeric(header)
    if "sample" in key and (SAMPLE_ID_HEADER.fullmatch(key) or key.endswith("id")):
        return 3
    return 2 if key == "id" else int(key == "column1" or bool(SAMPLE_ID_HEADER.fullmatch(key)))
