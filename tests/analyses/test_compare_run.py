import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from bvkit.analyses.compare.selection import create_difference_rng
from bvkit.analyses.compare.selection_score import compute_selection_score
from bvkit.analyses.compare.selector_tests import run_selector_tests
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.cohort.merge import merge_cohorts
from bvkit.cohort.simulate import simulate
from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.splits import Split, split_k_fold
from bvkit.execution.tasks import Runner
from bvkit.io.load import load_cohort
from bvkit.training.pipeline import LEARNERS, Pipeline, fit_pipelines
from bvkit.training.selectors import SELECTORS
from tests.analyses.comparing import get_estimates, make_dataset, run_comparison

KEY_COLUMNS = ["population", "model", "selector"]


@pytest.fixture(scope="module")
def result():
    return run_comparison(simulate(160, 25, signal=0.7), models=("logistic", "forest"), trials=2)


def replace_labels(cohort, y):
    return replace(cohort, labels=replace(cohort.labels, y=y.astype(np.int8)))


def test_performance_matches_stored_sample_scores(result):
    def compute_expected_metrics(rows):
        splits = [split for _, split in rows.groupby("split")]
        aucs = [roc_auc_score(split["label"], split["score"]) for split in splits]
        return pd.Series(
            {
                "balanced_accuracy": balanced_accuracy_score(rows["label"], rows["call"]),
                "auc": np.average(aucs, weights=[split["label"].sum() for split in splits]),
            }
        )

    expected = result.tables["sample_scores"].groupby(KEY_COLUMNS).apply(compute_expected_metrics)
    table = result.tables["performance"].set_index(KEY_COLUMNS).sort_index()
    pd.testing.assert_frame_equal(table[["balanced_accuracy", "auc"]], expected)
    assert (table["balanced_accuracy_low"] < table["balanced_accuracy"]).all()
    assert table.xs("forest", level="model")["train_auc"].min() > 0.999


def test_default_scheme_tests_every_sample_once_per_repeat(result):
    assert sorted(result.nested_predictions["Total"].rows) == list(range(160))


def test_refit_reproduces_stored_scores(result):
    stored = result.tables["sample_scores"].set_index([*KEY_COLUMNS, "split"]).sort_index()["score"]
    for pipeline in result.pipelines:
        specification = pickle.loads(pickle.dumps(result.get_fit_specification("Group B", 1, pipeline)))
        scores = specification.fit(result.dataset).predict_probability(
            result.dataset.X[result.splits["Group B"][1].test]
        )
        np.testing.assert_array_equal(scores, stored["Group B", pipeline.model, pipeline.selector, 2])


def test_nested_estimate_uses_inner_winner_of_each_split():
    result = run_comparison(simulate(160, 25, signal=0.7), scheme="holdout", winner="highest")
    fits = result.tables["performance_by_split"].query("population == 'Total'")
    nested_fits = fits.query("nested_choice").set_index("split").sort_index()
    assert nested_fits["inner_stable_score"].equals(fits.groupby("split")["inner_stable_score"].max())
    assert get_estimates(result)["balanced_accuracy"] == pytest.approx(
        nested_fits["balanced_accuracy"].mean()
    )


