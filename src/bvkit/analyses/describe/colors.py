"""The colors and display names of taxa, states and groups, which all figures of a report share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvkit.analyses.describe.composition import OTHER_TAXA
from bvkit.analyses.describe.result import DescribeResult
from bvkit.analyses.describe.study_design import TOTAL
from bvkit.cohort.labels import NUGENT_CATEGORIES
from bvkit.report.style import NEGATIVE_COLOR, POSITIVE_COLOR, truncate_label
from bvkit.taxonomy.taxon import parse_taxon

COLORED_TAXON_COUNT = 15
MISSING_COLOR = "#d4d4d4"
STATE_TITLES = {"cst": "CST", "call": "Call", "nugent_category": "Predicted Nugent"}
_INTERMEDIATE_COLOR = "#f0c95a"
_GROUP_COLORS = ("#009E73", "#882255", "#E69F00", "#56B4E9", "#332288", "#CC79A7", "#999933", "#6b4226")
_TAXON_COLORS = {  # Lactobacilli are blue or green, and the taxa of BV have warm colors.
    "Lactobacillus crispatus": "#1b4f9c",
    "Lactobacillus iners": "#7fbfe6",
    "Lactobacillus gasseri": "#23915f",
    "Lactobacillus jensenii": "#a9d86e",
    "Lactobacillus": "#4f8796",
    "Gardnerella": "#d0412b",
    "Atopobium": "#f39c3c",
    "Prevotella": "#7d4f9e",
    "Lachnocurva": "#e87fb8",
    "Sneathia": "#6e3524",
    "Megasphaera": "#f5dc55",
    "Dialister": "#c7a9dd",
    "Amygdalobacter": "#97154a",
    "Streptococcus": "#b89c68",
    "Bifidobacterium": "#2cc4b5",
}
_SPARE_COLORS = (
    *("#fbc4b0", "#7a7a2a", "#3d3d52", "#bfe8dc", "#c4309a", "#b5651d", "#8d93d6", "#14513b"),
    *("#efe3bd", "#8c6d72", "#d5e021", "#ff7f7f", "#4a1a6b", "#8fa38a", "#111111"),
)
STATE_COLORS = {
    "negative": NEGATIVE_COLOR,
    "positive": POSITIVE_COLOR,
    "no_call": MISSING_COLOR,
    "normal": NEGATIVE_COLOR,
    "intermediate": _INTERMEDIATE_COLOR,
    "bv": POSITIVE_COLOR,
    "I": _TAXON_COLORS["Lactobacillus crispatus"],
    "II": _TAXON_COLORS["Lactobacillus gasseri"],
    "III": _TAXON_COLORS["Lactobacillus iners"],
    "V": _TAXON_COLORS["Lactobacillus jensenii"],
    "I/II/III/V": _TAXON_COLORS["Lactobacillus"],
    "IV-A": "#e87fb8",
    "IV-B": "#d0412b",
    "IV-C": "#b89c68",
    "IV": "#6e3524",
}


@dataclass(frozen=True, eq=False)
class Annotation:
    """A categorical variable of the samples."""

    title: str
    codes: np.ndarray
    """Each sample's index into `names`; -1 if it has no value."""
    names: list[str]
    colors: list[str]
    missing_name: str = "none"


def format_state(state: str) -> str:
    """Return the display name of a call, Nugent category or community state type."""
    return {"bv": "BV", "no_call": "no call"}.get(state, state)


def format_taxon(name: str) -> str:
    """Abbreviate the genus Lactobacillus in a species name and "(unresolved)", and truncate a long name."""
    is_species = name.startswith("Lactobacillus ") and name.split()[1].isalpha()
    name = name.replace("Lactobacillus", "L.", 1) if is_species else name.replace(" (unresolved)", " sp.")
    return truncate_label(name, 25)


def assign_taxon_colors(taxa: Sequence[str]) -> dict[str, str]:
    """Color the first `COLORED_TAXON_COUNT` of `taxa`, and order them with the lactobacilli first.

    The common vaginal taxa have the same color in every report.
    """
    unused, spare, colors = dict(_TAXON_COLORS), iter(_SPARE_COLORS), {}
    parsed = {name: parse_taxon(name.removesuffix(" (unresolved)")) for name in taxa[:COLORED_TAXON_COUNT]}
    for name, taxon in parsed.items():
        is_lactobacillus_species = "Lactobacillus" in taxon.path and taxon.species
        keys = {taxon.species} if is_lactobacillus_species else {*taxon.path, taxon.genus}
        key = next((key for key in unused if key in keys), None)
        colors[name] = unused.pop(key) if key else next(spare)
    ordered = sorted(colors, key=lambda name: "Lactobacillus" not in parsed[name].path)
    other = {OTHER_TAXA: MISSING_COLOR} if len(taxa) > COLORED_TAXON_COUNT else {}
    return {name: colors[name] for name in ordered} | other


def select_colored_taxa(result: DescribeResult) -> tuple[np.ndarray, dict[str, str]]:
    """Return the relative abundances of the colored taxa, and their colors in the same order."""
    colors = assign_taxon_colors(result.composition.taxa)
    composition = result.composition.select_top_taxa(COLORED_TAXON_COUNT)
    return composition.abundances[:, [composition.taxa.index(name) for name in colors]], colors


def assign_group_colors(result: DescribeResult) -> dict[str, str]:
    """Color the compared groups, or `TOTAL` if there are none."""
    return dict(zip(result.design.compared_groups, _GROUP_COLORS, strict=False)) or {TOTAL: "#3d3d52"}


def list_annotations(result: DescribeResult) -> dict[str, Annotation]:
    """Return those of `cst`, `call`, `nugent_category`, `label` and `group` that the result has."""
    annotations = {
        state_type: Annotation(
            title,
            pd.Index(states).get_indexer(result.calls[state_type]),
            [format_state(state) for state in states],
            [STATE_COLORS[state] for state in states],
        )
        for state_type, title in STATE_TITLES.items()
        if (states := result.states.get(state_type))
    }
    if (labels := result.cohort.labels) is not None:
        if result.labels is not None and labels.kind == "nugent":
            colors = [NEGATIVE_COLOR, _INTERMEDIATE_COLOR, POSITIVE_COLOR]
            annotations["label"] = Annotation(
                "Nugent score", labels.category, list(NUGENT_CATEGORIES), colors
            )
        else:
            title, colors = truncate_label(labels.column, 18), [NEGATIVE_COLOR, POSITIVE_COLOR]
            annotations["label"] = Annotation(title, labels.y, ["negative", "positive"], colors)
    if groups := result.design.compared_groups:
        annotations["group"] = Annotation(
            truncate_label(result.design.group_column, 18),
            pd.Index(groups).get_indexer(result.design.groups),
            [truncate_label(name, 20) for name in groups],
            list(assign_group_colors(result).values()),
            "other",
        )
    return annotations
