"""Find the samples whose call could depend on taxa that an incomplete table omits.

The largest plausible abundance of the omitted taxa is added to each sample, in several scenarios. A call
stands only if no scenario changes it.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy import sparse

from bvkit.cohort.table import AbundanceTable
from bvkit.inference.align import FeatureMapping, convert_to_basis
from bvkit.inference.matching import MatchType
from bvkit.inference.model_alignment import Batch, ModelAlignment
from bvkit.inference.truncation import compute_unlisted_abundance, detect_censoring
from bvkit.model.inputs import Inputs
from bvkit.taxonomy.taxon import Taxon, parse_taxon

_LACTOBACILLI = tuple(f"Lactobacillus {name}" for name in ("iners", "crispatus", "jensenii", "gasseri"))
# Taxon -> (approximate share of these taxa's total in BV, other names under which databases report it).
_BV_TAXA = {
    "Gardnerella": (0.25, ("Bifidobacteriaceae",)),
    "Prevotella": (0.25, ("Prevotellaceae",)),
    "Lachnocurva": (0.12, ("Lachnospiraceae",)),
    "Fannyhessea": (0.08, ("Atopobiaceae", "Coriobacteriaceae")),
    "Sneathia": (0.09, ("Leptotrichia", "Leptotrichiaceae", "Fusobacteriaceae")),
    "Megasphaera": (0.08, ("Veillonellaceae",)),
    "Amygdalobacter": (0.04, ("Mageeibacillus", "Oscillospiraceae", "Eubacteriales", "Clostridium")),
    "Dialister": (0.03, ("Veillonellaceae",)),
    "Berryella": (0.02, ("Eggerthella", "Eggerthellaceae", "Coriobacteriaceae", "Adlercreutzia")),
    "Parvimonas": (0.02, ("Peptoniphilaceae",)),
    "Mobiluncus": (0.02, ("Actinomycetaceae",)),
}
_LACTOBACILLUS_GROUPS = ("Lactobacillus", "Lactobacillaceae", "Lactobacillales")
_CRISPATUS_NAMES = tuple(
    f"Lactobacillus {name}" for name in ("crispatus", "acidophilus", "helveticus", "gallinarum")
)
_OTHER_TAXON = "Streptococcus"
_TAXA = (*_LACTOBACILLI, *_BV_TAXA, _OTHER_TAXON)
_BV_WEIGHTS = np.array([_BV_TAXA[name][0] if name in _BV_TAXA else 0 for name in _TAXA])
_IS_LACTOBACILLUS = np.isin(_TAXA, _LACTOBACILLI)

_UNBOUNDED = 99.0  # Relative to the listed total: the omitted taxa are 99% of the sample.
_LEVELS = (0.1, 0.5, 3, np.inf)  # Upper limits of the added abundance.
_MAX_CENSORED_TAXON_COUNT = 4  # The censored taxa sum to at most this many times the limit.
_MAX_RATIO_ERROR = 3  # The ratio of unlisted to listed BV taxa is at most this many times the typical one.
_MAX_MINOR_LACTOBACILLUS_RATIO = 10  # Of unlisted L. jensenii or L. gasseri to the listed lactobacilli.
_MIN_COHORT_SIZE = 20  # A whole table of this many vaginal samples lists every common taxon.
_MIN_BATCH_SIZE = 4
_MAX_TARGET_COUNT = 15
_MIN_MISSING_WEIGHT = 0.22
_MIN_PROFILE_TAXON_COUNT = 8
_MAX_READ_COUNT = 1_000_000  # Higher totals, or totals that differ more than the next ratio, indicate copies.
_MAX_DEPTH_RATIO = 100
_MAX_UNDETECTED_WEIGHT = 0.4
_MIN_BV_ABUNDANCE = 0.1
_MIN_REMAINDER_ABUNDANCE = 0.05
_MIN_PROBABILITY_CHANGE = 0.01


class CompletenessCheck:
    """Bounds the effect of the taxa that one table omits on one model's calls."""

    def __init__(self, alignment: ModelAlignment) -> None:
        self._alignment = alignment
        table, inputs = alignment.table, alignment.model.inputs
        self._description = ""
        if alignment.assay:  # `align_cohort` has checked that every target is present.
            return
        self._contributions, is_relevant = _map_to_inputs(inputs)
        self._unlisted = compute_unlisted_abundance(table)
        censoring = detect_censoring(table)
        self._limits = censoring.limits if censoring else np.zeros(len(table.sample_ids))
        self._is_relevant = is_relevant
        taxa, is_shortfall_known = alignment.mapping.taxa, bool(np.isfinite(self._unlisted).all())
        self._is_missing = _find_missing_taxa(table, taxa, is_shortfall_known) & is_relevant
        self._is_missing &= set(table.features) != set(inputs.taxa)  # The model was trained without them.
        self._is_bv_feature = np.array(list(map(_is_bv_taxon, taxa)), dtype=float)
        self._is_lactobacillus_feature = np.array(["Lactobacillus" in taxon.path for taxon in taxa], float)
        descriptions = [censoring.description] if censoring and is_relevant.any() else []
        if self._is_missing.any():
            descriptions.append(f"no {_format_taxa(self._is_missing)}")
        self._description = " and ".join(descriptions)

    def check_batch(self, batch: Batch, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's reason for a no-call and its warning; both are empty strings if none."""
        reasons, warnings = np.full((2, probability.size), "", dtype=object)
        if not self._description:
            return reasons, warnings
        threshold, baseline = self._alignment.model.threshold, self._predict(batch, np.zeros((1, len(_TAXA))))
        low, high = probability.copy(), probability.copy()
        for added in self._iter_scenarios(batch):
            changed = probability + self._predict(batch, added) - baseline
            low, high = np.fmin(low, changed), np.fmax(high, changed)
        is_affected = high - low > _MIN_PROBABILITY_CHANGE
        warnings[is_affected] = f"incomplete: the table has {self._description}"
        is_uncertain = (low < threshold) & (high >= threshold)
        reasons[is_uncertain] = (
            f"incomplete: the call depends on omitted taxa, as the table has {self._description}"
        )
        return reasons, warnings

    def _iter_scenarios(self, batch: Batch) -> Iterator[np.ndarray]:
        """Yield abundances to add, of shape (sample_count, len(_TAXA)), relative to the listed totals."""
        unlisted, limits = self._unlisted[batch.rows], self._limits[batch.rows]
        missing_weights = _BV_WEIGHTS * self._is_missing
        missing_weight = missing_weights.sum()
        # BV taxa occur together, so the listed ones bound the others.
        listed_bv = batch.abundances @ self._is_bv_feature
        missing_bv = _MAX_RATIO_ERROR * listed_bv * missing_weight / max(1 - missing_weight, 0.01)
        if missing_weight > 0.7 or self._is_missing[_TAXA.index("Gardnerella")]:  # It can dominate alone.
            missing_bv = np.full(limits.size, _UNBOUNDED)
        if missing_weight >= _MIN_MISSING_WEIGHT:
            missing_bv = np.where(np.isfinite(unlisted), unlisted, missing_bv)
        censored_bv = _MAX_CENSORED_TAXON_COUNT * limits
        candidates = [
            np.outer(missing_bv, _normalize(missing_weights))
            + np.outer(censored_bv, _normalize(_BV_WEIGHTS * self._is_relevant)),
            np.outer(missing_bv, _normalize(missing_weights > 0))
            + np.outer(censored_bv, _normalize((_BV_WEIGHTS > 0) & self._is_relevant)),
        ]
        minor_bound = _MAX_MINOR_LACTOBACILLUS_RATIO * (batch.abundances @ self._is_lactobacillus_feature)
        for index in np.flatnonzero((_BV_WEIGHTS == 0) & self._is_relevant):
            is_minor = _TAXA[index] in _LACTOBACILLI[2:]
            bound = (minor_bound if is_minor else _UNBOUNDED) * self._is_missing[index] + limits
            candidates.append(np.outer(bound, np.arange(len(_TAXA)) == index))
        for added in candidates:
            totals = added.sum(axis=1)
            for level in _LEVELS:  # The probability need not be monotonic in the amount.
                if (np.minimum(totals, unlisted) > level).any() or (level == np.inf and totals.any()):
                    amounts = np.minimum(np.minimum(totals, unlisted), level)
                    yield added * (amounts / np.where(totals > 0, totals, 1))[:, None]

    def _predict(self, batch: Batch, added: np.ndarray) -> np.ndarray:
        model, scale = self._alignment.model, 1 + added.sum(axis=1)
        abundances = self._alignment.mapping.impute_mean(batch.aligned) + added @ self._contributions
        X = convert_to_basis(model.inputs, abundances / scale[:, None], batch.read_counts * scale)
        return model.predict_probability(np.hstack([X, batch.covariates]))


def _map_to_inputs(inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """Return each of `_TAXA` as input columns, and whether the model's training table could contain it."""
    identity = sparse.csr_array(np.eye(len(_TAXA)))
    mapping = FeatureMapping(inputs, AbundanceTable(identity, _TAXA, _TAXA, "proportion"))
    contributions = mapping.impute_mean(mapping.align_samples(identity))
    if inputs.basis != "shares":  # Other taxa do not dilute the inputs.
        return contributions, contributions.any(axis=1)
    is_unknown = [match.type in (MatchType.NEW, MatchType.UNNAMED) for match in mapping.matches]
    is_relevant = ~np.array(is_unknown)
    if not inputs.accepts_unknown_taxa:  # A species that training lacked would match its congeners.
        lowest_groups = {taxon.path[-1] for taxon in mapping.matcher.taxa if taxon.path}
        is_relevant[_IS_LACTOBACILLUS] = [
            not lowest_groups.isdisjoint({name, "Lactobacillus"}) for name in _LACTOBACILLI
        ]
    return contributions, is_relevant


def _find_missing_taxa(table: AbundanceTable, taxa: list[Taxon], is_shortfall_known: bool) -> np.ndarray:
    """Return which of `_TAXA` were evidently omitted from the table, and not merely undetected."""
    sample_count, feature_count = table.values.shape
    if not any(taxon.genus for taxon in taxa):
        return np.zeros(len(_TAXA), dtype=bool)
    is_cohort = sample_count >= _MIN_COHORT_SIZE
    abundances = table.to_relative_abundance()
    totals, maxima = abundances.sum(axis=0), abundances.max(axis=0).toarray().ravel()
    groups = {group for taxon in set(taxa) for group in _get_path(taxon)}
    # A family or genus covers its members with the reads that are not classified below it, if there are many.
    remainders = {
        taxon.path[-1]
        for taxon, maximum in zip(taxa, maxima, strict=True)
        if taxon.path and (maximum >= _MIN_REMAINDER_ABUNDANCE or not is_cohort)
    }

    def is_listed(name: str) -> bool:
        return (taxon := parse_taxon(name)).path[-1] in (groups if taxon.genus else remainders)

    is_missing = np.zeros(len(_TAXA), dtype=bool)
    is_missing[_BV_WEIGHTS > 0] = [not any(map(is_listed, (name, *row[1]))) for name, row in _BV_TAXA.items()]
    is_missing[-1] = is_shortfall_known and not is_listed(_OTHER_TAXON)
    has_target_list = feature_count <= _MAX_TARGET_COUNT and (
        sample_count >= _MIN_BATCH_SIZE or table.unit not in ("counts", "percent", "proportion")
    )
    # A table that lists incidental taxa was not cut to targets, but a major taxon may have been removed.
    is_lactobacillus = np.array(["Lactobacillus" in taxon.path for taxon in taxa])
    is_bv = np.array(list(map(_is_bv_taxon, taxa)))
    bv_count = int(is_bv.sum())
    has_incidental_taxa = (~is_lactobacillus).sum() - bv_count >= max(bv_count, 3)
    missing_weights = _BV_WEIGHTS * is_missing
    missing_weight = missing_weights.max() if has_incidental_taxa else missing_weights.sum()
    if has_target_list and not is_cohort and _resembles_sequencing(table):
        # A few samples often lack the rarer genera, and lack the major ones too unless one has BV taxa.
        lacks_major_taxa = (
            missing_weights.max() >= _MIN_MISSING_WEIGHT or missing_weight > _MAX_UNDETECTED_WEIGHT
        )
        has_target_list = lacks_major_taxa and (abundances @ is_bv.astype(float)).max() >= _MIN_BV_ABUNDANCE
    is_missing &= is_shortfall_known or (
        (is_cohort or has_target_list) and missing_weight >= _MIN_MISSING_WEIGHT
    )

    is_unresolved = np.array([bool(taxon.path) and taxon.path[-1] in _LACTOBACILLUS_GROUPS for taxon in taxa])
    if not (totals[is_lactobacillus].any() if is_cohort else is_lactobacillus.any()):
        is_evident = sample_count >= _MIN_BATCH_SIZE or is_shortfall_known
        family_total = totals[[taxon.path[-1:] == ("Lactobacillaceae",) for taxon in taxa]].sum()
        is_missing[_IS_LACTOBACILLUS] = is_evident and family_total < 0.2 * sample_count
    elif is_cohort or is_shortfall_known:
        # L. iners is in most cohorts and is easy to identify. L. crispatus often has a relative's name.
        is_resolved = totals[is_lactobacillus & ~is_unresolved].sum() > totals[is_unresolved].sum()
        is_missing[0] = is_resolved and not is_listed(_LACTOBACILLI[0])
        is_missing[1] = not is_unresolved.any() and not any(map(is_listed, _CRISPATUS_NAMES))
    if is_missing.any() and not has_incidental_taxa and not is_unresolved.any():
        is_missing[2 : len(_LACTOBACILLI)] = [not is_listed(name) for name in _LACTOBACILLI[2:]]
    return is_missing


def _resembles_sequencing(table: AbundanceTable) -> bool:
    """Return whether `table` has enough taxa for a profile, in relative abundances or plausible reads."""
    totals = table.totals[table.totals > 0]
    if len(table.features) < _MIN_PROFILE_TAXON_COUNT or not totals.size:
        return False
    has_read_totals = totals.max() <= min(_MAX_READ_COUNT, _MAX_DEPTH_RATIO * np.median(totals))
    return table.unit in ("percent", "proportion") or (table.unit == "counts" and bool(has_read_totals))


def _get_path(taxon: Taxon) -> tuple[str, ...]:
    return (*taxon.path, *(parse_taxon(taxon.suspected).path if taxon.suspected else ()))


@lru_cache(maxsize=10_000)
def _is_bv_taxon(taxon: Taxon) -> bool:
    groups = [parse_taxon(name) for genus, (_, aliases) in _BV_TAXA.items() for name in (genus, *aliases)]
    return any(group.path[-1] in (_get_path(taxon) if group.genus else taxon.path[-1:]) for group in groups)


def _normalize(weights: np.ndarray) -> np.ndarray:
    return weights / (weights.sum() or 1)


def _format_taxa(is_selected: np.ndarray) -> str:
    names = [name for name, is_included in zip(_TAXA, is_selected, strict=True) if is_included]
    if is_selected[_IS_LACTOBACILLUS].all():
        names = ["Lactobacillus", *names[len(_LACTOBACILLI) :]]
    names.sort(key=lambda name: name in _LACTOBACILLI[2:])
    return ", ".join(names) if len(names) <= 4 else f"{', '.join(names[:3])} or {len(names) - 3} other taxa"
