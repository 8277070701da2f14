"""Render the report as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

from bvkit.core.errors import format_as_flags
from bvkit.core.files import format_csv
from bvkit.core.version import __version__
from bvkit.report import boundary_colors
from bvkit.report.blocks import Plot, Section
from bvkit.report.display_table import build_display_table
from bvkit.report.embedding import embed_images, embed_tables
from bvkit.report.formatting import format_count
from bvkit.report.images import Image, render_plot
from bvkit.report.outline import build_outline

if TYPE_CHECKING:
    import jinja2


def collect_plots(sections: Sequence[Section]) -> dict[str, Plot]:
    """Return all plots in `sections`, keyed by name."""
    return {block.name: block for section in sections for block in section.blocks if isinstance(block, Plot)}


def render_page(
    title: str,
    sections: Sequence[Section],
    *,
    simulated: bool = False,
    images: Mapping[str, Image] | None = None,
    csv_texts: Mapping[str, str] | None = None,
) -> str:
    """Return the HTML of the report. Pass `images` and `csv_texts` to reuse already rendered ones."""
    if images is None:
        images = {name: render_plot(plot, png=False) for name, plot in collect_plots(sections).items()}
    if csv_texts is None:
        csv_texts = {
            name: format_csv(table) for section in sections for name, table in section.tables.items()
        }
    template = _create_template_environment().get_template("page.html")
    return template.render(
        title=title,
        outline=build_outline(sections),
        simulated=simulated,
        images=embed_images(images),
        embedded_tables=embed_tables(csv_texts),
        version=__version__,
    )


@cache
def _create_template_environment() -> jinja2.Environment:
    import jinja2  # Slow to import, and not needed without a page.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bvkit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["as_flags"] = format_as_flags
    environment.filters["display_table"] = build_display_table
    environment.filters["format_count"] = format_count
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.globals["widget"] = lambda block: environment.get_template(block.template).render(
        block.context
    )
    environment.globals["boundary_colors"] = boundary_colors
    return environment