def test_selection_score_prefers_low_variance_to_slightly_higher_mean():
    dataset = make_dataset(replace_labels(simulate(400, 6), np.arange(400) % 2))
    rows = np.arange(400)
    splits = {k: Split(rows[rows // 100 != k], rows[rows // 100 == k]) for k in range(4)}

    def make_predictions(*error_counts):
        calls = {
            k: (rows[:100] % 2 == 1) ^ (rows[:100] < error_count)
            for k, error_count in enumerate(error_counts)
        }
        predictions = {k: (call * 1.0, call) for k, call in calls.items()}
        return HeldOutPredictions.from_splits(dataset.y, dataset.subject_ids, splits, predictions)

    low_variance, high_variance, inaccurate = (
        make_predictions(10, 10, 12, 10),
        make_predictions(0, 20, 2, 18),
        make_predictions(40, 42, 40, 38),
    )
    assert high_variance.balanced_accuracy > low_variance.balanced_accuracy
    assert compute_selection_score(low_variance) > compute_selection_score(high_variance)
    assert low_variance.compare_balanced_accuracy(high_variance, create_difference_rng(0)).p_value > 0.5
    assert low_variance.compare_balanced_accuracy(inaccurate, create_difference_rng(0)).p_value < 0.01


def test_uninformative_model_is_behind_and_similar_pipeline_is_equivalent():
    uninformative = KNeighborsClassifier(metric="hamming", n_neighbors=1)
    result = run_comparison(
        simulate(240, 30, populations=list("A")), estimators={"hamming": uninformative}, repeats=2
    )
    standing = (
        result.tables["performance"].query("population == 'Total'").groupby("model")["standing"].agg(set)
    )
    assert standing.to_dict() == {"hamming": {"behind"}, "logistic": {"winner", "equivalent"}}


def test_held_out_rows_do_not_affect_fitting_or_nested_choice():
    cohort = replace(simulate(70, 30, visits=2), population=None)
    cohort = replace(cohort, study=np.repeat(np.array(["a", "b"], dtype=object), 70))
    options = {"scheme": "study", "models": LEARNERS, "selectors": ("ttest", "gini"), "trials": 3}
    options |= {"min_prevalence": 0.2, "transform": "clr", "target_sensitivity": 0.9}
    other = simulate(70, 30, visits=2, seed=1)
    values = sparse.vstack([other.table.values[:70], cohort.table.values[70:]], format="csr")
    changed = replace(cohort, table=replace(cohort.table, values=values))
    changed = replace_labels(changed, np.r_[1 - cohort.labels.y[:70], cohort.labels.y[70:]])
    before, after = run_comparison(cohort, **options), run_comparison(changed, **options)
    fits_before, fits_after = (
        run.tables["performance_by_split"].query("split == 1") for run in (before, after)
    )
    fitted_columns = [
        "settings",
        "threshold",
        "features",
        "inner_stable_score",
        "nested_choice",
        "train_brier",
    ]
    pd.testing.assert_frame_equal(fits_before[fitted_columns], fits_after[fitted_columns])
    assert fits_before["auc"].notna().all() and not fits_before["auc"].equals(fits_after["auc"])
    for pipeline in before.pipelines:
        np.testing.assert_array_equal(
            *(run.refit("Total", 0, pipeline).feature_indices for run in (before, after))
        )


def test_permuted_labels_score_at_chance_unless_selection_leaks():
    cohort = replace(simulate(120, 2040), population=None)
    permuted_cohorts = [
        replace_labels(cohort, np.random.default_rng(n).permutation(cohort.labels.y)) for n in range(4)
    ]
    selectors = ("none", "ftest", "ttest", "pbsig", "gini")
    results = [
        run_comparison(permuted, models=("forest",), selectors=selectors) for permuted in permuted_cohorts
    ]
    means = pd.concat(run.tables["performance"] for run in results).groupby("selector")["balanced_accuracy"]
    assert means.count().min() == 4 and (means.mean() - 0.5).abs().max() < 0.08
    assert np.mean([get_estimates(run)["balanced_accuracy"] for run in results]) == pytest.approx(
        0.5, abs=0.08
    )
    leaky = run_comparison(
        permuted_cohorts[0], models=("forest",), selectors=("ttest",), select_before_split=True
    )
    assert get_estimates(leaky)["balanced_accuracy"] > 0.75


def test_every_selector_scores_at_chance_on_permuted_labels():
    cohort = replace(simulate(120, 2040), population=None)
    permuted_cohorts = [
        replace_labels(cohort, np.random.default_rng(n).permutation(cohort.labels.y)) for n in range(4)
    ]
    settings, scores = CompareSettings(effort="quick"), {name: [] for name in SELECTORS}
    for seed, permuted in enumerate(permuted_cohorts):
        dataset = make_dataset(permuted)
        for train, test in split_k_fold(dataset.y, dataset.subject_ids, 2, np.random.default_rng(seed)):
            pipelines = [Pipeline("logistic", name) for name in SELECTORS]
            for pipeline, fitted in fit_pipelines(dataset, train, pipelines, settings, seed).items():
                # Noise often gives an empty selection, which is scored as a constant prediction.
                test_scores = (
                    0 * test if isinstance(fitted, str) else fitted.predict_probability(dataset.X[test])
                )
                scores[pipeline.selector].append(roc_auc_score(dataset.y[test], test_scores))
    # Over 480 held-out samples, the standard error is about 0.03.
    assert {name: np.mean(aucs) for name, aucs in scores.items()} == pytest.approx(
        dict.fromkeys(SELECTORS, 0.5), abs=0.09
    )


@pytest.mark.parametrize(
    ("values", "options", "reason"),
    [
        (np.ones((60, 6)), {}, "samples hold no feature that varies"),
        (np.tile(np.eye(6), (10, 1)), {"min_prevalence": 0.9}, "no taxon passes `min_prevalence`"),
    ],
)
def test_uninformative_table_reports_skip_reason(values, options, reason):
    cohort = simulate(60, 6)
    empty = replace(cohort, table=replace(cohort.table, values=sparse.csr_array(values)))
    assert reason in run_comparison(empty, **options).skip_reasons["Total"]


def test_population_specific_model_wins_when_labels_are_inverted():
    cohort = simulate(400, 10, populations=list("AAAB"))
    inverted = replace_labels(cohort, cohort.labels.y ^ (cohort.population == "B"))
    tables = run_comparison(inverted).tables
    table = tables["populations"].set_index("population")
    assert table.loc["B", "verdict"] == "own model better"
    np.testing.assert_allclose(
        table["difference"], table["own_balanced_accuracy"] - table["pooled_balanced_accuracy"]
    )
    assert (tables["population_gaps"].query("population == 'B'")["gap_low"] > 0.3).all()


def test_small_population_is_skipped_with_reason():
    result = run_comparison(simulate(100, 10, populations=list("AAAAAAAAAB")))
    small = result.tables["performance"].query("population == 'B'")
    assert list(result.best_pipelines) == ["Total", "A"] and len(small) == 2 and small["auc"].isna().all()
    assert small["reason"].str.fullmatch(r"too few to tell: \d subjects with BV and \d without.*").all()
    row = result.tables["populations"].iloc[1]
    assert row["verdict"] == "too few to tell" and np.isnan(row["pooled_fnr"])


class WidthLimitedClassifier(GaussianNB):
    def fit(self, X, y):
        if X.shape[1] > 15:
            raise MemoryError("too wide")
        return super().fit(X, y)


def test_failed_fit_skips_only_its_pipeline():
    cohort = replace(simulate(200, 30, signal=0), population=None)
    result = run_comparison(
        cohort,
        models=(),
        estimators={"custom": WidthLimitedClassifier()},
        selectors=("none", "ftest", "pbcorr"),
    )
    table = result.tables["performance"].set_index("selector")
    assert table["standing"].tolist() == ["skipped", "winner", "skipped"]
    assert "too wide" in table.loc["none", "reason"] and "no feature" in table.loc["pbcorr", "reason"]
    assert result.best_pipelines == {"Total": result.pipelines[1]}


def test_swapped_labels_rank_first_among_misclassified_samples():
    cohort = replace(simulate(120, 10, signal=2), population=None)
    result = run_comparison(
        replace_labels(cohort, cohort.labels.y ^ np.isin(np.arange(120), [5, 50])), repeats=2
    )
    assert {"sim00006", "sim00051"} <= set(result.tables["always_wrong"]["sample_id"].head(3))


@pytest.mark.parametrize("options", [{"repeats": 1}, {"scheme": "holdout", "repeats": 3}])
def test_sample_tested_once_is_not_listed_as_always_wrong(options):
    result = run_comparison(
        replace(simulate(60, 6, signal=0), population=None), selectors=("none",), **options
    )
    scores = result.tables["sample_scores"]
    errors = (scores["call"] != scores["label"]).groupby(scores["sample_id"]).agg(["all", "size"])
    assert (errors["all"] & (errors["size"] == 1)).any()
    expected = errors.index[errors["all"] & (errors["size"] > 1)]
    assert set(result.tables["always_wrong"]["sample_id"]) == set(expected)


def test_target_sensitivity_is_met_on_held_out_subjects():
    cohort = replace(simulate(500, 10, signal=0.4), population=None)
    default, sensitive = (
        get_estimates(run_comparison(cohort, target_sensitivity=target)) for target in (None, 0.97)
    )
    assert (
        default["sensitivity"] < 0.9 < sensitive["sensitivity"]
        and sensitive["specificity"] < default["specificity"]
    )


def test_results_are_independent_of_worker_count():
    serial, parallel = (run_comparison(simulate(80, 10), runner=Runner(jobs=jobs)) for jobs in (1, 2))
    for name, table in serial.tables.items():
        pd.testing.assert_frame_equal(table, parallel.tables[name])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ("forrest",)}, "Did you mean 'forest'"),
        ({"selectors": ("f-test",)}, "Did you mean 'ftest'"),
        ({"models": ()}, "`models` must contain at least one model"),
        ({"selectors": ()}, "`selectors` is empty"),
        ({"scheme": "study", "repeats": 4}, "takes no `repeats`"),
        ({"estimators": {"forest": GaussianNB()}}, "estimator name must be"),
        ({"estimators": {"custom": GaussianNB}}, "Pass an instance"),
    ],
)
def test_invalid_settings_raise_input_error(options, message):
    with pytest.raises(InputError, match=message):
        run_comparison(simulate(40, 6), **options)


