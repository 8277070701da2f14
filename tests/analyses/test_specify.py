import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, binomtest

import bvkit
from bvkit.analyses.specify.sample_size import count_required_subjects
from bvkit.model.calibration import Calibration
from bvkit.model.scorers import LinearScorer
from bvkit.model.steps import Log


def read_table(text, caption):
    lines = text.split(f"{caption}:\n\n")[1].split("\n\n")[0].splitlines()[2:]
    return {cells[0]: list(map(float, cells[1:])) for cells in (line[2:-2].split(" | ") for line in lines)}


def evaluate_specification(text, copies):
    """Follow the written steps with the standard library only."""
    weights, score = read_table(text, "Coefficients"), float(re.search(r"score = (\S+) \+", text)[1])
    half_saturations = list(map(float, re.findall(r"r / \(r \+ (\S+?)\)", text)))
    pseudocounts = list(map(float, re.findall(r"ln\(r \+ (\S+?)\)", text)))
    for name, row in weights.items():
        r = copies[name] / sum(copies[target] for target in weights)
        terms = [r / (r + h) for h in half_saturations] + [math.log(r + c) for c in pseudocounts]
        score += math.sumprod(row, terms)
    p = 1 / (1 + math.exp(-score))
    for numbers in re.findall(r"With q = (\S+) .*exp\(-\((\S+) x ln.* \+ (\S+?)\)\)\)", text):
        margin, slope, offset = map(float, numbers)
        q = margin + (1 - 2 * margin) * p
        p = 1 / (1 + math.exp(-(slope * math.log(q / (1 - q)) + offset)))
    return p


def build_log_panel():
    """Return a panel of the form that release 0.2.0 saved."""
    scorer = LinearScorer(coef=np.linspace(-0.6, 0.5, 6), intercept=0.4)
    return replace(
        bvkit.load_model("panel"), steps=(Log(1e-3),), scorer=scorer, calibration=Calibration(0.8, -0.3)
    )


@pytest.mark.parametrize(
    "build_model",
    [
        lambda: bvkit.load_model("panel"),
        lambda: bvkit.calibrate(bvkit.simulate(60, 20), "panel"),
        build_log_panel,
    ],
    ids=["ready", "calibrated", "log"],
)
def test_written_formula_gives_the_probabilities_and_calls_of_predict(build_model, tmp_path):
    model, rng = build_model(), np.random.default_rng(0)
    text = bvkit.specify(model)
    copies = pd.DataFrame((10 ** rng.uniform(3, 8, (30, 6))).round(), columns=model.inputs.names)
    copies.iloc[::3, 2] = 0
    copies.rename("S{}".format).to_csv(tmp_path / "plate.csv", index_label="sample")
    calls = bvkit.predict(bvkit.read(tmp_path / "plate.csv", unit="copies"), model).calls
    expected = np.array([evaluate_specification(text, row) for row in copies.to_dict("records")])
    np.testing.assert_allclose(calls["probability"], expected, atol=1e-6)
    threshold = float(re.search(r"p is at least (\S+),", text)[1])
    np.testing.assert_array_equal(calls["call"] == "positive", expected >= threshold)
    example = {name: row[0] for name, row in read_table(text, "Example").items()}
    assert f"final p is {evaluate_specification(text, example):.4f}" in text


def test_required_subject_count_is_the_first_with_enough_power():
    def compute_power(count):
        confirming = [
            k for k in range(count // 2, count + 1) if binomtest(k, count).proportion_ci().low > 0.8
        ]
        return binom.pmf(confirming, count, 0.95).sum()

    count = count_required_subjects(0.95, 0.8)
    assert compute_power(count - 1) < 0.8 <= compute_power(count)


def test_model_that_is_not_a_panel_raises():
    with pytest.raises(bvkit.InputError, match="requires a panel model"):
        bvkit.specify("builtin")


def test_run_directory_named_panel_takes_precedence_over_the_ready_panel(tmp_path, monkeypatch):
    ready = bvkit.load_model("panel")
    assert len(ready.inputs.names) <= 6 and len(ready.card["cohorts"]) == 7
    monkeypatch.chdir(tmp_path)
    (tmp_path / "panel").mkdir()
    assert bvkit.load_model("panel").name == "panel"
    replace(ready, name="local").save("panel/panel.bvm")
    assert bvkit.load_model("panel").name == "local"
