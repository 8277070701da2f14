"""Find each population's key taxa, and explain its selected model."""

from collections import Counter, defaultdict
from operator import itemgetter

import numpy as np
import pandas as pd

from bvkit.analyses.compare.result import CompareResult, FitSpecification
from bvkit.analyses.explain import boundaries, effects, importance, key_taxa
from bvkit.analyses.explain.job import ExplainJob, SplitKey
from bvkit.analyses.explain.pairs import Pair, PairRequest, RejectedPair
from bvkit.analyses.explain.permutation import permute_split
from bvkit.analyses.explain.population import PopulationRecords
from bvkit.analyses.explain.result import ExplainResult, PopulationBoundaries
from bvkit.analyses.explain.settings import ExplainSettings
from bvkit.analyses.explain.shared_taxa import build_shared_taxa_table
from bvkit.execution.tasks import Runner
from bvkit.training.pipeline import Pipeline

_TABLE_COLUMNS = {
    "key_taxa": key_taxa.KEY_TAXA_COLUMNS,
    "permutation_importance": importance.IMPORTANCE_COLUMNS,
    "cluster_importance": importance.CLUSTER_COLUMNS,
    "effect_curves": effects.CURVE_COLUMNS,
    "turning_points": effects.CROSSING_COLUMNS,
    "boundaries": boundaries.BOUNDARY_COLUMNS,
    "boundary_choice": boundaries.CHOICE_COLUMNS,
}
_NO_DEFAULT_PAIR = RejectedPair(
    "",
    "",
    "A default pair requires one taxon that is positively and one that is negatively correlated with the "
    "model's scores. Name the taxa to map with `pair`.",
)

type _TableParts = dict[str, list[pd.DataFrame]]
"""The per-population parts of each table, by table name."""


def compute_explanation(
    comparison: CompareResult, settings: ExplainSettings, runner: Runner
) -> ExplainResult:
    """Compute key taxa, effect curves, boundary maps and permutation importance on `comparison`'s splits."""
    dataset, best_pipelines = comparison.dataset, comparison.best_pipelines
    population_rows = dataset.get_population_rows()
    specifications = {
        (population, split): specification
        for (population, split, pipeline), specification in comparison.fit_specifications.items()
        if pipeline == best_pipelines.get(population)
    }
    pair_request = PairRequest.from_settings(dataset, settings)
    equivalent_pipelines = {name: _select_equivalent_pipelines(comparison, name) for name in best_pipelines}
    job = ExplainJob(
        dataset,
        settings,
        pair_request,
        population_rows,
        dict(sorted(specifications.items())),
        _collect_specifications(comparison, equivalent_pipelines),
    )
    keys = list(job.fit_specifications)
    records = dict(zip(keys, runner.map("Permuting features", permute_split, job, keys), strict=True))
    populations = [
        PopulationRecords(
            job,
            name,
            {key: record for key, record in records.items() if key[0] == name},
            comparison.nested_predictions[name].weigh_splits_equally,
        )
        for name in population_rows
        if name in best_pipelines
    ]

    parts: _TableParts = defaultdict(list)
    for population in populations:
        table = importance.build_importance_table(population)
        cluster_table, masked_columns = importance.build_cluster_table(population, table)
        parts["permutation_importance"].append(table.assign(in_cluster=table.index.isin(masked_columns)))
        parts["cluster_importance"].append(cluster_table)
    key_tables = _compute_key_taxa(job, populations, runner)
    parts["key_taxa"] = list(key_tables.values())
    parts |= _compute_effects(job, populations, key_tables, runner)
    population_boundaries, boundary_parts = _compute_boundaries(job, populations, key_tables, runner)
    parts |= boundary_parts

    tables = {name: _concatenate_parts(parts[name], columns) for name, columns in _TABLE_COLUMNS.items()}
    tables["shared_taxa"] = build_shared_taxa_table(job, tables["key_taxa"], tables["permutation_importance"])
    return ExplainResult(
        dataset=dataset,
        settings=settings,
        pipelines={population.name: best_pipelines[population.name] for population in populations},
        equivalent_pipelines=equivalent_pipelines,
        split_counts={population.name: len(population.records) for population in populations},
        key_taxa_split_counts=dict(Counter(name for name, _ in job.equivalent_specifications)),
        skip_reasons={
            name: dataset.check_sample_size(rows) or "no pipeline could be fitted"
            for name, rows in population_rows.items()
            if name not in best_pipelines
        },
        boundaries=population_boundaries,
        tables=tables,
    )


def _select_equivalent_pipelines(comparison: CompareResult, population: str) -> tuple[Pipeline, ...]:
    """Return the selected pipeline, then each other learner's first pipeline that is not behind it.

    One pipeline per learner keeps the mean independent of how many of its selectors happen to be equivalent.
    """
    by_learner: dict[str, Pipeline] = {}
    for pipeline in comparison.list_equivalent_pipelines(population, include_undetermined=True):
        by_learner.setdefault(pipeline.model, pipeline)
    return tuple(by_learner.values())


