from dataclasses import replace

import numpy as np
import pytest

from bvkit.analyses.compare.confounders import build_confounder_table
from bvkit.analyses.compare.repeated_subjects import detect_subject_columns
from bvkit.cohort.simulate import simulate
from tests.analyses.comparing import make_dataset


def list_flagged_confounders(cohort):
    return build_confounder_table(make_dataset(cohort), 0).query("predicts_label")["variable"].tolist()


@pytest.mark.parametrize("variable", ["study", "population", "depth"])
def test_only_the_simulated_confounder_is_flagged(variable):
    cohort = simulate(300, 6)
    noisy_labels = cohort.labels.y ^ (np.random.default_rng(0).random(300) < 0.25)
    if variable == "depth":
        cohort = replace(
            cohort, table=replace(cohort.table, reads=cohort.table.totals / (1 + 3 * noisy_labels))
        )
    else:
        cohort = replace(cohort, **{variable: np.array(["x", "y"], dtype=object)[noisy_labels]})
    assert list_flagged_confounders(cohort) == [variable]


def test_unknown_population_is_not_a_confounder_group():
    cohort = simulate(300, 6)
    unknown = (cohort.labels.y == 1) & (np.arange(300) < 200)
    assert (
        list_flagged_confounders(replace(cohort, population=np.where(unknown, "", cohort.population))) == []
    )


def test_groups_equal_to_subjects_are_not_flagged():
    cohort = simulate(40, 6, visits=10)
    assert list_flagged_confounders(replace(cohort, study=cohort.subject)) == []


@pytest.mark.parametrize(("header", "expected"), [("code", []), ("weight", [["weight", 50, 200]])])
def test_only_a_similar_column_that_was_not_grouped_is_flagged(header, expected):
    cohort = simulate(50, visits=4)
    cohort = replace(cohort, metadata=cohort.metadata.rename(columns={"woman": header}))
    assert detect_subject_columns(make_dataset(cohort)).empty
    candidates = detect_subject_columns(make_dataset(replace(cohort, subject=None)))
    assert candidates[["column", "distinct_values", "samples"]].to_numpy().tolist() == expected
