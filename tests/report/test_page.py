import re
import shutil
import subprocess

import pandas as pd
import pytest

import bvkit
from bvkit.analyses.inspect.section import build_sections
from bvkit.core.files import format_csv
from bvkit.execution.tasks import Runner
from bvkit.report import embedding, images
from bvkit.report.blocks import Bar, Bars, Card, Paragraph, Plot, Section, Table, count_words
from bvkit.report.display_table import format_column
from bvkit.report.images import render_plot
from bvkit.report.outline import build_outline
from bvkit.report.page import render_page
from bvkit.report.style import create_figure
from tests.report.browser import PHONE, launch_browser, open_page

MARKUP_TEXT = '<script>document.title="run"</script> $x^$ =cmd()'
FRAME = pd.DataFrame({"name": [MARKUP_TEXT, "b", "c", "d"], "value": [-0.5, 1200.0, float("nan"), 9.0]})


def draw_bar():
    figure, (axes,) = create_figure()
    axes.barh([MARKUP_TEXT], [1])
    return figure


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as chromium:
        yield chromium


@pytest.mark.parametrize("max_uncompressed_bytes", [0, 10**6])
def test_page_escapes_text_and_downloads_tables_and_figures(
    browser, tmp_path, monkeypatch, max_uncompressed_bytes
):
    monkeypatch.setattr(embedding, "_MAX_UNCOMPRESSED_IMAGE_BYTES", max_uncompressed_bytes)
    text, plot = MARKUP_TEXT, Plot("bars", MARKUP_TEXT, draw_bar)
    card = Card(text, text, text, text, Bars(text, [Bar(text, 0.5, text)]))
    blocks = [Paragraph(text), plot, Table(text, FRAME)]
    section = Section("one", text, text, [text], [text], blocks, {"values": FRAME}, text, [text], [card])
    (tmp_path / "report.html").write_text(render_page(text, [section]), encoding="utf-8")
    with open_page(browser, tmp_path / "report.html", PHONE) as page:
        assert page.title() == page.inner_text(".findings li") == page.inner_text("td") == text
        assert page.inner_text(".card").count(text) == 7
        assert page.evaluate("document.scripts.length") == 1
        for name, expected in {
            "values.csv": format_csv(FRAME).encode(),
            "bars.svg": render_plot(plot).svg,
        }.items():
            with page.expect_download() as download:
                page.click(f"a[href^='blob:'][download='{name}']")
            assert download.value.path().read_bytes() == expected
        assert page.evaluate("document.images[0].decode().then(() => document.images[0].naturalWidth)") > 0


def test_print_repeats_table_headers_expands_collapsed_blocks_and_ends_with_name_lists(browser, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext on PATH")
    frame = pd.DataFrame({"specimen": [f"row{index}" for index in range(200)]})
    blocks = [Table("Samples", frame, collapsed=True)]
    section = Section("a", "A", "", blocks=blocks, methods="Methods text.")
    (tmp_path / "report.html").write_text(render_page("", [section]), "utf-8")
    with open_page(browser, tmp_path / "report.html") as page:
        page.pdf(path=tmp_path / "report.pdf")
        assert page.locator("#a > details:not([open])").count() == 1
    text = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True)
    table_pages = [page_text for page_text in text.split("\f") if "row" in page_text]
    assert len(table_pages) > 2
    assert all("specimen" in page_text for page_text in table_pages)
    assert text.index("Table L1") < text.index("Methods text.") < text.index("row0")


def test_sections_are_ordered_by_placement_and_only_three_cards_are_shown():
    sections = [
        Section(placement, placement, "", cards=[Card(f"{placement}?", "Yes")], placement=placement)
        for placement in ("cards", "appendix", "detail", "main")
    ]
    html = render_page("", sections)
    assert re.findall(r'<section id="(\w+)"', html) == ["findings", "main", "detail", "appendix"]
    assert re.findall(r">(\w+)\?<", html) == ["cards", "appendix", "detail"]
    assert 'href="#cards"' not in html


def test_trailing_note_of_a_wide_table_takes_two_lines(browser, tmp_path):
    note = "too few to tell: 2 subjects with BV and 18 without; each class requires at least 5"
    frame = pd.DataFrame([["0.92 (0.88 to 0.95)"] * 8 + [text] for text in ("", note)])
    section = Section("a", "A", "", blocks=[Table("Performance", frame)])
    (tmp_path / "report.html").write_text(render_page("", [section]), "utf-8")
    with open_page(browser, tmp_path / "report.html") as page:
        plain, noted = (row.bounding_box()["height"] for row in page.locator("tbody tr").all())
    assert noted < 2 * plain


@pytest.mark.parametrize("command", ["describe", "validate"])
def test_methods_open_with_the_input(command):
    sections = getattr(bvkit, command)(bvkit.simulate(20, 10)).sections
    assert build_outline(sections).methods[0].startswith("We analysed simulated data with 20 samples")


def test_bars_are_clipped_to_their_limits_and_count_as_words():
    bars = Bars("Two words", [Bar("A b", 0.75, "75%")], limits=(0.5, 1))
    assert [bars.scale(value) for value in (0, 0.75, 2, float("nan"))] == [0, 50, 100, None]
    assert count_words([Card("How good?", "Good", chart=bars)]) == 8


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([7.0, float("nan"), 10.0], ["7", "", "10"]),
        ([7.0, 3.5], ["7.0", "3.5"]),
        ([1.0, 2 / 3, 1200.26, 1e-5], ["1.000", "0.667", "1,200.3", "1.0e-05"]),
        ([7.0, "unknown", None, True, 1200], ["7", "unknown", "", "yes", "1,200"]),
    ],
)
def test_column_has_only_the_decimals_that_its_values_need(values, expected):
    assert format_column(values) == expected


def test_backticked_keywords_render_as_flags():
    blocks = [Paragraph("Set `taxa_in='rows'`.")]
    section = Section("a", "A", "See `label`.", ["Use `min_depth=1`."], ["Pass `overwrite=True`."], blocks)
    html = render_page("", [section])
    for expected in ("Set --taxa-in rows.", "See --label.", "Use --min-depth 1.", "Pass --overwrite."):
        assert expected in html


@pytest.mark.filterwarnings("error")
def test_svg_keeps_text_that_the_font_lacks():
    def draw_title():
        figure, (axes,) = create_figure()
        axes.set_title("白人")
        return figure

    assert "白人" in render_plot(Plot("a", "", draw_title)).svg.decode()


def test_workers_render_the_same_images_as_the_parent(monkeypatch):
    monkeypatch.setattr(images, "_MIN_PARALLEL_PLOT_COUNT", 2)
    plots = {str(height): Plot("", "", lambda h=height: create_figure(height=h)[0]) for height in (1, 2)}
    assert images.render_plots(plots, Runner(jobs=2)) == {n: render_plot(plot) for n, plot in plots.items()}


def test_first_finding_counts_excluded_samples():
    counts = pd.DataFrame({"Lactobacillus iners": [5, 6, 7], "Gardnerella": [1, 2, 3]}, index=list("abc"))
    cohort = bvkit.from_frames(counts, pd.DataFrame({"ph": [4, 4, 6]}, index=list("abc")), where="ph<5")
    assert build_sections(cohort)[0].findings == [
        "The cohort has 2 samples and 2 features, after excluding 1 sample."
    ]
