"""The hypothesis tests of Celeste et al. (2026) among the selectors of one model in one population.

Shapiro-Wilk on each selector's balanced accuracies; ANOVA if none rejects normality, else Kruskal-Wallis;
and, if that is significant, a paired t-test or Wilcoxon signed-rank test for each pair. These tests assume
independent splits. The splits overlap, so the p-values are too small.
R: `shapiro.test`, `aov`, `kruskal.test`, `t.test(paired = TRUE)` and `wilcox.test(paired = TRUE)`.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from bvkit.analyses.compare.grid import PipelineResults
from bvkit.evaluation.significance import SIGNIFICANCE_LEVEL

_DECIMALS = 12  # Rounding makes equal accuracies tie regardless of summation order.
_MAX_EXACT_SIZE = 49

type _TestRecord = tuple[str, str, str, float, float]
"""Test name, selector, other selector, statistic and p-value."""


def build_selector_test_table(results: Mapping[str, PipelineResults]) -> pd.DataFrame:
    """Tabulate one row per test, over the pipelines with a balanced accuracy in at least 3 splits."""
    accuracies: dict[tuple[str, str], dict[str, np.ndarray]] = {}
    for population, population_results in results.items():
        for pipeline, result in population_results.items():
            if result.held_out:
                values = result.held_out.metrics_by_split["balanced_accuracy"].dropna().to_numpy()
                if values.size >= 3:
                    accuracies.setdefault((population, pipeline.model), {})[pipeline.selector] = values
    records = [(*key, *test) for key, samples in accuracies.items() for test in run_selector_tests(samples)]
    columns = ["population", "model", "test", "selector", "other_selector", "statistic", "p_value"]
    return pd.DataFrame(records, columns=columns)


def run_selector_tests(samples: Mapping[str, np.ndarray]) -> Iterator[_TestRecord]:
    """Test the per-split values in `samples`, keyed by selector. Constant values count as non-normal."""
    rounded = {selector: values.round(_DECIMALS) for selector, values in samples.items()}
    is_normal = {}
    for selector, values in rounded.items():
        statistic, p_value = stats.shapiro(values) if np.ptp(values) else (np.nan, np.nan)
        is_normal[selector] = p_value >= SIGNIFICANCE_LEVEL
        yield "Shapiro-Wilk", selector, "", statistic, p_value
    if len(samples) < 2 or not np.ptp(list(rounded.values())):
        return
    name, run_test = (
        ("ANOVA", stats.f_oneway) if all(is_normal.values()) else ("Kruskal-Wallis", stats.kruskal)
    )
    statistic, p_value = run_test(*rounded.values())
    yield name, "", "", statistic, p_value
    if p_value < SIGNIFICANCE_LEVEL:
        for first, second in combinations(samples, 2):
            differences = (samples[first] - samples[second]).round(_DECIMALS)
            if is_normal[first] and is_normal[second]:
                yield "paired t", first, second, *_run_paired_t_test(differences)
            else:
                yield "Wilcoxon", first, second, *_run_signed_rank_test(differences)


def _run_paired_t_test(differences: np.ndarray) -> tuple[float, float]:
    return stats.ttest_1samp(differences, 0) if np.ptp(differences) else (np.nan, np.nan)


def _run_signed_rank_test(differences: np.ndarray) -> tuple[float, float]:
    """Return the smaller rank sum and the p-value. As in R, zeros or ties select the normal approximation."""
    if not differences.any():
        return np.nan, np.nan
    is_exact = (
        differences.all() and np.unique(np.abs(differences)).size == differences.size <= _MAX_EXACT_SIZE
    )
    return stats.wilcoxon(differences, correction=True, method="exact" if is_exact else "asymptotic")
