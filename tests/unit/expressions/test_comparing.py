"""Where `==` departs from PHP's, and where it does not."""

import pytest

from flowdrop_temporal.expressions import evaluate

cases = pytest.mark.parametrize


@cases(
    ("a", "b", "is_equal"),
    [
        ("0420", "420", False),
        ("0e123", "0e999", False),
        ("1.10", "1.1", False),
        ("yes", "true", False),
        ({"codes": ["0420"]}, {"codes": ["420"]}, False),
        ({"a": 1, "b": "2"}, {"b": 2, "a": "1"}, True),
        ([1], [1, 2], False),
        (420, "420.0", True),
        (False, "false", True),
        (False, "No", True),
        (True, "FALSE", False),
        (True, "true", True),
        (True, "anything", True),
        (False, None, True),
    ],
)
def test_equality_is_the_same_in_both_languages_and_both_ways_round(a, b, is_equal):
    tests, scope = "[a == b, b == a, not (a != b)]", {"a": a, "b": b}
    assert evaluate("expression_language", tests, scope) == [is_equal] * 3
    template = "{{ a == b }},{{ b == a }},{{ a in [b] }}"
    assert evaluate("twig", template, scope) == ("1,1,1" if is_equal else ",,")


def test_texts_that_spell_numbers_are_ordered_by_value():
    assert evaluate("twig", "{{ ['10', '9.5']|sort|join(' ') }} {{ '9' < '10' }}", {}) == "9.5 10 1"
