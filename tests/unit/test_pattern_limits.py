"""The limits on an author's regular expression."""

import tracemalloc

import pytest

from flowdrop_temporal.core import bounded_regex
from flowdrop_temporal.core.bounded_regex import PatternError, compile_pattern


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("((a{1000}){1000}){1000}", "repeats to more than 50,000 parts"),
        (r"(?fi)[\x00-\uffff]{10000}", "repeats to more than 50,000 parts"),
        ("(?V1i)" + r"[\w\d]" * 300, "repeats to more than 50,000 parts"),
        ("a" * 1001, "more than 1,000 plain characters in a row"),
        ("(?:aaaa)[a]" * 300, "more than 1,000 plain characters in a row"),
        ("(" * 5000 + ")" * 5000, "nests too deeply"),
        ("(a(?1)?)", "may not call itself"),
        ("a)", "is not a regular expression"),
    ],
    ids=lambda text: text[:30],
)
def test_a_costly_pattern_is_refused_before_it_is_compiled(source, cause):
    with pytest.raises(PatternError, match=cause):
        compile_pattern(source)


def test_a_long_list_of_words_is_within_the_limits():
    words = compile_pattern(rf"\b({'|'.join(f'sku{n}' for n in range(2000))})\b")
    assert words.is_found("see sku1999", 2)
    assert not words.is_found("see sku2000", 2)


def test_a_search_that_saves_many_steps_is_stopped_early(monkeypatch):
    monkeypatch.setattr(bounded_regex, "SECONDS_IF_MEMORY_MAY_GROW", 0.01)
    with pytest.raises(PatternError, match="too much memory or time for a text of 2,000 char"):
        compile_pattern("(?:a(){2000})*[cd]").is_found("a" * 2000, 1)


def test_a_repeated_group_still_reads_a_long_text():
    assert compile_pattern(r"(\w+\s?)*").is_found("some words " * 20_000, 2, "fullmatch")


def test_only_a_few_large_patterns_are_kept_compiled():
    tracemalloc.start()
    try:
        kept = [compile_pattern("(a{50}){50}b")]
        one, _ = tracemalloc.get_traced_memory()
        kept += [compile_pattern(f"(a{{50}}){{50}}{n}") for n in range(20)]
        many, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert many < 8 * one
    assert kept[0].is_found("a" * 2500 + "b", 2)
