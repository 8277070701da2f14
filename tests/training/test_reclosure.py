import numpy as np
import pytest

from bvkit.training.reclosure import draw_marginal_values, substitute_and_reclose

IS_TAXON = np.array([True, True, True, False])
REFERENCE = np.array([0.5, 0.4, 0.1, np.nan])


@pytest.mark.parametrize(
    ("row", "column", "value", "expected"),
    [
        ([0.6, 0.3, 0.1, 4.5], 0, 0.2, [0.2, 0.6, 0.2, 4.5]),
        ([0.6, 0.3, 0.1, 4.5], 1, 1.0, [0.0, 1.0, 0.0, 4.5]),
        ([1.0, 0.0, 0.0, 4.5], 0, 0.0, [0.0, 0.8, 0.2, 4.5]),
        ([0.6, 0.3, 0.1, np.nan], 3, 5.0, [0.6, 0.3, 0.1, 5.0]),
        ([0.6, 0.3, 0.1, 1.0], 3, 5.0, [0.6, 0.3, 0.1, 5.0]),
    ],
)
def test_substitution_preserves_total_and_ratios_of_other_taxa(row, column, value, expected):
    result = substitute_and_reclose(
        np.array([row]), np.array([column]), np.array([value]), IS_TAXON, REFERENCE
    )
    assert result[0] == pytest.approx(expected)


def test_each_row_draws_once_from_each_stratum():
    training_values = np.random.default_rng(0).permutation(100)[:, None] * [1, 10]
    draws = draw_marginal_values(training_values, 50, 4, np.random.default_rng(0))
    assert (draws[0] // 25 == np.arange(4)).all() and (draws[1] // 250 == np.arange(4)).all()
