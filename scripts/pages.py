"""Read and write the manual's generated tables, delimited by `<!-- table NAME -->` and `<!-- end -->`."""

import re
from pathlib import Path

import pandas as pd

from bvkit.core.files import write_atomically

DOCS = Path(__file__).resolve().parents[1] / "docs"


def format_markdown_table(table: pd.DataFrame) -> str:
    """Format `table` as Markdown, without its index."""
    header = [str(column).replace("_", " ") for column in table]
    rows = [header, ["---"] * len(header), *table.to_numpy()]
    return "\n".join("| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |" for row in rows)


def read_table(page: str | Path, name: str) -> pd.DataFrame:
    """Parse the generated table `name` of `page` (relative to `DOCS`) into a DataFrame of strings."""
    _, block, _ = _split_at_block((DOCS / page).read_text(encoding="utf-8"), name)
    header, _, *rows = (
        [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in block.strip().splitlines()
    )
    return pd.DataFrame(rows, columns=header)


def replace_blocks(page: str | Path, texts: dict[str, str]) -> None:
    """Replace the generated blocks of `page` (relative to `DOCS`) whose names are keys of `texts`."""
    path = DOCS / page
    content = path.read_text(encoding="utf-8")
    for name, text in texts.items():
        prefix, _, suffix = _split_at_block(content, name)
        content = f"{prefix}\n{text}\n\n{suffix}"
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.encode())


def _split_at_block(content: str, name: str) -> tuple[str, str, str]:
    """Return the text before, inside and after block `name`. The markers belong to the outer parts."""
    start_marker = f"<!-- table {name} -->\n"
    start = content.index(start_marker) + len(start_marker)
    end = content.index("<!-- end -->", start)
    return content[:start], content[start:end], content[end:]
