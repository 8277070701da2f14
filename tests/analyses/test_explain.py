from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logit
from sklearn.naive_bayes import GaussianNB

from bvkit.analyses.explain import boundaries, effects
from bvkit.analyses.explain.job import ExplainJob
from bvkit.analyses.explain.pairs import PairRequest
from bvkit.analyses.explain.permutation import permute_split
from bvkit.analyses.explain.settings import ExplainSettings
from bvkit.cohort.simulate import DYSBIOTIC, PLANTED, POPULATION_SPECIFIC, PROTECTIVE, simulate
from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions
from bvkit.evaluation.metrics import compute_balanced_accuracy
from bvkit.execution.tasks import Runner
from bvkit.io.load import load_cohort
from bvkit.model.scorers import LinearScorer
from bvkit.training.pipeline import LEARNERS
from tests.analyses.explain_cases import replace_table_fields, run_comparison, run_explanation

SMALL_COHORT = replace(simulate(80, 10, populations=("All",)), population=None)


@pytest.fixture(scope="module")
def comparison():
    return run_comparison(simulate(), models=("logistic", "forest"), selectors=None, repeats=2)


@pytest.fixture(scope="module")
def result(comparison):
    return run_explanation(comparison)


def test_population_specific_taxon_is_important_only_in_its_population(result):
    table = result.tables["permutation_importance"]
    specific = table[table["feature"] == POPULATION_SPECIFIC].set_index("population")
    assert specific.loc["Group A", "importance_low"] > 0.05
    assert not specific.loc["Group B", "above_zero"]
    shared = result.tables["shared_taxa"]
    assert shared.loc[shared["scope"] == "specific", ["feature", "populations"]].to_numpy().tolist() == [
        [POPULATION_SPECIFIC, "Group A"]
    ]
    assert set(shared["feature"]) <= {*PLANTED, POPULATION_SPECIFIC, "Lactobacillus iners"}


def test_directions_and_map_axes_match_simulated_effects(result):
    total = result.tables["permutation_importance"].query("population == 'Total'").set_index("feature")
    assert total.loc[list(PLANTED), "direction"].tolist() == ["lowers", "raises", "raises", "raises"]
    assert total["importance"].is_monotonic_decreasing
    selected = {boundary.population: boundary for boundary in result.maps if boundary.is_selected}
    assert list(selected) == ["Total", "Group A", "Group B"]
    assert selected["Group B"].taxon_x == PROTECTIVE
    assert selected["Group B"].taxon_y in DYSBIOTIC


def test_map_metrics_match_brute_force_on_test_rows(comparison, result):
    dataset, row = result.dataset, result.tables["boundaries"].query("population == 'Group B'").iloc[0]
    coordinates = dataset.X[:, [dataset.features.index(name) for name in row[["taxon_x", "taxon_y"]]]]
    fidelity, accuracy = [], []
    for split_index, (train, test) in enumerate(comparison.splits["Group B"]):
        fitted = comparison.refit("Group B", split_index)
        model_calls = fitted.predict_probability(dataset.X) >= fitted.threshold
        calls = model_calls[train][
            np.linalg.norm(coordinates[test, None] - coordinates[train], axis=2).argmin(axis=1)
        ]
        fidelity.append(np.mean(calls == model_calls[test]))
        accuracy.append(compute_balanced_accuracy(dataset.y[test], calls))
    assert row["fidelity"] == pytest.approx(np.mean(fidelity))
    assert row["balanced_accuracy"] == pytest.approx(np.mean(accuracy))


def test_clusters_and_nested_pair_are_independent_of_test_rows(comparison):
    dataset, specification = comparison.dataset, comparison.get_fit_specification("Total", 0)
    X, y, test = dataset.X.copy(), dataset.y.copy(), specification.split.test
    X[test], y[test] = np.random.default_rng(0).dirichlet(np.ones(X.shape[1]), test.size), 1 - y[test]
    settings = ExplainSettings(cluster_correlation=0.3)
    original, perturbed = (
        permute_split(
            ExplainJob(
                variant,
                settings,
                PairRequest.from_settings(variant, settings),
                variant.get_population_rows(),
                {("Total", 0): specification},
            ),
            ("Total", 0),
        )
        for variant in (dataset, replace(dataset, X=X, y=y))
    )
    assert original["cluster_ids"].max() >= 0
    assert (original["cluster_ids"] == perturbed["cluster_ids"]).all()
    assert original["nested_pair"] == perturbed["nested_pair"] != []


