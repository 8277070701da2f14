import datetime
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata

from bvkit.api.reading import read
from bvkit.core.errors import InputError
from bvkit.io import files
from tests.io.tables import (
    COUNTS,
    IDS,
    NUGENT,
    TAXA,
    assert_table_equal,
    build_rows,
    transpose_rows,
    write_file,
)

KRAKEN_REPORT = """\
 10.00\t100\t100\tU\t0\tunclassified
 90.00\t900\t0\tR\t1\troot
 90.00\t900\t50\tD\t2\t  Bacteria
 60.00\t600\t100\tG\t1578\t    Lactobacillus
 50.00\t{iners}\t400\tS\t147802\t      Lactobacillus iners
 10.00\t100\t100\tS1\t5\t        Lactobacillus iners AB-1
 25.00\t250\t0\tG\t2701\t    Gardnerella
 25.00\t250\t250\tS\t2702\t      Gardnerella vaginalis
"""


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def build_biom_table():
    import biom

    lineages = [{"taxonomy": ["k__Bacteria", f"g__{name}"]} for name in TAXA]
    return biom.Table(COUNTS.T, TAXA, IDS, lineages, [{"nugent": score} for score in NUGENT])


def format_metaphlan_profile(*species):
    genus = "k__Bacteria|g__Lactobacillus"
    rows = [("UNCLASSIFIED", 0), ("k__Bacteria", 100), (genus, 100)]
    rows += [
        (f"{genus}|s__Lactobacillus_{name}{end}", percent)
        for name, percent in species
        for end in ("", "|t__SGB1")
    ]
    lines = "".join(f"{name}\t2|3\t{percent}\t\n" for name, percent in rows)
    return (
        "#mpa_vJan25\n#SampleID\tMetaphlan_Analysis\n#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species\n"
        + lines
    )


def test_biom_serializations_agree(tmp_path, hdf5_support):
    import h5py

    table = build_biom_table()
    with h5py.File(tmp_path / "hdf5.biom", "w") as file:
        table.to_hdf5(file, "test")
    with zipfile.ZipFile(tmp_path / "table.qza", "w") as artifact:
        artifact.writestr("id/provenance/metadata.yaml", "type: Phylogeny[Rooted]\n")
        artifact.writestr("id/metadata.yaml", "uuid: id\ntype: FeatureTable[Frequency]\n")
        artifact.write(tmp_path / "hdf5.biom", "id/data/feature-table.biom")
    write_file(tmp_path, table.to_json("test"), "json.biom")
    write_file(tmp_path, json.dumps(json.loads(table.to_json("test")), indent=2), "indented.biom")
    for path in list(tmp_path.iterdir()):
        cohort = read(path, label="nugent")
        assert_table_equal(cohort)
        assert cohort.labels.score.tolist() == NUGENT
        assert cohort.table.lineages[3] == "k__Bacteria;g__Sneathia"
    assert_table_equal(read(write_file(tmp_path, table.to_tsv("taxonomy", "taxonomy", "; ".join))))


@pytest.mark.parametrize(
    "change", [{"data": [[0, 99, 1]]}, {"data": [[0, 1]]}, {"data": [[0, 1, -2]]}, {"rows": 3}]
)
def test_corrupt_biom_is_rejected(tmp_path, change, hdf5_support):
    with pytest.raises(InputError, match=r"table\.csv"):
        read(write_file(tmp_path, json.dumps(json.loads(build_biom_table().to_json("test")) | change)))


def test_oversized_archive_is_not_extracted(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "table.qza", "w", zipfile.ZIP_DEFLATED) as artifact:
        artifact.writestr("id/metadata.yaml", " " * 100_000)
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="limit"):
        read(tmp_path / "table.qza")


def test_workbook_with_title_and_metadata_sheet_is_read(tmp_path):
    categories = ["0-3", datetime.datetime(2024, 4, 6), datetime.datetime(2024, 7, 10)] * 8
    path = write_workbook(
        tmp_path / "book.xlsx",
        subjects=[["id", "Nugent", "Alter"], *zip(IDS, categories, range(20, 44), strict=True)],
        counts=[["Table 1"], [], *transpose_rows(build_rows())],
    )
    for options in ({"metadata_sheet": "Subjects"}, {"metadata": path}, {}):
        cohort = read(path, label="nugent", **options)
        assert_table_equal(cohort)
        assert cohort.labels.category.tolist() == [0, 1, 2] * 8


def test_two_abundance_sheets_require_sheet_option(tmp_path):
    path = write_workbook(tmp_path / "book.xlsx", first=build_rows(), second=build_rows(2 * COUNTS))
    with pytest.raises(InputError, match=r"'first', 'second'.*`sheet`"):
        read(path)
    assert_table_equal(read(path, sheet="second"), 2 * COUNTS)


def test_invalid_cell_error_names_sheet_and_row(tmp_path):
    rows = build_rows()
    rows[2][2] = "lots"
    path = write_workbook(tmp_path / "book.xlsx", notes=[["a", "b"], ["c", "d"]], counts=rows)
    with pytest.raises(InputError, match=r"sheet 'counts'.*row 3.*'lots'"):
        read(path)


def test_oversized_used_range_is_rejected(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD100000"] = "x"
    workbook.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="XFD100000"):
        read(tmp_path / "book.xlsx")


