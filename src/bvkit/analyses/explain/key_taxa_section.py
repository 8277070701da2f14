"""The report section on the key taxa and their effect curves."""

from functools import partial

import pandas as pd

from bvkit.analyses.explain import figures
from bvkit.analyses.explain.boundary_section import build_population_slugs
from bvkit.analyses.explain.effects import MAX_ROWS_PER_SPLIT
from bvkit.analyses.explain.key_taxa import DRAW_COUNT, MAX_CLASS_SIZE, MIN_KEY_IMPORTANCE
from bvkit.analyses.explain.reliance import ABUNDANT_CANDIDATE_COUNT, GINI_CANDIDATE_COUNT
from bvkit.analyses.explain.result import ExplainResult
from bvkit.report.blocks import Block, Paragraph, Plot, Section, Table
from bvkit.report.formatting import format_count, format_list, format_percent
from bvkit.training.dataset import TOTAL
from bvkit.training.learners.registry import get_learner_display_name
from bvkit.training.pipeline import Pipeline

_TABLE_NAMES = ("key_taxa", "shared_taxa", "effect_curves", "turning_points")
_MIN_CROSSING_FRACTION = 0.25
_MAX_ROWS_PER_POPULATION = 15
_DIRECTION_PHRASES = {
    "raises": ("raises the probability of {outcome}", "raise the probability of {outcome}"),
    "lowers": ("lowers the probability of {outcome}", "lower the probability of {outcome}"),
    "mixed": ("has a mixed effect", "have mixed effects"),
}
_HEADERS = {
    "population": "population",
    "name": "taxon",
    "direction": "direction",
    "is_key": "key taxon",
    "importance": "importance",
    "importance_low": "low",
    "importance_high": "high",
    "importance_min": "lowest model",
    "importance_max": "highest model",
    "p_bonferroni": "adjusted p",
}


def build_key_taxa_section(result: ExplainResult) -> Section:
    blocks: list[Block] = [Paragraph(f"{name}: {reason}.") for name, reason in result.skip_reasons.items()]
    findings, methods = [], ""
    if result.pipelines:
        population = next(iter(result.pipelines))
        findings = [
            _describe_key_taxa(result, population),
            *_describe_threshold_crossing(result, population),
            *_describe_specific_taxa(result),
        ]
        blocks = [*_build_key_taxa_blocks(result, population), *_build_effect_blocks(result), *blocks]
        methods = _format_methods(result, population)
    return Section(
        key="key_taxa",
        title="Key taxa",
        explanation=(
            "A taxon's importance is how much of the held-out difference in probability between samples with "
            f"and without {result.dataset.outcome} is lost when its relative abundance is replaced by that "
            "of other samples, and the remaining taxa are rescaled to a total of 100%. It is averaged over "
            "the models that perform alike, because each of them prefers different correlated taxa. It shows "
            "association, not causation."
        ),
        findings=findings,
        blocks=blocks,
        tables={name: result.tables[name] for name in _TABLE_NAMES},
        methods=methods,
    )


def format_pipeline(pipeline: Pipeline) -> str:
    """Format as "random forest on all features" or "SVM with the ftest selector"."""
    selection = "on all features" if pipeline.selector == "none" else f"with the {pipeline.selector} selector"
    return f"{get_learner_display_name(pipeline.model)} {selection}"


def _describe_key_taxa(result: ExplainResult, population: str) -> str:
    key_taxa = result.get_key_taxa(population)
    scope = "" if population == TOTAL else f" for {population}"
    if key_taxa.empty:
        return f"No key taxon was found{scope}: no importance is clearly above zero."
    groups = key_taxa.groupby("direction", sort=False)["name"]
    directions = "; ".join(
        f"{format_list(names)} "
        + _DIRECTION_PHRASES[direction][len(names) > 1].format(outcome=result.dataset.outcome)
        for direction, names in groups
    )
    return f"Top key taxa{scope}: {directions}."


def _describe_threshold_crossing(result: ExplainResult, population: str) -> list[str]:
    crossings = result.tables["turning_points"]
    # A fall to a negative call is mostly dilution of the other taxa, so the finding gives a rise.
    crossings = crossings[
        (crossings["calls_turned"] >= _MIN_CROSSING_FRACTION) & (crossings["turns_to"] == "positive")
    ].merge(result.get_key_taxa(population)[["population", "feature"]])
    return [
        f"With the other taxa in their observed ratios, {crossing.name} makes the selected model's call "
        f"positive at a median relative abundance of {format_percent(crossing.turns_at)} (interquartile "
        f"range {format_percent(crossing.turns_at_q1)} to {format_percent(crossing.turns_at_q3)}), in "
        f"{format_percent(crossing.calls_turned)} of the samples that are negative without it."
        for crossing in crossings.head(1).itertuples()
    ]


