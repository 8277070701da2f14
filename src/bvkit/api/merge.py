"""The public function `merge`, which writes cohorts as one table that every command reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bvkit.cohort.arguments import require_cohort
from bvkit.cohort.cells import to_alphanumeric
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.labels import MERGED_LABEL, format_labels, format_merged_header
from bvkit.cohort.merge import MergeResult as Merged
from bvkit.cohort.merge import merge_cohorts
from bvkit.core.errors import InputError
from bvkit.core.files import expand_path
from bvkit.io.table_selection import read_text_table
from bvkit.storage.outputs import (
    TABLE_SUFFIXES,
    create_csv_writer,
    is_directory_path,
    resolve_output_file,
    resolve_output_path,
    write_files,
)
from bvkit.taxonomy.taxon import parse_taxon

_STANDARD_COLUMNS = ("sample_id", "study", "subject", "population", MERGED_LABEL, "total_reads")
_MAX_COARSENED_FRACTION = 0.1
"""A finding names each cohort in which more than this relative abundance loses its genus."""


@dataclass(frozen=True, eq=False, repr=False)
class MergeResult(Merged):
    """A merged cohort and its feature mapping, with the findings and the paths that were written."""

    findings: tuple[str, ...]
    paths: tuple[Path, ...]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """`merged`, with one row per sample, and `mapping`, with one row per feature."""
        return {"merged": _build_merged_table(self.cohort), "mapping": self.mapping}

    def __repr__(self) -> str:
        return "\n".join(self.findings)


def merge(
    cohorts: Sequence[Cohort],
    output: str | Path | None = None,
    *,
    mapping: str | Path | pd.DataFrame | None = None,
    overwrite: bool = False,
) -> MergeResult:
    """Combine cohorts at their lowest shared taxonomic level. Each sample keeps its total and its study.

    Parameters
    ----------
    cohorts
        Two or more cohorts.
    output
        A `.csv` or `.tsv` file, beside which the mapping is written as `NAME.mapping.csv`; or a directory,
        which gets `merged.csv` and its mapping. By default nothing is written.
    mapping
        The mapping of an earlier merge, with its column `merged` edited.
    overwrite
        Replace existing output files. An input is never replaced.

    Returns
    -------
    MergeResult
        The merged `cohort` and the `mapping` of each feature.

    Raises
    ------
    InputError
        If the cohorts cannot be combined, or an output file exists.

    Examples
    --------
    >>> import bvkit
    >>> merged = bvkit.merge([bvkit.simulate(30, 10), bvkit.simulate(20, 12, seed=1)])
    >>> len(merged.tables["merged"])
    50
    """
    if isinstance(cohorts, Cohort):
        raise InputError("bvkit.merge takes a list of cohorts, as in merge([first, second]).")
    for cohort in cohorts:
        require_cohort(cohort, "merge")
    source = expand_path(mapping) if isinstance(mapping, str | Path) else None
    paths = [] if output is None else _resolve_paths(output)
    if source and paths and source.resolve() == paths[1].resolve():
        paths.pop()  # The edited mapping is already at its output path.
    inputs = [*(path for cohort in cohorts for path in cohort.checksums), *([str(source)] if source else [])]
    paths = [resolve_output_file(path, inputs, TABLE_SUFFIXES) for path in paths]
    merged = merge_cohorts(cohorts, read_text_table(source, None, "`mapping`") if source else mapping)
    result = MergeResult(merged.cohort, merged.mapping, _build_findings(merged), tuple(paths))
    if paths:
        tables = zip(paths, result.tables.values(), strict=False)
        write_files({path: create_csv_writer(table, path) for path, table in tables}, overwrite)
    return result


def _resolve_paths(output: str | Path) -> list[Path]:
    table = resolve_output_path(output)
    if is_directory_path(output) or not table.suffix:
        table /= "merged.csv"
    return [table, table.with_suffix(".mapping.csv")]


def _build_merged_table(cohort: Cohort) -> pd.DataFrame:
    """Return the standard columns, which readers detect by default, then other metadata, then taxa."""
    table = cohort.table
    labels = None if cohort.labels is None else format_labels(cohort.labels)
    reads = None if np.isnan(table.depth).all() else table.depth
    fields = (table.sample_ids, cohort.study, cohort.subject, cohort.population, labels, reads)
    headers = [
        format_merged_header(cohort.outcome) if name == MERGED_LABEL else name for name in _STANDARD_COLUMNS
    ]
    standard = {name: values for name, values in zip(headers, fields, strict=True) if values is not None}
    reserved_names = set(map(to_alphanumeric, (*headers, MERGED_LABEL, *table.features)))
    duplicates = [name for name in standard if np.array_equal(cohort.metadata.get(name, ()), standard[name])]
    metadata = cohort.metadata.drop(columns=duplicates).rename(
        columns=lambda name: f"original {name}" if to_alphanumeric(name) in reserved_names else name
    )
    taxa = pd.DataFrame(table.values.toarray(), columns=list(table.features))
    return pd.concat([pd.DataFrame(standard), metadata.reset_index(drop=True), taxa], axis=1)


def _build_findings(merged: Merged) -> tuple[str, ...]:
    cohort, mapping = merged.cohort, merged.mapping
    names = list(dict.fromkeys(mapping["cohort"]))
    merge_notes = [note for note in cohort.notes if not note.startswith(tuple(f"{name}: " for name in names))]
    findings = [f"{len(cohort.table.sample_ids):,} samples. Each keeps its total.", *merge_notes]
    is_coarsened = [
        not parse_taxon(target).genus and bool(parse_taxon(name).genus)
        for name, target in zip(mapping["name"].tolist(), mapping["merged"].tolist(), strict=True)
    ]
    coarsened = mapping["mean_share"].where(is_coarsened, 0).groupby(mapping["cohort"]).sum()
    findings += [
        f"{fraction:.0%} of {name} was summed above genus level to match the other cohorts: see the mapping."
        for name, fraction in coarsened.items()
        if fraction > _MAX_COARSENED_FRACTION
    ]
    return tuple(findings)
