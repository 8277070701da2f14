import pytest

from bvkit.cohort.label_parser import parse_labels
from bvkit.cohort.labels import MERGED_LABEL, format_labels
from bvkit.core.errors import InputError
from bvkit.core.settings.input import InputOptions


def parse_column(header, cells, **options):
    cells = cells.split("|") if isinstance(cells, str) else cells
    return parse_labels(cells, header, [f"s{n}" for n in range(len(cells))], "m.csv", InputOptions(**options))


@pytest.mark.parametrize(
    ("header", "cells", "kind", "expected_y"),
    [
        ("score", "0|6|7|10.0||NA|n/a", "nugent", [0, 0, 1, 1, -1, -1, -1]),
        ("Nugent score", "0|1|1", "nugent", [0, 0, 0]),
        ("Nugent", "0.5|5.6|6.5|7|8,5", "nugent", [0, 0, 0, 1, 1]),
        ("Nugent.score", "2|no Nugent Score|9|not scored|No slide", "nugent", [0, -1, 1, -1, -1]),
        ("nugent", "0|3|5", "nugent", [0, 0, 0]),
        ("nugent_bv", "0|1", "nugent", [0, 1]),
        ("nugent", "Low|intermediate|HIGH|", "nugent", [0, 0, 1, -1]),
        ("cat", "0-3|4\u20136|7 - 10", "nugent", [0, 0, 1]),
        ("cat", "0-3|04-Jun|10-Jul|2024-07-10", "nugent", [0, 0, 1, 1]),
        ("cat", "Normal|Intermediate|BV", "nugent", [0, 0, 1]),
        ("nugent", "0-6|7-10", "nugent", [0, 1]),
        ("nugent", "8|0-3|2|7-10", "nugent", [1, 0, 0, 1]),
        ("amsel", "pos|neg|Pos|unknown", "amsel", [1, 0, 1, -1]),
        ("Amsel criteria", "0|2|3|4", "amsel", [0, 0, 1, 1]),
        ("Amsel-BV", "clinBV|noBV", "amsel", [1, 0]),
        ("status", "BV+|BV-", "binary", [1, 0]),
        ("status", "No BV|BV|healthy", "binary", [0, 1, 0]),
        ("bv", "TRUE|False|.", "binary", [1, 0, -1]),
    ],
)
def test_unambiguous_labels_are_parsed(header, cells, kind, expected_y):
    labels = parse_column(header, cells)
    assert (labels.kind, labels.y.tolist()) == (kind, expected_y)


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("nugent", "1|8|99", "sample 's2' has '99'"),
        ("nugent", "1|8|-1", "sample 's2' has '-1'"),
        ("nugent", "1|8|10.5", "not a number from 0 to 10"),
        ("nugent", "1|8|3|poor slide", "'poor slide'"),
        ("value", "4|4.5|5|7", "'4.5', which is not an integer"),
        ("nugent", "1|2|3", "`positive`"),
        ("amsel", "1|2", "`positive`"),
        ("group", "A|B", "`positive`"),
        ("healthy", "yes|no", "`positive`"),
        ("status", "BV|no BV|BV?", r"'BV\?'"),
        ("status", "BV|healthy|yeast", "`negative`"),
        ("status", "|NA", "no values"),
    ],
)
def test_ambiguous_or_invalid_labels_raise(header, cells, message):
    with pytest.raises(InputError, match=f"m.csv.*{message}"):
        parse_column(header, cells)


def test_positive_and_negative_options_define_classes():
    assert parse_column("group", "A|b|B|", positive="B").y.tolist() == [0, 1, 1, -1]
    assert parse_column("code", "0|7.0", positive="7").y.tolist() == [0, 1]
    assert parse_column("group", "A|B|C", positive="A", negative=("C",)).y.tolist() == [1, -1, 0]
    assert parse_column("cat", "low|intermediate|high", positive="high").category.tolist() == [0, 1, 2]
    for positive in ("A", "D"):
        with pytest.raises(InputError, match="'B', 'C'"):
            parse_column("group", "A|B|C", positive=positive)


