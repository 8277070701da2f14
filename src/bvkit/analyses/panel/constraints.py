"""Resolve `panel_include`, `panel_exclude` and `panel_targets` to targets."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bvkit.analyses.panel.curves import RATIOS
from bvkit.analyses.panel.settings import PanelSettings
from bvkit.analyses.panel.targets import Target, TargetSet, build_target_set, resolve_identity
from bvkit.cohort.feature_taxa import parse_table_taxa
from bvkit.core.errors import InputError, format_names
from bvkit.core.files import expand_path
from bvkit.core.settings.input import InputOptions
from bvkit.io.datasets import get_public_cohorts
from bvkit.io.load import load_cohort
from bvkit.taxonomy.taxon import parse_taxon
from bvkit.training.dataset import Dataset
from bvkit.training.feature_lookup import find_taxon_column


@dataclass(frozen=True, eq=False)
class PanelConstraints:
    """The indices of the required and the allowed targets, and the maximum panel size."""

    include: np.ndarray
    allowed: np.ndarray
    max_size: int
    min_prevalence: float = 0.0
    unavailable_names: tuple[str, ...] = ()
    """The targets of a table in `panel_targets` that the cohort does not have."""

    def list_sizes(self, basis: int) -> range:
        """Return the panel sizes to evaluate. Ratios require at least two targets."""
        return range(max(self.include.size, 2 if basis == RATIOS else 1), self.max_size + 1)


def resolve_targets(dataset: Dataset, settings: PanelSettings) -> tuple[TargetSet, PanelConstraints]:
    """Build the cohort's targets and validate the settings that name them."""
    assay_names, taxon_names = _read_target_names(settings.panel_targets)
    requested_names = [*settings.panel_include, *settings.panel_exclude, *taxon_names, *assay_names]
    target_set = build_target_set(dataset.cohort.table, requested_names)
    targets, finder = target_set.targets, _TargetFinder(dataset, target_set)
    include = finder.require_targets(settings.panel_include, "panel_include")
    exclude = finder.require_targets(settings.panel_exclude, "panel_exclude")
    _validate_included_targets(dataset, [targets[index] for index in include], [targets[i] for i in exclude])
    if settings.panel_targets:
        assay_indices = {name: finder.find_target(name) for name in assay_names}
        allowed = [*finder.require_targets(taxon_names, "panel_targets"), *assay_indices.values()]
    else:
        assay_indices, allowed = {}, [index for index, target in enumerate(targets) if target.is_candidate]
    allowed_indices = sorted(
        index
        for index in {*allowed, *include}
        if index is not None
        and (
            index in include
            or not any(_is_excluded_with(targets[other], targets[index]) for other in exclude)
        )
    )
    return target_set, PanelConstraints(
        include=np.array(include, dtype=np.intp),
        allowed=np.array(allowed_indices, dtype=np.intp),
        max_size=min(settings.panel_max, len(allowed_indices)),
        min_prevalence=settings.min_prevalence,
        unavailable_names=tuple(name for name, index in assay_indices.items() if index is None),
    )


def _is_excluded_with(excluded: Target, target: Target) -> bool:
    """Return whether excluding `excluded` excludes `target`: a genus also excludes its species."""
    return excluded is target or (excluded.contains(target) and bool(parse_taxon(excluded.model_name).genus))


def _read_target_names(entries: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Return the target names in the entries that are tables, and the other entries."""
    assay_names: list[str] = []
    taxon_names = []
    for entry in entries:
        if entry not in get_public_cohorts() and not expand_path(entry).is_file():
            taxon_names.append(entry)
            continue
        try:
            assay_names += load_cohort(entry, InputOptions(), keep_empty=True).table.features
        except InputError as error:
            raise InputError(
                f"`panel_targets` names the table {entry!r}, which cannot be read with the default options, "
                f"so name each of its targets instead. {error}"
            ) from None
    return assay_names, taxon_names


def _validate_included_targets(dataset: Dataset, included: list[Target], excluded: list[Target]) -> None:
    if conflicts := [target.name for target in included if target in excluded]:
        raise InputError(
            f"`panel_include` and `panel_exclude` must not overlap; both name {format_names(conflicts)}. "
            "List each taxon in only one of them."
        )
    for first, second in combinations(included, 2):
        if first.overlaps(second):
            raise InputError(
                f"`panel_include` names {first.name!r} and {second.name!r}, and one contains the other. A "
                "panel's targets must not overlap: remove one of them."
            )
    if undetected := [target.name for target in included if not dataset.X[:, target.members].any()]:
        raise InputError(
            f"Each taxon in `panel_include` must be detected in at least one labelled sample; none of "
            f"{dataset.cohort.name} contains {format_names(undetected)}. Remove it from `panel_include`."
        )


class _TargetFinder:
    """Finds a target by its name, a synonym, or the name of one of its features."""

    def __init__(self, dataset: Dataset, target_set: TargetSet) -> None:
        self._dataset, self._target_set = dataset, target_set
        self._index_by_name = {
            name.casefold(): index
            for index, target in enumerate(target_set.targets)
            for name in (target.name, target.feature)
        }
        # A feature's name can denote both a genus and its only species; the target's own name has priority.
        self._index_by_name |= {target.name.casefold(): i for i, target in enumerate(target_set.targets)}
        self._index_by_group = {
            target.path[-1]: index for index, target in enumerate(target_set.targets) if target.path
        }

    def find_target(self, name: str) -> int | None:
        if (index := self._index_by_name.get(name.casefold())) is not None:
            return index
        taxon = resolve_identity(parse_taxon(name))
        is_searchable = taxon.recognised and not self._target_set.is_by_feature
        return self._index_by_group.get(taxon.path[-1]) if is_searchable else None

    def require_targets(self, names: list[str] | tuple[str, ...], parameter: str) -> list[int]:
        """Return the unique indices of the targets `names`, in order."""
        indices = []
        for name in names:
            try:
                index = self.find_target(name)
                indices.append(self._find_by_feature(name) if index is None else index)
            except InputError as error:
                cohort_name = self._dataset.cohort.name
                raise InputError(f"`{parameter}` names {name!r} for {cohort_name}. {error}") from None
        return list(dict.fromkeys(indices))

    def _find_by_feature(self, name: str) -> int:
        """Return the lowest target that contains the feature `name`."""
        column = find_taxon_column(self._dataset, name)
        if self._target_set.is_by_feature:
            return column
        for group in reversed(resolve_identity(parse_table_taxa(self._target_set.table)[column]).path):
            if group in self._index_by_group:
                return self._index_by_group[group]
        raise InputError("It is not a named genus or species, so it is never a target.")
