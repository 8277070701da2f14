import csv
from compression import bz2, gzip, lzma, zstd

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bvkit.api.reading import read
from bvkit.core.errors import InputError
from bvkit.io import files
from tests.io.tables import (
    COUNTS,
    IDS,
    NUGENT,
    PERCENT,
    TAXA,
    assert_table_equal,
    build_rows,
    format_cell,
    format_delimited,
    load_table,
    transpose_rows,
    write_file,
)

ID_STYLES = [
    IDS,
    [f"{number:03d}" for number in range(len(IDS))],
    [f"{number}E5" for number in range(1, len(IDS) + 1)],
    [str(100 + number) for number in range(len(IDS))],
    [f"Zoë {number}, visit 1" for number in range(len(IDS))],
]
TITLES = [
    "",
    "Table S4. Abundances\n\n",
    "# Constructed from biom file\n",
    "Exported:{0}2024-01-02\nBy:{0}me\n\n",
]


@settings(max_examples=150)
@given(
    values=st.sampled_from([COUNTS, PERCENT, PERCENT / 100]),
    ids=st.sampled_from(ID_STYLES),
    taxa_in_rows=st.booleans(),
    has_embedded_metadata=st.booleans(),
    separator=st.sampled_from(",;\t| "),
    decimal_comma=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(TITLES),
    empty_rows=st.booleans(),
    compress=st.sampled_from([bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress]),
)
def test_every_layout_and_notation_gives_the_same_cohort(
    tmp_path_factory,
    values,
    ids,
    taxa_in_rows,
    has_embedded_metadata,
    separator,
    decimal_comma,
    quoting,
    line_end,
    encoding,
    title,
    empty_rows,
    compress,
):
    directory = tmp_path_factory.mktemp("layout")
    metadata = {"Nugent score": NUGENT, "pH": [4 + number % 5 / 4 for number in range(len(IDS))]}

    def save_rows(rows, name):
        if decimal_comma:
            rows = [
                [format_cell(c).replace(".", ",") if isinstance(c, float) else c for c in row] for row in rows
            ]
        if empty_rows:
            rows = [*rows[:3], [], *rows[3:], [""] * len(rows[0])]
        preamble = "" if separator == " " else title.format(separator).replace("\n", line_end)
        text = preamble + format_delimited(rows, separator, quoting=quoting, lineterminator=line_end)
        return write_file(directory, compress(text.encode(encoding)), name)

    rows = build_rows(values, metadata if has_embedded_metadata else {}, ids=ids)
    metadata_rows = [["sample", *metadata], *reversed(list(zip(ids, *metadata.values(), strict=True)))]
    cohort = read(
        save_rows(transpose_rows(rows) if taxa_in_rows else rows, "table.txt"),
        metadata=None if has_embedded_metadata else save_rows(metadata_rows, "metadata.txt"),
        label="nugent_score",
        covariate="ph",
    )
    assert_table_equal(cohort, values, ids)
    assert cohort.labels.score.tolist() == NUGENT
    assert cohort.covariates["pH"].tolist() == metadata["pH"]


@pytest.mark.parametrize("taxa_in_rows", [False, True])
@pytest.mark.parametrize(
    "modify_rows",
    [
        lambda rows: [rows[0][1:], *rows[1:]],
        lambda rows: [[*row, ""] for row in rows],
        lambda rows: [["", *rows[0]], *([number, *row] for number, row in enumerate(rows[1:], 1))],
        lambda rows: [["", *["Abundance"] * (len(rows[0]) - 1)], *rows],
        lambda rows: [rows[0], ["", *["(reads)"] * (len(rows[0]) - 1)], *rows[1:]],
        lambda rows: [*rows, ["a Counted after filtering."]],
        lambda rows: [*rows, ["Total", *np.sum([row[1:] for row in rows[1:]], axis=0).tolist()]],
        lambda rows: [*rows, ["Gesamt", *np.sum([row[1:] for row in rows[1:]], axis=0).tolist()]],
        lambda rows: [[*rows[0], "Gesamt"], *([*row, sum(row[1:])] for row in rows[1:])],
    ],
    ids=[
        "R header",
        "trailing",
        "row numbers",
        "groups",
        "units",
        "footnote",
        "total",
        "sum row",
        "sum column",
    ],
)
def test_annotation_rows_and_columns_are_ignored(tmp_path, modify_rows, taxa_in_rows):
    rows = transpose_rows(build_rows(id_header="taxon")) if taxa_in_rows else build_rows()
    assert_table_equal(load_table(tmp_path, modify_rows(rows)))


