"""The fitted model: one representation for learners, guild models, panels and published baselines."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bvkit.core.errors import InputError
from bvkit.core.files import write_atomically
from bvkit.core.outcome import BV, normalize_outcome
from bvkit.model.archive import ARRAYS, DESCRIPTION, MAX_BYTES, write_archive
from bvkit.model.boundary import BoundaryMap
from bvkit.model.calibration import Adjustment, Calibration
from bvkit.model.categories import Categories
from bvkit.model.checks import MalformedModelError, require, require_finite_array
from bvkit.model.codec import decode_model, encode_model
from bvkit.model.inputs import UNUSED, Inputs
from bvkit.model.scorers import LinearScorer, Scorer
from bvkit.model.steps import Step, count_output_columns

MAX_STEP_COUNT = 16
MAX_REFERENCE_COLUMNS = 100
INDETERMINATE_ODDS_RATIO = 3
"""A panel's result is indeterminate if its odds are within this factor of the threshold's odds."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """A fitted BV classifier: inputs, preprocessing steps, a scorer, calibration and a threshold.

    `train` and `load_model` return a `Model`; `predict` and `validate` apply one to a cohort.

    Attributes
    ----------
    name : str
        Display name.
    threshold : float
        A probability at or above this value is a positive call.
    card : dict
        The model card, as JSON values: training data, cross-validated performance and limitations.

    Examples
    --------
    >>> import bvkit
    >>> model = bvkit.load_model("molbv")
    >>> model.name, model.threshold, model.card["cohorts"]
    ('molBV', 0.5, ['usyk2022_molbv'])
    """

    name: str
    """Display name."""
    inputs: Inputs
    steps: tuple[Step, ...] = ()
    scorer: Scorer
    calibration: Calibration | None = None
    adjustment: Adjustment | None = None
    """Applied after `calibration`."""
    offset_sd: float = math.nan
    """Standard deviation of the log odds offset that a new cohort requires; NaN if unknown."""
    threshold: float = 0.5
    """A probability at or above this value is a positive call."""
    nugent: Scorer | None = None
    """Estimates the Nugent score from the same columns as `scorer`: its decision, clipped to [0, 10]."""
    categories: Categories | None = None
    decontaminate: bool = False
    """Whether reagent reads and run background are removed before scoring, as they were in training."""
    reference: np.ndarray | None = None
    """Baseline value of each input column, against which the drivers of a call are computed."""
    boundaries: tuple[BoundaryMap, ...] = ()
    card: dict[str, Any] = field(default_factory=dict)
    """The model card, as JSON values: training data, cross-validated performance and limitations."""

    @property
    def outcome(self) -> str:
        """What a positive call means. A card that names no outcome, as in formats 1 and 2, means BV."""
        return normalize_outcome(" ".join(self.get_card_strings("outcome"))) or BV

    @property
    def is_bv(self) -> bool:
        """Whether the model predicts bacterial vaginosis."""
        return self.outcome == BV

    @property
    def is_panel(self) -> bool:
        """Whether the model is a logistic model on the ratios among assay targets."""
        is_logistic = isinstance(self.scorer, LinearScorer) and self.scorer.link == "logistic"
        return is_logistic and self.inputs.basis == "targets"

    @property
    def indeterminate_zone(self) -> tuple[float, float] | None:
        """The range of probabilities in which a panel's result is indeterminate; None for other models."""
        if not self.is_panel:
            return None
        ratio, threshold = INDETERMINATE_ODDS_RATIO, self.threshold
        low = threshold / (threshold + ratio * (1 - threshold))
        return low, ratio * threshold / (ratio * threshold + 1 - threshold)

    def apply_steps(self, X: np.ndarray) -> np.ndarray:
        """Transform the input columns `X` into the scorer's columns."""
        for step in self.steps:
            X = step.apply(X)
        return X

    def predict_score(self, X: np.ndarray) -> np.ndarray:
        """Return the uncalibrated probability of BV for each row of the input columns `X`."""
        return self.scorer.predict_probability(self.apply_steps(X))

    def predict_probability(self, X: np.ndarray) -> np.ndarray:
        """Return the calibrated probability of BV for each row of the input columns `X`."""
        probability = self.predict_score(X)
        for calibration in filter(None, (self.calibration, self.adjustment)):
            probability = calibration.apply(probability)
        return probability

    def estimate_nugent(self, X: np.ndarray) -> np.ndarray:
        """Return the estimated Nugent score for each row of `X`; NaN if the model has no estimate."""
        if self.nugent is None:
            return np.full(len(X), np.nan)
        offset = 0 if self.adjustment is None else self.adjustment.nugent_offset
        return np.clip(self.nugent.decision_function(self.apply_steps(X)) + offset, 0, 10)

    def get_card_strings(self, key: str) -> list[str]:
        """Return the strings under `key` in the card, ignoring a missing key and other JSON types."""
        entry = self.card.get(key)
        return [item for item in (entry if isinstance(entry, list) else [entry]) if isinstance(item, str)]

    def __repr__(self) -> str:
        return "\n".join(
            [f"Model: {self.name}", *self.get_card_strings("summary"), *self.get_card_strings("limits")]
        )

    def save(self, path: str | Path) -> None:
        """Write the model to a `.bvm` file atomically. The same model always produces the same bytes.

        Parameters
        ----------
        path : str or Path
            Destination file. An existing file is replaced.

        Raises
        ------
        InputError
            If the model is malformed, has a component that the format does not support, or exceeds the
            format's size limits.

        Examples
        --------
        >>> import tempfile
        >>> import bvkit
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     bvkit.load_model("molbv").save(f"{directory}/copy.bvm")
        ...     bvkit.load_model(f"{directory}/copy.bvm").name
        'molBV'
        """
        try:
            description, array_bytes = encode_model(self)
            decode_model(description, array_bytes, Model).check()  # Never write a file that cannot be read.
        except MalformedModelError as error:
            raise InputError(f"The model {self.name!r} cannot be saved: {error}.") from None
        members = {
            DESCRIPTION: json.dumps(description, indent=1, allow_nan=False).encode(),
            ARRAYS: array_bytes,
        }
        for member_name, content in members.items():
            if len(content) > MAX_BYTES[member_name]:
                raise InputError(
                    f"The model {self.name!r} exceeds the size limit of a model file: {member_name} has "
                    f"{len(content):,} bytes, and the maximum is {MAX_BYTES[member_name]:,}. Train it on "
                    "fewer features with `rank`, `min_prevalence` or `selector`."
                )
        with write_atomically(Path(path)) as temporary_path:
            write_archive(members, temporary_path)

    def get_column_counts(self) -> list[int]:
        """Return the number of input columns, followed by the number of columns after each step."""
        column_counts = [self.inputs.column_count]
        for step in self.steps:
            column_counts.append(count_output_columns(step, column_counts[-1]))
        return column_counts

    def check(self) -> None:
        """Raise `MalformedModelError` unless the components are mutually consistent."""
        self.inputs.check()
        require(
            len(self.steps) <= MAX_STEP_COUNT,
            f"at most {MAX_STEP_COUNT} steps are allowed, got {len(self.steps)}",
        )
        column_counts = self.get_column_counts()
        require(min(column_counts) > 0, "every step must output at least one column")
        if self.reference is not None:
            require_finite_array("reference", self.reference, column_counts[0])
            require(
                column_counts[0] <= MAX_REFERENCE_COLUMNS,
                f"reference must have at most {MAX_REFERENCE_COLUMNS} values, got {column_counts[0]}",
            )
        column_by_taxon = dict(zip(self.inputs.taxa, self.inputs.column, strict=True))
        for boundary in self.boundaries:
            for taxon in (boundary.taxon_x, boundary.taxon_y):
                is_input = column_by_taxon.get(taxon, UNUSED) != UNUSED
                require(is_input, f"boundary map taxon {taxon!r} must be an input of the model")
        require(
            not self.boundaries or self.inputs.basis == "shares",
            f"boundary maps require inputs.basis 'shares', got {self.inputs.basis!r}",
        )
        for component in (self.scorer, self.nugent, self.categories):
            if component is not None:
                component.check(column_counts[-1])
        require(not self.offset_sd < 0, f"offset_sd must not be negative, got {self.offset_sd}")
        require(0 <= self.threshold <= 1, f"threshold must be in [0, 1], got {self.threshold}")
        for calibration in filter(None, (self.calibration, self.adjustment)):
            calibration.check()
