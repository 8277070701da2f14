"""Tune a learner's hyperparameters on a validation split, with Rustuna, Optuna's Rust implementation."""

from typing import Any

import numpy as np
import rustuna

from bvkit.core.seeds import create_generator
from bvkit.evaluation.splits import Split, split_holdout
from bvkit.training.array_validation import has_both_classes
from bvkit.training.learners.base import Hyperparameters, Learner, Range, SampleSet

_VALIDATION_FRACTION = 0.3
_STARTUP_TRIAL_COUNT = 20
"""Random trials before TPE starts, as in Hyperopt."""
_EXTRAPOLATED_GAIN_COUNT = 2
_PRUNING_MARGIN = 0.01
_STANDARD_ERROR_MULTIPLIER = 2

_TrialKey = tuple[tuple[str, Any], ...]


def split_for_tuning(y: np.ndarray, subject_ids: np.ndarray, seed: int) -> Split | None:
    """Hold out 30% of the subjects for validation; return None if either side lacks a class."""
    split = split_holdout(y, subject_ids, _VALIDATION_FRACTION, create_generator(seed, "inner"))
    return split if all(has_both_classes(y[rows]) for rows in split) else None


def compute_selection_scores(probability: np.ndarray, y: np.ndarray, threshold: float) -> np.ndarray:
    """Return each row's contribution to the selection score: balanced accuracy minus Brier score.

    With a few dozen positive samples many trials tie in balanced accuracy. The Brier score breaks ties in
    favour of calibrated probabilities.
    """
    return ((probability >= threshold) == y) / (2 * np.bincount(y)[y]) - (probability - y) ** 2 / y.size


def tune_hyperparameters(
    learner: Learner,
    validation: SampleSet,
    trial_count: int,
    *,
    threshold: float | None = None,
    select_best: bool = False,
) -> Hyperparameters:
    """Evaluate the defaults and `trial_count` - 1 sampled configurations, and return the selected one.

    Trials are scored at `threshold`, by default the training prevalence. `select_best` returns the highest
    score, without a penalty for its standard error.
    """
    history = TrialHistory(learner, validation, threshold)
    startup_trial_count = _STARTUP_TRIAL_COUNT if learner.uses_tpe else trial_count
    # Each hyperparameter is sampled independently, as in Hyperopt.
    sampler = rustuna.samplers.TPESampler(
        seed=learner.seed, n_startup_trials=startup_trial_count, multivariate=False
    )
    study = rustuna.create_study(direction="maximize", sampler=sampler)
    for _ in range(trial_count - 1):
        trial = study.ask()
        params = {name: _sample_value(trial, name, domain) for name, domain in learner.search_space.items()}
        study.tell(trial.number, history.score_trial(params))
    return history.select_params(0 if select_best else _STANDARD_ERROR_MULTIPLIER)


class TrialHistory:
    """The scores of the trials so far. The first trial uses the learner's defaults."""

    def __init__(self, learner: Learner, validation: SampleSet, threshold: float | None = None) -> None:
        self.learner, self.validation = learner, validation
        self.prevalence = float(learner.samples.y.mean())
        self.threshold = self.prevalence if threshold is None else threshold
        self.scores: dict[_TrialKey, float] = {}
        self.completed_row_scores: dict[_TrialKey, np.ndarray] = {}
        self._untrained_score = self._compute_row_scores(np.full(validation.y.size, self.prevalence)).sum()
        self.score_trial(learner.defaults)

    def score_trial(self, params: Hyperparameters) -> float:
        """Return the selection score of `params`, running the trial unless an equivalent one is cached."""
        key = tuple(self.learner.get_effective_params(params).items())
        if key not in self.scores:
            best_score = max(self.scores.values(), default=-np.inf)
            previous_score = self._untrained_score
            is_pruned = False

            def should_prune(probability: np.ndarray) -> bool:
                """Return whether the trial stays below the best score after repeating its last gain twice."""
                nonlocal previous_score, is_pruned
                current_score = self._compute_row_scores(probability).sum()
                future_gain = _EXTRAPOLATED_GAIN_COUNT * max(current_score - previous_score, 0)
                is_pruned = current_score + future_gain + _PRUNING_MARGIN < best_score
                previous_score = current_score
                return is_pruned

            row_scores = self._compute_row_scores(
                self.learner.run_trial(dict(key), self.validation.Z, should_prune)
            )
            self.scores[key] = float(row_scores.sum())
            if not is_pruned:
                self.completed_row_scores[key] = row_scores
        return self.scores[key]

    def select_params(self, multiplier: float = _STANDARD_ERROR_MULTIPLIER) -> Hyperparameters:
        """Return the configuration that maximises (gain over the defaults - `multiplier` standard errors).

        The highest raw score on a few dozen subjects is mostly noise, and generalises worse than the
        defaults.
        """
        subject_indices = np.unique(self.validation.subject_ids, return_inverse=True)[1]
        subject_scores = np.array(
            [np.bincount(subject_indices, row_scores) for row_scores in self.completed_row_scores.values()]
        )
        gains = subject_scores - subject_scores[0]
        standard_errors = gains.std(axis=1) * np.sqrt(gains.shape[1])
        best_index = np.argmax(gains.sum(axis=1) - multiplier * standard_errors)
        return dict(list(self.completed_row_scores)[best_index])

    def _compute_row_scores(self, probability: np.ndarray) -> np.ndarray:
        return compute_selection_scores(probability, self.validation.y, self.threshold)


def _sample_value(trial: rustuna.Trial, name: str, domain: Range | list[Any]) -> Any:
    if not isinstance(domain, Range):
        return trial.suggest_categorical(name, domain)
    if isinstance(domain.low, int):
        return trial.suggest_int(name, domain.low, int(domain.high), log=domain.log)
    offset = int(domain.log and domain.low == 0)  # Such a range is sampled as log(1 + x).
    return trial.suggest_float(name, domain.low + offset, domain.high + offset, log=domain.log) - offset
