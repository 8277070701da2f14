"""Run background and reagent contamination."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bvkit.analyses.predict.compute import compute_prediction
from bvkit.analyses.predict.settings import PredictSettings
from bvkit.cohort.simulate import simulate
from bvkit.core.settings.input import InputOptions
from bvkit.inference.named_models import load_model
from bvkit.io.load import load_cohort
from bvkit.model.file import read_model
from scripts.builtin.held_out import mix_batch_mean
from tests.model.factories import extract_sample, make_cohort, predict_calls
from tests.model.write_format_files import FORMATS_DIRECTORY

MODEL = load_model()
FORMAT_2_MODEL = read_model(FORMATS_DIRECTORY / "v2" / "guilds.bvm")
LACTOBACILLI = ("Lactobacillus crispatus", "Lactobacillus iners")
ANAEROBES = (
    "Gardnerella",
    "Fannyhessea",
    "Prevotella",
    "Sneathia",
    "Megasphaera",
    "BVAB1",
    "BVAB2",
    "Dialister",
)


@cache
def make_clean_batch(healthy_count=24, bv_count=16):
    rng = np.random.default_rng(0)
    healthy = [{LACTOBACILLI[index % 2]: 10_000} for index in range(healthy_count)]
    bv = [
        dict(zip(ANAEROBES, rng.integers(500, 4_000, len(ANAEROBES)), strict=True)) for _ in range(bv_count)
    ]
    return make_cohort(*healthy, *bv)


@pytest.mark.parametrize("fraction", [0.1, 0.2, 0.4])
def test_constant_background_is_measured_and_removed_exactly(fraction):
    clean, mixed = (
        predict_calls(cohort, MODEL)
        for cohort in (make_clean_batch(), mix_batch_mean(make_clean_batch(), fraction))
    )
    assert mixed["background_fraction"].tolist() == pytest.approx([fraction] * 40)
    assert mixed["probability"].tolist() == pytest.approx(clean["probability"].tolist(), abs=1e-6)
    assert mixed["warning"].str.match(f"background: about {fraction:.0%} .* were subtracted").all()
    assert (clean["background_fraction"] == 0).all() and not clean["warning"].str.contains("background").any()


def test_noisy_background_is_removed_from_healthy_samples():
    cohort, rng = make_clean_batch(), np.random.default_rng(0)
    values = cohort.table.values.toarray()
    values += 0.6 * values.mean(axis=0) * rng.lognormal(0, 0.5, values.shape)
    noisy = replace(cohort, table=replace(cohort.table, values=sparse.csr_array(values.round())))
    clean, corrected = (predict_calls(table, MODEL) for table in (cohort, noisy))
    uncorrected = predict_calls(noisy, MODEL, correct_background=False)
    assert corrected["call"].equals(clean["call"])
    errors = [(calls["probability"] - clean["probability"])[:24].mean() for calls in (corrected, uncorrected)]
    assert errors[0] < errors[1] / 5


def test_host_reads_do_not_change_the_correction():
    mixed = mix_batch_mean(make_clean_batch(), 0.2)
    frame = pd.DataFrame(mixed.table.values.toarray(), columns=mixed.table.features)
    with_host = make_cohort(*frame.assign(**{"Homo sapiens": np.arange(40) * 5e3}).to_dict("records"))
    pd.testing.assert_frame_equal(predict_calls(with_host, MODEL), predict_calls(mixed, MODEL), atol=1e-6)


@pytest.mark.parametrize(("healthy_count", "bv_count"), [(40, 0), (0, 40), (2, 38), (9, 9)])
def test_uniform_or_small_batch_is_not_corrected(healthy_count, bv_count):
    rows = np.r_[:healthy_count, 40 : 40 + bv_count]
    calls = predict_calls(mix_batch_mean(make_clean_batch(40, 40).take(rows), 0.2), MODEL)
    assert (calls["background_fraction"] == 0).all()


def test_samples_of_few_subjects_are_not_corrected():
    cohort = replace(mix_batch_mean(make_clean_batch(), 0.2), subject=np.array(["a", "b"] * 20))
    assert (predict_calls(cohort, MODEL)["background_fraction"] == 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_simulated_cohort_has_no_background(seed):
    assert (predict_calls(simulate(seed=seed), MODEL)["background_fraction"] == 0).all()


def test_each_study_is_a_separate_batch():
    clean = make_clean_batch()
    values = sparse.vstack([clean.table.values, mix_batch_mean(clean, 0.2).table.values]).toarray()
    merged = make_cohort(*pd.DataFrame(values, columns=clean.table.features).to_dict("records"))
    calls = predict_calls(replace(merged, study=np.repeat(["clean", "mixed"], 40)), MODEL)
    assert calls["background_fraction"].tolist() == pytest.approx([0] * 40 + [0.2] * 40)
    assert calls["probability"][:40].equals(predict_calls(clean, MODEL)["probability"])


@pytest.mark.parametrize(
    ("model", "settings"), [(FORMAT_2_MODEL, {}), (MODEL, {"correct_background": False})]
)
def test_uncorrected_background_is_reported_and_keeps_scores(model, settings):
    mixed = mix_batch_mean(make_clean_batch(), 0.2)
    prediction = compute_prediction(mixed, model, PredictSettings(**settings), None)
    alone = predict_calls(extract_sample(mixed, 0), model)
    assert prediction.calls["probability"][0] == pytest.approx(alone["probability"][0], abs=1e-11)
    assert "may bias the call" in prediction.calls["warning"][0]
    assert any("about 20%" in text and "false positives" in text for text in prediction.warnings)


def test_public_cohorts_have_background_only_where_it_is_known(data_dir):
    ravel, hummelen = (load_cohort(name, InputOptions()) for name in ("ravel2011", "hummelen2010"))
    assert 0.2 < predict_calls(hummelen, MODEL)["background_fraction"][0] < 0.35
    for categories in ([0], [1], [2], [1, 2], [0, 1, 2]):
        subset = ravel.take(np.flatnonzero(np.isin(ravel.labels.category, categories)))
        assert (predict_calls(subset, MODEL)["background_fraction"] == 0).all()


@pytest.mark.parametrize("model", [MODEL, FORMAT_2_MODEL])
@pytest.mark.parametrize("sample", [{LACTOBACILLI[1]: 2_000}, dict.fromkeys(ANAEROBES, 250)])
def test_reagent_reads_are_removed_where_enough_vaginal_reads_remain(model, sample):
    cohort = make_cohort(sample, sample | {"Ralstonia pickettii": 5_000, "Bosea": 1_000})
    clean, contaminated = predict_calls(cohort, model).itertuples()
    assert contaminated.probability == pytest.approx(clean.probability)
    assert "contamination: 75% of the sample is reagent taxa, which were removed" in contaminated.warning


@pytest.mark.parametrize(
    ("sample", "reason"),
    [
        ({"Ralstonia": 5_000}, "contamination: 100%"),
        ({"Bosea": 4_950, "Delftia": 50}, "contamination: 100%"),
        ({"Delftia": 850, LACTOBACILLI[1]: 150}, "contamination: 85%"),
        ({"Cutibacterium acnes": 6_000, "Staphylococcus": 4_000}, "contamination: 60%"),
        ({"Bacteroides": 8_000, "Pseudomonas": 1_000, LACTOBACILLI[1]: 1_000}, "not vaginal"),
        ({"Muribaculaceae": 4_000, "Lachnospiraceae": 3_000, "Lactobacillaceae": 3_000}, "not vaginal"),
    ],
)
def test_controls_and_other_habitats_get_no_call_with_the_cause(sample, reason):
    assert predict_calls(make_cohort(sample), MODEL)["reason"][0].startswith(reason)
