"""Emu's abundance files, and the table of its combine-outputs command."""

from dataclasses import replace
from itertools import compress

import numpy as np

from bvkit.cohort.cells import to_alphanumeric
from bvkit.cohort.table import Unit
from bvkit.core.errors import InputError
from bvkit.io.formats.profile import Profile, index_header, list_other_fields, parse_columns
from bvkit.io.grid import ArrayGrid, Grid
from bvkit.io.layout.headers import SUMMARY_HEADER, are_taxon_names
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.wide import read_wide_table
from bvkit.io.parsed_table import ParsedTable
from bvkit.io.taxonomy import extract_lineages

_RANKS = ("species", "genus", "family", "order", "class", "phylum", "superkingdom")
_TAXON_KEYS = {*_RANKS, "taxid", "lineage", "clade", "subspecies", "speciessubgroup", "speciesgroup"}
_VALUE_KEYS = ("estimatedcounts", "abundance")
_UNASSIGNED_IDS = ("", "unassigned", "unmapped", "mapped_unclassified", "mapped_filtered")


def sniff_profile(grid: Grid) -> bool:
    """Accept a grid with Emu's abundance and taxon columns, unless it can be a long table."""
    header = index_header(grid)
    if "abundance" not in header:
        return False
    is_exact = header.keys() <= {*_TAXON_KEYS, *_VALUE_KEYS}
    if "taxid" not in header:  # The output of collapse-taxonomy.
        return is_exact and "superkingdom" in header
    (taxids,) = grid.get_text_columns([header["taxid"]])
    has_taxa = "superkingdom" in header or (is_exact and not header.keys().isdisjoint({*_RANKS, "lineage"}))
    return has_taxa and len(set(taxids)) == len(taxids) and not any("sample" in key for key in header)


def read_profile(grid: Grid, hints: Hints) -> Profile:
    """Read the estimated read counts if the file has them, and otherwise the relative abundances."""
    header = index_header(grid)
    key = next(key for key in _VALUE_KEYS if key in header)
    _validate_species_header(grid)
    values = parse_columns(grid, [header[key]], is_count=False)
    unit: Unit | None = (
        "counts" if key != "abundance" else "proportion" if values.max(initial=0) <= 1.01 else None
    )
    features, lineages, is_assigned = _read_taxa(grid)
    format = "Emu profile with counts" if unit == "counts" else "Emu profile"
    other_fields = list_other_fields(grid, [header[key]])
    profile = Profile(format, [hints.default_sample_id], features, values, lineages, (), other_fields, unit)
    return profile.select_features(is_assigned)


def _validate_species_header(grid: Grid) -> None:
    """Raise InputError if the species column is renamed, since the profile would be read as genera."""
    header = index_header(grid)
    unknown_columns = [index for key, index in header.items() if key not in (*_TAXON_KEYS, *_VALUE_KEYS)]
    for index in unknown_columns if header.keys().isdisjoint({"species", "lineage"}) else ():
        if are_taxon_names(grid.get_text_columns([index])[0]):
            raise InputError(
                f"{grid.source} is an Emu profile with taxa in the unknown column {grid.header[index]!r}. "
                "Restore the original headers, such as 'species'."
            )


def _count_taxon_columns(grid: Grid) -> int:
    """Count the leading columns if they are consecutive ranks from the lowest to superkingdom; else 0."""
    header = index_header(grid)
    count, start = header.get("superkingdom", -1) + 1, int(header.get("taxid") == 0)
    is_ordered = all(
        header.get(rank) == count - offset for offset, rank in enumerate(_RANKS[::-1][: count - start], 1)
    )
    return count if is_ordered and 2 <= count - start <= len(_RANKS) else 0


def sniff_combined(grid: Grid) -> bool:
    """Accept a grid that starts with Emu's rank columns, and has no column of sample IDs."""
    count = _count_taxon_columns(grid)
    return 0 < count < len(grid.header) and index_header(grid).keys().isdisjoint(
        {"sample", "sampleid", "abundance"}
    )


def read_combined(grid: Grid, hints: Hints) -> ParsedTable:
    """Read a combined table, in which an empty cell means that the sample lacks the taxon."""
    count = _count_taxon_columns(grid)
    features, lineages, is_assigned = _read_taxa(grid)
    rows = np.flatnonzero(is_assigned)
    columns = [features, lineages, *grid.get_columns(range(count, len(grid.header)))]
    subgrid = ArrayGrid(
        grid.source,
        ["feature", "lineage", *grid.header[count:]],
        [np.array(cells, dtype=object)[rows] for cells in columns],
        lambda row: grid.locate_row(int(rows[row])),
    )
    options = replace(hints.options, taxa_in="rows", blank_is_zero=True)
    hints = replace(hints, options=options, known_taxa=frozenset(compress(features, is_assigned)))
    return read_wide_table(subgrid, hints, "Emu combined table")


def _read_taxa(grid: Grid) -> tuple[list[str], list[str], list[bool]]:
    """Return each row's lowest name, its lineage, and whether it is a taxon."""
    header = {key: index for key, index in index_header(grid).items() if key in _TAXON_KEYS}
    texts = dict(zip(header, grid.get_text_columns(list(header.values())), strict=True))
    lineages = extract_lineages(texts) or [""] * grid.row_count
    name_columns = [
        *(texts[rank] for rank in _RANKS if rank in texts),
        lineages,
        texts.get("taxid", lineages),
    ]
    features = [next(filter(None, names), "") for names in zip(*name_columns, strict=True)]
    is_assigned = [
        name not in _UNASSIGNED_IDS and not SUMMARY_HEADER.fullmatch(to_alphanumeric(name))
        for name in features
    ]
    return features, lineages, is_assigned
