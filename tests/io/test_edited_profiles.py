"""Profiles that a spreadsheet or a text tool has changed give the original result, or name the cause."""

import csv
import re

import pandas as pd
import pytest

from bvkit.api.reading import read
from bvkit.core.errors import InputError
from tests.io.tables import format_delimited, write_file

# Depth, rank code, name and own reads. The last species of Lachnospiraceae has no genus.
CLADES = [
    (0, "U", "unclassified", 70),
    (0, "R", "root", 3),
    (1, "D", "Bacteria", 11),
    (2, "F", "Lactobacillaceae", 0),
    (3, "G", "Lactobacillus", 5000),
    (4, "S", "Lactobacillus iners", 1000),
    (5, "S1", "Lactobacillus iners AB-1, clone 2; b", 91),
    (4, "S", "Lactobacillus crispatus", 730),
    (2, "F", "Lachnospiraceae", 0),
    (3, "G", "Blautia", 900),
    (4, "S", "Blautia obeum", 40),
    (3, "F1", "unclassified Lachnospiraceae", 0),
    (4, "S", "Lachnospiraceae bacterium BVAB1", 600),
    (1, "D", "Eukaryota", 0),
    (2, "G", "Homo", 0),
    (3, "S", "Homo sapiens", 9100),
]
SPECIES = {"Lactobacillus iners": 1091, "Lactobacillus crispatus": 730, "Blautia obeum": 40}
SPECIES |= {"Lachnospiraceae bacterium BVAB1": 600, "Homo sapiens": 9100}
EXPECTED_COUNTS = SPECIES | {"Lactobacillus": 5000, "Blautia": 900}
RANKS = {"D": "superkingdom", "F": "family", "G": "genus", "S": "species"}
TOTAL = sum(SPECIES.values())


def build_kraken_rows():
    rows = []
    for index, (depth, code, name, own_count) in enumerate(CLADES):
        end = next((end for end in range(index + 1, len(CLADES)) if CLADES[end][0] <= depth), None)
        count = sum(clade[3] for clade in CLADES[index:end])
        rows.append([round(count / 175.45, 2), count, own_count, code, 37 * index, "  " * depth + name])
    return rows


def build_krakenuniq_rows():
    return [["%", "reads", "taxReads", "kmers", "dup", "cov", "taxID", "rank", "taxName"]] + [
        [*row[:3], 20 * row[1] + 7 * row[4], 1.2, 0.01, row[4], RANKS.get(row[3], "no rank"), row[5]]
        for row in build_kraken_rows()
    ]


def build_combined_rows():
    header = ["#perc", "tot_all", "tot_lvl", "1_all", "1_lvl", "lvl_type", "taxid", "name"]
    return [["#S1", "W1.kreport", *[""] * 6], header, *([*row[:3], *row[1:]] for row in build_kraken_rows())]


def write_report(directory, rows, format):
    if format == "xlsx":
        pd.DataFrame(rows).to_excel(directory / "W1.xlsx", header=False, index=False)
        return directory / "W1.xlsx"
    separator, quoting = format
    return write_file(directory, format_delimited(rows, separator, quoting=quoting), "W1.csv")


def get_counts(table):
    return dict(zip(table.features, table.values.toarray()[0].tolist(), strict=True))


INDENTATION_EDITS = {
    "intact": lambda name: name,
    "trimmed": str.strip,
    "squeezed": lambda name: re.sub(" +", " ", name),
    "trimmed unless quoted": lambda name: name if "," in name else name.strip(),
    "one name retyped": lambda name: name.strip() if name.endswith("Blautia") else name,
    "intermediate rank retyped": lambda name: name.strip() if "unclassified" in name else name,
    "no-break spaces": lambda name: name.replace("  ", "\xa0\xa0"),
}
FORMATS = [("\t", csv.QUOTE_MINIMAL), (",", csv.QUOTE_MINIMAL), (";", csv.QUOTE_MINIMAL)]
FORMATS += [(",", csv.QUOTE_ALL), "xlsx"]


@pytest.mark.parametrize("edit", INDENTATION_EDITS)
@pytest.mark.parametrize("build_rows", [build_kraken_rows, build_krakenuniq_rows, build_combined_rows])
def test_resaved_report_keeps_its_tree(tmp_path, build_rows, edit):
    rows = [[*row[:-1], INDENTATION_EDITS[edit](row[-1])] for row in build_rows()]
    for index, format in enumerate(FORMATS):
        (directory := tmp_path / str(index)).mkdir()
        for path in (write_report(directory, rows, format), directory):
            table = read(path).table
            assert (table.sample_ids, get_counts(table)) == (("W1",), EXPECTED_COUNTS)
            lineage = table.lineages[table.features.index("Lachnospiraceae bacterium BVAB1")]
            assert lineage == "d__Bacteria;f__Lachnospiraceae;s__Lachnospiraceae bacterium BVAB1"


@pytest.mark.parametrize("edit", ["intact", "trimmed"])
def test_sorted_report_is_rejected(tmp_path, edit):
    rows = [[*row[:-1], INDENTATION_EDITS[edit](row[-1])] for row in build_kraken_rows()]
    with pytest.raises(InputError, match="rows were sorted"):
        read(write_file(tmp_path, sorted(rows, key=lambda row: -row[1])))


