"""The table of targets in the order of selection, with their directions and their source features."""

import numpy as np
import pandas as pd

from bvkit.analyses.panel.curves import SATURATE, compute_total_effects
from bvkit.analyses.panel.nested import PanelJob
from bvkit.analyses.panel.search import PanelPath
from bvkit.analyses.panel.stability import build_name_columns
from bvkit.kernels.auc import compute_auc
from bvkit.model.model import Model
from bvkit.model.scorers import LinearScorer

_MAX_LISTED_FEATURES = 10
_MIN_OPPOSITE_AUC_GAP = 0.05


def build_order_table(job: PanelJob, path: PanelPath, model: Model) -> pd.DataFrame:
    """Tabulate `path`. `auc` is that of the target alone, which decides a direction elsewhere in a report."""
    samples, dataset, order = job.samples, job.dataset, path.order
    values, y = samples.values[:, order], samples.y
    assert isinstance(model.scorer, LinearScorer)
    source_names, opposite_names = [], []
    for column, sign in zip(order, path.signs, strict=True):
        members = np.array(samples.target_set.targets[column].members)
        members = members[np.argsort(-dataset.X[:, members].sum(axis=0), kind="stable")][
            :_MAX_LISTED_FEATURES
        ]
        is_opposite = sign * (compute_auc(y, dataset.X[:, members].T) - 0.5) < -_MIN_OPPOSITE_AUC_GAP
        source_names.append("; ".join(dataset.display_names[index] for index in members))
        opposite_names.append("; ".join(dataset.display_names[index] for index in members[is_opposite]))
    table = pd.DataFrame({"step": np.arange(order.size) + 1} | build_name_columns(samples, order))
    return table.assign(
        in_panel=table["step"] <= len(model.inputs.names),
        forced=np.isin(order, job.constraints.include),
        coefficient=pd.Series(compute_total_effects(model.scorer.coef, SATURATE.half_saturations)),
        detected_with_bv=(values[y == 1] > 0).mean(axis=0),
        detected_without_bv=(values[y == 0] > 0).mean(axis=0),
        direction=np.where(path.signs > 0, "higher", "lower"),
        auc=compute_auc(y, values.T),
        feature_count=[len(samples.target_set.targets[column].members) for column in order],
        source_features=source_names,
        opposite_features=opposite_names,
    )
