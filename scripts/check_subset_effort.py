"""Measure how the stability of subset importance between seeds depends on the numbers of subsets and trees.

Usage: python scripts/check_subset_effort.py [COHORT]
"""

import sys
import time
from itertools import combinations

import numpy as np
import pandas as pd

import bvkit

_SEEDS = range(3)
_PAPER_SIZES = (3000, 500)
_SIZES = (_PAPER_SIZES, (1000, 100), (500, 100), (200, 100))


def count_shared(first: pd.Series, second: pd.Series, top_count: int) -> int:
    return first.index[:top_count].intersection(second.index[:top_count]).size


def main(cohort_name: str = "ravel2011") -> None:
    cohort, importance = bvkit.read(cohort_name), {}
    for sizes in _SIZES:
        start = time.process_time()
        results = [
            bvkit.subsets(cohort, subsets=sizes[0], trees=sizes[1], seed=seed, jobs=1) for seed in _SEEDS
        ]
        importance[sizes] = [
            result.tables["subset_importance"].set_index("feature")["importance"] for result in results
        ]
        seed_pairs = list(combinations(importance[sizes], 2))
        paper_pairs = list(zip(importance[sizes], importance[_PAPER_SIZES], strict=True))
        summary = {
            "top 5 shared between seeds": [count_shared(*pair, 5) for pair in seed_pairs],
            "top 15 shared between seeds": [count_shared(*pair, 15) for pair in seed_pairs],
            "Pearson r between seeds": [first.corr(second) for first, second in seed_pairs],
            "top 15 shared with the paper's sizes": [count_shared(*pair, 15) for pair in paper_pairs],
            "forest AUC of the top 5": [
                result.tables["top_n_summary"].query("ranking == learner == 'forest'")["auc"].item()
                for result in results
            ],
            "CPU seconds": [(time.process_time() - start) / len(_SEEDS)],
        }
        means = "; ".join(f"{name}: {np.mean(values):.3g}" for name, values in summary.items())
        print(f"{sizes[0]} subsets, {sizes[1]} trees. {means}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
