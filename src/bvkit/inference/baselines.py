"""Published scores as models. Their probabilities are the rescaled scores, and are not calibrated."""

import numpy as np

from bvkit.model.inputs import Inputs
from bvkit.model.model import Model
from bvkit.model.scorers import LinearScorer
from bvkit.model.steps import Log

UNCALIBRATED_NOTE = (
    "Its probability is the published score rescaled to the range 0 to 1, and is not calibrated."
)
EXCLUSIVE_HALF_THRESHOLD = 0.5 + 1e-12
"""The threshold of a rule for which a score of exactly 0.5 is negative."""

# Greengenes genus -> (intercept, slope, synonyms in other databases).
_MOLBV_GENERA = {
    "Prevotella": (7.277476, -1.030543, ()),
    "Gardnerella": (6.744792, -1.001156, ()),
    "Megasphaera": (24.923248, -1.676145, ()),
    "Parvimonas": (10.213259, -0.800708, ()),
    "Clostridium": (10.012453, -1.252792, ("Amygdalobacter",)),
    "Porphyromonas": (10.897920, -0.897088, ()),
    "Adlercreutzia": (9.919318, -1.092165, ("Berryella",)),
    "Dialister": (9.634746, -1.128120, ()),
    "Atopobium": (9.849625, -1.297032, ()),
    "Sneathia": (8.318037, -0.949416, ()),
}
_MOLBV_THRESHOLD = 7


def build_lactobacillus_model() -> Model:
    """BV if the relative abundance of Lactobacillus, in its broad pre-2020 sense, is below 50%."""
    return Model(
        name="Lactobacillus under 50%",
        inputs=Inputs.from_guilds({"Lactobacillus": ["Lactobacillus"]}, coarsest_rank="family"),
        scorer=LinearScorer(coef=np.array([-1.0]), intercept=1.0, link="identity"),
        threshold=EXCLUSIVE_HALF_THRESHOLD,
        card={"summary": "BV where Lactobacillus is under 50% of the sample.", "limits": [UNCALIBRATED_NOTE]},
    )


def build_log_ratio_model() -> Model:
    """BV if log(L. crispatus / Gardnerella) < 0 (Deng et al. 2022); a no-call if both are absent."""
    guilds = {"Lactobacillus crispatus": ["Lactobacillus crispatus"], "Gardnerella": ["Gardnerella"]}
    return Model(
        name="L. crispatus / Gardnerella log ratio",
        inputs=Inputs.from_guilds(
            guilds, unused_taxa=["Lactobacillus"], basis="targets", expects_unresolved=False
        ),
        scorer=LinearScorer(coef=np.array([0.0, 1.0]), intercept=0.0, link="identity"),
        threshold=EXCLUSIVE_HALF_THRESHOLD,
        card={
            "summary": "BV where Gardnerella outnumbers L. crispatus (Deng et al. 2022).",
            "limits": [UNCALIBRATED_NOTE],
        },
    )


def build_molbv_model() -> Model:
    """BV if molBV is at least 7 (Usyk et al. 2022).

    molBV is the mean over ten genera of a + b ln((Lactobacillus + 1) / (genus + 1)), in reads, capped at 10.
    """
    guilds = {"Lactobacillus": ["Lactobacillus"]} | {
        name: [name, *row[2]] for name, row in _MOLBV_GENERA.items()
    }
    intercepts, slopes = np.array([row[:2] for row in _MOLBV_GENERA.values()]).T
    coef = np.r_[slopes.sum(), -slopes] / slopes.size
    return Model(
        name="molBV",
        inputs=Inputs.from_guilds(guilds, basis="reads"),
        steps=(Log(1.0),),
        scorer=LinearScorer(coef=coef, intercept=intercepts.mean() - _MOLBV_THRESHOLD),
        nugent=LinearScorer(coef=coef, intercept=intercepts.mean()),
        card={
            "summary": "BV where the molBV score is 7 or more (Usyk et al. 2022).",
            "cohorts": ["usyk2022_molbv"],
            "limits": [
                UNCALIBRATED_NOTE,
                "It requires read counts, and its score depends on sequencing depth.",
            ],
        },
    )
