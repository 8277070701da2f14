"""Stacked bars and a heat map of every sample's composition, with annotation tracks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bvkit.analyses.describe import drawing
from bvkit.analyses.describe.colors import (
    MISSING_COLOR,
    Annotation,
    assign_taxon_colors,
    format_taxon,
    list_annotations,
    select_colored_taxa,
)
from bvkit.analyses.describe.composition import OTHER_TAXA
from bvkit.analyses.describe.result import DescribeResult
from bvkit.report.style import FIGURE_WIDTH
from bvkit.taxonomy.taxon import parse_taxon

MAX_COLUMN_COUNT = 600
"""Beyond this many samples, a column is the mean of adjacent samples."""
HEAT_MAP_TAXON_COUNT = 25
_TRACK_HEIGHT, _LEGEND_ROW_HEIGHT, _TOP_MARGIN = 0.15, 0.17, 0.22
_MAX_LEGEND_CHARACTERS = 92


class _SampleLayout:
    """A figure with one column per sample, ordered by state type, dominant taxon and its abundance."""

    def __init__(self, result: DescribeResult, left: float, width: float, height: float) -> None:
        annotations = list_annotations(result)
        rows = result.profiled_rows
        abundances = result.composition.abundances[rows]
        cst = annotations.get("cst")
        blocks = np.zeros(rows.size, dtype=int) if cst is None else cst.codes[rows] % (len(cst.names) + 1)
        order = np.lexsort((-abundances.max(axis=1), abundances.argmax(axis=1), blocks))
        self.rows = rows[order]
        block_edges = np.flatnonzero(np.diff(blocks[order], prepend=-1, append=-1))
        self.edges = np.union1d(np.linspace(0, rows.size, MAX_COLUMN_COUNT + 1).astype(int), block_edges)

        body_top = _TOP_MARGIN + _TRACK_HEIGHT * len(annotations) + 0.05
        legends = [self._list_legend_entries(annotation) for annotation in annotations.values()]
        column_counts = [
            len(entries)
            if sum(len(name) + 5 for name in entries) <= _MAX_LEGEND_CHARACTERS
            else _MAX_LEGEND_CHARACTERS // (max(map(len, entries)) + 5)
            for entries in legends
        ]
        row_counts = [
            -(-len(entries) // count) for entries, count in zip(legends, column_counts, strict=True)
        ]
        legend_tops = body_top + height + 0.33 + _LEGEND_ROW_HEIGHT * np.cumsum([0, *row_counts])
        self.figure = Figure(figsize=(FIGURE_WIDTH, legend_tops[-1] + 0.08))
        self.axes = drawing.add_axes(self.figure, left, body_top, width, height)
        self.axes.set(xlim=(0, rows.size), xticks=[])
        self.axes.set_xlabel(f"{rows.size:,} samples")
        for edge in block_edges[1:-1]:
            self.axes.axvline(edge, color="white", linewidth=0.8)
        if not annotations:
            return
        tracks = drawing.add_axes(self.figure, left, _TOP_MARGIN, width, _TRACK_HEIGHT * len(annotations))
        self._draw_tracks(tracks, list(annotations.values()))
        if cst is not None:
            self._draw_block_labels(
                tracks, block_edges, [[*cst.names, ""][code] for code in np.unique(blocks)]
            )
        for annotation, entries, count, top in zip(
            annotations.values(), legends, column_counts, legend_tops, strict=False
        ):
            x, y = left / FIGURE_WIDTH, 1 - top / self.figure.get_figheight()
            self.figure.text(
                x - 0.01, y, annotation.title, ha="right", va="top", size=drawing.SMALL_FONT_SIZE
            )
            position = {"loc": "upper left", "bbox_to_anchor": (x, y), "borderaxespad": 0, "borderpad": 0}
            drawing.add_legend(self.figure, list(entries), list(entries.values()), ncols=count, **position)

    def average_columns(self, values: np.ndarray) -> np.ndarray:
        """Reduce per-sample `values` to the mean of each plotted column."""
        sums = np.add.reduceat(values[self.rows], self.edges[:-1], dtype=float)
        return sums / np.diff(self.edges)[:, None]

    def draw_stack(self, axes: Axes, values: np.ndarray, colors: Sequence[str], bottom: float = 0) -> None:
        """Stack the columns of `values`. Each layer extends to `bottom`, so that no seams show."""
        tops = np.cumsum(self.average_columns(values), axis=1) + bottom
        for top, color in reversed(list(zip(tops.T, colors, strict=True))):
            is_step = np.diff(top.round(4), prepend=np.inf) != 0
            x, y = np.r_[self.edges[:-1][is_step], self.edges[-1]], np.r_[top[is_step], top[-1]]
            axes.fill_between(x, bottom, y, step="post", color=color, linewidth=0, antialiased=False)

    def _list_legend_entries(self, annotation: Annotation) -> dict[str, str]:
        missing = {annotation.missing_name: MISSING_COLOR} if (annotation.codes[self.rows] < 0).any() else {}
        return dict(zip(annotation.names, annotation.colors, strict=True)) | missing

    def _draw_tracks(self, axes: Axes, annotations: list[Annotation]) -> None:
        for index, annotation in enumerate(annotations):
            indicators = annotation.codes[:, None] == np.r_[: len(annotation.names), -1]
            self.draw_stack(axes, 0.85 * indicators, [*annotation.colors, MISSING_COLOR], -index - 0.925)
        axes.set(xlim=(0, self.rows.size), ylim=(-len(annotations), 0), xticks=[], frame_on=False)
        axes.set_yticks(-np.arange(len(annotations)) - 0.5, [annotation.title for annotation in annotations])
        axes.tick_params(length=0, labelsize=drawing.SMALL_FONT_SIZE)

    def _draw_block_labels(self, axes: Axes, edges: np.ndarray, names: list[str]) -> None:
        for start, end, name in zip(edges, edges[1:], names, strict=False):
            if (end - start) / self.rows.size > 0.011 * len(name):
                axes.text((start + end) / 2, 0.1, name, ha="center", va="bottom", size=8)


def draw_stacked_bars(result: DescribeResult) -> Figure:
    """Draw the relative abundances of the most abundant taxa as one stacked bar per sample."""
    layout = _SampleLayout(result, left=1.1, width=4.62, height=2.7)
    abundances, colors = select_colored_taxa(result)
    layout.draw_stack(layout.axes, abundances, list(colors.values()))
    layout.axes.set(
        ylim=(0, 1), ylabel="Fraction of target copies" if result.is_assay else "Relative abundance"
    )
    layout.axes.yaxis.set_major_formatter(PercentFormatter(1))
    position = {"loc": "lower left", "bbox_to_anchor": (1, 0), "borderaxespad": 0.2}
    drawing.add_taxon_legend(layout.axes, dict(reversed(colors.items())), **position)
    return layout.figure


def draw_heat_map(result: DescribeResult) -> Figure:
    """Draw the relative abundances of the most abundant taxa on a logarithmic color scale."""
    taxa, colors = (
        result.composition.taxa[:HEAT_MAP_TAXON_COUNT],
        assign_taxon_colors(result.composition.taxa),
    )
    names = [name for name in dict.fromkeys([*colors, *taxa]) if name != OTHER_TAXA]
    layout = _SampleLayout(result, left=1.85, width=4.85, height=max(0.135 * len(names), 1.5))
    axes, values = layout.axes, result.composition.abundances[:, [taxa.index(name) for name in names]]
    mesh = axes.pcolormesh(
        layout.edges,
        np.arange(len(names) + 1) - 0.5,
        np.maximum(layout.average_columns(values).T, 1e-3),
        norm=LogNorm(1e-3, 1),
        cmap="magma_r",
        rasterized=True,
    )
    axes.set(ylim=(len(names) - 0.5, -0.5), frame_on=False)
    axes.set_yticks(range(len(names)), [format_taxon(name) for name in names])
    axes.tick_params(axis="y", length=0, pad=12, labelsize=drawing.SMALL_FONT_SIZE)
    for label, name in zip(axes.get_yticklabels(), names, strict=True):
        label.set_fontstyle("italic" if parse_taxon(name).genus else "normal")
    swatches: dict[str, Any] = {
        "c": [colors.get(name, MISSING_COLOR) for name in names],
        "marker": "s",
        "s": 26,
        "clip_on": False,
    }
    axes.scatter([-0.018] * len(names), range(len(names)), transform=axes.get_yaxis_transform(), **swatches)
    colorbar = layout.figure.colorbar(mesh, axes.inset_axes((1.015, 0.25, 0.022, 0.5)))
    colorbar.set_ticks([1e-3, 1e-2, 0.1, 1], labels=["≤0.1%", "1%", "10%", "100%"], size=7)
    colorbar.minorticks_off()
    colorbar.set_label("Fraction of copies" if result.is_assay else "Relative abundance", size=8, labelpad=0)
    return layout.figure
