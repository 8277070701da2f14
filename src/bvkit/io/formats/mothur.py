"""mothur shared files, which may contain one table per distance label."""

from dataclasses import replace

from bvkit.cohort.cells import normalize_value
from bvkit.core.errors import InputError, format_names
from bvkit.io.layout.hints import Hints
from bvkit.io.layout.wide import read_wide_table
from bvkit.io.lines import Lines
from bvkit.io.parsed_table import ParsedTable, validate_shape
from bvkit.io.records import Records
from bvkit.io.text_grid import TextGrid

_DEFAULT_LABEL = "0.03"


def _find_header(records: Records) -> int | None:
    for index, line in enumerate(records.leading_lines):
        if "label" not in (start := line[:100].lower()):
            continue
        cells = [cell.strip() for cell in start.split(records.separator, 3)]
        if len(cells) > 3 and cells[:2] == ["label", "group"] and cells[2].startswith("num"):
            return index
    return None


def sniff_shared(records: Records) -> bool:
    """Accept text with a header that starts with label, Group, numOtus."""
    return _find_header(records) is not None


def read_shared(records: Records, hints: Hints) -> ParsedTable:
    """Read the table of one distance label: the `level` option, else the only label, else 0.03."""
    start, separator, source = _find_header(records), records.separator, records.source
    records = replace(records, lines=records.lines[start:], line_numbers=records.line_numbers[start:])
    rows = [line.split(separator, 3) for line in records.lines]
    validate_shape(len(rows) - 1, 1, source)
    labels = list(dict.fromkeys(row[0] for row in rows[1:]))
    label = hints.options.level or (labels[0] if len(labels) == 1 else _DEFAULT_LABEL)
    selected = [
        index for index in range(1, len(rows)) if normalize_value(rows[index][0]) == normalize_value(label)
    ]
    if not selected:
        raise InputError(f"{source} has the labels {format_names(labels, 15)}. Select one with `level`.")
    first_row = rows[selected[0]]
    for index in selected:
        if len(rows[index]) < 4 or rows[index][2:3] != first_row[2:3]:
            raise InputError(
                f"Line {records.line_numbers[index]} of {source} is truncated. Export the file again."
            )
    # The header lists the OTUs of the label with the largest OTU count.
    otus = records.get_cells(0)[3:]
    if len(labels) > 1:
        otus = otus[: first_row[3].rstrip(separator).count(separator) + 1]
    lines = [separator.join(["sample_id", *otus])]
    lines += [rows[index][1] + separator + rows[index][3] for index in selected]
    line_numbers = [records.line_numbers[index] for index in (0, *selected)]
    grid = TextGrid(replace(records, lines=Lines.from_strings(lines), line_numbers=line_numbers))
    parsed = read_wide_table(grid, hints.with_orientation("columns"), "mothur shared file")
    notes = parsed.notes
    if len(labels) > 1:
        notes += (f"Label {label} is read, of {len(labels)} labels; `level` selects another.",)
    return replace(parsed, non_taxon_fields=("label", "numOtus"), notes=notes)
