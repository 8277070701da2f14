"""The output of taxonomic profilers and classifiers."""

import pytest

from bvkit.api.reading import read
from bvkit.cohort.feature_taxa import parse_table_taxa
from bvkit.core.errors import InputError
from tests.io import pipelines
from tests.io.pipelines import CLADE_WRITERS, CODES, LINEAGES, RANKS, WRITERS, sum_clades
from tests.io.tables import format_delimited, write_file

INERS, CRISPATUS, VAGINALIS = "Lactobacillus iners", "Lactobacillus crispatus", "Gardnerella vaginalis"
SAMPLES = {
    "W1_V1": {INERS: 1091, CRISPATUS: 4000, "Homo sapiens": 90_000},
    "W2_V1": {INERS: 250, VAGINALIS: 6000},
}
TOTAL_CLADES = sum_clades(SAMPLES["W1_V1"] | SAMPLES["W2_V1"])
FEATURE_TABLE = "#OTU ID\ta\tb\nOtu1\t900\t10\nOtu2\t40\t800\nOtu3\t5\t70\n"


def get_counts(cohort):
    table, names = cohort.table, [taxon.name for taxon in parse_table_taxa(cohort.table)]
    return {
        sample_id: {name: count for name, count in zip(names, row, strict=True) if count}
        for sample_id, row in zip(table.sample_ids, table.values.toarray().tolist(), strict=True)
    }


def write_directory(tmp_path, writer, pattern="{}.txt", samples=SAMPLES):
    (directory := tmp_path / "profiles").mkdir()
    for sample_id, counts in samples.items():
        write_file(directory, writer(counts), pattern.format(sample_id))
    return directory


@pytest.mark.parametrize("writer", WRITERS)
def test_profiles_give_their_read_counts(tmp_path, writer):
    directory = write_directory(tmp_path, writer)
    cohort = read(directory)
    assert (get_counts(cohort), cohort.table.unit) == (SAMPLES, "counts")
    assert list(get_counts(read(directory / "W2_V1.txt")).values()) == [SAMPLES["W2_V1"]]


@pytest.mark.parametrize("writer", WRITERS)
def test_lone_shallow_profile_stays_counts(tmp_path, writer):
    assert read(write_file(tmp_path, writer({INERS: 60, VAGINALIS: 40}))).table.depth.tolist() == [100]


@pytest.mark.parametrize("writer", WRITERS)
def test_invalid_count_is_located(tmp_path, writer):
    with pytest.raises(InputError, match=r"[Ll]ine \d+"):
        read(write_file(tmp_path, writer(SAMPLES["W1_V1"]).replace("1091", "many")))


@pytest.mark.parametrize("writer", CLADE_WRITERS)
@pytest.mark.parametrize(("unresolved_count", "is_read"), [(100, False), (2500, True), (50_000, True)])
def test_genus_level_reads_are_read_if_they_change_the_composition(
    tmp_path, writer, unresolved_count, is_read
):
    species = {INERS: 1000, VAGINALIS: 3000, "Homo sapiens": 900_000}
    counts = species | {"Lactobacillus": unresolved_count}
    path = write_file(tmp_path, writer(counts))
    assert get_counts(read(path)) == {"table": counts if is_read else species}
    assert get_counts(read(path, level="species")) == {"table": species}
    assert get_counts(read(path, level="genus"))["table"]["Lactobacillus"] == 1000 + unresolved_count


@pytest.mark.parametrize(("old", "new"), [("  ", ""), ("\tD\t", "\t\t"), ("\tD\t", "\tR2\t"), ("\t", ",")])
def test_kraken_report_dialects_agree(tmp_path, old, new):
    counts = {"Lactobacillus": 5000, INERS: 1000, VAGINALIS: 3000, "Homo sapiens": 900_000}
    assert get_counts(read(write_file(tmp_path, pipelines.format_kraken(counts).replace(old, new)))) == {
        "table": counts
    }


