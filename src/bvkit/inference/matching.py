"""Match a table's features to a model's taxa, independently of the reference database."""

from collections import defaultdict
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bvkit.model.inputs import UNUSED, Inputs
from bvkit.taxonomy.catalogue import GENUS, NOT_BACTERIA, ORDER, RANKS
from bvkit.taxonomy.lineage_parser import has_no_kingdom
from bvkit.taxonomy.name_parser import is_unnamed_group_code
from bvkit.taxonomy.taxon import Taxon, parse_taxon

_MIN_WEIGHT = 1e-9
_MAX_INDEPENDENT_OTUS = 8  # More OTUs of one taxon than this are treated as one co-occurring cluster.


class MatchType(StrEnum):
    """The relation of a feature to a model's taxa. The values appear in the `alignment` table."""

    SAME = "same"
    SAME_ID = "same ID"
    WITHIN = "within"
    SUSPECTED = "suspected"
    UNRESOLVED = "unresolved"
    NOT_USED = "not used"
    NEW = "new to the model"
    UNNAMED = "unnamed"
    """Unrecognised, or classified only at too high a rank, so it may be any taxon."""
    NOT_BACTERIAL = "not bacterial"


EXACT_MATCH_TYPES = (MatchType.SAME, MatchType.SAME_ID)


class Candidate(NamedTuple):
    """An input column that an unresolved feature may belong to. Each weight sums to 1 over the candidates."""

    column: int
    mean_weight: float
    max_weight: float
    cluster_id: int
    """Candidates with the same ID are OTUs of one taxon, and are imputed together."""


@dataclass(frozen=True, eq=False)
class Match:
    """The assignment of one feature's reads to the input columns."""

    type: MatchType
    column: int = UNUSED
    candidates: tuple[Candidate, ...] = ()
    """The possible input columns of an unresolved feature."""
    key: str = ""
    """Identifies the set of `candidates`. It also seeds their imputation, so it determines results."""
    max_abundance: float = 0.0
    """A name such as Lactobacillus matches the model's unclassified remainder up to this abundance."""
    min_rank_index: int = 0
    """The remainder also matches only in samples with a feature classified at this rank or lower."""
    fallback: Match | None = None
    """The match in samples that violate `max_abundance` or `min_rank_index`."""


def get_rank_index(taxon: Taxon) -> int:
    """Return the index in `RANKS` of the taxon's lowest known rank, or -1."""
    return RANKS.index(taxon.rank) if taxon.rank else -1


def to_assay_matches(matches: list[Match], taxa: list[Taxon]) -> list[Match]:
    """Adapt `matches` to an assay's overlapping targets: no fallbacks, and exact matches are exclusive."""
    exact_columns = {match.column for match in matches if match.type in EXACT_MATCH_TYPES}

    def convert_match(match: Match, taxon: Taxon) -> Match:
        is_proxy = (
            match.column not in exact_columns and not match.candidates and get_rank_index(taxon) >= GENUS
        )
        is_target = match.type in EXACT_MATCH_TYPES or is_proxy
        return Match(match.type, match.column) if is_target else Match(MatchType.NOT_USED)

    return list(map(convert_match, matches, taxa, strict=True))


