"""A lazy mapping from figure names to Matplotlib figures."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from bvkit.report import images
from bvkit.report.blocks import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class FigureMapping(Mapping[str, "Figure"]):
    """Matplotlib figures by name, each drawn on access."""

    def __init__(self, plots: dict[str, Plot]) -> None:
        self._plots = plots

    def __getitem__(self, name: str) -> Figure:
        return images.draw_plot(self._plots[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._plots)

    def __len__(self) -> int:
        return len(self._plots)

    def __repr__(self) -> str:
        return f"Figures({list(self)})"
