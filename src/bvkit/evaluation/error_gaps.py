"""One model's error rates in each population, against those in the other populations."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import Estimate, list_interval_columns
from bvkit.evaluation.significance import adjust_p_values_holm, compute_p_value_from_interval

ERROR_RATE_LABELS = {"fnr": 1, "fpr": 0}
"""The class on which each error rate is measured."""
GAP_COLUMNS = [
    *("population", "metric", *list_interval_columns(["rate", "others_rate", "gap"])),
    *("p_value", "p_holm", "subject_count"),
]


def build_error_gap_table(
    held_out: HeldOutPredictions,
    populations: Mapping[str, np.ndarray],
    has_enough_subjects: Callable[[np.ndarray, int], bool],
    create_rng: Callable[[str], np.random.Generator],
) -> pd.DataFrame:
    """Tabulate each population's error rates, and test each against the rate in the other `populations`.

    A rate requires `has_enough_subjects(rows, label)` for its own class only, so a population with few
    positive subjects still has a false-positive rate. The Holm adjustment covers the whole table.
    """

    def estimate_rates(rows: np.ndarray, population: str) -> dict[str, Estimate]:
        selected = held_out.select_rows(rows)
        names = [
            name
            for name, label in ERROR_RATE_LABELS.items()
            if label in selected.y and has_enough_subjects(rows, label)
        ]
        estimates = selected.estimate_metrics(create_rng(population)) if names else {}
        return {name: estimates[name] for name in names}

    records = []
    for population, rows in populations.items() if len(populations) > 1 else ():
        if not (rates := estimate_rates(rows, population)):
            continue
        other_rates = estimate_rates(np.setdiff1d(np.concatenate([*populations.values()]), rows), population)
        inside = held_out.select_rows(rows)
        for name, rate in rates.items():
            other_rate = other_rates.get(name, Estimate(np.nan, np.nan, np.nan))
            gap = _subtract_independent_estimates(rate, other_rate)
            subject_count = np.unique(inside.subject_ids[inside.y == ERROR_RATE_LABELS[name]]).size
            p_value = compute_p_value_from_interval(*gap)
            records.append((population, name, *rate, *other_rate, *gap, p_value, np.nan, subject_count))
    table = pd.DataFrame(records, columns=GAP_COLUMNS)
    # With two populations, the second population's tests duplicate the first's.
    families = table["population"] if len(populations) == 2 else np.zeros(len(table))
    table["p_holm"] = table["p_value"].groupby(families).transform(adjust_p_values_holm)
    return table


def _subtract_independent_estimates(first: Estimate, second: Estimate) -> Estimate:
    """Combine the two confidence intervals by the method of Newcombe (1998)."""
    difference = first.value - second.value
    lower_margin = np.hypot(first.value - first.low, second.high - second.value)
    upper_margin = np.hypot(first.high - first.value, second.value - second.low)
    return Estimate(difference, difference - lower_margin, difference + upper_margin)