def test_selector_tests_match_r():
    a = np.array([0.91, 0.88, 0.93, 0.90, 0.86, 0.92, 0.89, 0.95])
    b = np.array([0.85, 0.86, 0.88, 0.83, 0.87, 0.84, 0.80, 0.85])
    c = np.array([0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.6, 0.88])
    p_values = {" ".join(test[:3]).strip(): test[4] for test in run_selector_tests({"a": a, "b": b, "c": c})}
    expected = {"Shapiro-Wilk a": 0.99998699, "Shapiro-Wilk c": 2.9194677e-6, "Kruskal-Wallis": 0.003357066}
    expected |= {"paired t a b": 0.0031449448, "Wilcoxon a c": 0.3096289, "Wilcoxon b c": 0.18289328}
    assert {name: p_values[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert {test[0]: test[4] for test in run_selector_tests({"a": a, "b": b})}["ANOVA"] == pytest.approx(
        7.7591813e-4
    )
    assert [test[0] for test in run_selector_tests({"a": a * 0, "b": b * 0})] == ["Shapiro-Wilk"] * 2


def test_ravel_has_estimates_for_every_model_and_population(data_dir):
    result = run_comparison(load_cohort("ravel2011", InputOptions()), models=None, selectors=("ftest",))
    models_by_population = (
        result.tables["performance"].dropna(subset="auc").groupby("population")["model"].agg(set)
    )
    assert models_by_population.to_dict() == {
        name: set(LEARNERS) for name in ["Total", "Asian", "Black", "Hispanic", "White"]
    }
    assert get_estimates(result, "Lactobacillus under 50%")["balanced_accuracy"] == pytest.approx(
        0.888, abs=0.05
    )


def test_ravel_with_srinivasan_reaches_published_accuracy(data_dir):
    cohort = merge_cohorts(
        [load_cohort(name, InputOptions()) for name in ("ravel2011", "srinivasan2012")]
    ).cohort
    result = run_comparison(
        replace(cohort, population=None), models=("forest",), selectors=("none",), repeats=2
    )
    assert get_estimates(result, "winner")["balanced_accuracy"] >= 0.9
