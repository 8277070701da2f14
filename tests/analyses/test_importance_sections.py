from dataclasses import replace

import pandas as pd
import pytest

from bvkit.analyses.rank.compute import compute_rankings
from bvkit.analyses.rank.section import build_sections as build_rank_sections
from bvkit.analyses.subsets.compute import compute_subset_importance
from bvkit.analyses.subsets.section import build_sections as build_subset_sections
from bvkit.cohort.simulate import PROTECTIVE
from bvkit.execution.tasks import Runner
from bvkit.report.blocks import Plot
from bvkit.report.images import draw_plot
from bvkit.training.rankings import RANKINGS
from tests.analyses.importance_cases import (
    RANK_SETTINGS,
    SUBSET_SETTINGS,
    permute_labels,
    replace_features,
    simulate_dataset,
)


def build_both_sections(dataset, settings=RANK_SETTINGS):
    rank_result = compute_rankings(dataset, settings, Runner())
    return [
        *build_rank_sections(rank_result),
        *build_subset_sections(compute_subset_importance(dataset, SUBSET_SETTINGS, Runner(), rank_result)),
    ]


def draw_all_plots(sections):
    return {
        block.name
        for section in sections
        for block in section.blocks
        if isinstance(block, Plot) and draw_plot(block).axes
    }


def test_findings_name_simulated_taxa_and_directions():
    rank_section, subset_section = build_both_sections(
        simulate_dataset(), replace(RANK_SETTINGS, rankings=tuple(RANKINGS))
    )
    for finding in (rank_section.findings[0], subset_section.findings[0]):
        assert "Gardnerella vaginalis" in finding
        assert f"{PROTECTIVE} is lower with BV" in finding
    assert (
        "5 folds" in subset_section.methods
        and "30 trees" in subset_section.methods
        and "300 subsets" in subset_section.methods
    )
    assert draw_all_plots([subset_section]) >= {
        "top_n",
        "sliding_window",
        "forest_against_logistic",
        "importance_against_pearson",
    }


def test_sections_defer_to_key_taxa_and_give_their_ranks():
    dataset = simulate_dataset(120, 10)
    rank_result = compute_rankings(dataset, RANK_SETTINGS, Runner())
    subset_result = compute_subset_importance(dataset, SUBSET_SETTINGS, Runner(), rank_result)
    key_taxa = pd.DataFrame({"feature": [PROTECTIVE], "name": [PROTECTIVE]})
    for (section,), table in (
        (build_rank_sections(rank_result, key_taxa), rank_result.tables["feature_ranks"]),
        (build_subset_sections(subset_result, key_taxa), subset_result.tables["subset_importance"]),
    ):
        assert not any(name in " ".join(section.findings) for name in dataset.display_names)
        assert f"{PROTECTIVE} ({table['feature'].tolist().index(PROTECTIVE) + 1})" in section.blocks[0].text


@pytest.mark.parametrize("seed", range(3))
def test_findings_name_no_taxon_for_permuted_labels(seed):
    dataset = permute_labels(simulate_dataset(80, 100), seed)
    rank_section, subset_section = build_both_sections(dataset)
    assert "may be noise" in rank_section.findings[0]
    assert "not clearly better than chance" in subset_section.findings[0]
    assert not any(
        name in " ".join(rank_section.findings + subset_section.findings) for name in dataset.display_names
    )


def test_single_feature_is_reported_with_a_warning():
    dataset = simulate_dataset(60, 6)
    sections = build_both_sections(replace_features(dataset, dataset.X[:, :1]))
    assert "reduced to 1" in sections[1].warnings[0]
    assert len(draw_all_plots(sections)) == 7


def test_too_few_subjects_reports_counts_without_figures():
    dataset = simulate_dataset(12, 8)
    for section in build_both_sections(dataset):
        assert dataset.check_sample_size() in section.findings[0] and not section.blocks
