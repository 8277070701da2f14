"""The report section on the minimal panel of taxa."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from bvkit.analyses.panel import figures, findings
from bvkit.analyses.panel.compute import PanelResult
from bvkit.analyses.panel.export import ASSAY_LIMITATION
from bvkit.analyses.specify.document import FILE_NAME, build_specification, format_specification
from bvkit.analyses.specify.settings import SpecifySettings
from bvkit.evaluation.intervals import from_columns
from bvkit.model.model import Model
from bvkit.report.blocks import Block, Paragraph, Plot, Section, Table
from bvkit.report.formatting import format_interval, format_percent

_TITLE = "Minimal panel of taxa"
_EXPLANATION = (
    "Forward selection adds the assay target that best improves the recognition of {outcome}, one at a time. "
    'Each panel is evaluated on relative abundances ("shares"), as measured by sequencing, and on ratios '
    "among its targets, as in a qPCR assay. Each split selects targets without its test subjects, so the "
    "estimates describe the selection procedure."
)
_PANEL_NOTE = (
    "The panel is not a ranking of importance: it omits taxa that are redundant, and includes others as "
    "denominators. Each target's direction is fixed to that of its own association with the label."
)
_METRIC_HEADERS = {
    "balanced_accuracy": "balanced accuracy",
    "gap": "difference from all taxa",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
}


def build_sections(result: PanelResult) -> list[Section]:
    if result.model is None:
        return [Section("panel", _TITLE, f"No panel was selected for this cohort: {result.skip_reason}.")]
    section = Section(
        key="panel",
        title=_TITLE,
        explanation=_EXPLANATION.format(outcome=result.dataset.cohort.outcome),
        findings=["No panel can be recommended."]
        if result.warnings
        else list(findings.iter_findings(result)),
        warnings=result.warnings or list(findings.iter_warnings(result)),
        blocks=list(_iter_blocks(result)),
        tables=result.tables,
        methods=findings.format_methods(result),
    )
    return [section, _build_specification_section(result.model)]


def _build_specification_section(model: Model) -> Section:
    blocks = build_specification(model, SpecifySettings())
    return Section(
        key="panel_specification",
        title="Assay specification",
        explanation=f"How a laboratory applies the saved panel without bvkit. It is also in {FILE_NAME}.",
        blocks=list(blocks),
        documents={FILE_NAME: format_specification(model, blocks)},
        placement="detail",
    )


def _iter_blocks(result: PanelResult) -> Iterator[Block]:
    if result.held_out_studies:
        yield _build_metric_block(
            "Each study, scored on ratios by a panel that was selected and fitted without it. Confidence "
            "intervals resample subjects, so they do not cover the differences between studies.",
            result.tables["panel_by_study"],
            ["study", "targets"],
        )
    yield Plot(
        "panel_curve",
        "Balanced accuracy against panel size, with 95% confidence intervals. Circles mark the selected "
        "sizes: the first at or above the dotted margin, or else the best. "
        "A sample in which no target is detected has no ratios, and counts as half an error.",
        partial(figures.draw_size_curve, result),
    )
    yield _build_order_block(result)
    yield Paragraph(" ".join([_PANEL_NOTE, *findings.iter_direction_notes(result)]))
    yield Plot(
        "panel_frequency",
        "The fraction of splits that selected each taxon. Members of the saved panel are in bold.",
        partial(figures.draw_selection_frequency, result),
    )
    if len(substitutes := result.tables["panel_stand_ins"]):
        headers = {"name": "member", "stand_in_name": "substitute", "change": "change if substituted"}
        yield Table(
            "Substitute taxa: the change in balanced accuracy on ratios when one member is substituted or "
            "dropped, and the Spearman correlation of the two taxa. They are the best of many candidates, so "
            "the estimates are optimistic.",
            substitutes[[*headers, "change_if_dropped", "correlation"]].rename(columns=headers).round(3),
        )
    performance = result.tables["panel_performance"]
    caption = (
        "Nested cross-validation estimates by population, for panels selected on all populations. "
        '"All taxa" is a forest on the same splits, which differ from those of other sections.'
    )
    block = _build_metric_block(caption, performance.dropna(subset="basis"), ["population", "basis"])
    yield replace(block, collapsed=True)
    for row in performance[performance["basis"].isna()].itertuples():
        yield Paragraph(f"{row.population}: {row.note}.")
    covariate_note = "" if result.dataset.is_taxon.all() else " No model in this section uses the covariates."
    yield Paragraph(ASSAY_LIMITATION + covariate_note, heading="Before building an assay")


def _build_order_block(result: PanelResult) -> Table:
    frequencies, outcome = result.tables["panel_frequency"][["name", "chosen"]], result.dataset.cohort.outcome
    order = result.tables["panel"].merge(frequencies, how="left").fillna({"chosen": 0})
    membership = order["in_panel"].map({True: "yes", False: ""}).mask(order["forced"], "forced")
    percent_headers = {
        "chosen": "selection frequency",
        "detected_with_bv": f"detected with {outcome}",
        "detected_without_bv": f"detected without {outcome}",
    }
    return Table(
        "The targets in the order selected on all samples. The panel is saved as panel.bvm, which predict "
        f"can apply to copies per target. The coefficient is the change in the log odds of {outcome} as the "
        "target's ratio goes from 0 to 1.",
        order[["step", "name", "coefficient"]].assign(
            **{"in the panel": membership, f"with {outcome}": order["direction"]},
            **{header: order[column].map(format_percent) for column, header in percent_headers.items()},
        ),
    )


def _build_metric_block(caption: str, performance: pd.DataFrame, columns: list[str]) -> Table:
    rows = performance.to_dict("records")
    intervals = {
        header: ["" if pd.isna(row[metric]) else format_interval(*from_columns(row, metric)) for row in rows]
        for metric, header in _METRIC_HEADERS.items()
    }
    return Table(
        caption, performance[columns].assign(**intervals, no_call=performance["no_call"].map(format_percent))
    )