@pytest.mark.parametrize(("thousands", "separator"), [(",", ","), ("\u00a0", ";"), ("'", ";")])
def test_thousands_separators_are_parsed(tmp_path, thousands, separator):
    rows = build_rows([[f"{count:,.0f}".replace(",", thousands) for count in row] for row in COUNTS])
    assert_table_equal(load_table(tmp_path, format_delimited(rows, separator)))


@pytest.mark.parametrize(("thousands", "decimal"), [(".", "comma"), (",", "point")])
def test_ambiguous_decimal_mark_requires_decimal_option(tmp_path, thousands, decimal):
    def format_counts(values):
        cells = [[f"{count:,.0f}".replace(",", thousands) for count in row] for row in values]
        return format_delimited(build_rows(cells), ";")

    assert_table_equal(load_table(tmp_path, format_counts(COUNTS)))  # Small counts have no separator.
    with pytest.raises(InputError, match="`decimal='point'`"):
        load_table(tmp_path, format_counts(COUNTS + 1000))
    for option in ({"decimal": decimal}, {"unit": "counts"}):
        assert_table_equal(load_table(tmp_path, format_counts(COUNTS + 1000), **option), COUNTS + 1000)


def test_totals_of_100_resolve_ambiguous_decimal_mark(tmp_path):
    cohort = load_table(tmp_path, "id;Gardnerella;Prevotella\na;12,345;87,655\nb;50,001;49,999\n")
    assert cohort.table.values.toarray().tolist() == [[12.345, 87.655], [50.001, 49.999]]


@pytest.mark.parametrize("separator", [", ", "; ", ","])
def test_spaces_in_ids_and_after_separators_are_not_delimiters(tmp_path, separator):
    text = "id,Gardnerella,Sneathia\nswab 1 2 3,250,ND\nswab 4 5 6,ND,ND\n".replace(",", separator)
    cohort = load_table(tmp_path, text, keep_empty=True)
    assert_table_equal(cohort, [[250, 0], [0, 0]], ["swab 1 2 3", "swab 4 5 6"], ["Gardnerella", "Sneathia"])


def test_percent_signs_and_non_detects_are_parsed(tmp_path):
    cohort = load_table(
        tmp_path, "id,Gardnerella,Prevotella,Sneathia\na,40%,60 %,ND\nb,<LOD,Undetermined,100%\n"
    )
    assert cohort.table.values.toarray().tolist() == [[40, 60, 0], [0, 0, 100]]
    assert any("Non-detects" in note for note in cohort.notes)


def test_blank_cells_are_zero_only_if_table_omits_zeros(tmp_path):
    assert_table_equal(
        load_table(
            tmp_path, build_rows([[format_cell(count) if count else "" for count in row] for row in COUNTS])
        )
    )
    rows = build_rows()
    rows[3][2] = ""
    with pytest.raises(InputError, match=r"line 4.*'Gardnerella vaginalis'.*'S03'.*`blank_is_zero=True`"):
        load_table(tmp_path, rows)
    assert load_table(tmp_path, rows, blank_is_zero=True).table.values[2, 1] == 0


