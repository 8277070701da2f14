"""Compare third-party example files with reference values from independent readers."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from bvkit import from_frames, inspect, read
from bvkit.core.errors import InputError

EXAMPLES = [
    ("biom_json/rich_sparse_otu_table.biom", 6, 5, 27, {"Sample1": 7}),
    ("biom_json/min_sparse_otu_table.biom", 6, 5, 27, {}),
    ("biom_json/rich_dense_otu_table.biom", 6, 5, 27, {}),
    ("biom_json/Aggregated_humanization2.biom", 27, 151, 485932, {"A110": 37394}),
    ("biom_hdf5/rich_sparse_otu_table_hdf5.biom", 6, 5, 27, {"Sample1": 7}),
    ("biom_hdf5/min_sparse_otu_table_hdf5.biom", 6, 5, 27, {}),
    ("biom_tsv/otu_table_raw.txt", 200, 299, 464206, {"101": 4001}),
    ("biom_tsv/otu_tax_table.txt", 12, 99, 170226, {"B11": 7226}),
    ("biom_tsv/moonstone_tuto_kraken2_file.tsv", 30, 8, 3545.9, {"SAMPLE_1": 69.4}),
    ("qiime2/table.qza", 34, 770, 153884, {"L1S105": 7788}),
    ("qiime2/table-l6.qza", 34, 287, 153884, {}),
    ("qiime2_level_csv/level-6.csv", 34, 287, 153884, {"L1S105": 7788}),
    ("metaphlan3/merged_abundance_table.txt", 6, 16, 600.00001, {}),
    ("metaphlan4/ERR7569997.txt", 1, 226, 99.99999, {"ERR7569997": 99.99999}),
    ("metaphlan4/ERR7569998.txt", 1, 204, 100.0, {}),
    ("mothur/mothur_example.shared", 100, 100, 48953, {"Sample1": 503}),
    ("mothur/esophagus.fn.shared.gz", 3, 87, 677, {"B": 203}),
    ("dada2_asv_ids/table.csv", 20, 218, 86707, {"F3D0": 4716}),
    ("bracken/example_bracken_merged_G.txt", 6, 1287, 269189180, {"sample_A": 55322561}),
    ("bracken/example_bracken_merged_P.txt", 6, 42, 269189363, {"sample_A": 55322201}),
    ("kraken_report/sample_test.report", 1, 403, 22758172, {}),
    ("excel/sunbeam_kraken2.xlsx", 2, 3, 30.9, {}),
    ("virgo/summary.Abundance.txt", 8, 251, 3076009, {"example_1": 754600}),
]


@pytest.mark.parametrize(("name", "samples", "features", "total", "totals"), EXAMPLES)
def test_example_files_have_expected_shape_and_totals(
    formats_dir, name, samples, features, total, totals, request
):
    if name.startswith(("biom_hdf5/", "qiime2/")):
        request.getfixturevalue("hdf5_support")
    cohort = read(formats_dir / name)
    summary = inspect(cohort).summary
    assert (summary["samples"], summary["features"]) == (samples, features)
    assert summary["total"] == pytest.approx(total, abs=1e-6)
    for sample, expected in totals.items():
        assert cohort.table.totals[cohort.table.sample_ids.index(sample)] == pytest.approx(expected)


def test_biom_json_and_hdf5_agree(formats_dir, hdf5_support):
    json = read(formats_dir / "biom_json/rich_sparse_otu_table.biom")
    hdf5 = read(formats_dir / "biom_hdf5/rich_sparse_otu_table_hdf5.biom")
    assert (json.table.values != hdf5.table.values).nnz == 0
    assert json.table.lineages == hdf5.table.lineages is not None
    assert json.metadata["BODY_SITE"].tolist() == hdf5.metadata["BODY_SITE"].tolist()


def test_qiime2_table_joins_taxonomy_and_metadata(formats_dir, hdf5_support):
    directory = formats_dir / "qiime2"
    cohort = read(
        directory / "table.qza",
        taxonomy=directory / "taxonomy.qza",
        metadata=directory / "sample-metadata.tsv",
    )
    assert (cohort.metadata.shape, cohort.origin.excluded_samples) == ((34, 9), {})
    assert len({tuple(lineage.split("; ")[:6]) for lineage in cohort.table.lineages}) == 287
    with pytest.raises(InputError, match=r"Phylogeny\[Rooted\]"):
        read(directory / "rooted-tree.qza")


def test_mothur_and_dada2_tables_join_annotation_files(formats_dir):
    mothur, dada2 = formats_dir / "mothur", formats_dir / "dada2_asv_ids"
    cohort = read(
        mothur / "mothur_example.shared",
        taxonomy=mothur / "mothur_example.cons.taxonomy",
        metadata=mothur / "mothur_example.design",
    )
    assert len({lineage.split(";")[-1].split("(")[0] for lineage in cohort.table.lineages}) == 39
    assert cohort.metadata.shape == (100, 5)
    assert len(read(mothur / "esophagus.fn.shared.gz", level="unique").table.features) == 593
    assert all(read(dada2 / "table.csv", taxonomy=dada2 / "taxonomy.csv").table.lineages)


@pytest.mark.parametrize(
    ("name", "shape", "labelled", "positives", "subject_count", "amsel"),
    [
        ("ravel2011", (394, 247), 394, 97, None, None),
        ("srinivasan2012", (220, 155), 220, 117, None, (219, 97)),
        ("gajer2012", (937, 330), 889, 152, 32, None),
        ("ravel2013_daily", (1657, 151), 1629, 713, 25, None),
        ("holm2023", (650, 1052), 650, 280, 582, (650, 301)),
        ("usyk2022_molbv", (80, 6486), 57, 26, 78, (57, 22)),
        ("hummelen2010", (272, 60), 272, 122, 118, (242, 121)),
        ("deng2018", (40, 207), 36, 21, 14, (40, 18)),
    ],
)
def test_public_cohorts_have_expected_counts(
    data_dir, name, shape, labelled, positives, subject_count, amsel
):
    summary = inspect(read(name)).summary
    assert (summary["samples"], summary["features"]) == shape
    assert (summary["labelled"], summary["positives"], summary["women"]) == (
        labelled,
        positives,
        subject_count,
    )
    assert summary["studies"] == {name: shape[0]}
    if amsel:
        labels = read(name, label="amsel").labels
        assert (labels.kind, (labels.y >= 0).sum(), (labels.y == 1).sum()) == ("amsel", *amsel)


def test_public_time_courses_have_time_and_group_columns(data_dir):
    cohort = read("xiao2016")
    assert cohort.named_columns == {"subject": "ID", "time": "day", "group": "status"}
    assert Counter(cohort.metadata["day"]) == {"0": 68, "7": 65, "30": 68}
    assert Counter(cohort.metadata.query("day == '0'")["status"]) == {"Cured": 49, "Failed": 19}
    assert read("ravel2013_daily").named_columns["time"] == "dayInStudy"
    assay = read("mayer2015")
    assert (assay.table.values.shape, assay.table.unit, len(set(assay.subject))) == ((111, 11), "copies", 15)
    assert read("hummelen2010").table.lineages[-1] == "Corynebacterium ammoniagenes"


def test_public_cohorts_have_expected_populations_and_depth(data_dir):
    assert Counter(read("ravel2011").population) == {"Black": 104, "Hispanic": 97, "White": 97, "Asian": 96}
    assert set(read("gajer2012").population) == {"Black", "White", "Hispanic", "Other"}
    assert len(inspect(read("ravel2013_daily")).summary["shallow"]) == 129


@pytest.mark.parametrize(
    ("table", "metadata"),
    [
        ("Ravel_2011_16S_BV_count_matrix.tsv", "Ravel_2011_16S_BV_sample_metadata.tsv"),
        ("Ravel_2011_16S_BV_st04.xlsx", None),
        ("BV Dataset copy.csv", None),
    ],
)
def test_ravel2011_file_formats_agree(data_dir, table, metadata):
    directory = data_dir / "ravel2011"
    cohort = read(directory / table, metadata=metadata and directory / metadata, label="nugent_score")
    assert (cohort.table.values.shape, cohort.labels.y.sum()) == ((394, 247), 97)
    assert read(directory / table).table.values.shape == (394, 247)


@pytest.mark.parametrize("column", ["nugent_score_category", "study_condition"])
def test_ravel2011_label_proxies_are_rejected_as_covariates(data_dir, column):
    with pytest.raises(InputError, match="cannot be a covariate"):
        read("ravel2011", covariate=column)


def test_phyloseq_with_sequences_is_read(data_dir):
    assert read(data_dir / "ravel2013_daily/PRJNA208535.rda").table.values.shape == (1657, 6284)


@pytest.mark.parametrize("name", ["ravel2011", "srinivasan2012", "gajer2012", "ravel2013_daily"])
def test_single_sample_keeps_every_taxon(data_dir, name):
    table = read(name).table
    for row in np.linspace(0, len(table.sample_ids) - 1, 10).astype(int):
        frame = pd.DataFrame(table.values[[row]].toarray(), ["only"], table.features)
        assert from_frames(frame).table.features == from_frames(frame.T).table.features == table.features
