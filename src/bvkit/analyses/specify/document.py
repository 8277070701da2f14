"""A panel's specification: the formula, the decision rule, a worked example and a confirmation study."""

import math
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bvkit.analyses.specify.sample_size import POWER, count_required_subjects
from bvkit.analyses.specify.settings import SpecifySettings
from bvkit.core.errors import InputError
from bvkit.core.settings.calls import CallSettings
from bvkit.inference.plate_checks import TARGET_LOAD_FRACTION
from bvkit.model.model import INDETERMINATE_ODDS_RATIO, Model
from bvkit.model.scorers import LinearScorer
from bvkit.model.steps import Log, Saturate
from bvkit.report.blocks import Paragraph, Table
from bvkit.taxonomy.catalogue import get_catalogue
from bvkit.taxonomy.taxon import parse_taxon

FILE_NAME = "panel_specification.md"
_EXAMPLE_COPIES = (400_000, 250_000, 30_000, 0, 120_000, 5_000)
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<|&]")

type SpecificationBlock = Paragraph | Table


def build_specification(model: Model, settings: SpecifySettings) -> list[SpecificationBlock]:
    """Return the specification of `model`, or raise `InputError` if it is not a panel."""
    has_formula = len(model.steps) == 1 and isinstance(model.steps[0], Log | Saturate)
    if not (model.is_panel and has_formula) or model.inputs.covariates:
        raise InputError(
            f"A specification requires a panel model, and {model.name!r} is not one. Set `model` to 'panel', "
            "or to a panel.bvm written by panel or run."
        )
    return [
        *_iter_target_blocks(model),
        *_iter_formula_blocks(model),
        *_iter_decision_blocks(model),
        *_iter_example_blocks(model),
        *_iter_study_blocks(settings),
    ]


def format_specification(model: Model, blocks: list[SpecificationBlock]) -> str:
    """Format the `blocks` of `model` as Markdown, between its card's summary and limitations."""
    parts = [f"# Assay specification: {_escape(model.name)}"]
    parts += map(_escape, model.get_card_strings("summary") + model.get_card_strings("warnings"))
    for block in blocks:
        if isinstance(block, Paragraph):
            parts += [f"## {block.heading}"] * bool(block.heading) + [_escape(block.text)]
        else:
            rows = [list(block.frame), ["---"] * block.frame.shape[1], *block.frame.to_numpy()]
            lines = ("| " + " | ".join(_escape(str(cell)) for cell in row) + " |" for row in rows)
            parts += [f"{block.caption}:", "\n".join(lines)]
    if limits := model.get_card_strings("limits"):
        parts += ["## Limitations", "\n".join(f"- {_escape(limit)}" for limit in limits)]
    return "\n\n".join(parts) + "\n"


def _escape(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))


def _format_number(value: float) -> str:
    return f"{value + 0:.8g}"


def _fold_scorer(model: Model) -> tuple[np.ndarray, float]:
    """Return the weights, one row per target, and the intercept, with any standardisation folded in."""
    scorer = model.scorer
    assert isinstance(scorer, LinearScorer)
    weights = scorer.coef / (1 if scorer.scale is None else scorer.scale)
    intercept = scorer.intercept - (0 if scorer.centre is None else weights @ scorer.centre)
    return weights.reshape(len(model.inputs.names), -1), float(intercept)


def _describe_target(name: str) -> str:
    """State the coverage that primers need, including the taxa that were split from the target."""
    taxon = parse_taxon(name)
    if not taxon.recognised or taxon.detail:
        return "The training table's feature of this name"
    parts = {parse_taxon(part).name for part, whole in get_catalogue().splits.items() if whole == name} - {
        name
    }
    scope = "This species" if taxon.species else f"All species of this {taxon.rank}"
    synonyms = [
        synonym
        for synonym, organism in get_catalogue().suspected.items()
        if taxon.path[-1] in parse_taxon(organism).path and taxon.genus != parse_taxon(synonym).genus
        if synonym.isalpha()
    ]
    inclusion = f", including {', '.join(sorted(parts))}" if parts else ""
    return scope + inclusion + (f"; in some databases {', '.join(synonyms)}" if synonyms else "")


def _iter_target_blocks(model: Model) -> Iterator[SpecificationBlock]:
    min_load = CallSettings().min_load
    yield Paragraph(
        "Measure the copies of every target in one unit, such as copies per reaction. A non-detect is 0. "
        "Total bacteria is not part of the formula. Report no result if a no-template control amplifies, if "
        f"the sample has fewer than {min_load:,g} copies of total bacteria (or, without that target, of all "
        f"measured targets), or if the targets below sum to fewer than {min_load * TARGET_LOAD_FRACTION:,g} "
        "copies. These are default limits: replace them with your assay's limits of quantification.",
        heading="Targets",
    )
    names = model.inputs.names
    yield Table(
        "Coverage of each target", pd.DataFrame({"target": names, "measures": map(_describe_target, names)})
    )


