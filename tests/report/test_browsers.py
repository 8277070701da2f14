"""A reader's tasks, with the same steps in Chromium and in Firefox."""

import time

import pandas as pd
import pytest

from bvkit.report.abundance_axis import LINEAR, LOG
from bvkit.report.blocks import Bar, Bars, Card, Plot, Section, Table, Widget
from bvkit.report.boundary_colors import LEGEND_COLORS
from bvkit.report.page import render_page
from bvkit.report.style import create_figure
from tests.report.browser import PHONE, launch_browser, open_page

ROW_COUNT = 1000
RATE_HEADINGS = ["Population", "Sensitivity", "Specificity", "False positives"]
SELECTIONS_SCRIPT = (
    "() => [...document.querySelectorAll('select')].map((menu) => menu.selectedOptions[0].text)"
)


def build_explorer():
    """Samples at x = 0 and 0.015 are positive, and at 0.15 and 0.6 negative. No repeat agrees at 0.6."""

    def build_map(population, taxon):
        return {
            "x": "Protective",
            "y": taxon,
            "text": f"{population} {taxon}",
            "columns": [0, 1],
            "classes": "1100",
            "repeats": ["1101"] * 10,
        }

    data = {
        "outcome": "BV",
        "samples": ["s0", "s1", "s2", "s3"],
        "labels": "1100",
        "abundances": {0: [0, 0.015, 0.15, 0.6], 1: [0.1] * 4},
        "populations": [
            {"name": name, "rows": [0, 1, 2, 3], "calls": "1100", "maps": [build_map(name, t) for t in "AB"]}
            for name in ("Total", "White")
        ],
        "maxDistance": 0.1,
        "pseudoAbundance": 1e-4,
        "ticks": {axis.name: list(axis.ticks.items()) for axis in (LINEAR, LOG)},
    }
    return Widget("explorer.html", {"data": data})


@pytest.fixture(scope="module")
def report_path(tmp_path_factory):
    frame = pd.DataFrame({"value": [index * 7 % ROW_COUNT * 10 for index in range(ROW_COUNT)]})
    frame = frame.assign(**{f"rate {index}": "0.91 (0.87 to 0.94)" for index in range(4)})
    bars = Bars("Accuracy", [Bar("Lachnospiraceae_genomospecies_BVAB1", 0.9, "90%", 0.8, 0.95)] * 5)
    rates = Table("", pd.DataFrame([["Hispanic", "87%", "86%", "14%"]], columns=RATE_HEADINGS))
    cards = [Card("How accurate?", "90%", "A sentence.", "A caveat.", chart) for chart in (bars, rates, None)]
    plot = Plot("empty", "Axes", lambda: create_figure()[0])
    sections = [
        Section("tables", "Tables", "", blocks=[plot, Table("Values", frame)], cards=cards),
        Section("maps", "Maps", "", blocks=[build_explorer()]),
    ]
    directory = tmp_path_factory.mktemp("browsers")
    (directory / "other.html").write_text('<!doctype html><link rel="icon" href="data:,">')
    (directory / "report.html").write_text(render_page("Report", sections), encoding="utf-8")
    return directory / "report.html"


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    with launch_browser(request.param) as launched_browser:
        yield launched_browser


def get_property(page, selector, name="textContent"):
    return page.evaluate("([selector, name]) => document.querySelector(selector)[name]", [selector, name])


def get_bounds(page, selector):
    script = "(css) => [...document.querySelectorAll(css)].map((e) => e.getBoundingClientRect().toJSON())"
    return page.evaluate(script, selector)


def wait_until(page, script):
    deadline = time.monotonic() + 60
    while not page.evaluate(script):
        assert time.monotonic() < deadline, script
        time.sleep(0.05)


def focus_by_tab(page, selector):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"Tab does not reach {selector}")


def type_abundance(page, name, text):
    """Replace an input's text by typing, and return the call."""
    page.evaluate("(name) => { const [e] = document.getElementsByName(name); e.focus(); e.select(); }", name)
    page.keyboard.type(text)
    return get_property(page, "[data-part=call]")


def select_next_option(page, name):
    page.evaluate("(name) => document.getElementsByName(name)[0].focus()", name)
    page.keyboard.press("ArrowDown")


