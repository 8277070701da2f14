"""Read, decompress and decode input files, within the size limit."""

import re
import zipfile
from collections.abc import Callable, Iterator
from compression import bz2, gzip, lzma
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import Literal

from bvkit.core.errors import InputError

MAX_BYTES = 500_000_000
"""The maximum size of one file after decompression."""
_BLOCK_BYTES = 1 << 24
_ZIP_SIGNATURE = b"PK\x03\x04"

type FileRole = Literal["abundances", "annotations"]


def _open_zstd(file: BytesIO) -> BufferedIOBase:
    from compression import zstd  # Absent from interpreters built without libzstd.

    return zstd.open(file)


_COMPRESSIONS: dict[str, tuple[bytes, Callable[[BytesIO], BufferedIOBase]]] = {
    ".gz": (rb"\x1f\x8b", gzip.open),
    ".bz2": (rb"BZh[1-9]1AY&SY", bz2.open),
    ".xz": (rb"\xfd7zXZ\x00", lzma.open),
    ".zst": (rb"\x28\xb5\x2f\xfd", _open_zstd),
}
"""The signature pattern and the decompressor for each file suffix."""


@dataclass(frozen=True, eq=False)
class InputFile:
    """The decompressed content of a file, as sniffers and readers receive it."""

    source: str
    data: bytes
    role: FileRole
    container_format: str | None = None
    """The format of the archive that `data` was extracted from."""

    @cached_property
    def archive(self) -> zipfile.ZipFile | None:
        """The content as a zip archive, or None. zipfile never extracts more than the declared sizes."""
        if not self.data.startswith(_ZIP_SIGNATURE):
            return None
        with translate_parser_errors("a zip archive", self.source):
            archive = zipfile.ZipFile(BytesIO(self.data))
        _validate_size(sum(member.file_size for member in archive.infolist()), self.source)
        return archive


@contextmanager
def translate_parser_errors(format: str, source: str) -> Iterator[None]:
    """Convert any exception that a third-party parser raises into an InputError."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise build_memory_error(source) from error
    except Exception as error:
        detail = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise InputError(
            f"{source} cannot be read as {format} ({detail}). It may be damaged or incomplete: export it "
            "again."
        ) from error


def build_memory_error(source: str) -> InputError:
    """Build the error for a file whose parsing raised MemoryError."""
    return InputError(f"{source} does not fit in memory. Split it, or save it as BIOM (HDF5).")


def _validate_size(byte_count: int, source: str) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(
            f"{source} exceeds the limit of {MAX_BYTES // 10**6} MB, uncompressed. Split it by samples, "
            "or save it as BIOM (HDF5), which does not store zeros."
        )


def read_bytes(path: Path) -> bytes:
    """Read `path`, decompressing gzip, bzip2, xz and Zstandard content."""
    try:
        _validate_size(path.stat().st_size, str(path))
        with path.open("rb") as file:
            data = file.read() if path.is_file() else _read_stream(file, str(path))  # A pipe has no size.
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Check the path.") from error
    for signature, decompress in _COMPRESSIONS.values():
        if re.match(signature, data):
            with translate_parser_errors("a compressed file", str(path)), decompress(BytesIO(data)) as stream:
                return _read_stream(stream, str(path))
    return data


def _read_stream(stream: BufferedIOBase, source: str) -> bytes:
    """Read a stream of unknown size, raising InputError as soon as it exceeds `MAX_BYTES`."""
    content = BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        _validate_size(content.tell() + len(block), source)
        content.write(block)
    return content.getvalue()


def decode_text(data: bytes) -> str:
    """Decode `data` by its byte-order mark, else as UTF-8, else as Windows-1252."""
    if not data:
        return ""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""


def get_sample_id(path: Path) -> str:
    """Return the ID of a single-sample file: its name without the format and compression suffixes."""
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path).stem
