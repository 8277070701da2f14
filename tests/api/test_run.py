"""`run` from end to end."""

import html
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bvkit
from bvkit.cohort.simulate import PLANTED, POPULATION_SPECIFIC
from tests.report.browser import launch_browser, open_page

SMALL = {"effort": "quick", "models": ["logistic", "forest"], "subsets": 100, "map_taxa": 2}
RENAMED = {"Gardnerella vaginalis": "<script>alert(1)</script>", "Prevotella bivia": "=cmd()"}
COLUMNS = {
    "subset_importance": "feature importance",
    "performance": "population model selector balanced_accuracy auc sensitivity specificity",
    "permutation_importance": "population feature importance",
    "boundaries": "population taxon_x taxon_y fidelity balanced_accuracy",
}


@pytest.fixture(scope="module")
def cohort():
    cohort = bvkit.simulate(120, 14)
    features = tuple(RENAMED.get(name, name) for name in cohort.table.features)
    ids = ("007", "1E5", "=A1", *cohort.table.sample_ids[3:])
    table = replace(cohort.table, features=features, sample_ids=ids)
    return replace(cohort, table=table, metadata=cohort.metadata.set_axis(list(ids)))


@pytest.fixture(scope="module")
def finished_run(cohort, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    return bvkit.run(cohort, directory, jobs=1, **SMALL), directory


def test_run_directory_has_documented_files_and_columns(finished_run):
    result, directory = finished_run
    for name, columns in COLUMNS.items():
        assert set(columns.split()) <= set(pd.read_csv(directory / "tables" / f"{name}.csv").columns)
    figures = {file.name for file in (directory / "figures").iterdir()}
    assert figures == {f"{name}.{kind}" for name in result.figures for kind in ("svg", "png")}
    planted = {RENAMED.get(name, name) for name in (*PLANTED, POPULATION_SPECIFIC)}
    assert set(result.tables["subset_importance"]["feature"][:5]) == planted


def test_open_run_returns_the_saved_tables_and_model(cohort, finished_run):
    result, directory = finished_run
    stored = bvkit.open_run(directory)
    assert stored.tables.keys() == result.tables.keys()
    for name, table in result.tables.items():
        for column, values in table.items():
            read = stored.tables[name][column]
            if values.dtype.kind in "iuf":
                np.testing.assert_allclose(read.astype(float), values.astype(float), rtol=1e-9)
            else:
                assert (
                    read.astype(object).fillna("").astype(str).tolist()
                    == values.astype(object).fillna("").astype(str).tolist()
                )
    calls = [bvkit.predict(cohort, models["model"]).calls for models in (stored.models, result.models)]
    pd.testing.assert_frame_equal(*calls)


def test_users_names_stay_text_in_the_page_and_the_tables(finished_run):
    result, directory = finished_run
    for file in (directory / "tables").iterdir():
        cells = pd.read_csv(file, dtype=str, header=None).stack()
        assert not cells.str.startswith("=").any(), file.name
    with launch_browser() as browser, open_page(browser, directory / "report.html") as page:
        assert sorted(page.locator(".findings li").all_inner_texts()) == sorted(result.findings)
        assert any("<script>alert(1)</script>" in finding for finding in result.findings)


def test_two_jobs_give_identical_tables(cohort, finished_run):
    other = bvkit.run(cohort, jobs=2, **SMALL)
    for name, table in finished_run[0].tables.items():
        pd.testing.assert_frame_equal(other.tables[name], table, check_exact=True)


def test_too_few_subjects_give_a_report_without_a_model():
    result = bvkit.run(bvkit.simulate(14, 8), jobs=1, **SMALL)
    assert result.models == {}
    assert sum("too few to tell" in finding for finding in result.findings) >= 2
    assert html.escape('<section id="findings"') in result._repr_html_()
