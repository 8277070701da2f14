from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from bvkit.cohort.simulate import simulate
from bvkit.inference.named_models import load_model
from bvkit.model.scorers import LinearScorer
from scripts.builtin import build, performance
from scripts.builtin.build import build_builtin
from scripts.builtin.curves import (
    compute_basis,
    fit_linear_scorer,
    select_basis_indices,
    to_mlp_scorer,
)
from scripts.builtin.guilds import GUILDS
from scripts.builtin.panel import build_panel, fit_panel
from scripts.builtin.prevalence import simulate_prevalence
from scripts.builtin.targets import Target
from scripts.builtin.training_samples import TrainingSamples


def test_nonnegative_logistic_matches_ridge_on_unconstrained_coefficients():
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(400, 3)), rng.dirichlet(np.ones(400))
    y = (1 + X[:, 0] + 2 * X[:, 1] - X[:, 2] + rng.logistic(size=400) > 0).astype(float)
    reference = LogisticRegression(alpha=0.01, tol=1e-10).fit(X[:, :2], y, weight)
    observed = fit_linear_scorer(X, y, weight, 0.01)
    assert [*observed.coef, observed.intercept] == pytest.approx(
        [*reference.coef_[0], 0, *reference.intercept_], abs=1e-5
    )


def test_basis_saturates_and_is_negated_for_protective_guilds():
    relative_abundance = np.array([0.001, 0.01, 0.5])
    basis = compute_basis(np.log(relative_abundance)[:, None] * np.ones(len(GUILDS)))
    increasing, decreasing = (
        basis[:, select_basis_indices([guild])[0]] for guild in ("Prevotella", "aerobes")
    )
    assert increasing == pytest.approx(4 * relative_abundance / (relative_abundance + 0.01) - 2)
    assert decreasing == pytest.approx(-increasing)


def test_exported_network_matches_linear_scorer_on_basis():
    rng = np.random.default_rng(0)
    log_abundance = np.log(rng.beta(0.2, 2, (50, len(GUILDS))))
    basis = compute_basis(log_abundance)
    linear_scorer = LinearScorer(coef=rng.normal(size=basis.shape[1]).clip(0), intercept=0.3)
    np.testing.assert_allclose(
        to_mlp_scorer(linear_scorer).decision_function(log_abundance), linear_scorer.decision_function(basis)
    )


@pytest.mark.parametrize(
    ("target", "status"),
    [
        (Target("", 0.75, 0.76, 0.82), "missed"),
        (Target("", 0.76, 0.76, 0.82), "requirement met"),
        (Target("", 0.09, 0.08, 0.05, lower_is_better=True), "missed"),
        (Target("", 0.04, 0.08, 0.05, lower_is_better=True), "goal met"),
    ],
)
def test_target_status_follows_the_direction_of_the_measure(target, status):
    assert target.format_status() == status


def test_class_weights_are_balanced_before_and_after_augmentation():
    original = TrainingSamples.from_cohort(simulate(seed=0))
    copies = original.augment(0, "key")
    for observed in (original, copies):
        assert observed.weight[observed.y == 1].sum() == pytest.approx(0.5)
    assert np.corrcoef(original.basis[:, 5], copies.basis[-len(original.y) :, 5])[0, 1] > 0.5


def test_held_out_scores_are_independent_of_held_out_labels(monkeypatch):
    monkeypatch.setattr(build, "simulate_prevalence", partial(simulate_prevalence, draw_count=1))
    cohorts = [replace(simulate(60, 15, seed=seed), name=f"c{seed}") for seed in range(3)]
    shuffled = replace(cohorts[0], labels=cohorts[0].labels.take(np.arange(cohorts[0].labels.y.size)[::-1]))
    scores = []
    for first in (cohorts[0], shuffled):
        result = build_builtin([first, *cohorts[1:]], {"rule": load_model("lactobacillus")})
        observed = result.tables["predictions"].query("model == 'builtin'")
        scores.append(
            {
                name: part[["probability", "call", "nugent_estimate", "category"]]
                for name, part in observed.groupby("cohort")
            }
        )
        result.model.check()
    assert scores[0]["c0"].equals(scores[1]["c0"])
    assert not scores[0]["c1"].equals(scores[1]["c1"])


def test_a_no_call_is_half_an_error():
    samples = pd.DataFrame({"y": [1, 1, 0, 0], "call": [1, -1, 0, 1], "probability": [0.9, np.nan, 0.1, 0.6]})
    assert performance.compute_call_accuracy(samples).tolist() == [1, 0.5, 1, 0]


def test_held_out_panel_is_independent_of_the_held_out_cohort():
    cohorts = [replace(simulate(60, 12, seed=seed), name=f"c{seed}") for seed in range(3)]
    result = build_panel(cohorts, {"rule": load_model("lactobacillus")})
    result.model.check()
    (_, held_out), expected = result.cases[0], fit_panel(cohorts[1:])
    assert held_out.inputs.names == expected.inputs.names
    np.testing.assert_allclose(held_out.scorer.coef, expected.scorer.coef, atol=0.05)
    assert not np.allclose(held_out.scorer.coef, result.model.scorer.coef, atol=0.05)
