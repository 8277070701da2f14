"""Bracken profiles and merged tables."""

from bvkit.io.formats.profile import Profile, index_header, list_other_fields, parse_columns
from bvkit.io.grid import Grid
from bvkit.io.layout.hints import Hints
from bvkit.io.parsed_table import validate_names


def sniff_table(grid: Grid) -> bool:
    """Accept a grid with Bracken's three taxon columns and at least one read count column."""
    keys = index_header(grid).keys()
    return keys >= {"name", "taxonomyid", "taxonomylvl"} and (
        "newestreads" in keys or any(name.endswith("_num") for name in grid.header)
    )


def read_table(grid: Grid, hints: Hints) -> Profile:
    """Read the estimated read counts, which are more precise than the rounded fractions."""
    header = index_header(grid)
    if "newestreads" in header:
        format, columns, sample_ids = "Bracken profile", [header["newestreads"]], [hints.default_sample_id]
    else:
        format = "Bracken merged table"
        columns = [index for index, name in enumerate(grid.header) if name.endswith("_num")]
        sample_ids = [grid.header[index].removesuffix("_num") for index in columns]
    features, taxids, *_ = grid.get_text_columns([header["name"], header["taxonomyid"], *columns])
    validate_names(taxids, "taxonomy_id", grid.source)
    values = parse_columns(grid, columns, is_count=True, blank_is_zero=hints.options.blank_is_zero)
    return Profile(
        format,
        sample_ids,
        features,
        values,
        None,
        (),
        list_other_fields(grid, [header["name"], *columns]),
        "counts",
    )
