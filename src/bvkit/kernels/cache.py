"""The directory of Numba's compilation cache."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import numba


def ensure_cache_directory() -> Path:
    """Return Numba's cache directory: beside the source or, for a read-only install, in the user cache.

    If neither is writable, create a temporary directory for this process and its workers.
    """
    try:
        return Path(numba.njit(cache=True)(ensure_cache_directory).stats.cache_path)
    except RuntimeError:
        temporary_directory = tempfile.mkdtemp(prefix="bvkit-kernels-")
        atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)
        os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = temporary_directory
        return Path(numba.njit(cache=True)(ensure_cache_directory).stats.cache_path)


def is_empty() -> bool:
    """Return whether no kernel has been compiled since bvkit was installed."""
    install_time = Path(__file__).stat().st_mtime
    return not any(
        index_file.stat().st_mtime > install_time for index_file in ensure_cache_directory().glob("*.nbi")
    )
