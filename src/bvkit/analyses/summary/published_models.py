"""Published models on the samples on which another model was evaluated."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bvkit.analyses.validate.overlap import find_left_out_performance
from bvkit.core.seeds import create_generator
from bvkit.evaluation.held_out import HeldOutPredictions
from bvkit.evaluation.intervals import list_interval_columns, to_columns
from bvkit.inference.named_models import BUILTIN
from bvkit.model.model import Model
from bvkit.report.estimate_formatting import METRIC_HEADINGS
from bvkit.report.formatting import format_list

SAME_SAMPLES = "the same samples"
_COLUMNS = ["model", "basis", "samples", "no_call", *list_interval_columns([*METRIC_HEADINGS, "difference"])]


def list_training_cohorts(model: Model, public_names: set[str]) -> list[str]:
    """List those of `public_names` on which `model` was trained or developed."""
    return [name for name in model.get_card_strings("cohorts") if name in public_names]


def build_published_model_table(
    evaluated: HeldOutPredictions,
    published: Mapping[Model, HeldOutPredictions],
    public_names: set[str],
    seed: int,
) -> pd.DataFrame:
    """Tabulate each published model; `difference` is `evaluated`'s balanced accuracy minus that model's.

    A model that was trained on one of `public_names` gets its card's estimates with that cohort left out.
    """
    records: list[dict[str, Any]] = []
    for model, held_out in published.items():
        if left_out := find_left_out_performance(model, public_names):
            records += [
                row
                | {
                    "model": model.name,
                    "basis": f"{row['cohort']}, left out of its training",
                    "no_call": row.get("no_calls"),
                }
                for row in left_out
            ]
            continue
        estimates = held_out.estimate_metrics(create_generator(seed, "published", "interval"))
        test = evaluated.compare_balanced_accuracy(
            held_out, create_generator(seed, "published", "difference")
        )
        records.append(
            {
                "model": model.name,
                "basis": SAME_SAMPLES
                + (", on which it was developed" if list_training_cohorts(model, public_names) else ""),
                "samples": np.unique(held_out.rows).size,
                "no_call": np.average(np.isnan(held_out.scores), weights=held_out.sample_weights),
            }
            | to_columns(estimates | {"difference": test.estimate})
        )
    return pd.DataFrame(records, columns=_COLUMNS)


def describe_builtin_overlap(model: Model, public_names: set[str]) -> list[str]:
    """Return a note if the built-in `model` was trained on one of `public_names`."""
    if model.name != BUILTIN or not (names := list_training_cohorts(model, public_names)):
        return []
    return [
        f"The built-in model was trained on {format_list(names)}, which these samples come from, so its row "
        "is from its model card: the whole public cohort, Nugent 7-10 against 0-6, scored by a model trained "
        "without it."
    ]
