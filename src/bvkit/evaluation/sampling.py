"""Survey weights of the labelled samples, from the sampling probabilities that `select` writes."""

from typing import NamedTuple

import numpy as np

from bvkit.cohort.cells import match_columns, parse_numbers, to_cell_texts
from bvkit.cohort.cohort import Cohort
from bvkit.core.errors import InputError, format_names

PROBABILITY_COLUMN = "sampling_probability"


class SamplingWeights(NamedTuple):
    """The number of the study's samples that each row represents."""

    sample: np.ndarray
    """Among all rows: 1, unless the table contains only the selected samples."""
    label: np.ndarray
    """Among the labelled rows; 0 for an unlabelled row. The sum equals that of `sample`."""


def read_sampling_probabilities(cohort: Cohort) -> np.ndarray:
    """Return the metadata column `PROBABILITY_COLUMN`, with NaN for an empty cell or a missing column."""
    columns = match_columns(PROBABILITY_COLUMN, list(cohort.metadata.columns))
    if not columns:
        return np.full(len(cohort.table.sample_ids), np.nan)
    cells = to_cell_texts(cohort.metadata[columns[0]])
    probabilities = parse_numbers(cells)
    is_invalid = (np.array(cells) != "") & ~((probabilities > 0) & (probabilities <= 1))
    if (rows := np.flatnonzero(is_invalid)).size:
        raise InputError(
            f"Column {columns[0]!r} of {cohort.name} must be above 0 and at most 1, or empty; sample "
            f"{cohort.table.sample_ids[rows[0]]!r} has {format_names([cells[rows[0]]])}. Restore the values "
            "that select wrote."
        )
    return probabilities


def compute_sampling_weights(probabilities: np.ndarray, is_labelled: np.ndarray) -> SamplingWeights:
    """Weight each labelled row by the inverse of its sampling probability.

    A labelled row without a probability represents only itself. If no labelled row has one, they are treated
    as a simple random sample.
    """
    # A whole study has about sum(probabilities) labels; a table of only the selected samples has one per row.
    is_selection = is_labelled.sum() > (probabilities.sum() + probabilities.size) / 2
    sample = 1 / probabilities if is_selection else np.ones(probabilities.size)
    if is_labelled.all() or not is_labelled.any():
        return SamplingWeights(sample, sample * is_labelled)
    is_sampled = is_labelled & ~np.isnan(probabilities)
    if not is_sampled.any():
        return SamplingWeights(sample, is_labelled / is_labelled.mean())
    is_extra = is_labelled & ~is_sampled
    inverse = np.where(is_sampled, 1 / probabilities, 0)
    return SamplingWeights(sample, is_extra + inverse * sample[~is_extra].sum() / inverse.sum())
