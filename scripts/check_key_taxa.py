"""Check the key taxa: agreement between seeds on public cohorts, and recovery of planted taxa.

Usage: python scripts/check_key_taxa.py [simulation | COHORT ...]
"""

import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

import bvkit
from bvkit.cohort.simulate import POPULATION_SPECIFIC

_INDEPENDENT = ["raises 1", "raises 2", "lowers"]
_CORRELATED = [f"correlated {number}" for number in range(4)]
_UNRELATED = ["abundant 1", "abundant 2", *(f"noise {number}" for number in range(31))]
_SIMULATION_OPTIONS = {"models": ("logistic", "forest"), "selectors": "none", "effort": "quick", "jobs": 1}
_COHORT_COUNT = 20


def simulate_planted_cohort(seed: int) -> bvkit.Cohort:
    """Close log-normal loads of 200 subjects, with three independent and four correlated planted taxa."""
    cohort, rng = replace(bvkit.simulate(200, 40, seed=seed), population=None), np.random.default_rng(seed)
    effect = cohort.labels.y[:, None] - 0.5
    log_loads = rng.normal(0, 1.5, (200, 40))
    log_loads[:, :3] += effect * [1.5, 1.5, -1.5]
    log_loads[:, 3:7] = 1.8 * effect + rng.normal(0, 1.4, (200, 1)) + rng.normal(0, 0.5, (200, 4))
    log_loads[:, 7:] += np.r_[4, 4, rng.normal(0, 1, 31)]
    loads = np.exp(log_loads)
    loads[:, 9:] *= rng.random((200, 31)) < 0.5
    counts = sparse.csr_array(rng.multinomial(20_000, loads / loads.sum(axis=1, keepdims=True)).astype(float))
    features = (*_INDEPENDENT, *_CORRELATED, *_UNRELATED)
    return replace(cohort, table=replace(cohort.table, values=counts, features=features))


def check_simulations() -> None:
    records = []
    for seed in range(_COHORT_COUNT):
        tables = bvkit.explain(simulate_planted_cohort(seed), map_taxa=1, **_SIMULATION_OPTIONS).tables
        record = {}
        for name in ("key_taxa", "permutation_importance"):
            top_features = tables[name]["feature"].head(7)
            record[f"{name}: independent taxa in the top 7"] = top_features.isin(_INDEPENDENT).sum()
            record[f"{name}: correlated taxa in the top 7"] = top_features.isin(_CORRELATED).sum()
        key_features = tables["key_taxa"].query("is_key")["feature"]
        record["planted key taxa"] = (~key_features.isin(_UNRELATED)).sum()
        record["abundant unrelated key taxa"] = key_features.isin(_UNRELATED[:2]).sum()
        record["other unrelated key taxa"] = key_features.isin(_UNRELATED[2:]).sum()
        for subject_count, visit_count in ((100, 1), (30, 6)):
            null = replace(
                bvkit.simulate(subject_count, 100, visits=visit_count, signal=0, seed=seed), population=None
            )
            key_taxa = bvkit.explain(null, map_taxa=1, **_SIMULATION_OPTIONS).tables["key_taxa"]
            record[f"any key taxon without signal, {visit_count} visits"] = key_taxa["is_key"].any()
        shared = bvkit.explain(bvkit.simulate(seed=seed), map_taxa=1, **_SIMULATION_OPTIONS).tables
        specific = shared["shared_taxa"].query("scope == 'specific'")["feature"]
        record["specific taxon found"] = (specific == POPULATION_SPECIFIC).any()
        record["another taxon called specific"] = (specific != POPULATION_SPECIFIC).any()
        records.append(record)
    print(f"Means over {_COHORT_COUNT} cohorts:\n{pd.DataFrame(records).mean().to_string()}")


def check_seeds(cohort_name: str) -> None:
    """Run `explain` on the whole cohort, without its populations."""
    cohort = replace(bvkit.read(cohort_name), population=None)
    top_sets: dict[str, list[set[str]]] = {"key_taxa": [], "permutation_importance": []}
    for seed in range(5):
        result = bvkit.explain(cohort, seed=seed, jobs=1)
        for name, sets in top_sets.items():
            sets.append(set(result.tables[name]["name"].head(5)))
        top_taxa = result.tables["key_taxa"].head(7)[["name", "importance", "is_key"]].round(3)
        model_count = len(result.analysis.equivalent_pipelines["Total"])
        print(cohort_name, seed, f"{model_count} models", top_taxa.to_numpy().tolist(), flush=True)
        print(result.tables["turning_points"].query("turns_to == 'positive'")[["name", "turns_at"]].head(1))
    for name, sets in top_sets.items():
        shared_count = min(len(first & second) for first, second in combinations(sets, 2))
        print(f"{cohort_name}, {name}: any two seeds share at least {shared_count} of the top 5")


if __name__ == "__main__":
    for argument in sys.argv[1:] or ["simulation", "ravel2011", "gajer2012"]:
        if argument == "simulation":
            check_simulations()
        else:
            check_seeds(argument)
