from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier

from bvkit.analyses.explain import reliance
from bvkit.analyses.explain.key_taxa import KEY_TAXA_COLUMNS
from bvkit.cohort.simulate import DYSBIOTIC, PLANTED, PROTECTIVE, simulate
from bvkit.training import reclosure
from tests.analyses.explain_cases import replace_table_fields, run_comparison, run_explanation

COHORT = replace(simulate(160, 12, populations=("All",)), population=None)


@pytest.fixture(scope="module")
def comparison():
    return run_comparison(COHORT, models=("logistic", "forest"))


def test_key_taxa_are_the_planted_taxa_with_directions_and_model_ranges(comparison):
    result = run_explanation(comparison)
    table = result.tables["key_taxa"]
    assert list(table.columns) == KEY_TAXA_COLUMNS and table["importance"].is_monotonic_decreasing
    key_taxa = table[table["is_key"]].set_index("feature")
    assert key_taxa.loc[list(PLANTED), "direction"].tolist() == ["lowers", "raises", "raises", "raises"]
    assert not {"Finegoldia", "Anaerococcus", "Peptoniphilus"} & set(key_taxa.index)
    assert (table["model_count"] == 2).all()
    assert (key_taxa["importance_min"] < key_taxa["importance_max"]).all()
    assert table["importance"].to_numpy() == pytest.approx(
        table[["importance_min", "importance_max"]].mean(axis=1)
    )
    top_raising = table.loc[table["direction"] == "raises", "feature"].head(2)
    assert {boundary.taxon_y for boundary in result.maps} == set(top_raising)
    assert result.maps[0].taxon_x == PROTECTIVE


def test_key_taxa_and_effect_curves_score_only_valid_compositions(comparison, monkeypatch):
    batches, substitute = [], reclosure.substitute_and_reclose

    def record_batch(*arguments):
        batches.append(substitute(*arguments))
        return batches[-1]

    monkeypatch.setattr(reclosure, "substitute_and_reclose", record_batch)
    run_explanation(comparison)
    rows = np.concatenate(batches)
    assert rows.min() >= 0 and np.allclose(rows.sum(axis=1), 1)


def test_importance_equals_exhaustive_reclosed_substitution(comparison):
    dataset, fitted = comparison.dataset, comparison.refit("Total", 0)
    train, test = comparison.splits["Total"][0]
    measured = reliance.measure_reliance(dataset, [fitted], train, test, train.size, np.random.default_rng(0))
    X, y = dataset.X[test], dataset.y[test]
    others = X[:, 1:] / X[:, 1:].sum(axis=1, keepdims=True)

    def compute_slope(rows):
        probabilities = fitted.predict_probability(rows)
        return probabilities[y == 1].mean() - probabilities[y == 0].mean()

    slopes = [compute_slope(np.insert(others * (1 - v), 0, v, axis=1)) for v in dataset.X[train, 0]]
    importance = reliance.compute_slope_decrease(measured.error_increase, y)[0, 0]
    assert importance == pytest.approx(compute_slope(X) - np.mean(slopes), abs=1e-4)


def test_pipeline_that_is_behind_is_not_averaged():
    comparison = run_comparison(COHORT, {"constant": DummyClassifier()}, selectors=("none", "ftest"))
    assert len(comparison.standings["Total"]) == 4
    assert run_explanation(comparison).equivalent_pipelines["Total"] == (comparison.best_pipelines["Total"],)


def test_each_of_several_correlated_taxa_is_key():
    counts, features = COHORT.table.values.toarray(), COHORT.table.features
    copies = counts[:, [1]] * np.random.default_rng(0).dirichlet([20] * 3, len(counts))
    names = ("copy 1", "copy 2", "copy 3")
    cohort = replace_table_fields(
        COHORT,
        values=sparse.csr_array(np.column_stack([np.delete(counts, 1, axis=1), copies])),
        features=(*(name for name in features if name != DYSBIOTIC[0]), *names),
    )
    table = run_explanation(run_comparison(cohort, models=("forest",))).tables["key_taxa"]
    assert set(names) <= set(table.loc[table["is_key"], "feature"])


def test_no_noise_taxon_is_key_or_population_specific():
    tables = run_explanation(run_comparison(simulate(120, 500, signal=0), selectors=("ftest",))).tables
    assert not tables["key_taxa"]["is_key"].any() and tables["shared_taxa"].empty


def test_repeated_samples_do_not_narrow_the_confidence_interval():
    triplicated = COHORT.take(np.repeat(np.arange(160), 3))
    widths = []
    for cohort in (COHORT, replace_table_fields(triplicated, sample_ids=tuple(map(str, range(480))))):
        table = run_explanation(run_comparison(cohort)).tables["key_taxa"].head(4)
        widths.append((table["importance_high"] - table["importance_low"]).mean())
    assert widths[1] > 0.8 * widths[0]
