"""Invalid arguments to the public functions, and their output paths."""

import errno

import pandas as pd
import pytest

import bvkit
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.core.settings.base import build_settings
from bvkit.storage.outputs import write_files

COHORT = bvkit.simulate(40, 12)
FRAME = pd.DataFrame({"a": [1]})


@pytest.mark.parametrize("name", ["inspect", "train", "predict", "validate", "rank"])
def test_dataframe_is_rejected_as_cohort(name):
    with pytest.raises(bvkit.InputError, match=f"bvkit.{name} takes a Cohort, not a DataFrame"):
        getattr(bvkit, name)(FRAME)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bvkit.read(FRAME), "from_frames"),
        (lambda: bvkit.merge(["a.tsv", "b.tsv"]), "not a str"),
        (lambda: bvkit.merge(COHORT, COHORT), "a list of cohorts"),
        (lambda: bvkit.predict(COHORT, COHORT), "`model` is a Cohort"),
        (lambda: bvkit.rank(COHORT, label="nugent"), "Pass it to bvkit.read"),
    ],
)
def test_misplaced_argument_error_names_the_remedy(call, message):
    with pytest.raises(bvkit.InputError, match=message):
        call()


def test_commas_separate_model_names():
    assert build_settings(CompareSettings, {"models": "logistic, svm"}).models == ("logistic", "svm")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("calls.xlsx", "must end in .csv or .tsv"),
        ("calls.HTML", "must end in .csv or .tsv"),
        ("-", "standard output"),
        ("new/", "a directory"),
        ("mine/a.csv", "is a file"),
    ],
)
def test_predict_rejects_invalid_output_paths(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").touch()
    with pytest.raises(bvkit.InputError, match=message):
        bvkit.predict(COHORT, None, name)
    assert [file.name for file in tmp_path.iterdir()] == ["mine"]


def test_tsv_in_home_directory_has_tabs_and_can_be_rewritten(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for _ in range(2):
        calls = bvkit.predict(COHORT, None, "~/calls.tsv").calls
    assert pd.read_csv(tmp_path / "calls.tsv", sep="\t")["call"].tolist() == calls["call"].tolist()


def test_predict_replaces_other_calls_only_with_overwrite(tmp_path):
    path, other_batch = tmp_path / "calls.csv", bvkit.simulate(5, seed=1)
    bvkit.predict(COHORT, None, path)
    first = path.read_bytes()
    with pytest.raises(bvkit.InputError, match="already exists"):
        bvkit.predict(other_batch, None, path)
    assert path.read_bytes() == first and list(tmp_path.iterdir()) == [path]
    bvkit.predict(other_batch, None, path, overwrite=True)
    assert len(pd.read_csv(path)) == 5


def test_train_rejects_the_extension_of_another_format(tmp_path):
    with pytest.raises(bvkit.InputError, match=r"must end in \.bvm"):
        bvkit.train(COHORT, tmp_path / "model.csv")


def test_training_can_be_repeated_but_replaces_no_other_model(tmp_path):
    path, settings = tmp_path / "mine.bvm", {"model": "logistic", "effort": "quick", "jobs": 1}
    for _ in range(2):
        bvkit.train(COHORT, path, **settings)
    first = path.read_bytes()
    with pytest.raises(bvkit.InputError, match="already exists"):
        bvkit.train(COHORT, path, transform="log", **settings)
    assert path.read_bytes() == first and list(tmp_path.iterdir()) == [path]


def test_full_disk_error_names_the_file_and_changes_neither_output(tmp_path):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    first, second = tmp_path / "first", tmp_path / "second"
    first.write_text("old")
    with pytest.raises(OSError, match="second"):
        write_files(
            {first: lambda partial: partial.write_text("new"), second: raise_disk_full}, overwrite=True
        )
    assert first.read_text() == "old" and list(tmp_path.iterdir()) == [first]
