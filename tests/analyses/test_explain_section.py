import html
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb

from bvkit.analyses.explain import boundary_figures
from bvkit.analyses.explain.boundary_section import build_population_slugs
from bvkit.analyses.explain.section import build_sections
from bvkit.cohort.simulate import POPULATION_SPECIFIC, PROTECTIVE, simulate
from bvkit.model.preprocess import PSEUDO_ABUNDANCE
from bvkit.report import boundary_colors
from bvkit.report.blocks import Table, Widget
from bvkit.report.page import collect_plots, render_page
from tests.analyses.explain_cases import run_comparison, run_explanation


@pytest.fixture(scope="module")
def comparison():
    return run_comparison(simulate(300, 12), transform="log")


@pytest.fixture(scope="module")
def result(comparison):
    return run_explanation(comparison)


def test_sections_render_offer_all_tables_and_name_the_specific_taxon(result):
    key_section, boundary_section, permutation_section = sections = build_sections(result)
    assert {name for section in sections for name in section.tables} == result.tables.keys()
    assert key_section.findings[0].startswith(f"Top key taxa: {PROTECTIVE} lowers the probability of BV; ")
    assert f"Only the models for Group A rely on {POPULATION_SPECIFIC}" in key_section.findings[-1]
    assert not permutation_section.findings
    assert "on training samples only" in boundary_section.findings[0]
    assert render_page("Title", sections).count("<img") == 3 + 3 * 3


@pytest.mark.parametrize("is_log", [False, True])
def test_pixel_colors_match_brute_force(result, is_log, monkeypatch):
    monkeypatch.setattr(boundary_figures, "_draw_samples", lambda *_: None)
    solid_fill = {"facecolor": boundary_colors.INFEASIBLE_COLOR, "linewidth": 0}  # Hatching has no one color.
    monkeypatch.setattr(boundary_figures, "INFEASIBLE_STYLE", solid_fill)
    boundaries = result.boundaries["Group B"]
    view, figure = boundaries.selected_view, boundary_figures.draw_selected_map(result.dataset, boundaries)
    figure.set_dpi(200)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255
    axes = figure.axes[is_log]
    positions = np.random.default_rng(0).uniform(0.02, 0.98, (3000, 2))
    pixel_indices = axes.transData.transform(positions).astype(int)
    line_color = np.array(to_rgb(boundary_colors.LINE_COLOR))
    fill_colors = np.array([to_rgb(fill) for fill in boundary_colors.CLASS_FILL_COLORS])
    layer_opacity = boundary_colors.DISAGREEMENT_OPACITY / len(view.repeat_classes)

    def compute_expected_colors(offset):
        position = axes.transData.inverted().transform(pixel_indices + 0.5 + offset)
        abundances = (
            PSEUDO_ABUNDANCE * np.expm1(position * np.log1p(1 / PSEUDO_ABUNDANCE)) if is_log else position
        )
        distances = np.linalg.norm(abundances[:, None] - view.boundary.points, axis=2)
        call = view.boundary.classes[distances.argmin(axis=1)]
        disagreement_counts = sum(
            repeat[np.where(repeat >= 0, distances, 9).argmin(axis=1)] != call
            for repeat in view.repeat_classes
        )
        transparency = (1 - layer_opacity) ** disagreement_counts
        color = line_color + (fill_colors[call] - line_color) * transparency[:, None]
        color += (1 - color) * boundary_colors.EXTRAPOLATION_OPACITY * (distances.min(axis=1) > 0.1)[:, None]
        return np.where(
            abundances.sum(axis=1, keepdims=True) > 1, to_rgb(boundary_colors.INFEASIBLE_COLOR), color
        )

    expected = compute_expected_colors(0)
    neighbour_colors = [compute_expected_colors(np.array([dx, dy])) for dx in (-2, 0, 2) for dy in (-2, 0, 2)]
    is_interior = (np.array(neighbour_colors) == expected).all(axis=(0, 2))
    assert len(np.unique(expected[is_interior], axis=0)) >= 6
    is_mismatch = np.abs(pixels[pixel_indices[:, 1], pixel_indices[:, 0]] - expected).max(axis=1) > 0.02
    assert is_mismatch[is_interior].mean() < 0.003  # A very thin cell can lie between the sampled offsets.


def test_rejected_pair_reports_reason_without_a_plot(comparison):
    boundary_section = build_sections(run_explanation(comparison, pair=("Nothing vs Finegoldia",)))[1]
    (table,) = boundary_section.blocks
    assert isinstance(table, Table)
    assert "The table has no taxon 'Nothing'" in boundary_section.warnings[0]


def test_too_few_subjects_reports_counts_without_figures():
    result = run_explanation(run_comparison(simulate(14, 8)))
    sections = build_sections(result)
    assert not collect_plots(sections)
    assert not any(isinstance(block, Widget) for section in sections for block in section.blocks)
    assert result.dataset.check_sample_size() in html.unescape(render_page("Title", sections))


def test_cohort_without_signal_reports_no_taxon_and_warns_of_low_fidelity():
    cohort = replace(simulate(120, 30, signal=0), population=None)
    key_section, boundary_section, _ = build_sections(
        run_explanation(run_comparison(cohort, models=("forest",)))
    )
    assert key_section.findings == ["No key taxon was found: no importance is clearly above zero."]
    assert "Two taxa do not approximate the model" in boundary_section.warnings[0]


def test_population_slugs_are_unique_and_portable(result):
    slugs = build_population_slugs(replace(result, pipelines=dict.fromkeys(["Total", "../a b", "A/B", "漢"])))
    assert list(slugs.values()) == ["1_total", "2_a_b", "3_a_b", "4"]


def test_nonsignificant_map_finding_names_no_taxa(result):
    choice = result.tables["boundary_choice"].assign(nested_balanced_accuracy_low=0.45)
    chance_result = replace(result, tables=result.tables | {"boundary_choice": choice})
    (finding,) = build_sections(chance_result)[1].findings
    assert "not significantly better than chance" in finding and choice["name_x"][0] not in finding
