"""Fit the built-in model: one fixed design, with no search."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares
from scipy.special import logit

from bvkit.inference.named_models import BUILTIN
from bvkit.model.categories import BV, INTERMEDIATE, Categories
from bvkit.model.model import Model
from bvkit.model.scorers import LinearScorer
from bvkit.training.distortion import grade_nugent
from scripts.builtin.curves import fit_linear_scorer, select_basis_indices, to_mlp_scorer
from scripts.builtin.guilds import AEROBES, GROUPS, GUILDS, build_guild_inputs, build_guild_steps
from scripts.builtin.training_samples import TrainingSamples

_RIDGE, _NEGLIGIBLE_RIDGE = 0.03, 1e-6
_SEED = 0


def fit_builtin(cohorts: Mapping[str, TrainingSamples]) -> Model:
    """Fit the model on `cohorts`. Its card is empty and its `offset_sd` unknown."""
    samples = TrainingSamples.concatenate(list(cohorts.values()))
    augmented = TrainingSamples.concatenate([part.augment(_SEED, name) for name, part in cohorts.items()])
    prevalences = np.bincount(samples.category, samples.natural_weight)
    graded_target = grade_nugent(augmented.nugent)
    balanced = _fit_curves(list(GUILDS), augmented, graded_target, augmented.y, augmented.weight)

    # Aerobes are evidence against BV, but not for a normal Gram stain.
    is_intermediate, weight = augmented.category == INTERMEDIATE, augmented.natural_weight * (1 - augmented.y)
    guilds = [guild for guild in GUILDS if guild != AEROBES]
    intermediate = _fit_curves(guilds, augmented, is_intermediate, is_intermediate, weight / weight.sum())
    nugent_line = _fit_nugent_line(balanced.decision_function(samples.basis), samples)
    return Model(
        name=BUILTIN,
        inputs=build_guild_inputs(samples.weight @ samples.relative_abundance),
        steps=build_guild_steps(),
        scorer=to_mlp_scorer(_rescale(balanced, 1, logit(prevalences[BV]))),
        threshold=float(prevalences[BV]),  # Even odds at equal class weights.
        nugent=to_mlp_scorer(_rescale(balanced, *nugent_line)),
        categories=Categories(scorer=to_mlp_scorer(intermediate), weights=tuple((1 / prevalences).tolist())),
        decontaminate=True,
        reference=np.zeros(len(GROUPS)),  # Contributions are relative to a taxon's absence.
    )


def _fit_curves(
    guilds: Sequence[str], samples: TrainingSamples, target: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> LinearScorer:
    """Fit the curves of `guilds` to `target`, then a line that calibrates their sum as log odds of `y`."""
    indices, coef = select_basis_indices(guilds), np.zeros(samples.basis.shape[1])
    coef[indices] = fit_linear_scorer(samples.basis[:, indices], target, weight, _RIDGE).coef
    line = fit_linear_scorer((samples.basis @ coef)[:, None], y, weight, _NEGLIGIBLE_RIDGE)
    return LinearScorer(coef=line.coef * coef, intercept=line.intercept)


def _rescale(scorer: LinearScorer, slope: float, offset: float) -> LinearScorer:
    return replace(scorer, coef=slope * scorer.coef, intercept=float(slope * scorer.intercept + offset))


def _fit_nugent_line(log_odds: np.ndarray, samples: TrainingSamples) -> np.ndarray:
    """Fit the slope and intercept from log odds to Nugent score, by least squares with clipping to 0-10."""

    def compute_residuals(line: np.ndarray) -> np.ndarray:
        return np.sqrt(samples.weight) * (np.clip(line[0] * log_odds + line[1], 0, 10) - samples.nugent)

    return least_squares(compute_residuals, [1.0, 5.0]).x
