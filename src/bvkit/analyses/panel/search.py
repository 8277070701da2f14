"""Forward selection of targets on one training set."""

from dataclasses import dataclass

import numpy as np

from bvkit.analyses.panel.constraints import PanelConstraints
from bvkit.analyses.panel.curves import BASES, RATIOS, RELATIVE_ABUNDANCE, TrainingSet, score_panels
from bvkit.analyses.panel.samples import PanelSamples
from bvkit.cohort.shared_taxa import is_species_unmeasured
from bvkit.training.nonnegative_logistic import LogisticFits

_ASSOCIATED_CANDIDATE_COUNT, _ABUNDANT_CANDIDATE_COUNT = 30, 10
_SCREENING_HALF_SATURATION = 0.01


@dataclass(frozen=True, eq=False)
class PanelPath:
    """The targets in the order of selection, and the model of each basis and size."""

    candidates: np.ndarray
    order: np.ndarray
    signs: np.ndarray
    """The direction of each target of `order`."""
    fits: dict[tuple[int, int], LogisticFits]

    def score_sizes(self, values: np.ndarray, constraints: PanelConstraints) -> np.ndarray:
        """Return probabilities of shape (bases, sizes, rows); NaN for no-calls and unevaluated sizes."""
        scores = np.full((len(BASES), constraints.max_size + 1, len(values)), np.nan)
        for basis in range(len(BASES)):
            for size in constraints.list_sizes(basis):
                panel = self.order[:size]
                if fits := self.fits.get((basis, panel.size)):
                    scores[basis, size] = score_panels(fits, values[:, panel].T[None], basis)[0]
        return scores


def search_panels(
    samples: PanelSamples, rows: np.ndarray, constraints: PanelConstraints, rng: np.random.Generator
) -> PanelPath:
    """Start with the required targets, and add the one that most reduces the loss until the maximum size."""
    candidates = select_candidates(samples, rows, constraints)
    if not candidates.size:
        return PanelPath(candidates, candidates, candidates, {})
    training, targets = samples.build_training_set(rows, candidates, rng), samples.target_set.targets
    required, remaining = np.searchsorted(candidates, constraints.include), np.arange(candidates.size)
    panel, fits = required[:0], {}
    log_odds = [np.zeros_like(training.response)] * len(BASES)
    while panel.size < constraints.max_size and remaining.size:
        options = required[panel.size : panel.size + 1] if panel.size < required.size else remaining
        panel = _extend_panel(training, panel, options, log_odds)
        added = targets[candidates[panel[-1]]]
        remaining = remaining[[not added.overlaps(targets[column]) for column in candidates[remaining]]]
        for basis in (RELATIVE_ABUNDANCE, RATIOS)[: panel.size]:
            fits[basis, panel.size], log_odds[basis] = training.fit_panels(
                panel[None], basis, log_odds[basis]
            )
        if panel.size == 1:
            log_odds[RATIOS] = log_odds[RELATIVE_ABUNDANCE]
    return PanelPath(candidates, candidates[panel], training.signs[panel], fits)


def select_candidates(samples: PanelSamples, rows: np.ndarray, constraints: PanelConstraints) -> np.ndarray:
    """Return the measured targets with the strongest association or, as denominators, highest abundance."""
    columns = constraints.allowed
    values, weight = samples.values[np.ix_(rows, columns)], samples.compute_weights(rows)
    study_indicators = (np.unique(samples.study_ids[rows])[:, None] == samples.study_ids[rows]).astype(float)
    study_totals = study_indicators @ values
    unresolved_totals = (study_indicators @ samples.unresolved[rows])[:, columns]
    saturated = values / (values + _SCREENING_HALF_SATURATION)
    saturated -= weight @ saturated
    spread = np.sqrt(weight @ saturated**2)
    is_eligible = (
        ((study_totals > 0).mean(axis=0) > 0.5)
        & ~is_species_unmeasured(study_totals, unresolved_totals).any(axis=0)
        & ((values > 0).mean(axis=0) >= constraints.min_prevalence)
    )
    association = np.abs((weight * (samples.y[rows] - 0.5)) @ saturated) / np.maximum(spread, 1e-9)
    criteria = (association, _ASSOCIATED_CANDIDATE_COUNT), (weight @ values, _ABUNDANT_CANDIDATE_COUNT)
    best_columns = [
        columns[is_eligible][np.argsort(-scores[is_eligible], kind="stable")[:count]]
        for scores, count in criteria
    ]
    return np.unique(np.concatenate([constraints.include, *best_columns]))


def _extend_panel(
    training: TrainingSet, panel: np.ndarray, options: np.ndarray, log_odds: list[np.ndarray]
) -> np.ndarray:
    """Append the best of `options` on ratios, or on relative abundances if it is the first target."""
    panels = np.column_stack([np.tile(panel, (options.size, 1)), options])
    basis = RATIOS if panel.size else RELATIVE_ABUNDANCE
    return panels[np.argmin(training.compute_losses(panels, basis, log_odds[basis]))]
