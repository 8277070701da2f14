"""A small synthetic cohort, and helpers that serialize and load it."""

import csv
import io

import numpy as np

from bvkit.api.reading import read

TAXA = ["Lactobacillus iners", "Gardnerella vaginalis", "Prevotella bivia", "Sneathia", "Lachnospiraceae_8"]
IDS = [f"S{number:02d}" for number in range(1, 25)]
_RNG = np.random.default_rng(5)
COUNTS = (
    _RNG.lognormal(5.5, 1.8, (len(IDS), len(TAXA))) * (_RNG.random((len(IDS), len(TAXA))) < 0.7)
).round()
COUNTS[:, 0] += 40
PERCENT = (100 * COUNTS / COUNTS.sum(axis=1, keepdims=True)).round(4)
NUGENT = [number % 11 for number in range(len(IDS))]


def format_cell(value):
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def build_rows(values=COUNTS, before=None, after=None, *, ids=IDS, taxa=TAXA, id_header="sample_id"):
    """Build a header and one row per sample, with the columns `before` and `after` the taxa."""
    before, after = before or {}, after or {}
    columns = [ids, *before.values(), *np.asarray(values).T.tolist(), *after.values()]
    return [[id_header, *before, *taxa, *after], *(list(row) for row in zip(*columns, strict=True))]


def transpose_rows(rows):
    return [list(row) for row in zip(*rows, strict=True)]


def format_delimited(rows, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **dialect).writerows([map(format_cell, row) for row in rows])
    return text.getvalue()


def write_file(directory, content, name="table.csv"):
    """Write `content`, which is rows, text or bytes, and return the path."""
    content = format_delimited(content) if isinstance(content, list) else content
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load_table(directory, content, **options):
    return read(write_file(directory, content), **options)


def assert_table_equal(cohort, values=COUNTS, ids=IDS, taxa=TAXA):
    table = cohort.table
    assert list(table.features) == list(taxa)
    assert list(table.sample_ids) == list(ids)
    np.testing.assert_allclose(table.values.toarray(), values)