def _iter_formula_blocks(model: Model) -> Iterator[SpecificationBlock]:
    (step,), (weights, intercept) = model.steps, _fold_scorer(model)
    if isinstance(step, Saturate):
        basis = [f"r / (r + {_format_number(value)})" for value in step.half_saturations]
    else:
        assert isinstance(step, Log)
        basis = [f"ln(r + {_format_number(step.pseudocount)})"]
    weight_names = [f"w{index + 1}" for index in range(len(basis))]
    terms = " + ".join(f"{name} x {term}" for name, term in zip(weight_names, basis, strict=True))
    steps = [
        "For each target, r = its copies / the sum of the copies of the targets in this specification.",
        f"For each target, term = {terms}.",
        f"score = {_format_number(intercept)} + the sum of the terms.",
        "p = 1 / (1 + exp(-score)).",
    ]
    for calibration in filter(None, (model.calibration, model.adjustment)):
        margin, slope, offset = map(
            _format_number, (calibration.margin, calibration.slope, calibration.offset)
        )
        steps.append(
            f"With q = {margin} + (1 - 2 x {margin}) x p, replace p by "
            f"1 / (1 + exp(-({slope} x ln(q / (1 - q)) + {offset})))."
        )
    yield Paragraph("These steps give p, the probability of a positive label.", heading="Formula")
    yield from (Paragraph(f"{index}. {text}") for index, text in enumerate(steps, 1))
    table = pd.DataFrame(weights, columns=weight_names).map(_format_number)
    yield Table("Coefficients", table.assign(target=model.inputs.names)[["target", *weight_names]])


def _iter_decision_blocks(model: Model) -> Iterator[SpecificationBlock]:
    low, high = map(_format_number, model.indeterminate_zone or ())
    yield Paragraph(
        f"The call is positive if p is at least {_format_number(model.threshold)}, and otherwise negative. "
        f"From {low} to {high} the result is indeterminate: its odds are within a factor of "
        f"{INDETERMINATE_ODDS_RATIO} of the threshold's, so report it as such, and repeat the assay or use "
        "the reference method. All accuracy figures include these calls.",
        heading="Threshold",
    )


def _iter_example_blocks(model: Model) -> Iterator[SpecificationBlock]:
    (weights, intercept), names = _fold_scorer(model), model.inputs.names
    copies = np.resize(_EXAMPLE_COPIES, len(names))
    ratios = copies[None] / copies.sum()
    terms = (model.apply_steps(ratios).reshape(weights.shape) * weights).sum(axis=1)
    (probability,), (low, high) = model.predict_probability(ratios), model.indeterminate_zone or (1, 0)
    call = "positive" if probability >= model.threshold else "negative"
    yield Paragraph(
        f"These illustrative copies sum to {copies.sum():,}. The score is {intercept + terms.sum():.4f}, and "
        f"the final p is {probability:.4f}, so the call is {call}"
        f"{' and indeterminate' * bool(low <= probability <= high)}.",
        heading="Worked example",
    )
    table = pd.DataFrame({"r": ratios[0], "term": terms + 0}).map("{:.4f}".format)
    yield Table("Example", table.assign(target=names, copies=copies)[["target", "copies", "r", "term"]])


def _iter_study_blocks(settings: SpecifySettings) -> Iterator[SpecificationBlock]:
    margin, prevalence = settings.margin, settings.prevalence
    rates = sorted({0.8, 0.85, 0.9, 0.95, settings.sensitivity, settings.specificity})
    counts = {rate: count_required_subjects(rate, rate - margin) for rate in rates}
    positive_count, negative_count = counts[settings.sensitivity], counts[settings.specificity]
    total = math.ceil(max(positive_count / prevalence, negative_count / (1 - prevalence)))
    yield Paragraph(
        f"If the true sensitivity is {settings.sensitivity:g}, showing that it exceeds "
        f"{settings.sensitivity - margin:g} requires {positive_count:,} positive subjects. If the true "
        f"specificity is {settings.specificity:g}, showing that it exceeds {settings.specificity - margin:g} "
        f"requires {negative_count:,} negative subjects. At a prevalence of {prevalence:g}, that is about "
        f"{total:,} subjects. Each count gives {POWER:.0%} power for the lower limit of an exact 95% "
        "confidence interval, with one sample per subject and a threshold fixed in advance.",
        heading="Confirmation study",
    )
    rows = [(f"{rate:g}", f"{rate - margin:g}", count) for rate, count in counts.items()]
    columns = ["true sensitivity or specificity", "shown to exceed", "subjects of that class"]
    yield Table("Other assumptions", pd.DataFrame(rows, columns=columns))
