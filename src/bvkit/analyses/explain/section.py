"""The report sections of `explain`, and the one on the paper's permutation importance."""

from functools import partial

from bvkit.analyses.explain import figures
from bvkit.analyses.explain.boundary_section import build_boundary_section
from bvkit.analyses.explain.key_taxa_section import build_key_taxa_section, format_pipeline
from bvkit.analyses.explain.result import ExplainResult
from bvkit.report.blocks import Block, Paragraph, Plot, Section, Table
from bvkit.report.formatting import format_count, format_list

_MAX_ROWS_PER_POPULATION = 15


def build_sections(result: ExplainResult) -> list[Section]:
    return [
        build_key_taxa_section(result),
        build_boundary_section(result),
        _build_permutation_section(result),
    ]


def _build_permutation_section(result: ExplainResult) -> Section:
    """Build the section without findings, because its permuted samples are not valid compositions."""
    settings = result.settings
    methods = (
        "For comparison with Celeste et al. (2026), permutation importance (Breiman 2001) was the decrease "
        "in balanced accuracy of each population's selected model over "
        f"{format_count(settings.shuffles, 'permutation')} of each held-out set without re-closure, for "
        "single features and for clusters computed on each training set (average linkage, mean absolute "
        f"Spearman correlation of at least {settings.cluster_correlation:g}), with 95% confidence intervals "
        "from resampling subjects."
    )
    return Section(
        key="permutation",
        title="Permutation importance, as in Celeste et al.",
        explanation=(
            "This is the decrease in one model's held-out balanced accuracy when a taxon, or a cluster of "
            "correlated taxa, is permuted among the samples. The permuted samples no longer sum to 100%, and "
            "an equally accurate model can give another order. Use it for comparison with published results, "
            "and report the key taxa."
        ),
        blocks=_build_importance_blocks(result)
        if result.pipelines
        else [Paragraph("No population has a model.")],
        tables={name: result.tables[name] for name in ("permutation_importance", "cluster_importance")},
        methods=methods if result.pipelines else "",
    )


def _build_importance_blocks(result: ExplainResult) -> list[Block]:
    importance, clusters = result.tables["permutation_importance"], result.tables["cluster_importance"]
    models = format_list(
        f"{name} ({format_pipeline(pipeline)})" for name, pipeline in result.pipelines.items()
    )
    blocks: list[Block] = [
        Plot(
            "permutation_importance",
            f"The top taxa of the selected model for {models}. Lines are 95% confidence intervals, and a "
            'marker is filled if its interval is above zero. "+ 3" is the taxon and three correlated ones.',
            partial(figures.draw_permutation_importance, importance, clusters, result.dataset.outcome),
        )
    ]
    estimate_headers = {"importance": "importance", "importance_low": "low", "importance_high": "high"}
    views = {
        "The top taxa of each population": (
            importance[importance["direction"] != "none"],
            {
                "name": "taxon",
                **estimate_headers,
                "direction": "direction",
                "probability_shift": "shift in probability",
            },
        ),
        "Clusters of correlated taxa": (
            clusters,
            {**estimate_headers, "sum_of_members": "sum of member importances", "member_names": "members"},
        ),
    }
    for caption, (table, headers) in views.items():
        if len(table):
            top_rows = table.groupby("population").head(_MAX_ROWS_PER_POPULATION)
            view = top_rows[["population", *headers]].rename(columns=headers)
            blocks.append(Table(caption, view, collapsed=True))
    return blocks
