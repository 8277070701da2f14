"""Factories for small tables and cohorts from literal values."""

import numpy as np
import pandas as pd
from scipy import sparse

from bvkit.cohort.cohort import Cohort
from bvkit.cohort.labels import Labels
from bvkit.cohort.table import AbundanceTable


def make_table(columns, ids=None, unit="counts", lineages=None):
    values = np.array(list(columns.values()), dtype=float).T
    ids = tuple(ids or (f"s{number}" for number in range(len(values))))
    return AbundanceTable(sparse.csr_array(values), ids, tuple(columns), unit, lineages)


def make_cohort(name, columns, ids=None, unit="counts", nugent=None, **fields):
    table = make_table(
        columns, ids or [f"{name}{number}" for number in range(len(next(iter(columns.values()))))], unit
    )
    if nugent is not None:
        score = np.array(nugent, dtype=float)
        y, category = (score >= 7).astype(np.int8), np.digitize(score, [4, 7]).astype(np.int8)
        fields["labels"] = Labels("nugent", "nugent", "Nugent 7-10 against 0-6", y, score, category)
    fields = {
        key: np.array(value, dtype=object) if isinstance(value, list) else value
        for key, value in fields.items()
    }
    return Cohort(name, table, fields.pop("metadata", pd.DataFrame(index=list(table.sample_ids))), **fields)


def get_columns(table):
    return dict(zip(table.features, table.values.toarray().T.tolist(), strict=True))
