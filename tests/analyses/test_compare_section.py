import json
import re
from dataclasses import replace

import numpy as np
import pytest

from bvkit.analyses.compare.methods import describe_methods
from bvkit.analyses.compare.section import build_sections
from bvkit.cohort.simulate import simulate
from bvkit.report.page import render_page
from tests.analyses.comparing import get_estimates, run_comparison

pytestmark = pytest.mark.filterwarnings("error")


def render_checked_page(sections):
    """Render the page with all figures, and assert that its text contains no NaN."""
    html = render_page("Test", sections)
    assert not re.search(r"\bnan\b", re.sub(r'"data:[^"]*"|data-gzip="[^"]*"', "", html))
    return html


def test_findings_start_with_nested_estimate_and_sections_cover_all_tables():
    result = run_comparison(simulate(150, 20, populations=["<b>$x$", "_b"] * 9 + ["Tiny"]), prevalence=0.05)
    models, populations, pipelines = sections = build_sections(result)
    assert f"{get_estimates(result)['balanced_accuracy']:.2f} (95% confidence interval" in models.findings[0]
    assert "At a prevalence of 5%" in models.findings[0]
    assert "Lactobacillus under 50%" in models.findings[2]
    assert "For the Tiny population there are too few subjects" in populations.findings[-1]
    assert (models.tables | populations.tables | pipelines.tables).keys() == result.tables.keys()
    assert "<b>$x$" not in render_checked_page(sections)


def test_small_cohort_reports_insufficient_sample_size():
    result = run_comparison(simulate(14, 10))
    sections = build_sections(result)
    assert not result.best_pipelines and "too few to tell" in sections[0].findings[0]
    assert "Subjects by population and study" in render_checked_page(sections)


def test_noise_cohort_reports_chance_performance():
    cohort = replace(simulate(30, signal=0), population=None)
    cohort = replace(cohort, table=replace(cohort.table, features=tuple(f"ASV{n}" for n in range(40))))
    section, _ = build_sections(run_comparison(cohort, repeats=1))
    assert len(section.findings) == 1 and "not significantly better than chance" in section.findings[0]
    assert "no feature is recognised as Lactobacillus" in render_checked_page([section])


def test_failure_reasons_are_reported_when_all_fits_fail():
    sections = build_sections(run_comparison(simulate(200, 10, signal=0), selectors=("pbcorr",)))
    assert "no pipeline could be fitted" in sections[0].findings[0]
    assert "chose no feature" in render_checked_page(sections)


def test_warnings_include_evidence():
    cohort = simulate(100, visits=3)
    study = np.array(["north", "south"], dtype=object)[cohort.labels.y ^ (np.arange(300) % 4 == 0)]
    text = " ".join(
        build_sections(run_comparison(replace(cohort, subject=None, study=study, population=study)))[
            0
        ].warnings
    )
    assert re.search(r"Study alone predicts the label, with an AUC of 0\.7.*% of \d+ samples in south", text)
    assert "Population is confounded with study" in text


def test_methods_describe_what_was_run():
    cohort = simulate(60, 10, visits=2)
    default = describe_methods(run_comparison(cohort))
    for expected in ("120 samples from 60 subjects", "5-fold", "grouped by subject", "without tuning"):
        assert expected in default
    assert "Group A and Group B" in default and "Lactobacillus" in default and "Rubin 1981" in default
    assert "Breiman" not in default
    result = run_comparison(replace(cohort, population=None), trials=2, test_share=0.3, transform="clr")
    tuned, settings = describe_methods(result), result.tables["performance_by_split"]["settings"]
    default_count = sum(json.loads(text)["C"] == 1 for text in settings)
    for expected in ("3 hold-outs of 30%", "centred log-ratios", f"{default_count} of 6 fits kept"):
        assert expected in tuned
    assert "population" not in tuned


def test_single_study_population_has_only_pooled_estimates():
    cohort = simulate(160, 10)
    result = run_comparison(replace(cohort, study=cohort.population), scheme="study")
    table = result.tables["populations"]
    assert table["pooled_auc"].notna().all() and table["own_auc"].isna().all()
    assert "The nested choice on each held-out study" in render_checked_page(build_sections(result))


def test_single_population_is_not_compared():
    populations = build_sections(run_comparison(simulate(60, 10, populations=["White"])))[1]
    assert populations.findings == [
        "All samples are from the White population, so populations cannot be compared."
    ]


def test_single_pipeline_has_empty_difference_column():
    _, section = build_sections(
        run_comparison(replace(simulate(60, 6), population=None), selectors=("none",))
    )
    assert any("all 1 pipeline" in getattr(block, "caption", "") for block in section.blocks)
