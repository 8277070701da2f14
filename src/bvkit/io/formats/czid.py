"""The sample taxon report of CZ ID, which lists genera and their species."""

import re
from dataclasses import replace

import numpy as np

from bvkit.core.errors import InputError
from bvkit.io.formats.clade_tree import CladeTree
from bvkit.io.formats.clades import read_clades
from bvkit.io.formats.profile import Profile, index_header, list_other_fields, parse_columns
from bvkit.io.grid import Grid
from bvkit.io.layout.hints import Hints
from bvkit.io.parsed_table import validate_names

_KEYS = ("taxid", "taxlevel", "genustaxid", "name", "category", "ntcount")
_UNRESOLVED_FAMILY = re.compile(r"non-genus-specific reads in family (\S+)", re.IGNORECASE)


def sniff_report(grid: Grid) -> bool:
    """Accept a grid with the taxon columns of a report and its NT read counts, and no column of samples."""
    keys = index_header(grid).keys()
    return keys >= set(_KEYS) and not any("sample" in key for key in keys)


def read_report(grid: Grid, hints: Hints) -> Profile:
    """Read the counts against the nucleotide database (NT). Negative IDs denote unresolved reads."""
    columns = [index_header(grid)[key] for key in _KEYS]
    taxids, levels, genus_ids, names, categories = grid.get_text_columns(columns[:-1])
    levels, genus_ids = ([cell.removesuffix(".0") for cell in cells] for cells in (levels, genus_ids))
    validate_names(
        [f"{taxid} at tax_level {level}" for taxid, level in zip(taxids, levels, strict=True)],
        "tax_id",
        grid.source,
    )
    if not all(names):
        raise InputError(
            f"In {grid.source}, {grid.locate_row(names.index(''))} has an empty name. Fill it in."
        )
    (counts,) = parse_columns(grid, columns[-1:], is_count=True, blank_is_zero=True)
    # A report that is filtered or sorted may lack a genus row, or have it below the species.
    genus_rows = {genus_ids[row]: row for row, level in enumerate(levels) if level == "2"}
    clades: list[tuple[tuple[int, str, str], float]] = []  # (depth, rank code, name) and count.
    for row in sorted(range(grid.row_count), key=lambda row: (genus_ids[row], levels[row] != "2")):
        is_resolved, family = not taxids[row].startswith("-"), _UNRESOLVED_FAMILY.match(names[row])
        if levels[row] == "2" or genus_ids[row] not in genus_rows:
            clades.append(((0, "D", categories[row].capitalize() or "Unassigned"), 0))
        if levels[row] == "2" and (is_resolved or family):
            clades.append(((1, "F", family[1]) if family else (1, "G", names[row]), counts[row]))
        elif levels[row] == "1" and is_resolved:
            clades.append(((2, "S", names[row]), counts[row]))
    fields: list[list] = [[clade[index] for clade, _ in clades] for index in range(3)]
    tree, values = CladeTree.from_rows(*fields), np.array([[count for _, count in clades]], dtype=float)
    profile = read_clades(
        tree, values, [hints.default_sample_id], "CZ ID report", grid.source, hints.options.level
    )
    return replace(profile, non_taxon_fields=list_other_fields(grid, [columns[3], columns[-1]]))
