"""Map each taxon to the lowest taxonomic group that all of several tables measure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bvkit.cohort.feature_taxa import UNASSIGNED, format_lineage
from bvkit.taxonomy.catalogue import GENUS
from bvkit.taxonomy.taxon import Taxon, parse_taxon

TaxonPath = tuple[str, ...]

_MAX_UNRESOLVED_FRACTION = 0.1
"""A genus is poorly resolved when more than this fraction of its reads has no species assignment."""
_MIN_SPECIES_RATIO = 0.25
"""In a poorly resolved genus, a species is unmeasured below this ratio to the unresolved abundance."""


@dataclass(frozen=True)
class TaxonProfile:
    """The taxa of one table and their mean relative abundances."""

    taxa: Sequence[Taxon]
    mean_abundance: np.ndarray


def map_to_shared_taxa(profiles: Sequence[TaxonProfile], match_suspected: bool = True) -> list[list[str]]:
    """For each table and feature, name the lowest containing group that every table measures."""
    if match_suspected:
        profiles = _identify_markers(profiles)
    groups_by_table = [{group for taxon in profile.taxa for group in taxon.path} for profile in profiles]
    paths = [
        [_get_unambiguous_path(taxon, table_groups, groups_by_table) for taxon in profile.taxa]
        for profile, table_groups in zip(profiles, groups_by_table, strict=True)
    ]
    shared_groups = set.intersection(*map(_find_measured_groups, profiles, paths, strict=True))
    column_names: dict[str, str] = {"": UNASSIGNED}

    def get_column_name(taxon: Taxon, path: TaxonPath) -> str:
        group = find_lowest_group(path, shared_groups)
        if group not in column_names:
            column_names[group] = format_group_name(group, taxon)
        return column_names[group]

    return [
        list(map(get_column_name, profile.taxa, table_paths, strict=True))
        for profile, table_paths in zip(profiles, paths, strict=True)
    ]


def find_lowest_group(path: TaxonPath, groups: set[str]) -> str:
    """Return the last element of `path` that is in `groups`; empty if there is none."""
    return next((group for group in reversed(path) if group in groups), "")


def format_group_name(group: str, member: Taxon) -> str:
    """Return a feature name that parses as `group`: its name if recognised, else its lineage in `member`."""
    if parse_taxon(group).recognised and parse_taxon(group).name == group:
        return group
    if not member.recognised or group not in member.ranks:
        return group
    return format_lineage(member.ranks[: member.ranks.index(group) + 1])


def is_species_unmeasured[T: (float, np.ndarray)](
    species_abundance: T, unresolved_abundance: T
) -> np.ndarray:
    """Return whether most of a species' reads could be among those of its genus that have no species."""
    return np.less(species_abundance, _MIN_SPECIES_RATIO * unresolved_abundance)


def _identify_markers(profiles: Sequence[TaxonProfile]) -> list[TaxonProfile]:
    """Replace a suspected species with its identity if every table has it and they share no genus for it.

    BVAB2 then matches Ruminococcaceae_3, instead of both being summed into their family.
    """
    table_taxa = [set(profile.taxa) for profile in profiles]
    replacements: list[dict[Taxon, Taxon]] = [{} for _ in profiles]
    for name in {taxon.suspected for taxa in table_taxa for taxon in taxa if taxon.suspected}:
        marker = parse_taxon(name)
        matches = [
            [taxon for taxon in taxa if marker.contains(taxon)] or [t for t in taxa if t.suspected == name]
            for taxa in table_taxa
        ]
        shared_genera = set.intersection(*({taxon.genus for taxon in taxa} for taxa in matches)) - {""}
        if marker.species and all(matches) and not shared_genera:
            for replacement, taxa in zip(replacements, matches, strict=True):
                replacement |= dict.fromkeys(taxa, marker)
    return [
        TaxonProfile([replacement.get(taxon, taxon) for taxon in profile.taxa], profile.mean_abundance)
        for profile, replacement in zip(profiles, replacements, strict=True)
    ]


def _get_unambiguous_path(taxon: Taxon, table_groups: set[str], groups_by_table: list[set[str]]) -> TaxonPath:
    """Return `taxon.path`, truncated if the taxon may include a genus that only other tables report.

    GTDB's Bifidobacterium must not match another table's Bifidobacterium, which excludes Gardnerella.
    """
    if taxon.suspected:
        suspected = parse_taxon(taxon.suspected)
        if suspected.genus not in table_groups and any(
            suspected.genus in groups for groups in groups_by_table
        ):
            return tuple(group for group in taxon.path if group in suspected.path)
    return taxon.path


def _find_measured_groups(profile: TaxonProfile, paths: list[TaxonPath]) -> set[str]:
    """Return the groups that a table measures. An unresolved species is unmeasured, not absent."""
    group_abundance, unresolved_abundance = defaultdict[str, float](float), defaultdict[str, float](float)
    for taxon, path, abundance in zip(profile.taxa, paths, profile.mean_abundance.tolist(), strict=True):
        for group in path:
            group_abundance[group] += abundance
        if path and path[-1] == taxon.name == taxon.ranks[GENUS]:
            unresolved_abundance[path[-1]] += abundance
    poorly_resolved = {
        genus
        for genus, abundance in unresolved_abundance.items()
        if abundance > _MAX_UNRESOLVED_FRACTION * group_abundance[genus]
    }
    unmeasured = {
        group
        for path in set(paths)
        for index, genus in enumerate(path)
        if genus in poorly_resolved
        for group in path[index + 1 :]
        if is_species_unmeasured(group_abundance[group], unresolved_abundance[genus])
    }
    return set(group_abundance) - unmeasured
