"""The built-in model's input taxa, and their aggregation into guilds.

Guilds follow the three morphotypes of Nugent et al. (1991): large Gram-positive rods, small Gram-variable or
Gram-negative rods, and curved rods. A sum over morphologically similar taxa is more robust to primers and
databases than any one member.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bvkit.model.inputs import Inputs
from bvkit.model.steps import Combine, Log

_PSEUDO_ABUNDANCE = 1e-9  # Only keeps the logarithm finite.

_SPECIES = ("crispatus", "jensenii", "gasseri", "acidophilus", "helveticus", "johnsonii", "delbrueckii")
INERS, OTHER_SPECIES, UNRESOLVED = LACTOBACILLI = (
    "Lactobacillus iners",
    "Lactobacillus other than L. iners",
    "Lactobacillus (species unknown)",
)

GROUPS: dict[str, tuple[str, ...]] = {
    INERS: (INERS,),
    OTHER_SPECIES: (*(f"Lactobacillus {epithet}" for epithet in _SPECIES), "Limosilactobacillus"),
    UNRESOLVED: ("Lactobacillus", "Lactobacillaceae"),
    "Gardnerella": ("Gardnerella", "Bifidobacteriaceae"),
    "Fannyhessea": ("Atopobium", "Atopobiaceae", "Coriobacteriaceae"),
    "Prevotella": ("Prevotella", "Prevotellaceae"),
    "Lachnocurva (BVAB1)": ("Lachnocurva", "Lachnospiraceae"),
    "Mobiluncus": ("Mobiluncus",),
    "Megasphaera": ("Megasphaera", "Veillonellaceae"),
    "Sneathia": ("Sneathia", "Leptotrichia", "Leptotrichiaceae"),
    "Dialister": ("Dialister",),
    "Eggerthella-like": ("Berryella", "Eggerthella", "Eggerthellaceae", "Coriobacteriales"),
    "Amygdalobacter (BVAB2, BVAB3)": (
        "Amygdalobacter", "Mageeibacillus", "Oscillospiraceae", "Eubacteriales",
    ),
    "Parvimonas": ("Parvimonas",),
    "Aerococcus/Gemella/Mycoplasma": ("Aerococcus", "Gemella", "Mycoplasma", "Mycoplasmataceae"),
    "anaerobic cocci": (
        "Peptoniphilus", "Anaerococcus", "Finegoldia", "Peptoniphilaceae", "Peptostreptococcus",
    ),
    "Bifidobacterium": ("Bifidobacterium", "Alloscardovia"),
    "Streptococcus or other aerobes": (
        "Streptococcus", "Staphylococcus", "Enterococcus", "Corynebacterium", "Haemophilus", "Escherichia",
        "Klebsiella", "Enterobacter", "Citrobacter", "Proteus", "Streptococcaceae", "Staphylococcaceae",
        "Enterococcaceae", "Corynebacteriaceae", "Pasteurellaceae", "Enterobacteriaceae",
        "Enterobacterales",
    ),
}  # fmt: skip
"""The model's input columns.

A family or order receives the reads that are unresolved below it. In vaginal samples these mostly belong to
the genus listed with it, which many databases lack.
"""

AEROBES = "aerobes"
_SMALL_RODS = ("Gardnerella", "Fannyhessea")
_CURVED_RODS = ("Lachnocurva (BVAB1)", "Mobiluncus")
_ANAEROBES = (
    *_CURVED_RODS, "Megasphaera", "Sneathia", "Dialister", "Eggerthella-like",
    "Amygdalobacter (BVAB2, BVAB3)", "Parvimonas",
)  # fmt: skip


def _assign_unit_weights(*groups: str) -> dict[str, float]:
    return dict.fromkeys(groups, 1.0)


PROTECTIVE: dict[str, Mapping[str, float]] = {
    "lactobacilli": _assign_unit_weights(*LACTOBACILLI),
    # L. iners stains Gram-variable and persists in BV. An unknown species counts nearly as L. iners,
    # which is what most samples near the threshold hold, so that a table of genera keeps its calls.
    "lactobacilli by species": {INERS: 0.2, UNRESOLVED: 0.28, OTHER_SPECIES: 1.0},
    "lactobacilli but L. iners": {UNRESOLVED: 0.05, OTHER_SPECIES: 1.0},
    AEROBES: _assign_unit_weights("Streptococcus or other aerobes", "Bifidobacterium"),
}
_DYSBIOTIC: dict[str, Mapping[str, float]] = {
    "small rods": _assign_unit_weights(*_SMALL_RODS),
    "curved rods": _assign_unit_weights(*_CURVED_RODS),
    "strict anaerobes": _assign_unit_weights(*_ANAEROBES),
    "strict anaerobes and Prevotella": _assign_unit_weights("Prevotella", *_ANAEROBES),
    "all BV taxa": _assign_unit_weights(*_SMALL_RODS, "Prevotella", *_ANAEROBES),
    **{
        group: _assign_unit_weights(group)
        for group in (*_SMALL_RODS, "Prevotella", "Aerococcus/Gemella/Mycoplasma", "anaerobic cocci")
    },
}
GUILDS = PROTECTIVE | _DYSBIOTIC
"""Each guild's weight for each input column. Guilds overlap."""


def build_guild_inputs(mean_abundance: np.ndarray | None = None) -> Inputs:
    """Return `GROUPS` as model inputs, with each group's `mean_abundance` if given."""
    inputs = replace(Inputs.from_guilds(GROUPS), higher_ranks_are_residual=True)
    if mean_abundance is None:
        return inputs
    per_member = mean_abundance / [len(group) for group in GROUPS.values()]
    return replace(inputs, mean_abundance=per_member[inputs.column])


def build_guild_steps() -> tuple[Combine, Log]:
    """Return the steps that convert the input columns to the log relative abundance of each guild."""
    weights = [[guild.get(group, 0.0) for guild in GUILDS.values()] for group in GROUPS]
    return Combine(np.array(weights)), Log(_PSEUDO_ABUNDANCE)
