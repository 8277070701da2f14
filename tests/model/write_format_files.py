"""Write `formats/v<version>/`, once per format version: python -m tests.model.write_format_files

Never regenerate the files of a released version. All their data are simulated.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bvkit.analyses.train.compute import export_model, train_model
from bvkit.cohort.simulate import DYSBIOTIC, PROTECTIVE, simulate
from bvkit.execution.tasks import Runner
from bvkit.model.archive import FORMAT_VERSION
from bvkit.model.boundary import BoundaryMap
from bvkit.model.calibration import Adjustment
from bvkit.model.categories import Categories
from bvkit.model.inputs import Inputs
from bvkit.model.model import Model
from bvkit.model.scorers import CentroidScorer, EnsembleScorer, LinearScorer, SvmScorer
from bvkit.model.steps import Combine, Log, Saturate
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import LEARNERS, Pipeline, fit_pipeline
from tests.model.factories import QUICK_SETTINGS, make_cohort, make_linear_model, predict_calls

FORMATS_DIRECTORY = Path(__file__).parent / "formats"
EXPECTED_COLUMNS = [
    "probability",
    "call",
    "nugent_estimate",
    "boundary_call",
    "nugent_category",
    "probability_normal",
]


def read_samples(directory):
    frame = pd.read_csv(directory / "samples.csv")
    return make_cohort(*frame.drop(columns="ph").to_dict("records"), metadata={"ph": frame["ph"].to_numpy()})


def _build_models():
    cohort, rng = simulate(60, 10), np.random.default_rng(0)
    dataset = Dataset.from_cohort(cohort, QUICK_SETTINGS)
    points = np.array([[0.02, 0.1], [0.3, 0.01]])
    boundary = BoundaryMap(
        "Total", PROTECTIVE, DYSBIOTIC[0], points, np.array([1, 0], np.int8), is_selected=True
    )
    for learner in LEARNERS:
        yield (
            learner,
            train_model(
                dataset, QUICK_SETTINGS, Runner(), Pipeline(learner), [boundary] * (learner == "forest")
            ),
        )

    dataset_with_ph = Dataset.from_cohort(
        replace(cohort, covariates={"ph": rng.normal(4.3 + dataset.y / 2, 0.3)}), QUICK_SETTINGS
    )
    for transform in ("log", "clr"):
        settings = replace(QUICK_SETTINGS, transform=transform)
        yield (
            transform,
            export_model(
                dataset_with_ph,
                fit_pipeline(dataset_with_ph, np.arange(60), Pipeline("logistic"), settings, 0),
            ),
        )

    panel = make_linear_model(cohort, [-6, 5], 0.5, columns=[0, 1], basis="targets")
    yield "panel", panel
    curves = LinearScorer(coef=np.array([-0.5, -2.0, 1.5, 0.5]), intercept=0.2)
    yield "panel_curves", replace(panel, steps=(Saturate((0.01, 1.0)),), scorer=curves)
    for kernel in ("linear", "poly", "sigmoid"):
        svm = SvmScorer(
            kernel=kernel, support=rng.random((4, 2)), dual=rng.normal(size=4), intercept=0.1, coef0=0.5
        )
        yield f"svm_{kernel}", replace(panel, scorer=svm)

    centroids = np.array([[0.9, 0.0], [0.1, 0.3], [0.0, 0.6]])
    yield (
        "centroid",
        replace(panel, scorer=CentroidScorer(sub_csts=("I-A", "IV-A", "IV-B"), centroids=centroids)),
    )

    members = tuple(LinearScorer(coef=np.array(coef), intercept=1.0) for coef in ([-1.0, 1.5], [-0.5, 1.0]))
    guilds = {
        "Lactobacillus": ["Lactobacillus"],
        "Gardnerella": ["Gardnerella"],
        "Prevotella": ["Prevotella", "Veillonellaceae"],
    }
    yield (
        "guilds",
        Model(
            name="Guilds",
            inputs=replace(Inputs.from_guilds(guilds), higher_ranks_are_residual=True),
            steps=(Combine(np.array([[1.0, 0], [0, 1], [0, 1]])), Log(0.01)),
            scorer=EnsembleScorer(members=members, weights=np.array([0.7, 0.3]), intercept=1.5),
            nugent=LinearScorer(coef=np.array([-1.0, 2.0]), intercept=9.0),
            adjustment=Adjustment(0.9, -0.5, nugent_offset=-0.4),
            offset_sd=0.3,
            categories=Categories(scorer=members[0], slope=0.5, offset=1.0, weights=(2.0, 5.0, 3.0)),
            decontaminate=True,
            reference=np.array([0.6, 0.05, 0.05]),
        ),
    )


def main():
    directory = FORMATS_DIRECTORY / f"v{FORMAT_VERSION}"
    directory.mkdir(parents=True)
    table = simulate(8, 10, seed=1).table
    frame = pd.DataFrame(table.values.toarray().astype(int), columns=table.features)
    frame.assign(ph=np.linspace(4, 5.4, 8).round(1)).to_csv(directory / "samples.csv", index=False)
    expected_tables = []
    for name, model in _build_models():
        model.save(directory / f"{name}.bvm")
        expected_tables.append(
            predict_calls(read_samples(directory), model).reindex(columns=EXPECTED_COLUMNS).assign(model=name)
        )
    pd.concat(expected_tables).to_csv(directory / "expected.csv", index=False)


if __name__ == "__main__":
    main()
