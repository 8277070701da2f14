"""The report sections of `describe`: quality control, composition and prevalence."""

from functools import partial

import numpy as np
import pandas as pd

from bvkit.analyses.describe import composition, composition_figures, figures, time_section
from bvkit.analyses.describe.colors import STATE_TITLES, format_state
from bvkit.analyses.describe.formatting import (
    create_plot,
    format_estimates,
    format_p_value,
    format_percent_estimate,
    select_tables,
)
from bvkit.analyses.describe.result import DescribeResult
from bvkit.analyses.describe.study_design import TOTAL
from bvkit.cohort.grouping import get_group_ids
from bvkit.evaluation.prevalence import LABELS, METHOD_DESCRIPTIONS
from bvkit.report.blocks import Block, Paragraph, Plot, Section, Table
from bvkit.report.formatting import format_count, format_list, format_percent

_MAX_NO_CALL_FRACTION = 0.1
_MAX_LISTED_GROUP_COUNT = 4


def build_sections(result: DescribeResult) -> list[Section]:
    """Build the sections that apply to the result, with quality control first."""
    sections = [] if result.model is None else [_build_quality_section(result)]
    if result.profiled_rows.size:
        sections.append(_build_composition_section(result))
    if result.model is not None:
        sections += [_build_prevalence_section(result), *time_section.build_sections(result)]
    return sections


def _build_quality_section(result: DescribeResult) -> Section:
    assert result.model is not None
    calls, no_calls = result.calls, result.tables["no_calls"]
    reasons = no_calls[no_calls["group"] == TOTAL]
    counts = calls["call"].value_counts().reindex(["positive", "negative", "no_call"], fill_value=0)
    breakdown = ", ".join(f"{row.sample_count:,} {row.reason}" for row in reasons.itertuples())
    finding = (
        f"Calls of {result.outcome} in {format_count(len(calls), 'sample')}: {counts['positive']:,} "
        "positive, "
        f"{counts['negative']:,} negative and {counts['no_call']:,} with no call"
        f"{f' ({breakdown})' if breakdown else ''}."
    )
    warnings = list(result.warnings)
    for group, fraction in no_calls.groupby("group", sort=False)["fraction"].sum().items():
        if fraction > _MAX_NO_CALL_FRACTION and group in (TOTAL, *result.design.compared_groups):
            warnings.append(
                f"{fraction:.0%} of the samples{'' if group == TOTAL else f' of group {group!r}'} have no "
                "call. "
                "If no-calls depend on the outcome, the estimates are biased."
            )
    depth = calls["reads"].dropna()
    details = ["The sequencing depth is not known." * (not result.is_assay)]
    if len(depth):
        low, median, high = depth.quantile([0.25, 0.5, 0.75])
        details = [
            f"The median depth is {median:,.0f} reads (interquartile range {low:,.0f} to {high:,.0f})."
        ]
    if not result.is_assay and not (calls["background_fraction"] > 0).any():
        details.append("No run background was detected.")
    blocks: list[Block] = [
        Plot(
            "describe_sample_flow",
            "Flow of samples from the input to the analysis.",
            partial(figures.draw_sample_flow, result.tables["sample_flow"]),
        ),
        Paragraph(" ".join(details)),
        create_plot(
            "quality",
            figures.draw_quality,
            result,
            "Distributions over the samples, by call. The dashed line is the threshold, "
            f"{result.model.threshold:.2f}.",
        ),
    ]
    if len(no_calls):
        blocks.append(Table("No-calls by reason.", no_calls))
    return Section(
        key="quality",
        title="Quality control",
        explanation=(
            "A sample that is empty, too shallow, not vaginal or not interpretable gets no call, and is "
            "never "
            "counted as negative. Check that the no-calls are few and are spread evenly over the groups."
        ),
        findings=[finding],
        warnings=warnings,
        blocks=blocks,
        tables=select_tables(result, "sample_flow", "no_calls", "calls"),
        methods=(
            f"Samples were called positive for {result.outcome} where the probability from the model "
            f"{result.model.name!r} was at least {result.model.threshold:.3g}; "
            f"{format_count(counts['no_call'], 'sample')} got no call."
        ),
    )


