"""Long tables, under any headers."""

import numpy as np
import pytest

from bvkit.api.reading import read
from bvkit.core.errors import InputError
from tests.io.tables import COUNTS, IDS, NUGENT, PERCENT, TAXA, assert_table_equal, load_table

SAMPLES, FEATURES = np.indices(COUNTS.shape).reshape(2, -1)
SAMPLE_IDS, NAMES, VALUES = np.array(IDS)[SAMPLES], np.array(TAXA)[FEATURES], COUNTS.ravel()


def build_long_rows(**columns):
    return [
        list(columns),
        *map(list, zip(*(np.asarray(cells).tolist() for cells in columns.values()), strict=True)),
    ]


@pytest.mark.parametrize(
    "header",
    [
        ["sample", "taxonomy", "count"],
        ["SampleID", "Taxa", "RelAbund"],
        ["Var1", "Var2", "Freq"],
        ["id", "variable", "value"],
        ["Probe", "Bacteria", "n"],
        None,
    ],
)
def test_long_table_is_read_under_any_header(tmp_path, header):
    rows = build_long_rows(a=SAMPLE_IDS, b=NAMES, c=VALUES)[1:]
    assert_table_equal(load_table(tmp_path, [header, *rows] if header else rows))


def test_samples_without_shared_taxa_are_not_pooled(tmp_path):
    cohort = load_table(tmp_path, "x,y,z\nk1,Lactobacillus,900\nk2,Gardnerella,600\nk2,Sneathia,400\n")
    assert cohort.table.values.toarray().tolist() == [[900, 0, 0], [0, 600, 400]]


def test_subject_and_visit_identify_the_samples(tmp_path):
    subjects, visits = np.array(list("ABCDEF"))[SAMPLES // 4], SAMPLES % 4
    rows = build_long_rows(woman=subjects, week=visits, nugent=np.array(NUGENT)[SAMPLES], bug=NAMES, n=VALUES)
    cohort = load_table(tmp_path, rows, label="nugent")
    assert_table_equal(cohort, ids=[f"{subject}_{visit}" for subject in "ABCDEF" for visit in range(4)])
    assert (len(set(cohort.subject)), cohort.labels.score.tolist()) == (6, NUGENT)


def test_feature_ids_distinguish_rows_of_one_taxon(tmp_path):
    genera = np.array(["Lactobacillus", "Lactobacillus", "Prevotella", "Prevotella", "Sneathia"])
    features = [f"f{letter}" for letter in "abcde"]
    rows = build_long_rows(x=SAMPLE_IDS, y=genera[FEATURES], z=np.array(features)[FEATURES], n=VALUES)
    cohort = load_table(tmp_path, rows)
    assert_table_equal(cohort, taxa=features)
    assert cohort.table.lineages == tuple(genera)
    with pytest.raises(InputError, match=r"line 3 is a second row for 'Lactobacillus' in sample 'S01'.*Sum"):
        load_table(tmp_path, build_long_rows(x=SAMPLE_IDS, y=genera[FEATURES], n=VALUES))


def test_counts_are_preferred_to_equivalent_percentages(tmp_path):
    assert_table_equal(
        load_table(tmp_path, build_long_rows(a=SAMPLE_IDS, b=NAMES, c=PERCENT.ravel(), d=VALUES))
    )


def test_unrelated_value_columns_require_not_taxon(tmp_path):
    rows = build_long_rows(a=SAMPLE_IDS, b=NAMES, raw=VALUES[::-1], filtered=VALUES)
    with pytest.raises(InputError, match=r"long table.*'raw', 'filtered'.*`not_taxon`"):
        load_table(tmp_path, rows)
    assert_table_equal(load_table(tmp_path, rows, not_taxon="raw"))


def test_unrecognised_names_require_id_column(tmp_path):
    targets = ["lc", "gv", "pb", "sn", "la"]
    rows = build_long_rows(a=SAMPLE_IDS, b=np.array(targets)[FEATURES], c=VALUES)
    with pytest.raises(InputError, match=r"long table.*`id_column`"):
        load_table(tmp_path, rows)
    assert_table_equal(load_table(tmp_path, rows, id_column="a"), taxa=targets)


@pytest.mark.parametrize(
    "footer",
    [
        [["Total", "", VALUES.sum()]],
        [["", "", VALUES.sum()], ["Source: run 7", "", ""]],
        [[name, "Total", total] for name, total in zip(IDS, COUNTS.sum(axis=1), strict=True)],
        [["Total", name, total] for name, total in zip(TAXA, COUNTS.sum(axis=0), strict=True)],
    ],
)
def test_totals_under_a_long_table_are_ignored(tmp_path, footer):
    assert_table_equal(load_table(tmp_path, build_long_rows(a=SAMPLE_IDS, b=NAMES, c=VALUES) + footer))


@pytest.mark.parametrize(("header", "flags"), [("detected", ["FALSE", "TRUE"]), ("below_LOD", [1, 0])])
def test_detection_limits_are_read_as_zero(tmp_path, header, flags):
    detection = {header: np.array(flags)[(VALUES > 0).astype(int)]}
    rows = build_long_rows(sample=SAMPLE_IDS, target=NAMES, count=np.where(VALUES, VALUES, 375), **detection)
    cohort = load_table(tmp_path, rows)
    assert_table_equal(cohort)
    assert cohort.table.unit == "copies"


def test_mistyped_id_does_not_split_a_sample(tmp_path):
    rows = build_long_rows(a=SAMPLE_IDS, b=NAMES, c=VALUES)
    rows[2][0] = "S1"
    with pytest.raises(InputError, match="except 'S01', 'S1'"):
        load_table(tmp_path, rows)


def test_unmeasured_target_is_not_a_non_detect(tmp_path):
    rows = build_long_rows(a=SAMPLE_IDS, b=NAMES, c=VALUES)[:-1]
    with pytest.raises(InputError, match=r"'S24'.*no row for 'Lachnospiraceae_8'"):
        load_table(tmp_path, rows, unit="copies")
    assert load_table(tmp_path, rows, unit="copies", blank_is_zero=True).table.values[23, 4] == 0


def test_invalid_cell_is_located_in_the_long_table(tmp_path):
    rows = build_long_rows(a=SAMPLE_IDS, b=NAMES, c=VALUES)
    rows[8][2] = "many"
    with pytest.raises(InputError, match=r"line 9, .*'Prevotella bivia' in sample 'S02'"):
        load_table(tmp_path, rows)


def test_qpcr_time_course_is_read_as_it_is(data_dir):
    path = data_dir / "mayer2015/BVanalysis_data.csv"
    cohort, from_logarithms = read(path), read(path, unit="log10-copies")
    assert (cohort.table.values.shape, cohort.table.unit, len(set(cohort.subject))) == (
        (111, 11),
        "copies",
        15,
    )
    assert "Total Bacteria" in cohort.metadata
    assert cohort.table.values[0, cohort.table.features.index("L. crispatus")] == 0
    np.testing.assert_allclose(
        from_logarithms.table.values.toarray(), cohort.table.values.toarray(), rtol=1e-3
    )
