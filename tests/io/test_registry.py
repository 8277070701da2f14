import subprocess
import sys
import zipfile
from io import BytesIO

import numpy as np
import pytest

from bvkit.api.reading import read
from bvkit.core.errors import InputError
from bvkit.io import registry
from bvkit.io.parsed_table import ParsedTable, build_table
from tests.io.tables import COUNTS, IDS, TAXA, assert_table_equal, build_rows, write_file


def build_archive(members):
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_registered_reader_is_used_only_for_its_format(tmp_path, monkeypatch):
    def read_npy(file):
        return ParsedTable(build_table(np.load(BytesIO(file.data)), IDS, TAXA, file.source), "NumPy array")

    reader = registry.Reader(lambda file: file.data.startswith(b"\x93NUMPY"), read_npy)
    monkeypatch.setattr(registry, "FILE_READERS", [*registry.FILE_READERS, reader])
    np.save(tmp_path / "table.npy", COUNTS)
    cohort = read(tmp_path / "table.npy")
    assert_table_equal(cohort)
    assert cohort.origin.format == "NumPy array"
    assert read(write_file(tmp_path, build_rows())).origin.format == "comma-separated text"


def test_reading_text_imports_no_binary_format_library(tmp_path):
    script = "import sys, bvkit; bvkit.read(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, write_file(tmp_path, build_rows())]
    modules = set(subprocess.check_output(command, text=True).split())
    assert "bvkit.io.registry" in modules
    assert modules.isdisjoint({"biom", "h5py", "pooch", "python_calamine", "rdata"})


def test_generic_zip_and_nested_artifact_are_rejected(tmp_path):
    metadata = {"id/metadata.yaml": "type: FeatureTable[Frequency]\n"}
    nested_artifact = metadata | {"id/data/feature-table.biom": build_archive(metadata)}
    for members in ({"table.csv": "id,Gardnerella\na,1\n"}, nested_artifact):
        with pytest.raises(InputError, match=r"zip archive.*Extract it first"):
            read(write_file(tmp_path, build_archive(members)))
