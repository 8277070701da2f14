"""Extract the results table from an instrument's text export, which has a preamble and other sections."""

import re
from dataclasses import replace

from bvkit.io.files import InputFile, decode_text
from bvkit.io.plates.columns import is_results_header

_PREAMBLE = re.compile(
    rb"\n\W*(Block Type|Instrument Type|File Name|Document Name|Experiment\b|Results\]|Sample Setup\])"
)
_SNIFFED_BYTES = 4096
_SECTION_TITLE = re.compile(r'"?\[[A-Za-z ]+\]["\s,;]*')
_WELL_WORD = re.compile(r"well|pos", re.IGNORECASE)


def sniff_export(file: InputFile) -> bool:
    """Accept text that starts with the run information of a qPCR instrument."""
    start = file.data[:_SNIFFED_BYTES].replace(b"\0", b"")  # The markers are ASCII, also in UTF-16.
    return file.container_format is None and bool(_PREAMBLE.search(b"\n" + start))


def extract_results(file: InputFile) -> InputFile:
    """Blank every line outside the results table, so that line numbers stay valid."""
    lines = re.split(r"\r*\n|\r", decode_text(file.data))
    file = replace(file, container_format="qPCR export")
    for start, line in enumerate(lines):
        if _WELL_WORD.search(line) and is_results_header(re.split(r"[\t,;]", line)):
            ends = (index for index in range(start, len(lines)) if _SECTION_TITLE.fullmatch(lines[index]))
            text = "\n" * start + "\n".join(lines[start : next(ends, None)])
            return replace(file, data=text.encode("utf-8-sig"))
    return file