def test_duplicate_taxa_are_important_only_when_permuted_jointly():
    cohort = simulate(200, 8, populations=("All",), signal=2)
    counts = cohort.table.values.toarray()
    values = np.column_stack([np.tile(counts[:, [1]] / 10, 10), counts.sum(axis=1) - counts[:, 1]])
    values = np.column_stack(
        [values[:, :10], np.random.default_rng(0).dirichlet([0.1] * 20, 200) * values[:, 10:]]
    )
    names = tuple(f"copy {n}" if n < 10 else f"noise {n}" for n in range(30))
    cohort = replace(
        replace_table_fields(cohort, values=sparse.csr_array(values), features=names), population=None
    )
    tables = run_explanation(run_comparison(cohort, models=("forest",))).tables
    cluster = tables["cluster_importance"].iloc[0]
    assert set(cluster["members"].split(" | ")) == set(names[:10])
    assert cluster["importance"] > 0.3 > 0.05 > tables["permutation_importance"]["importance"].max()
    assert cluster["hides_members"]
    assert tables["permutation_importance"]["in_cluster"].sum() == 10


def test_duplicated_samples_do_not_narrow_confidence_intervals():
    triplicated = SMALL_COHORT.take(np.repeat(np.arange(80), 3))
    widths = []
    for cohort in (SMALL_COHORT, replace_table_fields(triplicated, sample_ids=tuple(map(str, range(240))))):
        table = run_explanation(run_comparison(cohort)).tables["permutation_importance"]
        widths.append((table["importance_high"] - table["importance_low"]).mean())
    assert widths[1] > 0.85 * widths[0]


@pytest.mark.parametrize(
    ("model", "transform"), [*zip(LEARNERS, ["clr", "shares", "log", "log", "log"], strict=True)]
)
def test_ice_curves_equal_model_probabilities_of_reclosed_samples(model, transform):
    comparison = run_comparison(
        SMALL_COHORT, models=(model,), selectors=("ttest",), transform=transform, repeats=1
    )
    fitted, X = comparison.refit("Total", 0), comparison.dataset.X
    grids = effects.build_abundance_grids(X, np.arange(80), np.array([1, 4, 0]))
    curves = effects.compute_ice_curves(fitted, comparison.dataset, np.arange(80), np.arange(9), grids)
    for curve, (column, grid) in zip(curves, grids.items(), strict=True):
        others = np.delete(X[:9], column, axis=1)
        others /= others.sum(axis=1, keepdims=True)
        expected = [
            fitted.predict_probability(np.insert(others * (1 - abundance), column, abundance, axis=1))
            for abundance in grid
        ]
        assert curve == pytest.approx(np.transpose(expected), abs=1e-9)
    assert run_explanation(comparison).tables["permutation_importance"]["importance"].max() > 0


def test_threshold_crossing_matches_known_linear_model():
    comparison = run_comparison(SMALL_COHORT, repeats=1)
    fitted, dataset = comparison.refit("Total", 0), replace(comparison.dataset, X=np.full((2, 10), 0.1))
    scorer = LinearScorer(coef=40.0 * (np.arange(10) == 1), intercept=logit(fitted.threshold) - 40 * 0.03)
    grids = {1: np.r_[0, np.geomspace(1e-4, 0.2, 31)], 2: np.linspace(0, 0.2, 32)}
    curves = effects.compute_ice_curves(
        replace(fitted, fitted_learner=scorer), dataset, np.arange(2), np.arange(2), grids
    )
    crossings = effects.find_threshold_crossings(curves - fitted.threshold, np.array(list(grids.values())))
    assert crossings["crossing_abundance"][0] == pytest.approx(0.03, rel=0.01)
    assert np.isnan(crossings["crossing_abundance"][1]).all()


def test_disagreement_compares_splits_that_test_the_same_sample():
    assert (
        boundaries.compute_disagreement(np.array([0, 0, 0, 1, 1, 2]), np.array([1, 1, 0, 0, 0, 1])) == 2 / 4
    )
    assert np.isnan(boundaries.compute_disagreement(np.arange(3), np.ones(3)))


