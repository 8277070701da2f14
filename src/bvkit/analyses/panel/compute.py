"""Find the smallest panel of taxa whose accuracy is within a margin of a model on all taxa."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bvkit.analyses.panel import stability
from bvkit.analyses.panel.constraints import resolve_targets
from bvkit.analyses.panel.curves import BASES, RATIOS
from bvkit.analyses.panel.export import ASSAY_LIMITATION, SINGLE_STUDY_LIMITATION, export_panel
from bvkit.analyses.panel.held_out import PanelEvaluation
from bvkit.analyses.panel.nested import PanelJob, evaluate_split, split_by_study, split_by_subject
from bvkit.analyses.panel.order_table import build_order_table
from bvkit.analyses.panel.samples import PanelSamples
from bvkit.analyses.panel.search import PanelPath
from bvkit.analyses.panel.settings import PanelSettings
from bvkit.analyses.train.card import build_model_card
from bvkit.core.seeds import create_generator, derive_seed
from bvkit.evaluation.intervals import from_columns
from bvkit.evaluation.platt import PlattScaling
from bvkit.execution.tasks import Runner
from bvkit.model.calibration import compute_logit
from bvkit.model.model import Model
from bvkit.training.associations import is_varying
from bvkit.training.dataset import Dataset

_MIN_CALIBRATION_SLOPE = 1e-3


@dataclass(frozen=True, eq=False)
class PanelResult:
    """The selected panel of taxa, its nested cross-validation estimates and its model.

    This is `Result.analysis` of `bvkit.panel`.

    Attributes
    ----------
    dataset : Dataset
        The labelled samples that were analysed.
    settings : PanelSettings
        The settings of the analysis.
    skip_reason : str or None
        The reason why no panel was selected, in which case `model` is None and `tables` is empty.
    tables : dict of str to pandas.DataFrame
        `panel`, `panel_curve`, `panel_performance`, `panel_frequency` and `panel_stand_ins`; with several
        studies, also `panel_by_study`.
    model : Model or None
        A sum of monotone curves on the ratios among the panel's targets.
    sizes : dict of str to int
        For the bases "shares" (relative abundances) and "ratios", the smallest panel size within
        `settings.panel_margin`, or the most accurate size if there is none.
    split_count : int
        The number of outer cross-validation splits.
    warnings : list of str
        The warnings stored in the model card.
    held_out_studies : tuple of str
        The studies that were left out in turn; empty if the splits were folds of subjects.
    unavailable_targets : tuple of str
        The targets of a table in `settings.panel_targets` that the cohort does not have.
    is_by_feature : bool
        Whether each feature was a target, because the table is from an assay or mostly lacks genus names.
    """

    dataset: Dataset
    settings: PanelSettings
    skip_reason: str | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    model: Model | None = None
    sizes: dict[str, int] = field(default_factory=dict)
    split_count: int = 0
    warnings: list[str] = field(default_factory=list)
    held_out_studies: tuple[str, ...] = ()
    unavailable_targets: tuple[str, ...] = ()
    is_by_feature: bool = False


def compute_panel(dataset: Dataset, settings: PanelSettings, runner: Runner) -> PanelResult:
    """Order the targets by forward selection, and select the panel size by cross-validation."""
    job = build_job(dataset, settings)
    if skip_reason := dataset.check_sample_size():
        return PanelResult(dataset, settings, skip_reason)
    if not is_varying(job.dataset.X).any():
        return PanelResult(dataset, settings, "no taxon varies between samples")
    path = job.search_panels(np.arange(dataset.y.size), "all")
    if path.order.size < 2:
        return PanelResult(dataset, settings, "fewer than two named taxa are detected and allowed in a panel")

    # A table in `panel_targets` can change while the settings do not, which must invalidate the checkpoints.
    digest = derive_seed(0, *job.constraints.allowed.tolist())
    job = replace(job, constraints=replace(job.constraints, max_size=path.order.size))
    keys = [(index, digest) for index in range(len(job.splits))]
    records = runner.map("Evaluating panels", evaluate_split, job, keys)
    evaluation = PanelEvaluation(job, records)
    performance = evaluation.build_nested_performance_table()
    curve, sizes = _select_sizes(
        job, evaluation.build_size_curve_table(), performance.iloc[0]["balanced_accuracy"]
    )
    panel, warnings = path.order[: sizes[BASES[RATIOS]]], _list_chance_warnings(performance)
    model = _calibrate_panel(job, path, panel.size, evaluation)
    model = replace(model, card=_build_card(job, panel.size, performance, warnings))

    substitute_records = runner.map(
        "Evaluating substitute taxa",
        stability.evaluate_substitutes,
        (job, panel, path.candidates),
        [(index, digest) for index in range(panel.size)],
    )
    tables = {
        "panel": build_order_table(job, path, model),
        "panel_curve": curve,
        "panel_performance": performance,
        "panel_frequency": stability.build_frequency_table(job.samples, [r["order"] for r in records], panel),
        "panel_stand_ins": stability.build_substitute_table(job.samples, panel, substitute_records),
    }
    if job.held_out_studies:
        tables["panel_by_study"] = evaluation.build_study_table()
    return PanelResult(
        dataset,
        settings,
        tables=tables,
        model=model,
        sizes=sizes,
        split_count=len(job.splits),
        warnings=warnings,
        held_out_studies=job.held_out_studies,
        unavailable_targets=job.constraints.unavailable_names,
        is_by_feature=job.samples.target_set.is_by_feature,
    )


def build_job(dataset: Dataset, settings: PanelSettings) -> PanelJob:
    """Resolve the targets, and split by study if there are several, else into repeated folds of subjects."""
    dataset, rows = _drop_covariates(dataset), np.arange(dataset.y.size)
    target_set, constraints = resolve_targets(dataset, settings)
    assert dataset.cohort.labels is not None
    labels = replace(dataset.cohort.labels, y=dataset.y)
    samples = PanelSamples.from_targets(target_set, labels, dataset.subject_ids, dataset.study)
    study_splits = split_by_study(dataset, rows)
    rng = create_generator(settings.seed, "panel folds")
    splits = list(study_splits.values()) or [
        split
        for _ in range(settings.panel_repeat_count)
        for split in split_by_subject(dataset, rows, settings.select_by_effort(5, 5, 10), rng)
    ]
    return PanelJob(dataset, samples, settings, constraints, splits, tuple(study_splits))


def _select_sizes(
    job: PanelJob, curve: pd.DataFrame, full_accuracy: float
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return `curve` with its reference accuracy and `within_margin`, and each basis's selected size."""
    accuracy = curve.pivot(index="basis", columns="size", values="balanced_accuracy")
    accuracy = accuracy.reindex(columns=range(job.constraints.max_size + 1))
    sizes = {
        name: job.select_size(basis, accuracy.loc[name].to_numpy(), full_accuracy)
        for basis, name in enumerate(BASES)
    }
    reference = curve.groupby("basis")["balanced_accuracy"].transform(
        job.get_reference_accuracy, full_accuracy
    )
    within_margin = curve["balanced_accuracy"] >= reference - job.settings.panel_margin
    return curve.assign(within_margin=within_margin, reference_accuracy=reference), sizes


