"""Extract lineages from a lineage column or from rank columns, and join them to features."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bvkit.cohort.cells import is_missing, to_alphanumeric
from bvkit.core.errors import InputError, format_names
from bvkit.io.id_matching import match_ids
from bvkit.io.layout.headers import LINEAGE_HEADER, RANK_PREFIXES
from bvkit.io.parsed_table import ParsedTable
from bvkit.taxonomy.taxon import is_taxon_name

_RANK_PREFIX = re.compile(r"(?:[a-z]|D_\d+)__")
_NUMBERED_RANK_HEADER = re.compile(r"(?:rank|ta|taxonomy|level|l|v)([0-9])")
_EXACT_SPECIES_HEADERS = ("speciesexact", "species1")
"""The column of DADA2's addSpecies, as nf-core/ampliseq and R name it beside another species column."""
_ID_PREFIX_HEADER = re.compile(r"(z?otu|asv)(?:id|no|number)?")
_SNIFFED_ROWS = 50


def extract_lineages(columns: Mapping[str, Sequence[str]]) -> list[str] | None:
    """Return one lineage per row, or None if `columns` contains no taxonomy."""
    by_key = {to_alphanumeric(name): cells for name, cells in columns.items()}
    for exact_species in filter(None, map(by_key.get, _EXACT_SPECIES_HEADERS)):
        pairs = zip(exact_species, by_key.get("species", exact_species), strict=True)
        by_key["species"] = [assigned if is_missing(exact) else exact for exact, assigned in pairs]
    rank_columns = [(f"{prefix}__", by_key[key]) for key, prefix in RANK_PREFIXES.items() if key in by_key]
    lineage_columns = [
        cells for key, cells in by_key.items() if LINEAGE_HEADER.fullmatch(key.removeprefix("taxonomic"))
    ]
    lineage_columns += filter(_has_rank_separators, by_key.values())
    if lineage_columns and len(rank_columns) < 2:
        deepest_column = max(lineage_columns, key=lambda cells: "".join(cells[:_SNIFFED_ROWS]).count(";"))
        return [_clean_lineage(cell) for cell in deepest_column]
    if not rank_columns:
        rank_columns = [("", by_key[key]) for key in sorted(by_key) if _NUMBERED_RANK_HEADER.fullmatch(key)]
    if not rank_columns:
        return None
    fields = []
    for prefix, cells in rank_columns:
        prefixed = {
            cell: "" if is_missing(cell) else cell if _RANK_PREFIX.match(cell) else prefix + cell
            for cell in set(cells)
        }
        fields.append(map(prefixed.__getitem__, cells))
    return [";".join(filter(None, row)) for row in zip(*fields, strict=True)]


def _has_rank_separators(cells: Sequence[str]) -> bool:
    """Whether most leading `cells` contain a semicolon, other than that of USEARCH's size annotation."""
    leading_cells = cells[:_SNIFFED_ROWS]
    return 2 * sum(";" in cell.partition(";size=")[0] for cell in leading_cells) > len(leading_cells)


def _clean_lineage(text: str) -> str:
    """Remove quotes and outer separators; return "" for a missing value."""
    text = text.replace('"', "").strip("; ")
    return "" if len(text) < 20 and is_missing(text) else text


def is_taxon_column(cells: Sequence[str]) -> bool:
    """Return whether most of the leading non-missing `cells` are taxon names or lineages."""
    names = [cell for cell in cells[:_SNIFFED_ROWS] if not is_missing(cell)]
    return 2 * sum(map(is_taxon_name, names)) > len(names)


def get_feature_ids(frame: pd.DataFrame) -> list[str]:
    """Return the first column of a taxonomy table."""
    return [] if frame.empty else frame.iloc[:, 0].tolist()


def join_taxonomy(parsed: ParsedTable, frame: pd.DataFrame, source: str, taxonomy_source: str) -> ParsedTable:
    """Assign lineages from the text table `frame`. Unmatched features keep their embedded lineage."""
    columns = {str(name): cells.tolist() for name, cells in frame.items()}
    lineages = extract_lineages(columns) or _find_name_column(columns)
    if not lineages:
        raise InputError(
            f"{taxonomy_source} has no lineages among its columns {format_names(frame.columns)}. Name the "
            "lineage column Taxon or Taxonomy, or provide one column per rank, such as Family, Genus and "
            "Species."
        )
    features = parsed.table.features
    feature_set = set(features)
    taxonomy_ids = _select_id_column(columns, features)
    lineage_by_id = dict(zip(taxonomy_ids, lineages, strict=True))
    if conflicting_ids := [
        name
        for name, lineage in zip(taxonomy_ids, lineages, strict=True)
        if name in feature_set and lineage_by_id[name] != lineage
    ]:
        raise InputError(
            f"{taxonomy_source} assigns more than one lineage to {format_names(conflicting_ids)}. Keep one "
            "row per feature."
        )
    rows, lineages = match_ids(features, list(lineage_by_id)), list(lineage_by_id.values())
    if (rows < 0).all():
        raise InputError(
            f"{source} and {taxonomy_source} have no feature IDs in common: the first has "
            f"{format_names(features, 3)} and the second {format_names(taxonomy_ids, 3)}. Check that the "
            "files belong together."
        )
    embedded = parsed.table.lineages or ("",) * len(features)
    joined = tuple(lineages[row] if row >= 0 else embedded[index] for index, row in enumerate(rows))
    notes = parsed.notes
    if unmatched := [features[index] for index in np.flatnonzero(rows < 0)]:
        notes += (f"Features missing from the taxonomy: {len(unmatched):,} ({format_names(unmatched)}).",)
    return replace(parsed, table=replace(parsed.table, lineages=joined), notes=notes)


def _find_name_column(columns: Mapping[str, list[str]]) -> list[str] | None:
    """Return the only column of taxon names after the IDs, whatever its header."""
    candidates = list(filter(is_taxon_column, list(columns.values())[1:]))
    return list(map(_clean_lineage, candidates[0])) if len(candidates) == 1 else None


def _select_id_column(columns: Mapping[str, list[str]], features: Sequence[str]) -> list[str]:
    """Return the column with most of `features`, else the first. Under the header OTU, 7 may denote otu7."""
    feature_set = set(features)
    for cells in columns.values():
        if 2 * len(feature_set.intersection(cells)) > len(feature_set):
            return cells
    header, ids = next(iter(columns.items()))
    if prefix := _ID_PREFIX_HEADER.fullmatch(to_alphanumeric(header)):
        matches = (re.fullmatch(rf"(?i){prefix[1]}[\W_]?0*([0-9]+)", name) for name in features)
        feature_by_number = {match[1]: match[0] for match in matches if match}
        # A partial match could be the result of numbering from 0 in one file and from 1 in the other.
        if len(feature_by_number) == len(features) and feature_by_number.keys() <= set(ids):
            return [feature_by_number.get(name, name) for name in ids]
    return ids
