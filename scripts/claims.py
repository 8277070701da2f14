"""Write the claim tables of finished `bvkit reproduce` runs into the manual.

python -m scripts.claims RUN_DIRECTORY...
"""

import sys

import bvkit
from scripts.pages import format_markdown_table, replace_blocks


def main(run_directories):
    for run in map(bvkit.open_run, run_directories):
        claims = run.tables["claims"].fillna("")
        spread = claims["spread"].map(lambda text: text and f" ({text})")
        display_table = claims[["claim", "published"]].assign(
            bvkit=claims["ours"] + spread, verdict=claims["verdict"], rule=claims["rule"]
        )
        replace_blocks(
            "papers.md", {run.manifest["command"].split()[-1]: format_markdown_table(display_table)}
        )


if __name__ == "__main__":
    main(sys.argv[1:])
