"""MetaPhlAn profiles and merged tables."""

from dataclasses import replace

import numpy as np

from bvkit.cohort.cells import to_alphanumeric
from bvkit.io.formats.profile import Profile, index_header, list_other_fields, parse_columns
from bvkit.io.grid import Grid
from bvkit.io.layout.headers import is_summary_name
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.nested_ranks import collapse_nested_ranks, format_nesting_note
from bvkit.io.layout.wide import read_wide_table
from bvkit.io.parsed_table import ParsedTable, build_table, validate_names
from bvkit.taxonomy.lineage_parser import METAPHLAN_UNCLASSIFIED


def sniff_merged(grid: Grid) -> bool:
    """Accept a grid whose first column is clade_name."""
    return to_alphanumeric(grid.header[0]) == "cladename"


def read_merged(grid: Grid, hints: Hints) -> ParsedTable:
    """Read the output of merge_metaphlan_tables.py."""
    return read_wide_table(grid, hints.with_orientation("rows"), "MetaPhlAn merged table")


def sniff_profile(grid: Grid) -> bool:
    """Accept a grid with the columns clade_name and relative_abundance, and no column of samples."""
    keys = index_header(grid).keys()
    return keys >= {"cladename", "relativeabundance"} and not any("sample" in key for key in keys)


def read_profile(grid: Grid, hints: Hints) -> Profile:
    """Read the species of one sample, as percentages of its classified reads."""
    columns = [index_header(grid)[key] for key in ("cladename", "relativeabundance")]
    (features, _), values = grid.get_text_columns(columns), parse_columns(grid, columns[1:], is_count=False)
    validate_names(features, "feature name", grid.source)
    profile = Profile(
        "MetaPhlAn profile",
        [hints.default_sample_id],
        features,
        values,
        non_taxon_fields=list_other_fields(grid, columns),
        unit="percent",
    )
    is_unclassified = np.array([name in METAPHLAN_UNCLASSIFIED for name in features], dtype=bool)
    if is_unclassified.all():
        return replace(profile, values=0 * values)
    prefixes = np.array([name.rpartition("|")[2] for name in features], dtype="U3")
    is_species = prefixes == "s__"
    species_sum, phylum_sum = values[0, is_species].sum(), values[0, prefixes == "p__"].sum()
    if 0 < 0.95 * phylum_sum <= species_sum:  # A complete profile, which needs no search for nested ranks.
        values = values * (1 + values[0, is_unclassified].sum() / species_sum)
        profile = replace(profile, values=values, notes=(format_nesting_note("The species are read"),))
        return profile.select_features(is_species.tolist())
    profile = profile.select_features([not is_summary_name(name) for name in features])
    table = build_table(profile.values, profile.sample_ids, profile.features, grid.source)
    table, notes = collapse_nested_ranks(table)
    return replace(profile, features=table.features, values=table.values.toarray(), notes=tuple(notes))
