"""A model's input specification: taxa aggregated into input columns, followed by covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bvkit.cohort.table import AbundanceTable
from bvkit.core.settings.base import Rank
from bvkit.model.checks import require, require_finite_array, require_index_array

UNUSED = -1
Basis = Literal["shares", "targets", "reads"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Inputs:
    """The taxa known to a model, and the input column to which each contributes."""

    names: tuple[str, ...]
    """Display name of each input column: a taxon or a guild."""
    taxa: tuple[str, ...]
    """Feature names of the known taxa in the training table."""
    lineages: tuple[str, ...]
    """Lineage of each known taxon; empty if the training table had none."""
    column: np.ndarray
    """Input column index of each known taxon, or `UNUSED`."""
    mean_abundance: np.ndarray
    """Mean relative abundance of each known taxon in training: its prior weight for an unresolved name."""
    max_abundance: np.ndarray
    """Maximum relative abundance of each known taxon in training."""
    basis: Basis = "shares"
    """Unit of the inputs: fraction of the sample, fraction of the inputs' sum (a panel), or read count."""
    coarsest_rank: Rank = "order"
    """A feature classified only above this rank is not matched to the known taxa that it contains."""
    accepts_unknown_taxa: bool = False
    """Whether a recognised taxon outside `taxa` counts as placed, although it contributes to no input."""
    uses_suspected_identity: bool = False
    """Whether a probable misnomer, such as Shuttleworthia for BVAB1, is matched as the suspected taxon."""
    expects_unresolved: bool = False
    """Whether a known genus or family receives all reads of that name, even if taxa within it are known."""
    higher_ranks_are_residual: bool = False
    """Whether a known family or order receives only reads unclassified below it, excluding its genera."""
    covariates: tuple[str, ...] = ()
    covariate_range: np.ndarray | None = None
    """Training minimum and maximum of each covariate, of shape (2, covariate_count)."""

    @classmethod
    def from_table(
        cls,
        table: AbundanceTable,
        display_names: Sequence[str],
        columns: Sequence[int] | np.ndarray | None = None,
        *,
        basis: Basis = "shares",
        covariates: Mapping[str, np.ndarray] | None = None,
    ) -> Inputs:
        """Create one input per index in `columns` of a training table; by default, one per feature."""
        feature_count = len(table.features)
        selected_indices = np.arange(feature_count) if columns is None else np.asarray(columns)
        column = np.full(feature_count, UNUSED)
        column[selected_indices] = np.arange(selected_indices.size)
        abundances = table.to_relative_abundance()
        ranges = [_compute_observed_range(values) for values in (covariates or {}).values()]
        return cls(
            names=tuple(display_names[index] for index in selected_indices.tolist()),
            taxa=table.features,
            lineages=table.lineages or ("",) * feature_count,
            column=column,
            mean_abundance=np.asarray(abundances.mean(axis=0)),
            max_abundance=abundances.max(axis=0).toarray().ravel(),
            basis=basis,
            accepts_unknown_taxa=basis == "targets",
            covariates=tuple(covariates or ()),
            covariate_range=np.array(ranges).T if ranges else None,
        )

    @classmethod
    def from_guilds(
        cls,
        guilds: Mapping[str, Sequence[str]],
        unused_taxa: Sequence[str] = (),
        *,
        basis: Basis = "shares",
        coarsest_rank: Rank = "genus",
        expects_unresolved: bool = True,
    ) -> Inputs:
        """Create one input per guild: the sum of its members, which are taxa of any rank.

        A feature matches the lowest-ranked member that contains it. `unused_taxa` contribute to no input.
        """
        taxa = (*(member for members in guilds.values() for member in members), *unused_taxa)
        member_counts = [*map(len, guilds.values()), len(unused_taxa)]
        return cls(
            names=tuple(guilds),
            taxa=taxa,
            lineages=("",) * len(taxa),
            column=np.repeat([*range(len(guilds)), UNUSED], member_counts),
            mean_abundance=np.ones(len(taxa)),
            max_abundance=np.zeros(len(taxa)),
            basis=basis,
            coarsest_rank=coarsest_rank,
            accepts_unknown_taxa=True,
            uses_suspected_identity=True,
            expects_unresolved=expects_unresolved,
        )

    @property
    def column_count(self) -> int:
        """Number of input columns, including covariates."""
        return len(self.names) + len(self.covariates)

    def sum_by_column(self, values: np.ndarray) -> np.ndarray:
        """Sum `values`, one per known taxon, by input column."""
        is_used = self.column != UNUSED
        return np.bincount(self.column[is_used], values[is_used], len(self.names))

    def check(self) -> None:
        """Raise `MalformedModelError` unless the fields are consistent. Messages use the stored keys."""
        taxon_count = len(self.taxa)
        require(taxon_count and self.names, "inputs.taxa and inputs.names must not be empty")
        require(
            len(self.lineages) == taxon_count,
            f"inputs.lineages must have one entry per taxon ({taxon_count}), got {len(self.lineages)}",
        )
        require_index_array("inputs.column", self.column, taxon_count, UNUSED, len(self.names))
        for name, abundances in (
            ("inputs.usual", self.mean_abundance),
            ("inputs.highest", self.max_abundance),
        ):
            require_finite_array(name, abundances, taxon_count)
            require(((abundances >= 0) & (abundances <= 1 + 1e-9)).all(), f"{name} must be in [0, 1]")
        require(
            bool(self.covariates) == (self.covariate_range is not None),
            "inputs.covariates and inputs.covariate_range must be given together",
        )
        if self.covariate_range is not None:
            require_finite_array("inputs.covariate_range", self.covariate_range, 2, len(self.covariates))


def _compute_observed_range(values: np.ndarray) -> tuple[float, float]:
    observed = values[~np.isnan(values)]
    return (observed.min(), observed.max()) if observed.size else (0.0, 0.0)
