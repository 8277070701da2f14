import numpy as np
import pandas as pd
import pytest

from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions
from bvkit.inference.named_models import load_model
from bvkit.inference.valencia import assign_community_types, collapse_sub_cst, read_valencia_model
from bvkit.io.load import load_cohort
from tests.model.factories import make_cohort, predict_calls

CRISPATUS, GARDNERELLA = "Lactobacillus crispatus", "Gardnerella vaginalis"


def test_lactobacillus_rule_uses_broad_genus_and_half_is_negative():
    samples = [
        {"Limosilactobacillus vaginalis": 500, GARDNERELLA: 500},
        {CRISPATUS: 499, "Streptococcus": 501},
    ]
    calls = predict_calls(make_cohort(*samples), load_model("lactobacillus"))
    assert calls["call"].tolist() == ["negative", "positive"]
    assert calls["probability"].tolist() == [0.5, 0.501]


def test_log_ratio_requires_a_detected_target_and_resolved_species():
    samples = [
        {CRISPATUS: 100, GARDNERELLA: 101, "Lactobacillus iners": 800},
        {CRISPATUS: 101, GARDNERELLA: 100},
        {"Lactobacillus iners": 800},
        {"Lactobacillus": 800, GARDNERELLA: 100},
    ]
    calls = predict_calls(make_cohort(*samples), load_model("log-ratio"), assay=False)
    assert calls["call"].tolist() == ["positive", "negative", "no_call", "no_call"]


def test_molbv_requires_read_counts():
    with pytest.raises(InputError, match="requires read counts"):
        predict_calls(make_cohort({CRISPATUS: 0.9, GARDNERELLA: 0.1}, unit="proportion"), load_model("molbv"))


def test_molbv_matches_published_scores(data_dir):
    published = pd.read_csv(data_dir / "usyk2022_molbv" / "map_with_molBV.txt", sep="\t", index_col=0)[
        "molBV"
    ]
    cohort = load_cohort("usyk2022_molbv", InputOptions(), keep_empty=True)
    calls = (
        predict_calls(cohort, load_model("molbv"), check_habitat=False)
        .set_index("sample_id")
        .loc[published.index]
    )
    assert len(calls) == 80
    assert calls["nugent_estimate"].to_numpy() == pytest.approx(published.to_numpy(), abs=1e-5)
    assert (calls["call"] == "positive").tolist() == (published >= 7).tolist()


def test_valencia_assigns_nearest_centroid_and_coarse_cst_if_ambiguous(tmp_path):
    path = tmp_path / "centroids.csv"
    rows = ["I-A,0.9,0.1,0,0", "III-A,0.1,0.9,0,0", "IV-A,0,0.1,0.2,0.7", "IV-B,0,0.2,0.8,0"]
    path.write_text(
        "\n".join(["sub_CST,Lactobacillus_crispatus,Lactobacillus_iners,Gardnerella_vaginalis,BVAB1", *rows])
    )
    model = read_valencia_model(path)
    cohort = make_cohort({CRISPATUS: 1000}, {"Gardnerella piotii": 1000}, {"Lactobacillus": 1000})
    assert [list(labels) for labels in assign_community_types(model, cohort.table)] == [
        ["I", "IV-B", "I/II/III/V"],
        ["I-A", "IV-B", ""],
        ["", "", ""],
    ]
    assert predict_calls(cohort, model)["call"].tolist() == ["negative", "positive", "negative"]
    assert model.scorer.compute_similarity(np.eye(4)[:1])[0, 0] == pytest.approx(0.9 / (0.02 + 0.9))
    path.write_text("not,centroids")
    with pytest.raises(InputError, match="does not contain VALENCIA's centroids"):
        read_valencia_model(path)


def test_valencia_agrees_with_published_csts(data_dir):
    cohort = load_cohort("holm2023", InputOptions())
    csts, sub_csts, _ = assign_community_types(load_model("valencia"), cohort.table)
    published = cohort.metadata["CST_Valencia"]
    assert np.mean(csts == published.map(collapse_sub_cst).to_numpy()) > 0.94
    assert np.mean(sub_csts == published.to_numpy()) > 0.92
