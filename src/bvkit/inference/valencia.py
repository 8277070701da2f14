"""VALENCIA (France et al. 2020) as a classifier of community state types (CSTs) and as a model of BV."""

import csv
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bvkit.cohort.table import AbundanceTable
from bvkit.core.errors import InputError
from bvkit.inference.baselines import EXCLUSIVE_HALF_THRESHOLD, UNCALIBRATED_NOTE
from bvkit.inference.model_alignment import ModelAlignment
from bvkit.model.inputs import Inputs
from bvkit.model.model import Model
from bvkit.model.scorers import BV_SUB_CSTS, CentroidScorer
from bvkit.taxonomy.taxon import parse_taxon

LACTOBACILLUS_CST, CST_IV = "I/II/III/V", "IV"
"""The coarse types, for a sample whose taxon names do not determine a finer one."""
CST_ORDER = ("I", "II", "III", "V", LACTOBACILLUS_CST, "IV-A", "IV-B", "IV-C", CST_IV)
"""The values of the `cst` column, in display order."""

_UNRESOLVED = "unresolved: the type depends on taxa that are named too coarsely"
_DISSIMILAR = "dissimilar: dominated by a Lactobacillus species that defines no type"
_MIN_SIMILARITY = 0.1
"""Minimum for a Lactobacillus-dominated CST, which can be nearest even to a sample of Haemophilus."""
# Equivalents in other databases of centroid taxa that name parsing does not resolve.
_TAXON_SYNONYMS = {
    "BVAB2/BVAB3": ("Amygdalobacter", "Mageeibacillus"),
    "BVAB1": ("Lachnocurva",),
    "g_Senegalimassilia": ("Senegalimassilia", "Berryella"),
}


def read_valencia_model(path: Path) -> Model:
    """Build a model from the centroid CSV at `path`: BV if the nearest centroid is IV-A or IV-B."""
    try:
        header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
        centroids = np.array([row[1:] for row in rows], dtype=np.float64).reshape(len(rows), len(header) - 1)
        sub_csts = tuple(row[0] for row in rows)
        if not set(BV_SUB_CSTS) < set(sub_csts):
            raise ValueError("rows for IV-A, IV-B and at least one other sub-CST are required")
    except (ValueError, IndexError, csv.Error) as error:
        raise InputError(f"{path} does not contain VALENCIA's centroids: {error}. Delete the file.") from None
    inputs = Inputs.from_guilds(
        {name: _TAXON_SYNONYMS.get(name, (name,)) for name in header[1:]}, expects_unresolved=False
    )
    # As in a training table, a column such as "g_Prevotella" is the unclassified remainder of that genus.
    max_abundance = np.where(_find_lactobacillus_taxa(inputs), centroids.max(axis=0)[inputs.column], 1.0)
    return Model(
        name="VALENCIA IV-A or IV-B",
        inputs=replace(
            inputs, mean_abundance=centroids.mean(axis=0)[inputs.column], max_abundance=max_abundance
        ),
        scorer=CentroidScorer(sub_csts=sub_csts, centroids=centroids),
        threshold=EXCLUSIVE_HALF_THRESHOLD,
        card={
            "summary": "BV where VALENCIA's community state type is IV-A or IV-B (France et al. 2020).",
            "limits": [UNCALIBRATED_NOTE],
        },
    )


class CommunityTypes(NamedTuple):
    """One string per sample in each array."""

    cst: np.ndarray
    """A value of `CST_ORDER`, or empty."""
    sub_cst: np.ndarray
    reason: np.ndarray
    """Why `cst` is empty."""


def assign_community_types(model: Model, table: AbundanceTable) -> CommunityTypes:
    """Assign each sample the finest type, under a VALENCIA `model`, on which its imputations agree."""
    scorer = model.scorer
    assert isinstance(scorer, CentroidScorer)
    # One column per centroid, then two for the samples that resemble no centroid; the coarsest level first.
    coarse_types = [CST_IV if name.startswith("IV") else LACTOBACILLUS_CST for name in scorer.sub_csts]
    levels = [
        [*coarse_types, CST_IV, _DISSIMILAR],
        [*map(collapse_sub_cst, scorer.sub_csts), "", ""],
        [*scorer.sub_csts, "", ""],
    ]
    names, name_indices = np.unique(levels, return_inverse=True)
    is_lactobacillus = _find_lactobacillus_taxa(model.inputs)
    lactobacillus_columns = np.unique(model.inputs.column[is_lactobacillus])

    def classify_samples(X: np.ndarray) -> np.ndarray:
        theta = scorer.compute_similarity(X)
        nearest = theta.argmax(axis=1)
        is_similar = (np.array(coarse_types)[nearest] == CST_IV) | (theta.max(axis=1) >= _MIN_SIMILARITY)
        is_dominated = X[:, lactobacillus_columns].sum(axis=1) >= 0.5
        return name_indices[:, np.where(is_similar, nearest, len(coarse_types) + is_dominated)]

    indices = ModelAlignment(model, table).compute_consensus_classes(classify_samples)
    coarse, cst, sub_cst = np.where(indices < 0, "", names[indices]).astype(object)
    reason = np.select([coarse == _DISSIMILAR, coarse == ""], [_DISSIMILAR, _UNRESOLVED], "").astype(object)
    return CommunityTypes(np.where(reason == "", np.where(cst == "", coarse, cst), ""), sub_cst, reason)


def _find_lactobacillus_taxa(inputs: Inputs) -> list[bool]:
    return ["Lactobacillus" in parse_taxon(name).path for name in inputs.taxa]


def collapse_sub_cst(sub_cst: str) -> str:
    """Return the CST of `sub_cst`: I for I-A and I-B, III for III-A and III-B, IV-C for IV-C0 to IV-C4."""
    return sub_cst[:4] if sub_cst.startswith("IV-") else sub_cst.partition("-")[0]
