import numpy as np
import pandas as pd
import pytest

from bvkit.api.reading import from_frames, read
from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions
from bvkit.io.load import load_cohort
from tests.io.tables import (
    COUNTS,
    IDS,
    NUGENT,
    PERCENT,
    TAXA,
    assert_table_equal,
    build_rows,
    load_table,
    transpose_rows,
    write_file,
)

RNG = np.random.default_rng(2)
METADATA_COLUMNS = {
    "score": NUGENT,
    "age": RNG.integers(18, 46, len(IDS)).tolist(),
    "acidity": (RNG.integers(38, 60, len(IDS)) / 10).tolist(),
    "flag": [number % 2 for number in range(len(IDS))],
    "year": RNG.integers(2008, 2012, len(IDS)).tolist(),
    "component": RNG.normal(0, 3, len(IDS)).round(2).tolist(),
    "reads": COUNTS.sum(axis=1).tolist(),
}


@pytest.mark.parametrize("values", [COUNTS, PERCENT, PERCENT / 100], ids=["counts", "percent", "proportion"])
@pytest.mark.parametrize("column", METADATA_COLUMNS)
@pytest.mark.parametrize("index", [1, 3, 6], ids=["before", "between", "after"])
def test_metadata_with_unknown_header_is_not_a_taxon(tmp_path, values, column, index):
    cells = ["Wert", *METADATA_COLUMNS[column]]
    rows = [[*row[:index], cell, *row[index:]] for row, cell in zip(build_rows(values), cells, strict=True)]
    for layout in (rows, transpose_rows(rows)):
        cohort = load_table(tmp_path, layout)
        assert_table_equal(cohort, values)
        assert cohort.origin.non_taxon_fields == ("Wert",)


@pytest.mark.parametrize(
    "header",
    [
        "Nugent scoreb",
        "pH",
        "vaginalPH",
        "AGE",
        "Total number readsd",
        "read_count",
        "Shannon",
        "BMI",
        "Lactobacillus score",
    ],
)
def test_known_metadata_header_is_excluded_in_single_sample(tmp_path, header):
    cohort = load_table(tmp_path, [["id", TAXA[0], header, TAXA[1]], ["a", 10, 700, 30]])
    assert_table_equal(cohort, [[10, 30]], ["a"], TAXA[:2])


def test_unknown_names_between_taxa_require_other_evidence(tmp_path):
    taxa, acidity = [TAXA[0], "GpIX", "Zzyzx", *TAXA[3:]], {"pH": METADATA_COLUMNS["acidity"]}
    assert_table_equal(load_table(tmp_path, build_rows(PERCENT, acidity, taxa=taxa)), PERCENT, taxa=taxa)
    with pytest.raises(InputError, match=r"'GpIX', 'Zzyzx'.*`taxon`"):
        load_table(tmp_path, build_rows(COUNTS, acidity, taxa=taxa))


def test_unknown_last_column_that_completes_totals_is_a_taxon(tmp_path):
    taxa = [*TAXA[:4], "Zzyzx"]
    assert_table_equal(load_table(tmp_path, build_rows(PERCENT, taxa=taxa)), PERCENT, taxa=taxa)
    assert_table_equal(
        load_table(tmp_path, build_rows(COUNTS, {"reads": METADATA_COLUMNS["reads"]}, taxa=taxa)), taxa=taxa
    )


def test_rare_unknown_last_column_is_a_taxon_in_table_without_metadata(tmp_path):
    values, taxa = np.column_stack([COUNTS, np.arange(24) == 3]), [*TAXA, "Gp8"]
    assert_table_equal(load_table(tmp_path, build_rows(values, taxa=taxa)), values, taxa=taxa)


def test_large_unknown_last_column_requires_an_option(tmp_path):
    taxa = [*TAXA[:4], "Zzyzx"]
    rows = build_rows(taxa=taxa)
    with pytest.raises(InputError, match=r"'Zzyzx'.*`taxon`.*`not_taxon`"):
        load_table(tmp_path, rows)
    assert_table_equal(load_table(tmp_path, rows, taxon="zz*"), taxa=taxa)
    assert_table_equal(load_table(tmp_path, rows, not_taxon="Zzyzx"), COUNTS[:, :4], taxa=TAXA[:4])


@pytest.mark.parametrize("taxa", [[f"F{n}" for n in range(5)], ["alpha", "beta", "gamma", "delta", "omega"]])
def test_table_without_known_taxon_names_is_read(tmp_path, taxa):
    rows = build_rows(before={"Alter": METADATA_COLUMNS["age"]}, after={"outcome": NUGENT}, taxa=taxa)
    for layout in (rows, transpose_rows(rows)):
        assert_table_equal(load_table(tmp_path, layout, label="outcome"), taxa=taxa)