def test_typed_abundance_gives_a_call_or_names_its_error(browser, report_path):
    expected_calls = {
        "1,5": "BV positive. 10 of 10 repeats agree.",
        "1.5 %": "BV positive. 10 of 10 repeats agree.",
        "15": "BV negative. 10 of 10 repeats agree.",
        "60": "Uncertain. The map gives BV negative, but 0 of 10 repeats agree.",
        "30": "Uncertain. The map gives BV negative, but no sample is nearby.",
        "95": "No call. The abundances sum to more than 100%.",
    }
    expected_errors = {
        "1/2": "“1/2” is a fraction",
        "1 5": "“1 5” is not a number",
        "<1": "“<1” is not a number",
        "1,2.3": "“1,2.3” has more than one decimal separator",
        "-1": "an abundance cannot be below 0",
        "101": "an abundance cannot be more than 100%",
    }
    with open_page(browser, report_path) as page:
        type_abundance(page, "y", "10")
        assert {text: type_abundance(page, "x", text) for text in expected_calls} == expected_calls
        for text, error in expected_errors.items():
            assert type_abundance(page, "x", text).startswith(f"No call. Protective: {error}.")
            assert get_property(page, "[name=x]", "ariaInvalid") == "true"
        select_next_option(page, "pair")  # Changes only the taxon of y.
        assert [get_property(page, f"[name={name}]", "value") for name in "xy"] == ["101", ""]
        assert all(label in get_property(page, ".legend") for label in LEGEND_COLORS)


def test_menus_match_the_map_after_back(browser, report_path):
    with open_page(browser, report_path) as page:
        for name in ("population", "pair", "axes"):
            select_next_option(page, name)
        type_abundance(page, "x", "15")
        type_abundance(page, "y", "10")
        assert page.evaluate(SELECTIONS_SCRIPT) == ["White", "Protective vs B", "Linear"]
        page.goto(report_path.with_name("other.html").as_uri())
        page.go_back()
        wait_until(page, "() => document.title === 'Report' && document.readyState === 'complete'")
        page.evaluate("() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
        population, pair, axes = page.evaluate(SELECTIONS_SCRIPT)
        assert get_property(page, "[data-part=scores]") == f"{population} {pair[-1]}"
        assert ("0.1%" in get_property(page, "[data-part=axes]")) == (axes == "Log")
        has_input = get_property(page, "[name=x]", "value") != ""
        assert get_property(page, "[data-part=call]").startswith("BV negative") == has_input


def test_keyboard_alone_navigates_sorts_all_rows_and_uses_the_explorer(browser, report_path):
    with open_page(browser, report_path) as page:
        assert all(card["bottom"] < 800 for card in get_bounds(page, ".card"))
        assert (
            get_bounds(page, ".card table")[0]["right"] <= get_bounds(page, ".card .scroll")[0]["right"] + 1
        )
        focus_by_tab(page, "nav [href='#tables']")
        page.keyboard.press("Enter")
        focus_by_tab(page, "[download='empty.svg'][href^='blob:']")
        focus_by_tab(page, "th [role=button]")
        for expected in ("0", "9,990"):  # The maximum is in row 857, which is not shown at first.
            page.keyboard.press("Enter")
            assert get_property(page, "#tables td") == expected
        focus_by_tab(page, ".row-count button")
        page.keyboard.press("Enter")
        assert get_property(page, "#tables tbody", "childElementCount") == ROW_COUNT
        focus_by_tab(page, "[name=population]")
        page.keyboard.press("ArrowDown")
        assert get_property(page, "[data-part=scores]") == "White A"
        focus_by_tab(page, ".explorer svg")
        for expected in ("s0", "s1"):
            page.keyboard.press("ArrowRight")
            assert get_property(page, "[data-part=sample]").startswith(expected)
        for name in "xy":
            focus_by_tab(page, f"[name={name}]")
            page.keyboard.type("12")
        assert get_property(page, "[data-part=call]").startswith("BV negative.")
        assert all(0 <= link["top"] < 800 for link in get_bounds(page, "nav a"))


def test_nothing_is_cut_off_at_390_pixels_and_the_menu_stays_in_view(browser, report_path):
    with open_page(browser, report_path, PHONE) as page:
        assert get_property(page, "html", "scrollWidth") <= PHONE["width"]
        for bounds in get_bounds(page, "img, .card, .bars span, .explorer svg, .explorer input"):
            assert 0 <= bounds["left"] < bounds["right"] <= PHONE["width"]
        assert max(cell["height"] for cell in get_bounds(page, "#tables tr:first-child td")) < 40
        focus_by_tab(page, "nav button")
        page.keyboard.press("Enter")
        focus_by_tab(page, "nav [href='#tables']")
        page.keyboard.press("Enter")
        wait_until(page, "() => document.querySelector('.current-title').textContent === 'Tables'")
        (menu,), (bar,), (heading,) = (get_bounds(page, s) for s in ("#contents", "nav", "#tables h2"))
        assert (menu["height"], bar["top"]) == (0, 0)
        assert bar["bottom"] <= heading["top"] < 100
        focus_by_tab(page, ".enlarge")
        page.keyboard.press("Enter")
        assert get_bounds(page, "img")[0]["width"] > 2 * PHONE["width"]
        assert get_property(page, "html", "scrollWidth") <= PHONE["width"]
