from unittest.mock import Mock

import pandas as pd

import bvkit
from bvkit.cli.main import main
from bvkit.inference import named_models
from tests.files import write_cohort


def test_predict_reads_the_model_file_once(tmp_path, monkeypatch):
    read_model = Mock(wraps=named_models.read_model)
    monkeypatch.setattr(named_models, "read_model", read_model)
    assert main(["predict", write_cohort(tmp_path)[0], "-o", str(tmp_path / "calls.csv")]) == 0
    assert read_model.call_count == 1


def test_min_depth_excludes_and_names_shallow_samples_but_keeps_those_without_metadata(tmp_path, capsys):
    cohort = bvkit.simulate(12, 20)
    arguments = write_cohort(tmp_path, cohort)
    shallowest, *_, deepest = pd.Series(cohort.table.depth, cohort.table.sample_ids).sort_values().index
    metadata = pd.read_csv(arguments[2], sep="\t", index_col=0)
    metadata.drop(index=deepest).to_csv(arguments[2], sep="\t")
    min_depth = f"{cohort.table.depth.min() + 1:.0f}"
    assert main(["predict", *arguments, "--min-depth", min_depth, "-o", str(tmp_path / "calls.csv")]) == 0
    assert set(pd.read_csv(tmp_path / "calls.csv")["sample_id"]) == set(metadata.index) - {shallowest}
    assert f"1 sample is excluded (below --min-depth {min_depth}): {shallowest!r}" in capsys.readouterr().err
