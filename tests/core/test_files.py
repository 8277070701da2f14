import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bvkit.core.files import escape_formula, format_csv, unescape_formula, write_atomically


@pytest.mark.parametrize("text", ["=cmd()", "+1+1", "-a", "@x", "\t=1", " =1", "'=1"])
def test_format_csv_escapes_formulas_in_cells_and_headers(text):
    frame = pd.DataFrame({text: [text], "kind": pd.Categorical([text])})
    read = pd.read_csv(io.StringIO(format_csv(frame)), header=None)
    assert [read.iat[0, 0], read.iat[1, 0], read.iat[1, 1]] == ["'" + text] * 3


def test_format_csv_keeps_numbers_and_leaves_missing_values_empty():
    frame = pd.DataFrame({"name": ["-1.5", "a"], "value": [-0.25, float("nan")]})
    assert format_csv(frame) == "name,value\n-1.5,-0.25\na,\n"


@given(st.text("'=+-@\t 1a.", max_size=5))
def test_unescape_formula_inverts_escape_formula(text):
    assert unescape_formula(escape_formula(text)) == text


def test_replaced_file_keeps_its_mode_and_its_symbolic_link(tmp_path):
    path, link = tmp_path / "table.csv", tmp_path / "link.csv"
    path.write_text("old")
    path.chmod(0o640)
    link.symlink_to(path)
    with write_atomically(link) as partial:
        partial.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o640, True)


def test_failed_write_keeps_old_file_and_removes_partial_file(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), write_atomically(path) as partial:
        partial.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
