"""Reproduce the model grid of Celeste et al. 2026 and estimate the optimistic bias of its procedure."""

from typing import Any

import numpy as np
import pandas as pd

from bvkit.analyses.compare.result import CompareResult
from bvkit.evaluation.intervals import from_columns, to_columns
from bvkit.evaluation.significance import run_corrected_t_test
from bvkit.papers.claims import Claim, build_untestable_claim, evaluate_claim, evaluate_numeric_claim
from bvkit.report.blocks import Section, Table
from bvkit.report.formatting import format_interval
from bvkit.training.dataset import TOTAL

MISSING_RACE_WARNING = (
    "The public copy of Srinivasan's cohort has no race, so the populations contain only Ravel's subjects, "
    "and Other means Hispanic."
)
_ACCURACY_TOLERANCE = 0.02
_MODEL_TOLERANCE = 0.01
_SCORE_HEADINGS = {
    "as_published": "the paper's procedure",
    "selected_in_training": "feature selection in training",
    "nested": "nested pipeline selection",
}
_GAIN_HEADINGS = {
    "selection_gain": "bias from selecting features before the split",
    "hindsight_gain": "bias from selecting the pipeline on test sets",
}


def reproduce_grid(
    paper: dict[str, Any], comparison: CompareResult, leaky_comparison: CompareResult
) -> tuple[Section, list[Claim]]:
    """Reproduce Table 1 under three procedures, from the most optimistic to nested selection."""
    rows = [
        _build_population_row(name, published, comparison, leaky_comparison)
        for name, published in paper["populations"].items()
    ]
    table = pd.DataFrame(rows).set_index("population", drop=False)
    total = table.loc[TOTAL]
    gains = {
        heading: [format_interval(*from_columns(row, name), digits=3) for _, row in table.iterrows()]
        for name, heading in _GAIN_HEADINGS.items()
    }
    selection_gain, hindsight_gain = (
        format_interval(*from_columns(total, name), digits=3) for name in _GAIN_HEADINGS
    )
    mean_gains = table.drop(TOTAL)[list(_GAIN_HEADINGS)].mean()
    fits = comparison.tables["performance_by_split"]
    score_columns = ["population", "women", "with_bv", "published", *_SCORE_HEADINGS]
    section = Section(
        "table_1",
        "The paper's Table 1 and its optimistic bias",
        "The paper's text selects features before it splits off the test set, and reports the best of 30 "
        "pipelines on the test sets used to select it. We ran that procedure, then removed each source of "
        "bias in turn, on the same splits. The last score estimates performance on new subjects.",
        findings=[
            f"The paper's procedure gives Total a balanced accuracy of {total['as_published']:.3f} "
            f"(published: {total['published']:.3f}). With feature and pipeline selection restricted to "
            f"training data it is {total['nested']:.3f}.",
            f"In Total, selecting features before the split adds {selection_gain} to the mean of the "
            "pipelines with a selector, and selecting the pipeline on the test sets adds "
            f"{hindsight_gain}. Averaged over the four populations they add "
            f"{mean_gains['selection_gain']:z.3f} and {mean_gains['hindsight_gain']:z.3f}.",
        ],
        warnings=[MISSING_RACE_WARNING],
        blocks=[
            Table(
                "Balanced accuracy of the best pipeline.",
                table[score_columns].rename(columns=_SCORE_HEADINGS),
            ),
            Table(
                "The bias from each source, with 95% confidence intervals.",
                table[["population"]].assign(**gains),
            ),
            Table(
                "The best pipelines. The published pipeline is scored under the paper's procedure.",
                table[["population", "their_best", "their_best_here", "our_best", "as_published"]],
            ),
        ],
        tables={
            "table_1": table.reset_index(drop=True),
            "performance_selected_before_split": leaky_comparison.tables["performance"],
            "performance_by_split_selected_before_split": leaky_comparison.tables["performance_by_split"],
        },
        methods=(
            f"The grid of {len(fits):,} models, of which {fits['reason'].eq('').sum():,} could be fitted, "
            "ran twice: with feature selection on all samples of a population, and on training samples only. "
            "Explanations use the second run. As in the paper, point-biserial correlation was signed, and "
            "the highest mean balanced accuracy selected the pipeline. The decision threshold was "
            "scikit-learn's default of 0.5."
        ),
    )
    return section, _evaluate_claims(paper, table, comparison, leaky_comparison)


