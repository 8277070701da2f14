"""The input and output shared by all reproductions: published values and the result type."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from bvkit.cohort.cohort import Cohort
from bvkit.papers.claims import Claim
from bvkit.report.blocks import Section


@dataclass(frozen=True)
class Reproduction:
    """The reproduced figures and tables of a paper, its evaluated claims and the input cohorts."""

    sections: list[Section]
    claims: list[Claim]
    cohorts: list[Cohort]


def load_published_values(paper: str) -> dict[str, Any]:
    """Load the published values, `title` and `citation` from `<paper>.toml`."""
    return tomllib.loads(files(__package__).joinpath(f"{paper}.toml").read_text(encoding="utf-8"))
