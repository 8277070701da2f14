import numpy as np
import pandas as pd
import pytest

from bvkit.core.settings.base import RunSettings
from bvkit.execution.tasks import Runner
from bvkit.papers import beck2015, perez2020
from bvkit.papers.claims import evaluate_top_features_claim
from bvkit.papers.perez2020_claims import evaluate_selection_gain
from bvkit.papers.perez2020_scores import predict_svm
from bvkit.report.blocks import Plot
from bvkit.report.images import draw_plot
from tests.kernels.naive_implementations import make_dataset

QUICK_SETTINGS = RunSettings(effort="quick")


def get_verdicts(reproduction):
    by_claim = {claim.claim: claim.verdict for claim in reproduction.claims}
    names = [name for section in reproduction.sections for name in section.tables]
    assert len(by_claim) == len(reproduction.claims) and len(set(names)) == len(names)
    return by_claim


@pytest.mark.usefixtures("data_dir")
def test_beck2015_recovers_top_features_and_warns_of_leakage():
    reproduction = beck2015.reproduce(QUICK_SETTINGS, Runner())
    verdicts = get_verdicts(reproduction)
    assert verdicts["Ravel's top 15, by bvkit's subset importance"] == "agrees"
    assert verdicts["Srinivasan, on taxa alone: Nugent BV is easier to recognise than Amsel BV"] == "agrees"
    assert (
        verdicts["Srinivasan, with pH and symptoms: Nugent BV is easier to recognise than Amsel BV"]
        == "differs"
    )
    assert "define the Amsel label" in reproduction.sections[-1].warnings[0]


@pytest.mark.usefixtures("data_dir")
def test_perez2020_matches_published_scores_and_warns_of_leakage():
    reproduction = perez2020.reproduce(QUICK_SETTINGS, Runner())
    verdicts, section = get_verdicts(reproduction), reproduction.sections[0]
    scores = section.tables["table_4"].set_index(["version", "model", "features"])["balanced_accuracy"]
    assert scores["leak", "svm", "beck"] == pytest.approx(0.881, abs=0.015)
    assert scores["leak", "logistic", "beck"] == pytest.approx(0.878, abs=0.015)
    assert scores["leak", "svm", "tree"] == 1 and scores["no_leak", "svm", "tree"] < 0.92
    assert verdicts["Relief's top 15, with all samples as neighbours"] == "agrees"
    assert verdicts["The tree's top 15, as single-feature AUC"] == "agrees"
    assert verdicts["Features that both lists share with Beck and Foster's"] == "differs"
    assert any(
        "claims 11 features in all three rankings, but its Table 3 lists 9" in claim.reason
        for claim in reproduction.claims
    )
    gains = section.tables["selection_gain"]
    for row in gains.itertuples():
        expected = scores[row.version, row.model, row.features] - scores[row.version, row.model, "all"]
        assert row.gain_low < row.gain == pytest.approx(expected) and row.gain < row.gain_high
    assert len(gains) == 8
    assert "leak the label" in section.warnings[0]
    assert [len(draw_plot(block).axes) for block in section.blocks if isinstance(block, Plot)] == [2]


@pytest.mark.parametrize(("lower_limit", "expected"), [(0.001, "agrees"), (-0.001, "differs")])
def test_selection_gain_requires_every_interval_above_zero(lower_limit, expected):
    gains = pd.DataFrame(
        {
            "model": "svm",
            "features": ["relief", "tree"],
            "gain": 0.05,
            "gain_low": [0.02, lower_limit],
            "gain_high": 0.1,
        }
    )
    assert evaluate_selection_gain(gains, "as published").verdict == expected


@pytest.mark.parametrize(("logistic_auc", "expected"), [(0.80, "agrees"), (0.87, "differs")])
def test_logistic_ranking_must_decrease_more_than_both_other_rankings(logistic_auc, expected):
    windows = pd.DataFrame(
        {
            "ranking": ["logistic", "forest", "relieff"] * 2,
            "first_place": [1, 1, 1, 6, 6, 6],
            "auc": [0.95, 0.95, 0.95, logistic_auc, 0.90, 0.85],
        }
    )
    assert beck2015.evaluate_logistic_stability("Study", windows).verdict == expected


def test_constant_column_disables_svm_scaling_as_in_e1071():
    X, y = make_dataset(100, 3)
    assert (predict_svm(X, y, X) == predict_svm(X / 1000, y, X / 1000)).all()
    padded = np.column_stack([X / 1000, np.zeros(100)])
    assert predict_svm(X, y, X).any() and not predict_svm(padded, y, padded).any()


def test_top_features_claim_requires_80_percent_overlap():
    assert evaluate_top_features_claim("top", list("abcde"), list("abcdxe")).verdict == "agrees"
    claim = evaluate_top_features_claim("top", list("abcde"), list("abcxyd"))
    assert (claim.verdict, claim.spread) == ("differs", "observed ranks of the others: d (6), e (unranked)")