def test_numbered_series_is_taxa_regardless_of_values(tmp_path):
    values = np.column_stack([RNG.poisson(500, 24), COUNTS[:, :4], RNG.poisson(2, (24, 3))])
    series = [f"noise{number}" for number in range(8)]
    for taxa in (series, [series[0], *TAXA[:4], *series[5:]]):
        assert_table_equal(load_table(tmp_path, build_rows(values, taxa=taxa)), values, taxa=taxa)
    rows = build_rows(values, taxa=series)
    rows[2][1] = rows[3][1] = "oops"
    with pytest.raises(InputError, match="'noise0' in sample 'S02' is 'oops'"):
        load_table(tmp_path, rows)


def test_clinical_result_with_taxon_header_is_metadata(tmp_path):
    assert_table_equal(load_table(tmp_path, build_rows(before={"Trichomonas": METADATA_COLUMNS["flag"]})))
    taxa = [*TAXA[:2], "Chlamydia", *TAXA[3:]]
    assert_table_equal(load_table(tmp_path, build_rows(taxa=taxa)), taxa=taxa)


def test_subject_ids_may_repeat_but_sample_ids_may_not(tmp_path):
    ids = [IDS[1], *IDS[1:]]
    assert len(set(load_table(tmp_path, build_rows(ids=ids, id_header="Subject ID")).subject)) == 23
    with pytest.raises(InputError, match="duplicate sample ID: 'S02'"):
        load_table(tmp_path, build_rows(ids=ids, id_header="Cerv_SampleID"))


def test_metadata_ids_determine_orientation(tmp_path):
    taxa = ["alpha", "beta", "gamma", "delta", "omega"]
    metadata = write_file(tmp_path, [["id", "nugent"], *zip(IDS, NUGENT, strict=True)], "metadata.csv")
    rows = build_rows(taxa=taxa, id_header="")
    for layout in (rows, transpose_rows(rows)):
        assert_table_equal(load_table(tmp_path, layout, metadata=metadata), taxa=taxa)


def test_taxon_names_in_metadata_do_not_change_orientation(tmp_path):
    extra = {"dominant": [TAXA[row.argmax()] for row in COUNTS], "Chlamydia": ["yes", "no"] * 12}
    assert_table_equal(load_table(tmp_path, build_rows(before=extra)))


def test_table_without_ids_gets_row_ids_and_cannot_be_joined(tmp_path):
    rows = [row[1:] for row in build_rows(before={"ethnicity": ["a", "b"] * 12}, after={"Nugent": NUGENT})]
    assert_table_equal(load_table(tmp_path, rows), ids=[f"row{n}" for n in range(1, 25)])
    metadata = write_file(tmp_path, "id,x\nrow1,1\n", "metadata.csv")
    with pytest.raises(InputError, match="no column of sample IDs"):
        load_table(tmp_path, rows, metadata=metadata)


def test_known_taxa_orient_single_assay_sample(tmp_path):
    for text in ("target,w1\nLc,1200\nGv,ND\nFv,3e4\n", "well,Lc,Gv,Fv\nw1,1200,ND,3e4\n"):
        cohort = load_cohort(
            write_file(tmp_path, text), InputOptions(), keep_empty=True, known_taxa=["Lc", "Gv", "Fv"]
        )
        assert_table_equal(cohort, [[1200, 0, 30000]], ["w1"], ["Lc", "Gv", "Fv"])


def test_rank_columns_are_lineages_not_samples(tmp_path):
    text = "ASV,Family,Genus,Species,a,b,Confidence\n"
    text += "x1,Lactobacillaceae,Lactobacillus,iners,5,6,0.9\nx2,NA,NA,NA,1,0,0.7\n"
    cohort = load_table(tmp_path, text)
    assert_table_equal(cohort, [[5, 1], [6, 0]], ["a", "b"], ["x1", "x2"])
    assert cohort.table.lineages == ("f__Lactobacillaceae;g__Lactobacillus;s__iners", "")


def test_repeated_feature_names_keep_all_reads(tmp_path):
    cohort = load_table(tmp_path, "taxon,a,b\nPrevotella,5,6\nPrevotella,1,0\nSneathia,2,2\n")
    assert_table_equal(
        cohort, [[5, 1, 2], [6, 0, 2]], ["a", "b"], ["Prevotella", "Prevotella (2)", "Sneathia"]
    )


