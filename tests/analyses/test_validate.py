from dataclasses import replace

import numpy as np
import pytest

from bvkit.analyses.validate.compute import compute_validation
from bvkit.analyses.validate.overlap import _PUBLIC_FINGERPRINTS, detect_public_cohorts
from bvkit.analyses.validate.section import build_sections
from bvkit.analyses.validate.settings import ValidateSettings
from bvkit.cohort.simulate import DYSBIOTIC, PROTECTIVE, simulate
from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions
from bvkit.evaluation.metrics import compute_metrics
from bvkit.inference.named_models import build_rule_baselines, load_model
from bvkit.io.load import load_cohort
from bvkit.model.boundary import BoundaryMap
from bvkit.report.blocks import Plot
from bvkit.report.page import render_page
from tests.model.factories import get_trained_model, predict_calls

COHORT = simulate(150, 15, seed=3)
COHORT = replace(COHORT, metadata=COHORT.metadata.assign(type=np.where(COHORT.labels.score < 2, "I", "IV")))
POINTS = np.array([[0.02, 0.08], [0.25, 0.005]])


def make_model_with_maps():
    """The selected pair has inverted classes, so the best pair in hindsight is the other one."""
    inverted = BoundaryMap("Total", PROTECTIVE, DYSBIOTIC[0], POINTS, np.array([0, 1]), is_selected=True)
    correct = BoundaryMap("Total", PROTECTIVE, DYSBIOTIC[1], POINTS, np.array([1, 0]))
    return replace(
        get_trained_model(),
        boundaries=(inverted, correct, replace(correct, population="Group A", is_selected=True)),
    )


@pytest.fixture(scope="module")
def result():
    return compute_validation(
        COHORT, make_model_with_maps(), ValidateSettings(cst="type"), build_rule_baselines()
    )


def test_metrics_match_calls_of_predict(result):
    calls, table = predict_calls(COHORT, get_trained_model()), result.tables["performance"]
    assert table["model"].nunique() == 4
    assert not any("not a validation" in warning for warning in result.warnings)
    for row in table[table["model"] == get_trained_model().name].itertuples():
        rows = (COHORT.population == row.population) | (row.population == "Total")
        expected = compute_metrics(
            COHORT.labels.y[rows], calls["probability"].to_numpy()[rows], (calls["call"] == "positive")[rows]
        )
        assert (row.balanced_accuracy, row.auc) == pytest.approx(
            (expected["balanced_accuracy"], expected["auc"])
        )
        assert row.balanced_accuracy_low < row.balanced_accuracy < row.balanced_accuracy_high
    assert result.tables["errors_by_nugent_band"].groupby("model")["samples"].sum().eq(150).all()


def test_single_class_cst_has_only_that_class_rate(result):
    row = result.tables["performance_by_cst"].iloc[0]
    assert row["cst"] == "I" and row["specificity"] > 0.7 and "too few" in row["note"]
    assert row[["sensitivity", "balanced_accuracy"]].isna().all()


def test_no_call_counts_as_half_an_error():
    settings = ValidateSettings(min_reads=6000)
    calls, y = predict_calls(COHORT, get_trained_model(), min_reads=6000)["call"], COHORT.labels.y
    total = compute_validation(COHORT, get_trained_model(), settings).tables["performance"].iloc[0]
    assert total["no_call"] == pytest.approx((calls == "no_call").mean()) and total["no_call"] > 0.2
    assert total["sensitivity"] == pytest.approx(
        calls[y == 1].map({"positive": 1, "no_call": 0.5, "negative": 0}).mean()
    )


def test_selected_pair_is_reported_separately_from_best_in_hindsight(result):
    selected, best = result.tables["boundary_choice"].head(2).itertuples()
    assert (selected.choice, selected.taxon_y) == ("chosen in training", DYSBIOTIC[0])
    assert (best.choice, best.taxon_y) == ("best in hindsight", DYSBIOTIC[1])
    abundances = COHORT.table.to_relative_abundance().toarray()
    calls = make_model_with_maps().boundaries[1].call(abundances[:, 0], abundances[:, 2])
    assert best.balanced_accuracy == pytest.approx(
        compute_metrics(COHORT.labels.y, calls, calls)["balanced_accuracy"]
    )
    assert selected.balanced_accuracy < 0.5 < best.balanced_accuracy
    maps = result.tables["boundaries"]
    assert maps.loc[maps["trained_on"] == "Group A", "population"].tolist() == ["Group A"]
    assert set(result.tables["boundaries_by_cst"]["cst"]) == {"I", "IV"}


def test_map_with_missing_taxon_has_note_and_no_estimate():
    columns = [j for j, name in enumerate(COHORT.table.features) if name != DYSBIOTIC[0]]
    table = replace(
        COHORT.table,
        values=COHORT.table.values[:, columns],
        features=tuple(COHORT.table.features[j] for j in columns),
    )
    row = (
        compute_validation(replace(COHORT, table=table), make_model_with_maps(), ValidateSettings())
        .tables["boundaries"]
        .iloc[0]
    )
    assert np.isnan(row["balanced_accuracy"]) and DYSBIOTIC[0] in row["note"]


def test_predict_uses_selected_map_unless_boundary_is_set():
    selected, requested = (
        predict_calls(COHORT, make_model_with_maps()),
        predict_calls(COHORT, make_model_with_maps(), boundary="Prevotella_bivia, L. crispatus"),
    )
    assert selected["boundary"][0] == f"{PROTECTIVE} / {DYSBIOTIC[0]}"
    assert np.mean((requested["boundary_call"] == "positive") == COHORT.labels.y) > 0.7
    with pytest.raises(InputError, match="Its pairs are"):
        predict_calls(COHORT, make_model_with_maps(), boundary="Sneathia,Dialister")
    with pytest.raises(InputError, match="no boundary maps"):
        predict_calls(COHORT, get_trained_model(), boundary="Sneathia,Dialister")


