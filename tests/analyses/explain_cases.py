"""Factories for the tests of the explanation analysis and its report."""

from dataclasses import replace

from bvkit.analyses.compare.compute import compute_comparison
from bvkit.analyses.compare.settings import CompareSettings
from bvkit.analyses.explain.compute import compute_explanation
from bvkit.analyses.explain.settings import ExplainSettings
from bvkit.execution.tasks import Runner
from bvkit.training.dataset import Dataset


def run_comparison(cohort, estimators=None, **options):
    defaults = {"effort": "quick", "models": ("logistic",), "selectors": ("none",)}
    settings = CompareSettings(**defaults | options)
    dataset = Dataset.from_cohort(cohort, settings)
    return compute_comparison(dataset, settings, Runner(), estimators=estimators)


def run_explanation(comparison, runner=None, **options):
    return compute_explanation(comparison, ExplainSettings(**{"map_taxa": 2} | options), runner or Runner())


def replace_table_fields(cohort, **changes):
    return replace(cohort, table=replace(cohort.table, **changes))
