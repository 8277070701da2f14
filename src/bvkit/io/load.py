"""Load a `Cohort` from a file, a directory, DataFrames or the name of a public cohort."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bvkit.cohort.cells import match_columns
from bvkit.cohort.cohort import Cohort
from bvkit.core.errors import InputError, suggest_choice
from bvkit.core.files import compute_checksum, expand_path
from bvkit.core.settings.input import InputOptions
from bvkit.io.assembly import assemble_cohort
from bvkit.io.datasets import PublicCohort, get_public_cohorts
from bvkit.io.files import build_memory_error
from bvkit.io.formats.directory import list_profile_paths, read_directory
from bvkit.io.formats.frames import convert_frame
from bvkit.io.formats.h5ad import AnnDataLike, convert_anndata
from bvkit.io.layout.hints import Hints
from bvkit.io.metadata_join import JoinedMetadata, join_metadata
from bvkit.io.parsed_table import ParsedTable
from bvkit.io.plates.reader import quantify_table
from bvkit.io.plates.targets import TargetSettings, parse_target_settings
from bvkit.io.registry import read_grid
from bvkit.io.table_selection import read_abundances, read_metadata, read_taxonomy, read_text_table
from bvkit.io.taxonomy import get_feature_ids, join_taxonomy
from bvkit.io.units import apply_unit


@dataclass(frozen=True, eq=False)
class _AnnotationTable:
    """A metadata or taxonomy table, as text."""

    source: str
    frame: pd.DataFrame


def load_cohort(
    source: str | Path, options: InputOptions, *, keep_empty: bool = False, known_taxa: Collection[str] = ()
) -> Cohort:
    """Read a table with its metadata and taxonomy. A file takes precedence over a public cohort's name.

    For prediction, `keep_empty` retains every sample that `where` and `min_depth` select, and
    `known_taxa` lists a model's features, which are read as taxa regardless of their names.
    """
    path, options = expand_path(source), _expand_paths(options)
    if not _is_existing_path(path) or path.is_dir():
        if entry := get_public_cohorts().get(str(source)):
            return _load_public_cohort(entry, options, keep_empty)
        if not _is_existing_path(path):
            choices = [*get_public_cohorts(), *map(str, _list_siblings(path))]
            raise InputError(
                f"{source} is not a file, a directory or a public cohort. "
                f"{suggest_choice(str(source), choices)}"
            )
    annotation_paths = [Path(file) for file in (options.metadata, options.taxonomy, options.targets) if file]
    paths = (
        list_profile_paths(path, {file.resolve() for file in annotation_paths}) if path.is_dir() else [path]
    )

    def read_table(hints: Hints) -> ParsedTable:
        if path.is_dir():
            return read_directory(path, paths, hints)
        return read_abundances(path, hints)

    metadata_path = options.metadata or (path if options.metadata_sheet else None)
    try:
        metadata, taxonomy = _load_metadata(metadata_path, options), _load_taxonomy(options.taxonomy)
        parsed, joined = _read_and_join(str(path), read_table, metadata, taxonomy, options, known_taxa)
        lacks_label = options.label and not match_columns(options.label, list(parsed.metadata.columns))
        if parsed.has_other_tables and lacks_label and metadata is None:
            metadata = _load_metadata(path, options)
            parsed, joined = _read_and_join(str(path), read_table, metadata, taxonomy, options, known_taxa)
    except MemoryError:
        raise build_memory_error(str(path)) from None
    name, metadata_source = path.name or str(path), metadata.source if metadata else str(path)
    cohort = assemble_cohort(name, parsed, joined, options, metadata_source, keep_empty=keep_empty)
    checksums = {str(file): compute_checksum(file) for file in (*paths, *annotation_paths) if file.is_file()}
    return replace(cohort, checksums=checksums)


def load_frames(
    abundances: pd.DataFrame,
    metadata: pd.DataFrame | None,
    taxonomy: pd.DataFrame | None,
    options: InputOptions,
    name: str,
    *,
    keep_empty: bool = False,
    known_taxa: Collection[str] = (),
) -> Cohort:
    """Read DataFrames by the same rules as files."""
    metadata_table, taxonomy_table = (
        None if frame is None else _AnnotationTable(source, convert_frame(frame, source).to_frame())
        for source, frame in (("the metadata frame", metadata), ("the taxonomy frame", taxonomy))
    )
    grid = convert_frame(abundances, "the abundance frame")
    read_table = partial(read_grid, grid, format="DataFrame")
    parsed, joined = _read_and_join(
        grid.source, read_table, metadata_table, taxonomy_table, options, known_taxa
    )
    metadata_source = (metadata_table or grid).source
    return assemble_cohort(name, parsed, joined, options, metadata_source, keep_empty=keep_empty)


def load_anndata(
    data: AnnDataLike, options: InputOptions, *, keep_empty: bool = False, known_taxa: Collection[str] = ()
) -> Cohort:
    """Read an AnnData object, with the metadata and taxonomy files that `options` name."""
    options, source = _expand_paths(options), "the AnnData object"
    metadata, taxonomy = _load_metadata(options.metadata, options), _load_taxonomy(options.taxonomy)
    parsed, joined = _read_and_join(
        source,
        lambda _: convert_anndata(data, source, options.taxa_in),
        metadata,
        taxonomy,
        options,
        known_taxa,
    )
    metadata_source = metadata.source if metadata else source
    return assemble_cohort("AnnData", parsed, joined, options, metadata_source, keep_empty=keep_empty)


def _expand_paths(options: InputOptions) -> InputOptions:
    metadata, taxonomy, targets = (
        expand_path(path) if path else None for path in (options.metadata, options.taxonomy, options.targets)
    )
    return replace(options, metadata=metadata, taxonomy=taxonomy, targets=targets)


def _is_existing_path(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


def _list_siblings(path: Path) -> list[Path]:
    try:
        return sorted(path.parent.iterdir())[:2000]
    except OSError, ValueError:
        return []


def _load_metadata(path: Path | None, options: InputOptions) -> _AnnotationTable | None:
    return None if path is None else _AnnotationTable(str(path), read_metadata(Path(path), options))


def _load_taxonomy(path: Path | None) -> _AnnotationTable | None:
    return None if path is None else _AnnotationTable(str(path), read_taxonomy(Path(path)))


def _load_targets(path: Path | None) -> TargetSettings:
    if path is None:
        return TargetSettings()
    return parse_target_settings(
        read_text_table(expand_path(path), None, "a separate file for `targets`"), path
    )


def _collect_feature_ids(taxonomy: pd.DataFrame) -> list[str]:
    """Return the cells of the first column of `taxonomy`, and of any other column of unique text."""
    id_columns = (cells for _, cells in taxonomy.iloc[:, 1:].items() if cells.is_unique)
    return [
        *get_feature_ids(taxonomy),
        *(cell for cells in id_columns for cell in cells if cell[:1].isalpha()),
    ]


def _read_and_join(
    source: str,
    read_table: Callable[[Hints], ParsedTable],
    metadata: _AnnotationTable | None,
    taxonomy: _AnnotationTable | None,
    options: InputOptions,
    known_taxa: Collection[str] = (),
) -> tuple[ParsedTable, JoinedMetadata | None]:
    """Read the abundance table with `metadata` and `taxonomy` as layout hints, then join both to it."""
    taxon_names = frozenset([*known_taxa, *(_collect_feature_ids(taxonomy.frame) if taxonomy else ())]) - {""}
    targets = _load_targets(options.targets)
    frame = metadata.frame if metadata else pd.DataFrame()
    hints = Hints(options, frame, taxon_names | set(targets.names), targets=targets)
    parsed = read_table(hints)
    if parsed.table.plate_quality is None:
        parsed = quantify_table(
            replace(parsed, table=apply_unit(parsed.table, options.unit, source)), hints, source
        )
    if taxonomy:
        parsed = join_taxonomy(parsed, taxonomy.frame, source, taxonomy.source)
    if metadata is None:
        return parsed, None
    if not parsed.has_sample_ids:
        raise InputError(
            f"{source} has no column of sample IDs to match with {metadata.source}. Add one, or name it with "
            "`id_column`."
        )
    return parsed, join_metadata(
        parsed.table.sample_ids, metadata.frame, source, metadata.source, options.id_column
    )


def _load_public_cohort(entry: PublicCohort, options: InputOptions, keep_empty: bool) -> Cohort:
    """Load `entry` with its default options. Samples absent from its metadata are kept, unlabelled."""
    paths = {role: file.fetch() for role, file in entry.files.items()}
    paths |= {role: Path(path) for role in ("metadata", "taxonomy") if (path := getattr(options, role))}
    if options.metadata is None:
        options = entry.apply_defaults(options)
    metadata, taxonomy = _load_metadata(paths.get("metadata"), options), _load_taxonomy(paths.get("taxonomy"))
    read_table = partial(read_abundances, paths["table"])
    parsed, joined = _read_and_join(entry.name, read_table, metadata, taxonomy, options)
    if joined and options.metadata is None:
        frame = entry.transform_metadata(joined.metadata)
        rows = entry.select_rows(frame)
        parsed = replace(parsed, table=parsed.table.take(rows), metadata=parsed.metadata.iloc[: rows.size])
        joined = JoinedMetadata(frame.iloc[rows], np.ones(rows.size, dtype=bool), (), ())
    note = f"{entry.name} is the public cohort of {entry.credit}."
    parsed = replace(parsed, metadata=entry.transform_metadata(parsed.metadata), notes=(note,))
    cohort = assemble_cohort(entry.name, parsed, joined, options, entry.name, keep_empty=keep_empty)
    study = np.full(len(cohort.metadata), entry.name, dtype=object) if cohort.study is None else cohort.study
    checksums = {str(path): compute_checksum(path) for path in paths.values()}
    return replace(cohort, study=study, checksums=checksums)
