"""The names stored in a `.bvm` file, and the classes and fields that they map to.

Kinds and keys are file format: changing one requires a new `FORMAT_VERSION`. Classes and fields are not.
"""

from bvkit.model import scorers, steps
from bvkit.model.boundary import BoundaryMap
from bvkit.model.calibration import Adjustment, Calibration
from bvkit.model.categories import Categories
from bvkit.model.inputs import Inputs
from bvkit.model.preprocess import Preprocess
from bvkit.model.trees import Trees

ROOT_KIND = "model"

COMPONENT_TYPES: dict[str, type] = {
    "inputs": Inputs,
    "preprocess": Preprocess,
    "select": steps.Select,
    "log": steps.Log,
    "combine": steps.Combine,
    "saturate": steps.Saturate,
    "linear": scorers.LinearScorer,
    "forest": scorers.ForestScorer,
    "boosted": scorers.BoostedScorer,
    "svm": scorers.SvmScorer,
    "mlp": scorers.MlpScorer,
    "ensemble": scorers.EnsembleScorer,
    "centroid": scorers.CentroidScorer,
    "trees": Trees,
    "calibration": Calibration,
    "adjustment": Adjustment,
    "categories": Categories,
    "boundary": BoundaryMap,
}
"""The class of each stored kind below the root. Decoding instantiates no other component."""

_SCORER_FIELDS = {"centre": "centre", "scale": "scale"}

STORED_FIELDS: dict[str, dict[str, str]] = {
    ROOT_KIND: {
        "name": "name",
        "inputs": "inputs",
        "steps": "steps",
        "scorer": "scorer",
        "calibration": "calibration",
        "adjustment": "adjustment",
        "offset_sd": "offset_sd",
        "threshold": "threshold",
        "nugent": "nugent",
        "categories": "categories",
        "decontaminate": "decontaminate",
        "reference": "reference",
        "boundaries": "boundaries",
        "card": "card",
    },
    "inputs": {
        "names": "names",
        "taxa": "taxa",
        "lineages": "lineages",
        "column": "column",
        "usual": "mean_abundance",
        "highest": "max_abundance",
        "basis": "basis",
        "coarsest": "coarsest_rank",
        "places_any_name": "accepts_unknown_taxa",
        "follows_suspected": "uses_suspected_identity",
        "expects_unresolved": "expects_unresolved",
        "only_leftovers": "higher_ranks_are_residual",
        "covariates": "covariates",
        "covariate_range": "covariate_range",
    },
    "preprocess": {"columns": "columns", "is_taxon": "is_taxon", "fill": "fill", "transform": "transform"},
    "select": {"columns": "columns"},
    "log": {"pseudo": "pseudocount"},
    "combine": {"weights": "weights"},
    "saturate": {"half_saturations": "half_saturations"},
    "linear": _SCORER_FIELDS | {"coef": "coef", "intercept": "intercept", "link": "link"},
    "forest": _SCORER_FIELDS | {"trees": "trees"},
    "boosted": _SCORER_FIELDS | {"trees": "trees", "intercept": "intercept"},
    "svm": {
        **_SCORER_FIELDS,
        "kernel": "kernel",
        "support": "support",
        "dual": "dual",
        "intercept": "intercept",
        "gamma": "gamma",
        "coef0": "coef0",
        "degree": "degree",
        "slope": "slope",
        "offset": "offset",
    },
    "mlp": _SCORER_FIELDS | {"weights": "weights", "biases": "biases", "activation": "activation"},
    "ensemble": _SCORER_FIELDS | {"members": "members", "weights": "weights", "intercept": "intercept"},
    "centroid": _SCORER_FIELDS | {"sub_csts": "sub_csts", "centroids": "centroids"},
    "trees": {
        "roots": "roots",
        "feature": "feature",
        "threshold": "threshold",
        "left": "left",
        "right": "right",
        "value": "value",
    },
    "calibration": {"slope": "slope", "offset": "offset", "margin": "margin"},
    "adjustment": {
        "slope": "slope",
        "offset": "offset",
        "margin": "margin",
        "nugent_offset": "nugent_offset",
    },
    "categories": {"scorer": "scorer", "slope": "slope", "offset": "offset", "weights": "weights"},
    "boundary": {
        "population": "population",
        "taxon_x": "taxon_x",
        "taxon_y": "taxon_y",
        "points": "points",
        "classes": "classes",
        "chosen": "is_selected",
        "fidelity": "fidelity",
        "balanced_accuracy": "balanced_accuracy",
        "important_x": "important_x",
        "important_y": "important_y",
    },
}
"""For each kind, stored key -> dataclass field, in the order in which the keys are written."""
