"""Run kernels that release the GIL on several threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np


def map_range_in_threads[Result](
    function: Callable[[range], Result], indices: range, jobs: int
) -> list[Result]:
    """Split `indices` into at most `jobs` contiguous ranges, and apply `function` to each on a thread."""
    jobs = min(jobs, len(indices))
    if jobs <= 1:
        return [function(indices)]
    edges = np.arange(jobs + 1) * len(indices) // jobs
    with ThreadPoolExecutor(jobs) as pool:
        return list(pool.map(function, [indices[start:stop] for start, stop in pairwise(edges)]))