def test_renamed_training_table_triggers_overlap_warning():
    renamed = replace(simulate(120, 15), name="other.tsv")
    assert (
        "not a validation" in compute_validation(renamed, get_trained_model(), ValidateSettings()).warnings[0]
    )


@pytest.mark.parametrize("copy", [None, "Ravel_2011_16S_BV_st04.xlsx", "BV Dataset copy.csv"])
def test_builtin_model_warns_on_copies_of_training_cohorts(data_dir, copy):
    source = data_dir / "ravel2011" / copy if copy else "ravel2011"
    cohort = load_cohort(source, InputOptions(label=copy and "Nugent score"))
    assert "trained on ravel2011," in compute_validation(cohort, load_model(), ValidateSettings()).warnings[0]


def test_renamed_public_cohorts_are_identified(data_dir):
    for name in _PUBLIC_FINGERPRINTS:
        cohort = load_cohort(name, InputOptions(), keep_empty=True)
        assert detect_public_cohorts(replace(cohort, name="copy", study=None, checksums={})) == {name}


def test_inapplicable_baseline_is_omitted_with_note():
    abundances = replace(
        COHORT, table=replace(COHORT.table, values=COHORT.table.to_relative_abundance(), unit="proportion")
    )
    result = compute_validation(abundances, get_trained_model(), ValidateSettings(), build_rule_baselines())
    assert "molBV" not in set(result.tables["performance"]["model"]) and "read counts" in result.notes[0]


def test_unlabelled_cohort_raises_input_error():
    with pytest.raises(InputError, match="`label`"):
        compute_validation(replace(COHORT, labels=None), get_trained_model(), ValidateSettings())


def test_every_figure_is_drawn(result):
    plots = [
        block for section in build_sections(result) for block in section.blocks if isinstance(block, Plot)
    ]
    assert len(plots) == 8 and all(plot.draw().axes for plot in plots)


@pytest.mark.parametrize("rows", [np.arange(6), np.flatnonzero(COHORT.labels.y == 0)])
def test_small_or_single_class_cohort_has_no_balanced_accuracy(rows):
    result = compute_validation(
        COHORT.take(rows), make_model_with_maps(), ValidateSettings(), build_rule_baselines()
    )
    assert result.tables["performance"]["balanced_accuracy"].isna().all()
    assert "too few to tell" in render_page("Small", build_sections(result))


def test_sampling_probabilities_weight_every_estimate():
    probabilities = np.where(np.arange(150) % 3 == 0, 0.25, 1)
    sampled = replace(COHORT, metadata=COHORT.metadata.assign(sampling_probability=probabilities))
    repeated = COHORT.take(np.repeat(np.arange(150), (1 / probabilities).astype(int)))
    actual, expected = (
        compute_validation(cohort, load_model(), ValidateSettings(correct_background=False)).tables
        for cohort in (sampled, repeated)
    )
    for table, columns in {
        "performance": ["sensitivity", "specificity", "auc", "average_precision", "ppv"],
        "errors_by_nugent_band": ["error", "called_positive", "nugent_absolute_error"],
        "calibration": ["mean_score", "observed"],
    }.items():
        assert actual[table].loc[0, columns].tolist() == pytest.approx(
            expected[table].loc[0, columns].tolist()
        )


@pytest.mark.parametrize("cell", ["0", "40", "high"])
def test_invalid_sampling_probability_is_rejected(cell):
    cohort = replace(COHORT, metadata=COHORT.metadata.assign(sampling_probability=cell))
    with pytest.raises(InputError, match=f"sample 'sim00001' has '{cell}'"):
        compute_validation(cohort, get_trained_model(), ValidateSettings())


def test_category_tables_match_the_predictions():
    tables = compute_validation(COHORT, load_model("molbv"), ValidateSettings()).tables
    samples, observed = tables["predictions"], COHORT.labels.category
    names = ["normal", "intermediate", "bv"]
    expected = [
        [sum(samples["nugent_category"][observed == row] == name) for name in names] for row in range(3)
    ]
    assert tables["category_confusion"][names].to_numpy().tolist() == expected
    assert tables["category_agreement"]["recall_bv"][0] == pytest.approx(expected[2][2] / sum(expected[2]))
    specificity = np.mean(samples["call"][observed == 0] == "negative")
    assert tables["performance_without_intermediate"]["specificity"][0] == pytest.approx(specificity)


def test_threshold_applies_to_the_model_only(result):
    settings = ValidateSettings(threshold=0.99)
    table = compute_validation(COHORT, get_trained_model(), settings, build_rule_baselines()).tables
    actual, default = (each["performance"]["sensitivity"][:4].tolist() for each in (table, result.tables))
    probability = table["predictions"]["probability"][COHORT.labels.y == 1]
    assert actual == pytest.approx([np.mean(probability >= 0.99), *default[1:]])


def test_training_cohort_shows_its_left_out_accuracy(data_dir):
    model, name = load_model(), "usyk2022_molbv"
    (row,) = (row for row in model.card["by_cohort"] if (row["model"], row["cohort"]) == ("builtin", name))
    warnings = compute_validation(load_cohort(name, InputOptions()), model, ValidateSettings()).warnings
    assert (
        f"left out of training, its balanced accuracy there is {row['balanced_accuracy']:.3f}" in warnings[0]
    )
