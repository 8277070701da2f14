"""The legend and the hatching of a static boundary map, which match the explorer's."""

from typing import Any

from matplotlib.patches import Patch

from bvkit.report.boundary_colors import INFEASIBLE_COLOR, INFEASIBLE_LABEL, LEGEND_COLORS

INFEASIBLE_STYLE: dict[str, Any] = {
    "facecolor": "white",
    "hatch": "////",
    "hatchcolor": INFEASIBLE_COLOR,
    "hatch_linewidth": 0.4,
    "linewidth": 0,
}


def build_region_handles() -> list[Patch]:
    """Return one legend handle per kind of region."""
    handles = [Patch(color=color, label=label) for label, color in LEGEND_COLORS.items()]
    return [*handles, Patch(label=INFEASIBLE_LABEL, **INFEASIBLE_STYLE)]