def test_nested_lineages_are_collapsed_with_remainders(tmp_path):
    names = ["k__B", "k__B;p__F", "k__B;p__F;g__L", "k__B;p__F;g__M", "k__B;p__A", "k__B;p__A;g__G"]
    values = [[1000, 700, 500, 100, 300, 300], [900, 100, 0, 100, 800, 800]]
    cohort = load_table(
        tmp_path, transpose_rows(build_rows(values, ids=["a", "b"], taxa=names, id_header="taxon"))
    )
    assert_table_equal(
        cohort, [[100, 500, 100, 300], [0, 0, 100, 800]], ["a", "b"], [names[index] for index in (1, 2, 3, 5)]
    )


def test_lineages_of_unequal_depth_are_not_collapsed(tmp_path):
    names = ["k__B", "k__B;p__F", "k__B;p__F;g__L", "k__B;p__A", "k__B;p__A;g__G"]
    assert_table_equal(load_table(tmp_path, build_rows(taxa=names)), taxa=names)


def test_genus_total_is_not_double_counted(tmp_path):
    taxa = ["Lactobacillus iners", "Lactobacillus crispatus", *TAXA[2:]]
    rows = build_rows(before={"Lactobacillus": COUNTS[:, :2].sum(axis=1).tolist()}, taxa=taxa)
    assert_table_equal(load_table(tmp_path, rows), taxa=taxa)


def test_rank_column_identifies_nested_ranks(tmp_path):
    summary = (
        "taxlevel,rankID,taxon,daughterlevels,total,a,b\n0,0,Root,1,30,12,18\n1,0.1,Bacteria,1,30,12,18\n"
    )
    summary += "2,0.1.1,Zzyzxales,2,30,12,18\n3,0.1.1.1,Zzyzx,0,11,10,1\n3,0.1.1.2,Sneathia,0,19,2,17\n"
    assert_table_equal(load_table(tmp_path, summary), [[10, 2], [1, 17]], ["a", "b"], ["Zzyzx", "Sneathia"])
    flat_table = "name,rank,a,b\nBacteria,kingdom,3,0\nSneathia,genus,2,17\n"
    assert_table_equal(
        load_table(tmp_path, flat_table), [[3, 2], [0, 17]], ["a", "b"], ["Bacteria", "Sneathia"]
    )


def test_long_table_is_pivoted(tmp_path):
    rows = [["OTU", "Sample", "Abundance", "nugent", "Genus"]]
    rows += [
        [f"t{j}", IDS[i], COUNTS[i, j], NUGENT[i], TAXA[j].split()[0]] for i, j in np.ndindex(COUNTS.shape)
    ]
    cohort = load_table(tmp_path, rows, label="nugent")
    assert_table_equal(cohort, taxa=[f"t{j}" for j in range(5)])
    assert cohort.labels.score.tolist() == NUGENT
    assert cohort.table.lineages[1] == "g__Gardnerella"
    with pytest.raises(InputError, match="line 122 is a second row"):
        load_table(tmp_path, [*rows, rows[1]])


@pytest.mark.parametrize(
    "transform_frame",
    [
        lambda frame: frame,
        lambda frame: frame.T,
        lambda frame: frame.rename_axis("sample").reset_index(),
        lambda frame: frame.T.rename_axis("taxon").reset_index(),
        lambda frame: frame.astype("Int64"),
        lambda frame: frame.astype(int).astype(str),
        lambda frame: frame.astype(pd.SparseDtype(float, 0)),
    ],
)
def test_frames_are_matched_by_id(transform_frame):
    frame = pd.DataFrame(COUNTS, IDS, TAXA)
    metadata = pd.DataFrame({"nugent": NUGENT}, IDS, dtype=float).iloc[::-1]
    for metadata_input in (metadata, metadata.reset_index(), metadata["nugent"]):
        cohort = from_frames(transform_frame(frame), metadata_input, label="nugent")
        assert_table_equal(cohort)
        assert cohort.labels.score.tolist() == NUGENT


def test_frames_with_default_index_are_matched():
    frame = pd.DataFrame(COUNTS, columns=TAXA)
    labelled = from_frames(frame, pd.DataFrame({"count": range(23, -1, -1), "y": NUGENT}), label="y")
    for cohort in (labelled, from_frames(frame.assign(y=NUGENT), label="y")):
        assert_table_equal(cohort, ids=map(str, range(24)))
        assert cohort.labels.score.tolist() == NUGENT


def test_missing_file_error_suggests_closest_match(tmp_path):
    write_file(tmp_path, "", "counts.tsv")
    with pytest.raises(InputError, match=r"Did you mean .*counts\.tsv"):
        read(tmp_path / "count.tsv")
    with pytest.raises(InputError, match="Did you mean 'ravel2011'"):
        read("ravel2012")