def test_unclassified_report_is_an_empty_sample(tmp_path):
    directory = write_directory(tmp_path, pipelines.format_kraken, samples=SAMPLES | {"blank": {}})
    assert get_counts(read(directory, keep_empty=True)) == SAMPLES | {"blank": {}}


def build_combined_rows(names):
    clades = [sum_clades(counts) for counts in SAMPLES.values()]
    header = ["#perc", "tot_all", "tot_lvl", *(f"{name}_{end}" for name in names for end in ("all", "lvl"))]
    rows = [
        ["#Number of Samples: 2"],
        *([f"#S{number}", f"reports/{name}.kreport"] for number, name in enumerate(SAMPLES, 1)),
    ]
    return [
        *rows,
        [*header, "lvl_type", "taxid", "name"],
        *(
            [
                1.5,
                9,
                0,
                clades[0].get(lineage, 0),
                0,
                clades[1].get(lineage, 0),
                0,
                CODES[len(lineage) - 1],
                5,
                pipelines.indent_name(lineage),
            ]
            for lineage in TOTAL_CLADES
        ),
    ]


@pytest.mark.parametrize("names", [list(SAMPLES), ["1", "2"], ["S1", "S2"]])
def test_combined_kraken_reports_are_split_by_sample(tmp_path, names):
    assert (
        get_counts(read(write_file(tmp_path, format_delimited(build_combined_rows(names), "\t")))) == SAMPLES
    )


def test_combined_report_without_sample_columns_is_rejected(tmp_path):
    rows = build_combined_rows(SAMPLES)
    for content in (rows[4:], [row[:3] + row[7:] for row in rows]):
        with pytest.raises(InputError, match="without named sample columns"):
            read(write_file(tmp_path, format_delimited(content, "\t")))


def test_combined_mpa_table_is_split_by_sample(tmp_path):
    clades = [sum_clades(counts) for counts in SAMPLES.values()]
    rows = [
        [
            pipelines.format_mpa_lineage(lineage).replace(" ", "_"),
            *(counts.get(lineage, 0) for counts in clades),
        ]
        for lineage in TOTAL_CLADES
    ]
    assert (
        get_counts(read(write_file(tmp_path, format_delimited([["#Classification", *SAMPLES], *rows], "\t"))))
        == SAMPLES
    )


def test_kaiju_table_is_split_by_file(tmp_path):
    first, second = (pipelines.format_kaiju(counts, f"out/{name}.kaiju") for name, counts in SAMPLES.items())
    assert get_counts(read(write_file(tmp_path, first + second.partition("\n")[2]))) == SAMPLES


def test_kaiju_reads_without_a_species_are_kept_if_they_are_the_majority(tmp_path):
    table = read(write_file(tmp_path, pipelines.format_kaiju({INERS: 10}))).table
    assert (table.features, table.values.data.tolist()) == ((INERS, "Unassigned"), [10, 30])


@pytest.mark.parametrize(
    ("content", "old", "new"),
    [
        (pipelines.format_kraken(SAMPLES["W1_V1"]), "\t70\t70", "\tNA\t70"),
        (format_delimited(build_combined_rows(SAMPLES), "\t"), "1.5\t9\t", "1.5\t9,000\t"),
        (pipelines.format_mpa_style(SAMPLES["W1_V1"]), "1091", "1.091"),
    ],
    ids=["first row", "combined", "thousands separator"],
)
def test_edited_kraken_report_is_never_read_as_a_generic_table(tmp_path, content, old, new):
    with pytest.raises(InputError, match=r"Line \d+ .* is not a row of a Kraken"):
        read(write_file(tmp_path, content.replace(old, new)))


@pytest.mark.parametrize("first_rank", [0, 1])
def test_emu_combined_table_has_implicit_zeros(tmp_path, first_rank):
    rows = [
        [*RANKS[::-1][first_rank:], "7", "8"],
        [*LINEAGES[INERS][::-1][first_rank:], 1.0, 0.25],
        [*LINEAGES[VAGINALIS][::-1][first_rank:], "", 0.75],
        [*[""] * (7 - first_rank), 0.0, 0.0],
    ]
    table = read(write_file(tmp_path, format_delimited(rows, "\t"))).table
    assert table.features == tuple(row[0] for row in rows[1:3])
    assert (table.values.toarray().tolist(), table.unit) == ([[1, 0], [0.25, 0.75]], "proportion")