def test_drop_intermediate_marks_scores_4_to_6_missing():
    labels = parse_column("nugent", "3|4|6|7", drop_intermediate=True)
    assert labels.y.tolist() == [0, -1, -1, 1]
    assert "0-3" in labels.definition
    with pytest.raises(InputError, match="`drop_intermediate=True`"):
        parse_column("amsel", "yes|no", drop_intermediate=True)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("nugent_score", "0|1|"),
        ("nugent", "low|high"),
        ("amsel", "yes|no|"),
        ("bv", "1|0"),
        ("nugent", "yes|no"),
    ],
)
def test_formatted_labels_round_trip(header, cells):
    labels = parse_column(header, cells)
    reparsed = parse_column(MERGED_LABEL, format_labels(labels))
    assert (reparsed.kind, reparsed.y.tolist(), reparsed.category.tolist()) == (
        labels.kind,
        labels.y.tolist(),
        labels.category.tolist(),
    )


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("nugent", "1|1|1"),
        ("nugent", "1|" * 60),
        ("Nugent", "0|1|0|1.0||NA"),
        ("nugent_cat", "0|1"),
        ("Amsel_score", "0|1|0"),
        ("gram_score", "0|1"),
        (MERGED_LABEL, "0|1"),
    ],
)
def test_zero_and_one_that_may_be_scores_require_positive(header, cells):
    with pytest.raises(InputError, match="may be low"):
        parse_column(header, cells)
    cutoff = ">=3" if "Amsel" in header else ">=7"
    assert parse_column(header, cells, positive=cutoff).y.max() == 0
    assert parse_column(header, cells, positive="1").y.max() == 1


@pytest.mark.parametrize("header", ["nugent", "Amsel_score", MERGED_LABEL])
def test_many_zeros_and_ones_are_diagnoses(header):
    assert parse_column(header, ["0", "1"] * 25).y.tolist() == [0, 1] * 25


@pytest.mark.parametrize("header", ["Nugent score (0-10)", "score_nugent", "nugent_score_v1"])
def test_score_header_makes_zero_and_one_scores(header):
    assert parse_column(header, "0|1").score.tolist() == [0, 1]


def test_range_0_to_6_has_no_category():
    assert parse_column("nugent", "0-6|7-10").category.tolist() == [-1, -1]


def test_low_amsel_counts_are_negative():
    assert parse_column("amsel_score", "0|1|2").y.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("header", "cells"), [("bv", "0|1|9"), ("nugent", "0|1|9|" * 20), ("amsel", "0|3|8")]
)
def test_missing_value_code_is_not_a_nugent_score(header, cells):
    with pytest.raises(InputError, match=r"missing-value code|from 0 to 4"):
        parse_column(header, cells)


@pytest.mark.parametrize("header", ["symptom_score", "bv_symptom_score", "pain", "parity"])
@pytest.mark.parametrize("cells", ["0|3|5|8|10", "0-3|4-6|7-10", "low|medium|high"])
def test_other_scales_are_nugent_only_with_outcome_bv(header, cells):
    with pytest.raises(InputError, match=r"requires two classes.*`outcome='BV'`"):
        parse_column(header, cells)
    assert parse_column(header, cells, outcome="bacterial vaginosis").kind == "nugent"


def test_comparison_dichotomizes_a_numeric_column():
    labels = parse_column("weeks", "36,5|37|40|NA", positive="< 37")
    assert (labels.kind, labels.y.tolist(), labels.category.max()) == ("binary", [1, 0, 0, -1], -1)
    assert parse_column("symptom_score", "6|7", positive=">=7").kind == "binary"
    assert parse_column("molBV", "-0.4|6.9|7.2", positive=">=7").y.tolist() == [0, 0, 1]
    assert parse_column("pH", "<=4.5|>4.5", positive=">4.5").y.tolist() == [0, 1]
    with pytest.raises(InputError, match="sample 's1' has 'term'"):
        parse_column("weeks", "30|term", positive="<37")