@pytest.mark.parametrize("file_format", ["xdr", "ascii"])
def test_r_data_frames_are_read(tmp_path, file_format):
    frame = pd.DataFrame(COUNTS, pd.Index(IDS, dtype=object), TAXA)
    frame = frame.assign(amsel=pd.Categorical(["yes", "no", None] * 8))
    rdata.write_rds(tmp_path / "table.rds", frame, file_format=file_format)
    rdata.write_rda(
        tmp_path / "table.RData", {"table": frame, "seed": np.array([1])}, file_format=file_format
    )
    for path in tmp_path.iterdir():
        cohort = read(path, label="amsel")
        assert_table_equal(cohort)
        assert cohort.labels.y.tolist() == [1, 0, -1] * 8


def test_dada2_sequences_join_taxonomy(tmp_path):
    sequences = ["".join(np.random.default_rng(seed).choice(list("ACGT"), 250)) for seed in range(5)]
    rows = [
        ["", "Kingdom", "Genus", "Species"],
        *([name, "Bacteria", "Sneathia", "NA"] for name in sequences[1:]),
    ]
    cohort = read(
        write_file(tmp_path, build_rows(taxa=sequences, id_header="")),
        taxonomy=write_file(tmp_path, rows, "taxa.csv"),
    )
    assert_table_equal(cohort, taxa=sequences)
    assert cohort.table.lineages == ("", *["k__Bacteria;g__Sneathia"] * 4)
    with pytest.raises(InputError, match="no feature IDs in common"):
        read(write_file(tmp_path, build_rows()), taxonomy=tmp_path / "taxa.csv")


def test_mothur_labels_are_never_mixed(tmp_path):
    path = write_file(tmp_path, "label\tGroup\tnumOtus\tOtu1\tOtu2\n1\ta\t2\t3\t4\t\n2\ta\t1\t7\t\n")
    with pytest.raises(InputError, match="`level`"):
        read(path)
    assert_table_equal(read(path, level=2), [[7]], ["a"], ["Otu1"])


def test_mothur_file_with_title_or_reordered_columns_is_read(tmp_path):
    rows = [["label", "Group", "numOtus", "Otu1", "Otu2"], [1, "a", 2, 30, 4], [1, "b", 2, 5, 60]]
    for layout in ([["My study"], *rows], [[*row[3:], *row[2::-1]] for row in rows]):
        assert_table_equal(
            read(write_file(tmp_path, layout)), [[30, 4], [5, 60]], ["a", "b"], ["Otu1", "Otu2"]
        )


def test_kraken_report_is_read_at_one_rank(tmp_path):
    path = write_file(tmp_path, KRAKEN_REPORT.format(iners=500), "a.kreport")
    cohort = read(path)
    assert_table_equal(cohort, [[500, 250]], ["a"], TAXA[:2])
    assert cohort.table.lineages[1] == "d__Bacteria;g__Gardnerella;s__Gardnerella vaginalis"
    assert_table_equal(read(path, level="genus"), [[600, 250]], ["a"], ["Lactobacillus", "Gardnerella"])
    unresolved = read(write_file(tmp_path, KRAKEN_REPORT.format(iners=100)))
    assert_table_equal(unresolved, [[500, 100, 250]], ["table"], ["Lactobacillus", *TAXA[:2]])


def test_bracken_profile_uses_estimated_reads(tmp_path):
    header = (
        "name taxonomy_id taxonomy_lvl kraken_assigned_reads added_reads new_est_reads fraction_total_reads"
    )
    rows = [header.split(), [TAXA[0], 1, "S", 5, 70, 75, 0.75], ["Homo sapiens", 2, "S", 5, 20, 25, 0.25]]
    assert_table_equal(
        read(write_file(tmp_path, rows, "a.bracken")), [[75, 25]], ["a"], [TAXA[0], "Homo sapiens"]
    )


@pytest.mark.parametrize("dropped", ["k__Bacteria\t", "g__Lactobacillus\t"])
def test_metaphlan_profile_with_missing_rank_is_not_double_counted(tmp_path, dropped):
    lines = format_metaphlan_profile(("crispatus", 60), ("iners", 40)).splitlines()
    path = write_file(
        tmp_path, "\n".join(line for line in lines if dropped not in line and "t__" not in line)
    )
    assert read(path).table.values.toarray().tolist() == [[60, 40]]


def test_profile_directory_is_merged(tmp_path):
    write_file(tmp_path, format_metaphlan_profile(("iners", 100)), "a_profile.txt")
    write_file(tmp_path, format_metaphlan_profile(("crispatus", 60), ("iners", 40)), "b_profile.txt")
    write_file(
        tmp_path, "#clade_name\tNCBI_tax_id\trelative_abundance\nUNCLASSIFIED\t-1\t100.0\n", "c_profile.txt"
    )
    cohort = read(
        tmp_path, metadata=write_file(tmp_path, "id,nugent\nb,8\na,1\n", "metadata.csv"), label="nugent"
    )
    assert cohort.table.values.toarray().tolist() == [[100, 0], [40, 60]]
    assert (cohort.labels.y.tolist(), cohort.table.unit, len(cohort.checksums)) == ([0, 1], "percent", 4)
    assert read(tmp_path, metadata=tmp_path / "metadata.csv", keep_empty=True).table.totals[2] == 0
    (tmp_path / "metadata.csv").write_text(KRAKEN_REPORT.format(iners=500))
    with pytest.raises(InputError, match="mixes file formats"):
        read(tmp_path)
