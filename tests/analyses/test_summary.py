"""The first screen, the reviewers' sections and the terminal summary."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bvkit
from bvkit.analyses.summary.cards import build_accuracy_card, classify_calibration
from bvkit.analyses.summary.errors import (
    build_calibration_line_table,
    build_confusion_table,
    build_nugent_error_table,
)
from bvkit.analyses.summary.first_screen import build_first_screen
from bvkit.analyses.summary.participants import build_flow_table, build_participant_table
from bvkit.analyses.summary.populations import build_population_card
from bvkit.analyses.summary.references import list_references
from bvkit.cli.summary import format_summary
from bvkit.cohort.cohort import Origin
from bvkit.cohort.labels import MISSING
from bvkit.core.errors import InputError
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import Estimate, to_columns
from bvkit.report.blocks import Section, Table, count_words
from tests.analyses.comparing import get_estimates, run_comparison

MAX_CARD_WORD_COUNT = 170
QUICK = {"effort": "quick", "models": ["logistic"], "selectors": ["none"], "jobs": 1}


def build_cards(cohort):
    (section,) = build_first_screen(run_comparison(cohort, selectors=("none",)))
    return section.cards


@pytest.fixture(scope="module")
def run_result():
    cohort = bvkit.simulate(90, 14)
    y = np.where(np.arange(90) % 9 == 0, MISSING, cohort.labels.y).astype(np.int8)
    cohort = replace(cohort, labels=replace(cohort.labels, y=y))
    return cohort, bvkit.run(cohort, subsets=10, map_taxa=1, panel_max=2, rankings=["auc"], **QUICK)


def test_first_screen_of_run_quotes_its_tables(run_result):
    _, result = run_result
    accuracy, taxa, populations = result.cards
    comparison = result.analysis["compare"]
    estimates = [get_estimates(comparison, method) for method in ("nested choice", "Lactobacillus under 50%")]
    assert [bar.value for bar in accuracy.chart.rows] == [row["balanced_accuracy"] for row in estimates]
    key_taxa = result.tables["key_taxa"].query("population == 'Total' and is_key")
    assert [bar.value for bar in taxa.chart.rows] == key_taxa["importance"].tolist()
    assert "↓L. crispatus" in [bar.label for bar in taxa.chart.rows]
    rates = result.tables["populations"]["pooled_fpr"]
    assert populations.chart.frame["False positives"].tolist() == [f"{rate:.0%}" for rate in rates]
    assert count_words(result.cards) <= MAX_CARD_WORD_COUNT
    assert {card.section_key for card in result.cards} <= {section.key for section in result.sections}


def test_confusion_table_of_run_gives_the_reported_rates(run_result):
    _, result = run_result
    counts, estimates = (
        result.tables["confusion"].set_index("call"),
        get_estimates(result.analysis["compare"]),
    )
    assert counts.to_numpy().sum() == 80
    rates = counts / counts.sum()
    assert rates.loc["positive"].tolist() == pytest.approx([estimates["sensitivity"], estimates["fpr"]])


def test_published_models_of_run_match_validate_despite_unlabelled_samples(run_result):
    cohort, result = run_result
    expected = bvkit.validate(cohort).tables["performance"].query("population == 'Total'").set_index("model")
    actual = result.tables["published_models"].set_index("model")
    assert list(actual.index) == ["builtin", "molBV"]
    columns = ["samples", "sensitivity", "specificity"]
    pd.testing.assert_frame_equal(actual[columns], expected.loc[actual.index, columns])


def test_terminal_summary_has_one_line_per_card_and_the_population_table(run_result):
    lines, table = format_summary(run_result[1].sections)
    assert len(lines) == 3 and run_result[1].cards[1].chart.rows[0].label in lines[1]
    assert [line.split("  ")[0] for line in table.splitlines()] == ["Population", "Group A", "Group B"]


def test_terminal_summary_without_cards_truncates_the_first_table():
    frame = pd.DataFrame({"taxon": list("abcdefgh"), "count": range(8)})
    lines, table = format_summary([Section("rank", "", "", ["First.", "Second."], blocks=[Table("", frame)])])
    assert lines == ["First."]
    assert table.splitlines()[-2:] == ["f      5", "... and 2 more in the report"]


def test_first_screen_of_small_cohort_gives_counts_and_no_estimate():
    accuracy, populations = build_cards(bvkit.simulate(14, 10))
    assert accuracy.answer == "Too few to tell" and "with BV" in accuracy.detail and accuracy.chart is None
    assert populations.answer == "Not assessed"


def test_first_screen_without_signal_or_populations_says_so():
    accuracy, populations = build_cards(replace(bvkit.simulate(60, 10, signal=0), population=None))
    assert accuracy.answer == "Not clearly better than chance"
    assert populations.answer == "Not assessed" and "`population`" in populations.detail


@pytest.mark.parametrize(
    ("accuracy", "answer", "caveat"),
    [
        ((0.9, 0.86, 0.93), "90% balanced accuracy", ""),
        ((1, 0.82, 1), "100% balanced accuracy", "Imprecise: it may be as low as 82%."),
        ((0.1, 0.05, 0.2), "Worse than chance", ""),
    ],
)
def test_accuracy_card_depends_on_the_interval(accuracy, answer, caveat):
    row = to_columns({"balanced_accuracy": Estimate(*accuracy)}) | {"sensitivity": 1, "specificity": 1}
    card = build_accuracy_card(row, "14 subjects", None, margin=0, caveats=[], section_key="validate")
    assert (card.answer, card.caveat) == (answer, caveat)


def test_first_screen_of_another_outcome_mentions_neither_bv_nor_its_rule():
    accuracy, populations = build_cards(replace(bvkit.simulate(60, 10), outcome="preterm birth"))
    assert len(accuracy.chart.rows) == 1 and "rule" not in accuracy.detail
    assert "with preterm birth" in populations.caveat and "BV" not in repr([accuracy, populations])


@pytest.mark.parametrize(
    ("p_value", "p_holm", "expected"),
    [(0.001, 0.004, "Yes: P6"), (0.02, 0.08, "Possibly: P6"), (0.2, 0.8, "No clear difference")],
)
def test_population_card_shows_the_worst_population_among_many(p_value, p_holm, expected):
    names = [f"P{index}" for index in range(7)]
    gaps = pd.DataFrame({"population": names, "metric": "fpr", "rate": 0.01, "others_rate": 0.03})
    gaps = gaps.assign(gap=-0.02, gap_high=0.2, p_value=0.0001, p_holm=0.001, subject_count=50)
    gaps.loc[6, ["rate", "others_rate", "gap", "p_value", "p_holm"]] = 0.12, 0.01, 0.11, p_value, p_holm
    card = build_population_card(gaps, names, "BV", [], "populations")
    assert card.answer == expected and "12%" in card.detail and "1%" in card.detail
    assert card.chart.frame.iloc[-1].tolist() == ["P6", "too few", "88%", "12%"]
    assert "5 of 7 populations" in card.caveat


def test_each_sample_counts_once_however_often_it_was_tested():
    # Sample 0 is called correctly in 1 of 4 tests, and sample 3 is a no-call.
    rows, y = np.array([0, 0, 0, 0, 1, 2, 3]), np.array([1, 1, 0, 0])
    scores = np.array([1, 0, 0, 0, 1, 1, np.nan])
    held_out = HeldOutPredictions(y[rows], rows, scores, scores > 0.5, rows, np.arange(7), np.ones(7))
    assert build_confusion_table(held_out).to_numpy().tolist() == [
        ["positive", 1.25, 1],
        ["negative", 0.75, 0],
        ["no_call", 0, 1],
    ]
    bands = build_nugent_error_table({"model": held_out}, np.array([2, 2, 1, 1]), seed=0)
    assert bands[["band", "samples", "error"]].to_numpy().tolist() == [["4-6", 2, 0.75], ["7-10", 2, 0.375]]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ((0.2, 0.8), "no clear miscalibration"),
        ((0.1, 0.6), "15.0 points too low on average"),
        ((0.4, 0.9), "15.0 points too high on average"),
        ((0.02, 0.98), "too extreme"),
        ((0.4, 0.6), "too moderate"),
    ],
)
def test_calibration_verdict_for_observed_rates_of_20_and_80_percent(scores, expected):
    y, scores = np.repeat([1, 0, 1, 0], [20, 80, 80, 20]), np.repeat(scores, 100)
    held_out = HeldOutPredictions.from_samples(y, np.arange(200), scores, scores > 0.5)
    assert classify_calibration(build_calibration_line_table(held_out).iloc[0]) == expected


def test_participant_table_and_flow_match_hand_counts():
    cohort = bvkit.simulate(6, 10)
    cohort = replace(
        cohort,
        labels=replace(cohort.labels, y=np.array([1, 1, 0, 0, 0, MISSING], dtype=np.int8)),
        population=np.array(["A", "B", "A", "A", "", "B"], dtype=object),
        metadata=cohort.metadata[[]].assign(
            Age=["20", "30", "NA", "40", "50", "60"], stage=1, pH=["4", ">5"] * 3
        ),
        origin=Origin(excluded_samples={"too shallow": ("x", "y")}),
    )
    subject_ids = np.array([0, 1, 1, 2, 3])
    table = build_participant_table(cohort.take(np.arange(5)), subject_ids).set_index("characteristic")
    assert table.loc["Subjects"].tolist() == ["4", "2", "3"]
    assert table.loc["Population: A"].tolist() == ["3 (60%)", "1 (50%)", "2 (67%)"]
    assert table.loc["Age"].tolist() == ["35 (27.5 to 42.5)", "25 (22.5 to 27.5)", "45 (42.5 to 47.5)"]
    assert table.loc["Age: not known", "all"] == "1 (20%)"
    assert not {"stage", "pH"} & set(table.index)
    flow = build_flow_table(cohort, subject_ids, untested_rows=np.array([4]))
    assert flow["sample_count"].tolist() == [8, 2, 1, 5, 1, 4]


def test_only_cited_sources_are_listed():
    section = Section("a", "", "", methods="After Beck and Foster (2015), with a forest (Breiman 2001).")
    assert [text.split(",")[0] for text in list_references([section])] == [
        "Beck and Foster 2015",
        "Breiman 2001",
    ]


def test_validation_on_a_training_cohort_says_so_and_gives_the_left_out_estimate(data_dir):
    cohort = bvkit.read("usyk2022_molbv")
    (row,) = (
        row
        for row in bvkit.load_model().card["by_cohort"]
        if (row["model"], row["cohort"]) == ("builtin", "usyk2022_molbv")
    )
    result = bvkit.validate(cohort)
    assert (
        "Not a validation" in result.cards[0].caveat
        and f"{row['balanced_accuracy']:.0%}" in result.cards[0].caveat
    )
    assert "trained on this cohort, so this is not an external validation" in result.sections[1].methods
    published = bvkit.validate(cohort, "lactobacillus").tables["published_models"].iloc[0]
    assert published["balanced_accuracy"] == row["balanced_accuracy"] and "left out" in published["basis"]


def test_validate_rejects_a_model_of_another_outcome_unless_allowed():
    cohort = replace(bvkit.simulate(60, 30), outcome="preterm birth")
    with pytest.raises(InputError, match="allow_other_outcome"):
        bvkit.validate(cohort)
    result = bvkit.validate(cohort, allow_other_outcome=True)
    assert result.cards[0].caveat.startswith("The model predicts BV, not preterm birth.")
    assert set(result.tables["performance"]["model"]) == {"builtin"}
