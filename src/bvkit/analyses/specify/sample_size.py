"""The number of subjects that confirms a sensitivity or a specificity."""

import numpy as np
from scipy.stats import binom

POWER = 0.8
_ONE_SIDED_ALPHA = 0.025


def count_required_subjects(expected: float, minimum: float) -> int:
    """Return the count from which the exact 95% confidence interval lies above `minimum` with `POWER`.

    The true rate is `expected`. Exact power is not monotone in the count, so all larger counts qualify too.
    """
    counts = np.arange(1, int(4 / (expected - minimum) ** 2) + 20)
    critical_values = binom.isf(_ONE_SIDED_ALPHA, counts, minimum)
    return int(counts[binom.sf(critical_values, counts, expected) < POWER].max()) + 1
