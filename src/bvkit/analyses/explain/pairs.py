"""Resolve the pairs of taxa to map: those named in the settings, or the key taxa of each direction."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from bvkit.analyses.explain.settings import ExplainSettings
from bvkit.core.errors import InputError
from bvkit.model.preprocess import PSEUDO_ABUNDANCE
from bvkit.training.dataset import Dataset
from bvkit.training.feature_lookup import find_taxon_column

type Pair = tuple[int, int]
"""The columns of `Dataset.X` on a map's x and y axes."""

_MIN_CORRELATION = 0.1
_MIN_RELATIVE_IMPORTANCE = 0.1


class RejectedPair(NamedTuple):
    """A requested pair that cannot be mapped."""

    name_x: str
    name_y: str
    reason: str


@dataclass(frozen=True)
class AxisTaxon:
    """A taxon requested for an axis."""

    name: str
    column: int | None
    lookup_error: str = ""
    """The error message if `column` is None."""


@dataclass(frozen=True)
class PairRequest:
    """The taxon names of `ExplainSettings`, resolved to dataset columns."""

    pairs: tuple[tuple[AxisTaxon, AxisTaxon], ...]
    protective: tuple[AxisTaxon, ...]
    dysbiotic: tuple[AxisTaxon, ...]
    taxa_per_axis: int
    """The number of top taxa for an axis without named taxa; 0 to map only `pairs`."""

    @classmethod
    def from_settings(cls, dataset: Dataset, settings: ExplainSettings) -> PairRequest:
        return cls(
            tuple((_look_up_taxon(dataset, x), _look_up_taxon(dataset, y)) for x, y in settings.named_pairs),
            tuple(_look_up_taxon(dataset, name) for name in settings.protective),
            tuple(_look_up_taxon(dataset, name) for name in settings.dysbiotic),
            settings.map_taxa * settings.uses_all_side_pairs,
        )

    @property
    def uses_key_taxa(self) -> bool:
        """Whether an axis takes its taxa from their importance."""
        return bool(self.taxa_per_axis) and not (self.protective and self.dysbiotic)

    def resolve(
        self,
        dataset: Dataset,
        rows: np.ndarray,
        scores: np.ndarray,
        importance: np.ndarray,
        signed_change: np.ndarray,
    ) -> tuple[list[Pair], list[RejectedPair]]:
        """Return the pairs that can be mapped on `rows`, and the rejected pairs.

        `scores` are a model's scores for `rows`. `importance` and `signed_change` give the magnitude and the
        direction of each column's effect on that model.
        """
        requested = list(self.pairs)
        if self.taxa_per_axis:
            protective, dysbiotic = self.protective, self.dysbiotic
            if self.uses_key_taxa:
                named = [taxon.column for taxon in protective + dysbiotic if taxon.column is not None]
                top_protective, top_dysbiotic = (
                    tuple(AxisTaxon(dataset.features[c], int(c)) for c in columns[: self.taxa_per_axis])
                    for columns in _rank_taxa(dataset, rows, scores, importance, signed_change, named)
                )
                protective, dysbiotic = protective or top_protective, dysbiotic or top_dysbiotic
            requested += [(x, y) for y, x in product(dysbiotic, protective)]
        pairs, rejected = [], []
        for x, y in dict.fromkeys(requested):
            reason = _check_taxon(dataset, rows, x) or _check_taxon(dataset, rows, y)
            if reason or x.column is None or y.column is None or x.column == y.column:
                rejected.append(RejectedPair(x.name, y.name, reason or "Both names mean the same taxon."))
            else:
                pairs.append((x.column, y.column))
        return pairs, rejected


def _look_up_taxon(dataset: Dataset, name: str) -> AxisTaxon:
    try:
        column = find_taxon_column(dataset, name)
    except InputError as error:
        return AxisTaxon(name, None, str(error))
    return AxisTaxon(dataset.features[column], column)


def _check_taxon(dataset: Dataset, rows: np.ndarray, taxon: AxisTaxon) -> str:
    """Return the reason why `taxon` cannot be an axis on `rows`, or an empty string."""
    if taxon.column is None:
        return taxon.lookup_error
    abundances = dataset.X[rows, taxon.column]
    if np.ptp(abundances) > 0:
        return ""
    state = "has the same relative abundance in" if abundances[0] else "is absent from"
    return f"{dataset.display_names[taxon.column]} {state} all {rows.size:,} samples."


def _rank_taxa(
    dataset: Dataset,
    rows: np.ndarray,
    scores: np.ndarray,
    importance: np.ndarray,
    signed_change: np.ndarray,
    excluded_columns: list[int],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the protective and the dysbiotic columns, each by descending `importance`.

    The side is the sign of `signed_change`. A taxon of small `importance` must also correlate with `scores`
    in that direction, and those of no `importance` follow by absolute correlation.
    """
    log_abundances = np.log1p(dataset.X[rows, : dataset.is_taxon.sum()] / PSEUDO_ABUNDANCE)
    varies = np.ptp(log_abundances, axis=0) > 0
    log_abundances -= log_abundances.mean(axis=0)
    centered_scores = scores - scores.mean()
    norms = np.sqrt(
        np.einsum("ij,ij->j", log_abundances, log_abundances) * (centered_scores @ centered_scores)
    )
    correlation = np.divide(
        centered_scores @ log_abundances, norms, out=np.zeros(norms.size), where=varies & (norms > 0)
    )
    correlation[excluded_columns] = 0
    importance = np.maximum(importance[: correlation.size], 0)
    is_major = importance > _MIN_RELATIVE_IMPORTANCE * importance.max()
    is_major[excluded_columns] = False
    order = np.lexsort((-np.abs(correlation), -importance))

    def select_columns(sign: int) -> np.ndarray:
        trend = sign * signed_change[: correlation.size]
        is_eligible = np.where(is_major, trend > 0, (sign * correlation >= _MIN_CORRELATION) & (trend >= 0))
        columns = order[is_eligible[order]]
        fallback = np.argmax(sign * correlation, keepdims=True)
        return columns if columns.size else fallback[sign * correlation[fallback] > 0]

    return select_columns(-1), select_columns(1)
