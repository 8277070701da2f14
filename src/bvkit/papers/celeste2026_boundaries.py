"""Test the claim of Celeste et al. 2026 that decision boundaries differ by population.

Maps fitted on about 100 subjects differ through sampling alone, and with the prevalence of BV. The null
distribution therefore comes from permuting the population among subjects of the same label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from bvkit.analyses.compare.populations import SPECIFIC_BETTER
from bvkit.analyses.compare.result import CompareResult
from bvkit.analyses.explain.pairs import Pair
from bvkit.analyses.explain.projection import PairProjection
from bvkit.core.seeds import create_generator, derive_seed
from bvkit.evaluation.significance import SIGNIFICANCE_LEVEL, adjust_p_values_holm
from bvkit.execution.tasks import Runner, TaskRecord
from bvkit.papers.celeste2026_grid import MISSING_RACE_WARNING
from bvkit.papers.celeste2026_settings import THRESHOLD
from bvkit.papers.claims import Claim, evaluate_claim
from bvkit.report.blocks import Section, Table
from bvkit.training.dataset import Dataset
from bvkit.training.feature_lookup import find_taxon_column
from bvkit.training.random_forest import grow_forest

ALL_POPULATIONS = "all pairs of populations"


@dataclass(frozen=True, eq=False)
class _PermutationInput:
    X: np.ndarray
    y: np.ndarray
    population: np.ndarray
    projections: list[PairProjection]
    seed: int


def reproduce_boundary_differences(
    paper: dict[str, Any], comparison: CompareResult, runner: Runner
) -> tuple[Section, list[Claim]]:
    """Run the permutation test on the paper's pairs of protective and dysbiotic taxa."""
    dataset, settings = comparison.dataset, comparison.settings
    columns = (
        [find_taxon_column(dataset, name) for name in paper[group]] for group in ("protective", "dysbiotic")
    )
    pairs = [(x, y) for x, y in product(*columns)]
    permutation_count = settings.select_by_effort(19, 199, 199)
    table = compare_population_maps(dataset, pairs, permutation_count, settings.seed, runner)
    overall, verdicts = table.iloc[0], comparison.tables["populations"]["verdict"]
    limitation = (
        "Maps also differ if populations differ in composition, so this does not test whether they require "
        "different diagnostic thresholds. A population-specific model is clearly better than the pooled "
        f"model in {verdicts.eq(SPECIFIC_BETTER).sum()} of {len(verdicts)} populations."
    )
    claim = evaluate_claim(
        "Decision boundaries differ by population",
        "by inspection of the maps",
        f"two populations' maps disagree on {overall['disagreement']:.1%} of samples, and random groups' on "
        f"{overall['null_mean']:.1%}",
        rule_holds=overall["p_value"] <= SIGNIFICANCE_LEVEL,
        rule="more disagreement than between random groups with the same sizes and BV counts, with a "
        f"permutation p of at most {SIGNIFICANCE_LEVEL}",
        spread=f"p = {overall['p_value']:.3f}; 95% of permutations give {overall['null_low']:.1%} to "
        f"{overall['null_high']:.1%}",
        reason=f"{MISSING_RACE_WARNING} {limitation}",
    )
    section = Section(
        "figure_3",
        "Whether the boundaries differ by population",
        "The paper compares its maps by inspection. Here, disagreement is the fraction of samples that two "
        "populations' maps call differently. The null columns give its mean and central 95% range for random "
        "groups with the same sizes and BV counts.",
        findings=[f"On average, {claim.ours} ({claim.spread}). {limitation}"],
        warnings=[MISSING_RACE_WARNING],
        blocks=[Table("Disagreement between maps, averaged over the pairs of taxa.", table)],
        tables={"boundary_differences": table},
        methods=(
            f"An untuned random forest on all taxa was fitted to each population, and mapped on {len(pairs)} "
            "pairs of taxa. Disagreement was measured on all subjects of known population, and compared with "
            f"{permutation_count} permutations of population within each label, each with refitted forests."
        ),
    )
    return section, [claim]


def compare_population_maps(
    dataset: Dataset, pairs: Sequence[Pair], permutation_count: int, seed: int, runner: Runner
) -> pd.DataFrame:
    """Tabulate map disagreement and its one-sided p-value: overall, then for each two populations.

    `dataset` must have one sample per subject, because samples are permuted.
    """
    rows = np.flatnonzero(dataset.population != "")
    population = dataset.population[rows]
    projections = [PairProjection(dataset, rows, pair) for pair in pairs]
    shared = _PermutationInput(dataset.X[rows], dataset.y[rows], population, projections, seed)
    keys = [(index,) for index in range(permutation_count + 1)]
    records = runner.map("Permuting populations", _measure_disagreement, shared, keys)
    values = np.array([[record["disagreement"].mean(), *record["disagreement"]] for record in records])
    observed, null = values[0], values[1:]
    p_values = (values >= observed).mean(axis=0)
    names = [" and ".join(pair) for pair in combinations(np.unique(population), 2)]
    return pd.DataFrame(
        {
            "populations": [ALL_POPULATIONS, *names],
            "disagreement": observed,
            "null_mean": null.mean(axis=0),
            "null_low": np.quantile(null, 0.025, axis=0),
            "null_high": np.quantile(null, 0.975, axis=0),
            "p_value": p_values,
            "p_holm": [np.nan, *adjust_p_values_holm(p_values[1:])],
        }
    )


def _measure_disagreement(shared: _PermutationInput, key: tuple[int]) -> TaskRecord:
    """Return the disagreement of each two populations' maps. Permutation 0 is the identity."""
    population = shared.population.copy()
    if key[0]:
        rng = create_generator(shared.seed, "population permutation", *key)
        for label in (0, 1):
            population[shared.y == label] = rng.permutation(population[shared.y == label])
    calls, all_indices = [], np.arange(population.size)
    for name in np.unique(population):
        train = np.flatnonzero(population == name)
        seed = derive_seed(shared.seed, "population forest", str(name), *key)
        scores = grow_forest(shared.X[train], shared.y[train], seed=seed).predict_probability(shared.X)
        calls.append(
            np.array(
                [
                    projection.predict_calls(projection.fit_classes(train, scores, THRESHOLD), all_indices)
                    for projection in shared.projections
                ]
            )
        )
    return {"disagreement": np.array([(first != second).mean() for first, second in combinations(calls, 2)])}
