"""Effect curves: held-out probability as a function of one taxon's relative abundance, with re-closure.

The mean curve is the compositional form of Friedman's partial dependence (Huang et al. 2023). The turning
points are the threshold crossings of the individual conditional expectation (ICE) curves.
"""

import numpy as np
import pandas as pd

from bvkit.analyses.explain.job import ExplainJob, SplitKey
from bvkit.analyses.explain.population import PopulationRecords
from bvkit.core.seeds import create_generator
from bvkit.execution.tasks import TaskRecord
from bvkit.model.preprocess import PSEUDO_ABUNDANCE
from bvkit.training.dataset import Dataset
from bvkit.training.pipeline import FittedPipeline
from bvkit.training.reclosure import predict_reclosed

MAX_TAXON_COUNT = 6
CURVE_COLUMNS = ["population", "feature", "name", "share", "probability", "lowest_repeat", "highest_repeat"]
CROSSING_COLUMNS = [
    *("population", "feature", "name", "turns_to", "turns_at", "turns_at_q1", "turns_at_q3"),
    *("calls_turned", "threshold"),
]
_GRID_SIZE = 32
MAX_ROWS_PER_SPLIT = 100  # More rows would not visibly change a mean or a median.

type AbundanceGrids = dict[int, np.ndarray]
"""The relative abundances to evaluate, by column of `Dataset.X`."""


def build_abundance_grids(X: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> AbundanceGrids:
    """Return zero, then log-spaced values up to the 99th percentile of each column's nonzero abundances."""
    grids = {}
    for column in columns:
        abundances = X[rows, column]
        if (abundances > 0).any():
            stop = np.quantile(abundances[abundances > 0], 0.99)
            start = min(PSEUDO_ABUNDANCE, stop / 10)
            grids[int(column)] = np.r_[0, np.geomspace(start, stop, _GRID_SIZE - 1)]
    return grids


def compute_split_effects(shared: tuple[ExplainJob, dict[str, AbundanceGrids]], key: SplitKey) -> TaskRecord:
    """Compute one split's partial dependence curves and its test samples' threshold crossings."""
    job, grids = shared[0], shared[1][key[0]]
    specification = job.fit_specifications[key]
    fitted = specification.fit(job.dataset)
    rng = create_generator(job.settings.seed, "trace", *key)
    rows = rng.permutation(specification.split.test)[:MAX_ROWS_PER_SPLIT]
    curves = compute_ice_curves(fitted, job.dataset, specification.split.train, rows, grids)
    crossings = find_threshold_crossings(curves - fitted.threshold, np.array(list(grids.values())))
    return {"mean_curves": curves.mean(axis=1)} | crossings


def compute_ice_curves(
    fitted: FittedPipeline, dataset: Dataset, train: np.ndarray, rows: np.ndarray, grids: AbundanceGrids
) -> np.ndarray:
    """Return probabilities of shape (taxa, rows, grid points), with each taxon set to each grid value."""
    columns, values = np.array(list(grids)), np.array(list(grids.values()))[:, None].repeat(rows.size, axis=1)
    arguments = dataset.X[rows], columns, values, dataset.is_taxon, dataset.X[train].mean(axis=0)
    return predict_reclosed([fitted.predict_probability], *arguments)[1][0]


def find_threshold_crossings(margins: np.ndarray, grids: np.ndarray) -> dict[str, np.ndarray]:
    """Interpolate the first zero crossing of each curve in `margins` (probability minus threshold).

    `crossing_abundance` is NaN where the first and last calls are equal. `final_call` is the last call.
    """
    calls = margins >= 0
    first_change = np.argmax(calls != calls[..., :1], axis=2)
    taxon, row = np.nonzero(calls[..., 0] != calls[..., -1])
    index = first_change[taxon, row]
    margin_before, margin_after = margins[taxon, row, index - 1], margins[taxon, row, index]
    start, end = grids[taxon, index - 1], grids[taxon, index]
    crossings = np.full(first_change.shape, np.nan)
    crossings[taxon, row] = start + (end - start) * margin_before / (margin_before - margin_after)
    return {"crossing_abundance": crossings, "final_call": calls[..., -1]}


def build_effect_tables(
    population: PopulationRecords, grids: AbundanceGrids, records: list[TaskRecord]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one population's `effect_curves` and `turning_points` rows."""
    dataset = population.job.dataset
    threshold = np.mean([record["threshold"] for record in population.records.values()])
    curve_rows, crossing_rows = [], []
    for taxon, (column, grid) in enumerate(grids.items()):
        names = (population.name, dataset.features[column], dataset.display_names[column])
        means = np.array([record["mean_curves"][taxon] for record in records])
        curve_rows += [
            (*names, *row) for row in zip(grid, means.mean(0), means.min(0), means.max(0), strict=True)
        ]
        crossings = np.concatenate([record["crossing_abundance"][taxon] for record in records])
        final_calls = np.concatenate([record["final_call"][taxon] for record in records])
        is_increasing = means[:, -1].mean() >= means[:, 0].mean()
        crosses = ~np.isnan(crossings) & (final_calls == is_increasing)
        # The denominator is the samples that have the opposite call at zero abundance.
        can_cross = (final_calls != is_increasing) & np.isnan(crossings) | crosses
        if crosses.any():
            final_call = "positive" if is_increasing else "negative"
            quartiles = np.quantile(crossings[crosses], [0.5, 0.25, 0.75])
            crossing_rows.append((*names, final_call, *quartiles, crosses.sum() / can_cross.sum(), threshold))
        else:
            crossing_rows.append((*names, "", np.nan, np.nan, np.nan, 0.0, threshold))
    return (
        pd.DataFrame(curve_rows, columns=CURVE_COLUMNS),
        pd.DataFrame(crossing_rows, columns=CROSSING_COLUMNS),
    )