@pytest.mark.parametrize(
    ("writer", "pattern"),
    [
        (pipelines.format_kraken, "{}_db1.kraken2.kraken2.report.txt"),
        (pipelines.format_kraken, "{}_run1_k2_standard.kraken2.kraken2.report.txt"),
        (pipelines.format_bracken, "{}_db2.bracken.tsv"),
        (pipelines.format_kaiju, "{}_nr.kaijutable.txt"),
        (pipelines.format_emu, "{}.fastq_rel-abundance.tsv"),
    ],
)
def test_pipeline_file_names_join_the_metadata(tmp_path, writer, pattern):
    metadata = write_file(tmp_path, "sample,patient,nugent\nW2_V1,W2,9\nW1_V1,W1,0\n")
    cohort = read(write_directory(tmp_path, writer, pattern), metadata=metadata, label="nugent")
    assert (get_counts(cohort), cohort.labels.y.tolist()) == (SAMPLES, [0, 1])


def test_merged_taxprofiler_headers_join_the_metadata(tmp_path):
    rows = [
        ["name", *(f"{name}_db1.kraken2.kraken2.report" for name in SAMPLES)],
        [INERS, 900, 20],
        [VAGINALIS, 30, 700],
    ]
    metadata = write_file(tmp_path, "sample,nugent\nW2_V1,9\nW1_V1,0\n", "metadata.csv")
    assert read(write_file(tmp_path, rows), metadata=metadata, label="nugent").labels.y.tolist() == [0, 1]


def test_sample_number_is_not_taken_for_a_database_name(tmp_path):
    assert get_counts(read(write_directory(tmp_path, pipelines.format_bracken, "{}.bracken.tsv"))).keys() == {
        f"{name}.bracken" for name in SAMPLES
    }


def test_two_profiles_of_one_sample_are_rejected(tmp_path):
    directory = write_directory(tmp_path, pipelines.format_emu, "{}_rel-abundance.tsv")
    write_file(directory, pipelines.format_emu({INERS: 5}), "W1_V1_rel-abundance-threshold-0.0001.tsv")
    with pytest.raises(InputError, match="2 profiles of sample 'W1_V1'"):
        read(directory)


@pytest.mark.parametrize("is_cumulative", [False, True])
@pytest.mark.parametrize(
    "annotations", [["name"], ["lineage"], ["name", "lineage"], ["name", "rank", "lineage"]]
)
def test_taxpasta_table_counts_each_read_once(tmp_path, annotations, is_cumulative):
    rows = [["taxonomy_id", *annotations, *SAMPLES], [0, *[""] * len(annotations), 500_000, 70]]
    for taxid, lineage in enumerate(TOTAL_CLADES, 2):
        cells = {"name": lineage[-1], "rank": RANKS[len(lineage) - 1], "lineage": ";".join(lineage)}
        values = [
            sum_clades(counts).get(lineage, 0) if is_cumulative else counts.get(lineage[-1], 0)
            for counts in SAMPLES.values()
        ]
        rows.append([taxid, *map(cells.get, annotations), *values])
    assert get_counts(read(write_file(tmp_path, format_delimited(rows, "\t")))) == SAMPLES


@pytest.mark.parametrize(
    "content",
    [
        "taxonomy_id,a,b\n147802,900,20\n2702,30,700\n",
        "taxonomy_id,count,sample\n147802,900,a\n2702,30,a\n147802,20,b\n2702,700,b\n",
    ],
    ids=["wide", "long"],
)
def test_taxonomy_ids_require_names(tmp_path, content):
    path = write_file(tmp_path, content)
    with pytest.raises(InputError, match="`taxonomy`"):
        read(path)
    taxonomy = write_file(
        tmp_path, [["taxid", "scientific name"], [2702, VAGINALIS], [147802, INERS]], "names.csv"
    )
    assert get_counts(read(path, taxonomy=taxonomy))["b"] == {INERS: 20, VAGINALIS: 700}
    assert read(path, taxa_in="rows").table.features == ("147802", "2702")


