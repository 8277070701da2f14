"""Combine each sample's replicate wells, and flag the targets whose copies are uncertain."""

from collections import defaultdict

import numpy as np
import pandas as pd

from bvkit.cohort.plate_quality import FlagKind, TargetFlag
from bvkit.core.errors import InputError, format_names

_MAX_REPLICATE_RATIO = 2  # About one cycle.
_SAMPLING_NOISE_COPIES = 20  # Replicates with few copies differ by chance.
_MIN_CONTROL_RATIO = 10  # A sample with fewer times the control's copies may be contaminated.
_MAX_CONTAMINATION_RATIO = 3  # A sample has at most this many times the control's copies as contamination.


def combine_replicates(wells: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return one row per sample and measured target, with `copies`, their range and `control_copies`.

    A target that is detected in at least half of its wells has their median, on a log scale, and else 0.
    """
    wells = wells[wells["copies"].notna()]
    controls = wells[wells["role"] == "negative"].groupby(["plate", "target"])["copies"].max()
    wells = wells[wells["is_listed"]]
    wells = wells.join(controls.rename("control_copies"), on=["plate", "target"]).assign(
        log_copies=np.log(wells["copies"].where(wells["copies"] > 0)), is_detected=wells["copies"] > 0
    )
    groups = wells.groupby(["sample", "target"], sort=False)
    pairs = groups.agg(
        log_copies=("log_copies", "median"),
        detected_fraction=("is_detected", "mean"),
        well_count=("copies", "size"),
        min_copies=("copies", "min"),
        max_copies=("copies", "max"),
        control_copies=("control_copies", "max"),
        curve_error=("curve_error", "max"),
        plate_count=("plate", "nunique"),
        role=("role", "first"),
    ).reset_index()
    if len(repeated := pairs[(pairs["plate_count"] > 1) & (pairs["role"] == "sample")]):
        sample, target = repeated.iloc[0][["sample", "target"]]
        plates = format_names(groups.get_group((sample, target))["plate"].unique())
        raise InputError(
            f"In {source}, sample {sample!r} has wells of {target!r} on the plates {plates}. Rename one "
            "if they are different samples, or omit the superseded wells of a repeated run."
        )
    is_constant = pairs["min_copies"] == pairs["max_copies"]
    copies = np.where(is_constant, pairs["max_copies"], np.exp(pairs["log_copies"]))
    pairs["copies"] = np.where(pairs["detected_fraction"] >= 0.5, copies, 0)
    max_concordant = _MAX_REPLICATE_RATIO * pairs["min_copies"] + _SAMPLING_NOISE_COPIES
    is_near_control = pairs["copies"].between(0, _MIN_CONTROL_RATIO * pairs["control_copies"], "right")
    return pairs.assign(
        is_discordant=pairs["max_copies"] > max_concordant,
        is_contaminated=is_near_control & (pairs["role"] == "sample"),
    )


def collect_flags(pairs: pd.DataFrame, copies: pd.DataFrame) -> tuple[tuple[TargetFlag, ...], ...]:
    """Return the flags of each row of `copies`, a samples x targets table with NaN where unmeasured."""
    flags: dict[str, list[TargetFlag]] = defaultdict(list)
    for row, column in np.argwhere(copies.isna().to_numpy()):
        flags[copies.index[row]].append(TargetFlag("not measured", copies.columns[column], 0, np.inf))
    values, errors = pairs["copies"], pairs["curve_error"]
    uncontaminated = (values - _MAX_CONTAMINATION_RATIO * pairs["control_copies"]).clip(lower=0)
    checks: dict[FlagKind, tuple[pd.Series, pd.Series, pd.Series]] = {
        "contamination": (pairs["is_contaminated"], uncontaminated, values),
        "replicates": (pairs["is_discordant"], pairs["min_copies"], pairs["max_copies"]),
        "standard curve": ((errors > 1) & (values > 0), values / errors, values * errors),
    }
    for kind, (is_flagged, low, high) in checks.items():
        columns = (cells[is_flagged] for cells in (pairs["sample"], pairs["target"], low, high))
        for sample, target, min_copies, max_copies in zip(*columns, strict=True):
            flags[sample].append(TargetFlag(kind, target, min_copies, max_copies))
    return tuple(tuple(flags.get(sample, ())) for sample in copies.index)


def describe_controls(wells: pd.DataFrame, pairs: pd.DataFrame) -> list[str]:
    """Return a warning for each target that amplified in a no-template control."""
    amplified = wells[(wells["role"] == "negative") & (wells["copies"] > 0)]
    warnings = []
    for target, control_wells in amplified.groupby("target", sort=False):
        samples = pairs.loc[pairs["is_contaminated"] & (pairs["target"] == target), "sample"]
        copies = control_wells["copies"].max()
        plates = [plate for plate in control_wells["plate"].unique() if plate]
        location = f" on plate {format_names(plates)}" if plates else ""
        effect = f"{len(samples):,} ({format_names(samples, 3)})" if len(samples) else "none"
        warnings.append(
            f"A no-template control amplified {target!r}{location}, with {copies:,.1f} "
            f"copies. Samples with at most {_MIN_CONTROL_RATIO} times as many: {effect}."
        )
    return warnings
