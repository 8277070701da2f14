"""Export a fitted panel as a model that accepts an assay's copies per target."""

from dataclasses import replace

import numpy as np

from bvkit.analyses.panel.curves import RATIOS, SATURATE
from bvkit.analyses.panel.samples import PanelSamples
from bvkit.analyses.panel.search import PanelPath
from bvkit.cohort.feature_taxa import parse_table_taxa
from bvkit.cohort.shared_taxa import format_group_name
from bvkit.model.inputs import Inputs
from bvkit.model.model import Model
from bvkit.model.scorers import LinearScorer, compute_sigmoid
from bvkit.taxonomy.taxon import parse_taxon

ASSAY_LIMITATION = (
    "Primers and gene copy numbers bias each assay's ratios differently from those of the training data, so "
    "validate the panel on labelled samples measured with that assay."
)
SINGLE_STUDY_LIMITATION = (
    "No study was left out, so the accuracy and the threshold belong to the laboratory of the training data. "
    "Elsewhere, run calibrate on labelled samples first."
)


def export_panel(
    samples: PanelSamples,
    path: PanelPath,
    size: int,
    name: str,
    *,
    slope: float,
    offset: float,
    threshold_log_odds: float = 0.0,
) -> Model:
    """Return the ratio panel of `size` targets, with its log odds multiplied by `slope`, plus `offset`."""
    fits = path.fits[RATIOS, size]
    return Model(
        name=name,
        inputs=_build_inputs(samples, path.order[:size]),
        steps=(SATURATE,),
        scorer=LinearScorer(coef=slope * fits.coef[0], intercept=float(slope * fits.intercept[0] + offset)),
        threshold=float(compute_sigmoid(np.array(slope * threshold_log_odds + offset))),
    )


def _build_inputs(samples: PanelSamples, panel: np.ndarray) -> Inputs:
    """Return one input per target. The rest of a species' genus is a known taxon without an input."""
    target_set, targets = samples.target_set, [samples.target_set.targets[column] for column in panel]
    if target_set.is_by_feature:
        names = [target.name for target in target_set.targets]
        return Inputs.from_table(target_set.table, names, panel, basis="targets")
    abundances, taxa = target_set.table.to_relative_abundance(), parse_table_taxa(target_set.table)
    members = {index for target in targets for index in target.members}
    means, maxima = list(samples.values[:, panel].mean(axis=0)), list(samples.values[:, panel].max(axis=0))
    remainders: dict[str, tuple[float, float]] = {}
    for column, target in zip(panel, targets, strict=True):
        taxon = parse_taxon(target.model_name)
        others = [i for i, other in enumerate(taxa) if taxon.genus in other.path and i not in members]
        if taxon.species and others:
            # The maximum is the abundance up to which the genus's name means none of the panel's species.
            remainders[format_group_name(taxon.genus, taxon)] = (
                abundances[:, others].sum() / len(samples.y),
                max(samples.unresolved[:, [column]].max(), 1e-9),
            )
    inputs = Inputs.from_guilds(
        {target.name: [target.model_name] for target in targets},
        list(remainders),
        basis="targets",
        expects_unresolved=False,
    )
    means += [mean for mean, _ in remainders.values()]
    maxima += [maximum for _, maximum in remainders.values()]
    return replace(inputs, mean_abundance=np.array(means), max_abundance=np.minimum(maxima, 1))
