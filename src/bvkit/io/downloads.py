"""Fetch public files from `BVKIT_DATA`, or through pooch's checksum-verified download cache."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from bvkit.core.errors import InputError
from bvkit.core.files import compute_checksum, expand_path

_DEFAULT_BASE_URL = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30
_OFFLINE_REMEDY = "set BVKIT_DATA to a directory that contains the public files."


@dataclass(frozen=True)
class PublicFile:
    """A file that a third party hosts."""

    file: str
    """The path relative to the data directory."""
    address: str
    """The URL path: repository, commit and file."""
    sha256: str

    @property
    def path(self) -> Path:
        """The local path, which may not exist yet."""
        return get_data_directory() / self.file

    @property
    def url(self) -> str:
        """The URL on GitHub, or on the mirror that `BVKIT_MIRROR` names."""
        return f"{_get_base_url()}/{self.address}"

    def fetch(self) -> Path:
        """Return the path of the verified file, downloading it unless `BVKIT_DATA` is set."""
        if os.environ.get("BVKIT_DATA"):
            self._verify_local_file()
        else:
            self._update_cache()
        return self.path

    def _verify_local_file(self) -> None:
        path = self.path
        if not path.is_file() or compute_checksum(path) != self.sha256:
            problem = "does not have the published checksum" if path.is_file() else "does not exist"
            raise InputError(
                f"BVKIT_DATA is set, but {path} {problem}. Save {self.url} there, or unset BVKIT_DATA to "
                "download it."
            )

    def _update_cache(self) -> None:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        cache = pooch.create(
            get_data_directory(),
            _get_base_url(),
            registry={self.file: f"sha256:{self.sha256}"},
            urls={self.file: self.url},
        )
        try:
            cache.fetch(self.file, downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS))
        except OSError as error:  # Includes the exceptions of requests.
            cause = getattr(getattr(error, "response", None), "status_code", type(error).__name__)
            raise InputError(
                f"{self.url} could not be downloaded to {self.path.parent} ({cause}). Check the network and "
                f"try again, or {_OFFLINE_REMEDY}"
            ) from error
        except ValueError as error:
            raise InputError(
                f"The download of {self.url} does not have the published checksum, so it was discarded. Try "
                f"again, or {_OFFLINE_REMEDY}"
            ) from error


def _get_base_url() -> str:
    return (os.environ.get("BVKIT_MIRROR") or _DEFAULT_BASE_URL).rstrip("/")


def get_data_directory() -> Path:
    """Return `BVKIT_DATA`, else `BVKIT_CACHE`, else a directory in the user's cache."""
    if directory := os.environ.get("BVKIT_DATA") or os.environ.get("BVKIT_CACHE"):
        return expand_path(directory)
    import pooch

    cache = pooch.os_cache("bvkit")
    if sys.platform == "win32":  # Existing caches are in bvkit\Cache; pooch returns bvkit\bvkit\Cache.
        cache = cache.parents[1] / cache.name
    return cache / "data"
