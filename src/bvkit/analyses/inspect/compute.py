"""Summarize how a cohort's files were parsed. No model is fitted."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bvkit.cohort.cohort import Cohort
from bvkit.cohort.feature_taxa import build_name_table
from bvkit.cohort.labels import MISSING, NUGENT_CATEGORIES
from bvkit.cohort.time_points import TimePoints, parse_time_points
from bvkit.core.errors import InputError, format_names

LOW_DEPTH_THRESHOLD = 1000
_MAX_LISTED_GROUPS = 12


@dataclass(frozen=True, eq=False)
class Inspection:
    """A summary of how a cohort's files were parsed, as returned by `inspect`.

    Attributes
    ----------
    summary : dict
        JSON-serializable properties of the cohort: format, size, unit, sequencing depth, labels, groups,
        times and unrecognised feature names.
    tables : dict of str to pandas.DataFrame
        `samples`, with one row per sample, and `taxon_names`, with one row per feature.

    Examples
    --------
    >>> import bvkit
    >>> inspection = bvkit.inspect(bvkit.simulate(20, 10))
    >>> inspection.summary["samples"], inspection.summary["unit"]
    (20, 'counts')
    """

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    @property
    def facts(self) -> list[tuple[str, str]]:
        """The applicable entries of `summary`, formatted as (title, text) pairs."""
        return [(title, text) for title, text in _format_summary(self.summary) if text]

    @property
    def lines(self) -> list[str]:
        """`facts` and the parser's notes, as lines of text."""
        lines = [f"{title + ':':<13}{text}" for title, text in self.facts]
        return lines + [f"- {note}" for note in self.summary["notes"]]

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def compute_inspection(cohort: Cohort, times: TimePoints | None = None) -> Inspection:
    """Summarize the cohort's format, unit, non-taxon fields, samples, labels, subjects and taxon names.

    Pass `times` if the time column was parsed with other than the default settings.
    """
    table, origin, labels = cohort.table, cohort.origin, cohort.labels
    taxon_names, depth, total = build_name_table(table), table.depth, float(table.totals.sum())
    is_unrecognised = ~taxon_names["recognised"].to_numpy(dtype=bool)
    summary: dict[str, Any] = {
        "name": cohort.name,
        "format": origin.format,
        "orientation": origin.orientation,
        "samples": len(table.sample_ids),
        "features": len(table.features),
        "unit": table.unit,
        "total": int(total) if table.unit == "counts" and total % 1 == 0 else float(f"{total:.12g}"),
        "set_aside": list(origin.non_taxon_fields),
        "left_out": {reason: list(sample_ids) for reason, sample_ids in origin.excluded_samples.items()},
        "median_reads": None if np.isnan(depth).all() else float(np.nanmedian(depth)),
        "shallow": [table.sample_ids[row] for row in np.flatnonzero(depth < LOW_DEPTH_THRESHOLD)],
        "women": None if cohort.subject is None else len(set(cohort.subject)),
        "populations": _count_values(cohort.population),
        "studies": _count_values(cohort.study),
        "groups": _count_values(cohort.group),
        "covariates": list(cohort.covariates),
        "unrecognised": taxon_names["feature"][is_unrecognised].tolist(),
        "unrecognised_share": float((table.to_relative_abundance() @ is_unrecognised.astype(float)).mean()),
        "notes": list(cohort.notes),
    }
    samples = {"sample_id": table.sample_ids, "total": table.totals, "reads": depth}
    if labels is not None:
        categories = np.array([*NUGENT_CATEGORIES, ""])[labels.category[labels.category != MISSING]]
        summary |= {
            "label": labels.column,
            "outcome": cohort.outcome,
            "label_meaning": labels.definition,
            "labelled": int((labels.y != MISSING).sum()),
            "positives": int((labels.y == 1).sum()),
            "nugent_bands": _count_values(categories),
        }
        samples["bv"] = pd.Series(labels.y, dtype="Int8").mask(labels.y == MISSING)
    groups = {
        "woman": cohort.subject,
        "population": cohort.population,
        "study": cohort.study,
        "group": cohort.group,
    }
    samples |= {name: values for name, values in groups.items() if values is not None}
    summary["times"] = None
    try:
        if times := times or parse_time_points(cohort):
            summary["times"], samples["time"] = _summarize_times(times), times.values
    except InputError as error:  # Only describe and run need the times, and they raise this error.
        summary["times"] = {"column": cohort.named_columns["time"], "error": str(error)}
    return Inspection(summary, {"samples": pd.DataFrame(samples), "taxon_names": taxon_names})


