"""Remove reagent reads and run background from a table before a model scores it."""

import numpy as np
from scipy import sparse

from bvkit.cohort.cohort import Cohort
from bvkit.cohort.feature_taxa import build_aggregation_matrix
from bvkit.core.settings.calls import CallSettings
from bvkit.inference.background import estimate_background
from bvkit.inference.habitat import build_habitat_indicators, is_non_vaginal_sample, is_reagent_taxon
from bvkit.inference.matching import MatchType
from bvkit.inference.model_alignment import Contamination, ModelAlignment

_MINOR_REAGENT_FRACTION = 0.25
_ASSUMED_READ_COUNT = 2_000  # For a table of relative abundances.
_MIN_SUBJECT_COUNT = 5  # One subject's samples share their taxa by nature.


def decontaminate(alignment: ModelAlignment, cohort: Cohort, settings: CallSettings) -> ModelAlignment:
    """Return the `alignment` of `cohort` with contamination measured and removed. Each study is one batch."""
    if alignment.assay:
        return alignment
    is_bacterial = np.array(
        [match.type is not MatchType.NOT_BACTERIAL for match in alignment.mapping.matches]
    )
    abundances, depth = alignment.scored_table.to_relative_abundance(), alignment.table.depth
    bacterial_fraction = abundances @ is_bacterial.astype(float)
    read_counts = depth * bacterial_fraction
    bacteria = _normalize_rows(abundances * is_bacterial)

    indicators = build_habitat_indicators(alignment.mapping.taxa)
    is_reagent = np.array([is_reagent_taxon(taxon) for taxon in alignment.mapping.taxa])
    reagent_fraction, habitat_abundances = bacteria @ is_reagent.astype(float), (bacteria @ indicators).T
    is_rejected = is_non_vaginal_sample(*habitat_abundances)
    is_recoverable = _has_enough_vaginal_reads(reagent_fraction, habitat_abundances[1], read_counts, settings)
    # Other models keep the score of every sample that passes the habitat check with its reagent reads.
    is_eligible = alignment.model.decontaminate | (is_rejected & settings.check_habitat)
    removed_fraction = np.where(is_recoverable & is_eligible, reagent_fraction, 0)
    if removed_fraction.any():
        bacteria = bacteria - bacteria * is_reagent * (removed_fraction > 0)[:, None]
    bacteria = _normalize_rows(bacteria)

    is_shallow = read_counts * (1 - removed_fraction) < settings.min_reads
    is_usable = (bacterial_fraction > 0) & ~is_shallow & ~is_non_vaginal_sample(*(bacteria @ indicators).T)
    corrects_background = alignment.model.decontaminate and settings.correct_background
    bacteria, background_fraction = _measure_background(
        alignment, bacteria, is_usable, cohort, subtract=corrects_background
    )

    # Unchanged samples keep their exact values, so that their results do not depend on the other samples.
    is_changed = (removed_fraction > 0) | ((background_fraction > 0) & corrects_background)
    if is_changed.any():
        retained_fraction = 1 - removed_fraction * bacterial_fraction
        scale = is_changed / retained_fraction
        abundances = sparse.csr_array(
            abundances * ~is_changed[:, None]
            + abundances * ~is_bacterial * scale[:, None]
            + bacteria * (scale * bacterial_fraction * (1 - removed_fraction))[:, None]
        )
        depth = depth * retained_fraction
    is_main_cause = is_rejected & (2 * reagent_fraction >= habitat_abundances[0])
    is_contaminated = ~is_recoverable & (is_main_cause | (reagent_fraction > 0.5))
    contamination = Contamination(
        reagent_fraction, removed_fraction > 0, is_contaminated, background_fraction
    )
    return alignment.with_abundances(abundances, depth, contamination)


def _has_enough_vaginal_reads(
    reagent_fraction: np.ndarray,
    typical_fraction: np.ndarray,
    read_counts: np.ndarray,
    settings: CallSettings,
) -> np.ndarray:
    """Return whether reagent reads are minor, or typically vaginal reads suffice for a call without them.

    The required count is `min_reads`, multiplied by the ratio of reagent to vaginal reads where that exceeds
    1, because a negative control contains a few vaginal reads from other samples.
    """
    typical_read_counts = typical_fraction * np.nan_to_num(read_counts, nan=_ASSUMED_READ_COUNT)
    required = settings.min_reads * np.maximum(reagent_fraction, typical_fraction)
    return (reagent_fraction < _MINOR_REAGENT_FRACTION) | (typical_read_counts * typical_fraction > required)


def _measure_background(
    alignment: ModelAlignment,
    bacteria: sparse.csr_array,
    is_usable: np.ndarray,
    cohort: Cohort,
    *,
    subtract: bool,
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return `bacteria`, without background if `subtract` is set, and each sample's background fraction.

    Features are pooled by genus, and lactobacilli by species, because rare variants are mostly zero.
    """
    taxa, features = alignment.mapping.taxa, alignment.table.features
    is_lactobacillus = np.array(["Lactobacillus" in taxon.path for taxon in taxa])
    keys = [
        (taxon.name if is_species_level else taxon.genus or taxon.name) or feature
        for taxon, feature, is_species_level in zip(taxa, features, is_lactobacillus, strict=True)
    ]
    aggregation = build_aggregation_matrix(keys, sorted(set(keys)))
    pooled, is_lactobacillus_pool = bacteria @ aggregation, is_lactobacillus @ aggregation > 0
    entries, fractions = pooled.tocoo(copy=True), np.zeros(is_usable.size)
    retained = np.ones(entries.nnz)
    studies = np.full(is_usable.size, "") if cohort.study is None else cohort.study
    subject_ids = np.arange(is_usable.size) if cohort.subject is None else cohort.subject
    for study in set(studies):
        is_member = studies == study
        is_included = is_member & is_usable
        if len(set(subject_ids[is_included])) < _MIN_SUBJECT_COUNT:
            continue
        if background := estimate_background(pooled[is_included], is_lactobacillus_pool):
            fractions[is_member] = background.fraction
            is_selected = is_included[entries.row]
            limits = background.limits[entries.col[is_selected]]
            retained[is_selected] = np.maximum(1 - limits / entries.data[is_selected], 0)
    if not (subtract and fractions.any()):
        return bacteria, fractions
    factors = sparse.csr_array((retained, entries.coords), shape=pooled.shape)
    corrected = bacteria.tocoo(copy=True)
    corrected.data *= factors[corrected.row, aggregation.indices[corrected.col]]
    return _normalize_rows(corrected), fractions


def _normalize_rows(values: sparse.sparray) -> sparse.csr_array:
    """Scale each non-zero row to sum to 1, and drop the stored zeros."""
    totals = values.sum(axis=1)
    normalized = sparse.csr_array(values, copy=True)
    normalized.sum_duplicates()
    normalized.data *= np.repeat(1 / np.where(totals > 0, totals, 1), np.diff(normalized.indptr))
    normalized.eliminate_zeros()
    return normalized
