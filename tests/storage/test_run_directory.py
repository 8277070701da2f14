import errno
import gc
import json
from pathlib import Path

import pandas as pd
import pytest

from bvkit.cohort.simulate import simulate
from bvkit.core.errors import InputError
from bvkit.core.settings.base import RunSettings
from bvkit.report.blocks import Section
from bvkit.storage.active_run import start_run
from bvkit.storage.outputs import resolve_output_file

COHORT = simulate(20, 6)


def compute_square(_, key):
    return {"square": key[0] ** 2}


def run_squares(directory, seed=0, *, cohort=COHORT, during=lambda: None, **keywords):
    with start_run("test", [cohort], RunSettings(seed=seed, jobs=1), directory, **keywords) as run:
        squares = run.runner.map("Squaring", compute_square, None, [(seed,), (seed + 1,)])
        during()
        tables = {"squares": pd.DataFrame(squares), f"only_{seed}": pd.DataFrame({"seed": [seed]})}
        run.add_sections([Section("s", "Squares", "Squares.", tables=tables)])
        return run.finish("Test", None)


def read_results(directory):
    files = (file for file in directory.rglob("*") if file.is_file() and ".bvkit" not in file.parts)
    return {file.relative_to(directory).as_posix(): file.read_bytes() for file in files}


def raise_interrupt():
    raise KeyboardInterrupt


def test_the_manifest_lists_settings_versions_and_every_file(tmp_path):
    run_squares(tmp_path, 3)
    manifest = json.loads((tmp_path / "run.json").read_text())
    assert (manifest["seed"], manifest["settings"]["effort"], manifest["format_version"]) == (
        3,
        "standard",
        1,
    )
    assert {"bvkit", "numpy"} <= manifest["versions"].keys()
    assert {*manifest["files"], "run.json"} == read_results(tmp_path).keys()


def test_other_results_are_replaced_only_when_asked_and_the_users_files_stay(tmp_path):
    run_squares(tmp_path, 0)
    (tmp_path / "tables" / "mine.csv").write_text("mine")
    run_squares(tmp_path, 0)
    with pytest.raises(InputError, match="differs in `seed`"):
        run_squares(tmp_path, 1)
    run_squares(tmp_path, 1, overwrite=True)
    assert {file.name for file in (tmp_path / "tables").iterdir()} == {
        "mine.csv",
        "only_1.csv",
        "squares.csv",
    }


def test_an_edited_result_is_not_overwritten(tmp_path):
    run_squares(tmp_path)
    (tmp_path / "tables" / "squares.csv").write_text("my notes")
    with pytest.raises(InputError, match=r"squares\.csv' changed"):
        run_squares(tmp_path)


@pytest.mark.parametrize("name", ["report.html", "run.json", "tables/squares.csv"])
def test_user_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="already contains"):
        run_squares(tmp_path, overwrite=True)
    assert read_results(tmp_path) == {name: b"mine"}
    assert not (tmp_path / ".bvkit").exists()


def test_an_input_is_never_replaced(tmp_path):
    run_squares(tmp_path)
    table = tmp_path / "tables" / "squares.csv"
    with pytest.raises(InputError, match="This run reads"):
        run_squares(tmp_path, overwrite=True, checksums={str(table): "0"})
    with pytest.raises(InputError, match="is a file"):
        run_squares(table)
    with pytest.raises(InputError, match="one of the inputs"):
        resolve_output_file(table, [table])


def test_an_unfinished_run_refuses_other_inputs_or_settings(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_squares(tmp_path, during=raise_interrupt)
    with pytest.raises(InputError, match="unfinished run that differs in `seed`"):
        run_squares(tmp_path, 1)
    with pytest.raises(InputError, match="unfinished run that differs in the input"):
        run_squares(tmp_path, cohort=simulate(20, 6, seed=1))
    assert run_squares(tmp_path).tables["squares"]["square"].tolist() == [0, 1]


def test_two_runs_cannot_share_a_directory(tmp_path):
    with pytest.raises(InputError, match="Another run is writing"):
        run_squares(tmp_path, during=lambda: run_squares(tmp_path))


def test_a_failure_at_any_write_leaves_whole_files_and_the_next_run_finishes(tmp_path, monkeypatch):
    run_squares(tmp_path / "old", 0)
    run_squares(tmp_path / "new", 1)
    old, new = read_results(tmp_path / "old"), read_results(tmp_path / "new")
    rename = Path.replace
    for failing in range(2 * len(new)):
        directory = tmp_path / str(failing)
        run_squares(directory, 0)
        renames = iter(range(100))

        def replace_or_fail(source, target, renames=renames, failing=failing):
            if next(renames) == failing:
                raise OSError(errno.ENOSPC, "No space remaining on device")
            return rename(source, target)

        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr(Path, "replace", replace_or_fail)
            run_squares(directory, 1, overwrite=True)
        remaining = read_results(directory)
        assert remaining == old or (remaining.items() < new.items() and "run.json" not in remaining)
        run_squares(directory, 1, overwrite=True)
        assert read_results(directory) == new


def test_manifest_cannot_name_files_outside_its_directory(tmp_path):
    run_squares(tmp_path / "run")
    (tmp_path / "outside").write_text("mine")
    manifest = json.loads((tmp_path / "run" / "run.json").read_text())
    (tmp_path / "run" / "run.json").write_text(json.dumps(manifest | {"files": {"../outside": "0"}}))
    with pytest.raises(InputError, match="damaged"):
        run_squares(tmp_path / "run", overwrite=True)
    assert (tmp_path / "outside").exists()


@pytest.mark.filterwarnings("error")
def test_damaged_checkpoint_error_gives_the_remedy(tmp_path):
    run_squares(tmp_path)
    (tmp_path / ".bvkit" / "checkpoints.sqlite").write_text("not a database" * 10)
    with pytest.raises(OSError, match="can be deleted"):
        run_squares(tmp_path)
    gc.collect()  # An unclosed connection would warn here.
