"""The report section that summarizes the input data."""

import numpy as np
import pandas as pd

from bvkit.analyses.inspect.compute import compute_inspection
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.feature_taxa import remove_host_features
from bvkit.cohort.grouping import get_group_ids
from bvkit.cohort.labels import MISSING
from bvkit.cohort.time_points import TimePoints
from bvkit.core.errors import format_as_flags
from bvkit.core.settings.base import FitSettings
from bvkit.core.version import __version__
from bvkit.report.blocks import Block, Paragraph, Section, Table
from bvkit.report.formatting import format_count, format_list

_TRANSFORM_PHRASES = {"shares": "", "log": ", log-transformed", "clr": ", as centred log-ratios"}


def build_sections(
    cohort: Cohort, settings: FitSettings | None = None, times: TimePoints | None = None
) -> list[Section]:
    """Build the input section. Pass `settings` if models were fitted, to describe their preprocessing."""
    inspection, sample_counts = compute_inspection(cohort, times), _count_samples(cohort)
    taxon_names, totals = inspection.tables["taxon_names"], sample_counts.iloc[0]
    excluded = pd.DataFrame(
        [
            (sample_id, reason)
            for reason, sample_ids in cohort.origin.excluded_samples.items()
            for sample_id in sample_ids
        ],
        columns=["sample_id", "reason"],
    )
    facts = pd.DataFrame(inspection.facts, columns=["item", "value"]).map(format_as_flags)
    tables = {"sample_counts": sample_counts, "taxon_names": taxon_names}
    outcome = cohort.outcome
    headers = {"women": "subjects", "with_bv": f"with {outcome}", "without_bv": f"without {outcome}"}
    blocks: list[Block] = [
        Table("Summary of the input.", facts),
        Paragraph(" ".join(cohort.notes)),
        Table(f"Sample counts by {outcome} status.", sample_counts.rename(columns=headers)),
        Table(
            "Feature names in the input, and the taxon names used in this report.",
            taxon_names[["feature", "name", "rank", "recognised"]],
            collapsed=True,
        ),
    ]
    if len(excluded):
        blocks.append(Table("Excluded samples.", excluded, collapsed=True))
        tables["left_out"] = excluded
    return [
        Section(
            key="input",
            title="How the input was read",
            explanation="Check this section: every result depends on it.",
            findings=[_summarize_cohort(cohort, totals)],
            blocks=blocks,
            tables=tables,
            methods=_describe_methods(cohort, totals, settings),
        )
    ]


def _count_samples(cohort: Cohort) -> pd.DataFrame:
    """Count samples, subjects and labels: first overall, then per population, study and group."""
    sample_count = len(cohort.table.sample_ids)
    y = np.full(sample_count, MISSING) if cohort.labels is None else cohort.labels.y
    subject_ids = np.arange(sample_count) if cohort.subject is None else cohort.subject
    masks = {"All": np.ones(sample_count, dtype=bool)}
    for grouping, values in (
        ("Population", cohort.population),
        ("Study", cohort.study),
        ("Group", cohort.group),
    ):
        if values is not None and len(names := sorted(set(values))) > 1:
            masks |= {f"{grouping}: {name or 'not known'}": values == name for name in names}
    rows = [
        (
            name,
            mask.sum(),
            len(set(subject_ids[mask])),
            *((y[mask] == label).sum() for label in (1, 0, MISSING)),
        )
        for name, mask in masks.items()
    ]
    return pd.DataFrame(rows, columns=["group", "samples", "women", "with_bv", "without_bv", "unlabelled"])


def _format_size(cohort: Cohort, totals: pd.Series) -> str:
    subjects = "" if cohort.subject is None else f" from {format_count(totals['women'], 'subject')}"
    features = format_count(len(cohort.table.features), "feature")
    return f"{format_count(totals.samples, 'sample')}{subjects} and {features}"


def _format_exclusions(cohort: Cohort) -> str:
    excluded_count = sum(map(len, cohort.origin.excluded_samples.values()))
    return f", after excluding {format_count(excluded_count, 'sample')}" if excluded_count else ""


def _summarize_cohort(cohort: Cohort, totals: pd.Series) -> str:
    summary = f"{cohort.name} has {_format_size(cohort, totals)}{_format_exclusions(cohort)}."
    if cohort.labels is None:
        return summary
    return (
        f"{summary} Of {totals.with_bv + totals.without_bv:,} labelled samples, {totals.with_bv:,} are "
        f"positive for {cohort.outcome} ({cohort.labels.definition})."
    )


def _describe_methods(cohort: Cohort, totals: pd.Series, settings: FitSettings | None) -> str:
    simulated = "simulated data with " if cohort.simulated else ""
    size = _format_size(cohort, totals)
    sentences = [f"We analysed {simulated}{size} with bvkit {__version__}{_format_exclusions(cohort)}."]
    if cohort.labels is not None:
        unlabelled = f"; {totals.unlabelled:,} had no label" if totals.unlabelled else ""
        sentences.append(
            f"The outcome, {cohort.outcome} ({cohort.labels.definition}), was positive in "
            f"{totals.with_bv:,} samples and negative in {totals.without_bv:,}{unlabelled}."
        )
    if settings is not None:
        aggregation = f", aggregated by {settings.rank}" if settings.rank else ""
        transform = _TRANSFORM_PHRASES[settings.transform]
        covariates = f", together with {format_list(cohort.covariates)}" if cohort.covariates else ""
        sentences.append(
            f"Predictors were the relative abundances of taxa{aggregation}{transform}{covariates}."
        )
        if remove_host_features(cohort.table) is not cohort.table:
            sentences.append("Host reads were removed before normalisation.")
        if percent := 100 * settings.min_prevalence:
            sentences.append(
                f"Taxa with a prevalence below {percent:g}% in a split's training set were removed."
            )
        if get_group_ids(cohort).max() + 1 < totals.samples:
            sentences.append(
                "Splits were grouped by subject, so no subject was in both training and test sets."
            )
        sentences.append(f"All random numbers were derived from seed {settings.seed}.")
    return " ".join(sentences)
