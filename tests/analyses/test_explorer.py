"""The boundary explorer, driven in headless Chromium."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from bvkit.analyses.explain.section import build_sections
from bvkit.cohort.simulate import DYSBIOTIC, simulate
from bvkit.report.abundance_axis import LINEAR, LOG
from bvkit.report.blocks import Widget
from bvkit.report.page import render_page
from tests.analyses.explain_cases import replace_table_fields, run_comparison, run_explanation
from tests.report.browser import launch_browser, open_page

MARKUP_TAXON = "</script><script>document.title='run'</script>"
MARKUP_SAMPLE = "<img src=x onerror=document.title='run'>"
MARKUP_POPULATION = "<b>=cmd()"
ENTER_ABUNDANCES_SCRIPT = """(cases) => cases.map((entries) => {
  ["x", "y"].forEach((name, index) => {
    const input = document.querySelector(`.explorer [name=${name}]`);
    input.value = entries[index];
    input.dispatchEvent(new Event("input"));
  });
  return document.querySelector("[data-part=call]").textContent;
})"""
IS_POSITIVE_FILL_SCRIPT = """(points) => points.map(([x, y]) =>
  document.querySelector(".explorer path.positive").isPointInFill(new DOMPoint(x, y)))"""


@pytest.fixture(scope="module")
def result():
    cohort = simulate(160, 10, populations=("Group A", MARKUP_POPULATION))
    ids = tuple(f"{MARKUP_SAMPLE}{index}" for index in range(160))
    cohort = replace_table_fields(cohort, features=(MARKUP_TAXON, *cohort.table.features[1:]), sample_ids=ids)
    return run_explanation(
        run_comparison(cohort), protective=(MARKUP_TAXON,), dysbiotic=(*DYSBIOTIC[:2], "Unknown")
    )


@pytest.fixture(scope="module")
def open_explorer(result, tmp_path_factory):
    section = build_sections(result)[1]
    section = replace(section, blocks=[block for block in section.blocks if isinstance(block, Widget)])
    file = tmp_path_factory.mktemp("explorer") / "report.html"
    file.write_text(render_page("Maps", [section, section.with_prefix("again", "Again")]), encoding="utf-8")

    @contextmanager
    def open_report(**device):
        with open_page(browser, file, **device) as page:
            yield page, page.locator(".explorer").first
            assert page.title() == "Maps"

    with launch_browser() as browser:
        yield open_report


def to_svg_coordinates(axis, abundances):
    """Convert relative abundances to the explorer's SVG coordinates."""
    return np.array([48, 306]) + axis.transform(abundances) * [296, -296]


def locate_on_screen(explorer, abundances):
    svg = explorer.locator("svg")
    x, y = to_svg_coordinates(LOG, abundances) * svg.bounding_box()["width"] / 360
    return svg, {"x": x, "y": y}


def test_typed_abundances_and_rendered_cells_match_python_calls(open_explorer, result):
    rng = np.random.default_rng(0)
    entries = [[f"{percent:.4g}" for percent in pair] for pair in 10 ** rng.uniform(-2, 1.69, (150, 2))]
    abundances = np.array([[float(f"{text}e-2") for text in pair] for pair in entries])
    table = result.tables["boundaries"].query("reason == ''")
    maps = {(m.population, m.taxon_y): m for m in result.maps}
    with open_explorer() as (page, explorer):
        for population, rows in table.groupby("population"):
            explorer.locator("[name=population]").select_option(label=population)
            for index, (taxon, axis) in enumerate(zip(rows["taxon_y"], (LOG, LINEAR), strict=True)):
                explorer.locator("[name=pair]").select_option(index=index)
                explorer.locator("[name=axes]").select_option(axis.name)
                boundary, texts = maps[population, taxon], page.evaluate(ENTER_ABUNDANCES_SCRIPT, entries)
                calls = boundary.call(*abundances.T)
                assert 0 < calls.sum() < calls.size
                assert ["BV positive" in text for text in texts] == calls.astype(bool).tolist()
                assert ["BV negative" in text for text in texts] == (calls == 0).tolist()
                assert ["no sample is nearby" in text for text in texts] == boundary.is_extrapolation(
                    *abundances.T
                ).tolist()
                # Paths are rounded to 0.1 pixel, so a point on the boundary may get either class.
                points = to_svg_coordinates(axis, abundances).tolist()
                assert np.sum(page.evaluate(IS_POSITIVE_FILL_SCRIPT, points) != calls) <= 2


def test_invalid_abundances_and_rejected_pair_show_reasons(open_explorer):
    with open_explorer() as (page, explorer):
        over_limit, negative, empty, at_limit = page.evaluate(
            ENTER_ABUNDANCES_SCRIPT, [["70", "31"], ["-1", "3"], ["", "3"], ["7e1", "30"]]
        )
        assert "more than 100%" in over_limit
        assert "below 0" in negative
        assert empty.startswith("Type both")
        assert "BV positive" in at_limit or "BV negative" in at_limit
        explorer.locator("[name=pair]").select_option(index=2)
        assert "The table has no taxon 'Unknown'" in explorer.locator("[data-part=scores]").inner_text()
        assert explorer.locator("svg").is_hidden()
        assert page.locator(".explorer svg").last.is_visible()


def test_hover_shows_sample_and_escapes_names(open_explorer, result):
    view = result.boundaries["Total"].selected_view
    with open_explorer() as (_, explorer):
        svg, position = locate_on_screen(explorer, result.dataset.X[7, list(view.columns)])
        svg.hover(position=position)
        lines = explorer.locator("[data-part=sample]").inner_text().splitlines()
        assert lines[0] == f"{MARKUP_SAMPLE}7"
        assert lines[1].startswith(result.dataset.display_names[0])
        assert "<script>" in lines[1]
        assert explorer.locator("img, option b").count() == 0


def test_mobile_layout_fits_viewport_and_handles_taps(open_explorer, result):
    view = result.boundaries["Total"].selected_view
    row = result.dataset.X[:, view.columns[1]].argmin()
    device = {"viewport": {"width": 340, "height": 640}, "has_touch": True, "is_mobile": True}
    with open_explorer(**device) as (page, explorer):
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        svg, position = locate_on_screen(explorer, result.dataset.X[row, list(view.columns)])
        svg.tap(position=position)
        assert explorer.locator("[data-part=sample]").inner_text().splitlines()[0] == f"{MARKUP_SAMPLE}{row}"
        explorer.locator("[name=x]").fill("40")
        explorer.locator("[name=y]").fill("0.1")
        assert "BV negative" in explorer.locator("[data-part=call]").inner_text()
