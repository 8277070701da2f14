"""Input on an installation without h5py and biom-format."""

import json
import shlex
import sys
import zipfile

import pytest

from bvkit.api.reading import read
from bvkit.cli.main import main
from bvkit.core import installation
from tests.io.tables import TAXA, build_rows, write_file

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def write_artifact(path, semantic_type, member, content):
    with zipfile.ZipFile(path, "w") as artifact:
        artifact.writestr("id/metadata.yaml", f"type: {semantic_type}\n")
        artifact.writestr(f"id/data/{member}", content)
    return path


@pytest.mark.parametrize("missing_module", ["biom", "h5py"])
@pytest.mark.parametrize("name", ["table.biom", "table.qza"])
def test_hdf5_input_fails_with_the_install_command(tmp_path, monkeypatch, capsys, name, missing_module):
    monkeypatch.setitem(sys.modules, missing_module, None)
    write_file(tmp_path, HDF5_SIGNATURE, "table.biom")
    write_artifact(tmp_path / "table.qza", "FeatureTable[Frequency]", "feature-table.biom", HDF5_SIGNATURE)
    assert main(["inspect", str(tmp_path / name)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line
    assert line.endswith(installation.format_install_command())


def test_taxonomy_artifact_needs_no_hdf5_library(tmp_path, monkeypatch):
    for module in ("biom", "h5py"):
        monkeypatch.setitem(sys.modules, module, None)
    lineages = tuple(f"k__Bacteria;g__{name.split()[0]}" for name in TAXA)
    text = "\n".join(["Feature ID\tTaxon", *map("\t".join, zip(TAXA, lineages, strict=True))])
    taxonomy = write_artifact(tmp_path / "taxonomy.qza", "FeatureData[Taxonomy]", "taxonomy.tsv", text)
    assert read(write_file(tmp_path, build_rows()), taxonomy=taxonomy).table.lineages == lineages


@pytest.mark.parametrize(
    ("record", "expected_source"),
    [
        ({"url": "file:///my%20code/bvkit", "dir_info": {}}, "file:///my%20code/bvkit"),
        ({"url": "file:///bvkit-1-py3-none-any.whl", "archive_info": {}}, "file:///bvkit-1-py3-none-any.whl"),
        ({"url": "file:///bvkit", "vcs_info": {"vcs": "git", "commit_id": "a1"}}, "git+file:///bvkit@a1"),
        (None, "PATH/TO/BVKIT/CLONE"),
    ],
)
def test_install_command_names_the_recorded_source(tmp_path, monkeypatch, record, expected_source):
    (metadata_directory := tmp_path / "bvkit-1.dist-info").mkdir()
    if record:
        (metadata_directory / "direct_url.json").write_text(json.dumps(record))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", [str(tmp_path)])
        patch.setattr(installation, "find_spec", lambda name: None)
        command = installation.format_install_command()
    assert command == (
        f"uv venv --python 3.14 bvkit-env && uv pip install --python bvkit-env {expected_source}"
    )


def test_install_command_fetches_uv_with_the_running_interpreter(monkeypatch):
    monkeypatch.setattr(installation, "find_spec", lambda name: name == "pip")
    monkeypatch.setattr(sys, "executable", "/my env/python")
    commands = [shlex.split(command)[:5] for command in installation.format_install_command().split(" && ")]
    assert commands == [
        ["/my env/python", "-m", "pip", "install", "uv"],
        ["/my env/python", "-m", "uv", "venv", "--python"],
        ["/my env/python", "-m", "uv", "pip", "install"],
    ]
