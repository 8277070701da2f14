"""The table of the built-in model's targets, and the values measured on held-out cohorts."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from bvkit.inference.named_models import BUILTIN, PANEL
from scripts.builtin.cohorts import COHORTS, UNITED_STATES
from scripts.builtin.performance import ADDED_BACKGROUND, MEAN

_US_NAMES = [name for name, details in COHORTS.items() if details.country == UNITED_STATES]


class Target(NamedTuple):
    """A measured value, the value that it must reach, and a more demanding goal."""

    measure: str
    measured: float
    required: float
    goal: float
    lower_is_better: bool = False

    def format_status(self) -> str:
        sign = -1 if self.lower_is_better else 1
        if sign * self.measured >= sign * self.goal:
            return "goal met"
        return "requirement met" if sign * self.measured >= sign * self.required else "missed"


def build_target_table(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Tabulate each target against its value in the `tables` of `build_builtin`."""
    cohorts, recall = (
        tables[name].set_index(["model", "cohort"]).loc[BUILTIN] for name in ("by_cohort", "category_recall")
    )
    accuracy = cohorts["balanced_accuracy"]
    calls_kept = tables["background"].set_index("cohort").loc[_US_NAMES, "calls_kept"].mean()
    prevalence = tables["prevalence"].set_index("cohort").loc[MEAN]
    targets = [
        Target("Balanced accuracy in `hummelen2010`", accuracy["hummelen2010"], 0.76, 0.82),
        Target(
            "Mean balanced accuracy in the United States cohorts", accuracy[_US_NAMES].mean(), 0.872, 0.89
        ),
        Target("Mean recall over three Nugent categories", recall.loc[MEAN, "mean_recall"], 0.64, 0.70),
        Target(f"Calls kept under {ADDED_BACKGROUND:.0%} added background", calls_kept, 0.98, 0.995),
        Target("Mean error of prevalence, no slides", prevalence["error_no_slides"], 0.08, 0.05, True),
        Target("Mean error of prevalence, 40 slides", prevalence["error_40_slides"], 0.04, 0.03, True),
        Target("Coverage of its confidence interval", prevalence["coverage_40_slides"], 0.90, 0.95),
        Target("Highest no-call rate of a cohort", cohorts["no_calls"].max(), 0.02, 0.02, True),
    ]
    return _tabulate_targets(targets)


def build_panel_target_table(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Tabulate each target against its value in the `tables` of `build_panel`."""
    cohorts = tables["by_cohort"].set_index(["model", "cohort"]).loc[PANEL].loc[_US_NAMES]
    accuracy, specificity = cohorts["balanced_accuracy"].mean(), cohorts["specificity"].min()
    return _tabulate_targets(
        [
            Target("Mean balanced accuracy in the United States cohorts", accuracy, 0.855, 0.875),
            Target("Lowest specificity in those cohorts", specificity, 0.6, 0.6),
        ]
    )


def _tabulate_targets(targets: list[Target]) -> pd.DataFrame:
    table = pd.DataFrame(targets).drop(columns="lower_is_better")
    return table.assign(
        measured=table["measured"].map("{:.4f}".format), status=[target.format_status() for target in targets]
    )
