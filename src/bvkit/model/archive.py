"""The `.bvm` container: a zip archive of a manifest, a JSON description and array bytes."""

import hashlib
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

from bvkit.core.errors import InputError
from bvkit.core.version import __version__

FORMAT_NAME = "bvkit model"
FORMAT_VERSION = 3
"""Increment when a kind or key is added or changes meaning. All older versions must remain readable."""

MANIFEST, DESCRIPTION, ARRAYS = "manifest.json", "model.json", "arrays.bin"
MAX_BYTES = {MANIFEST: 1 << 16, DESCRIPTION: 32 << 20, ARRAYS: 256 << 20}
_MAX_CENTRAL_DIRECTORY_BYTES = 1 << 16
_CORRUPT_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    NotImplementedError,
    RuntimeError,
    ValueError,
)

# Predicates for the message of an `_ArchiveError`.
_WRONG_FORMAT = "is not a bvkit model file. Set `model` to a .bvm file written by train, run or panel."
_CORRUPT = "is truncated or corrupt. Copy it again, or retrain the model."
_MODIFIED = (
    "was modified after it was written: its contents do not match its manifest. "
    "Use the original file, or retrain the model."
)
_TOO_LARGE = (
    f"is too large for a model file, which is limited to {MAX_BYTES[ARRAYS] >> 20} MB of arrays and "
    f"{MAX_BYTES[DESCRIPTION] >> 20} MB of JSON. Check the path given as `model`."
)


class _ArchiveError(Exception):
    """The archive is unreadable. The message completes a sentence that starts with the file's path."""


def write_archive(members: dict[str, bytes], path: Path, version: int = FORMAT_VERSION) -> None:
    """Write `members` and a manifest of their checksums. Equal arguments produce identical bytes."""
    manifest = {
        "format": FORMAT_NAME,
        "version": version,
        "written_by": f"bvkit {__version__}",
        "sha256": _compute_checksums(members),
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {MANIFEST: json.dumps(manifest, indent=1).encode(), **members}.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def read_archive(path: Path) -> tuple[int, dict[str, bytes]]:
    """Return the format version and the checksum-verified members, or raise `InputError`."""
    try:
        _validate_zip_structure(path)
        return _read_verified_members(path)
    except _ArchiveError as error:
        raise InputError(f"{path} {error}") from None


def parse_json(content: bytes) -> Any:
    """Parse strict JSON. NaN, infinities and lone surrogates raise `ValueError`."""
    parsed = json.loads(content.decode())
    json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
    return parsed


def _validate_zip_structure(path: Path) -> None:
    """Check the size, signature and end record before `zipfile` loads the central directory into memory."""
    file_size = path.stat().st_size
    if file_size > sum(MAX_BYTES.values()):
        raise _ArchiveError(_TOO_LARGE)
    with path.open("rb") as file:
        signature = file.read(2)
        file.seek(max(file_size - 42, 0))
        trailer = file.read()
    if signature != b"PK":
        raise _ArchiveError(_WRONG_FORMAT)
    if trailer[-22:-18] != b"PK\5\6":
        raise _ArchiveError(_CORRUPT)
    is_zip64 = trailer[:4] == b"PK\6\7"
    if is_zip64 or int.from_bytes(trailer[-10:-6], "little") > _MAX_CENTRAL_DIRECTORY_BYTES:
        raise _ArchiveError(_WRONG_FORMAT)


def _read_verified_members(path: Path) -> tuple[int, dict[str, bytes]]:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _read_manifest(archive)
            members = {name: _read_member(archive, name) for name in (DESCRIPTION, ARRAYS)}
            has_extra_members = len(archive.namelist()) > len(MAX_BYTES)
    except _CORRUPT_ZIP_ERRORS:
        raise _ArchiveError(_CORRUPT) from None
    if has_extra_members or manifest.get("sha256") != _compute_checksums(members):
        raise _ArchiveError(_MODIFIED)
    return manifest["version"], members


def _read_manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    manifest = parse_json(_read_member(archive, MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT_NAME:
        raise _ArchiveError(_WRONG_FORMAT)
    version = manifest.get("version")
    if type(version) is not int or version < 1:
        raise _ArchiveError(_WRONG_FORMAT)
    if version > FORMAT_VERSION:
        raise _ArchiveError(
            f"has model format version {version}, which is newer than version {FORMAT_VERSION}, the latest "
            f"that bvkit {__version__} reads. Upgrade bvkit to use it."
        )
    return manifest


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise _ArchiveError(_WRONG_FORMAT)
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _ArchiveError(_WRONG_FORMAT)
    if entry.file_size > MAX_BYTES[name]:
        raise _ArchiveError(_TOO_LARGE)
    with archive.open(entry) as member:
        return member.read(entry.file_size + 1)


def _compute_checksums(members: dict[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
