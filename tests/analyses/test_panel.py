from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logit

import bvkit
from bvkit.analyses.panel.compute import build_job, compute_panel
from bvkit.analyses.panel.constraints import resolve_targets
from bvkit.analyses.panel.curves import RATIOS, RELATIVE_ABUNDANCE
from bvkit.analyses.panel.nested import compute_panel_accuracy, evaluate_split
from bvkit.analyses.panel.section import build_sections
from bvkit.analyses.panel.settings import PanelSettings
from bvkit.analyses.panel.targets import build_target_set
from bvkit.cohort.simulate import PLANTED, POPULATION_SPECIFIC, simulate
from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions
from bvkit.execution.tasks import Runner
from bvkit.io.load import load_cohort
from bvkit.report.page import render_page
from bvkit.training.dataset import Dataset
from tests.cohort.factories import make_cohort

QUICK_SETTINGS = PanelSettings(effort="quick", panel_max=5)


def run_panel(cohort, runner=None, **changes):
    settings = replace(QUICK_SETTINGS, **changes)
    return compute_panel(Dataset.from_cohort(cohort, settings), settings, runner or Runner())


def create_job(cohort, settings=QUICK_SETTINGS):
    return build_job(Dataset.from_cohort(cohort, settings), settings)


def replace_values(cohort, values):
    return replace(cohort, table=replace(cohort.table, values=sparse.csr_array(values)))


def get_cohort_performance(result):
    return result.tables["panel_performance"].query("population == 'Total'").set_index("basis")


@pytest.fixture(scope="module")
def cohort():
    return simulate()


@pytest.fixture(scope="module")
def result(cohort):
    return run_panel(cohort)


def test_simulated_taxa_are_selected_first(result):
    assert set(result.tables["panel"]["feature"][:3]) <= {
        *PLANTED,
        POPULATION_SPECIFIC,
        "Lactobacillus iners",
        "Lactobacillus",
    }
    assert get_cohort_performance(result).loc["ratios", "balanced_accuracy"] > 0.8
    assert result.tables["panel_frequency"]["chosen"].sum() == pytest.approx(result.sizes["ratios"])


def test_panel_transfers_between_public_cohorts_and_keeps_bvab2(data_dir):
    merged = bvkit.merge(
        [load_cohort(name, InputOptions()) for name in ("ravel2011", "srinivasan2012")]
    ).cohort
    result = run_panel(merged)
    names = [target.name for target in create_job(merged).samples.target_set.targets]
    assert "Amygdalobacter indicium" in names and "Lactobacillales" not in names
    by_study = result.tables["panel_by_study"]
    assert by_study["study"].tolist() == ["ravel2011", "srinivasan2012"]
    accuracy = get_cohort_performance(result).loc["ratios", "balanced_accuracy"]
    assert accuracy == pytest.approx(by_study["balanced_accuracy"].mean()) and accuracy > 0.8
    assert build_sections(result)[0].findings[0].startswith("Leaving out each of 2 studies")


def test_targets_are_named_taxa_with_their_features_summed():
    lineages = {
        "ASV1": "g__Lactobacillus;s__iners",
        "ASV2": "g__Lactobacillus;s__iners",
        "ASV3": "g__Lactobacillus;s__crispatus",
        "ASV4": "o__Lactobacillales",
        "ASV5": "Ruminococcaceae_3",
    }
    table = make_cohort("a", {name: [1] for name in lineages}).table
    targets = build_target_set(replace(table, lineages=tuple(lineages.values()))).targets
    assert {target.name: target.members for target in targets} == {
        "Lactobacillus": (0, 1, 2),
        "Lactobacillus iners": (0, 1),
        "Lactobacillus crispatus": (2,),
        "Amygdalobacter indicium": (4,),
    }
    assert targets[0].overlaps(targets[1]) and not targets[1].overlaps(targets[2])


def test_directions_match_univariate_associations_and_targets_are_disjoint(result):
    members = result.tables["panel"].query("in_panel")
    assert (members["coefficient"] * (members["auc"] - 0.5) >= 0).all()
    names = result.tables["panel"]["name"]
    assert not any(first.startswith(f"{second} ") for first in names for second in names)


def test_one_study_points_to_calibrate_and_size_matches_curve(result):
    assert "calibrate" in build_sections(result)[0].warnings[0]
    for basis, rows in result.tables["panel_curve"].query("within_margin").groupby("basis"):
        assert result.sizes[basis] == rows["size"].min()


