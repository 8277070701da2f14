"""Parsing of the time column."""

from dataclasses import replace

import numpy as np
import pytest

import bvkit
from bvkit.cohort.time_points import parse_time_points


def build_cohort(cells, subjects=None, column="when"):
    cohort = bvkit.simulate(len(cells), 8)
    return replace(
        cohort,
        metadata=cohort.metadata.assign(**{column: cells}),
        subject=np.array(list(subjects or "a" * len(cells)), dtype=object),
        named_columns={"time": column},
    )


@pytest.mark.parametrize(
    ("cells", "expected", "unit"),
    [
        (["30", "7", "0", "NA"], [30, 7, 0, np.nan], ""),
        (["-1", "0,5", "2"], [-1, 0.5, 2], ""),
        (["D30", "D7", "d0"], [30, 7, 0], "day"),
        (["day-30", "day-7", "Baseline"], [30, 7, 0], "day"),
        (["Day -7", "Day 0", "Day 7"], [-7, 0, 7], "day"),
        (["D-7", "D0", "D7"], [-7, 0, 7], "day"),
        (["V10", "Visit 2", "visit_1"], [10, 2, 1], "visit"),
        (["T10", "T2"], [10, 2], ""),
        (["2 weeks", "day 3", "baseline", "Month 12"], [14, 3, 0, 365.25], "day"),
        (["Post", "pre"], [1, 0], "visit"),
        (["Follow up", "Screening", "baseline"], [2, 0, 1], "visit"),
        (["2024-03-01", "2024-02-01", ""], [29, 0, np.nan], "day"),
        (["2024-02-01 12:00:00", "2024-02-01"], [0.5, 0], "day"),
        (["20240301", "20240201"], [29, 0], "day"),
        (["01/02/2024", "13/02/2024"], [0, 12], "day"),
        (["2/1/24", "2/13/24 12:00"], [0, 12.5], "day"),
        (["01.02.2024", "13.02.2024"], [0, 12], "day"),
        (["01-Feb-24", "01-Mar-24"], [0, 29], "day"),
        (["February 1, 2024", "March 1, 2024"], [0, 29], "day"),
    ],
)
def test_times_are_parsed(cells, expected, unit):
    times = parse_time_points(build_cohort(cells))
    np.testing.assert_array_equal(times.values, expected)
    assert times.unit == unit


def test_dates_count_from_each_subjects_first_sample():
    cohort = build_cohort(["2024-01-08", "2024-01-01", "2024-06-03", "2024-06-01"], "aabb")
    assert parse_time_points(cohort).values.tolist() == [7, 0, 2, 0]


def test_spreadsheet_serial_numbers_are_dates_under_a_date_header():
    assert parse_time_points(build_cohort(["45310", "45296"], column="visit_date")).values.tolist() == [14, 0]


def test_header_gives_the_unit():
    assert parse_time_points(build_cohort(["1", "2"], column="weekInStudy")).unit == "week"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/02/2024"], "could be swapped: '01/02/2024' in sample 'sim00001'"),
        (["24-01-05", "24-01-12"], "could be swapped"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], "not dates .* '02/15/2024' in sample 'sim00003'"),
        (["2024-02-01", "2024-02-30"], "not dates .* '2024-02-30' in sample 'sim00002'"),
        (["enrol", "cure", "exit"], "no evident order: 'enrol' in sample 'sim00001', 'cure' in sample"),
        (["0", "7", "14", "21", "28", "35", "late"], "no evident order: 'late' in sample 'sim00007'"),
        (["V1", "week 2"], "no evident order"),
        (["7", "1,095"], "decimals or thousands: '1,095' in sample 'sim00002'"),
        (["0", "7", "7.0"], r"'sim00002', 'sim00003' \(subject 'a' at '7'\)"),
        (["", "NA"], "is empty"),
    ],
)
def test_ambiguous_times_raise_and_name_the_samples(cells, message):
    with pytest.raises(bvkit.InputError, match=message):
        parse_time_points(build_cohort(cells))


def test_settings_resolve_ambiguous_times():
    dates, visits = build_cohort(["01/02/2024", "03/02/2024"]), build_cohort(["exit", "Enrol"])
    assert parse_time_points(dates, date_order="day-first").values.tolist() == [0, 2]
    assert parse_time_points(dates, date_order="month-first").values.tolist() == [0, 60]
    for order in (["enrol", "cure", "exit"], ["enrol, cure, exit"]):
        assert parse_time_points(visits, order).values.tolist() == [2, 0]
    with pytest.raises(bvkit.InputError, match="omits: 'exit' in sample 'sim00001'"):
        parse_time_points(visits, ["enrol", "cure"])


def test_inspect_shows_times_and_groups():
    cohort = replace(build_cohort(["D7", "D0", "D0"], "aab"), group=np.array(["x", "x", "y"], dtype=object))
    facts = dict(bvkit.inspect(cohort).facts)
    assert (facts["Times"], facts["Groups"]) == ("'when' (in days); 0: 2, 7: 1", "x: 2, y: 1")
    assert "no evident order" in dict(bvkit.inspect(build_cohort(["in", "out"])).facts)["Times"]
