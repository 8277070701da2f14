import json
import subprocess
import sys

import pandas as pd
import pytest

import bvkit
from bvkit.cli import progress
from bvkit.cli.main import main
from bvkit.inference.named_models import MISSING_CENTROIDS_MESSAGE
from bvkit.io.downloads import PublicFile
from bvkit.model.scorers import LinearScorer
from tests.files import write_cohort

SMALL = ["--effort", "quick", "--jobs", "1", "--rankings", "pearson,auc"]


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_cohort(tmp_path)


def test_inspect_prints_only_json_on_standard_output(cohort, capsys):
    assert main(["inspect", *cohort, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    simulated = bvkit.simulate(100, 20)
    assert (summary["samples"], summary["features"], summary["unit"]) == (100, 20, "counts")
    assert (summary["total"], summary["positives"]) == (
        simulated.table.totals.sum(),
        simulated.labels.y.sum(),
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--population", "etnicity"], "Did you mean 'ethnicity'"),
        (["--covariate", "nugent"], "nugent"),
        (["--where", "nugent<3"], "0 positive"),
        (["--jobs", "0"], "--jobs"),
        (["--effort", "fast"], "fast"),
        (["--seed", "1e-1"], "integer"),
        (["--models", "logistic", "forest"], "No option takes 'forest'"),
        (["--nonsense"], "See `bvkit run --help`"),
        (["--efort", "quick"], "--effort"),
        (["--models", "forrest"], "Did you mean 'forest'"),
        (["--target-sensitivity", "0.9", "--target-specificity", "0.9"], "not both"),
        (["--taxonomy", "nowhere.tsv"], "nowhere.tsv"),
        (["--config", "nowhere.toml"], "nowhere.toml"),
    ],
)
def test_bad_input_gets_one_paragraph_and_leaves_nothing(cohort, tmp_path, capsys, arguments, message):
    assert main(["run", *cohort, "-o", "out", *arguments]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert not (tmp_path / "out").exists()


def test_a_config_file_serves_any_command_and_flags_override_it(cohort, tmp_path, monkeypatch):
    (tmp_path / "study.toml").write_text(
        'metadata = "metadata.tsv"\nlabel = "nugent"\nseed = 5\nfolds = 3\nmin_prevalence = 0.1\n'
        'models = ["forest"]\ncovariate = "ph"\n',
        encoding="utf-8-sig",
    )
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert main(["rank", cohort[0], "-o", "out", "--config", "../study.toml", "--seed", "6", *SMALL]) == 0
    manifest = bvkit.open_run("out").manifest
    assert [manifest["settings"][name] for name in ("seed", "folds", "min_prevalence")] == [6, 3, 0.1]
    assert manifest["cohorts"][0]["covariates"] == ["ph"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sead = 1", "Did you mean 'seed'"),
        ("seed = one", "is not TOML"),
        ('seed = "one"', "seed"),
        ("seed = 1.5", "seed"),
        ("[rnak]\nseed = 1", "Did you mean 'rank'"),
        ("[predict]\nfolds = 3", "unknown setting 'folds'"),
        ("[rank.more]\nseed = 1", "nests settings under 'more'"),
    ],
)
def test_invalid_config_is_rejected(cohort, tmp_path, capsys, text, message):
    (tmp_path / "study.toml").write_text(text)
    assert main(["rank", *cohort, "-o", "out", "--config", "study.toml"]) == 2
    assert message in capsys.readouterr().err


def test_merge_takes_per_table_options_and_inspect_reads_the_result(cohort, tmp_path, capsys):
    (tmp_path / "other").mkdir()
    write_cohort(tmp_path / "other", bvkit.simulate(30, 12, seed=1))
    for directory in (tmp_path, tmp_path / "other"):
        (directory / "it.toml").write_text('table = "counts.tsv"\nmetadata = "metadata.tsv"\n')
    assert main(["merge", "it.toml", "other/it.toml", "--label", "nugent", "-o", "merged.csv"]) == 0
    capsys.readouterr()
    assert main(["inspect", "merged.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["labelled"] == 130
    assert pd.read_csv("merged.csv")["study"].value_counts().tolist() == [100, 30]


@pytest.mark.parametrize("command", ["train", "predict", "rank"])
def test_no_command_writes_over_its_input(cohort, tmp_path, command):
    before = (tmp_path / "metadata.tsv").read_bytes()
    assert main([command, *cohort, "-o", "metadata.tsv", "--overwrite"]) == 2
    assert (tmp_path / "metadata.tsv").read_bytes() == before


def test_help_and_import_load_no_heavy_library():
    script = "import sys; from bvkit.cli.main import main; main(['run', '--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "--label" in loaded and not {"numpy", "pandas", "pydantic", "numba"} & set(loaded)


def test_every_public_name_resolves():
    assert all(getattr(bvkit, name) for name in bvkit.__all__)


def test_progress_log_estimates_remaining_time(monkeypatch, capsys):
    clock = iter([0, 20, 21, 60])
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    line = progress.ProgressLog()
    for done in (2, 4, 5, 10):
        line("Fitting", done, 10)
    monkeypatch.undo()
    assert capsys.readouterr().err.splitlines() == [
        "Fitting: 2 of 10 done in an earlier run",
        "Fitting: 4 of 10, about 60 s left",
        "Fitting: 10 of 10 in 60 s",
    ]


def test_ctrl_c_exits_with_130(cohort, monkeypatch, capsys):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(progress.ProgressLog, "__call__", raise_interrupt)
    assert main(["rank", *cohort, "-o", "out", *SMALL]) == 130
    assert "Interrupted" in capsys.readouterr().err


def test_the_config_file_is_an_input_too(cohort, tmp_path):
    (tmp_path / "study.toml").write_text("seed = 1")
    assert main(["predict", *cohort, "--config", "study.toml", "-o", "study.toml", "--overwrite"]) == 2
    assert (tmp_path / "study.toml").read_text() == "seed = 1"


def test_the_advice_on_missing_centroids_fetches_them(data_dir, monkeypatch, capsys):
    fetched = []
    monkeypatch.setattr(PublicFile, "fetch", lambda file: fetched.append(file.file) or file.path)
    monkeypatch.setattr(PublicFile, "path", data_dir / "absent")
    assert main(MISSING_CENTROIDS_MESSAGE.split("`")[1].split()[1:]) == 0
    assert fetched == ["valencia/CST_centroids_012920.csv"]
    assert capsys.readouterr().out.startswith("valencia (")


@pytest.mark.parametrize(("command", "fits"), [("rank", True), ("train", True), ("validate", False)])
def test_only_a_command_that_fits_announces_compiling(cohort, monkeypatch, capsys, command, fits):
    monkeypatch.setattr("bvkit.kernels.cache.is_empty", lambda: True)
    assert main([command, *cohort, "-o", "out", "--effort", "quick", "--jobs", "1"]) == 0
    assert ("Compiling" in capsys.readouterr().err) == fits


@pytest.mark.parametrize("directory_name", ["unrelated", "logistic"])
def test_a_learner_in_the_config_applies_only_to_train(cohort, tmp_path, directory_name):
    (tmp_path / directory_name).mkdir()
    (tmp_path / "study.toml").write_text('model = "logistic"\neffort = "quick"\njobs = 1')
    assert main(["train", *cohort, "--config", "study.toml", "-o", "model.bvm"]) == 0
    assert isinstance(bvkit.load_model("model.bvm").scorer, LinearScorer)
    assert main(["predict", *cohort, "--config", "study.toml", "-o", "calls.csv"]) == 0
    assert main(["predict", *cohort, "-o", "expected.csv"]) == 0
    assert (tmp_path / "calls.csv").read_bytes() == (tmp_path / "expected.csv").read_bytes()


@pytest.mark.parametrize("model", ["molbv", "model.bvm"])
def test_a_stored_model_in_the_config_does_not_apply_to_train(cohort, tmp_path, model):
    (tmp_path / "molbv").mkdir()
    (tmp_path / "study.toml").write_text(f'model = "{model}"\neffort = "quick"\njobs = 1')
    assert main(["train", *cohort, "--config", "study.toml", "-o", "model.bvm"]) == 0
    assert main(["predict", *cohort, "--config", "study.toml", "-o", "calls.csv"]) == 0
    assert main(["predict", *cohort, "--model", model, "-o", "expected.csv"]) == 0
    assert (tmp_path / "calls.csv").read_bytes() == (tmp_path / "expected.csv").read_bytes()


def test_a_command_table_overrides_top_level_settings(cohort, tmp_path):
    text = 'table = "counts.tsv"\nseed = 1\n[rank]\nseed = 2\noutput = "ranks"\n[run]\nseed = 3'
    (tmp_path / "study.toml").write_text(text)
    assert main(["rank", *cohort, "--config", "study.toml", *SMALL]) == 0
    assert bvkit.open_run("ranks").manifest["seed"] == 2


def test_progress_bars_show_stage_names_as_plain_text(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.show_progress() as report_progress:
        report_progress("Compiling [bold]", 0, 0)
        report_progress("Fitting [/x]", 1, 4)
    printed = capsys.readouterr().err
    assert "Compiling [bold]." in printed and "Fitting [/x]" in printed and "1/4" in printed


def test_train_imports_no_plotting_library_and_describe_no_statistical_tests():
    script = """
import sys, bvkit
bvkit.train
assert not {"matplotlib", "jinja2"} & set(sys.modules)
bvkit.describe(bvkit.simulate(20, 10)).figures["describe_diversity"]
assert not {"scipy.stats", "matplotlib.pyplot"} & set(sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
