"""Pérez-Gómez et al. 2020: Tables 3 and 4, as published and without the columns that leak the label."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bvkit.analyses.rank.compute import RankResult, compute_rankings
from bvkit.analyses.rank.section import build_sections
from bvkit.analyses.rank.settings import RankSettings
from bvkit.cohort.cells import parse_numbers
from bvkit.cohort.cohort import Cohort
from bvkit.core.settings.base import RunSettings, project_settings
from bvkit.core.settings.input import InputOptions
from bvkit.execution.tasks import Runner
from bvkit.io.load import load_cohort
from bvkit.papers.perez2020_claims import (
    evaluate_ranking_claims,
    evaluate_score_claims,
    evaluate_selection_gain,
)
from bvkit.papers.perez2020_scores import (
    FEATURE_SETS,
    METRICS,
    MODELS,
    RANKING_BY_FEATURE_SET,
    build_gain_table,
    build_repeat_table,
    predict_held_out,
)
from bvkit.papers.reproduction import Reproduction, load_published_values
from bvkit.report.blocks import Plot, Section, Table
from bvkit.report.formatting import format_count
from bvkit.training.dataset import Dataset

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VERSIONS = {"leak": "With the Nugent columns", "no_leak": "Without the Nugent columns"}
_LEAKAGE_WARNING = (
    "The label is a Nugent score of 7 or more, and the paper's features include that score and its category, "
    "so they leak the label to the model. Ethnic group is also a feature. Only the reproduce command allows "
    "these features."
)


def reproduce(settings: RunSettings, runner: Runner) -> Reproduction:
    """Rank and classify in 30 repeats of 10 folds (3 at quick effort), with and without leakage."""
    paper, beck_features = load_published_values("perez2020"), load_published_values("beck2015")["ravel_top"]
    cohort = load_cohort("ravel2011", InputOptions())
    clinical = {
        column: _encode_clinical_column(cohort, column, levels)
        for column, levels in paper["clinical"].items()
    }
    non_leaking = {column: values for column, values in clinical.items() if column not in paper["leaking"]}
    ranking_names, repeats = (
        (*RANKING_BY_FEATURE_SET.values(), "relief", "entropy"),
        settings.select_by_effort(3, 30, 30),
    )
    rank_settings = project_settings(
        RankSettings, settings, rankings=ranking_names, folds=10, rank_repeats=repeats
    )
    rank_results, scores, gains = {}, {}, {}
    for (key, title), covariates in zip(_VERSIONS.items(), (clinical, non_leaking), strict=True):
        dataset = Dataset.from_cohort(replace(cohort, covariates=covariates), rank_settings)
        rank_results[key] = compute_rankings(dataset, rank_settings, runner.with_scope(title))
        fold_rankings = rank_results[key].rankings
        predictions = predict_held_out(dataset, fold_rankings, beck_features, runner.with_scope(title))
        scores[key] = build_repeat_table(predictions, fold_rankings.fold_count)
        gains[key] = build_gain_table(predictions, settings.seed)
    claims = [
        *evaluate_score_claims(paper, scores["leak"], scores["no_leak"]),
        evaluate_selection_gain(gains["leak"], "as published"),
        evaluate_selection_gain(gains["no_leak"], "without the Nugent columns"),
        *evaluate_ranking_claims(paper, rank_results["leak"].tables["rankings"], beck_features),
    ]
    rankings = [
        section.with_prefix("no_leak", _VERSIONS["no_leak"])
        for section in build_sections(rank_results["no_leak"])
    ]
    sections = [
        _build_table_4_section(paper, scores, gains, repeats),
        _build_table_3_section(paper, rank_results),
        *rankings,
    ]
    return Reproduction(sections, claims, [replace(cohort, covariates=clinical)])


def _encode_clinical_column(cohort: Cohort, column: str, levels: list[str]) -> np.ndarray:
    """Encode a categorical column as 1-based indices into `levels`; parse numbers if `levels` is empty."""
    cells = list(cohort.metadata[column])
    return np.array([levels.index(cell) + 1.0 for cell in cells]) if levels else parse_numbers(cells)


def _build_table_3_section(paper: dict[str, Any], rank_results: dict[str, RankResult]) -> Section:
    tables = {}
    for key, name in RANKING_BY_FEATURE_SET.items():
        published = paper["table_3"][key]
        table = pd.DataFrame({"published": list(published), "published_importance": list(published.values())})
        for version, result in rank_results.items():
            rankings = result.tables["rankings"]
            best = rankings[rankings["ranking"] == name].head(len(published))
            table[version], table[f"{version}_importance"] = list(best["feature"]), list(best["importance"])
        tables[f"table_3_{key}"] = table
    captions = "Relief, with all samples as neighbours.", "The paper's decision tree: single-feature AUC."
    return Section(
        "table_3",
        "The paper's Table 3",
        "The top 15 by mean importance over all training sets: as published, with the Nugent score and its "
        "category among the features (leak), and without them (no leak).",
        blocks=[Table(caption, table) for caption, table in zip(captions, tables.values(), strict=True)],
        tables=tables | {"leak_rankings": rank_results["leak"].tables["rankings"]},
    )


def _build_table_4_section(
    paper: dict[str, Any], scores: dict[str, pd.DataFrame], gains: dict[str, pd.DataFrame], repeats: int
) -> Section:
    by_repeat, gain_table = (
        pd.concat(tables, names=["version"]).reset_index("version").reset_index(drop=True)
        for tables in (scores, gains)
    )
    keys = ["version", "model", "features"]
    groups = by_repeat.groupby(keys, sort=False)
    observed = groups[list(METRICS)].mean().assign(sd=groups["balanced_accuracy"].std()).reset_index()
    published_rows = [
        ("published", model, features, *paper["table_4"][model][features])
        for features in FEATURE_SETS
        for model in MODELS
    ]
    table = pd.concat([pd.DataFrame(published_rows, columns=[*keys, *METRICS]), observed], ignore_index=True)
    accuracy = table.set_index(keys)["balanced_accuracy"]
    leaky, leak_free = (
        accuracy[version].unstack()[list(RANKING_BY_FEATURE_SET)].to_numpy() for version in _VERSIONS
    )
    versions = {"published": "As published", **_VERSIONS}
    display_names = {"version": versions, "model": MODELS, "features": FEATURE_SETS}
    caption = "The paper's Figures 1 and 2: mean balanced accuracy on each set of features."
    return Section(
        "table_4",
        "The paper's Table 4",
        "A linear SVM and an unpenalised logistic regression, scored on held-out subjects. In our rows "
        "sensitivity is the recall of BV; the published table swaps sensitivity and specificity. Beck and "
        "Foster selected their 15 features on this same cohort, so that set's scores may be optimistic.",
        findings=[
            f"The two top-15 lists give a balanced accuracy of at least {leaky.min():.3f} while the "
            f"Nugent score is among the features, and {leak_free.min():.3f} to {leak_free.max():.3f} "
            "without it."
        ],
        warnings=[_LEAKAGE_WARNING],
        blocks=[
            Plot("table_4", caption, partial(_draw_accuracy, accuracy, versions)),
            Table(
                "Means over the repeats, and the standard deviation of balanced accuracy.",
                table.replace(display_names),
            ),
            Table(
                "The gain in balanced accuracy of each top 15 over all features, with 95% confidence limits.",
                gain_table.replace(display_names),
            ),
        ],
        tables={"table_4": table, "table_4_by_repeat": by_repeat, "selection_gain": gain_table},
        methods=(
            f"In {format_count(repeats, 'repeat')} of stratified 10-fold cross-validation, a linear SVM "
            "(C = 1, scaled as in R's e1071) and an unpenalised logistic regression were fitted to all "
            "features, to each training set's top 15 by Relief and by single-feature AUC, and to Beck and "
            "Foster's 15. Gains have paired confidence intervals from a bootstrap of subjects, widened for "
            "overlapping training sets."
        ),
    )


def _draw_accuracy(accuracy: pd.Series, versions: dict[str, str]) -> Figure:
    from bvkit.report.style import create_figure

    figure, axes = create_figure(1, len(MODELS), height=2.9, sharex=True, sharey=True)
    y_positions = np.arange(len(FEATURE_SETS))
    for model_axes, (model, title) in zip(axes, MODELS.items(), strict=True):
        for offset, marker, (version, label) in zip((-0.15, 0, 0.15), "osD", versions.items(), strict=True):
            values = [accuracy[version, model, features] for features in FEATURE_SETS]
            model_axes.plot(values, y_positions + offset, marker, label=label, markersize=5)
        model_axes.set(title=title, xlabel="Balanced accuracy", ylim=(y_positions[-1] + 0.5, -0.5))
        model_axes.set_yticks(y_positions, list(FEATURE_SETS.values()))
        model_axes.grid(axis="x", alpha=0.3)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure
