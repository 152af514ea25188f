"""Regular expressions, bare or as PHP writes them."""

import pytest

from flowdrop_temporal.expressions import ExpressionError, evaluate, search


@pytest.mark.parametrize(
    ("pattern", "text", "found"),
    [
        ("b+", "abc", True),
        ("/^B/", "b", False),
        ("/^B/im", "a\nb", True),
        ("#a . b#sx", "a\nb", True),
        ("/b/A", "ab", False),
        (r"/a\/b/", "a/b", True),
        ("/usr/bin", "/usr/bin", True),
        (r"(?i)(?<x>\p{Lu})\1[[:digit:]]", "Éé1", True),
    ],
)
def test_search(pattern, text, found):
    assert search(pattern, text) is found


def test_ignoring_case_keeps_the_meaning_of_escapes():
    assert search(r"^\D[a-c]$", "xB", ignore_case=True)
    assert not search(r"^\D[a-c]$", "1B", ignore_case=True)


def test_a_bad_pattern_is_named():
    with pytest.raises(ExpressionError, match=r'"\[a" is not a regular expression'):
        search("[a", "")


def test_replace_takes_keys_that_are_longer_than_a_pattern_s_plain_text():
    long = "some words. " * 300
    template = "{{ text|replace({(long): 'L', 'x': 'y'}) }}"
    assert evaluate("twig", template, {"text": f"x{long}x", "long": long}) == "yLy"
