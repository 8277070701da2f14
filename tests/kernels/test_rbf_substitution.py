import numpy as np
import pytest

from bvkit.kernels.rbf_substitution import sum_substituted_kernels


def test_exponential_matches_numpy_down_to_underflow():
    shifts = np.append(-np.geomspace(1e-18, 1e6, 2000), [0, 1e-9])
    indices, sums = np.zeros(shifts.size + 1, np.intp), np.empty(shifts.size)
    zeros = np.zeros((1, 40))
    sum_substituted_kernels(
        zeros, zeros, np.full(40, 1 / 40), indices[1:], shifts, indices, indices, shifts, np.empty(40), sums
    )
    assert sums == pytest.approx(np.exp(shifts), rel=1e-13, abs=1e-303)