@pytest.mark.parametrize("taxa_in_rows", [False, True])
@pytest.mark.parametrize("cell", ["-3", "many", "inf", "1e999", "NaN", "#DIV/0!", "1.2.3", "5\U0006c45a"])
@pytest.mark.parametrize("taxon", [1, 5])
def test_invalid_cell_error_names_taxon_and_sample(tmp_path, cell, taxon, taxa_in_rows):
    rows = build_rows()
    rows[7][taxon] = cell
    with pytest.raises(InputError, match=rf"table.csv.*'{TAXA[taxon - 1]}' in sample 'S07'"):
        load_table(tmp_path, transpose_rows(rows) if taxa_in_rows else rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("just words\n", "no samples|0 samples|one column"),
        ("id,Gardnerella\n", "0 samples"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
        (gzip.compress(b"id,Gardnerella\na,1\n")[:-9], "damaged"),
        ("id,Gardnerella,Sneathia\na,1,2\nb,1,2,3\nc,1,2\n", "line 3 has 4 cells"),
        ('id,Gardnerella,Sneathia\n"a,1,2\nb,1,2\nc,1,2\n', "Line 2.*quote"),
        ("id,Gardnerella,Sneathia\na,1,2\nb,1,3\na,4,2\n", "duplicate sample ID: 'a'"),
        ("taxon,a,a,b\nGardnerella,1,2,3\nSneathia,4,5,7\n", "duplicate sample ID: 'a'"),
        ("id,Gardnerella,Sneathia\na,1,2\n,1,3\nc,4,2\n", "empty sample ID"),
        ("id;Gardnerella;Sneathia\na;1,5;2\nb;1.5;3\n", "decimal point.*decimal comma"),
        ("Gardnerella,1,2\nSneathia,3,4\n", "Add a header"),
        ("id,Gardnerella Ct,Sneathia Ct\na,21.5,30.2\n", "cycle thresholds"),
        ("id,Gardnerella,Gardnerella\na,100,100\nb,20,20\n", "twice"),
        ("@read\n" + "ACGT" * 9, "contains sequences"),
        ("label,Group,numOtus,Otu1\n1,a\n1,b,1,5\n", "Line 2.*truncated"),
        ("x,a,b\nc,1,2\nd,3,4\n", "`taxa_in='rows'`"),
    ],
)
def test_errors_name_file_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as error:
        load_table(tmp_path, content)
    assert "table.csv" in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstd.compress])
def test_size_limit_applies_after_decompression(tmp_path, monkeypatch, compress):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="limit"):
        load_table(tmp_path, compress(b"0," * 6000))


def test_values_are_consistent_across_parser_blocks(tmp_path):
    values = np.random.default_rng(0).poisson(0.5, (700, 600)).astype(float)
    values[650, 17] = 0.5
    ids, taxa = [f"s{n}" for n in range(700)], [f"ASV{n}" for n in range(600)]
    ph = ["NA" if row == 400 else 4.5 for row in range(700)]
    assert_table_equal(
        load_table(tmp_path, build_rows(values, {"pH": ph}, ids=ids, taxa=taxa)), values, ids, taxa
    )


@pytest.mark.parametrize(("separator", "decimal_mark"), [(",", "."), (";", ",")])
def test_tall_table_of_floats_is_parsed_exactly(tmp_path, separator, decimal_mark):
    values = np.random.default_rng(0).dirichlet([0.3] * len(TAXA), 2000)
    cells = [[repr(value).replace(".", decimal_mark) for value in row] for row in values.tolist()]
    rows = build_rows(cells, ids=[f"s{index}" for index in range(len(values))])
    cohort = load_table(tmp_path, format_delimited(rows, separator))
    np.testing.assert_array_equal(cohort.table.values.toarray(), values)
    for row in rows[586:]:  # The whole last block, which pandas would infer as boolean.
        row[2] = "TRUE"
    with pytest.raises(InputError, match="'s585' is 'TRUE', not a number"):
        load_table(tmp_path, format_delimited(rows, separator))
