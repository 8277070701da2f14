"""Map a table's samples to a model's input columns. Each sample depends only on its own non-zero values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
from scipy import sparse

from bvkit.cohort.feature_taxa import parse_table_taxa
from bvkit.cohort.table import AbundanceTable
from bvkit.core.seeds import create_generator
from bvkit.inference.matching import Matcher, MatchType, get_rank_index, to_assay_matches
from bvkit.model.inputs import UNUSED, Inputs

DRAW_COUNT = 8
"""Number of random imputations, each of which assigns an unresolved feature entirely to one taxon."""
IMPUTATION_COUNT = DRAW_COUNT + 2
"""The random imputations, followed by a mean-weighted and a maximum-weighted one."""

_MEAN_IMPUTATION, _MAX_IMPUTATION = DRAW_COUNT, DRAW_COUNT + 1
_MIN_UNNAMED_FRACTION = 0.05  # A smaller unnamed fraction is not imputed.
_UNPLACED_MATCH_TYPES = (MatchType.NEW, MatchType.UNNAMED)


@dataclass(frozen=True, eq=False)
class AlignedSamples:
    """Samples aligned to a model's inputs. Abundances are relative to each sample's bacterial reads."""

    resolved: np.ndarray
    """Abundance assigned with certainty, of shape (sample_count, column_count)."""
    unresolved: sparse.csr_array
    """Abundance per sample and entry of `FeatureMapping.unresolved_matches`."""
    unnamed_fraction: np.ndarray
    placed_fraction: np.ndarray
    bacterial_fraction: np.ndarray
    """Fraction of each sample's total that is not from the host, fungi or viruses."""

    @property
    def unresolved_fraction(self) -> np.ndarray:
        return np.asarray(self.unresolved.sum(axis=1))

    @property
    def is_ambiguous(self) -> np.ndarray:
        """Whether each sample's input columns depend on the imputation."""
        return (self.unresolved_fraction > 0) | (self.unnamed_fraction >= _MIN_UNNAMED_FRACTION)

    def add_unlisted_fraction(self, listed_fraction: np.ndarray) -> AlignedSamples:
        """Count as unnamed the fraction of each sample that a table of relative abundances omits."""
        return replace(
            self,
            unnamed_fraction=self.unnamed_fraction * listed_fraction + (1 - listed_fraction),
            placed_fraction=self.placed_fraction * listed_fraction,
        )

    def take_rows(self, rows: np.ndarray) -> AlignedSamples:
        return AlignedSamples(**{name: values[rows] for name, values in vars(self).items()})