def _describe_specific_taxa(result: ExplainResult) -> list[str]:
    if len(result.pipelines.keys() - {TOTAL}) < 2:
        return []
    table = result.tables["shared_taxa"]
    sentences = [
        f"Only the models for {population} rely on {format_list(rows['name'])}, whose association with "
        f"{result.dataset.outcome} is also significantly stronger there than in any other population."
        for population, rows in table[table["scope"] == "specific"].groupby("populations", sort=False)
    ]
    return [" ".join(sentences) or "No taxon is shown to be population-specific."]


def _build_key_taxa_blocks(result: ExplainResult, population: str) -> list[Block]:
    table, outcome = result.tables["key_taxa"], result.dataset.outcome
    models = format_list(map(format_pipeline, result.equivalent_pipelines[population]))
    blocks: list[Block] = [
        Plot(
            "key_taxa",
            f"The most important taxa for {population}. A marker is the mean over the models, and is filled "
            f"for a key taxon: one whose importance is at least {MIN_KEY_IMPORTANCE:g}, and significant "
            f"after adjustment for multiple testing. The models are {models}.",
            partial(figures.draw_key_taxa, table[table["population"] == population], outcome),
        )
    ]
    if len(result.pipelines) > 1 and len(result.tables["shared_taxa"]):
        caption = (
            "Key taxa by population. Marker area is the importance, and a marker is filled for a key taxon. "
            f'"Population-specific" means that its univariate association with {outcome} is also '
            'significantly stronger there. "Found in one" means that it is not, so the other populations may '
            "lack power."
        )
        draw = partial(figures.draw_shared_taxa, table, result.tables["shared_taxa"], outcome)
        blocks.append(Plot("shared_taxa", caption, draw))
    view = table.groupby("population").head(_MAX_ROWS_PER_POPULATION)[list(_HEADERS)].rename(columns=_HEADERS)
    caption = (
        "The most important taxa of each population, with 95% confidence limits and the range over models"
    )
    return [*blocks, Table(caption, view, collapsed=True)]


def _build_effect_blocks(result: ExplainResult) -> list[Block]:
    curves: pd.DataFrame = result.tables["effect_curves"]
    if curves.empty:
        return []
    blocks: list[Block] = [
        Paragraph(
            "The selected model rescores held-out samples with one taxon set to each relative abundance on a "
            "grid, and the other taxa rescaled to a total of 100%. The curve is the mean probability, the "
            "band its range over the splits, and the dotted line the threshold. The vertical line is the "
            "median abundance at which a sample crosses the threshold, with the interquartile range in "
            "grey. The title gives the fraction of calls that change, among the samples that have the "
            "opposite call without the taxon.",
            heading="Effect curves and turning points",
        )
    ]
    slugs = build_population_slugs(result)
    for population, crossings in result.tables["turning_points"].groupby("population", sort=False):
        draw = partial(
            figures.draw_effect_curves,
            curves[curves["population"] == population],
            crossings,
            result.dataset.outcome,
        )
        caption = f"Effect curves for {population}: {format_pipeline(result.pipelines[population])}"
        blocks.append(Plot(f"effects_{slugs[population]}", caption, draw, collapsed=len(blocks) > 1))
    return blocks


def _format_methods(result: ExplainResult, population: str) -> str:
    models = format_list(map(format_pipeline, result.equivalent_pipelines[population]))
    splits = format_count(result.key_taxa_split_counts[population], "split")
    text = (
        "Taxon importance was the decrease in the held-out discrimination slope (Tjur 2009) when a taxon was "
        f"replaced by {DRAW_COUNT} stratified draws from its training distribution and the composition was "
        f"re-closed (Huang et al. 2023), on up to {MAX_CLASS_SIZE} test samples per class in each of "
        f"{splits}. Each training set supplied the candidates: a random forest's top {GINI_CANDIDATE_COUNT} "
        f"features, the {ABUNDANT_CANDIDATE_COUNT} most abundant taxa and any covariates. Importance was "
        "averaged over one pipeline for each learner that was not shown to be worse than the selected one, "
        f"with its range over them (after Fisher et al. 2019); for {population}, these were {models}. A key "
        f"taxon had an importance of at least {MIN_KEY_IMPORTANCE:g} and p < 0.05 in a one-sided t-test "
        "with subject-clustered standard errors, Bonferroni-adjusted over all features."
    )
    if result.tables["effect_curves"].empty:
        return text
    return (
        f"{text} Effect curves were the selected pipeline's partial dependence (Friedman 2001) with the same "
        f"re-closure, on up to {MAX_ROWS_PER_SPLIT} test samples per split."
    )
