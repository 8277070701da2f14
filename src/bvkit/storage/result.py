"""The return type of the analyses: tables, figures, models and the report."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pandas.api.types import infer_dtype

from bvkit.core.files import format_csv, write_atomically
from bvkit.execution.tasks import Runner
from bvkit.model.model import Model
from bvkit.report import images
from bvkit.report.blocks import Card, Section
from bvkit.report.figure_mapping import FigureMapping
from bvkit.report.outline import collect_cards
from bvkit.report.page import collect_plots, render_page
from bvkit.storage.run_directory import RunDirectory, open_run_directory

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TEXT_DTYPES = ("string", "categorical", "mixed", "mixed-integer")


@dataclass(frozen=True, eq=False, repr=False)
class Result[Analysis]:
    """The results of one command. Jupyter displays it as its report.

    Examples
    --------
    >>> import bvkit
    >>> result = bvkit.rank(bvkit.simulate(40, 10), rankings="auc", effort="quick", jobs=1)
    >>> "rankings" in result.tables
    True
    """

    title: str
    analysis: Analysis
    """The analysis's own typed result, with the held-out scores from which the tables are computed."""
    sections: list[Section]
    description: dict[str, Any]
    """The settings, versions and checksums that are written to `run.json`."""
    models: dict[str, Model] = field(default_factory=dict)
    """The fitted models, which are saved as `<name>.bvm`."""

    @property
    def findings(self) -> list[str]:
        """The sentences that open each section of the report."""
        return [finding for section in self.sections for finding in section.findings]

    @property
    def cards(self) -> list[Card]:
        """The questions and answers on the report's first screen."""
        return collect_cards(self.sections)

    @property
    def warnings(self) -> list[str]:
        """Conditions that could invalidate the findings."""
        return list(dict.fromkeys(warning for section in self.sections for warning in section.warnings))

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables, by the names of their CSV files."""
        return {name: table for section in self.sections for name, table in section.tables.items()}

    @property
    def figures(self) -> Mapping[str, Figure]:
        """The Matplotlib figures, by the names of their files."""
        return FigureMapping(collect_plots(self.sections))

    def html(self) -> str:
        """Render the report as one self-contained HTML page."""
        return self._render_page()

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the report, tables, figures, models and `run.json`.

        Parameters
        ----------
        folder
            The run directory.
        overwrite
            Replace the results of a different run in that directory.
        """
        with open_run_directory(folder, self.description, overwrite) as directory:
            self.publish(directory)

    def publish(self, directory: RunDirectory, runner: Runner | None = None) -> None:
        """Write all files to a run directory that is already open. `runner` draws the figures."""
        text_columns = {
            name: [i for i, (_, values) in enumerate(table.items()) if infer_dtype(values) in _TEXT_DTYPES]
            for name, table in self.tables.items()
        }
        summary = {"title": self.title, "findings": self.findings, "warnings": self.warnings}
        directory.publish(
            lambda staging: self._write_files(staging, runner or Runner()),
            summary | {"text_columns": text_columns},
        )

    def _write_files(self, directory: Path, runner: Runner) -> None:
        def write_file(name: str, content: bytes) -> None:
            with write_atomically(directory / name) as partial:
                partial.write_bytes(content)

        rendered = images.render_plots(collect_plots(self.sections), runner)
        for name, image in rendered.items():
            write_file(f"figures/{name}.svg", image.svg)
            write_file(f"figures/{name}.png", image.png)
        csv_texts = {name: format_csv(table) for name, table in self.tables.items()}
        for name, text in csv_texts.items():
            write_file(f"tables/{name}.csv", text.encode())
        for section in self.sections:
            for name, text in section.documents.items():
                write_file(name, text.encode())
        for name, model in self.models.items():
            model.save(directory / f"{name}.bvm")
        write_file("report.html", self._render_page(images=rendered, csv_texts=csv_texts).encode())

    def _render_page(self, **prerendered: Any) -> str:
        simulated = any(cohort["simulated"] for cohort in self.description["cohorts"])
        return render_page(self.title, self.sections, simulated=simulated, **prerendered)

    def _repr_html_(self) -> str:
        page = html.escape(self.html())
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 46rem; border: 0"></iframe>'

    def __repr__(self) -> str:
        lines = [self.title, *(f"- {finding}" for finding in self.findings)]
        return "\n".join([*lines, *(f"! {warning}" for warning in self.warnings)])
