"""The public names have inspectable signatures, current keyword types and working examples."""

import ast
import doctest
import inspect
import re
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

import bvkit
from bvkit.analyses.registry import ANALYSES
from bvkit.cli.app import app
from scripts.generate_keywords import generate_modules

PUBLIC_NAMES = [name for name in bvkit.__all__ if name != "__version__"]
PUBLIC_FUNCTIONS = [name for name in PUBLIC_NAMES if name.islower()]


@pytest.mark.parametrize("name", [name for name in PUBLIC_NAMES if name != "InputError"])
def test_public_signatures_can_be_inspected(name):
    """`inspect.signature` evaluates annotations, so they cannot name a type-checking-only import."""
    public = getattr(bvkit, name)
    methods = inspect.getmembers_static(public, inspect.isfunction) if inspect.isclass(public) else []
    for function in [public, *(method for method_name, method in methods if method_name[0] != "_")]:
        assert inspect.signature(function).parameters


def test_generated_keyword_types_match_the_settings():
    def dump_classes(source):
        return [ast.dump(node) for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]

    for path, source in generate_modules().items():
        assert dump_classes(path.read_text()) == dump_classes(source), "python scripts/generate_keywords.py"


def test_every_generated_keyword_type_is_used():
    hints = (get_type_hints(getattr(bvkit, name)) for name in PUBLIC_FUNCTIONS)
    used = {get_args(hint[key])[0].__name__ for hint in hints for key in {"keywords", "options"} & set(hint)}
    bodies = (ast.parse(source).body for source in generate_modules().values())
    classes = [node for body in bodies for node in body if isinstance(node, ast.ClassDef)]
    assert {node.name for node in classes} <= used | {base.id for node in classes for base in node.bases}


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_typed_keywords_match_the_runtime_signature(name):
    function = getattr(bvkit, name)
    hints = get_type_hints(function)
    hints.pop("return")
    unpacked = hints.pop("keywords", None) or hints.pop("options", None)
    typed_names = {*hints, *(get_type_hints(get_args(unpacked)[0]) if unpacked else ())}
    assert typed_names == inspect.signature(function).parameters.keys()


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_public_functions_have_numpydoc_sections(name):
    docstring = inspect.getdoc(getattr(bvkit, name))
    assert all(f"\n{section}\n---" in docstring for section in ("Parameters", "Returns", "Examples"))


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_docstring_examples_run(name, tmp_path, monkeypatch, data_dir):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for test in doctest.DocTestFinder().find(getattr(bvkit, name), name):
        assert runner.run(test).failed == 0


def test_each_registered_analysis_is_a_function_and_a_command():
    for analysis in ANALYSES:
        assert getattr(analysis.import_api(), analysis.name) is getattr(bvkit, analysis.name)
        assert analysis.name in app


def test_errors_outside_the_command_line_name_no_flag():
    package = Path(bvkit.__file__).parent
    for path in package.rglob("*.py"):
        if package / "cli" not in path.parents:
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Call) and ast.unparse(node.func) == "InputError":
                    assert not re.search(r"--[a-z]{3}", ast.unparse(node)), f"{path}:{node.lineno}"
