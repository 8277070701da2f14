"""A scikit-learn transformer that aligns tables classified with different reference databases."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from bvkit.cohort.feature_taxa import UNASSIGNED, build_aggregation_matrix
from bvkit.cohort.shared_taxa import find_lowest_group, format_group_name
from bvkit.core.errors import InputError, format_names, suggest_choice
from bvkit.taxonomy.catalogue import RANKS
from bvkit.taxonomy.taxon import Taxon, parse_taxon


class TaxonHarmoniser(TransformerMixin, BaseEstimator):
    """Sum a DataFrame's columns by taxon, so that tables from different databases get the same columns.

    `fit` learns the taxa at `rank` from the column names. `transform` accepts any names, in any number and
    order: each column is added to the lowest learned taxon that contains it, or else to `Unassigned`, so
    row totals are preserved. Names are interpreted sensu lato (Prevotella includes Hoylesella). If `fit`
    recognises no taxon, `transform` returns its input values unchanged.

    Pass only taxon columns; use a `ColumnTransformer` to bypass covariates.

    Parameters
    ----------
    rank : str
        The taxonomic rank of the output columns, from "kingdom" to "species".

    Raises
    ------
    InputError
        From `fit`, if `rank` is invalid. From `transform`, if no column belongs to a learned taxon.

    Examples
    --------
    >>> import pandas as pd
    >>> from bvkit import TaxonHarmoniser
    >>> training = pd.DataFrame({"Lactobacillus iners": [60], "Atopobium vaginae": [40]})
    >>> harmoniser = TaxonHarmoniser().fit(training)
    >>> harmoniser.get_feature_names_out().tolist()
    ['Lactobacillus', 'Atopobium', 'Unassigned']
    >>> harmoniser.transform(pd.DataFrame({"Fannyhessea vaginae": [7], "Blautia": [3]})).tolist()
    [[0.0, 7.0, 3.0]]
    """

    def __init__(self, rank: str = "genus") -> None:
        self.rank = rank

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn the output taxa from the column names of `X`, and return the estimator."""
        if self.rank not in RANKS:
            raise InputError(
                f"`rank` must be a taxonomic rank; got {self.rank!r}. {suggest_choice(str(self.rank), RANKS)}"
            )
        validate_data(self, X, accept_sparse="csr")
        self.groups_: dict[str, str] = {}
        for name in getattr(self, "feature_names_in_", ()):
            taxon = parse_taxon(name)
            if taxon.recognised:
                group = self._get_group_name(taxon)
                self.groups_.setdefault(group, format_group_name(group, taxon))
        return self

    def transform(self, X: Any) -> Any:
        """Return `X` with its columns summed into the learned taxa."""
        check_is_fitted(self)
        if not self.groups_:
            return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        names = [str(name) for name in (X.columns if hasattr(X, "columns") else self.feature_names_in_)]
        values = check_array(X, accept_sparse="csr", dtype=np.float64)
        if values.shape[1] != len(names):
            raise InputError(f"`X` must be a DataFrame or have {len(names)} columns; got {values.shape[1]}.")
        groups = set(self.groups_)
        targets = [
            self.groups_.get(find_lowest_group(parse_taxon(name).path, groups), UNASSIGNED) for name in names
        ]
        if set(targets) == {UNASSIGNED}:
            raise InputError(
                f"No column of `X` ({format_names(names, 3)}) belongs to a taxon seen in training."
            )
        return values @ build_aggregation_matrix(targets, list(self.get_feature_names_out()))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the learned taxa, followed by `Unassigned`."""
        check_is_fitted(self)
        if self.groups_:
            return np.array([*self.groups_.values(), UNASSIGNED], dtype=object)
        default_names = [f"x{column}" for column in range(self.n_features_in_)]
        names = getattr(
            self, "feature_names_in_", default_names if input_features is None else input_features
        )
        return np.array(names, dtype=object)

    def _get_group_name(self, taxon: Taxon) -> str:
        """Return the taxon's broadest name at `rank`, or its lowest name if it is unresolved at `rank`."""
        higher_ranks = set(taxon.ranks[: RANKS.index(self.rank)])
        candidates = [group for group in taxon.path if group not in higher_ranks]
        if self.rank == "species":
            candidates = [
                group for group in candidates if parse_taxon(group).species or group == taxon.species
            ]
        return (
            candidates[0]
            if candidates and taxon.get_name_at(self.rank)
            else find_lowest_group(taxon.path, higher_ranks)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
