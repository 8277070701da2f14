import json
import pickle
import struct
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from bvkit.core.errors import InputError
from bvkit.inference.named_models import load_model
from bvkit.model.archive import ARRAYS, DESCRIPTION, FORMAT_VERSION, MANIFEST, MAX_BYTES, write_archive
from bvkit.model.file import read_model
from bvkit.model.scorers import LinearScorer
from tests.model.write_format_files import FORMATS_DIRECTORY

FIXTURE_DIRECTORY = FORMATS_DIRECTORY / f"v{FORMAT_VERSION}"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.bvm"


def read_members(name):
    with zipfile.ZipFile(FIXTURE_DIRECTORY / f"{name}.bvm") as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def write_zip(members, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def write_mutated_model(name, path, mutate):
    """Write a mutated fixture with valid checksums, so that only content validation can reject it."""
    members = read_members(name)
    description, arrays = json.loads(members[DESCRIPTION]), bytearray(members[ARRAYS])
    mutate(description, arrays)
    write_archive({DESCRIPTION: json.dumps(description).encode(), ARRAYS: bytes(arrays)}, path)


def test_load_and_save_round_trip_preserves_members(path):
    for source in FIXTURE_DIRECTORY.glob("*.bvm"):
        read_model(source).save(path)
        with zipfile.ZipFile(path) as archive:
            assert all(
                archive.read(name) == read_members(source.stem)[name] for name in (DESCRIPTION, ARRAYS)
            )


def test_truncated_file_raises(path):
    content = (FIXTURE_DIRECTORY / "logistic.bvm").read_bytes()
    for length in [*range(2, len(content), 97), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="truncated"):
            read_model(path)


def test_corrupted_byte_raises_or_has_no_effect(path):
    content, original = (
        (FIXTURE_DIRECTORY / "panel.bvm").read_bytes(),
        read_model(FIXTURE_DIRECTORY / "panel.bvm"),
    )
    error_count = 0
    for offset in range(0, len(content), 3):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 0x41]) + content[offset + 1 :])
        try:
            assert read_model(path).scorer.coef.tolist() == original.scorer.coef.tolist()
        except InputError:
            error_count += 1
    assert error_count > len(content) / 3 * 0.8


@pytest.mark.parametrize(
    "modify",
    [
        lambda members: {DESCRIPTION: members[DESCRIPTION].replace(b'"threshold": 0.5', b'"threshold": 0.9')},
        lambda members: {ARRAYS: members[ARRAYS][::-1]},
        lambda members: {"extra.py": b"print()"},
    ],
)
def test_modified_archive_raises(path, modify):
    members = read_members("panel")
    write_zip(members | modify(members), path)
    with pytest.raises(InputError, match="modified after it was written"):
        read_model(path)


def test_newer_format_version_requests_upgrade(path):
    write_zip({MANIFEST: json.dumps({"format": "bvkit model", "version": FORMAT_VERSION + 1})}, path)
    with pytest.raises(InputError, match=r"newer.*Upgrade bvkit"):
        read_model(path)


def test_oversized_member_is_neither_read_nor_written(path, monkeypatch):
    model = read_model(FIXTURE_DIRECTORY / "forest.bvm")
    monkeypatch.setitem(MAX_BYTES, ARRAYS, 1000)
    with pytest.raises(InputError, match="too large"):
        read_model(FIXTURE_DIRECTORY / "forest.bvm")
    with pytest.raises(InputError, match="size limit"):
        model.save(path)
    assert not list(path.parent.iterdir())


def test_non_model_file_raises(path):
    for content in (b"", b"sample,taxon\n", pickle.dumps(print)):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a bvkit model"):
            read_model(path)
    write_zip({f"file{index}": b"" for index in range(2000)}, path)
    with pytest.raises(InputError, match="not a bvkit model"):
        read_model(path)


def set_first_tree_value(field, value):
    def mutate(description, arrays):
        struct.pack_into("<i", arrays, description["scorer"]["trees"][field]["offset"], value)

    return mutate