def _summarize_times(times: TimePoints) -> dict[str, Any]:
    values, counts = np.unique(times.values[~np.isnan(times.values)], return_counts=True)
    return {
        "column": times.column,
        "kind": times.kind,
        "unit": times.unit,
        "counts": {times.format_time(value): int(count) for value, count in zip(values, counts, strict=True)},
        "missing": int(np.isnan(times.values).sum()),
    }


def _format_times(times: dict[str, Any] | None) -> str:
    if times is None or "error" in times:
        return "" if times is None else f"not usable. {times['error']}"
    counts = times["counts"]
    listed = ", ".join(f"{time}: {count:,}" for time, count in counts.items())
    if len(counts) > _MAX_LISTED_GROUPS:
        listed = f"{len(counts):,} distinct times from {next(iter(counts))} to {next(reversed(counts))}"
    meaning = {"date": "dates, as days since the first sample", "visit": "visits in this order"}.get(
        times["kind"], f"in {times['unit']}s" if times["unit"] else "numbers"
    )
    missing = f"; not known: {times['missing']:,}" if times["missing"] else ""
    return f"{times['column']!r} ({meaning}); {listed}{missing}"


def _count_values(values: np.ndarray | None) -> dict[str, int]:
    if values is None:
        return {}
    return dict(sorted(Counter(str(value) or "not known" for value in values).items()))


def _format_summary(summary: dict[str, Any]) -> list[tuple[str, str]]:
    def format_counts(key: str) -> str:
        counts = [f"{name}: {count:,}" for name, count in summary.get(key, {}).items()]
        return ", ".join(counts[:_MAX_LISTED_GROUPS]) + ", ..." * (len(counts) > _MAX_LISTED_GROUPS)

    low_depth_ids, unrecognised_names = summary["shallow"], summary["unrecognised"]
    depth = "unknown" if summary["median_reads"] is None else f"median {summary['median_reads']:,.0f} reads"
    if low_depth_ids:
        depth += (
            f"; {len(low_depth_ids):,} below {LOW_DEPTH_THRESHOLD:,} ({format_names(low_depth_ids, 3)}); "
            "see `min_depth`"
        )
    label = "none; specify its column with `label`"
    if "label" in summary:
        label = (
            f"{summary['positives']:,} of {summary['labelled']:,} labelled samples are positive for "
            f"{summary['outcome']}"
        )
    names = "all recognised"
    if unrecognised_names:
        names = (
            f"{len(unrecognised_names):,} not recognised, with a mean total relative abundance of "
            f"{summary['unrecognised_share']:.1%}: {format_names(unrecognised_names)}"
        )
    return [
        ("Table", summary["name"]),
        ("Format", ", ".join(filter(None, [summary["format"], summary["orientation"]]))),
        ("Size", f"{summary['samples']:,} samples x {summary['features']:,} features"),
        ("Unit", f"{summary['unit']}; the abundances sum to {summary['total']:,.12g}"),
        ("Not taxa", format_names(summary["set_aside"], 20)),
        ("Depth", depth),
        ("Label", label),
        ("Nugent", format_counts("nugent_bands")),
        ("Subjects", "one per sample" if summary["women"] is None else f"{summary['women']:,}"),
        ("Populations", format_counts("populations")),
        ("Studies", format_counts("studies")),
        ("Groups", format_counts("groups")),
        ("Times", _format_times(summary["times"])),
        ("Covariates", format_names(summary["covariates"], 20)),
        ("Names", names),
    ]
