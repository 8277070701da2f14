"""Celeste et al. 2026: merge, model grid, key taxa, boundary maps and validation on a shotgun cohort."""

from dataclasses import replace

import numpy as np

from bvkit.analyses.compare.compute import compute_comparison
from bvkit.analyses.compare.section import build_sections as build_compare_sections
from bvkit.analyses.explain.compute import compute_explanation
from bvkit.analyses.explain.section import build_sections as build_explain_sections
from bvkit.analyses.explain.settings import ExplainSettings
from bvkit.analyses.train.compute import train_selected_model
from bvkit.analyses.validate.compute import compute_validation
from bvkit.analyses.validate.section import build_sections as build_validate_sections
from bvkit.analyses.validate.settings import ValidateSettings
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.merge import merge_cohorts
from bvkit.core.settings.base import RunSettings, project_settings
from bvkit.core.settings.input import InputOptions
from bvkit.execution.tasks import Runner
from bvkit.inference.named_models import build_rule_baselines, load_valencia_if_available
from bvkit.io.load import load_cohort
from bvkit.papers.celeste2026_boundaries import reproduce_boundary_differences
from bvkit.papers.celeste2026_grid import reproduce_grid
from bvkit.papers.celeste2026_key_taxa import reproduce_key_taxa
from bvkit.papers.celeste2026_merge import reproduce_merge
from bvkit.papers.celeste2026_pairs import reproduce_pairs
from bvkit.papers.celeste2026_settings import build_published_settings
from bvkit.papers.reproduction import Reproduction, load_published_values
from bvkit.training.dataset import Dataset


def reproduce(settings: RunSettings, runner: Runner) -> Reproduction:
    """Run the grid with feature selection before and after the split; explain and validate the latter."""
    paper = load_published_values("celeste2026")
    *sources, shotgun = (
        _recode_populations(load_cohort(name, InputOptions()))
        for name in ("ravel2011", "srinivasan2012", "holm2023")
    )
    merged = merge_cohorts(sources, match_suspected=False)  # The paper matches by name and taxonomy.
    compare_settings = build_published_settings(settings)
    dataset = Dataset.from_cohort(merged.cohort, compare_settings)

    comparison = compute_comparison(dataset, compare_settings, runner)
    leaky_comparison = compute_comparison(
        dataset, compare_settings, runner.with_scope("Selecting before the split"), select_before_split=True
    )
    taxon_groups = {group: tuple(paper[group]) for group in ("protective", "dysbiotic")}
    explanation = compute_explanation(
        comparison, project_settings(ExplainSettings, compare_settings, **taxon_groups), runner
    )
    model = train_selected_model(comparison, runner, explanation.maps)
    validation = compute_validation(
        shotgun,
        model,
        project_settings(ValidateSettings, settings),
        build_rule_baselines(),
        load_valencia_if_available(),
    )

    sections_with_claims = [
        reproduce_grid(paper, comparison, leaky_comparison),
        reproduce_key_taxa(paper, explanation),
        reproduce_boundary_differences(paper, comparison, runner),
        reproduce_pairs(paper, merged.cohort, validation),
        reproduce_merge(paper, sources, merged),
    ]
    return Reproduction(
        sections=[
            *(section for section, _ in sections_with_claims),
            *build_compare_sections(comparison),
            *build_explain_sections(explanation),
            *(section.with_prefix("lsvf", "LSVF") for section in build_validate_sections(validation)),
        ],
        claims=[claim for _, claims in sections_with_claims for claim in claims],
        cohorts=[*sources, shotgun],
    )


def _recode_populations(cohort: Cohort) -> Cohort:
    """Recode every known population other than White, Black and Asian as Other, as in the paper."""
    if cohort.population is None:
        return cohort
    is_retained = np.isin(cohort.population, ["White", "Black", "Asian", ""])
    return replace(cohort, population=np.where(is_retained, cohort.population, "Other"))
