"""Evaluate a paper's claims against observed results. Each verdict is computed from an explicit rule."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Literal

import numpy as np
import pandas as pd

Verdict = Literal["agrees", "differs", "cannot be tested"]


@dataclass(frozen=True)
class Claim:
    """One row of `claims.csv`. The field names are its columns; `ours` is the observed result."""

    claim: str
    published: str
    ours: str
    spread: str
    verdict: Verdict
    rule: str
    reason: str


def evaluate_claim(
    claim: str,
    published: str,
    observed: str,
    *,
    rule_holds: bool,
    rule: str,
    spread: str = "",
    reason: str = "",
) -> Claim:
    """Build a claim with the verdict "agrees" if `rule_holds`. `reason` explains any known difference."""
    outcome = "The rule holds." if rule_holds else "The rule fails."
    verdict: Verdict = "agrees" if rule_holds else "differs"
    return Claim(claim, published, observed, spread, verdict, rule, f"{outcome} {reason}".strip())


def evaluate_numeric_claim(
    claim: str,
    published: float,
    repeat_values: Sequence[float] | np.ndarray,
    tolerance: float,
    reason: str = "",
) -> Claim:
    """Evaluate whether the mean of `repeat_values`, ignoring NaN, is within `tolerance` of `published`."""
    values = np.asarray(repeat_values, dtype=float)
    values = values[~np.isnan(values)]
    if not values.size:
        return build_untestable_claim(claim, f"{published:.3f}", reason or "No repeat gave a result.")
    difference = abs(values.mean() - published)
    return evaluate_claim(
        claim,
        f"{published:.3f}",
        f"{values.mean():.3f}",
        rule_holds=difference <= tolerance or math.isclose(difference, tolerance),
        rule=f"within {tolerance:g} of the published value",
        spread=f"SD {values.std(ddof=1):.3f} over {values.size}" if values.size > 1 else "",
        reason=reason,
    )


def evaluate_top_features_claim(
    claim: str, published: list[str], observed: list[str], reason: str = ""
) -> Claim:
    """Evaluate whether 80% of the N `published` features are in the top N of the `observed` ranking."""
    missing = [feature for feature in published if feature not in observed[: len(published)]]
    min_overlap, overlap = -(-4 * len(published) // 5), len(published) - len(missing)
    ranks = [f"{name} ({observed.index(name) + 1 if name in observed else 'unranked'})" for name in missing]
    return evaluate_claim(
        claim,
        f"{len(published)} features",
        f"{overlap} of them",
        rule_holds=overlap >= min_overlap,
        rule=f"an overlap of at least {min_overlap}",
        spread=f"observed ranks of the others: {', '.join(ranks)}" if missing else "",
        reason=reason,
    )


def build_untestable_claim(claim: str, published: str, reason: str, observed: str = "") -> Claim:
    """Build a claim that the public data cannot test. `observed` may give the closest available result."""
    return Claim(claim, published, observed, "", "cannot be tested", "", reason)


def build_claims_table(claims: Sequence[Claim]) -> pd.DataFrame:
    """Tabulate `claims`, one per row."""
    return pd.DataFrame([asdict(claim) for claim in claims], columns=[field.name for field in fields(Claim)])
