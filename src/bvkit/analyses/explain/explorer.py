"""Data for the boundary explorer. The page receives each sample once and computes the Voronoi cells."""

from typing import Any

import numpy as np

from bvkit.analyses.explain.result import BoundaryView, ExplainResult
from bvkit.evaluation.intervals import from_columns
from bvkit.model.boundary import MAX_NEIGHBOR_DISTANCE
from bvkit.model.preprocess import PSEUDO_ABUNDANCE
from bvkit.report.abundance_axis import LINEAR, LOG
from bvkit.report.blocks import Widget
from bvkit.report.formatting import format_interval, format_percent


def build_explorer(result: ExplainResult) -> Widget:
    """Build the widget for a result with a map. Abundances are unrounded, so its calls match Python's."""
    dataset = result.dataset
    all_views = [view for boundaries in result.boundaries.values() for view in boundaries.views]
    columns = sorted({column for view in all_views for column in view.columns})
    views = {(v.boundary.population, v.boundary.taxon_x, v.boundary.taxon_y): v for v in all_views}
    populations = []
    for name, table in result.tables["boundaries"].groupby("population", sort=False):
        boundaries = result.boundaries.get(name)
        populations.append(
            {
                "name": name,
                "rows": boundaries.rows.tolist() if boundaries else [],
                "calls": _encode_classes(boundaries.calls) if boundaries else "",
                "maps": [
                    _serialize_map(
                        row, None if row["reason"] else views[name, row["taxon_x"], row["taxon_y"]]
                    )
                    for row in table.to_dict("records")
                ],
            }
        )
    data = {
        "outcome": dataset.outcome,
        "samples": dataset.cohort.table.sample_ids,
        "labels": _encode_classes(dataset.y),
        "abundances": {column: [value or 0 for value in dataset.X[:, column].tolist()] for column in columns},
        "populations": sorted(populations, key=lambda population: not population["rows"]),
        "maxDistance": MAX_NEIGHBOR_DISTANCE,
        "pseudoAbundance": PSEUDO_ABUNDANCE,
        "ticks": {axis.name: list(axis.ticks.items()) for axis in (LINEAR, LOG)},
    }
    return Widget("explorer.html", {"data": data})


def _serialize_map(row: dict[str, Any], view: BoundaryView | None) -> dict[str, Any]:
    names = {"x": row["name_x"], "y": row["name_y"]}
    if view is None:
        return names | {"text": f"No map. {row['reason']}"}
    fidelity, accuracy = (
        format_interval(*from_columns(row, metric)) for metric in ("fidelity", "balanced_accuracy")
    )
    text = f"On held-out samples: fidelity {fidelity}, balanced accuracy {accuracy}."
    if not np.isnan(row["repeat_disagreement"]):
        text += f" Two repeats disagree on {format_percent(row['repeat_disagreement'])} of them."
    return names | {
        "text": text,
        "isSelected": view.boundary.is_selected,
        "columns": view.columns,
        "classes": _encode_classes(view.boundary.classes),
        "repeats": [_encode_classes(classes) for classes in view.repeat_classes],
    }


def _encode_classes(classes: np.ndarray) -> str:
    """Encode 0, 1 and -1 as the characters "0", "1" and "-"."""
    return np.frombuffer(b"01-", dtype=np.uint8)[classes.astype(int)].tobytes().decode()
