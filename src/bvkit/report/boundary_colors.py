"""The colors and the legend of a boundary map, shared by the static figures and the explorer."""

CLASS_FILL_COLORS = ("#a9d3ee", "#f2a56f")
"""Negative, then positive: tints of the report's blue and vermilion that also differ in lightness."""
INFEASIBLE_COLOR = "#77808a"
"""The color of the hatching, on white, where the two abundances sum to more than 100%."""
LINE_COLOR = "#1c2329"
EXTRAPOLATION_OPACITY = 0.55
"""The opacity of the white overlay on regions far from any sample."""
DISAGREEMENT_OPACITY = 0.75
"""The opacity of the `LINE_COLOR` overlay for regions where repeats disagree, divided among the repeats."""


def _blend_colors(color: str, overlay_color: str, opacity: float) -> str:
    channels = zip(bytes.fromhex(color[1:]), bytes.fromhex(overlay_color[1:]), strict=True)
    return "#" + bytes(round(base + opacity * (overlay - base)) for base, overlay in channels).hex()


LEGEND_COLORS = {
    f"{name}{qualifier}": _blend_colors(color, overlay_color, opacity)
    for name, color in zip(("Negative", "Positive"), CLASS_FILL_COLORS, strict=True)
    for qualifier, overlay_color, opacity in (
        ("", LINE_COLOR, 0),
        (", but repeats disagree", LINE_COLOR, DISAGREEMENT_OPACITY / 2),
        (", far from any sample", "#ffffff", EXTRAPOLATION_OPACITY),
    )
}
"""The fill color of each kind of region, by its label in the legend."""
INFEASIBLE_LABEL = "Impossible: sum over 100%"