def test_assay_table_restricts_the_candidates(cohort, tmp_path):
    path = tmp_path / "plate.csv"
    path.write_text(
        "sample,L. crispatus,G. vaginalis,A. vaginae,Mobiluncus\nA,52000,ND,8.4e6,300\nB,ND,3100,7e7,0\n"
    )
    target_set, constraints = resolve_targets(
        Dataset.from_cohort(cohort, QUICK_SETTINGS), replace(QUICK_SETTINGS, panel_targets=(str(path),))
    )
    names = {target_set.targets[index].name for index in constraints.allowed}
    assert names == {"Lactobacillus crispatus", "Gardnerella", "Fannyhessea vaginae"}
    assert constraints.unavailable_names == ("Mobiluncus",)


def test_labels_without_signal_score_at_chance_despite_repeated_subjects():
    result = run_panel(simulate(80, 120, visits=4, signal=0))
    scores = get_cohort_performance(result)
    assert (scores["balanced_accuracy_low"] < 0.5).all()
    assert result.tables["panel_curve"]["balanced_accuracy"].mean() < 0.57
    assert build_sections(result)[0].findings == ["No panel can be recommended."]
    assert "chance" in result.model.card["warnings"][-1]


def test_split_selections_are_independent_of_test_rows(cohort):
    settings = replace(QUICK_SETTINGS, target_sensitivity=0.9)
    job = create_job(cohort, settings)
    dataset, samples, rows = job.dataset, job.samples, job.splits[0].test[10:]
    X, values, y, response = (
        array.copy() for array in (dataset.X, samples.values, dataset.y, samples.response)
    )
    X[rows], values[rows], y[rows], response[rows] = X[rows, ::-1], values[rows, ::-1], 1 - y[rows], 0.5
    perturbed_job = replace(
        job,
        dataset=replace(dataset, X=X, y=y),
        samples=replace(samples, values=values, y=y, response=response),
    )
    original, perturbed = evaluate_split(job, (0, 0)), evaluate_split(perturbed_job, (0, 0))
    for name, values in original.items():
        np.testing.assert_array_equal(np.array(values)[..., :10], np.array(perturbed[name])[..., :10])


def test_ratio_scores_are_invariant_to_total_load(cohort):
    job = create_job(cohort)
    values, path = job.samples.values, job.search_panels(np.arange(job.dataset.y.size))
    rescaled = values * np.random.default_rng(0).uniform(0.1, 1e6, (len(values), 1))
    scores, rescaled_scores, empty_scores = (
        path.score_sizes(variant, job.constraints)[:, 3] for variant in (values, rescaled, 0 * values)
    )
    np.testing.assert_allclose(rescaled_scores[RATIOS], scores[RATIOS])
    assert np.isnan(empty_scores[RATIOS]).all() and not np.isnan(empty_scores[RELATIVE_ABUNDANCE]).any()


def test_no_call_counts_as_half_an_error():
    assert compute_panel_accuracy(np.array([0, 1, 0, 1]), np.array([np.nan, np.nan, 0.1, 0.9]), 0.5) == 0.75


@pytest.mark.parametrize(
    ("accuracy", "size"),
    [([0.89, 0.85, 0.89, 0.9, 0.8], 1), ([0.5, 0.6, 0.7, 0.8, 0.89], 5), ([0.5, 0.8, 0.7, 0.6, 0.7], 2)],
)
def test_selected_size_is_the_smallest_within_margin_or_the_best(cohort, accuracy, size):
    job = create_job(cohort)
    assert job.select_size(RELATIVE_ABUNDANCE, np.array([np.nan, *accuracy]), full_accuracy=0.9) == size


def test_saved_model_matches_evaluated_model_and_accepts_assay_copies(result, cohort, tmp_path):
    job, model = create_job(cohort), result.model
    path, members = job.search_panels(np.arange(job.dataset.y.size), "all"), list(model.inputs.names)
    scores = path.score_sizes(job.samples.values, job.constraints)[RATIOS, len(members)]
    model.save(tmp_path / "panel.bvm")
    calls = bvkit.predict(cohort, tmp_path / "panel.bvm").calls
    expected, is_called = calls["probability"], ~np.isnan(scores)
    assert np.corrcoef(logit(scores[is_called]), logit(expected[is_called]))[0, 1] > 1 - 1e-9
    np.testing.assert_array_equal(calls["call"] == "positive", scores >= 0.5)

    load = np.random.default_rng(0).uniform(1e8, 1e10, (scores.size, 1))
    values = job.samples.values[:, path.order[: len(members)]]
    copies = pd.DataFrame((values * load).round(), cohort.table.sample_ids, members).astype(object)
    copies.iloc[0] = 0
    copies.mask(copies == 0, "Undetermined").iloc[:, ::-1].to_csv(tmp_path / "qpcr.csv", index_label="sample")
    calls = bvkit.predict(bvkit.read(tmp_path / "qpcr.csv", keep_empty=True), tmp_path / "panel.bvm").calls
    assert calls["call"][0] == "no_call"
    np.testing.assert_allclose(calls["probability"][1:], expected[1:], atol=2e-3)


