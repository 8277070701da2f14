import hashlib
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bvkit import datasets, read
from bvkit.core.errors import InputError
from bvkit.io import datasets as catalog
from bvkit.io.downloads import get_data_directory
from tests.io.tables import NUGENT, assert_table_equal, build_rows, format_delimited

CONTENT = format_delimited(build_rows(before={"nugent": NUGENT})).encode()


class MirrorHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback mirror of a catalog with one synthetic cohort."""
    file = {"file": "toy/table.csv", "address": "toy.csv", "sha256": hashlib.sha256(CONTENT).hexdigest()}
    entries = {
        "toy": {"about": "A toy", "credit": "the tests", "options": {"label": "nugent"}, "table": file},
        "valencia": {"table": file | {"file": "centroids.csv"}},
    }
    with HTTPServer(("127.0.0.1", 0), MirrorHandler) as server:
        server.body, server.status, server.requests = CONTENT, 200, []
        monkeypatch.setattr(catalog, "_load_catalog", lambda: entries)
        monkeypatch.delenv("BVKIT_DATA", raising=False)
        monkeypatch.setenv("BVKIT_CACHE", str(tmp_path))
        monkeypatch.setenv("BVKIT_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_cohort_is_downloaded_once(server):
    assert not datasets()["available"][0]
    assert catalog.get_valencia_centroids_path(download=False) is None
    for _ in range(2):
        assert_table_equal(read("toy"))
    assert server.requests == ["/toy.csv"]
    assert datasets(download=True)["available"][0]
    assert catalog.get_valencia_centroids_path(download=False).read_bytes() == CONTENT


def test_corrupt_cache_file_is_downloaded_again(server, tmp_path):
    read("toy")
    (tmp_path / "toy/table.csv").write_bytes(CONTENT[:50])
    assert_table_equal(read("toy"))


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [(CONTENT[::-1], 200, "checksum"), (CONTENT[:50], 200, "could not be downloaded"), (CONTENT, 404, "404")],
    ids=["checksum mismatch", "truncated response", "not@@summary"],
)
def test_failed_download_leaves_no_file(server, tmp_path, body, status, message):
    server.body, server.status = body, status
    with pytest.raises(InputError, match=message):
        read("toy")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_connection_failure_suggests_bvkit_data(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"Check the network.*BVKIT_DATA"):
        read("toy")


def test_bvkit_data_disables_downloads(server, tmp_path, monkeypatch):
    monkeypatch.setenv("BVKIT_DATA", str(tmp_path))
    with pytest.raises(InputError, match="does not exist"):
        read("toy")
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/table.csv").write_bytes(CONTENT + b"\n")
    with pytest.raises(InputError, match="checksum"):
        read("toy")
    assert not server.requests


def test_catalog_matches_published_urls_and_checksums(data_dir):
    published = {
        line.split("\t")[0]: line.split("\t") for line in (data_dir / "sources.tsv").read_text().splitlines()
    }
    for cohort in catalog.get_public_cohorts().values():
        for file in cohort.files.values():
            _, repository, path, commit, sha256 = published[file.file]
            assert (file.address, file.sha256) == (f"{repository}/{commit}/{path}", sha256)


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME applies to Linux")
def test_data_directory_follows_environment_precedence(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv("BVKIT_DATA", "")
    monkeypatch.setenv("BVKIT_CACHE", "")
    assert get_data_directory() == tmp_path / "xdg/bvkit/data"
    monkeypatch.setenv("BVKIT_CACHE", "~/cache")
    assert get_data_directory() == tmp_path / "cache"
    monkeypatch.setenv("BVKIT_DATA", str(tmp_path / "data"))
    assert get_data_directory() == tmp_path / "data"
