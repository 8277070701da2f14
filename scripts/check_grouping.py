"""Measure missed and false grouping on the public cohorts, with their subjects hidden or replicates added.

Run it as `python scripts/check_grouping.py`. It takes about a minute.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

import bvkit
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import get_group_ids, group_samples
from bvkit.cohort.grouping.duplicates import find_duplicates
from bvkit.cohort.table import AbundanceTable
from bvkit.io.datasets import get_public_cohorts

REPLICATE_DESIGNS = {  # Name -> (read count, or None to keep it; coefficient of variation).
    "resampled": (None, 0.0),
    "1,000 reads": (1000, 0.0),
    "20% noise": (None, 0.2),
}


def count_pairs(*partitions: np.ndarray) -> int:
    """Count the pairs of samples that share a group in every partition."""
    sizes = pd.DataFrame(dict(enumerate(partitions))).value_counts().to_numpy()
    return int(sizes @ (sizes - 1)) // 2


def hide_subjects(cohort: Cohort) -> Iterator[tuple[str, Cohort, np.ndarray]]:
    """Yield each scenario's name, its cohort without declared subjects, and the true subjects."""
    sample_count = len(cohort.table.sample_ids)
    truth = np.arange(sample_count) if cohort.subject is None else pd.factorize(cohort.subject)[0]
    hidden = replace(cohort, subject=None, duplicate_ids=None, named_columns={})
    yield "as published", hidden, truth
    anonymous = hidden.metadata.set_axis([f"x{index}" for index in range(hidden.metadata.shape[1])], axis=1)
    serial_table = replace(hidden.table, sample_ids=tuple(f"S{row:05d}" for row in range(sample_count)))
    yield "headers and IDs hidden", replace(hidden, table=serial_table, metadata=anonymous), truth
    visits = pd.Series(truth).groupby(truth).cumcount()
    ids = tuple(f"K{subject}-{visit}" for subject, visit in zip(truth, visits, strict=True))
    yield (
        "IDs like K3-1",
        replace(hidden, table=replace(hidden.table, sample_ids=ids), metadata=anonymous.iloc[:, :0]),
        truth,
    )
    rows = np.unique(truth, return_index=True)[1]
    ids = tuple(f"P{row // 12}_{'ABC'[row % 3]}{row % 12 // 3 + 1:02d}" for row in range(rows.size))
    single = replace(hidden, metadata=anonymous).take(rows)
    yield (
        "one sample each, plate IDs",
        replace(single, table=replace(single.table, sample_ids=ids)),
        truth[rows],
    )


def add_replicates(
    table: AbundanceTable, rows: np.ndarray, read_count: int | None, noise: float
) -> AbundanceTable:
    """Append a simulated technical replicate of each of `rows`."""
    rng = np.random.default_rng(0)
    abundances = table.to_relative_abundance()[rows].toarray()
    abundances *= rng.lognormal(0, noise, abundances.shape)
    depth = read_count or np.fmin(table.depth[rows], 50_000).astype(int)
    counts = rng.multinomial(depth, abundances / abundances.sum(axis=1, keepdims=True))
    values = sparse.csr_array(sparse.vstack([table.values, sparse.csr_array(counts)]), dtype=float)
    reads = np.r_[table.depth, counts.sum(axis=1)]
    return replace(table, values=values, reads=reads, sample_ids=tuple(map(str, range(reads.size))))


def main() -> None:
    subject_records, replicate_records = [], []
    for name in get_public_cohorts():
        cohort = group_samples(bvkit.read(name, min_depth=1))
        for scenario, hidden, truth in hide_subjects(cohort):
            groups = get_group_ids(hidden)
            true_pairs, detected_pairs = count_pairs(truth), count_pairs(truth, groups)
            counts = (len(set(truth)), groups.max() + 1, true_pairs - detected_pairs, true_pairs)
            subject_records.append((name, scenario, *counts, count_pairs(groups) - detected_pairs))
        table = cohort.table
        sample_count = len(table.sample_ids)
        for design, parameters in REPLICATE_DESIGNS.items():
            for step in (1, 25):
                rows = np.arange(0, sample_count, step)
                ids = find_duplicates(
                    add_replicates(table, rows, *parameters), np.arange(sample_count + rows.size)
                )
                replicate_records.append(
                    (name, design, f"1/{step}", np.mean(ids[rows] == ids[sample_count:]))
                )
    columns = ["cohort", "scenario", "subjects", "groups", "missed pairs", "true pairs", "false pairs"]
    print(pd.DataFrame(subject_records, columns=columns).to_string(index=False))
    print("\nFraction of replicates found, by design and by the fraction of samples replicated")
    replicates = pd.DataFrame(replicate_records, columns=["cohort", "design", "replicated", "found"])
    print(replicates.pivot_table("found", "cohort", ["replicated", "design"]).round(2).to_string())


if __name__ == "__main__":
    main()
