import subprocess
import sys

import pandas as pd
import pytest

from bvkit import load_model, predict, train, validate
from bvkit.api.reading import from_frames, read
from bvkit.cohort.simulate import simulate
from bvkit.core.errors import InputError
from tests.model.factories import get_trained_model

ONE_SAMPLE = "taxon,=cmd()\nLactobacillus iners,300\nGardnerella vaginalis,2500\nPrevotella bivia,1900\n"


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "one.csv"
    path.write_text(ONE_SAMPLE)
    return path


def test_train_predict_and_validate_through_files(tmp_path):
    path, new = tmp_path / "model.bvm", simulate(60, 12, seed=1)
    model = train(simulate(80, 12), path, model="logistic", effort="quick", jobs=1)
    assert load_model(path).threshold == model.threshold and "80 samples" in repr(model)
    prediction = predict(new, path, tmp_path / "calls.csv")
    written = pd.read_csv(tmp_path / "calls.csv")
    assert list(written)[:5] == ["sample_id", "probability", "call", "reason", "cst"]
    assert written["probability"].tolist() == pytest.approx(predict(new, model).calls["probability"].tolist())
    assert any("simulated data" in warning for warning in prediction.warnings)
    validate(new, path, tmp_path / "validation")
    assert pd.read_csv(tmp_path / "validation" / "tables" / "performance.csv")["auc"][0] > 0.85
    with pytest.raises(InputError, match="model"):
        validate(new, "molbv", tmp_path / "validation")


def test_the_same_training_gives_the_same_file_on_any_number_of_jobs(tmp_path):
    for jobs in (1, 2):
        train(simulate(60, 10), tmp_path / f"{jobs}.bvm", model="logistic", trials=2, jobs=jobs)
    assert (tmp_path / "1.bvm").read_bytes() == (tmp_path / "2.bvm").read_bytes()


def test_output_replaces_neither_an_input_nor_a_users_file(table, tmp_path):
    cohort, model, calls = read(table), tmp_path / "model.bvm", tmp_path / "calls.csv"
    get_trained_model().save(model)
    for source in (table, model):
        with pytest.raises(InputError, match="one of the inputs"):
            predict(cohort, model, source, overwrite=True)
    with pytest.raises(InputError, match="already exists"):
        train(simulate(60, 10), model)
    for _ in range(2):
        predict(cohort, None, calls)
    assert calls.read_text().splitlines()[1].startswith("'=cmd(),0.")
    calls.write_text(calls.read_text().replace("\n", ",my notes\n"))
    with pytest.raises(InputError, match="already exists"):
        predict(cohort, None, calls)
    assert table.read_text() == ONE_SAMPLE


def test_without_centroids_cst_is_empty_and_a_line_says_why(table, tmp_path, monkeypatch):
    monkeypatch.setenv("BVKIT_DATA", str(tmp_path))
    prediction = predict(read(table))
    assert prediction.calls[["call", "cst"]].to_numpy().tolist() == [["positive", ""]]
    assert any("bvkit datasets" in warning for warning in prediction.warnings)


def test_panel_scores_an_assay_table(tmp_path):
    from tests.model.write_format_files import FORMATS_DIRECTORY

    path = tmp_path / "qpcr.csv"
    path.write_text("sample,L. crispatus,G. vaginalis\na,2.5e7,ND\nb,<LOD,4e6\nc,Undetermined,ND\n")
    calls = predict(read(path, keep_empty=True), FORMATS_DIRECTORY / "v1" / "panel.bvm").calls
    assert calls["call"].tolist() == ["negative", "positive", "no_call"]


def test_predict_imports_no_compiler_learner_or_plotting_library(table, tmp_path):
    get_trained_model("xgboost").save(tmp_path / "model.bvm")
    script = """
import sys
from bvkit.cli.main import main
table, directory = sys.argv[1:]
for model in ([], ["--model", directory]):
    assert main(["predict", table, "-o", directory + "/calls.csv", "--overwrite", *model]) == 0
heavy = {"numba", "sklearn", "xgboost", "rustuna", "matplotlib", "scipy.stats"} & set(sys.modules)
assert not heavy, heavy
"""
    process = subprocess.run([sys.executable, "-c", script, table, tmp_path], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_a_predictions_figure_shows_every_called_sample():
    prediction = predict(simulate(60, 30))
    (axes,) = prediction.figures["predict_probabilities"].axes
    assert sum(bar.get_height() for bar in axes.patches) == (prediction.calls["call"] != "no_call").sum() > 50


def test_sample_without_a_community_state_type_has_a_reason(data_dir):
    samples = {
        "genus only": {"Lactobacillus": 990, "Gardnerella": 10},
        "borderline": {"Lactobacillus": 580, "Gardnerella": 420},
        "shallow": {"Lactobacillus": 9, "Gardnerella": 1},
    }
    calls = predict(from_frames(pd.DataFrame(samples).T)).calls
    assert calls["cst"].tolist() == ["I/II/III/V", "", ""]
    assert [reason.partition(":")[0] for reason in calls["cst_reason"]] == ["", "unresolved", "shallow"]
