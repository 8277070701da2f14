"""The registry of analyses, which `run` and the command line read. It imports only their settings."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from bvkit.analyses.compare.settings import CompareSettings
from bvkit.analyses.explain.settings import ExplainSettings
from bvkit.analyses.panel.settings import PanelSettings
from bvkit.analyses.rank.settings import RankSettings
from bvkit.analyses.subsets.settings import SubsetSettings
from bvkit.core.settings.base import FitSettings


@dataclass(frozen=True)
class Analysis:
    """An analysis whose package, command and public function are all called `name`."""

    name: str
    settings_type: type[FitSettings]
    summary: str
    """The command's line in `--help`."""

    def import_api(self) -> ModuleType:
        """Import the package's `api` module, which has `run_step` and may have `validate_inputs`."""
        return import_module(f"{__package__}.{self.name}.api")


ANALYSES = (
    Analysis("compare", CompareSettings, "Compare learners and feature selectors in each population."),
    Analysis("explain", ExplainSettings, "Explain each population's best model, and map its boundaries."),
    Analysis("rank", RankSettings, "Rank the features by random forest, lasso, Relief and other methods."),
    Analysis("subsets", SubsetSettings, "Measure how much each feature adds to models of a few features."),
    Analysis("panel", PanelSettings, "Find the smallest panel of taxa that an assay needs to measure."),
)
"""In the order of execution: a step may use the results of the steps before it."""
