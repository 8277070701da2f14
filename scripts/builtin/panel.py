"""Build the ready panel, with its leave-one-cohort-out performance and its card."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from bvkit.analyses.panel.constraints import PanelConstraints
from bvkit.analyses.panel.export import ASSAY_LIMITATION, export_panel
from bvkit.analyses.panel.samples import PanelSamples
from bvkit.analyses.panel.search import search_panels
from bvkit.analyses.panel.targets import build_target_set
from bvkit.analyses.train.card import RESEARCH_ONLY
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.grouping import get_group_ids
from bvkit.cohort.labels import MISSING
from bvkit.cohort.merge_samples import merge_samples
from bvkit.cohort.table import AbundanceTable
from bvkit.core.seeds import create_generator
from bvkit.inference.named_models import PANEL
from bvkit.model.model import Model
from scripts.builtin import performance
from scripts.builtin.build import BuiltinResult
from scripts.builtin.card import POPULATION_LIMITATION, build_card, describe_training
from scripts.builtin.guilds import build_guild_inputs
from scripts.builtin.held_out import fit_with_held_out_cases, predict_labelled_samples
from scripts.builtin.training_samples import decontaminate_cohort

TARGET_COUNT = 6
_LIMITS = (
    RESEARCH_ONLY,
    "It predicts a Nugent score of 7-10, not symptoms or the Amsel diagnosis.",
    "It was fitted and scored on sequencing data only, and has no labelled test on a qPCR assay.",
    ASSAY_LIMITATION,
    "Its figures are somewhat optimistic. Targets and coefficients were selected without the cohort that was "
    "scored, but the form of the model comes from the built-in model, which was developed on these cohorts.",
    POPULATION_LIMITATION,
)


def build_panel(cohorts: Sequence[Cohort], baselines: Mapping[str, Model]) -> BuiltinResult:
    """Score each cohort, as `predict` does, with a panel selected and fitted on the others; fit on all."""
    training = {cohort.name: _prepare_cohort(cohort) for cohort in cohorts}
    model, cases = fit_with_held_out_cases(
        cohorts, lambda names: fit_panel([training[name] for name in names])
    )
    predictions = pd.concat(
        [predict_labelled_samples(cohort, {PANEL: held_out, **baselines}) for cohort, held_out in cases],
        ignore_index=True,
    )
    panel_predictions = predictions[predictions["model"] == PANEL]
    zones = {cohort.name: held_out.indeterminate_zone for cohort, held_out in cases}
    tables = {
        "by_cohort": performance.summarize_by_cohort(predictions),
        "against_baselines": performance.compare_with_baselines(predictions, PANEL),
        "by_population": performance.summarize_by_population(panel_predictions),
        "held_out_targets": pd.DataFrame(
            [(cohort.name, ", ".join(held_out.inputs.names)) for cohort, held_out in cases],
            columns=["cohort", "targets"],
        ),
        "indeterminate": _summarize_indeterminate(panel_predictions, zones),
    }
    summary = f"A panel of {', '.join(model.inputs.names)}, {describe_training(tables, PANEL)}"
    card = build_card(cohorts, tables, summary, _LIMITS)
    return BuiltinResult(replace(model, card=card), tables | {"predictions": predictions}, cases)


def fit_panel(cohorts: Sequence[Cohort]) -> Model:
    """Select and fit `TARGET_COUNT` targets by the search of `panel`, with each cohort as one study."""
    merged = merge_samples(cohorts, [cohort.name for cohort in cohorts], _stack_tables(cohorts))
    assert merged.labels is not None
    studies = np.repeat(np.arange(len(cohorts)), [len(cohort.table.sample_ids) for cohort in cohorts])
    target_set = build_target_set(merged.table)
    samples = PanelSamples.from_targets(target_set, merged.labels, get_group_ids(merged), studies)
    allowed = np.arange(len(target_set.targets))
    constraints = PanelConstraints(allowed[:0], allowed, TARGET_COUNT)
    path = search_panels(samples, np.arange(studies.size), constraints, create_generator(0, "ready panel"))
    prevalence = np.mean(np.bincount(studies, samples.y) / np.bincount(studies))
    model = export_panel(samples, path, path.order.size, PANEL, slope=1, offset=logit(prevalence))
    return replace(model, decontaminate=True)


def _prepare_cohort(cohort: Cohort) -> Cohort:
    """Return the samples that have a Nugent category, decontaminated as by `predict`."""
    assert cohort.labels is not None
    batches = decontaminate_cohort(cohort, build_guild_inputs()).iter_batches()
    values = sparse.csr_array(sparse.vstack([batch.abundances for batch in batches]))
    table = replace(cohort.table, values=values, unit="proportion")
    return replace(cohort, table=table, study=None).take(np.flatnonzero(cohort.labels.category != MISSING))


def _stack_tables(cohorts: Sequence[Cohort]) -> AbundanceTable:
    """Concatenate the samples and the features. Unlike `merge`, this keeps a taxon that one cohort lacks."""
    tables = [cohort.table for cohort in cohorts]
    return AbundanceTable(
        sparse.csr_array(sparse.block_diag([table.values for table in tables])),
        tuple(f"{cohort.name}:{sample_id}" for cohort in cohorts for sample_id in cohort.table.sample_ids),
        tuple(feature for table in tables for feature in table.features),
        "proportion",
        tuple(lineage for table in tables for lineage in table.lineages or [""] * len(table.features)),
    )


def _summarize_indeterminate(
    predictions: pd.DataFrame, zones: Mapping[str, tuple[float, float] | None]
) -> pd.DataFrame:
    """Tabulate the fraction of calls inside and outside the indeterminate zone, and their accuracy."""
    called = predictions.dropna(subset="probability")
    low, high = np.array([zones[name] for name in called["cohort"]]).T
    zone = np.where(called["probability"].between(low, high), "indeterminate", "determinate")
    correctness = pd.Series(performance.compute_call_accuracy(called)).groupby(zone)
    table = pd.DataFrame(
        {"fraction_of_calls": correctness.size() / len(called), "correct": correctness.mean()}
    )
    return table.reset_index(names="result")