def test_named_pairs_are_mapped_or_rejected_with_a_reason():
    cohort = simulate(160, 10)
    counts = cohort.table.values.toarray()
    counts[cohort.population == "Group B", 2] = 0
    comparison = run_comparison(replace_table_fields(cohort, values=sparse.csr_array(counts)))
    pairs = ("lactobacillus_crispatus vs Atopobium vaginae", f"{PROTECTIVE} vs Prevotella bivia")
    result = run_explanation(
        comparison, pair=(*pairs, f"{PROTECTIVE} vs Gardnerela vaginalis", "Finegoldia vs finegoldia")
    )
    assert {(m.taxon_x, m.taxon_y) for m in result.maps} == {(PROTECTIVE, name) for name in DYSBIOTIC[1:]}
    table = result.tables["boundaries"].query("population == 'Group B'")
    assert table["reason"].tolist() == [
        "",
        "Prevotella bivia is absent from all 80 samples.",
        "The table has no taxon 'Gardnerela vaginalis'. Did you mean 'Gardnerella vaginalis'?",
        "Both names mean the same taxon.",
    ]
    assert table["fidelity"].isna().tolist() == [False, True, True, True]


def test_named_axis_taxa_form_all_pairs_and_unnamed_axis_uses_top_taxa():
    comparison = run_comparison(SMALL_COHORT)
    both_named = run_explanation(
        comparison, protective=(PROTECTIVE, "Lactobacillus iners"), dysbiotic=DYSBIOTIC
    )
    assert len({(m.taxon_x, m.taxon_y) for m in both_named.maps}) == 6
    one_named = run_explanation(comparison, protective=("Lactobacillus iners",))
    assert [m.taxon_x for m in one_named.maps] == ["Lactobacillus iners"] * 2
    assert {m.taxon_y for m in one_named.maps} <= {*DYSBIOTIC, POPULATION_SPECIFIC}


@pytest.mark.parametrize(
    "options",
    [{"pair": ("a,b",)}, {"pair": ("a vs b vs c",)}, {"protective": tuple("abcdefghijk"), "map_taxa": 10}],
)
def test_malformed_or_too_many_pairs_raise_input_error(options):
    with pytest.raises(InputError, match=r"(--|`)pair\b"):
        ExplainSettings(**options)


def test_custom_estimator_and_covariate_with_missing_values_are_explained():
    cohort = replace(simulate(80, 10, signal=0), population=None)
    ph = np.where(np.arange(80) % 9, np.random.default_rng(0).normal(4 + cohort.labels.y, 0.1), np.nan)
    comparison = run_comparison(replace(cohort, covariates={"ph": ph}), {"bayes": GaussianNB()}, models=())
    result = run_explanation(comparison)
    assert result.pipelines["Total"].model == "bayes"
    assert result.tables["permutation_importance"]["feature"][0] == "ph"
    assert "ph" not in {*result.tables["turning_points"]["feature"], *result.tables["boundaries"]["taxon_y"]}


def test_tables_are_independent_of_worker_count(comparison, result):
    parallel_result = run_explanation(comparison, Runner(jobs=2, backend="threading"))
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(table, parallel_result.tables[name])


def test_selected_ravel_map_has_high_fidelity(data_dir):
    cohort = replace(load_cohort("ravel2011", InputOptions()), population=None)
    result = run_explanation(run_comparison(cohort, models=("forest",), repeats=2), map_taxa=4)
    assert result.tables["boundary_choice"]["fidelity"][0] >= 0.88


def test_clr_centering_is_not_attributed_to_rare_taxa():
    cohort = simulate(120, 8)
    values = sparse.hstack([cohort.table.values, 5 * sparse.eye_array(120, 30)], format="csr")
    rare_taxa = tuple(f"rare {index}" for index in range(30))
    extended_cohort = replace_table_fields(cohort, values=values, features=cohort.table.features + rare_taxa)
    tables = run_explanation(
        run_comparison(replace(extended_cohort, population=None), transform="clr")
    ).tables
    importance = tables["permutation_importance"].set_index("feature")
    assert (importance.loc[list(rare_taxa), "probability_shift"] == 0).all()
    assert importance.loc[PROTECTIVE, "direction"] == "lowers"
    assert not any("rare" in members for members in tables["cluster_importance"]["members"])