class Matcher:
    """Matches features to one model's inputs. Each feature is matched independently of the others."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.columns: list[int] = inputs.column.tolist()
        self.taxa = [parse_taxon(*pair) for pair in zip(inputs.taxa, inputs.lineages, strict=True)]
        # All indices refer to `self.taxa`.
        self._index_by_name = {name: index for index, name in enumerate(inputs.taxa)}
        self._indices_by_identity: dict[object, list[int]] = defaultdict(list)
        self._indices_at_group: dict[str, list[int]] = defaultdict(list)
        self._indices_within_group: dict[str, list[int]] = defaultdict(list)
        self._indices_by_suspected_genus: dict[str, list[int]] = defaultdict(list)
        for index, taxon in enumerate(self.taxa):
            if taxon.path:
                self._indices_by_identity[taxon.ranks, taxon.detail].append(index)
                self._indices_at_group[taxon.path[-1]].append(index)
                for group in taxon.path:
                    self._indices_within_group[group].append(index)
            if taxon.suspected and not inputs.uses_suspected_identity:
                self._indices_by_suspected_genus[_get_genus(parse_taxon(taxon.suspected))].append(index)
        self._match_by_taxon: dict[Taxon, Match] = {}
        self._match_by_key: dict[str, Match] = {}

    @cached_property
    def is_id_based(self) -> bool:
        """Whether most training reads belonged to features without a recognised taxon name."""
        is_recognised = [taxon.recognised for taxon in self.taxa]
        return bool(self.inputs.mean_abundance[is_recognised].sum() < self.inputs.mean_abundance.sum() / 2)

    def match_feature(self, name: str, taxon: Taxon, lineage: str = "") -> Match:
        """Match by `name` if the model has it for the same taxon, and otherwise by `taxon`."""
        index = self._index_by_name.get(name)
        resolved = self._resolve_suspected(taxon)
        if index is not None and not (resolved.path and self.taxa[index].path not in ((), resolved.path)):
            if not parse_taxon(name).recognised:
                return Match(
                    MatchType.SAME if resolved.recognised else MatchType.SAME_ID, self.columns[index]
                )
            return self._match_known_taxon(index)
        if not taxon.path and has_no_kingdom(name, lineage):
            return Match(MatchType.NOT_BACTERIAL)
        if taxon not in self._match_by_taxon:
            match = self._match_taxon(resolved)
            is_suspected = resolved is not taxon and match.type in (MatchType.SAME, MatchType.WITHIN)
            self._match_by_taxon[taxon] = replace(match, type=MatchType.SUSPECTED) if is_suspected else match
        return self._match_by_taxon[taxon]

    def _resolve_suspected(self, taxon: Taxon) -> Taxon:
        return (
            parse_taxon(taxon.suspected) if taxon.suspected and self.inputs.uses_suspected_identity else taxon
        )

    def _match_taxon(self, taxon: Taxon) -> Match:
        by_identity = self._indices_by_identity
        identical = by_identity.get((taxon.ranks, taxon.detail)) or by_identity.get((taxon.ranks, ""), [])
        likely_genus = _get_genus(parse_taxon(taxon.suspected) if taxon.suspected else taxon)
        # A suspected identity contributes additional candidates.
        suspected_indices = self._indices_within_group.get(likely_genus, []) if taxon.suspected else []
        if len(identical) == 1 and (
            not suspected_indices or taxon.suspected == self.taxa[identical[0]].suspected
        ):
            return self._match_known_taxon(identical[0])
        if taxon.ranks[0] in NOT_BACTERIA:
            return Match(MatchType.NOT_BACTERIAL)
        if not taxon.path:
            return Match(MatchType.UNNAMED)
        lowest_group, reaches_order = taxon.path[-1], get_rank_index(taxon) >= ORDER
        if self._is_too_coarse(taxon) and lowest_group in self._indices_within_group:
            remainder_indices = self._indices_at_group.get(lowest_group)
            if remainder_indices and reaches_order:
                return self._match_candidates(f"={lowest_group}", remainder_indices)
            return Match(MatchType.UNNAMED)
        key, indices = self._find_candidate_indices(taxon)
        if lowest_group not in self._indices_within_group:
            suspected_indices = suspected_indices + self._indices_by_suspected_genus.get(likely_genus, [])
        if suspected_indices:
            key = f"{key}|{lowest_group}|{likely_genus}"
            return self._match_candidates(key, indices + suspected_indices, MatchType.SUSPECTED)
        if indices:
            return self._match_candidates(key, indices)
        if taxon.recognised and reaches_order:
            return Match(MatchType.NOT_USED if self.inputs.accepts_unknown_taxa else MatchType.NEW)
        return Match(MatchType.UNNAMED)

    def _find_candidate_indices(self, taxon: Taxon) -> tuple[str, list[int]]:
        """Return a key and the known taxa within `taxon`, else its lowest known ancestor or congeners."""
        lowest_group = taxon.path[-1]
        if len(alternatives := self._find_alternative_indices(taxon)) > 1:
            return lowest_group, alternatives
        is_expected = self.inputs.expects_unresolved and lowest_group in self._indices_at_group
        if lowest_group in self._indices_within_group and not is_expected:
            return lowest_group, self._indices_within_group[lowest_group]
        for group in reversed(taxon.path):
            if group in taxon.ranks[:ORDER] or (
                self.inputs.higher_ranks_are_residual and _is_classified_below(taxon, group)
            ):
                break
            if group in self._indices_at_group:
                return f"={group}", self._indices_at_group[group]
            is_genus = group not in (*taxon.ranks[:GENUS], taxon.species)
            if is_genus and group in self._indices_within_group and not self.inputs.accepts_unknown_taxa:
                return group, self._indices_within_group[group]
        return "", []

    def _find_alternative_indices(self, taxon: Taxon) -> list[int]:
        """Return the known species among those of a slash-separated assignment that has no broad species."""
        if "/" not in taxon.species or taxon.path[-2] != taxon.genus:
            return []
        names = (f"{taxon.genus} {epithet}" for epithet in taxon.species.partition(" ")[2].split("/"))
        return [index for name in names for index in self._indices_within_group.get(name, ())]

    def _match_known_taxon(self, index: int) -> Match:
        """Match a known taxon exactly, with a fallback for tables in which it includes its descendants."""
        taxon, column = self.taxa[index], self.columns[index]
        exact_match = Match(MatchType.SAME, column)
        if not taxon.path:
            return exact_match
        lowest_group = taxon.path[-1]
        descendant_indices = self._indices_within_group[lowest_group]
        descendants = [self.taxa[other] for other in descendant_indices if self.columns[other] != column]
        min_rank_index = max(
            (get_rank_index(other) for other in descendants if other.path[-1] != lowest_group), default=None
        )
        if min_rank_index is None or self.inputs.expects_unresolved:
            return exact_match
        if self._is_too_coarse(taxon):
            fallback = Match(MatchType.UNNAMED)
        else:
            fallback = self._match_candidates(lowest_group, descendant_indices)
        training_max = float(self.inputs.max_abundance[index])
        if not training_max:
            return replace(exact_match, fallback=fallback)
        return replace(
            exact_match,
            max_abundance=max(2 * training_max, training_max + 0.05),
            min_rank_index=min_rank_index if get_rank_index(taxon) >= GENUS else min(min_rank_index, GENUS),
            fallback=fallback,
        )

    def _match_candidates(
        self, key: str, indices: list[int], match_type: MatchType = MatchType.WITHIN
    ) -> Match:
        """Return a `match_type` match if the taxa at `indices` share a column, else an unresolved match."""
        if key not in self._match_by_key:
            unique_indices = np.unique(indices)
            columns, first_occurrences, inverse = np.unique(
                self.inputs.column[unique_indices], return_index=True, return_inverse=True
            )
            means, maxima = (
                np.bincount(inverse, abundances[unique_indices] + _MIN_WEIGHT)
                for abundances in (self.inputs.mean_abundance, self.inputs.max_abundance)
            )
            weights = means / means.sum(), maxima / maxima.sum()
            cluster_ids = map(self._get_cluster_id, unique_indices[first_occurrences].tolist())
            candidates = tuple(map(Candidate, columns.tolist(), *weights, cluster_ids, strict=True))
            self._match_by_key[key] = (
                Match(match_type, candidates[0].column)
                if len(candidates) == 1
                else Match(MatchType.UNRESOLVED, UNUSED, candidates, key)
            )
        return self._match_by_key[key]

    def _get_cluster_id(self, index: int) -> int:
        taxon = self.taxa[index]
        identical = self._indices_by_identity.get((taxon.ranks, taxon.detail), [])
        return identical[0] if len(identical) > _MAX_INDEPENDENT_OTUS else index

    def _is_too_coarse(self, taxon: Taxon) -> bool:
        return get_rank_index(taxon) < RANKS.index(self.inputs.coarsest_rank)


def _is_classified_below(taxon: Taxon, group: str) -> bool:
    """Return whether `taxon` has a named family or genus below its ancestor `group`."""
    ranks = taxon.ranks[: GENUS + 1]
    return group in ranks and any(
        name and not is_unnamed_group_code(name) for name in ranks[ranks.index(group) + 1 :]
    )


def _get_genus(taxon: Taxon) -> str:
    return taxon.genus or taxon.name
