"""Figures of accuracy against panel size, and of selection frequency."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bvkit.analyses.panel.compute import PanelResult
from bvkit.report.style import GREY, PALETTE, create_figure, truncate_label

_BASIS_LABELS = {"shares": "relative abundances", "ratios": "within-panel ratios"}
_MAX_BAR_COUNT = 15


def draw_size_curve(result: PanelResult) -> Figure:
    """Draw held-out balanced accuracy against panel size for each basis, circling the selected sizes."""
    figure, (axes,) = create_figure()
    curve, margin = result.tables["panel_curve"], result.settings.panel_margin
    full_accuracy = result.tables["panel_performance"]["balanced_accuracy"].iloc[0]
    axes.axhline(full_accuracy, color="black", linewidth=1, label="forest on all taxa")
    for (basis, label), color, marker, x_offset in zip(
        _BASIS_LABELS.items(), PALETTE, "os", (-0.06, 0.06), strict=False
    ):
        rows = curve[curve["basis"] == basis].set_index("size")
        x, y = rows.index + x_offset, rows["balanced_accuracy"]
        axes.vlines(x, rows["balanced_accuracy_low"], rows["balanced_accuracy_high"], color=color, alpha=0.5)
        axes.plot(x, y, marker=marker, color=color, markersize=4, label=label)
        margin_label = f"margin of {margin:g}" if basis == "ratios" else None
        limit = rows["reference_accuracy"].iloc[0] - margin
        axes.axhline(limit, color=color, linewidth=1, linestyle=":", label=margin_label)
        size = result.sizes[basis]
        axes.plot(size + x_offset, y[size], "o", color=color, markersize=12, fillstyle="none")
    axes.set(
        xlabel="Targets in the panel", ylabel="Held-out balanced accuracy", xticks=curve["size"].unique()
    )
    figure.legend(loc="outside upper center", ncols=4, columnspacing=1.2)
    return figure


def draw_selection_frequency(result: PanelResult) -> Figure:
    """Draw the fraction of splits that select each taxon, with the panel's members in bold."""
    table = result.tables["panel_frequency"]
    rows = table[(table.index < _MAX_BAR_COUNT) | table["in_panel"]]
    figure, (axes,) = create_figure(height=1.1 + 0.22 * len(rows))
    y, size = range(len(rows)), result.sizes["ratios"]
    axes.barh(y, rows["chosen_at_any_size"], color=GREY, alpha=0.4, label="at any evaluated size")
    axes.barh(y, rows["chosen"], color=PALETTE[0], label=f"among the first {size}")
    axes.set_yticks(y, map(truncate_label, rows["name"]))
    for label, is_member in zip(axes.get_yticklabels(), rows["in_panel"], strict=True):
        label.set_fontweight("bold" if is_member else "normal")
    axes.set(xlabel="Selection frequency over splits", xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=2)
    return figure