@pytest.mark.parametrize(
    ("name", "mutate", "message"),
    [
        ("forest", set_first_tree_value("left", 0), "cycle"),
        ("forest", set_first_tree_value("right", 10**9), "trees.right must contain indices in"),
        ("forest", set_first_tree_value("feature", 99), "trees.feature must contain indices in"),
        ("forest", lambda d, _: d["boundaries"][0].update(taxon_x="Other"), "'Other' must be an input"),
        ("panel", lambda d, _: d["scorer"].update(kind="os.system"), "scorer: kind must be one of"),
        ("panel", lambda d, _: d.update(scorer=d["inputs"]), "scorer: kind must be one of"),
        ("panel", lambda d, _: d.pop("threshold"), "threshold: Field required"),
        ("panel", lambda d, _: d.update(threshold="0.5"), "threshold: Input should be a valid number"),
        ("panel", lambda d, _: d.update(threshold=True), "threshold: Input should be a valid number"),
        ("panel", lambda d, _: d.update(threshold=None), "threshold: Input should be a valid number"),
        ("panel", lambda d, _: d.update(unknown=1), "unknown: Extra inputs"),
        ("panel", lambda d, _: d["scorer"].update(intercept=10**400), "scorer.intercept"),
        ("panel", lambda d, _: d["scorer"]["coef"].update(offset="0"), "scorer.coef.offset"),
        ("panel", lambda d, _: d["scorer"]["coef"].update(unknown=1), "scorer.coef.unknown"),
        ("panel", lambda d, _: d["inputs"].update(names="ab"), "inputs.names"),
        ("panel", lambda d, _: d["inputs"].update(names=[1, 2]), "inputs.names.0"),
        ("panel", lambda d, _: d["inputs"].update(only_leftovers=1), "inputs.only_leftovers"),
        ("panel", lambda d, _: d.update(threshold=7), "threshold"),
        ("panel", lambda d, _: d.update(threshold=float("nan")), "not a valid model"),
        ("panel", lambda d, _: d.update(name="\ud800"), "not a valid model"),
        ("panel", lambda d, _: d["scorer"]["coef"].update(shape=[1]), "must have shape"),
        ("panel", lambda d, _: d["scorer"]["coef"].update(shape=[10**12]), "scorer.coef: array .* exceeds"),
        ("panel", lambda d, _: d["scorer"]["coef"].update(dtype="object"), "scorer.coef.dtype"),
        ("panel", lambda d, a: struct.pack_into("<d", a, d["scorer"]["coef"]["offset"], np.inf), "finite"),
        ("guilds", lambda d, _: d["scorer"].update(members=d["scorer"]["members"] * 999), "array .* exceeds"),
    ],
)
def test_malformed_model_raises(path, name, mutate, message):
    write_mutated_model(name, path, mutate)
    with pytest.raises(InputError, match=message):
        read_model(path)


def test_deeply_nested_json_raises(path):
    write_archive({DESCRIPTION: b"[" * 200_000, ARRAYS: b""}, path)
    with pytest.raises(InputError, match="not a valid model"):
        read_model(path)


def test_deeply_nested_ensemble_raises(path):
    def wrap_scorer(description, arrays):
        ensemble = description["scorer"]
        for _ in range(400):
            description["scorer"] = ensemble | {"members": [description["scorer"]]}

    write_mutated_model("guilds", path, wrap_scorer)
    with pytest.raises(InputError, match="nested too deeply"):
        read_model(path)


def test_malformed_model_is_not_saved(path):
    model = replace(
        read_model(FIXTURE_DIRECTORY / "panel.bvm"), scorer=LinearScorer(coef=np.ones(9), intercept=0)
    )
    with pytest.raises(InputError, match="cannot be saved"):
        model.save(path)


def test_load_model_accepts_name_or_run_directory(path):
    read_model(FIXTURE_DIRECTORY / "panel.bvm").save(path.with_name("panel.bvm"))
    assert load_model(path.parent).inputs.basis == "targets"
    read_model(FIXTURE_DIRECTORY / "guilds.bvm").save(path)
    assert load_model(path.parent).name == "Guilds"
    assert load_model("molBV").name == "molBV"
    assert load_model("log_ratio").name == load_model("log-ratio").name
    with pytest.raises(InputError, match="Did you mean 'molbv'"):
        load_model("molvb")
    with pytest.raises(InputError, match="no model file"):
        load_model(path.with_name("other.bvm"))
