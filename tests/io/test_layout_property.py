"""One cohort, written in random layouts, is read back or rejected. It never gives another result."""

import string

import numpy as np
import pytest

from bvkit.core.errors import InputError
from tests.io.tables import format_delimited, load_table, transpose_rows

TAXA = [
    *(f"Lactobacillus {species}" for species in ("crispatus", "iners", "jensenii", "gasseri")),
    *("Gardnerella vaginalis", "Fannyhessea vaginae", "Prevotella bivia", "Sneathia amnii", "BVAB1"),
    *("Megasphaera lornae", "Dialister micraerophilus", "Aerococcus christensenii", "Parvimonas micra"),
    *("Ureaplasma parvum", "Streptococcus agalactiae", "Mobiluncus mulieris"),
]
ID_FORMATS = ["S{:02d}", "{}", "W{}_V1", "ERR2014{:03d}"]
FILES_PER_LAYOUT = 60


def draw_word(rng):
    return "".join(rng.choice(list(string.ascii_lowercase), rng.integers(5, 9))).title() + "q"


def draw_header(rng, *standard_headers):
    return rng.choice(standard_headers) if rng.random() < 0.4 else draw_word(rng)


def draw_cohort(rng):
    shape = rng.integers(8, 25), rng.integers(10, len(TAXA) + 1)
    values = (rng.lognormal(4.5, 2, shape) * (rng.random(shape) < 0.6)).round()
    values[np.arange(shape[0]), rng.integers(0, shape[1], shape[0])] += rng.integers(2000, 9000, shape[0])
    values[rng.integers(0, shape[0], shape[1]), np.arange(shape[1])] += 20
    if total := rng.choice([0, 0, 1, 100]):
        values = (total * values / values.sum(axis=1, keepdims=True)).round(6)
    ids = [rng.choice(ID_FORMATS).format] * shape[0]
    ids = [format_id(101 + index) for index, format_id in enumerate(ids)]
    if rng.random() < 0.15:
        ids = [draw_word(rng) for _ in ids]
    return values, ids, rng.permutation(TAXA)[: shape[1]].tolist()


def draw_annotations(rng, generators):
    selected = rng.permutation(list(generators))[: rng.integers(0, 4)]
    return [(draw_header(rng, name), np.asarray(generators[name]()).tolist()) for name in selected]


def draw_sample_annotations(rng, values):
    size = len(values)
    return draw_annotations(
        rng,
        {
            "nugent": lambda: rng.permutation(np.arange(size) % 11),
            "pH": lambda: rng.uniform(3.8, 6, size).round(1),
            "age": lambda: rng.integers(18, 46, size),
            "site": lambda: rng.choice(["north", "south", "west"], size),
            "Leukocytes": lambda: rng.integers(1, 60, size) * (np.arange(size) % 4 > 0),
            "Gardnerella qPCR": lambda: rng.lognormal(12, 2, size).round(),
            "Total": lambda: values.sum(axis=1),
            "PC1": lambda: rng.normal(0, 3, size).round(2),
        },
    )


def draw_feature_annotations(rng, values):
    size = values.shape[1]
    return draw_annotations(
        rng,
        {
            "confidence": lambda: rng.uniform(0.7, 1, size).round(3),
            "identity": lambda: rng.uniform(97, 100, size).round(1),
            "length": lambda: rng.integers(400, 430, size),
            "prevalence": lambda: (values > 0).sum(axis=0),
            "Total": lambda: values.sum(axis=0),
            "Mean": lambda: values.mean(axis=0).round(6),
            "oxygen": lambda: rng.choice(["aerobic", "anaerobic"], size),
        },
    )


def insert_columns(rng, rows, columns):
    for name, cells in columns:
        index = rng.integers(1, len(rows[0]) + 1)
        rows = [[*row[:index], cell, *row[index:]] for row, cell in zip(rows, [name, *cells], strict=True)]
    return rows


def write_wide(rng, values, ids, taxa):
    """Return the rows with taxa in columns. The annotations of one axis are empty on those of the other."""
    rows = [["", *taxa], *([name, *row] for name, row in zip(ids, values.tolist(), strict=True))]
    rows = insert_columns(rng, rows, draw_sample_annotations(rng, values))
    for name, cells in draw_feature_annotations(rng, values):
        cell_by_taxon = dict(zip(taxa, cells, strict=True))
        row = [name, *(cell_by_taxon.get(header, "") for header in rows[0][1:])]
        rows.insert(rng.choice([1, len(rows)]), row)
    return rows


def write_taxa_in_columns(rng, *cohort):
    rows = write_wide(rng, *cohort)
    rows[0][0] = draw_header(rng, "sample", "", "ID")
    return rows


def write_taxa_in_rows(rng, *cohort):
    rows = transpose_rows(write_wide(rng, *cohort))
    rows[0][0] = draw_header(rng, "name", "")
    return rows


def write_long(rng, values, ids, taxa):
    pairs = np.argwhere(values >= 0 if rng.random() < 0.5 else values > 0)
    samples, features = (rng.permutation(pairs) if rng.random() < 0.5 else pairs).T
    columns = [
        (draw_header(rng, "sample", "SampleID", "run"), np.array(ids)[samples]),
        (draw_header(rng, "taxonomy", "Taxa", "species"), np.array(taxa)[features]),
        (draw_header(rng, "count", "RelAbund", "value"), values[samples, features]),
        *((name, np.array(cells)[samples]) for name, cells in draw_sample_annotations(rng, values)),
        *((name, np.array(cells)[features]) for name, cells in draw_feature_annotations(rng, values)),
    ]
    columns = list(dict(columns).items())
    return transpose_rows(
        [[columns[index][0], *columns[index][1].tolist()] for index in rng.permutation(len(columns))]
    )


def is_same_cohort(table, values, ids, taxa):
    if sorted(table.sample_ids) != sorted(ids) or sorted(table.features) != sorted(taxa):
        return False
    rows, columns = list(map(table.sample_ids.index, ids)), list(map(table.features.index, taxa))
    return np.allclose(table.values.toarray()[np.ix_(rows, columns)], values)


@pytest.mark.parametrize("write_rows", [write_taxa_in_columns, write_taxa_in_rows, write_long])
def test_random_layout_is_read_back_or_refused(tmp_path, write_rows):
    refused_count = 0
    for seed in range(FILES_PER_LAYOUT):
        rng = np.random.default_rng(seed)
        cohort = draw_cohort(rng)
        text = format_delimited(write_rows(rng, *cohort), rng.choice([",", "\t"]))
        try:
            table = load_table(tmp_path, text).table
        except InputError:
            refused_count += 1
        else:
            assert is_same_cohort(table, *cohort), f"seed {seed}:\n{text}"
    assert refused_count <= 0.1 * FILES_PER_LAYOUT
