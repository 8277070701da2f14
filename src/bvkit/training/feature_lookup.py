"""Resolve a taxon name from a setting to a column of the dataset."""

import numpy as np

from bvkit.cohort.feature_taxa import parse_table_taxa
from bvkit.core.errors import InputError, suggest_choice
from bvkit.taxonomy.taxon import parse_taxon
from bvkit.training.dataset import Dataset


def find_taxon_column(dataset: Dataset, name: str) -> int:
    """Return the column that matches `name` by feature name, else by display name, else by taxon."""
    features = dataset.cohort.table.features
    display_names = dataset.display_names[: len(features)]
    casefolded_name, taxon = name.casefold(), parse_taxon(name)
    matchers = (
        lambda: [feature == name for feature in features],
        lambda: [feature.casefold() == casefolded_name for feature in features],
        lambda: [candidate.casefold() == casefolded_name for candidate in display_names],
        lambda: [
            taxon.recognised and candidate.name == taxon.name
            for candidate in parse_table_taxa(dataset.cohort.table)
        ],
    )
    for matcher in matchers:
        columns = np.flatnonzero(matcher())
        if columns.size == 1:
            return int(columns[0])
        if columns.size:
            raise InputError(
                f"{name!r} matches {columns.size:,} features. Specify one, such as {features[columns[0]]!r}, "
                "or aggregate them with `rank`."
            )
    if name in dataset.cohort.covariates:
        raise InputError(f"{name!r} is a covariate, not a taxon.")
    raise InputError(f"The table has no taxon {name!r}. {suggest_choice(name, display_names)}")
