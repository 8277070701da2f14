"""Feature selectors, fitted on training rows only."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bvkit.core.errors import InputError, suggest_choice
from bvkit.training.associations import compute_p_value, compute_pearson
from bvkit.training.rankings import RANKINGS, Ranking, RankingOptions, rank_features

DEFAULT_TOP_COUNT = 15
"""Number of features selected from a ranking, as in Beck and Foster, Pérez-Gómez et al. and Celeste et al."""

_CORRELATION_FILTERS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "ttest": lambda r, sample_count: compute_p_value(r, sample_count) < 0.05,
    "pbsig": lambda r, sample_count: compute_p_value(r, sample_count) < 0.02,
    "pbcorr": lambda r, sample_count: np.abs(r) > 0.4,
    "pbcorr_signed": lambda r, sample_count: r > 0.4,
}
PAPER_SELECTORS = ("none", "ftest", "ttest", "pbcorr", "pbsig", "gini")
"""The selectors of Celeste et al. 2026."""
SELECTORS = tuple(dict.fromkeys([*PAPER_SELECTORS, *_CORRELATION_FILTERS, *RANKINGS]))


class Selection(NamedTuple):
    """The selected column indices in ascending order (possibly none), and a score for every column."""

    columns: np.ndarray
    scores: np.ndarray


def select_features(
    name: str,
    X: np.ndarray,
    y: np.ndarray,
    subject_ids: np.ndarray,
    seed: int,
    *,
    top_count: int = DEFAULT_TOP_COUNT,
    options: RankingOptions | None = None,
) -> Selection:
    """Select columns of `X` with the selector `name`.

    "ttest", "pbsig" and "pbcorr" threshold the point-biserial r at p < 0.05, p < 0.02 and |r| > 0.4;
    "pbcorr_signed" requires r > 0.4. "gini" keeps every feature that one decision tree uses. Any other
    ranking keeps its first `top_count` features.
    """
    if name not in SELECTORS:
        raise InputError(f"Unknown selector {name!r}. {suggest_choice(name, SELECTORS)}")
    if name == "none":
        return Selection(np.arange(X.shape[1]), np.ones(X.shape[1]))
    if name in _CORRELATION_FILTERS:
        r = compute_pearson(X, y)
        scores = r if name == "pbcorr_signed" else np.abs(r)
        return Selection(np.flatnonzero(_CORRELATION_FILTERS[name](r, y.size)), scores)
    ranking = rank_features(name, X, y, subject_ids, seed, options)
    return Selection(select_from_ranking(name, ranking, top_count), ranking.scores)


def select_from_ranking(name: str, ranking: Ranking, top_count: int) -> np.ndarray:
    """Return the sorted column indices that the selector `name` keeps from `ranking`."""
    return np.sort(ranking.select_top(ranking.order.size if name == "gini" else top_count))