def test_include_and_exclude_constrain_the_panel(cohort, result):
    top_taxon = result.tables["panel"]["feature"][0]
    constrained = run_panel(
        cohort, panel_include=("Ureaplasma", "Finegoldia", "Veillonella"), panel_exclude=(top_taxon,)
    )
    assert constrained.model.inputs.names[:3] == ("Ureaplasma", "Finegoldia", "Veillonella")
    assert constrained.tables["panel_curve"]["size"].min() == 3
    assert not any(table.isin([top_taxon]).any(axis=None) for table in constrained.tables.values())


def test_duplicate_taxon_is_a_substitute(cohort):
    features, values = cohort.table.features, cohort.table.values.toarray()
    values[:, features.index("Haemophilus")] = values[
        :, [name.startswith("Gardnerella") for name in features].index(True)
    ]
    names = ("Gardnerella", "Lactobacillus crispatus")
    duplicated = run_panel(replace_values(cohort, values), panel_max=2, panel_include=names)
    (row,) = duplicated.tables["panel_stand_ins"].query("correlation > 0.999").itertuples()
    assert row.stand_in_name == "Haemophilus" and row.change > row.change_if_dropped


@pytest.mark.parametrize("metric", ["sensitivity", "specificity"])
def test_target_metric_sets_the_threshold(metric):
    cohort = simulate(400, 15, signal=0.5)
    default_result, targeted_result = run_panel(cohort), run_panel(cohort, **{f"target_{metric}": 0.95})
    assert (
        get_cohort_performance(default_result).loc["ratios", metric]
        < 0.9
        < get_cohort_performance(targeted_result).loc["ratios", metric]
    )
    assert (targeted_result.model.threshold < default_result.model.threshold) == (metric == "sensitivity")


def test_tables_are_independent_of_worker_count(cohort, result):
    for name, table in run_panel(cohort, Runner(jobs=2, backend="threading")).tables.items():
        pd.testing.assert_frame_equal(table, result.tables[name], check_exact=True)


def test_covariates_are_ignored(cohort, result):
    with_covariate = run_panel(replace(cohort, covariates={"ph": cohort.labels.y + 4.0}))
    pd.testing.assert_frame_equal(with_covariate.tables["panel_curve"], result.tables["panel_curve"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"panel_include": ("Ureaplasm",)}, "Did you mean 'Ureaplasma'"),
        ({"panel_exclude": ("nothing",)}, "`panel_exclude` names 'nothing'"),
        ({"panel_include": ("Ureaplasma",), "panel_exclude": ("Ureaplasma",)}, "both name"),
        ({"panel_include": ("Lactobacillus", "L. iners")}, "one contains the other"),
        ({"panel_include": PLANTED, "panel_max": 3}, "panel.max.* 3"),
    ],
)
def test_invalid_taxon_settings_raise_input_error(cohort, changes, message):
    with pytest.raises(InputError, match=message):
        run_panel(cohort, **changes)


def test_insufficient_data_gives_skip_reason_and_no_model(cohort):
    few_subjects = run_panel(simulate(12))
    one_taxon = run_panel(cohort, panel_targets=cohort.table.features[:1])
    for result, reason in (
        (few_subjects, few_subjects.dataset.check_sample_size()),
        (one_taxon, "fewer than two"),
    ):
        assert result.model is None
        assert reason in build_sections(result)[0].explanation


def test_finding_names_all_panel_members(result):
    section, specification = build_sections(result)
    assert specification.documents["panel_specification.md"] == bvkit.specify(result.model)
    assert all(name in section.findings[0] for name in result.model.inputs.names)
    assert "Minimal panel of taxa" in render_page("Panel", [section])


def test_taxon_settings_accept_synonyms_and_any_case(cohort):
    settings = replace(QUICK_SETTINGS, panel_include=("Atopobium vaginae", "ureaplasma"))
    dataset = Dataset.from_cohort(cohort, settings)
    target_set, constraints = resolve_targets(dataset, settings)
    features = [target_set.targets[index].feature for index in constraints.include]
    assert features == ["Fannyhessea vaginae", "Ureaplasma"]


def test_constant_table_gives_no_panel(cohort):
    dataset = Dataset.from_cohort(cohort, QUICK_SETTINGS)
    result = compute_panel(replace(dataset, X=np.full(dataset.X.shape, 0.01)), QUICK_SETTINGS, Runner())
    assert result.model is None and "no taxon varies" in result.skip_reason
