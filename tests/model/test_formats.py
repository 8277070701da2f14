"""Backward compatibility: files of every released format version load and reproduce their scores."""

import json
import zipfile
from dataclasses import fields

import pandas as pd
import pytest

from bvkit.model.archive import FORMAT_VERSION
from bvkit.model.file import read_model
from bvkit.model.model import Model
from bvkit.model.schema import COMPONENT_TYPES, ROOT_KIND, STORED_FIELDS
from tests.model.factories import predict_calls
from tests.model.write_format_files import FORMATS_DIRECTORY, read_samples


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_reproduces_expected_predictions(version):
    directory = FORMATS_DIRECTORY / f"v{version}"
    expected_table = pd.read_csv(directory / "expected.csv")
    assert set(expected_table["model"]) == {path.stem for path in directory.glob("*.bvm")}
    for name, expected in expected_table.groupby("model"):
        expected = expected.drop(columns="model").dropna(axis="columns", how="all").reset_index(drop=True)
        actual = predict_calls(read_samples(directory), read_model(directory / f"{name}.bvm"))[
            expected.columns
        ]
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=0, atol=1e-9, obj=name)


def test_current_format_fixtures_cover_every_kind():
    kinds = set()
    for path in (FORMATS_DIRECTORY / f"v{FORMAT_VERSION}").glob("*.bvm"):
        with zipfile.ZipFile(path) as archive:
            json.loads(
                archive.read("model.json"), object_hook=lambda component: kinds.add(component.get("kind"))
            )
    assert kinds - {None} == set(STORED_FIELDS)


@pytest.mark.parametrize("kind", STORED_FIELDS)
def test_every_dataclass_field_has_exactly_one_stored_key(kind):
    cls = (COMPONENT_TYPES | {ROOT_KIND: Model})[kind]
    assert sorted(STORED_FIELDS[kind].values()) == sorted(field.name for field in fields(cls))
