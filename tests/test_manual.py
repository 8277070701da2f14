"""The manual's `bash` and `python` blocks run, its `console` lines parse, and its tables are up to date."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import bvkit
from bvkit.cli.app import app
from bvkit.cli.main import main
from scripts.pages import format_markdown_table, read_table, replace_blocks
from scripts.update_readme import README, build_tables
from tests.files import write_cohort

ROOT = Path(__file__).parents[1]
PAGES = sorted([README, *ROOT.glob("docs/*.md")])


def find_code_blocks(page, *languages):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in blocks if language in languages]


def split_commands(code):
    commands = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [tokens for tokens in commands if tokens]


def parametrize_pages(*languages):
    pages = [page for page in PAGES if find_code_blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@parametrize_pages("bash", "python")
def test_examples_run(page, tmp_path, monkeypatch, data_dir):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    write_cohort(tmp_path)
    namespace = {}
    for language, code in find_code_blocks(page, "bash", "python"):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for program, *arguments in split_commands(code):
            assert program == "bvkit" and main(arguments) == 0, arguments


@parametrize_pages("console")
def test_console_commands_parse(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").touch()
    for _, code in find_code_blocks(page, "console"):
        for line in re.findall(r"^\$ (bvkit .*)", code.replace("\\\n", " "), re.MULTILINE):
            arguments = split_commands(line)[0][1:]
            command, _, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
            assert command is app[arguments[0]].default_command


def test_readme_tables_match_manual():
    for name, expected in build_tables().items():
        assert format_markdown_table(read_table(README, name)) == format_markdown_table(expected), (
            "Run python -m scripts.update_readme"
        )


def test_builtin_summary_table_matches_model_card():
    summary = read_table("builtin-model.md", "summary").set_index("model")
    records = bvkit.load_model().card["by_cohort"]
    assert len(records) == summary.size
    for record in records:
        cell = summary.loc[record["model"], record["cohort"].replace("_", " ")]
        documented = [float(value) for value in cell.split(" / ")]
        # The manual rounds to three decimals and the card to four.
        assert documented == pytest.approx([record["balanced_accuracy"], record["auc"]], abs=0.00055)


def test_generated_table_round_trips_and_preserves_other_blocks(tmp_path):
    page = tmp_path / "page.md"
    other_block = "<!-- table other -->\nunchanged\n<!-- end -->\n"
    page.write_text(f"<!-- table target -->\noutdated\n<!-- end -->\n{other_block}", encoding="utf-8")
    table = pd.DataFrame({"taxon": ["a|b", "c"], "score": ["", "0.5"]})
    replace_blocks(page, {"target": format_markdown_table(table)})
    pd.testing.assert_frame_equal(read_table(page, "target"), table)
    assert page.read_text(encoding="utf-8").endswith(other_block)