def _collect_specifications(
    comparison: CompareResult, pipelines: dict[str, tuple[Pipeline, ...]]
) -> dict[SplitKey, list[FitSpecification]]:
    """Return the fits of each population's `pipelines`: in two k-fold repeats or ten hold-outs, or in all."""
    settings = comparison.settings
    uses_all_splits = settings.resolved_scheme == "study" or settings.effort == "full"
    max_split_count = 2 * settings.test_folds if settings.resolved_scheme == "kfold" else 10
    return {
        (name, split): [comparison.get_fit_specification(name, split, other) for other in pipelines[name]]
        for name, split, pipeline in sorted(comparison.fit_specifications, key=itemgetter(0, 1))
        if pipeline == comparison.best_pipelines.get(name) and (uses_all_splits or split < max_split_count)
    }


def _compute_key_taxa(
    job: ExplainJob, populations: list[PopulationRecords], runner: Runner
) -> dict[str, pd.DataFrame]:
    keys = list(job.equivalent_specifications)
    records = runner.map("Finding key taxa", key_taxa.measure_split_reliance, job, keys)
    return {
        population.name: key_taxa.build_key_taxa_table(
            job,
            population.name,
            [record for key, record in zip(keys, records, strict=True) if key[0] == population.name],
        )
        for population in populations
    }


def _compute_effects(
    job: ExplainJob,
    populations: list[PopulationRecords],
    key_tables: dict[str, pd.DataFrame],
    runner: Runner,
) -> _TableParts:
    grids = {}
    for name, table in key_tables.items():
        columns = table.index[table["importance"] > 0].to_numpy()
        columns = columns[job.dataset.is_taxon[columns]][: effects.MAX_TAXON_COUNT]
        grids[name] = effects.build_abundance_grids(job.dataset.X, job.population_rows[name], columns)
    keys = [key for key in job.equivalent_specifications if grids[key[0]]]
    records = runner.map("Computing effect curves", effects.compute_split_effects, (job, grids), keys)
    records_by_key = dict(zip(keys, records, strict=True))
    parts: _TableParts = defaultdict(list)
    for population in populations:
        if population_grids := grids[population.name]:
            split_records = [record for key, record in records_by_key.items() if key[0] == population.name]
            curves, crossings = effects.build_effect_tables(population, population_grids, split_records)
            parts["effect_curves"].append(curves)
            parts["turning_points"].append(crossings)
    return parts


def _compute_boundaries(
    job: ExplainJob,
    populations: list[PopulationRecords],
    key_tables: dict[str, pd.DataFrame],
    runner: Runner,
) -> tuple[dict[str, PopulationBoundaries], _TableParts]:
    population_keys = [(name,) for name in key_tables]
    fit_records = runner.map("Fitting on all samples", boundaries.fit_final_model, job, population_keys)
    final_models = dict(zip(key_tables, fit_records, strict=True))
    pairs: dict[str, list[Pair]] = {}
    rejected_pairs = {}
    all_columns = np.arange(len(job.dataset.features))
    for name, table in key_tables.items():
        if "error" in final_models[name]:
            pairs[name], rejected_pairs[name] = [], [RejectedPair("", "", final_models[name]["error"])]
            continue
        pairs[name], rejected_pairs[name] = job.pair_request.resolve(
            job.dataset,
            job.population_rows[name],
            final_models[name]["scores"],
            *table[["importance", "probability_trend"]].reindex(all_columns, fill_value=0).to_numpy().T,
        )

    split_scores = {
        key: (record["scores"], record["threshold"])
        for population in populations
        for key, record in population.records.items()
    }
    keys = [(name, *pair) for name in pairs for pair in pairs[name]]
    records = runner.map(
        "Evaluating boundary maps", boundaries.evaluate_pair, (job, split_scores), keys, threads=True
    )
    population_boundaries = {}
    parts: _TableParts = defaultdict(list)
    for population in populations:
        name = population.name
        pair_records = {key[1:]: record for key, record in zip(keys, records, strict=True) if key[0] == name}
        if pair_records:
            is_key = key_tables[name]["is_key"].reindex(all_columns, fill_value=False).to_numpy()
            population_boundaries[name], table, choice = boundaries.build_population_boundaries(
                population, final_models[name], pair_records, is_key
            )
            parts["boundaries"].append(table)
            parts["boundary_choice"].append(choice)
        rejected = rejected_pairs[name] or ([] if pair_records else [_NO_DEFAULT_PAIR])
        parts["boundaries"].append(boundaries.build_rejection_table(name, rejected))
    return population_boundaries, parts


def _concatenate_parts(parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    nonempty_parts = [part for part in parts if len(part)]
    return pd.concat(nonempty_parts, ignore_index=True) if nonempty_parts else pd.DataFrame(columns=columns)
