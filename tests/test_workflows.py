"""The bvkit commands in the Snakemake and R examples run, and write what the examples read."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from bvkit.cli.main import main
from bvkit.report import images
from tests.analyses.describe_cases import build_frame
from tests.test_manual import ROOT, find_code_blocks

PAGE = ROOT / "docs" / "workflows.md"


@pytest.fixture(autouse=True)
def study_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Other tests render the figures, which takes most of the time.
    monkeypatch.setattr(images, "render_plot", lambda plot: images.Image(b"<svg/>", b"", size_inches=(1, 1)))
    courses = {"a": "+--+", "b": "++--", "c": "+++-", "d": "+-++", "e": "++++", "f": "++-+"}
    frame = build_frame(courses, dict(zip(courses, "xxxyyy", strict=True))).set_index("sample_id")
    frame.iloc[:, :3].rename(columns={"patient": "woman"}).to_csv("metadata.tsv", sep="\t")
    frame.iloc[:, 4:].to_csv("counts.tsv", sep="\t")


def test_snakemake_rule_creates_its_output():
    ((_, code),) = find_code_blocks(PAGE, "snakemake")
    values = {f"input.{name}": path for name, path in re.findall(r'(\w+)="(.*?)"', code)}
    (values["output"],) = re.findall(r'directory\("(.*?)"\)', code)
    command = "".join(re.findall(r'"(.*)"', code.partition("shell:")[2])).partition(">")[0]
    program, *arguments = shlex.split(re.sub(r"\{(.*?):q\}", lambda match: values[match[1]], command))
    assert program == "bvkit" and main(arguments) == 0
    assert (Path(values["output"]) / "report.html").is_file()


def test_r_script_finds_its_tables_and_columns():
    ((_, code),) = find_code_blocks(PAGE, "r")
    command, *uses = code.split("read.csv")
    assert main(re.findall(r'"(.*?)"', command.partition("stopifnot")[0])) == 0
    assert len(uses) == 2
    for use in uses:
        table = pd.read_csv(re.match(r'\("(.*?)"', use)[1])
        columns = set(re.findall(r"\b(?:group|subject|prevalence_\w+|clearance_\w+)\b", use))
        assert len(columns) >= 3 and table[list(columns)].notna().any().all()
