"""Fuzz `read_model`, and `predict` with every model that it accepts.

    python3 scripts/env.py python scripts/fuzz_model.py -max_total_time=60

Every input must produce calls or an `InputError`, within 10 seconds and 2 GB. Most inputs are written with
valid checksums, so that they reach content validation.
"""

import json
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["bvkit.model"]):
    from bvkit.analyses.predict.compute import compute_prediction
    from bvkit.model.archive import ARRAYS, DESCRIPTION, write_archive
    from bvkit.model.file import read_model

from bvkit.analyses.predict.settings import PredictSettings
from bvkit.cohort.simulate import simulate
from bvkit.core.errors import InputError
from bvkit.core.files import format_csv

SEED_FILES = sorted((Path(__file__).parents[1] / "tests" / "model" / "formats").glob("*/*.bvm"))
COHORT = simulate(4, 12)
COHORT.metadata["ph"] = ["4", "5", "", "4.5"]
EDGE_CASE_VALUES = (
    None,
    True,
    0,
    1,
    -1,
    2**31,
    10**400,
    1e299,
    -1e299,
    1e-320,
    "",
    "\ud800",
    "Lactobacillus",
    [],
    {},
    [[]],
)


def iter_entries(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield every (container, key) pair in the JSON `value`, recursively."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from iter_entries(value[key])


def mutate_json(description: Any, provider: Any) -> None:
    for _ in range(provider.ConsumeIntInRange(0, 3)):
        entries = list(iter_entries(description))
        (container, key), (source_container, source_key) = (
            provider.PickValueInList(entries),
            provider.PickValueInList(entries),
        )
        choices = (
            provider.PickValueInList([*EDGE_CASE_VALUES]),
            source_container[source_key],
            provider.ConsumeIntInRange(0, 999),
        )
        container[key] = json.loads(json.dumps(provider.PickValueInList([*choices])))


def mutate_bytes(content: bytes, provider: Any) -> bytes:
    mutated = bytearray(content)
    for _ in range(provider.ConsumeIntInRange(0, 3)):
        start, patch = (
            provider.ConsumeIntInRange(0, len(content)),
            provider.ConsumeBytes(provider.ConsumeIntInRange(1, 8)),
        )
        mutated[start : start + len(patch)] = patch
    return bytes(mutated)


def fuzz_input(data: bytes, path: Path) -> None:
    provider = atheris.FuzzedDataProvider(data)
    seed_file = provider.PickValueInList(SEED_FILES)
    if provider.ConsumeIntInRange(0, 3) == 0:
        path.write_bytes(mutate_bytes(seed_file.read_bytes(), provider))
    else:
        with zipfile.ZipFile(seed_file) as archive:
            description, arrays = json.loads(archive.read(DESCRIPTION)), archive.read(ARRAYS)
        mutate_json(description, provider)
        members = {DESCRIPTION: json.dumps(description).encode(), ARRAYS: mutate_bytes(arrays, provider)}
        write_archive(members, path, int(seed_file.parent.name.removeprefix("v")))
    try:
        prediction = compute_prediction(COHORT, read_model(path), PredictSettings(), None)
    except InputError:
        return
    calls = prediction.calls
    assert calls["probability"][calls["call"] != "no_call"].between(0, 1).all()
    f"{prediction.model!r}{prediction!r}{format_csv(calls)}".encode()


def main() -> None:
    warnings.simplefilter("error", RuntimeWarning)
    with tempfile.TemporaryDirectory() as directory:
        limits = ["-timeout=10", "-rss_limit_mb=2048", "-max_len=128", "-len_control=0"]
        arguments = [sys.argv[0], *limits, *sys.argv[1:]]
        atheris.Setup(arguments, lambda data: fuzz_input(data, Path(directory) / "model.bvm"))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