def _pivot_accuracy_by_split(result: CompareResult, population: str) -> pd.DataFrame:
    """Return balanced accuracy by split (rows) and pipeline (columns), dropping incomplete pipelines."""
    fits = result.tables["performance_by_split"]
    fits = fits[fits["population"] == population]
    return fits.pivot(index="split", columns=["model", "selector"], values="balanced_accuracy").dropna(axis=1)


def _get_nested_accuracy(comparison: CompareResult, population: str) -> np.ndarray:
    return comparison.nested_predictions[population].metrics_by_split["balanced_accuracy"].to_numpy()


def _build_population_row(
    name: str, published: dict[str, Any], comparison: CompareResult, leaky_comparison: CompareResult
) -> dict[str, Any]:
    unbiased, leaky, nested = (
        _pivot_accuracy_by_split(comparison, name),
        _pivot_accuracy_by_split(leaky_comparison, name),
        _get_nested_accuracy(comparison, name),
    )
    best, published_best = leaky.mean().idxmax(), (published["model"], published["selector"])
    hindsight = unbiased[unbiased.mean().idxmax()].to_numpy()
    selection = (leaky - unbiased).drop(columns="none", level="selector").mean(axis=1).to_numpy()
    gains = {"selection_gain": selection, "hindsight_gain": hindsight - nested}
    test_train_ratio = comparison.nested_predictions[name].test_train_ratio
    y = comparison.dataset.y[comparison.dataset.get_population_rows()[name]]
    return {
        "population": name,
        "women": y.size,
        "with_bv": int(y.sum()),
        "published": published["balanced_accuracy"],
        "as_published": leaky[best].mean(),
        "selected_in_training": hindsight.mean(),
        "nested": nested.mean(),
        **to_columns(
            {gain: run_corrected_t_test(values, test_train_ratio).estimate for gain, values in gains.items()}
        ),
        "their_best": ", ".join(published_best),
        "their_best_here": leaky.mean().get(published_best, np.nan),
        "our_best": ", ".join(best),
        "at_one_half": leaky[best].mean(),  # Equals `as_published`; column names are a stable interface.
    }


def _evaluate_claims(
    paper: dict[str, Any], table: pd.DataFrame, comparison: CompareResult, leaky_comparison: CompareResult
) -> list[Claim]:
    published, leaky = paper["populations"][TOTAL], _pivot_accuracy_by_split(leaky_comparison, TOTAL)
    published_accuracy, means = published["balanced_accuracy"], leaky.mean()
    total = table.loc[TOTAL]
    by_model = means.groupby("model").max().sort_values(ascending=False)
    return [
        evaluate_numeric_claim(
            "Total: balanced accuracy of the best pipeline, by the paper's procedure",
            published_accuracy,
            leaky[means.idxmax()],
            _ACCURACY_TOLERANCE,
            f"The best pipeline in this run is {total['our_best']}.",
        ),
        evaluate_numeric_claim(
            "Total: balanced accuracy of the forest after Gini, by the paper's procedure",
            published_accuracy,
            leaky[published["model"], published["selector"]],
            _ACCURACY_TOLERANCE,
        ),
        evaluate_numeric_claim(
            "Total: that accuracy holds with nested feature and pipeline selection",
            published_accuracy,
            _get_nested_accuracy(comparison, TOTAL),
            _ACCURACY_TOLERANCE,
            f"Selecting features before the split adds {total['selection_gain']:z.3f}, and selecting the "
            f"pipeline on the test sets adds {total['hindsight_gain']:z.3f}.",
        ),
        evaluate_claim(
            "Total: the forest is the best model",
            "forest",
            f"{by_model.index[0]} {by_model.iloc[0]:.3f}; forest {by_model['forest']:.3f}",
            rule_holds=by_model.iloc[0] - by_model["forest"] <= _MODEL_TOLERANCE,
            rule=f"the forest's best pipeline is within {_MODEL_TOLERANCE} of the best",
            spread=f"best scores by model range from {by_model.iloc[-1]:.3f} to {by_model.iloc[0]:.3f}",
        ),
        *(
            build_untestable_claim(
                f"{name}: balanced accuracy of the best pipeline",
                f"{row['published']:.3f} ({row['their_best']})",
                f"{MISSING_RACE_WARNING} That leaves {row['women']} subjects, {row['with_bv']} with BV.",
                f"{row['as_published']:.3f} ({row['our_best']}); {row['nested']:.3f} with nested selection",
            )
            for name, row in table.drop(TOTAL).iterrows()
        ),
    ]