def _build_composition_section(result: DescribeResult) -> Section:
    sample_count, taxa = result.profiled_rows.size, result.tables["taxon_abundance"]
    order = "community state type (CST), then by " * ("cst" in result.states)
    averaging = " A column is the mean of adjacent samples." * (
        sample_count > composition_figures.MAX_COLUMN_COUNT
    )
    blocks: list[Block] = [
        create_plot(
            "stacked_bars",
            composition_figures.draw_stacked_bars,
            result,
            f"Composition of each sample, ordered by {order}most abundant taxon.{averaging}",
        ),
        create_plot(
            "heat_map",
            composition_figures.draw_heat_map,
            result,
            "The most abundant taxa on a logarithmic scale, with the samples in the same order.",
        ),
        Table(
            "Mean relative abundance of each taxon, and the fractions of samples that have any of it and "
            "over 50%.",
            taxa,
            collapsed=True,
        ),
    ]
    methods = []
    if unmeasured_count := int(result.cohort.table.has_unmeasured_target.sum()):
        methods.append(
            f"The composition omits {format_count(unmeasured_count, 'sample')} with an unmeasured target."
        )
        blocks.insert(0, Paragraph(methods[0]))
    if "cst" in result.states:
        methods.append("Community state types were assigned with VALENCIA (France et al. 2020).")
    if not result.is_assay:
        caption = "Shannon diversity: median, quartiles and whiskers of 1.5 interquartile ranges."
        caption += f" At most {figures.MAX_STRIP_POINT_COUNT} samples per box are shown as points." * (
            sample_count > figures.MAX_STRIP_POINT_COUNT
        )
        blocks += [
            create_plot("diversity", figures.draw_diversity, result, caption),
            Table("Shannon index by group and state.", result.tables["diversity"], collapsed=True),
        ]
        methods.append(
            "The Shannon index was computed on the table's features, with natural logarithms and no "
            "rarefaction."
        )
    if not result.is_assay and np.isfinite(result.explained_variance).all():
        caption = (
            "Principal coordinates analysis (PCoA) of Bray-Curtis dissimilarity between the taxon profiles."
        )
        if sample_count > composition.MAX_EXACT_SAMPLE_COUNT:
            caption += f" The axes are those of {composition.LANDMARK_COUNT} random samples."
        methods.append(
            caption.replace("Principal", "Samples were ordinated by principal").replace(" are ", " were ")
        )
        caption += f" A random {figures.MAX_POINT_COUNT:,} samples are shown." * (
            sample_count > figures.MAX_POINT_COUNT
        )
        blocks.append(create_plot("ordination", figures.draw_ordination, result, caption))
    top = format_list(
        f"{row.taxon} ({format_percent(row.mean_abundance)})" for row in taxa.head(3).itertuples()
    )
    return Section(
        key="composition",
        title="Composition",
        explanation=(
            "The table is an assay's copies per target, so each fraction is of the sum of the targets, not "
            "of all bacteria."
            if result.is_assay
            else "Relative abundances are as in the input, with lactobacilli summed by species and other "
            "taxa by "
            "genus. Empty and shallow samples are omitted. A taxon has the same colour in every figure."
        ),
        findings=[f"The most abundant {'targets' if result.is_assay else 'taxa'} on average are {top}."],
        blocks=blocks,
        tables=select_tables(result, "taxon_abundance", "diversity", *["calls"] * (result.model is None)),
        methods=" ".join(methods),
    )


