import numpy as np
import pytest

from bvkit import inspect
from bvkit.core.errors import InputError
from bvkit.io.id_matching import match_ids
from tests.io.tables import COUNTS, IDS, NUGENT, PERCENT, build_rows, load_table, write_file

SITE = ["vagina", "Vagina", "cervix", "blank"] * 6


def load_with_metadata(directory, ids, table=None, **options):
    metadata = write_file(
        directory, [["nugent", "code"], *zip(NUGENT * 2, ids, strict=False)], "metadata.csv"
    )
    return load_table(directory, table or build_rows(), metadata=metadata, label="nugent", **options)


@pytest.mark.parametrize(
    ("query_id", "target_id"),
    [
        ("X1130", "1130"),
        ("S.01.a", "S-01 a"),
        ("X007", "007"),
        ("007", "7"),
        ("1E5", "1.00E+05"),
        ("s1", "S1"),
        ("S1_profile", "S1"),
        ("profiled_S1", "S1"),
        ("S1_S12_L001_R1_001.fastq.gz", "S1"),
        ("S1.bracken", "S1"),
    ],
)
def test_match_ids_tolerates_tool_modified_ids(query_id, target_id):
    assert match_ids([query_id, "other"], ["nothing", target_id]).tolist() == [1, -1]


def test_inexact_match_never_claims_another_samples_row():
    assert match_ids(["7", "007", "07"], ["007", "7"]).tolist() == [1, 0, -1]
    assert match_ids(["a.1"], ["a-1", "a 1"]).tolist() == [-1]
    assert match_ids(["1.10", "W1_R1", "W2_R2"], ["1.1", "W1_R2", "W2_R1"]).tolist() == [-1, -1, -1]


def test_unmatched_samples_are_reported_and_excluded(tmp_path):
    cohort = load_with_metadata(tmp_path, [*IDS[2:], "extra"])
    assert cohort.table.sample_ids == tuple(IDS[2:])
    assert cohort.labels.score.tolist() == NUGENT[:22]
    assert cohort.origin.excluded_samples == {
        "only in the metadata": ("extra",),
        "not in the metadata": ("S01", "S02"),
    }
    assert any("2 samples" in note and "'S01', 'S02'" in note for note in cohort.notes)
    assert load_with_metadata(tmp_path, IDS[2:], keep_empty=True).labels.y[:3].tolist() == [-1, -1, 0]


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([f"q{n}" for n in range(24)], "no sample IDs in common.*`id_column`"),
        ([*IDS, "S03"], "duplicate.*'S03'"),
    ],
)
def test_join_rejects_disjoint_or_duplicate_ids(tmp_path, ids, message):
    with pytest.raises(InputError, match=message):
        load_with_metadata(tmp_path, ids)


def test_ambiguous_id_columns_require_id_column(tmp_path):
    ids = [str(number) for number in range(1, 25)]
    metadata = write_file(
        tmp_path, [["a", "b", "nugent"], *zip(ids[::-1], ids, NUGENT, strict=True)], "metadata.csv"
    )
    with pytest.raises(InputError, match=r"'a', 'b'.*`id_column`"):
        load_table(tmp_path, build_rows(ids=ids), metadata=metadata)
    cohort = load_table(tmp_path, build_rows(ids=ids), metadata=metadata, id_column="b", label="nugent")
    assert cohort.labels.score.tolist() == NUGENT


def test_row_numbers_are_not_used_as_sample_ids(tmp_path):
    ids = [str(number) for number in range(1, 25)]
    rows = [["", "sample_id", "nugent"], *zip(ids, [*ids[:0:-1], "99"], NUGENT, strict=True)]
    cohort = load_table(
        tmp_path, build_rows(ids=ids), metadata=write_file(tmp_path, rows, "metadata.csv"), label="nugent"
    )
    assert cohort.labels.score.tolist() == NUGENT[-2::-1]


def test_missing_column_error_suggests_closest_match(tmp_path):
    with pytest.raises(
        InputError, match=r"table.csv has no column 'nugnet' for `label`. Did you mean 'nugent'"
    ):
        load_table(tmp_path, build_rows(before={"nugent": NUGENT}), label="nugnet")


def test_conflicting_duplicate_headers_are_rejected(tmp_path):
    rows = build_rows(before={"nugent": NUGENT}, after={"nugent": NUGENT[::-1]})
    with pytest.raises(InputError, match="Did you mean 'nugent column"):
        load_table(tmp_path, rows, label="nugent")


def test_empty_sample_is_named_and_unlabelled(tmp_path):
    rows = build_rows(COUNTS * (np.arange(24) != 4)[:, None], {"nugent": NUGENT})
    cohort = load_table(tmp_path, rows, label="nugent")
    assert np.flatnonzero(cohort.labels.y == -1).tolist() == [4]
    assert any(note.startswith("Empty samples") and "'S05'" in note for note in cohort.notes)
    assert "S05" in load_table(tmp_path, rows).table.sample_ids
    assert "S05" not in load_table(tmp_path, rows, min_depth=1).table.sample_ids


def test_min_depth_uses_counts_or_read_count_column(tmp_path):
    reads = COUNTS.sum(axis=1)
    expected_ids = tuple(np.array(IDS)[reads >= 2000])
    for rows in (build_rows(), build_rows(PERCENT, {"Total reads": [f"{count:,.0f}" for count in reads]})):
        assert load_table(tmp_path, rows, min_depth=2000).table.sample_ids == expected_ids
    with pytest.raises(InputError, match="`min_depth` requires read counts"):
        load_table(tmp_path, build_rows(PERCENT), min_depth=2000)


@pytest.mark.parametrize(
    ("where", "expected_count"),
    [
        ("site=vagina", 12),
        (["site=vagina", "site = cervix"], 18),
        ("site!=blank", 18),
        (["site=cervix", "nugent>=7"], 2),
        ("nugent=1.0", 3),
        ({"site": ["cervix", "blank"]}, 12),
    ],
)
def test_where_selects_samples(tmp_path, where, expected_count):
    cohort = load_table(tmp_path, build_rows(before={"site": SITE, "nugent": NUGENT}), where=where)
    assert len(cohort.table.sample_ids) == expected_count


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("site", "COLUMN=VALUE"),
        ("site!=blnak", "Did you mean 'blank'"),
        ("site>2", "compares numbers"),
        ("nugent>10", "No sample"),
    ],
)
def test_where_rejects_invalid_condition(tmp_path, where, message):
    with pytest.raises(InputError, match=message):
        load_table(tmp_path, build_rows(before={"site": SITE, "nugent": NUGENT}), where=where)


def test_where_does_not_change_label_scale(tmp_path):
    cohort = load_table(tmp_path, build_rows(before={"y": NUGENT}), label="y", where="y<2")
    assert (cohort.labels.kind, cohort.labels.y.max()) == ("nugent", 0)


@pytest.mark.parametrize("header", ["subject_id", "Patient", "host_subject_id", "Participant ID", "woman"])
def test_subject_column_is_detected_by_header(tmp_path, header):
    subject_ids = [f"w{number // 3}" for number in range(22)] + ["W0", ""]
    summary = inspect(load_table(tmp_path, build_rows(before={header: subject_ids}))).summary
    assert summary["women"] == 9


def test_population_spellings_are_merged_and_missing_values_stay_empty(tmp_path):
    cohort = load_table(
        tmp_path, build_rows(before={"race": ["Black", "black.", "Black\u00a0", "NA"] * 6}), population="race"
    )
    assert cohort.population[:4].tolist() == ["Black", "Black", "Black", ""]
