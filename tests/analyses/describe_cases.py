"""Cohorts whose calls are written as text: + for positive, - for negative and ? for a no-call."""

import pandas as pd

import bvkit

_RARE_TAXA = [
    *(f"Lactobacillus {species}" for species in ("iners", "jensenii", "gasseri")),
    *(
        "Fannyhessea",
        "Lachnocurva",
        "Megasphaera",
        "Sneathia",
        "Dialister",
        "Amygdalobacter",
        "Streptococcus",
    ),
]
_TAXA = ["Lactobacillus crispatus", "Gardnerella vaginalis", "Prevotella bivia", *_RARE_TAXA]
_COUNTS = {"+": [0, 600, 390] + [1] * 10, "-": [997, 0, 0] + [1] * 3 + [0] * 7, "?": [5, 5] + [0] * 11}
_NUGENT_SCORES = {"+": "8", "-": "1", "?": ""}


def build_frame(courses, groups=None, labels=None):
    """Return one row per sample, shuffled. The index of a call is its day, and a space is no sample."""
    records = [
        (
            f"{subject}_{day}",
            subject,
            day,
            (groups or {}).get(subject, ""),
            _NUGENT_SCORES[(labels or courses)[subject][day]],
            *_COUNTS[call],
        )
        for subject, calls in courses.items()
        for day, call in enumerate(calls)
        if call != " "
    ]
    columns = ["sample_id", "patient", "day", "arm", "nugent", *_TAXA]
    return pd.DataFrame(records, columns=columns).sample(frac=1, random_state=0)


def describe_courses(courses, groups=None, labels=None, **settings):
    options = {"group": groups and "arm", "label": labels and "nugent"}
    cohort = bvkit.from_frames(build_frame(courses, groups, labels), subject="patient", time="day", **options)
    return bvkit.describe(cohort, "lactobacillus", **settings)


def list_rows(table, columns):
    return list(table[columns.split()].itertuples(index=False, name=None))
