"""Bioconductor's containers, R workspaces and AnnData. `data/generate.R` writes the R files."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bvkit.api.reading import read
from bvkit.core.errors import InputError
from tests.io.tables import COUNTS, IDS, NUGENT, TAXA, assert_table_equal, write_file

DATA_DIRECTORY = Path(__file__).parent / "data"
R_COUNTS = np.array([[900, 80, 0], [15, 700, 285]])


@pytest.mark.parametrize("name", ["se", "tse", "ranged"])
def test_summarized_experiments_give_counts_lineages_and_metadata(name):
    cohort = read(DATA_DIRECTORY / "experiments.RData", sheet=name, label="nugent")
    assert_table_equal(cohort, R_COUNTS, ["a", "b"], ["ASV1", "ASV2", "ASV3"])
    assert cohort.table.lineages[1:] == ("k__Bacteria;g__Gardnerella;s__vaginalis", "k__Bacteria;g__Sneathia")
    assert (cohort.labels.y.tolist(), cohort.metadata["site"].tolist()) == ([0, 1], ["x", "y"])
    assert any("'logged') has no assay named counts" in note for note in cohort.notes)


def test_nested_tables_are_detected_among_compiled_functions_and_600_variables():
    path = DATA_DIRECTORY / "workspace.RData"
    with pytest.raises(InputError, match="'study/1/site_a/counts', 'study/1/site_b/counts'"):
        read(path)
    assert_table_equal(
        read(path, sheet="study/1/site_b/counts"), 2 * R_COUNTS, ["a", "b"], [*TAXA[:2], "Sneathia"]
    )


@pytest.fixture
def data(hdf5_support):
    from anndata import AnnData

    observations = pd.DataFrame({"nugent": pd.Categorical(NUGENT)}, index=IDS)
    return AnnData(sparse.csr_matrix(COUNTS), observations, pd.DataFrame({"Genus": "Sneathia"}, index=TAXA))


def read_object_and_file(data, tmp_path, **options):
    data.write_h5ad(tmp_path / "table.h5ad", compression="gzip")
    return read(data, **options), read(tmp_path / "table.h5ad", **options)


@pytest.mark.parametrize("layout", ["sparse", "dense", "transposed", "normalized"])
def test_anndata_gives_counts_lineages_and_metadata(data, tmp_path, layout):
    if layout == "dense":
        data.X = COUNTS.astype(np.int32)
    elif layout == "normalized":
        data.layers["counts"], data.X = data.X, np.log1p(COUNTS)
        data.uns["log1p"] = {"base": 2}
    for cohort in read_object_and_file(data.T if layout == "transposed" else data, tmp_path, label="nugent"):
        assert_table_equal(cohort)
        assert (cohort.labels.score.tolist(), cohort.table.lineages[0]) == (NUGENT, "g__Sneathia")


def test_anndata_view_joins_a_metadata_file(data, tmp_path):
    metadata = write_file(tmp_path, "id,amsel\nS02,no\nS01,yes\n")
    assert read(data[:2], metadata=metadata, label="amsel").labels.y.tolist() == [1, 0]


def test_log_transformed_anndata_is_rejected(data):
    data.uns["log1p"] = {"base": 2}
    with pytest.raises(InputError, match="layer named counts"):
        read(data)


def test_h5ad_without_anndata_names_the_extra(data, tmp_path, monkeypatch):
    data.write_h5ad(tmp_path / "table.h5ad")
    monkeypatch.setitem(sys.modules, "anndata.io", None)
    with pytest.raises(InputError, match=r"extra anndata.*pip install .* anndata$"):
        read(tmp_path / "table.h5ad")
