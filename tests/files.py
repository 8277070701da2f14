"""Write a simulated cohort as a count table and a metadata file."""

import numpy as np
import pandas as pd

from bvkit.cohort.simulate import simulate


def write_cohort(directory, cohort=None):
    """Write `counts.tsv` and `metadata.tsv`, and return the CLI arguments that read them."""
    cohort = cohort or simulate(100, 20)
    table = cohort.table
    counts = pd.DataFrame(
        table.values.toarray().T.astype(int), index=table.features, columns=table.sample_ids
    )
    counts.to_csv(directory / "counts.tsv", sep="\t", index_label="taxon")
    metadata = cohort.metadata.rename(columns={"population": "ethnicity"})
    metadata["ph"] = np.random.default_rng(0).normal(4.3 + 0.5 * cohort.labels.y, 0.4).round(1)
    metadata.to_csv(directory / "metadata.tsv", sep="\t", index_label="sample_id")
    return [str(directory / "counts.tsv"), "--metadata", str(directory / "metadata.tsv"), "--label", "nugent"]
