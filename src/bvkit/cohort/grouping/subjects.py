"""Infer subjects: select the candidate partition whose groups have the most similar samples."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping.candidates import Candidate, NameEvidence, fold_keys, iter_candidates
from bvkit.cohort.grouping.profiles import build_profiles, map_row_blocks
from bvkit.core.seeds import create_generator

_PSEUDO_ABUNDANCE = 1e-3
_COMMUNITY_COMPONENT_COUNT = 3
_MAX_PAIR_COUNT = 2000
_NULL_PAIR_COUNT = 20_000
_MAX_SMALL_GROUP_SIZE = 8


class _Criteria(NamedTuple):
    min_group_count: float
    max_p_value: float
    min_similarity_small_groups: float
    min_similarity_large_groups: float
    """Higher, because batch effects also make the samples of a large group similar."""


_CRITERIA = {
    NameEvidence.BATCH: _Criteria(12, 1e-5, 0.4, np.inf),
    NameEvidence.NONE: _Criteria(5.5, 1e-5, 0.08, 0.25),
    NameEvidence.WEAK: _Criteria(2.5, 0.01, -np.inf, 0.25),
    NameEvidence.STRONG: _Criteria(2.5, 1, -np.inf, 0.12),
}


class InferredSubjects(NamedTuple):
    source: str
    subject_ids: np.ndarray


def infer_subjects(cohort: Cohort, profiles: np.ndarray | None = None) -> InferredSubjects | None:
    """Return the evident subjects, or None if the samples appear to be independent.

    `profiles` is `build_profiles(cohort.table)`, if the caller has it.
    """
    get_similarity = cache(
        lambda: _SimilarityTest(build_profiles(cohort.table) if profiles is None else profiles)
    )
    best_score, best = -np.inf, None
    for candidate in iter_candidates(cohort):
        codes = _encode_keys(candidate.keys)
        sizes = np.bincount(codes)
        # The inverse Simpson index counts the groups, discounting small ones.
        if sizes.max() < 2 or codes.size**2 / (sizes @ sizes) < _CRITERIA[candidate.evidence].min_group_count:
            continue
        score = _score_candidate(candidate, codes, get_similarity())
        if score > best_score + 1e-6:
            best_score, best = score, (candidate, codes)
    if best is None:
        return None
    candidate, codes = best
    names = np.where(candidate.keys == "", np.array(cohort.table.sample_ids, dtype=object), candidate.keys)
    names = names[np.unique(codes, return_index=True)[1]]
    # A sample without a key can have the same ID as another subject's key.
    is_repeated = pd.Index(names).duplicated()
    names[is_repeated] = [f"{names[code]} ({code})" for code in np.flatnonzero(is_repeated)]
    return InferredSubjects(candidate.source, names[codes])


def _encode_keys(keys: np.ndarray) -> np.ndarray:
    """Number the keys consecutively, ignoring case. Each empty key gets its own number."""
    codes, distinct_keys = pd.factorize(keys)
    codes = pd.factorize(np.array(fold_keys(distinct_keys.tolist()), dtype=object))[0][codes]
    return pd.factorize(np.where(keys == "", -1 - np.arange(keys.size), codes))[0]


def _score_candidate(candidate: Candidate, codes: np.ndarray, test: _SimilarityTest) -> float:
    """Return a score that splitting a subject or merging two lowers, or -inf to reject the candidate."""
    sizes = np.bincount(codes)
    pair_count = sizes @ (sizes - 1) / 2
    is_small = sizes @ sizes / codes.size <= _MAX_SMALL_GROUP_SIZE
    is_small &= sizes[sizes > 1].mean() <= _MAX_SMALL_GROUP_SIZE
    similarity, p_value = test.compare_groups(codes)
    criteria = _CRITERIA[candidate.evidence]
    min_similarity = (
        criteria.min_similarity_small_groups if is_small else criteria.min_similarity_large_groups
    )
    is_accepted = similarity >= min_similarity and p_value <= criteria.max_p_value
    return test.sum_similarities(codes) / float(np.sqrt(pair_count)) if is_accepted else -np.inf


class _SimilarityTest:
    """Compares the cosine similarity of samples within groups with that of random pairs.

    The profiles are log abundances without their leading principal components, which represent the community
    state type that unrelated subjects share.
    """

    def __init__(self, profiles: np.ndarray) -> None:
        points = np.log1p(profiles / np.float32(_PSEUDO_ABUNDANCE))
        points -= points.mean(axis=0)
        component_count = min(_COMMUNITY_COMPONENT_COUNT, min(points.shape) // 6)
        components = np.linalg.eigh(points.T @ points)[1][:, ::-1][:, :component_count]
        points -= points @ components @ components.T
        self._points = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-6)
        rng = create_generator(0, "subjects")
        self._order = rng.permutation(len(points))
        first = rng.integers(len(points), size=_NULL_PAIR_COUNT)
        second = (first + rng.integers(1, len(points), size=first.size)) % len(points)
        self._null = np.sort(self._compute_similarities(first, second))

    def compare_groups(self, codes: np.ndarray) -> tuple[float, float]:
        """Return the mean excess similarity within groups, and its p-value by Fisher's method."""
        from scipy.special import gammaincc  # Slow to import, and not needed by `predict`.

        rows = self._order[np.argsort(codes[self._order], kind="stable")]
        starts = np.flatnonzero(codes[rows[:-1]] == codes[rows[1:]])
        starts = starts[:: starts.size // _MAX_PAIR_COUNT + 1]
        similarities = self._compute_similarities(rows[starts], rows[starts + 1])
        tail_counts = self._null.size - np.searchsorted(self._null, similarities - 1e-5)
        statistic = -np.log((tail_counts + 1) / (self._null.size + 1)).sum()
        return float(similarities.mean() - self._null.mean()), float(gammaincc(starts.size, statistic))

    def sum_similarities(self, codes: np.ndarray) -> float:
        """Return the sum of the similarities of all pairs within groups."""
        sums = sparse.csr_array((np.ones(codes.size), (codes, np.arange(codes.size)))) @ self._points
        return float((sums**2).sum() - (self._points**2).sum(dtype=float)) / 2

    def _compute_similarities(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        def multiply_pairs(block: slice) -> np.ndarray:
            return np.einsum(
                "ij,ij->i", *(self._points.take(rows[block], axis=0) for rows in (first, second))
            )

        return map_row_blocks(multiply_pairs, first.size)
