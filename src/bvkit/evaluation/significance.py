"""Significance tests for results from splits with overlapping training sets."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bvkit.evaluation.intervals import Estimate

SIGNIFICANCE_LEVEL = 0.05
EQUIVALENT, AHEAD, BEHIND, UNDETERMINED = "equivalent", "ahead", "behind", "undetermined"


class SignificanceResult(NamedTuple):
    """A mean difference, its 95% confidence limits and its two-sided p-value; NaN where undefined."""

    value: float
    low: float
    high: float
    p_value: float

    @property
    def estimate(self) -> Estimate:
        """The difference and its confidence limits."""
        return Estimate(self.value, self.low, self.high)


def compute_corrected_standard_error(values: np.ndarray, test_train_ratio: float) -> float:
    """Compute the standard error of the mean of J per-split `values`, ignoring NaN.

    It is SD x sqrt(1/J + `test_train_ratio`) (Nadeau and Bengio 2003).
    """
    values = values[~np.isnan(values)]
    if values.size < 2:
        return np.nan
    return float(values.std(ddof=1) * np.sqrt(1 / values.size + test_train_ratio))


def run_corrected_t_test(differences: np.ndarray, test_train_ratio: float) -> SignificanceResult:
    """Run the Nadeau-Bengio t-test on per-split paired `differences` (R: `correctR::resampled_ttest`)."""
    differences = differences[~np.isnan(differences)]
    mean = float(differences.mean()) if differences.size else np.nan
    standard_error = compute_corrected_standard_error(differences, test_train_ratio)
    if not standard_error > 0:
        return SignificanceResult(mean, np.nan, np.nan, np.nan)
    degrees_of_freedom = differences.size - 1
    half_width = float(special.stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2)) * standard_error
    p_value = float(2 * special.stdtr(degrees_of_freedom, -abs(mean) / standard_error))
    return SignificanceResult(mean, mean - half_width, mean + half_width, p_value)


def compute_p_value_from_interval(value: float, low: float, high: float) -> float:
    """Derive a difference's p-value from its confidence limit on the side of 0 (Altman and Bland 2011)."""
    margin = value - low if value > 0 else high - value
    if not margin > 0:
        return np.nan
    return float(2 * special.ndtr(abs(value) / margin * special.ndtri(SIGNIFICANCE_LEVEL / 2)))


def classify_difference(difference: Estimate, margin: float) -> str:
    """Classify a difference by its confidence interval: within +-`margin`, else by its position about 0."""
    if -margin <= difference.low and difference.high <= margin:
        return EQUIVALENT
    if difference.low > 0:
        return AHEAD
    return BEHIND if difference.high < 0 else UNDETERMINED


def adjust_p_values_holm(p_values: np.ndarray) -> np.ndarray:
    """Apply the Holm adjustment. NaN stays NaN and is not counted as a test (R: `p.adjust(p, "holm")`)."""
    p_values = np.asarray(p_values, dtype=float)
    test_count = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:test_count]
    adjusted = np.full(p_values.size, np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(test_count, 0, -1)), 1)
    return adjusted
