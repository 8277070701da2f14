"""Declared and inferred units."""

import numpy as np
import pytest

from bvkit.core.errors import InputError
from tests.io.tables import (
    COUNTS,
    IDS,
    PERCENT,
    TAXA,
    assert_table_equal,
    build_rows,
    load_table,
    transpose_rows,
)

COPIES = COUNTS * 300
LOG_COPIES = np.log10(np.maximum(COPIES, 1)).round(7)
CYCLES = (40 - np.log2(np.maximum(COPIES, 1))).round(7)


def replace_non_detects(values, placeholder):
    return np.where(COPIES > 0, values.astype(object), placeholder)


@pytest.mark.parametrize("placeholder", [40, 45, 38, 0, -1, 999, "", "Undetermined", "N/A"])
def test_ct_values_are_converted_or_refused(tmp_path, placeholder):
    rows = build_rows(replace_non_detects(CYCLES, placeholder))
    cohort = load_table(tmp_path, rows, unit="ct")
    assert_table_equal(cohort, COPIES)
    assert cohort.table.unit == "copies" and np.isnan(cohort.table.depth).all()
    with pytest.raises(InputError):
        load_table(tmp_path, rows)


@pytest.mark.parametrize("unit", [None, "copies"])
@pytest.mark.parametrize(
    ("values", "message"), [(CYCLES, "`unit='ct'`"), (LOG_COPIES, "`unit='log10-copies'`")]
)
def test_logarithmic_values_are_never_abundances(tmp_path, values, message, unit):
    with pytest.raises(InputError, match=message):
        load_table(tmp_path, transpose_rows(build_rows(values)), unit=unit)


@pytest.mark.parametrize(
    "values",
    [
        CYCLES[:1],
        CYCLES[:2, :3],
        CYCLES.round(),
        CYCLES.round(3),
        LOG_COPIES[:1],
        np.log2(COPIES[:6] + 1),
        CYCLES - 15,
    ],
)
def test_small_or_rounded_logarithmic_table_is_refused(tmp_path, values):
    with pytest.raises(InputError, match="appears to contain"):
        load_table(tmp_path, build_rows(values, ids=IDS[: len(values)], taxa=TAXA[: values.shape[1]]))


@pytest.mark.parametrize(
    ("unit", "values", "template"),
    [
        ("ct", CYCLES, "{} Ct"),
        ("ct", CYCLES, "Cq_{}"),
        ("log10-copies", LOG_COPIES, "{} (log10 copies/mL)"),
    ],
)
def test_unit_is_removed_from_the_headers(tmp_path, unit, values, template):
    taxa = [*TAXA[:4], "BVAB2"]
    rows = build_rows(values, taxa=[template.format(name) for name in taxa])
    np.testing.assert_allclose(
        load_table(tmp_path, rows, unit=unit).table.values.toarray(), COPIES, rtol=1e-6
    )
    assert load_table(tmp_path, rows, unit=unit).table.features == tuple(taxa)
    with pytest.raises(InputError, match=f"`unit='{unit}'`"):
        load_table(tmp_path, rows)


def test_long_table_of_ct_values_without_wells_requires_the_unit(tmp_path):
    rows = [["Sample Name", "Target Name", "CT"]]
    cells = replace_non_detects(CYCLES, "Undetermined")
    rows += [[IDS[i], TAXA[j], cells[i, j]] for i, j in np.ndindex(cells.shape)]
    assert_table_equal(load_table(tmp_path, rows, unit="ct"), COPIES)
    with pytest.raises(InputError, match="`unit='ct'`"):
        load_table(tmp_path, rows)


@pytest.mark.parametrize("unit", ["ct", "log10-copies", "percent", "proportion"])
def test_unit_that_contradicts_the_values_is_refused(tmp_path, unit):
    with pytest.raises(InputError, match=f"`unit='{unit}'`"):
        load_table(tmp_path, build_rows(), unit=unit)


def test_declared_unit_overrides_inference(tmp_path):
    assert load_table(tmp_path, build_rows(PERCENT / 3), unit="percent").table.unit == "percent"
    assert (
        load_table(tmp_path, "id,Gardnerella,Sneathia\na,30.5,20.1\n", unit="percent").table.unit == "percent"
    )
    assert load_table(tmp_path, "id,Gardnerella,Sneathia\na,60,40\n", unit="counts").table.depth == [100]


@pytest.mark.parametrize("counts", [[[1, 0]], [[90, 7]], [[99, 4]], [[1, 0], [0, 1]], [[90, 7], [50, 52]]])
def test_few_shallow_samples_keep_their_depth(tmp_path, counts):
    table = load_table(tmp_path, build_rows(counts, ids=IDS[: len(counts)], taxa=TAXA[:2])).table
    assert table.depth.tolist() == np.sum(counts, axis=1).tolist()


@pytest.mark.parametrize("values", [COUNTS + (np.arange(120).reshape(24, 5) == 0) / 2, COUNTS * 1.37])
def test_fractional_counts_keep_their_depth(tmp_path, values):
    np.testing.assert_allclose(load_table(tmp_path, build_rows(values)).table.depth, values.sum(axis=1))


def test_mixed_units_have_no_depth(tmp_path):
    values = np.vstack([COUNTS[:22], PERCENT[22:]])
    assert np.isnan(load_table(tmp_path, build_rows(values)).table.depth).all()
