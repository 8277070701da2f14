"""The section on participant characteristics and the flow of samples."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from bvkit.analyses.describe.figures import draw_sample_flow
from bvkit.cohort.cells import parse_numbers, split_header_words, to_cell_texts
from bvkit.cohort.cohort import Cohort
from bvkit.cohort.labels import MISSING, NUGENT_CATEGORIES
from bvkit.report.blocks import Plot, Section, Table

_CHARACTERISTIC_WORDS = frozenset(["age", "bmi", "parity", "ph"])
"""A numeric metadata column is summarized if its header has one of these words."""
_MAX_LEVEL_COUNT = 12


def build_participant_section(
    cohort: Cohort, analysed: Cohort, subject_ids: np.ndarray, untested_rows: np.ndarray | None = None
) -> Section:
    """Describe `analysed`, the labelled samples of `cohort`, whose subjects are `subject_ids`.

    `untested_rows` are those of `analysed` that were in no test set.
    """
    participants = build_participant_table(analysed, subject_ids)
    flow = build_flow_table(cohort, subject_ids, untested_rows)
    return Section(
        key="participants",
        title="Participants",
        explanation=(
            "Who was analysed, and which samples were not. For TRIPOD+AI (Collins et al. 2024) and STORMS "
            "(Mirzayi et al. 2021), add what a table cannot show: the setting, dates and eligibility "
            "criteria, recent antibiotics, the laboratory and bioinformatic methods, and who assigned the "
            "labels and whether they were blinded."
        ),
        blocks=[
            Table(
                "Characteristics of the analysed samples: count (percent) or median (interquartile range). A "
                "subject with several samples can be in both classes.",
                participants,
            ),
            Plot(
                "analysis_flow",
                "Flow of samples from the input to the estimates.",
                partial(draw_sample_flow, flow),
            ),
        ],
        tables={"participants": participants, "analysis_flow": flow},
    )


def build_participant_table(cohort: Cohort, subject_ids: np.ndarray) -> pd.DataFrame:
    """Tabulate one characteristic per row as text, for a labelled cohort and for each class."""
    assert cohort.labels is not None
    y = cohort.labels.y
    masks = {"all": y != MISSING, f"with {cohort.outcome}": y == 1, f"without {cohort.outcome}": y == 0}
    rows = [
        ("Samples", *(f"{mask.sum():,}" for mask in masks.values())),
        ("Subjects", *(f"{np.unique(subject_ids[mask]).size:,}" for mask in masks.values())),
    ]
    for title, values in _iter_categories(cohort):
        rows += [
            (
                f"{title}: {level or 'not known'}",
                *(_format_frequency(values[mask] == level) for mask in masks.values()),
            )
            for level in sorted(set(values), key=lambda level: (not level, level))
        ]
    for title, values in _get_measurements(cohort).items():
        rows.append((title, *(_format_quartiles(values[mask]) for mask in masks.values())))
        if np.isnan(values).any():
            rows.append(
                (
                    f"{title}: not known",
                    *(_format_frequency(np.isnan(values[mask])) for mask in masks.values()),
                )
            )
    return pd.DataFrame(rows, columns=["characteristic", *masks])


def build_flow_table(
    cohort: Cohort, subject_ids: np.ndarray, untested_rows: np.ndarray | None
) -> pd.DataFrame:
    """Return the stages in the layout of `describe`'s table `sample_flow`."""
    assert cohort.labels is not None
    read_count, unlabelled_count = cohort.labels.y.size, int((cohort.labels.y == MISSING).sum())
    exclusions = {reason: len(sample_ids) for reason, sample_ids in cohort.origin.excluded_samples.items()}
    input_count = read_count + sum(exclusions.values())
    unmeasured_count = int((cohort.table.has_unmeasured_target & (cohort.labels.y != MISSING)).sum())
    later_exclusions = {
        "without a label": unlabelled_count,
        "with an unmeasured target": unmeasured_count,
        "without bacterial reads": read_count - unlabelled_count - unmeasured_count - subject_ids.size,
    }
    records = [
        ("In the input", False, input_count, None),
        *(
            (reason, True, count, None)
            for reason, count in [*exclusions.items(), *later_exclusions.items()]
            if count
        ),
        ("Analysed", False, subject_ids.size, np.unique(subject_ids).size),
    ]
    if untested_rows is not None and untested_rows.size:
        tested_ids = np.delete(subject_ids, untested_rows)
        records.append(("in no test set", True, untested_rows.size, None))
        records.append(("Tested", False, tested_ids.size, np.unique(tested_ids).size))
    table = pd.DataFrame(records, columns=["stage", "excluded", "sample_count", "subject_count"])
    return table.astype({"subject_count": "Int64"})


def _iter_categories(cohort: Cohort) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each grouping that varies. Levels beyond the most frequent ones become "other"."""
    assert cohort.labels is not None
    nugent = np.array([*NUGENT_CATEGORIES, ""], dtype=object)[cohort.labels.category]
    groupings = {
        "Population": cohort.population,
        "Study": cohort.study,
        "Group": cohort.group,
        "Nugent": nugent,
    }
    for title, values in groupings.items():
        if values is not None and len(set(values)) > 1:
            frequent = pd.Series(values).value_counts().index[:_MAX_LEVEL_COUNT]
            yield title, np.where(np.isin(values, [*frequent, ""]), values, "other")


def _get_measurements(cohort: Cohort) -> Mapping[str, np.ndarray]:
    """Return the numeric characteristics, the covariates and the sequencing depth; NaN where missing."""
    measurements = {}
    for column, cells in cohort.metadata.items():
        if _CHARACTERISTIC_WORDS.intersection(split_header_words(str(column))):
            texts = to_cell_texts(cells)
            values = parse_numbers(texts)
            if np.isfinite(values).sum() == sum(map(bool, texts)):  # Text such as ">5" is not missing.
                measurements[str(column)] = values
    measurements |= cohort.covariates | {"Reads per sample": cohort.table.depth}
    return {title: values for title, values in measurements.items() if not np.isnan(values).all()}


def _format_frequency(flags: np.ndarray) -> str:
    return f"{flags.sum():,} ({flags.mean():.0%})" if flags.size else ""


def _format_quartiles(values: np.ndarray) -> str:
    if np.isnan(values).all():
        return ""
    low, median, high = (
        f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        for value in np.nanquantile(values, [0.25, 0.5, 0.75])
    )
    return f"{median} ({low} to {high})"
