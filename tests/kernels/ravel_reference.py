"""Ravel 2011, prepared as for the R reference results."""

from functools import cache

import pandas as pd


@cache
def load_ravel(data_dir, reference_dir):
    """Return the relative abundances (samples x taxa), the labels and each sample's fold."""
    folds = pd.read_csv(reference_dir / "ravel_folds.csv", index_col=0)
    counts = pd.read_csv(data_dir / "ravel2011" / "Ravel_2011_16S_BV_count_matrix.tsv", sep="\t", index_col=0)
    return (counts / counts.sum()).T.loc[folds.index], folds["bv"].to_numpy(), folds["fold"].to_numpy()
