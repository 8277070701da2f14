"""Net benefit, for decision curves (Vickers and Elkin 2006; R: `dcurves::dca`)."""

import numpy as np

from bvkit.evaluation.held_out import HeldOutPredictions


def compute_net_benefit(held_out: HeldOutPredictions, calls: np.ndarray, threshold: float) -> float:
    """Compute (true positives - false positives x t / (1 - t)) / n for `calls`, with `threshold` as t.

    A no-call of `held_out` counts as half a positive call, as in `metrics`.
    """
    gains = np.where(held_out.y == 1, 1, -threshold / (1 - threshold))
    positives = np.where(np.isnan(held_out.scores), 0.5, calls)
    return float(np.average(gains * positives, weights=held_out.sample_weights))
