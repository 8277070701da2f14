"""Find the standard curve of each target on each plate: Ct = intercept + slope * log10(copies)."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from bvkit.core.errors import InputError
from bvkit.io.plates.targets import MAX_SLOPE, MIN_SLOPE, TargetSetting
from bvkit.io.qpcr import MAX_CYCLES

_DOUBLING_SLOPE = -1 / math.log10(2)
_MIN_LEVEL_COUNT = 3
_MIN_R_SQUARED = 0.95
_MIN_EXACT_R_SQUARED = 0.999
_MIN_EFFICIENCY, _MAX_EFFICIENCY = 0.75, 1.25


class Curve(NamedTuple):
    """A standard curve. Its `intercept` is NaN if only the efficiency is known or assumed."""

    slope: float
    intercept: float
    origin: str
    r_squared: float = math.nan

    @property
    def efficiency(self) -> float:
        return 10 ** (-1 / self.slope) - 1

    @property
    def is_poor(self) -> bool:
        """Whether a curve that was fitted to standards has a low R squared or an implausible efficiency."""
        is_efficient = _MIN_EFFICIENCY <= self.efficiency <= _MAX_EFFICIENCY
        return not math.isnan(self.r_squared) and (self.r_squared < _MIN_R_SQUARED or not is_efficient)

    def convert_to_copies(self, cycles: np.ndarray, default_intercept: float = MAX_CYCLES) -> np.ndarray:
        """Convert detected `cycles` to copies."""
        intercept = default_intercept if math.isnan(self.intercept) else self.intercept
        return 10 ** ((cycles - intercept) / self.slope)


def find_curve(
    plate_wells: pd.DataFrame, target_wells: pd.DataFrame, setting: TargetSetting, label: str
) -> Curve:
    """Return the best available curve for one target's `plate_wells`; `target_wells` span all plates.

    `label` names the target and its file in errors.
    """
    if not math.isnan(setting.intercept):
        return Curve(setting.slope, setting.intercept, "`targets`")
    curve = (
        _fit_curve(plate_wells[plate_wells["role"] == "standard"], "its standards")
        or _get_exported_curve(plate_wells)
        or _recover_curve(plate_wells)
        or _fit_curve(target_wells[target_wells["role"] == "standard"], "the standards of all plates")
    )
    if curve is None:
        return Curve(_DOUBLING_SLOPE if math.isnan(setting.slope) else setting.slope, math.nan, "")
    if not MIN_SLOPE <= curve.slope <= MAX_SLOPE:
        raise InputError(
            f"The standard curve of {label}, from {curve.origin}, has a slope of {curve.slope:.2f}; about "
            "-3.3 is expected. Correct the standards' quantities, or give a slope and intercept in `targets`."
        )
    return curve


def _fit_curve(wells: pd.DataFrame, origin: str) -> Curve | None:
    wells = wells[(wells["value"] > 0) & (wells["quantity"] > 0)]
    if wells["quantity"].nunique() < _MIN_LEVEL_COUNT:
        return None
    log_copies, cycles = np.log10(wells["quantity"].to_numpy()), wells["value"].to_numpy()
    slope, intercept = np.polyfit(log_copies, cycles, 1)
    r_squared = np.corrcoef(log_copies, cycles)[0, 1] ** 2 if np.ptp(cycles) else 0
    return Curve(float(slope), float(intercept), origin, float(r_squared))


def _recover_curve(wells: pd.DataFrame) -> Curve | None:
    """Return the curve that the instrument computed the samples' quantities with, if they lie on one."""
    curve = _fit_curve(wells[wells["role"] == "sample"], "the exported quantities")
    return curve if curve and curve.r_squared >= _MIN_EXACT_R_SQUARED else None


def _get_exported_curve(wells: pd.DataFrame) -> Curve | None:
    rows = wells[(wells["slope"] < 0) & (wells["intercept"] > 0)]
    return Curve(rows["slope"].iloc[0], rows["intercept"].iloc[0], "the export") if len(rows) else None