def _build_prevalence_section(result: DescribeResult) -> Section:
    design, prevalence, states = result.design, result.tables["prevalence"], result.tables["states"]
    total = prevalence.iloc[0]
    method = METHOD_DESCRIPTIONS.get(total["method"], "")
    notes = []
    if total["method"] != LABELS:
        notes.append(
            "The fraction of positive calls depends on the threshold, so report the estimated prevalence."
        )
    if result.cohort.labels is not None and result.labels is None:
        notes.append(f"The labels are not those of {result.outcome}, so they do not enter any estimate.")
    if get_group_ids(result.cohort).max() < design.cluster_ids.max():
        notes.append("Some subjects share a near-duplicate sample. Here they count as separate subjects.")
    if "prevalence_by_time" in result.tables:
        notes.append("These estimates pool all times; the next section separates them.")
    if unknown_count := int((design.groups == "").sum()) * (len(design.group_rows) > 1):
        notes.append(f"{format_count(unknown_count, 'sample')} without a group count only in {TOTAL}.")
    if len(design.group_rows) - 1 > len(design.compared_groups) > 0:
        notes.append(f"Figures and tests use the {len(design.compared_groups)} largest groups.")
    blocks: list[Block] = [Paragraph(" ".join(notes))] if notes else []
    if "call" in result.states:
        blocks.append(
            create_plot(
                "prevalence",
                figures.draw_prevalence,
                result,
                f"Prevalence of {result.outcome}, with 95% confidence intervals.",
            )
        )
    blocks.append(Table("Prevalence by group.", format_estimates(prevalence, "prevalence")))
    if design.compared_groups:
        differences = format_estimates(result.tables["prevalence_differences"], "difference")
        blocks.append(Table("Differences in prevalence: group minus reference.", differences))
    if result.states.keys() - {"call"}:
        blocks.append(
            create_plot(
                "states", figures.draw_states, result, "Frequencies among the samples that have a state."
            )
        )
    blocks.append(Table("Frequency of each state.", _format_state_table(states, "fraction"), collapsed=True))
    if design.compared_groups:
        differences = _format_state_table(result.tables["state_differences"], "difference")
        blocks.append(Table("Differences in the frequency of each state.", differences, collapsed=True))
    return Section(
        key="prevalence",
        title="Prevalence and state types",
        explanation=f"{method} Ranges are 95% confidence intervals; p-values have Holm's adjustment.",
        findings=_list_prevalence_findings(result),
        blocks=blocks,
        tables=select_tables(result, "prevalence", "prevalence_differences", "states", "state_differences"),
        methods=f"{method} Frequencies of calls and states have Wilson intervals, clustered by subject.",
    )


def _format_state_table(table: pd.DataFrame, estimate: str) -> pd.DataFrame:
    return format_estimates(table, estimate).assign(
        state_type=table["state_type"].map(STATE_TITLES), state=table["state"].map(format_state)
    )


def _list_prevalence_findings(result: DescribeResult) -> list[str]:
    prevalence, groups = result.tables["prevalence"].set_index("group"), result.design.compared_groups
    total = prevalence.loc[TOTAL]
    source = "the labels" if total["method"] == LABELS else "the model"
    if 0 < total["slide_count"] < total["sample_count"]:
        source += f" and {format_count(total['slide_count'], 'label')}"
    findings = [
        f"The prevalence of {result.outcome} among all samples is "
        f"{format_percent_estimate(total, 'prevalence')}, "
        f"estimated from {source}."
    ]
    if groups and (differences := result.tables["prevalence_differences"].dropna(subset="difference")).size:
        largest = differences.loc[differences["difference"].abs().idxmax()]
        listed = (
            groups if len(groups) <= _MAX_LISTED_GROUP_COUNT else [largest["reference"], largest["group"]]
        )
        estimates = format_list(
            f"{format_percent_estimate(prevalence.loc[name], 'prevalence')} in {name}" for name in listed
        )
        findings.append(
            f"By {result.design.group_column}, it is {estimates}. The "
            f"{'largest ' * (len(groups) > 2)}difference, "
            f"{largest['group']} minus {largest['reference']}, is "
            f"{format_percent_estimate(largest, 'difference')}, "
            f"{format_p_value(largest['p_adjusted'])}."
        )
    states = result.tables["states"]
    if "cst" in result.states:
        csts = states[(states["group"] == TOTAL) & (states["state_type"] == "cst")].nlargest(3, "count")
        frequent = format_list(f"{row.state} ({row.fraction:.0%})" for row in csts.itertuples())
        findings.append(f"The most frequent community state types are {frequent}.")
    return findings
