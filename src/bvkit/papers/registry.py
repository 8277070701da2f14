"""The registry of reproducible papers."""

from collections.abc import Callable

from bvkit.core.errors import InputError, suggest_choice
from bvkit.core.settings.base import RunSettings
from bvkit.execution.tasks import Runner
from bvkit.papers import beck2015, celeste2026, perez2020
from bvkit.papers.reproduction import Reproduction

type ReproduceFunction = Callable[[RunSettings, Runner], Reproduction]

PAPERS: dict[str, ReproduceFunction] = {
    "beck2015": beck2015.reproduce,
    "perez2020": perez2020.reproduce,
    "celeste2026": celeste2026.reproduce,
}


def get_reproduce_function(paper: str) -> ReproduceFunction:
    """Return the `reproduce` function registered as `paper`; raise `InputError` for an unknown name."""
    if paper not in PAPERS:
        raise InputError(f"Unknown paper {paper!r}. {suggest_choice(paper, PAPERS)}")
    return PAPERS[paper]
