"""Convert each well's Ct value or logarithm to copies, and apply the detection limits."""

import math

import numpy as np
import pandas as pd

from bvkit.core.errors import format_names
from bvkit.io import qpcr
from bvkit.io.plates.curves import Curve, find_curve
from bvkit.io.plates.targets import TargetSetting
from bvkit.io.plates.wells import Wells

_POOR_CURVE_ERROR = 3
_MISSING_CURVE_ERROR = 10
_MAX_CURVE_NOTES = 12


def convert_wells(
    wells: Wells, settings: dict[str, TargetSetting]
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Return the wells with `copies` and their possible error factor `curve_error`, notes and warnings."""
    frame = wells.frame.assign(curve_error=1.0)
    notes: list[str] = []
    warnings: list[str] = []
    values = frame["value"].to_numpy()
    if wells.unit == "ct":
        max_cycles = frame["target"].map({name: setting.max_ct for name, setting in settings.items()})
        frame["value"] = qpcr.clear_non_detects(values, max_cycles.to_numpy(), wells.source)
        notes, warnings = _convert_cycles(frame, settings, wells.source)
    elif wells.unit == "log10-copies":
        frame["copies"] = qpcr.convert_logarithms(values, wells.source)
        notes = ["Log10 copies are converted to copies. Non-detects are 0."]
    else:
        qpcr.validate_range(values, 0, math.inf, "copies", wells.source)
        frame["copies"] = values
    limits = frame["target"].map({name: setting.detection_limit for name, setting in settings.items()})
    is_below_limit = (frame["copies"] > 0) & (frame["copies"] < limits) & (frame["role"] != "negative")
    if is_below_limit.any():
        frame.loc[is_below_limit, "copies"] = 0
        notes.append(f"Wells below their target's detection limit are non-detects: {is_below_limit.sum():,}.")
    return frame, notes, warnings


def _convert_cycles(
    frame: pd.DataFrame, settings: dict[str, TargetSetting], source: str
) -> tuple[list[str], list[str]]:
    """Set the columns `copies` and `curve_error` of `frame`; return notes and warnings."""
    curves: list[tuple[str, str, pd.Index, Curve]] = []
    for target, target_wells in frame.groupby("target", sort=False):
        for plate, plate_wells in target_wells.groupby("plate", sort=False):
            label = repr(target) + (f" on plate {plate!r}" if plate else "")
            curve = find_curve(plate_wells, target_wells, settings[str(target)], f"{label} in {source}")
            curves.append((str(target), label, plate_wells.index, curve))
    intercepts = [curve.intercept for *_, curve in curves if curve.origin]
    default_intercept = float(np.median(intercepts)) if intercepts else qpcr.MAX_CYCLES
    expects_curves = bool(intercepts) or (frame["role"] == "standard").any()
    frame["copies"], warnings = frame["value"], []
    for _, label, rows, curve in curves:
        detected_rows = rows[frame.loc[rows, "value"] > 0]
        cycles = frame.loc[detected_rows, "value"].to_numpy()
        frame.loc[detected_rows, "copies"] = curve.convert_to_copies(cycles, default_intercept)
        if curve.is_poor:
            frame.loc[rows, "curve_error"] = _POOR_CURVE_ERROR
            warnings.append(f"The standard curve of {label} is poor ({_format_curve(curve)}).")
        elif expects_curves and not curve.origin and cycles.size and frame.loc[rows[0], "is_feature"]:
            frame.loc[rows, "curve_error"] = _MISSING_CURVE_ERROR
            warnings.append(
                f"There is no standard curve for {label}, so its copies are approximate. Give the quantities "
                "of three or more standards, or its slope and intercept in `targets`."
            )
    return _describe_curves(curves), warnings


def _describe_curves(curves: list[tuple[str, str, pd.Index, Curve]]) -> list[str]:
    fitted = [(label, curve) for _, label, _, curve in curves if curve.origin]
    if not fitted:
        efficiencies = sorted({f"{curve.efficiency:.0%}" for *_, curve in curves})
        return [
            f"Ct values are converted to relative copies, with one copy at Ct {qpcr.MAX_CYCLES} and an "
            f"efficiency of {' or '.join(efficiencies)}, because there is no standard curve."
        ]
    notes = [
        f"Standard curve of {label}, from {curve.origin}: {_format_curve(curve)}." for label, curve in fitted
    ]
    if len(notes) > _MAX_CURVE_NOTES:
        targets = format_names(dict.fromkeys(target for target, *_, curve in curves if curve.origin))
        low, high = np.quantile([curve.efficiency for _, curve in fitted], [0, 1])
        return [
            f"{len(notes):,} standard curves, of {targets}, have efficiencies of {low:.0%} to {high:.0%}."
        ]
    return notes


def _format_curve(curve: Curve) -> str:
    text = f"slope {curve.slope:.2f}, intercept {curve.intercept:.2f}, efficiency {curve.efficiency:.0%}"
    return text if math.isnan(curve.r_squared) else f"{text}, R squared {curve.r_squared:.3f}"
