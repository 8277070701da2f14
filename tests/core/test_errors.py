import pytest

from bvkit.core.errors import InputError, format_as_flags


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Pass `overwrite=True`.", "Pass --overwrite."),
        ("`check_habitat=False`", "--no-check-habitat"),
        ("`taxa_in='rows'` or `min_depth=1`", "--taxa-in rows or --min-depth 1"),
        ("`pair='a vs b'`", "--pair 'a vs b'"),
        ("Column '`woman`' and `bvkit datasets`", "Column '`woman`' and `bvkit datasets`"),
    ],
)
def test_keywords_are_respelled_as_flags(text, expected):
    assert format_as_flags(text) == expected


def test_input_error_lists_its_parameters():
    assert InputError("Change `output`, or pass `overwrite=True`.").parameters == ("output", "overwrite")
