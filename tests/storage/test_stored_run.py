"""Every released run directory format opens. `formats/N` has format N, without its page and figures."""

import json
import shutil
from pathlib import Path

import pytest

import bvkit
from bvkit.storage.manifest import FORMAT_VERSION

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_run_directory_of_each_format_opens(version):
    directory = FORMATS / str(version)
    run = bvkit.open_run(directory)
    assert run.tables.keys() == {file.stem for file in (directory / "tables").iterdir()}
    assert run.manifest["command"] == "panel"
    assert run.tables["sample_counts"]["samples"][0] == 80
    members = run.tables["panel"]
    assert set(members["feature"][members["in_panel"]]) == set(run.models["panel"].inputs.names)


def test_newer_format_is_rejected(tmp_path):
    directory = Path(shutil.copytree(FORMATS / "1", tmp_path / "run"))
    manifest = json.loads((directory / "run.json").read_text()) | {"format_version": FORMAT_VERSION + 1}
    (directory / "run.json").write_text(json.dumps(manifest))
    with pytest.raises(bvkit.InputError, match="Upgrade bvkit"):
        bvkit.open_run(directory)
