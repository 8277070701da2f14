import numpy as np
import pytest

from bvkit.api.merge import merge
from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions
from bvkit.io.load import load_cohort
from tests.cohort.factories import get_columns
from tests.cohort.test_merge import COARSE, FINE


@pytest.mark.parametrize(
    ("names", "output", "samples"),
    [(("ravel2011", "srinivasan2012"), "both.csv", 614), (("gajer2012", "usyk2022_molbv"), "both.tsv", 1017)],
)
def test_public_cohorts_merge_into_a_table_that_reads_back(data_dir, tmp_path, names, output, samples):
    cohorts = [load_cohort(name, InputOptions()) for name in names]
    merged = merge(cohorts, tmp_path / output).cohort
    read = load_cohort(tmp_path / output, InputOptions())
    assert len(read.table.sample_ids) == samples
    assert read.table.features == merged.table.features
    np.testing.assert_allclose(
        read.table.totals, np.concatenate([c.table.totals for c in cohorts]), rtol=1e-8
    )
    np.testing.assert_allclose(read.table.depth, merged.table.depth)
    for field in ("y", "category", "score"):
        np.testing.assert_array_equal(getattr(read.labels, field), getattr(merged.labels, field))
    for field in ("study", "subject", "population"):
        np.testing.assert_array_equal(getattr(read, field), getattr(merged, field))


def test_edited_mapping_is_applied_and_not_rewritten(tmp_path):
    table, mapping = merge([FINE, COARSE], tmp_path / "out").paths
    edited = (
        mapping.read_text()
        .replace(",Atopobium,", ",Gardnerella,")
        .replace("coarse,Gardnerella", "coarse,Atopobium")
    )
    mapping.write_text(edited.replace(",Atopobium,Atopobium", ",Atopobium,gardnerella").replace(",", ";"))
    before = mapping.read_bytes()
    merged = merge([FINE, COARSE], table, mapping=mapping, overwrite=True).cohort
    assert get_columns(merged.table)["Gardnerella"] == [10, 99, 2]
    assert mapping.read_bytes() == before


def test_an_earlier_mapping_is_not_overwritten(tmp_path):
    table, mapping = merge([FINE, COARSE], tmp_path / "out.csv").paths
    table.unlink()
    mapping.write_text(edited := mapping.read_text().replace("Atopobium", "Fannyhessea"))
    with pytest.raises(InputError, match=mapping.name):
        merge([FINE, COARSE], table)
    assert list(tmp_path.iterdir()) == [mapping] and mapping.read_text() == edited


def test_a_merge_that_was_killed_between_its_two_files_can_be_repeated(tmp_path):
    table, _ = merge([FINE, COARSE], tmp_path / "out.csv").paths
    expected = table.read_bytes()
    table.unlink()
    merge([FINE, COARSE], table)
    assert table.read_bytes() == expected
