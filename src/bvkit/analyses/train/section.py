"""The report section on the saved model."""

from bvkit.model.model import Model
from bvkit.report.blocks import Paragraph, Section

_EXPLANATION = (
    "The run directory contains model.bvm, the chosen pipeline for the whole cohort, fitted on all labelled "
    "samples. Its expected performance is the nested estimate above, and is lower in other cohorts."
)
_USAGE = (
    "Predict new samples with “bvkit predict TABLE --model model.bvm -o calls.csv”. Evaluate it on a "
    "labelled cohort with “bvkit validate TABLE --label COLUMN --model model.bvm -o validation”."
)


def build_sections(model: Model | None, reason: str = "") -> list[Section]:
    """Build the section for `model`; if it is None, report `reason` instead."""
    if model is None:
        message = f"No model was saved ({reason}). “bvkit predict” can still use the built-in model."
        return [Section("model", "The saved model", message, findings=[message])]
    return [
        Section(
            key="model",
            title="The saved model",
            explanation=_EXPLANATION,
            warnings=[] if model.card["simulated"] else model.card["warnings"],
            blocks=[
                Paragraph(
                    f"{model.card['summary']} Its probability threshold for {model.outcome} is "
                    f"{model.threshold:.2f}."
                ),
                Paragraph(_USAGE, heading="Usage"),
                Paragraph(" ".join(model.card["limits"]), heading="Limits"),
            ],
        )
    ]