SINTAX_INERS = "d:Bacteria(1.00),g:Lactobacillus(0.99),s:Lactobacillus_iners(0.80)"
SINTAX_GARDNERELLA = "d:Bacteria(1.00),g:Gardnerella(0.95),s:Gardnerella_piotii(0.41)"
TAXONOMIES = {
    "sintax": f"Otu3;size=75\t\t\nOtu1;size=910\t{SINTAX_INERS}\t+\nOtu2;size=840\t{SINTAX_GARDNERELLA}\t-\n",
    "sintax with a cutoff": (
        f"Otu1\t{SINTAX_INERS}\t+\td:Bacteria,g:Lactobacillus,s:Lactobacillus_iners\n"
        f"Otu2\t{SINTAX_GARDNERELLA}\t+\td:Bacteria,g:Gardnerella\n"
        "Otu3\td:Bacteria(0.30),g:Sneathia(0.10)\t+\t\n"
    ),
    "rdp": (
        "Otu1\t\tBacteria\tdomain\t1.0\tLactobacillus\tgenus\t0.9\tiners\tspecies\t0.9\n"
        "Otu2\t-\tBacteria\tdomain\t1.0\tGardnerella\tgenus\t0.8\tpiotii\tspecies\t0.2\n"
    ),
    "speciateIT": "Otu1\tLactobacillus_iners\t0.97\t50\nOtu2\tg_Gardnerella\t0.5\t40\n",
    "qiime 1": (
        "Otu3\tUnassigned\t1.00\t1\nOtu1\tg__Lactobacillus; s__iners\t1.00\t3\n"
        "Otu2\tg__Gardnerella; s__\t0.67\t3\n"
    ),
    "mothur": "Otu1\tBacteria(100);Lactobacillus(99);iners(90);\nOtu2\tBacteria(100);Gardnerella(100);\n",
    "rank columns": "Otu2,Bacteria,Gardnerella,NA\nOtu1,Bacteria,Lactobacillus,iners\n",
    "ampliseq": (
        "Feature ID\tTaxon\nOtu1\tBacteria;Lactobacillus;;iners;1\n"
        "Otu2\tBacteria;Gardnerella;;;0.98\nOtu3\t;;;;0\n"
    ),
    "ampliseq ranks": (
        "ASV_ID,Genus,Species,Species_exact,confidence\nOtu1,Lactobacillus,,iners,1\nOtu2,Gardnerella,,,1\n"
    ),
    "MicrobiomeAnalyst": (
        "#TAXONOMY\tKingdom\tGenus\tSpecies\nOtu1\tBacteria\tLactobacillus\tiners\n"
        "Otu2\tBacteria\tGardnerella\tNA\n"
    ),
    "numbered": "#OTU,Identity,Best match\n1,99,Lactobacillus iners\n2,97,Gardnerella\n3,80,NA\n",
}


@pytest.mark.parametrize("name", TAXONOMIES)
def test_taxonomy_formats_give_the_same_taxa(tmp_path, name):
    cohort = read(
        write_file(tmp_path, FEATURE_TABLE), taxonomy=write_file(tmp_path, TAXONOMIES[name], "taxonomy.txt")
    )
    assert [taxon.name for taxon in parse_table_taxa(cohort.table)] == [INERS, "Gardnerella", ""]


def test_taxonomy_numbered_from_zero_is_not_joined(tmp_path):
    taxonomy = write_file(tmp_path, "OTU,Genus\n0,Lactobacillus\n1,Gardnerella\n2,Sneathia\n", "taxonomy.csv")
    with pytest.raises(InputError, match="no feature IDs in common"):
        read(write_file(tmp_path, FEATURE_TABLE), taxonomy=taxonomy)
