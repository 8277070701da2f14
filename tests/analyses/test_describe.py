"""`describe` from end to end, and its tables of quality, composition and prevalence."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import bvkit
from bvkit.analyses.describe import api, composition
from bvkit.analyses.describe.colors import assign_taxon_colors
from bvkit.analyses.describe.settings import TimeCourseSettings
from bvkit.cli.main import main
from tests.analyses.describe_cases import build_frame, describe_courses, list_rows
from tests.io import plates

COURSES = {"a": "++--+-", "b": "+?+ --", "c": "--++"}


def test_command_writes_the_report_and_tables(tmp_path, data_dir):
    frame = build_frame(COURSES, {"a": "=arm()", "b": "<b>", "c": "Total"})
    frame.loc[frame["sample_id"] == "c_3", "day"] = None
    frame.to_csv(tmp_path / "table.csv", index=False)
    options = "--subject patient --time day --group arm --label nugent --model lactobacillus --where day!=5"
    assert main(["describe", str(tmp_path / "table.csv"), *options.split(), "-o", str(tmp_path / "out")]) == 0
    tables = bvkit.open_run(tmp_path / "out").tables
    assert list_rows(tables["sample_flow"], "stage sample_count") == [
        ("In the input", 15),
        ("excluded by --where", 2),
        ("Read", 13),
        ("no call: shallow", 1),
        ("With a call", 12),
        ("no time", 1),
        ("With a call and a time", 11),
    ]
    assert list_rows(tables["prevalence"], "group sample_count subject_count prevalence") == [
        ("Total", 12, 3, pytest.approx(7 / 12)),
        ("<b>", 3, 1, pytest.approx(2 / 3)),
        ("=arm()", 5, 1, 0.6),
        ("Total (group)", 4, 1, 0.5),
    ]
    assert set(tables["transitions"]["state_type"]) == {"call", "cst"}
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert len(list((tmp_path / "out" / "figures").glob("describe_*.svg"))) == 15


def test_calls_equal_those_of_predict_at_any_threshold():
    cohort = bvkit.simulate(40, 20)
    for threshold in (None, 0.9):
        expected = bvkit.predict(cohort, threshold=threshold).calls[["sample_id", "probability", "call"]]
        pd.testing.assert_frame_equal(
            bvkit.describe(cohort, threshold=threshold).tables["calls"][list(expected)], expected
        )


def test_state_intervals_are_clustered_by_subject():
    def get_width(courses):
        row = describe_courses(courses).tables["states"].query("state == 'positive'").iloc[0]
        assert (row["count"], row["sample_count"]) == (24, 48)
        return row["fraction_high"] - row["fraction_low"]

    constant = get_width({f"s{index}": "+-"[index % 2] * 8 for index in range(6)})
    assert constant > 1.5 * get_width({f"s{index}": "+-" * 4 for index in range(6)})


def test_labels_of_another_outcome_enter_no_estimate():
    labels = {subject: calls.translate(str.maketrans("+-", "-+")) for subject, calls in COURSES.items()}
    cohort = bvkit.from_frames(
        build_frame(COURSES, labels=labels), subject="patient", time="day", label="nugent"
    )
    tables = bvkit.describe(replace(cohort, outcome="preterm birth"), "lactobacillus").tables
    pd.testing.assert_frame_equal(tables["prevalence"], describe_courses(COURSES).tables["prevalence"])
    assert "endpoint_agreement" not in tables


def test_report_has_no_state_types_without_centroids(monkeypatch):
    monkeypatch.setattr(api, "load_valencia_if_available", lambda: None)
    result = describe_courses(COURSES)
    assert set(result.tables["transitions"]["state_type"]) == {"call"}
    assert any("centroids" in warning for warning in result.warnings)
    assert result.figures["describe_stacked_bars"].axes


def test_cohort_without_any_call_gets_a_quality_report():
    result = describe_courses({"a": "??", "b": "??"})
    assert list_rows(result.tables["no_calls"], "reason sample_count") == [("shallow", 4)]
    assert result.tables["episodes"].empty and result.tables["prevalence"]["prevalence"].isna().all()
    assert all(figure.axes for figure in result.figures.values())


def test_time_course_settings_require_times():
    with pytest.raises(bvkit.InputError, match="`min_clearance` requires repeated samples"):
        bvkit.describe(bvkit.simulate(10, 20), min_clearance=3)


def test_run_without_labels_describes_the_cohort():
    cohort = replace(bvkit.simulate(15, 20, visits=3), labels=None)
    result = bvkit.run(cohort, min_clearance=7)
    assert not result.models and "no model is trained" in result.warnings[0]
    for name, expected in bvkit.describe(cohort, min_clearance=7).tables.items():
        pd.testing.assert_frame_equal(result.tables[name], expected)


def test_training_cohort_of_feature_ids_is_described_without_calls():
    cohort = bvkit.simulate(20, 8)
    cohort = replace(cohort, table=replace(cohort.table, features=tuple(f"ASV{index}" for index in range(8))))
    result, (section,) = api.describe_training_cohort(cohort, TimeCourseSettings())
    assert result.model is None and "without calls" in section.blocks[0].text
    assert all(block.draw().axes for block in section.blocks if hasattr(block, "draw"))


def test_composition_omits_samples_with_an_unmeasured_target(tmp_path):
    def describe_wells(is_omitted):
        rows = plates.build_cfx_rows([well for well in plates.build_wells() if not is_omitted(well)])
        cohort = bvkit.read(plates.write_rows(tmp_path / "plate.csv", rows), keep_empty=True)
        return bvkit.describe(cohort, plates.PANEL)

    result = describe_wells(lambda well: (well.sample, well.target) == ("S2", plates.GARDNERELLA))
    expected = describe_wells(lambda well: well.sample == "S2")
    pd.testing.assert_frame_equal(result.tables["taxon_abundance"], expected.tables["taxon_abundance"])
    assert "S2" in result.tables["calls"]["sample_id"].tolist()
    assert "omits 1 sample with an unmeasured target" in result.sections[1].methods


def test_diversity_matches_scipy():
    table = bvkit.simulate(10, 20).table
    diversity = composition.compute_diversity(table)
    np.testing.assert_allclose(diversity["shannon"], stats.entropy(table.values.toarray(), axis=1))


@pytest.mark.parametrize("max_exact_count", [2000, 50])
def test_ordination_recovers_euclidean_dissimilarities(monkeypatch, max_exact_count):
    monkeypatch.setattr(composition, "MAX_EXACT_SAMPLE_COUNT", max_exact_count)
    monkeypatch.setattr(composition, "LANDMARK_COUNT", 20)
    rng = np.random.default_rng(0)
    abundances = rng.dirichlet([1, 1], 120)  # Bray-Curtis dissimilarity is Euclidean for two taxa.
    coordinates, explained_variance = composition.compute_ordination(abundances, rng)
    np.testing.assert_allclose(pdist(coordinates), pdist(abundances, "braycurtis"), atol=1e-8)
    np.testing.assert_allclose(explained_variance, [1, 0], atol=1e-9)


def test_common_taxa_keep_their_colors_in_every_cohort():
    taxa = ["Gardnerella vaginalis", "Gemella", "Lactobacillus iners", "Prevotella bivia", "Prevotella amnii"]
    colors, others = assign_taxon_colors(taxa), assign_taxon_colors(["Lactobacillus iners", "Gardnerella"])
    assert len(set(colors.values())) == len(taxa)
    assert [colors["Lactobacillus iners"], colors["Gardnerella vaginalis"]] == list(others.values())
