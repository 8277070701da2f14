import numpy as np
import pandas as pd
import pytest

import bvkit
from bvkit.analyses.describe.composition import compute_composition
from bvkit.analyses.train.card import build_model_card
from bvkit.cohort.genus_totals import to_disjoint_table
from bvkit.core.settings.base import FitSettings
from bvkit.inference.input_validation import align_cohort
from bvkit.model.inputs import Inputs
from bvkit.model.model import Model
from bvkit.model.scorers import LinearScorer
from bvkit.training.dataset import Dataset

GENERA = ["Lactobacillus", "Gardnerella"]
# In S2, the species exceeds its genus total.
COPIES = pd.DataFrame(
    [[8e5, 6e5, 2e5], [1e5, 3e5, 7e5]],
    ["S1", "S2"],
    ["Lactobacillus", "Lactobacillus iners", "Gardnerella vaginalis"],
)
EXPECTED = [[0.2, 0.6, 0.2], [0, 0.3, 0.7]]


def build_cohort(copies=COPIES, unit="copies"):
    return bvkit.from_frames(copies.assign(bv=["negative", "positive"]), label="bv", unit=unit)


def test_training_counts_each_copy_once():
    dataset = Dataset.from_cohort(build_cohort(), FitSettings())
    np.testing.assert_allclose(dataset.X, EXPECTED)
    assert dataset.display_names[0] == "Lactobacillus (other)"
    genera = Dataset.from_cohort(build_cohort(), FitSettings(rank="genus"))
    np.testing.assert_allclose(genera.X, [[0.8, 0.2], [0.3, 0.7]])


def test_composition_counts_each_copy_once():
    _, summary = compute_composition(build_cohort().table, np.arange(2), aggregate=False)
    means = summary.set_index("taxon")["mean_abundance"]
    assert means[["Lactobacillus (other)", "Lactobacillus iners"]].tolist() == pytest.approx([0.1, 0.45])


@pytest.mark.parametrize(("basis", "expected"), [("shares", [0.8, 0.3]), ("targets", [0.8, 0.125])])
def test_panel_reads_the_genus_total_and_other_models_count_each_copy_once(basis, expected):
    model = Model(
        name="genera",
        inputs=Inputs.from_guilds({name: [name] for name in GENERA}, basis=basis),
        scorer=LinearScorer(coef=np.array([-6.0, 6.0]), intercept=0.0),
    )
    alignment = align_cohort(model, build_cohort())
    assert alignment.build_mean_inputs(next(alignment.iter_batches()))[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize("unit", ["copies", "counts"])
def test_trained_model_gets_the_inputs_of_its_training(unit):
    dataset = Dataset.from_cohort(build_cohort(unit=unit), FitSettings())
    model = Model(
        name="trained",
        inputs=Inputs.from_table(to_disjoint_table(dataset.cohort.table), dataset.display_names),
        scorer=LinearScorer(coef=np.zeros(3), intercept=0.0),
        card=build_model_card(dataset, "A model"),
    )
    alignment = align_cohort(model, build_cohort())
    np.testing.assert_allclose(alignment.build_mean_inputs(next(alignment.iter_batches())), dataset.X)


def test_genus_that_excludes_its_species_is_unchanged():
    unclassified = COPIES.rename(columns={"Lactobacillus": "Lactobacillus unclassified"})
    for cohort in build_cohort(unit="counts"), build_cohort(unclassified):
        assert to_disjoint_table(cohort.table) is cohort.table


def test_merge_does_not_add_a_species_to_its_genus_total():
    genera = build_cohort(COPIES.drop(columns="Lactobacillus iners").rename(index=lambda name: f"{name}b"))
    merged = bvkit.merge([build_cohort(), genera])
    assert merged.tables["merged"]["Lactobacillus"].tolist() == [8e5, 3e5, 8e5, 1e5]
    assert sum("each copy is counted once" in finding for finding in merged.findings) == 1


@pytest.mark.parametrize("unit", [None, "copies"])
def test_merged_table_counts_each_copy_once(tmp_path, unit):
    cohorts = [build_cohort(), build_cohort(2 * COPIES.rename(index=lambda name: f"{name}b"))]
    merged = bvkit.merge(cohorts, tmp_path / "merged.csv")
    remapped = bvkit.merge(cohorts, mapping=merged.mapping)
    names = ["Lactobacillus (other)", "Lactobacillus iners", "Gardnerella"]
    for cohort in merged.cohort, remapped.cohort, bvkit.read(tmp_path / "merged.csv", unit=unit):
        dataset = Dataset.from_cohort(cohort, FitSettings())
        columns = list(map(cohort.table.features.index, names))
        np.testing.assert_allclose(dataset.X[:, columns], 2 * EXPECTED)
