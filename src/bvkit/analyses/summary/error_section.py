"""The section on one model's errors, calibration and net benefit."""

from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bvkit.analyses.summary.cards import LACTOBACILLUS_RULE, classify_calibration
from bvkit.evaluation.calibration_line import MIN_PROBABILITY
from bvkit.report.blocks import Block, Paragraph, Plot, Section, Table
from bvkit.report.estimate_formatting import format_estimate
from bvkit.report.style import GREY, PALETTE, create_figure

ERROR_TABLES = ("confusion", "errors_by_nugent_band", "calibration_line", "net_benefit")
_EXAMPLE_THRESHOLD = 0.25
_CURVE_STYLES = {
    "model": ("Model", PALETTE[0], "-"),
    "rule": (LACTOBACILLUS_RULE, PALETTE[1], "-"),
    "all_positive": ("All called positive", GREY, "--"),
}


def build_error_section(
    tables: Mapping[str, pd.DataFrame], model_name: str, outcome: str, scope: str
) -> Section:
    """Build the section from those of `ERROR_TABLES` that are in `tables`.

    `model_name` selects the rows of `errors_by_nugent_band`; `scope` says which predictions were counted.
    """
    tables = {name: tables[name] for name in ERROR_TABLES if name in tables}
    blocks: list[Block] = [_build_confusion_view(tables["confusion"], outcome)]
    if len(tables.get("errors_by_nugent_band", ())):
        blocks.append(_build_band_view(tables["errors_by_nugent_band"].query("model == @model_name")))
    methods = ""
    if "calibration_line" in tables:
        blocks += [
            _describe_calibration(tables["calibration_line"].iloc[0]),
            *_iter_net_benefit_blocks(tables["net_benefit"]),
        ]
        methods = (
            "The calibration slope and intercept (Van Calster et al. 2019) came from logistic regressions "
            f"of the label on the logit of the probability, limited to {MIN_PROBABILITY:g} to "
            f"{1 - MIN_PROBABILITY:g}, with standard errors clustered by subject that treat the predictions "
            "as fixed. Net benefit (Vickers and Elkin 2006) was computed at the cohort's prevalence."
        )
    return Section("errors", "Errors and calibration", scope, blocks=blocks, tables=tables, methods=methods)


def draw_decision_curves(table: pd.DataFrame) -> Figure:
    """Draw each column of the table `net_benefit` against the threshold probability."""
    figure, (axes,) = create_figure(height=2.8, width=6)
    for column, (label, color, style) in _CURVE_STYLES.items():
        if column in table:
            axes.plot(table["threshold"], table[column], style, color=color, label=label)
    axes.axhline(0, color="k", linewidth=0.8, label="All called negative")
    top = 1.1 * max(table.drop(columns="threshold").max(axis=None), 0.01)
    axes.set(xlabel="Threshold probability", ylabel="Net benefit", ylim=(-0.15 * top, top))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _build_confusion_view(confusion: pd.DataFrame, outcome: str) -> Table:
    counts = confusion.set_index("call").set_axis([f"with {outcome}", f"without {outcome}"], axis="columns")
    counts = counts.drop(index=[] if counts.loc["no_call"].any() else "no_call")
    counts.loc["total"] = counts.sum()
    view = counts.assign(total=counts.sum(axis=1)).map(lambda count: f"{count:,.1f}".removesuffix(".0"))
    caption = "The 2 x 2 table: samples by call and label."
    if (confusion.iloc[:, 1:] % 1).any(axis=None):
        caption += " Counts are fractional because a sample's calls are averaged over its tests."
    return Table(caption, view.rename(index={"no_call": "no-call"}).reset_index())


def _build_band_view(rows: pd.DataFrame) -> Table:
    view = pd.DataFrame(
        {
            "Nugent score": rows["band"],
            "samples": rows["samples"],
            "called positive": rows["called_positive"].map("{:.0%}".format),
            "error rate": [
                f"{row.error:.0%} ({row.error_low:.0%} to {row.error_high:.0%})" for row in rows.itertuples()
            ],
        }
    )
    caption = "Errors by Nugent band."
    if rows["no_call"].any():
        view.insert(3, "no-call", rows["no_call"].map("{:.1%}".format))
        caption += " A no-call counts as half an error."
    if "nugent_absolute_error" in rows and rows["nugent_absolute_error"].notna().any():
        view["mean error of the score"] = rows["nugent_absolute_error"].map("{:.1f}".format)
    return Table(caption, view)


def _describe_calibration(line: pd.Series) -> Paragraph:
    verdict = classify_calibration(line)
    slope = (
        format_estimate(line, "slope")
        if pd.notna(line["slope"])
        else "undefined, because the classes' probabilities do not overlap"
    )
    return Paragraph(
        f"{'There is' if verdict.startswith('no ') else 'The probabilities are'} {verdict}. The mean "
        f"probability is {line['mean_probability']:.0%}, and {line['observed']:.0%} of the called samples "
        f"have a positive label. The calibration intercept is {format_estimate(line, 'intercept')}, where 0 "
        f"is ideal and a positive value means too low. The slope is {slope}; 1 is ideal, and less means too "
        "extreme.",
        heading="Calibration",
    )


def _iter_net_benefit_blocks(table: pd.DataFrame) -> Iterator[Block]:
    example = 100 * table.set_index("threshold").loc[_EXAMPLE_THRESHOLD]
    rule = f", {example['rule']:z.1f} for the simple rule" if "rule" in example else ""
    yield Paragraph(
        "Net benefit is the number of true positives after a penalty for false positives. For example, a "
        f"threshold probability of {_EXAMPLE_THRESHOLD:.0%} values one true positive as "
        f"{1 / _EXAMPLE_THRESHOLD - 1:g} false positives. There, the net benefit per 100 samples is "
        f"{example['model']:z.1f} for the model{rule} and {example['all_positive']:z.1f} for calling all "
        "samples positive.",
        heading="Net benefit",
    )
    yield Plot(
        "decision_curve",
        "Decision curves; higher is better. The model calls a sample positive from the threshold "
        "probability.",
        partial(draw_decision_curves, table),
    )
