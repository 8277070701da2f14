"""Detect samples that are clearly not vaginal: gut, oral or reagent communities."""

from functools import cache

import numpy as np

from bvkit.inference.matching import get_rank_index
from bvkit.taxonomy import habitats
from bvkit.taxonomy.catalogue import NOT_BACTERIA, ORDER
from bvkit.taxonomy.name_parser import is_unnamed_group_code
from bvkit.taxonomy.taxon import Taxon, parse_taxon

_VAGINAL_TAXA = habitats.TYPICAL_VAGINAL_TAXA | habitats.OTHER_VAGINAL_TAXA


def build_habitat_indicators(taxa: list[Taxon]) -> np.ndarray:
    """Return a (taxon_count, 4) indicator matrix: non-vaginal, typically vaginal, gut, vagina-specific."""
    indicators_by_taxon = {taxon: _classify_habitat(taxon) for taxon in set(taxa)}
    return np.array([indicators_by_taxon[taxon] for taxon in taxa], dtype=np.float64)


def is_non_vaginal_sample(
    non_vaginal: np.ndarray, typical: np.ndarray, gut: np.ndarray, specific: np.ndarray
) -> np.ndarray:
    """Classify samples by their total relative abundance in each column of `build_habitat_indicators`.

    The last rule detects rodent and avian guts, which other lactobacilli dominate. It requires `specific`
    to be near zero, because a genus-level table cannot identify the vaginal lactobacilli.
    """
    return (
        ((non_vaginal >= 0.15) & (non_vaginal > typical))
        | ((non_vaginal >= 0.08) & (non_vaginal > 5 * typical))
        | ((gut >= 0.1) & (gut > 20 * specific))
    )


def is_reagent_taxon(taxon: Taxon) -> bool:
    """Return whether `taxon` is a common reagent contaminant that is not a vaginal taxon."""
    return not habitats.REAGENT_TAXA.isdisjoint(taxon.path) and _VAGINAL_TAXA.isdisjoint(taxon.path)


def _classify_habitat(taxon: Taxon) -> tuple[bool, bool, bool, bool]:
    groups, is_non_vaginal = set(taxon.path), _is_non_vaginal_taxon(taxon)
    is_typical = not groups.isdisjoint(habitats.TYPICAL_VAGINAL_TAXA)
    is_gut = is_non_vaginal and not groups.isdisjoint(habitats.GUT_TAXA)
    is_specific = is_typical and (
        "Lactobacillus" not in groups or not groups.isdisjoint(habitats.VAGINAL_LACTOBACILLI)
    )
    return is_non_vaginal, is_typical, is_gut, is_specific


def _is_non_vaginal_taxon(taxon: Taxon) -> bool:
    """Return False for an unrecognised name or an ancestor of a vaginal taxon: neither is evidence."""
    if (
        not taxon.recognised
        or taxon.suspected
        or get_rank_index(taxon) < ORDER
        or taxon.ranks[0] in NOT_BACTERIA
    ):
        return False
    lowest_group = next(group for group in reversed(taxon.path) if not is_unnamed_group_code(group))
    if lowest_group in habitats.NON_VAGINAL_FAMILIES:
        return True
    return taxon.species in habitats.NON_VAGINAL_SPECIES or (
        _VAGINAL_TAXA.isdisjoint(taxon.path) and lowest_group not in _collect_vaginal_ancestors()
    )


@cache
def _collect_vaginal_ancestors() -> set[str]:
    return {group for name in _VAGINAL_TAXA for group in parse_taxon(name).path}
