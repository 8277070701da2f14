"""Assay targets: the named genera and species of a table, each the sum of the features within it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bvkit.cohort.feature_taxa import build_display_names, parse_table_taxa
from bvkit.cohort.shared_taxa import format_group_name
from bvkit.cohort.table import AbundanceTable
from bvkit.taxonomy.catalogue import GENUS
from bvkit.taxonomy.taxon import Taxon, parse_taxon

_MIN_NAMED_FRACTION = 0.5


@dataclass(frozen=True)
class Target:
    """A taxon or feature that one assay measures."""

    name: str
    feature: str
    """The table's name if the target is one feature, else `name`."""
    model_name: str
    """The name that a model stores, which parses as this target."""
    path: tuple[str, ...]
    """The taxon and its ancestors; empty for an unrecognised feature."""
    members: tuple[int, ...]
    """The indices of the features that are summed."""
    unresolved: tuple[int, ...] = ()
    """For a species, the features of its genus that have no species."""
    is_candidate: bool = True
    """Whether the target can be selected without being requested by name."""

    def contains(self, other: Target) -> bool:
        return self is other or (bool(self.path) and self.path[-1] in other.path)

    def overlaps(self, other: Target) -> bool:
        return self.contains(other) or other.contains(self)


@dataclass(frozen=True, eq=False)
class TargetSet:
    """The targets of one table."""

    table: AbundanceTable
    targets: Sequence[Target]
    is_by_feature: bool
    """Whether each feature is a target, as in an assay's table or one that is mostly without genus names."""

    def sum_features(self, X: sparse.csr_array, *, unresolved: bool = False) -> sparse.csr_array:
        """Sum the feature columns of `X` over each target's members, or over its `unresolved` features."""
        index_lists = [target.unresolved if unresolved else target.members for target in self.targets]
        rows = np.array([index for indices in index_lists for index in indices], dtype=np.intp)
        columns = np.repeat(np.arange(len(index_lists)), list(map(len, index_lists)))
        return X @ sparse.csr_array((np.ones(rows.size), (rows, columns)), (X.shape[1], len(index_lists)))


def resolve_identity(taxon: Taxon) -> Taxon:
    """Return the suspected identity of `taxon`, such as BVAB2 for Ruminococcaceae_3, or else `taxon`."""
    return parse_taxon(taxon.suspected) if taxon.suspected else taxon


def build_target_set(table: AbundanceTable, requested_names: Iterable[str] = ()) -> TargetSet:
    """List the named genera and species, and any other taxon or feature in `requested_names`."""
    taxa = list(map(resolve_identity, parse_table_taxa(table)))
    named_groups = {taxon: _get_genus_and_species(taxon) for taxon in set(taxa)}
    abundance = np.asarray(table.to_relative_abundance().sum(axis=0))
    named_abundance = abundance[[bool(named_groups[taxon]) for taxon in taxa]].sum()
    if table.unit == "copies" or named_abundance < _MIN_NAMED_FRACTION * abundance.sum():
        names = build_display_names(table)
        features = [
            Target(names[index], feature, feature, taxa[index].path * taxa[index].recognised, (index,))
            for index, feature in enumerate(table.features)
        ]
        return TargetSet(table, features, is_by_feature=True)

    members, unresolved = defaultdict(list), defaultdict(list)
    for index, taxon in enumerate(taxa):
        for group in taxon.path * taxon.recognised:
            members[group].append(index)
        if taxon.genus and (not taxon.species or "/" in taxon.species):
            unresolved[taxon.genus].append(index)
    all_groups = dict.fromkeys(named_groups[taxon] for taxon in taxa)
    # A genus that consists of one species in this table is that species' target.
    candidates = dict.fromkeys(group for groups in all_groups for group in groups)
    for genus, species in (groups for groups in all_groups if len(groups) == 2):
        if members[genus] == members[species]:
            del candidates[genus]

    def build_target(group: str) -> Target:
        indices = tuple(members[group])
        taxon = taxa[indices[0]]
        return Target(
            name=group,
            feature=table.features[indices[0]] if len(indices) == 1 else group,
            model_name=format_group_name(group, taxon),
            path=taxon.path[: taxon.path.index(group) + 1],
            members=indices,
            unresolved=tuple(unresolved[taxon.genus]) if " " in group else (),
            is_candidate=group in candidates,
        )

    groups, unrecognised = dict(candidates), {}
    index_by_feature = {feature.casefold(): index for index, feature in enumerate(table.features)}
    for name in requested_names:
        column = index_by_feature.get(name.casefold())
        taxon = resolve_identity(parse_taxon(name)) if column is None else taxa[column]
        if taxon.recognised and members.get(taxon.path[-1]):
            groups[taxon.path[-1]] = None
        elif column is not None:
            feature = table.features[column]
            unrecognised[column] = Target(feature, feature, feature, (), (column,), is_candidate=False)
    return TargetSet(table, [*map(build_target, groups), *unrecognised.values()], is_by_feature=False)


def _get_genus_and_species(taxon: Taxon) -> tuple[str, ...]:
    """Return the genus and the species, in their broad sense, omitting a missing or placeholder name."""
    if not (taxon.recognised and taxon.genus.isalpha()):
        return ()
    groups = [group for group in taxon.path if group not in taxon.ranks[:GENUS]] or [taxon.genus]
    species = next((group for group in groups if " " in group), "")
    return (groups[0], species) if species.replace(" ", "", 1).isalpha() else (groups[0],)
