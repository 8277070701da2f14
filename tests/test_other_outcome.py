"""An outcome other than BV, through every command that names it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bvkit
from bvkit.core.errors import InputError

BV_TERMS = re.compile(
    r".{0,50}(\bBV\b|vaginosis|nugent|amsel|molbv|lactobacillus rule).{0,50}", re.IGNORECASE
)


BUILTIN_CALLS = re.compile(
    r'<section[^>]* id="(quality|composition|prevalence)".*?</section>'
    r"|Samples were called positive for BV|Prevalence is the mean probability of BV",
    re.DOTALL,
)
"""The parts of the page that describe the calls of the built-in model, which does predict BV."""


def create_cohort(seed=0, header="preterm"):
    simulated = bvkit.simulate(60, 10, seed=seed)
    table = simulated.table
    sample_ids = [f"{seed}{sample_id}" for sample_id in table.sample_ids]
    counts = pd.DataFrame(table.values.toarray(), index=sample_ids, columns=list(table.features))
    columns = {header: np.where(simulated.labels.y == 1, "yes", "no"), "site": simulated.population}
    return bvkit.from_frames(counts, pd.DataFrame(columns, index=sample_ids), label=header, population="site")


def find_bv_terms(directory):
    """Search the page, without its code and embedded files, and the text of the figures."""
    page = (directory / "report.html").read_text(encoding="utf-8")
    page = re.sub(r"<(script|style).*?</\1>|<[^>]*>", "\n", BUILTIN_CALLS.sub("", page), flags=re.DOTALL)
    paths = [path for path in directory.glob("figures/*.svg") if not path.name.startswith("describe_")]
    figures = [path.read_text(encoding="utf-8") for path in paths]
    labels = [
        text for figure in figures for text in re.findall(r"(?:<!-- |>)([^<>\n]+)(?: -->|</text>)", figure)
    ]
    assert any("preterm" in label for label in labels)
    return sorted({match[0] for match in BV_TERMS.finditer("\n".join([page, *labels]))})


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("outcome") / "run"
    bvkit.run(create_cohort(), directory, models="logistic", subsets=20, effort="quick", jobs=1)
    return directory


def test_report_names_the_outcome_and_not_bv(run_directory):
    assert "<title>Preterm: " in (run_directory / "report.html").read_text(encoding="utf-8")
    assert find_bv_terms(run_directory) == []


@pytest.mark.parametrize("name", ["model.bvm", "panel.bvm"])
def test_saved_model_carries_the_outcome(run_directory, name):
    model = bvkit.load_model(run_directory / name)
    assert (model.outcome, model.nugent, model.categories) == ("preterm", None, None)
    assert not BV_TERMS.search(repr(model) + repr(bvkit.predict(create_cohort(1), model)))


@pytest.mark.parametrize("command", [bvkit.validate, bvkit.calibrate])
def test_model_of_another_outcome_is_refused(run_directory, command):
    with pytest.raises(InputError, match=r"predicts 'BV'.*'preterm'.*`allow_other_outcome=True`"):
        command(create_cohort())
    with pytest.raises(InputError, match=r"predicts 'preterm'.*'BV'"):
        command(bvkit.simulate(30, 10), run_directory / "model.bvm")


def test_calibration_for_another_outcome_drops_the_nugent_estimate():
    model = bvkit.calibrate(create_cohort(), allow_other_outcome=True)
    assert (model.outcome, model.nugent, model.categories) == ("preterm", None, None)
    assert "trained for BV" in model.card["warnings"][-1]


def test_merged_table_keeps_the_outcome(tmp_path):
    merged = bvkit.merge([create_cohort(), create_cohort(1, "Preterm")], tmp_path / "merged.csv").cohort
    reread = bvkit.read(tmp_path / "merged.csv")
    assert (merged.outcome, reread.outcome) == ("preterm", "preterm")
    assert reread.labels.y.tolist() == merged.labels.y.tolist()


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_models_of_earlier_formats_predict_bv(version):
    paths = (Path(__file__).parent / "model" / "formats" / version).glob("*.bvm")
    assert {bvkit.load_model(path).outcome for path in paths} == {"BV"}


def test_merge_refuses_different_outcomes():
    with pytest.raises(InputError, match="different outcomes"):
        bvkit.merge([create_cohort(), bvkit.simulate(30, 10, seed=1)])