def _calibrate_panel(job: PanelJob, path: PanelPath, size: int, evaluation: PanelEvaluation) -> Model:
    """Export the panel, with its calibration and threshold fitted on held-out scores."""
    scores = evaluation.get_predictions(RATIOS, size).scores
    platt = PlattScaling.fit(compute_logit(scores), evaluation.y)
    threshold = np.minimum(job.select_threshold(evaluation.y, scores), 1)
    return export_panel(
        job.samples,
        path,
        size,
        f"panel of {size} taxa from {job.dataset.cohort.name}",
        slope=max(platt.slope, _MIN_CALIBRATION_SLOPE),
        offset=platt.intercept,
        threshold_log_odds=float(compute_logit(threshold)),
    )


def _build_card(job: PanelJob, size: int, performance: pd.DataFrame, warnings: list[str]) -> dict[str, Any]:
    ratio_rows = performance[performance["basis"].isna() | (performance["basis"] == BASES[RATIOS])]
    metrics = [row.dropna().to_dict() for _, row in ratio_rows.iterrows()]
    card = build_model_card(
        job.dataset,
        f"A sum of monotone curves on the ratios among {size} targets",
        seed=job.settings.seed,
        held_out=metrics,
        held_out_studies=list(job.held_out_studies),
        warnings=warnings,
        limits=[ASSAY_LIMITATION] + [SINGLE_STUDY_LIMITATION] * (not job.held_out_studies),
    )
    scheme = "On a study left out, its mean" if job.held_out_studies else "In nested cross-validation its"
    card["summary"] += f" {scheme} balanced accuracy is {metrics[0]['balanced_accuracy']:.2f}."
    return card


def _list_chance_warnings(performance: pd.DataFrame) -> list[str]:
    """Warn unless the whole cohort's nested estimate for the saved panel's basis is above chance."""
    row = performance[performance["basis"] == BASES[RATIOS]].iloc[0]
    value, low, high = from_columns(row, "balanced_accuracy")
    warning = (
        f"The panel's nested balanced accuracy, {value:.2f} ({low:.2f} to {high:.2f}), is not significantly "
        "better than chance, so this panel is uninformative."
    )
    return [] if low > 0.5 else [warning]


def _drop_covariates(dataset: Dataset) -> Dataset:
    """Return `dataset` without its covariates, which are its last columns."""
    taxon_count = int(dataset.is_taxon.sum())
    return replace(
        dataset,
        X=dataset.X[:, :taxon_count],
        is_taxon=dataset.is_taxon[:taxon_count],
        features=dataset.features[:taxon_count],
        display_names=dataset.display_names[:taxon_count],
    )
