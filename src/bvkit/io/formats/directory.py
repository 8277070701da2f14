"""A directory with one profile per sample, as taxonomic profilers write them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
from scipy import sparse

from bvkit.core.errors import InputError, format_names
from bvkit.io.files import get_sample_id
from bvkit.io.formats.profile import Profile
from bvkit.io.grid import Grid
from bvkit.io.id_matching import DATABASE_WORD_COUNTS, strip_profiler_suffix
from bvkit.io.layout.hints import Hints
from bvkit.io.parsed_table import ParsedTable, build_table
from bvkit.io.plates.reader import read_plates
from bvkit.io.registry import read_profile
from bvkit.io.table_selection import list_plate_grids, read_abundances

MAX_FILES = 100_000
_MAX_NOTES = 3
_IGNORED_SUFFIX = re.compile(r"\.(md|log|html|pdf|png|json|ya?ml|sh|ini|db|bvm)")
_PREDICTION_HEADER = re.compile(rb"sample_id[,\t]probability[,\t]call")


def list_profile_paths(directory: Path, excluded_paths: set[Path]) -> list[Path]:
    """List the files in `directory`, except hidden files, documents, bvkit's output and `excluded_paths`."""
    paths = sorted(
        path
        for path in directory.iterdir()
        if path.is_file()
        and not path.name.lower().startswith((".", "~$", "readme"))
        and not _IGNORED_SUFFIX.fullmatch(path.suffix.lower())
        and not (excluded_paths and path.resolve() in excluded_paths)
        and not _is_prediction_file(path)
    )
    if not 0 < len(paths) <= MAX_FILES:
        raise InputError(
            f"{directory} contains {len(paths):,} profiles. Provide a directory with 1 to {MAX_FILES:,} "
            "profiles, or a table."
        )
    return paths


def _is_prediction_file(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv"):
        return False
    with suppress(OSError), path.open("rb") as file:  # The reader reports unreadable files.
        return bool(_PREDICTION_HEADER.search(file.read(40)))
    return False


class _LatestLineages:
    """Each column's lineage in the last profile that has one. Only those lineages are accessed."""

    def __init__(self) -> None:
        self._entries = np.zeros(0, dtype=[("lineages", object), ("index", int)])

    def update(self, columns: np.ndarray, lineages: Sequence[str] | None) -> None:
        if lineages and columns.size:
            if columns.max() >= self._entries.size:
                self._entries = np.append(self._entries, np.zeros(columns.max() + 1, self._entries.dtype))
            self._entries["lineages"][columns] = np.fromiter([lineages], object)
            self._entries["index"][columns] = np.arange(columns.size)

    def to_list(self, column_count: int) -> list[str]:
        texts = [
            lineages[index] if lineages else "" for lineages, index in self._entries[:column_count].tolist()
        ]
        return texts + [""] * (column_count - len(texts))


def read_directory(directory: Path, paths: list[Path], hints: Hints) -> ParsedTable:
    """Merge the profiles at `paths`. A taxon absent from a profile has abundance 0 in that sample."""
    if (plates := _list_plates(paths, hints)) is not None:
        return read_plates(plates, hints, str(directory))
    column_by_feature = defaultdict[str, int](count().__next__)
    lineages = _LatestLineages()
    example_by_format: dict[str, str] = {}
    notes: dict[str, None] = {}
    data, indices, units = [], [], set()
    # The metadata describes the directory's samples, so it is no evidence of one file's layout.
    file_hints = Hints(hints.options, known_taxa=hints.known_taxa)
    for path in paths:
        profile = _read_sample(path, file_hints)
        example_by_format.setdefault(profile.format, path.name)
        units.add(profile.unit)
        notes |= dict.fromkeys(note for note in profile.notes if len(notes) < _MAX_NOTES)
        features = profile.features if profile.values.any() else ()
        columns = np.fromiter(map(column_by_feature.__getitem__, features), int, len(features))
        lineages.update(columns, profile.lineages)
        nonzero = np.flatnonzero(profile.values[0])
        data.append(profile.values[0, nonzero])
        indices.append(columns[nonzero])
    if len(example_by_format) > 1:
        examples = format_names(f"{name} ({format})" for format, name in example_by_format.items())
        raise InputError(f"{directory} mixes file formats: {examples}. Keep one format in the directory.")
    indptr = np.cumsum([0, *map(len, data)])
    values = sparse.csr_array(
        (np.concatenate(data), np.concatenate(indices), indptr), (len(paths), len(column_by_feature))
    )
    unit = units.pop() if len(units) == 1 else None
    sample_ids, names = _build_sample_ids(paths, hints), list(column_by_feature)
    table = build_table(values, sample_ids, names, str(directory), lineages.to_list(len(names)), unit)
    return ParsedTable(table, f"directory ({profile.format})", notes=tuple(notes))


def _list_plates(paths: list[Path], hints: Hints) -> dict[str, Grid] | None:
    """Return the qPCR results in all of `paths`, or None if the first file has none."""
    try:
        plates = list_plate_grids(paths[0], hints)
    except InputError:  # A profiler's report need not be a table with a header.
        return None
    for path in paths[1:] if plates else ():
        grids = list_plate_grids(path, hints)
        if not grids or grids.keys() & plates.keys():
            raise InputError(
                f"{path} is not a qPCR export with its own name, as {paths[0].name} is. Move it out of the "
                "directory."
            )
        plates |= grids
    return plates or None


def _read_sample(path: Path, hints: Hints) -> Profile:
    profile = read_profile(path, hints) or Profile.from_parsed_table(read_abundances(path, hints))
    if len(profile.sample_ids) > 1:
        raise InputError(
            f"{path} contains {len(profile.sample_ids):,} samples, but each file in a directory must "
            "contain one. Pass that file as the table, or move it out of the directory."
        )
    return profile


def _build_sample_ids(paths: list[Path], hints: Hints) -> list[str]:
    """Name samples after their files, less a pipeline's suffix unless the metadata has the whole names."""
    stems = list(map(get_sample_id, paths))
    candidates = [[strip_profiler_suffix(stem, size) for stem in stems] for size in DATABASE_WORD_COUNTS]
    if candidates[0] == stems:
        return stems
    if len(set(candidates[0])) < len(stems):
        name, file_count = Counter(candidates[0]).most_common(1)[0]
        examples = format_names(
            path.name for path, other in zip(paths, candidates[0], strict=True) if other == name
        )
        raise InputError(
            f"{paths[0].parent} has {file_count} profiles of sample {name!r}: {examples}. Keep one per "
            "sample."
        )
    metadata_ids = set(hints.metadata.to_numpy().ravel().tolist())
    unique_candidates = [names for names in (*candidates, stems) if len(set(names)) == len(names)]
    return max(unique_candidates, key=lambda names: len(metadata_ids.intersection(names)))
