"""Measure how `compare`'s findings on a public cohort change with the seed, and with shuffled labels.

Usage: `python scripts/check_seeds.py COHORT [--shuffle] [--models NAMES]`.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import bvkit
from bvkit.analyses.compare.findings import get_total_estimates
from bvkit.analyses.compare.tables import NESTED_CHOICE
from bvkit.cohort.cohort import Cohort
from bvkit.core.seeds import create_generator
from bvkit.evaluation.intervals import list_interval_columns
from bvkit.training.dataset import TOTAL

SEEDS = range(5)


def summarize_comparison(cohort: Cohort, seed: int, models: str | None) -> dict[str, object]:
    """Run the default comparison, and return the whole cohort's findings."""
    result = bvkit.compare(cohort, models=models, seed=seed, jobs=1).analysis
    winner, fits = result.best_pipelines[TOTAL], result.tables["performance_by_split"]
    nested_fits = fits[fits["nested_choice"] & (fits["population"] == TOTAL)]
    is_winner = (nested_fits["model"] == winner.model) & (nested_fits["selector"] == winner.selector)
    columns = ["women_tested", *list_interval_columns(["balanced_accuracy", "lead_over_rule"])]
    estimates = get_total_estimates(result, NESTED_CHOICE)[columns].astype(float).round(3)
    return {
        "seed": seed,
        "winner": f"{winner.model} {winner.selector}",
        "chosen_in_splits": int(is_winner.sum()),
        **estimates.to_dict(),
        **pd.Series(result.standings[TOTAL].values()).value_counts().drop("winner").to_dict(),
    }


def shuffle_labels(cohort: Cohort, seed: int) -> Cohort:
    """Permute the labels over samples, and drop the populations."""
    assert cohort.labels is not None
    y = create_generator(seed, "shuffle").permutation(cohort.labels.y).astype(np.int8)
    return replace(cohort, labels=replace(cohort.labels, y=y), population=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort")
    parser.add_argument("--shuffle", action="store_true")
    parser.add_argument("--models")
    arguments = parser.parse_args()
    cohort = bvkit.read(arguments.cohort)
    for seed in SEEDS:
        labelled = shuffle_labels(cohort, seed) if arguments.shuffle else cohort
        print(summarize_comparison(labelled, seed, arguments.models), flush=True)


if __name__ == "__main__":
    main()
