import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

_SHARED = Path(__file__).resolve().parents[2] / "shared"
_DATA = Path(os.environ.get("BVKIT_DATA") or _SHARED / "data")


def _require_directory(path):
    if not path.is_dir():
        pytest.skip(f"needs the third-party files in {path}")
    return path


@pytest.fixture(scope="session")
def data_dir():
    """The public cohorts. Asking for it also lets them load by name."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BVKIT_DATA", str(_require_directory(_DATA)))
        yield _DATA


@pytest.fixture(scope="session")
def formats_dir():
    return _require_directory(_DATA.parent / "formats")


@pytest.fixture(scope="session")
def reference_dir():
    return _require_directory(_DATA.parent / "reference")


@pytest.fixture
def hdf5_support():
    """Skip where bvkit declares no HDF5 libraries."""
    if sys.version_info >= (3, 15):
        pytest.importorskip("biom")
        pytest.importorskip("h5py")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"Skipped under --no-skips: {report.longrepr}"
    return report
