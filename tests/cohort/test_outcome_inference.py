import pytest

from bvkit.cohort.outcome_inference import infer_outcome
from bvkit.core.settings.input import InputOptions

BV_HEADERS = (
    "nugent|Nugent.score|NugentScore|NUGENTSCORE|nugnet|nug_score|NS|Score de Nugent|Amsel-BV|"
    "Amsel.criteria.fulfilled|Gram stain score|"
    "BV|bv_status|BVstatus|bvstatus|isBV|has_bv|molBV|symptomatic_BV|Bacterial vaginosis|vaginose|"
    "Hay-Ison|score|mean_score|reader1|label|y|class|Diagnosis|clinical_diagnosis|status|group|outcome|case_control"
)


@pytest.mark.parametrize("header", BV_HEADERS.split("|"))
def test_bv_and_generic_headers_mean_bv(header):
    assert infer_outcome(header, ["0", "1"], InputOptions()) == "BV"


@pytest.mark.parametrize(
    ("header", "cells", "positive", "expected_outcome"),
    [
        ("preterm", "yes|no", None, "preterm"),
        ("is_preterm_birth", "1|0", "1", "preterm birth"),
        ("HPV_status", "pos|neg", None, "HPV"),
        ("HBV", "1|0", None, "HBV"),
        ("BVAB1", "1|0", None, "BVAB1"),
        ("bv_recurrence", "1|0", None, "bv recurrence"),
        ("preterm", "yes|no", "no", "preterm = no"),
        ("preterm", "Preterm|Term", "Preterm", "preterm"),
        ("CST", "I|IV", "IV", "CST = IV"),
        ("weeks", "30|40", "<37", "weeks < 37"),
        ("nugent", "0|8", ">=4", "nugent >= 4"),
        ("group", "preterm|term", "preterm", "preterm"),
        ("diagnosis", "BV|yeast|healthy", "yeast", "yeast"),
        ("status", "BV|healthy", "healthy", "healthy"),
        ("healthy", "yes|no", "yes", "healthy"),
        ("label: status", "yes|no", None, "status"),
        ("healthy", "yes|no", "no", "BV"),
        ("group", "A|B", "A", "BV"),
        ("group", "case|control", "case", "BV"),
        ("nugent", "0|8", ">=7", "BV"),
        ("amsel", "met|not met", "met", "BV"),
        ("Befund", "BV|normal", None, "BV"),
        ("infection", "BV|yeast", "BV", "BV"),
    ],
)
def test_outcome_follows_header_and_positive_value(header, cells, positive, expected_outcome):
    assert infer_outcome(header, cells.split("|"), InputOptions(positive=positive)) == expected_outcome


def test_outcome_option_takes_precedence():
    assert infer_outcome("label", ["0", "1"], InputOptions(outcome=" preterm  birth")) == "preterm birth"
    assert infer_outcome("Befund", ["0", "1"], InputOptions(outcome="bv")) == "BV"
