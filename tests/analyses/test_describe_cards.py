"""The first screen of `describe`, and the interval of a clearance without events."""

import pandas as pd
import pytest

import bvkit
from bvkit.analyses.describe.survival import build_clearance_table
from bvkit.report.blocks import count_words


def test_cards_repeat_the_tables_in_few_words():
    result = bvkit.describe(bvkit.simulate(30, 20, visits=3))
    assert [card.answer for card in result.cards] == [
        f"{result.tables['prevalence']['prevalence'][0]:.0%}",
        result.tables["taxon_abundance"]["taxon"].iloc[0],
        f"{result.tables['episodes']['subject'].nunique()} of 30",
    ]
    assert count_words(result.cards) < 160


def test_clearance_without_events_has_an_exact_upper_limit():
    endpoints = pd.DataFrame({"subject": ["a"], "clearance_time": [100.0], "clearance_observed": [False]})
    row = build_clearance_table({"Total": endpoints}, pd.Series({"a": 4}), [20]).iloc[0]
    assert (row["clearance"], row["clearance_high"]) == (0, pytest.approx(0.975))
