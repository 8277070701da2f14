"""QIIME 2 artifacts: zip archives that contain a BIOM table or a taxonomy. They are extracted in memory."""

import re
from typing import NamedTuple

from bvkit.core.errors import InputError
from bvkit.io.files import FileRole, InputFile, decode_text, translate_parser_errors


class _SemanticType(NamedTuple):
    name: str
    pattern: str
    data_file: str


_SEMANTIC_TYPES: dict[FileRole, _SemanticType] = {
    "abundances": _SemanticType(
        "FeatureTable[Frequency]", r"FeatureTable\[(Relative)?Frequency\b.*", "feature-table.biom"
    ),
    "annotations": _SemanticType("FeatureData[Taxonomy]", r"FeatureData\[Taxonomy\].*", "taxonomy.tsv"),
}


def _find_root_directory(file: InputFile) -> str | None:
    """Find the top-level directory with a metadata.yaml; the provenance has others at deeper levels."""
    paths = (name.partition("/") for name in (file.archive.namelist() if file.archive else ()))
    return next((root for root, _, relative_path in paths if relative_path == "metadata.yaml"), None)


def sniff_artifact(file: InputFile) -> bool:
    """Accept an artifact unless it is nested in another, which bounds the extraction depth."""
    return file.container_format is None and bool(_find_root_directory(file))


def extract_artifact(file: InputFile) -> InputFile:
    """Extract the data file, after validating the artifact's semantic type against `file.role`."""
    assert file.archive is not None
    expected, root = _SEMANTIC_TYPES[file.role], _find_root_directory(file)
    with translate_parser_errors("a QIIME 2 artifact", file.source):
        match = re.search(
            r"^type:\s*(.*)", decode_text(file.archive.read(f"{root}/metadata.yaml")), re.MULTILINE
        )
        semantic_type = match[1].strip("\r '\"")[:80] if match else "unknown"
        if not re.fullmatch(expected.pattern, semantic_type):
            raise InputError(
                f"{file.source} is a QIIME 2 artifact of type {semantic_type}; expected {expected.name}. "
                "Pass the feature table as the table and the taxonomy as `taxonomy`."
            )
        data = file.archive.read(f"{root}/data/{expected.data_file}")
    return InputFile(file.source, data, file.role, "QIIME 2 artifact")
