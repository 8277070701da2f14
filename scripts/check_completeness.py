"""Truncate each public cohort in several ways, and count the built-in model's reversed and withheld calls.

Run it as `python scripts/check_completeness.py`.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

import bvkit
from bvkit.analyses.predict.compute import call_cohort
from bvkit.cohort.feature_taxa import parse_table_taxa
from bvkit.cohort.table import AbundanceTable
from bvkit.core.settings.calls import CallSettings
from bvkit.inference.calls import NO_CALL
from bvkit.io.datasets import get_public_cohorts

QPCR_GENERA = {"Lactobacillus", "Gardnerella", "Atopobium", "Fannyhessea", "Amygdalobacter", "Megasphaera"}
SMALL_TABLE_DRAW_COUNT = 300


def iter_truncations(table: AbundanceTable) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each truncation's name and the mask of the cells that it keeps."""
    abundances, paths = (
        table.to_relative_abundance().toarray(),
        [set(t.path) for t in parse_table_taxa(table)],
    )
    ranks = np.argsort(np.argsort(-abundances, axis=1), axis=1)
    for count in (3, 5, 10):
        yield f"top {count} per sample", ranks < count
    for threshold in (0.001, 0.01, 0.05):
        yield f"at least {threshold:.1%}", abundances >= threshold
    for count in (10, 20):
        yield f"top {count} overall", np.argsort(np.argsort(-abundances.mean(axis=0))) < count
    yield "qPCR targets", np.array([not path.isdisjoint(QPCR_GENERA) for path in paths])
    for name in ("Lactobacillus", "Lactobacillus iners", "Gardnerella", "Prevotella"):
        yield f"no {name}", np.array([name not in path for path in paths])


def truncate_table(table: AbundanceTable, mask: np.ndarray, renormalize: bool) -> AbundanceTable:
    values = table.to_relative_abundance().toarray() * mask
    truncated = select_columns(table, values, np.flatnonzero(values.any(axis=0)))
    return replace(truncated, values=truncated.to_relative_abundance()) if renormalize else truncated


def select_columns(table: AbundanceTable, values: np.ndarray, columns: np.ndarray) -> AbundanceTable:
    return AbundanceTable(
        sparse.csr_array(values[:, columns], dtype=float),
        table.sample_ids,
        tuple(table.features[column] for column in columns),
        "proportion",
        table.lineages and tuple(table.lineages[column] for column in columns),
    )


def iter_small_tables(table: AbundanceTable) -> Iterator[tuple[np.ndarray, AbundanceTable]]:
    """Yield the rows and the table of 4 random samples, resampled to 300 reads, if it has 8 to 15 taxa."""
    generator, abundances = np.random.default_rng(0), table.to_relative_abundance().toarray()
    for _ in range(SMALL_TABLE_DRAW_COUNT):
        rows = generator.choice(np.flatnonzero(table.totals > 0), 4, replace=False)
        counts = generator.multinomial(300, abundances[rows] * (1 - 1e-12))
        columns = np.flatnonzero(counts.any(axis=0))
        if 8 <= columns.size <= 15:
            yield rows, replace(select_columns(table.take(rows), counts, columns), unit="counts")


def main() -> None:
    model, settings, records = bvkit.load_model(), CallSettings(), []
    small_table_reasons: list[str] = []
    for name in get_public_cohorts():
        cohort = bvkit.read(name, keep_empty=True)
        try:
            whole = call_cohort(cohort, model, settings, drivers=False)[1]
        except bvkit.InputError as error:
            print(f"{name}: {error}")
            continue
        incomplete_count = sum(reason.startswith("incomplete") for reason in whole.reason)
        print(f"{name}: {incomplete_count} of {whole.call.size:,} whole samples are withheld as incomplete")
        for rows, table in iter_small_tables(cohort.table) if cohort.table.unit != "copies" else ():
            small_cohort = replace(cohort.take(rows), table=table)
            small_table_reasons += list(call_cohort(small_cohort, model, settings, drivers=False)[1].reason)
        is_called = whole.call != NO_CALL
        for truncation, mask in iter_truncations(cohort.table):
            for renormalize in (False, True):
                table = truncate_table(cohort.table, mask, renormalize)
                try:
                    calls = call_cohort(replace(cohort, table=table), model, settings, drivers=False)[1].call
                except bvkit.InputError:
                    calls = np.full(whole.call.size, NO_CALL)
                counts = (is_called, is_called & (calls == 1 - whole.call), is_called & (calls == NO_CALL))
                records.append((name, truncation, renormalize, *map(np.sum, counts)))
    incomplete_count = sum(reason.startswith("incomplete") for reason in small_table_reasons)
    print(f"Small whole tables: {incomplete_count} of {len(small_table_reasons):,} samples are withheld")
    columns = ["cohort", "truncation", "renormalised", "called", "reversed", "withheld"]
    results = pd.DataFrame(records, columns=columns)
    print(results.groupby(columns[1:3], sort=False)[columns[3:]].sum().to_string())
    print(results.pivot_table("reversed", "truncation", "cohort", "sum", sort=False).to_string())


if __name__ == "__main__":
    main()
