import numpy as np
import pandas as pd
import pytest

import bvkit

LACTOBACILLI = [f"Lactobacillus {name}" for name in ("crispatus", "iners", "jensenii", "gasseri")]
BV_TAXA = [
    *("Gardnerella vaginalis", "Prevotella bivia", "Fannyhessea vaginae", "Megasphaera lornae", "BVAB1"),
    *("BVAB2", "Sneathia amnii", "Dialister", "Parvimonas", "Mobiluncus", "Eggerthella"),
]
OTHER_TAXA = ["Streptococcus", "Finegoldia", "Ureaplasma"]


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    bv_fraction = rng.beta(0.4, 0.6, (60, 1))
    abundances = np.hstack(
        [
            (1 - bv_fraction) * rng.dirichlet([0.3] * 4, 60),
            bv_fraction * rng.dirichlet([3, 3, 1, 1, 1, 0.5, 1, 0.3, 0.2, 0.2, 0.2], 60),
            0.01 * rng.dirichlet([1] * 3, 60),
        ]
    )
    values = rng.multinomial(rng.integers(5000, 9000, 60), abundances / 1.01)
    return pd.DataFrame(values, [f"S{row:03d}" for row in range(60)], [*LACTOBACILLI, *BV_TAXA, *OTHER_TAXA])


def predict_calls(frame, model=None):
    return bvkit.predict(bvkit.from_frames(frame), model).calls


def to_proportions(frame):
    return frame.div(frame.sum(axis=1), axis=0)


def select_top_taxa(frame, count):
    return frame.where(frame.rank(axis=1, ascending=False, method="first") <= count, 0)


TRUNCATIONS = {
    "top 3": lambda frame: select_top_taxa(frame, 3),
    "top 5": lambda frame: select_top_taxa(frame, 5),
    "at least 5%": lambda frame: frame.where(to_proportions(frame) >= 0.05, 0),
    "no Lactobacillus": lambda frame: frame.drop(columns=LACTOBACILLI),
    "zeroed Lactobacillus": lambda frame: frame.assign(**dict.fromkeys(LACTOBACILLI, 0)),
    "no L. iners": lambda frame: frame.drop(columns=LACTOBACILLI[1]),
    "no Gardnerella": lambda frame: frame.drop(columns=BV_TAXA[0]),
    "targets": lambda frame: frame[[*LACTOBACILLI[:2], BV_TAXA[0], *BV_TAXA[2:4], "BVAB2"]],
}


@pytest.mark.parametrize("as_proportions", [False, True])
@pytest.mark.parametrize("truncation", TRUNCATIONS)
def test_truncation_reverses_no_call(counts, truncation, as_proportions):
    expected = predict_calls(counts)["call"]
    calls = predict_calls(TRUNCATIONS[truncation](to_proportions(counts) if as_proportions else counts))
    is_called = calls["call"] != "no_call"
    assert calls["call"][is_called].equals(expected[is_called])
    assert not is_called.all() and (calls["reason"] + calls["warning"]).str.startswith("incomplete").any()


def test_table_of_only_lactobacilli_gets_no_call(counts):
    assert set(predict_calls(counts[LACTOBACILLI][:10])["call"]) == {"no_call"}


def test_whole_table_and_single_profiles_are_complete(counts):
    calls = predict_calls(counts)
    assert not (calls["reason"] + calls["warning"]).str.contains("incomplete").any()
    for profile, expected in (
        ({LACTOBACILLI[0]: 5000}, "negative"),
        (dict.fromkeys(BV_TAXA, 500), "positive"),
    ):
        assert predict_calls(pd.DataFrame(profile, index=["S1"]))["call"].tolist() == [expected]


@pytest.mark.parametrize("as_proportions", [False, True])
def test_small_table_without_rare_genera_is_complete(counts, as_proportions):
    frame = counts[:8].drop(columns=["BVAB1", "BVAB2", "Parvimonas", "Mobiluncus", "Eggerthella"])
    calls = predict_calls(to_proportions(frame) if as_proportions else frame)
    assert set(calls["call"]) == {"positive", "negative"}
    assert not calls["warning"].str.contains("incomplete").any()
    assert calls["warning"].str.len().max() < 120
    assert (calls["warning"][(calls["probability"] < 0.05) | (calls["call"] == "positive")] == "").all()


def test_small_table_of_lactobacillus_samples_needs_no_gardnerella(counts):
    is_dominated = to_proportions(counts)[LACTOBACILLI].sum(axis=1) > 0.95
    frame = counts.loc[is_dominated, [*LACTOBACILLI, *OTHER_TAXA, "Dialister"]][:6]
    assert predict_calls(frame)["call"].tolist() == ["negative"] * 6


@pytest.mark.parametrize(("omitted", "scale"), [(BV_TAXA[:1], 1), (BV_TAXA[1:2], 1), (BV_TAXA[4:7], 1000)])
def test_small_table_without_major_genus_or_of_copies_is_incomplete(counts, omitted, scale):
    calls = predict_calls(counts[:12].drop(columns=[*omitted, *OTHER_TAXA]) * scale)
    assert (calls["reason"] + calls["warning"]).str.startswith("incomplete").any()


def test_call_that_withstands_the_bound_is_kept_with_a_warning(counts):
    calls = predict_calls(select_top_taxa(counts, 5)).query("call != 'no_call'")
    assert set(calls["call"]) == {"positive", "negative"}
    assert calls["warning"].str.contains("only each sample's top 5 taxa").any()


def test_model_trained_on_the_same_targets_finds_them_complete(counts):
    targets = TRUNCATIONS["targets"](counts)
    labels = pd.DataFrame({"nugent": 9 * (to_proportions(counts)[BV_TAXA].sum(axis=1) > 0.4)})
    cohort = bvkit.from_frames(targets, labels, label="nugent")
    model = bvkit.train(cohort, model="logistic", effort="quick", jobs=1)
    assert not predict_calls(targets, model)["reason"].str.startswith("incomplete").any()