class FeatureMapping:
    """The mapping from one table's features to one model's input columns."""

    def __init__(self, inputs: Inputs, table: AbundanceTable, *, assay: bool = False) -> None:
        self.inputs, self.matcher, self.taxa = inputs, Matcher(inputs), parse_table_taxa(table)
        lineages = table.lineages or ("",) * len(table.features)
        self.matches = list(map(self.matcher.match_feature, table.features, self.taxa, lineages, strict=True))
        if assay:
            self.matches = to_assay_matches(self.matches, self.taxa)
        # Outcome i is the match of feature i; outcome feature_count + i is its fallback.
        outcomes = [*self.matches, *(match.fallback or match for match in self.matches)]
        unresolved_by_key = {match.key: match for match in outcomes if match.candidates}
        self.unresolved_matches = [unresolved_by_key[key] for key in sorted(unresolved_by_key)]
        index_by_key = {match.key: index for index, match in enumerate(self.unresolved_matches)}
        self._columns = np.array([match.column for match in outcomes])
        self._unresolved_indices = np.array([index_by_key.get(match.key, -1) for match in outcomes])
        self._is_unnamed = np.array([match.type is MatchType.UNNAMED for match in outcomes])
        self._is_placed = np.array([match.type not in _UNPLACED_MATCH_TYPES for match in outcomes])
        self._is_bacterial = np.array([match.type is not MatchType.NOT_BACTERIAL for match in self.matches])
        self._max_abundances = np.array([m.max_abundance if m.fallback else np.inf for m in self.matches])
        self._min_rank_indices = np.array([m.min_rank_index if m.fallback else -1 for m in self.matches])
        self._rank_indices = np.array([get_rank_index(taxon) for taxon in self.taxa])
        column_maxima = inputs.sum_by_column(inputs.max_abundance + 1e-9) + 1e-12
        self._unnamed_weights = column_maxima / column_maxima.sum()
        self._imputation_matrices = list(map(self._build_imputation_matrix, range(IMPUTATION_COUNT)))

    @property
    def relies_on_ids(self) -> bool:
        """Whether the model was trained mostly on bare IDs, and some feature matches by its ID."""
        return self.matcher.is_id_based and any(match.type is MatchType.SAME_ID for match in self.matches)

    def align_samples(self, abundances: sparse.csr_array) -> AlignedSamples:
        """Align `abundances`, which are rows of the table's relative abundance matrix."""
        entries, sample_count = abundances.tocoo(), abundances.shape[0]
        is_bacterial = (entries.data > 0) & self._is_bacterial[entries.col]
        non_bacterial_fraction = np.bincount(
            entries.row[~is_bacterial], entries.data[~is_bacterial], sample_count
        )
        rows, features = entries.row[is_bacterial].astype(np.intp), entries.col[is_bacterial]
        values = entries.data[is_bacterial]
        bacterial_fraction = np.where(
            non_bacterial_fraction > 0, np.bincount(rows, values, sample_count), 1.0
        )
        values = values / bacterial_fraction[rows]

        finest_rank_indices = np.full(sample_count, -1)
        np.maximum.at(finest_rank_indices, rows, self._rank_indices[features])
        is_too_coarse = finest_rank_indices[rows] < self._min_rank_indices[features]
        uses_fallback = (values > self._max_abundances[features]) | is_too_coarse
        outcomes = features + uses_fallback * len(self.matches)

        def sum_by_column(columns: np.ndarray, column_count: int) -> sparse.csr_array:
            is_mapped = columns >= 0
            coordinates = rows[is_mapped], columns[is_mapped]
            return sparse.csr_array((values[is_mapped], coordinates), shape=(sample_count, column_count))

        return AlignedSamples(
            resolved=sum_by_column(self._columns[outcomes], len(self.inputs.names)).toarray(),
            unresolved=sum_by_column(self._unresolved_indices[outcomes], len(self.unresolved_matches)),
            unnamed_fraction=np.bincount(rows, values * self._is_unnamed[outcomes], sample_count),
            placed_fraction=np.minimum(
                np.bincount(rows, values * self._is_placed[outcomes], sample_count), 1
            ),
            bacterial_fraction=bacterial_fraction,
        )

    def impute_mean(self, samples: AlignedSamples) -> np.ndarray:
        """Return the input abundances, with unresolved features split by their candidates' training means."""
        return samples.resolved + (samples.unresolved @ self._imputation_matrices[_MEAN_IMPUTATION]).toarray()

    def iter_imputations(self, samples: AlignedSamples) -> Iterator[np.ndarray]:
        """Yield the input abundances under each of the `IMPUTATION_COUNT` imputations.

        The last one weights by training maxima, so that a rare marker is represented, and also distributes
        the unnamed fraction.
        """
        for index, matrix in enumerate(self._imputation_matrices):
            abundances = samples.resolved + (samples.unresolved @ matrix).toarray()
            if index == _MAX_IMPUTATION and self.inputs.basis == "shares":
                unnamed = np.where(
                    samples.unnamed_fraction >= _MIN_UNNAMED_FRACTION, samples.unnamed_fraction, 0
                )
                abundances += np.outer(unnamed, self._unnamed_weights)
            yield abundances

    def _build_imputation_matrix(self, index: int) -> sparse.csr_array:
        """Return the matrix that distributes each unresolved match over the columns in imputation `index`."""
        entries: list[tuple[float, int, int]] = []
        for row, match in enumerate(self.unresolved_matches):
            columns, weights, max_weights, cluster_ids = map(np.array, zip(*match.candidates, strict=True))
            if index < DRAW_COUNT:
                # Stratified sampling: one draw per quantile of the weights, in an order seeded by the key.
                stratum = create_generator(0, "reading", match.key).permutation(DRAW_COUNT)[index]
                drawn_index = np.searchsorted(np.cumsum(weights), (stratum + 0.5) / DRAW_COUNT)
                weights = weights * (cluster_ids == cluster_ids[drawn_index])
            elif index == _MAX_IMPUTATION:
                weights = max_weights
            is_used = (columns != UNUSED) & (weights > 0)
            entries += zip(weights[is_used] / weights.sum(), repeat(row), columns[is_used])
        values, rows, columns = np.array(entries).reshape(-1, 3).T
        shape = (len(self.unresolved_matches), len(self.inputs.names))
        return sparse.csr_array((values, (rows.astype(np.intp), columns.astype(np.intp))), shape=shape)


def convert_to_basis(inputs: Inputs, abundances: np.ndarray, read_counts: np.ndarray) -> np.ndarray:
    """Convert the relative `abundances` of the input columns to the unit given by `inputs.basis`."""
    if inputs.basis == "reads":
        return abundances * read_counts[:, None]
    if inputs.basis == "targets":
        totals = abundances.sum(axis=1, keepdims=True)
        return abundances / np.where(totals > 0, totals, 1)
    return abundances
