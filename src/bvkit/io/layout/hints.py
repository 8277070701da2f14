"""`Hints`: the information about a table that is available before it is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

import pandas as pd

from bvkit.cohort.cells import fold_text, match_columns
from bvkit.core.errors import InputError, suggest_choice
from bvkit.core.settings.input import InputOptions
from bvkit.io.filters import parse_condition
from bvkit.io.id_matching import count_id_matches
from bvkit.io.layout.headers import Role, classify_header, is_summary_name
from bvkit.io.plates.targets import TargetSettings


@dataclass(frozen=True, eq=False)
class Hints:
    """External evidence for distinguishing taxa, samples and metadata."""

    options: InputOptions = field(default_factory=InputOptions)
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    known_taxa: frozenset[str] = frozenset()
    """Feature names from a taxonomy table or a model."""
    known_samples: frozenset[str] = frozenset()
    """Names that the layout has already shown to be sample IDs."""
    default_sample_id: str = "sample"
    """The ID for a single-sample format that stores none."""
    targets: TargetSettings = field(default_factory=TargetSettings)
    """The content of the `targets` table."""

    @cached_property
    def option_columns(self) -> list[str]:
        """The metadata columns that the options refer to."""
        options = self.options
        names = [options.label, options.population, options.subject, options.study, options.id_column]
        names += [options.time, options.group]
        names += [*options.covariate, *(parse_condition(condition)[0] for condition in options.where)]
        return [name for name in names if name]

    def with_orientation(self, taxa_in: Literal["rows", "columns"]) -> Hints:
        """Return a copy with the `taxa_in` option set, for a format with a fixed orientation."""
        return replace(self, options=replace(self.options, taxa_in=taxa_in))

    def classify_name(self, name: str) -> Role:
        """Return "taxon" for one of `known_taxa`, and otherwise the role that `name` implies."""
        return "taxon" if name in self.known_taxa else classify_header(name)

    def is_known_sample(self, name: str) -> bool:
        """Return whether `name` is one of `known_samples` or an ID in the metadata."""
        return name in self.known_samples or (name in self._metadata_ids and not is_summary_name(name))

    @cached_property
    def _metadata_ids(self) -> set[str]:
        columns = (set(cells) for _, cells in self.metadata.items())
        return {cell for cells in columns if len(cells) > 0.9 * len(self.metadata) for cell in cells} - {""}

    def get_explicit_roles(self, names: Sequence[str], source: str) -> dict[str, Role]:
        """Return the roles that the options assign to any of `names`."""
        options = self.options
        roles: dict[str, Role] = dict.fromkeys(
            _match_patterns(options.taxon, names, "taxon", source), "taxon"
        )
        roles |= dict.fromkeys(_match_patterns(options.not_taxon, names, "not_taxon", source), "metadata")
        for name in self.option_columns:
            if not match_columns(name, list(self.metadata.columns)):
                roles |= dict.fromkeys(match_columns(name, names), "metadata")
        return roles

    def compute_metadata_overlap(self, names: Sequence[str]) -> float:
        """Return the overlap coefficient between `names` and the best-matching metadata column."""
        if self.metadata.empty or not names:
            return 0.0
        max_count = max(count_id_matches(names, self.metadata).values(), default=0)
        return max_count / min(len(set(names)), len(self.metadata))


def _match_patterns(patterns: Sequence[str], names: Sequence[str], parameter: str, source: str) -> list[str]:
    """Return the `names` that match `patterns`, in which * is the only wildcard. Each must match."""
    all_matches = []
    for pattern in patterns:
        glob = fold_text(pattern).replace("[", "[[]").replace("?", "[?]")
        if "*" in glob:
            matches = [name for name in names if fnmatchcase(fold_text(name), glob)]
        else:
            matches = match_columns(pattern, names)
        if not matches:
            raise InputError(
                f"{source} has no column or row {pattern!r} for `{parameter}`. "
                f"{suggest_choice(pattern, names[:5000])}"
            )
        all_matches += matches
    return all_matches
