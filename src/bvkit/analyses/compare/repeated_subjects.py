"""Detect metadata columns that appear to be subject IDs with repeated samples."""

import re
from functools import cache

import numpy as np
import pandas as pd

from bvkit.io.layout.headers import SUBJECT_HEADER
from bvkit.model.preprocess import PSEUDO_ABUNDANCE
from bvkit.training.dataset import Dataset

_COMPOSITION_HEADER = re.compile(r"cst|state|type|cluster|domina|taxon|species|genus|richness|nugent|score")
_MIN_SUBJECT_COUNT = 12  # A column with fewer distinct values is more likely a site, trial arm or grade.
_MAX_SUBJECT_FRACTION = 0.15  # Of all samples.
_MIN_MATCH_RATE = 0.15
_MIN_MATCH_COUNT = 5
_MIN_ENRICHMENT = 5  # Observed match rate divided by the rate expected by chance.
_MAX_QUERY_COUNT = 500
_MAX_TAXON_COUNT = 500
_COLUMNS = [
    *("column", "distinct_values", "samples"),
    *("nearest_shares_value", "by_chance", "header_names_a_person"),
]


def detect_subject_columns(dataset: Dataset) -> pd.DataFrame:
    """Tabulate the candidate columns, most likely first. The table is empty if the cohort has subject IDs.

    A candidate has repeated values, and either a header that denotes a subject, or values that match those
    of the samples' nearest neighbors in composition far more often than expected by chance.
    """
    cohort, records = dataset.cohort, []
    get_neighbors = cache(lambda: _find_nearest_neighbors(dataset))
    for column, values in cohort.metadata.items() if cohort.subject is None else ():
        codes = pd.factorize(values.mask(values.astype(str).str.strip() == ""))[0]
        group_sizes = np.bincount(codes[codes >= 0])
        header = re.sub("[^a-z]", "", str(column).casefold())
        has_subject_header = bool(SUBJECT_HEADER.fullmatch(header))
        if group_sizes.size < 2 or group_sizes.max() < 2:
            continue
        if not (has_subject_header or _is_plausible_id_column(header, values, group_sizes)):
            continue
        queries, neighbors = get_neighbors()
        peer_counts = np.r_[group_sizes - 1, 0][codes[queries]]  # A missing value has code -1 and no peers.
        has_peers = peer_counts > 0
        match_rate = chance_rate = np.nan
        if has_peers.any():
            match_rate = np.mean(codes[queries[has_peers]] == codes[neighbors[has_peers]])
            chance_rate = peer_counts[has_peers].mean() / (codes.size - 1)
        is_enriched = (
            match_rate >= max(_MIN_MATCH_RATE, _MIN_ENRICHMENT * chance_rate)
            and match_rate * has_peers.sum() >= _MIN_MATCH_COUNT
        )
        if has_subject_header or is_enriched:
            counts = (group_sizes.size, group_sizes.sum())
            records.append((str(column), *counts, match_rate, chance_rate, has_subject_header))
    table = pd.DataFrame(records, columns=_COLUMNS)
    return table.sort_values(["header_names_a_person", "nearest_shares_value"], ascending=False)


def _is_plausible_id_column(header: str, values: pd.Series, group_sizes: np.ndarray) -> bool:
    has_fractions = (pd.to_numeric(values.astype(str), errors="coerce") % 1 > 0).any()
    has_many_small_groups = (
        group_sizes.size >= _MIN_SUBJECT_COUNT and group_sizes.max() <= _MAX_SUBJECT_FRACTION * len(values)
    )
    return has_many_small_groups and not has_fractions and not _COMPOSITION_HEADER.search(header)


def _find_nearest_neighbors(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced query rows and their nearest neighbors by cosine of centered log abundance."""
    prevalence = np.where(dataset.is_taxon, (dataset.X > 0).sum(axis=0), -1)
    taxa = np.argsort(-prevalence, kind="stable")[: min(_MAX_TAXON_COUNT, dataset.is_taxon.sum())]
    profiles = np.log1p(dataset.X[:, taxa] / PSEUDO_ABUNDANCE)
    profiles -= profiles.mean(axis=0)
    profiles /= np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-12)
    queries = np.unique(np.linspace(0, len(profiles) - 1, _MAX_QUERY_COUNT).astype(int))
    similarity = profiles[queries] @ profiles.T
    similarity[np.arange(queries.size), queries] = -np.inf
    return queries, similarity.argmax(axis=1)