@pytest.mark.parametrize("edit", ["intact", "trimmed"])
def test_report_filtered_to_species_is_read(tmp_path, edit):
    rows = [[*row[:-1], INDENTATION_EDITS[edit](row[-1])] for row in build_kraken_rows() if row[3] == "S"]
    assert get_counts(read(write_file(tmp_path, rows)).table) == SPECIES


def test_workbook_of_reports_requires_a_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "reports.xlsx") as writer:
        for start, name in enumerate(["W1", "W2"]):
            frame = pd.DataFrame(build_kraken_rows()[start:])
            frame.to_excel(writer, sheet_name=name, header=False, index=False)
    with pytest.raises(InputError, match="`sheet`"):
        read(path)
    assert get_counts(read(path, sheet="W2").table) == EXPECTED_COUNTS


def build_species_rows(header, build_row):
    rows = (build_row(name, count, 1500 + 377 * row**2) for row, (name, count) in enumerate(SPECIES.items()))
    return [header.split(), *rows]


PROFILES = {
    "KrakenUniq": build_krakenuniq_rows(),
    "Bracken": build_species_rows(
        "name taxonomy_id taxonomy_lvl kraken_assigned_reads added_reads new_est_reads fraction_total_reads",
        lambda name, count, taxid: [
            *(name, taxid, "S", count - taxid % 31, taxid % 31, count, round(count / TOTAL, 5))
        ],
    ),
    "Kaiju": build_species_rows(
        "file percent reads taxon_id taxon_name",
        lambda name, count, taxid: ["W1.out", round(100 * count / TOTAL, 6), count, taxid, name],
    ),
    "MetaPhlAn": build_species_rows(
        "clade_name clade_taxid relative_abundance coverage estimated_number_of_reads_from_the_clade",
        lambda name, count, taxid: [
            *(f"k__Bacteria|s__{name}", f"2|{taxid}", 100 * count / TOTAL, count / 2e4, count * taxid)
        ],
    ),
    "Emu": build_species_rows(
        "tax_id abundance species genus superkingdom estimated_counts",
        lambda name, count, taxid: [taxid, count / TOTAL, name, name.split()[0], "Bacteria", count * 1.001],
    ),
    "CZ ID": build_species_rows(
        "tax_id tax_level genus_tax_id name category nt_rpm nt_count nr_rpm nr_count",
        lambda name, count, taxid: [
            *(taxid, 1, taxid - 1, name, "bacteria", count * 7.31, count, taxid % 97 * 7.31, taxid % 97)
        ],
    ),
}


def compute_composition(path):
    table = read(path).table
    assert len(table.sample_ids) == 1
    return sorted(table.values.data / table.values.sum())


@pytest.mark.parametrize("name", PROFILES)
def test_reordered_columns_give_the_same_profile(tmp_path, name):
    expected = compute_composition(write_file(tmp_path, PROFILES[name]))
    for rows in ([row[::-1] for row in PROFILES[name]], [row[1:] + row[:1] for row in PROFILES[name]]):
        assert compute_composition(write_file(tmp_path, rows)) == expected


@pytest.mark.parametrize("name", PROFILES)
def test_renamed_statistics_are_never_samples(tmp_path, name):
    header, *rows = PROFILES[name]
    expected = compute_composition(write_file(tmp_path, PROFILES[name]))
    headers = [[*header[:index], "Wert", *header[index + 1 :]] for index in range(len(header))]
    headers += [[f"V{index + 1}" for index in range(len(header))], [f"{cell} (raw)" for cell in header]]
    for renamed in headers:
        try:
            composition = compute_composition(write_file(tmp_path, [renamed, *rows]))
        except InputError as error:
            assert "Restore the original headers" in str(error), renamed
        else:
            assert composition == pytest.approx(expected, abs=1e-4), renamed


def test_total_row_of_a_filtered_metaphlan_profile_is_no_taxon(tmp_path):
    rows = PROFILES["MetaPhlAn"]
    expected = compute_composition(write_file(tmp_path, rows))
    assert compute_composition(write_file(tmp_path, [*rows, ["Total", "", 100, 1, 9]])) == expected


def test_czid_report_without_names_is_rejected(tmp_path):
    header, *rows = PROFILES["CZ ID"]
    with pytest.raises(InputError, match="line 2 has an empty name"):
        read(write_file(tmp_path, [header, *([*row[:3], "", *row[4:]] for row in rows)]))


def test_samples_with_one_dominant_taxon_are_not_copies(tmp_path):
    rows = zip(SPECIES, [2e9, 3100, 900, 0, 40], [61.5, 0, 0, 0, 0], [5, 70, 8e6, 3e5, 900], strict=True)
    assert read(write_file(tmp_path, [["taxon", "a", "b", "c"], *rows])).table.sample_ids == ("a", "b", "c")


def test_metadata_confirms_samples_that_are_named_like_statistics(tmp_path):
    path = write_file(
        tmp_path, [["taxon", "cov", "dup"], *([name, n, 9999 - n] for name, n in SPECIES.items())]
    )
    with pytest.raises(InputError, match="'cov', 'dup'"):
        read(path)
    metadata = write_file(tmp_path, "sample,nugent\ncov,1\ndup,9\n", "metadata.csv")
    assert read(path, metadata=metadata).table.sample_ids == ("cov", "dup")
