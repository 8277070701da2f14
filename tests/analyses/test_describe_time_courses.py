"""Episodes, transitions and survival curves, against counts by hand and against SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bvkit.analyses.describe.episodes import find_phases
from bvkit.analyses.describe.settings import TimeCourseSettings
from bvkit.analyses.describe.survival import compare_survival, estimate_survival
from tests.analyses.describe_cases import describe_courses, list_rows

COURSES = {"a": "++--+-", "b": "+?+ --", "c": "--++", "d": "+++++", "e": "?+-", "f": "+-   +"}
GROUPS = {"a": "x", "b": "x", "c": "x", "d": "y", "e": "y", "f": "y"}


@pytest.fixture(scope="module")
def tables():
    return describe_courses(COURSES, GROUPS, clearance_by=[1, 2, 4, 9]).tables


def test_episodes_are_runs_of_positive_calls(tables):
    assert sorted(list_rows(tables["episodes"], "subject start_time end_time censored left_censored")) == [
        ("a", 0, 2, False, True),
        ("a", 4, 5, False, False),
        ("b", 0, 4, False, True),
        ("c", 2, 3, True, False),
        ("d", 0, 4, True, True),
        ("e", 1, 2, False, True),
        ("f", 0, 1, False, True),
        ("f", 5, 5, True, False),
    ]


@pytest.mark.parametrize(
    ("calls", "settings", "expected"),
    [
        ("++-++---+", {}, [(0, 2, False), (3, 5, False), (8, 8, True)]),
        ("++-++---+", {"min_clearance": 2}, [(0, 5, False), (8, 8, True)]),
        ("++-++---+", {"min_clearance": 3}, [(0, 8, True)]),
        ("++--", {"min_clearance": 2}, [(0, 1, True)]),
        ("+-  -", {"min_clearance": 3}, [(0, 1, False)]),
        ("+--+--+++", {"min_episode": 2}, [(0, 1, False), (6, 8, True)]),
        ("++   -+", {"max_gap": 3}, [(0, 1, True), (6, 6, True)]),
        ("++   -+", {"max_gap": 4}, [(0, 5, False), (6, 6, True)]),
        ("+   +-", {"max_gap": 3}, [(0, 0, True), (4, 5, False)]),
        ("---", {}, []),
    ],
)
def test_settings_define_episodes(calls, settings, expected):
    records = [("a", float(day), call == "+") for day, call in enumerate(calls) if call != " "]
    observations = pd.DataFrame(records, columns=["subject", "time", "is_positive"])
    phases = find_phases(observations, TimeCourseSettings(**settings))
    assert list_rows(phases[phases["is_positive"]], "start_time end_time censored") == expected


def test_transitions_count_consecutive_samples_with_calls(tables):
    transitions = tables["transitions"].query("state_type == 'call'")
    assert list_rows(transitions.query("group == 'Total'"), "from_state to_state count probability") == [
        ("negative", "negative", 3, 3 / 6),
        ("negative", "positive", 3, 3 / 6),
        ("positive", "negative", 5, pytest.approx(5 / 11)),
        ("positive", "positive", 6, pytest.approx(6 / 11)),
    ]
    assert transitions.query("group == 'y'")["count"].tolist() == [0, 1, 2, 4]


def test_max_gap_omits_transitions():
    transitions = describe_courses({"a": "+-   +-"}, max_gap=3).tables["transitions"]
    assert list_rows(transitions.query("state_type == 'call' and count > 0"), "to_state count") == [
        ("negative", 2)
    ]


def test_survival_curves_match_hand_counts(tables):
    curves = tables["survival"].query("group == 'Total'")
    # Clearance: f at 1, a at 2, b at 4, d censored at 4. Subject e has no call at its first sample.
    clearance = curves.query("endpoint == 'clearance'")
    assert list_rows(clearance, "time at_risk event_count") == [(0, 4, 0), (1, 4, 1), (2, 3, 1), (4, 2, 1)]
    assert clearance["survival"].tolist() == pytest.approx([1, 3 / 4, 2 / 4, 1 / 4])
    # Recurrence: b censored at 1, a at 2, f at 4.
    recurrence = curves.query("endpoint == 'recurrence'")
    assert list_rows(recurrence, "time at_risk survival") == [(0, 3, 1), (1, 3, 1), (2, 2, 0.5), (4, 1, 0)]
    assert tables["survival_summary"].query("group == 'Total'")["median"].tolist() == [2, 2]


def test_clearance_omits_a_missed_visit_and_is_undefined_beyond_follow_up(tables):
    clearance = tables["clearance"].query("group == 'Total'")
    assert clearance["cleared_count"].tolist() == [1, 2, 3, 3]
    # Subject b has no call on day 1, so three subjects are at risk then.
    assert clearance["clearance"].tolist() == pytest.approx([1 / 3, 2 / 4, 3 / 4, np.nan], nan_ok=True)


def test_survival_and_log_rank_test_match_scipy_and_r():
    # Freireich's leukaemia trial. The limits and the statistic are from R's survival package.
    treated = [6, 6, 6, 7, 10, 13, 16, 22, 23], [6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35]
    placebo = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23], []
    endpoints, samples = {}, []
    for name, (events, censored) in {"treated": treated, "placebo": placebo}.items():
        times, is_event = np.r_[events, censored], np.arange(21) < len(events)
        samples.append(stats.CensoredData(uncensored=events, right=censored))
        curve = estimate_survival(times, is_event)
        np.testing.assert_allclose(curve["survival"], stats.ecdf(samples[-1]).sf.evaluate(curve["time"]))
        columns = {"clearance_time": times, "clearance_observed": is_event}
        endpoints[name] = pd.DataFrame(columns | {"recurrence_time": np.nan, "recurrence_observed": False})
        if name == "treated":
            limits = curve.set_index("time").loc[23, ["survival", "survival_low", "survival_high"]]
            assert limits.tolist() == pytest.approx([0.448, 0.188, 0.680], abs=5e-4)
    (test,) = compare_survival(endpoints).itertuples()
    assert test.p_value == pytest.approx(stats.logrank(*samples).pvalue)
    assert test.statistic**2 == pytest.approx(16.79, abs=0.005)


def test_limits_are_exact_when_every_subject_has_the_event():
    curve = estimate_survival(np.full(10, 7.0), np.ones(10, dtype=bool))
    assert curve["survival_high"].iloc[-1] == pytest.approx(stats.binomtest(0, 10).proportion_ci().high)


def test_endpoints_from_calls_are_compared_with_those_from_labels():
    calls = {"a": "+-+", "b": "+--", "c": "++-", "d": "+--"}
    labels = {"a": "+-+", "b": "+-+", "c": "+--", "d": "-?-"}
    agreement = describe_courses(calls, labels=labels, clearance_by=1).tables["endpoint_agreement"]
    assert list_rows(agreement, "endpoint both calls_only labels_only neither") == [
        ("positive at the first sample", 3, 1, 0, 0),
        ("any episode", 3, 1, 0, 0),
        ("clearance", 2, 0, 1, 0),
        ("recurrence", 1, 0, 1, 0),
    ]
