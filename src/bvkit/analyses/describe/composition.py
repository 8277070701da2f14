"""The taxa that the figures show, alpha diversity and a Bray-Curtis ordination."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist

from bvkit.cohort.feature_taxa import build_aggregation_matrix, build_display_names, parse_table_taxa
from bvkit.cohort.genus_totals import build_disjoint_names, to_disjoint_table
from bvkit.cohort.table import AbundanceTable

OTHER_TAXA = "Other taxa"
MAX_TAXON_COUNT = 100
MAX_EXACT_SAMPLE_COUNT = 2000
LANDMARK_COUNT = 500
_BATCH_SIZE = 5000


@dataclass(frozen=True, eq=False)
class Composition:
    """Relative abundances of the most abundant taxa, in descending order of their means."""

    taxa: tuple[str, ...]
    abundances: np.ndarray
    """Shape (sample_count, len(taxa))."""

    def select_top_taxa(self, taxon_count: int) -> Composition:
        """Keep the first `taxon_count` taxa, and sum the rest as `OTHER_TAXA`."""
        if len(self.taxa) <= taxon_count:
            return self
        columns = [self.abundances[:, :taxon_count], self.abundances[:, taxon_count:].sum(axis=1)]
        return Composition((*self.taxa[:taxon_count], OTHER_TAXA), np.column_stack(columns))


def compute_composition(
    table: AbundanceTable, rows: np.ndarray, *, aggregate: bool = True
) -> tuple[Composition, pd.DataFrame]:
    """Return the composition of the `MAX_TAXON_COUNT` most abundant taxa, and a summary of all taxa.

    The summary, and so the order of the taxa, is that of the samples at `rows`.
    """
    targets = _assign_taxon_names(table) if aggregate else list(build_disjoint_names(table))
    names = list(dict.fromkeys(targets))
    feature_abundances = to_disjoint_table(table).to_relative_abundance()
    abundances = sparse.csc_array(feature_abundances @ build_aggregation_matrix(targets, names))
    selected, sample_count = abundances[rows], max(rows.size, 1)
    summary = pd.DataFrame(
        {
            "taxon": names,
            "mean_abundance": selected.sum(axis=0) / sample_count,
            "detected_fraction": (selected > 0).sum(axis=0) / sample_count,
            "majority_fraction": (selected > 0.5).sum(axis=0) / sample_count,
        }
    ).sort_values("mean_abundance", ascending=False, kind="stable")
    kept, pooled = np.split(summary.index.to_numpy(), [MAX_TAXON_COUNT])
    taxa, values = tuple(summary["taxon"].iloc[: kept.size]), abundances[:, kept].toarray()
    if pooled.size:
        taxa, values = (*taxa, OTHER_TAXA), np.column_stack([values, abundances[:, pooled].sum(axis=1)])
    return Composition(taxa, values), summary.reset_index(drop=True)


def _assign_taxon_names(table: AbundanceTable) -> list[str]:
    """Name each feature by species for lactobacilli and for a genus with one named species, else by genus."""
    taxa, species_by_genus = parse_table_taxa(table), defaultdict(set)
    for taxon in taxa:
        species_by_genus[taxon.genus].add(taxon.species)
    names = []
    for taxon, display_name in zip(taxa, build_display_names(table), strict=True):
        if not taxon.recognised:
            names.append(display_name)
        elif taxon.genus == "Lactobacillus" and len(species_by_genus[taxon.genus]) > 1:
            names.append(taxon.species or "Lactobacillus (unresolved)")
        elif taxon.genus and len(species_by_genus[taxon.genus]) > 1:
            names.append(taxon.genus)
        else:
            names.append(taxon.name if taxon.genus else f"{taxon.name} (unresolved)")
    return names


def compute_diversity(table: AbundanceTable) -> pd.DataFrame:
    """Return each sample's Shannon index (in nats), inverse Simpson index and number of detected features."""
    entries = table.to_relative_abundance().tocoo()

    def sum_by_sample(values: np.ndarray) -> np.ndarray:
        return np.bincount(entries.row, values, entries.shape[0])

    return pd.DataFrame(
        {
            "shannon": sum_by_sample(special.entr(entries.data)),
            "inverse_simpson": 1 / sum_by_sample(entries.data**2),
            "richness": sum_by_sample(entries.data > 0),
        }
    )


def compute_ordination(abundances: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return two principal coordinates of Bray-Curtis dissimilarity, and the fraction of variance of each.

    Rows of `abundances` sum to 1. Above `MAX_EXACT_SAMPLE_COUNT` samples, the axes are those of
    `LANDMARK_COUNT` random samples, onto which all samples are projected (Gower 1968). R: `cmdscale`.
    """
    undefined = np.full((len(abundances), 2), np.nan), np.full(2, np.nan)
    if len(abundances) < 3:
        return undefined
    is_exact = len(abundances) <= MAX_EXACT_SAMPLE_COUNT
    landmarks = abundances if is_exact else rng.choice(abundances, LANDMARK_COUNT, replace=False)

    def compute_squared_distances(rows: np.ndarray) -> np.ndarray:
        return (cdist(rows, landmarks, "cityblock") / 2) ** 2

    squares = compute_squared_distances(landmarks)
    means = squares.mean(axis=0)
    gram = (means + means[:, None] - means.mean() - squares) / 2
    if np.trace(gram) < 1e-12:
        return undefined
    if len(landmarks) > 100:
        eigenvalues, vectors = eigsh(gram, 2, which="LA", v0=rng.random(len(landmarks)))
    else:
        eigenvalues, vectors = linalg.eigh(gram)
    eigenvalues, vectors = eigenvalues[:-3:-1], vectors[:, :-3:-1]
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), [0, 1]])
    scales = np.where(eigenvalues > 1e-10, eigenvalues, np.inf) ** -0.5
    batches = (
        [squares]
        if is_exact
        else map(
            compute_squared_distances, np.split(abundances, range(_BATCH_SIZE, len(abundances), _BATCH_SIZE))
        )
    )
    coordinates = np.vstack([(means - batch) @ (vectors * scales) / 2 for batch in batches])
    return coordinates.round(10), np.maximum(eigenvalues, 0) / np.trace(gram)
