"""Small comparisons for tests."""

from bvkit.analyses.compare.compute import compute_comparison
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.execution.tasks import Runner
from bvkit.training.dataset import Dataset

QUICK_OPTIONS = {"effort": "quick", "models": ("logistic",)}


def run_comparison(cohort, *, estimators=None, select_before_split=False, runner=None, **options):
    settings = CompareSettings(**QUICK_OPTIONS | options)
    dataset, runner = Dataset.from_cohort(cohort, settings), runner or Runner()
    return compute_comparison(
        dataset, settings, runner, estimators=estimators, select_before_split=select_before_split
    )


def make_dataset(cohort):
    return Dataset.from_cohort(cohort, CompareSettings())


def get_estimates(result, method="nested choice", population="Total"):
    return result.tables["estimates"].set_index(["population", "method"]).loc[(population, method)]
