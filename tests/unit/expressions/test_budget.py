"""A runaway expression stops itself, and holds up no other thread."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from flowdrop_temporal.expressions import ExpressionError, budget, evaluate, search, validate

cases = pytest.mark.parametrize

DATA = {"list": list(range(3000)), "text": "a" * 80 + "b"}
NESTED = "{% set d = 1 %}{% for i in 1..50 %}{% set d = [d, d] %}{% endfor %}"
LONG = "{% set s = '%90000s'|format('') %}"
ENDLESS = {
    "loops": ("twig", "{% for a in list %}" * 4 + "{% endfor %}" * 4),
    "macros": (
        "twig",
        "{% macro m(n) %}{{ n ? _self.m(n - 1) ~ _self.m(n - 1) }}{% endmacro %}{{ _self.m(40) }}",
    ),
    "comparison": ("twig", NESTED + "{{ d == d }}"),
    "matches": ("expression_language", "text matches '/^(a|aa)+$/'"),
    "selectors": ("jsonpath", "$.deep" + "[0,0,0,0,0,0,0,0]" * 20 + ".no"),
    "descent in a filter": ("jsonpath", "$[?@" + "..*" * 15 + ".no]"),
    "match()": ("jsonpath", "$[?match(@, '(a|aa)+')]"),
    "=~": ("jsonpath", "$[?@ =~ /^(a|aa)+$/]"),
}


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@cases(("engine", "source"), ENDLESS.values(), ids=list(ENDLESS))
def test_endless_work_is_stopped_while_other_threads_run(monkeypatch, engine, source):
    validate(engine, source)
    monkeypatch.setattr(budget, "MAX_CPU_SECONDS", 0.15)
    turns = 0
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(evaluate, engine, source, DATA | {"deep": nested(50)})
        while wait([work], timeout=0.001).not_done:
            turns += 1
    with pytest.raises(ExpressionError, match=r"evaluate: it takes more than 0\.15 s of CPU time"):
        work.result()
    assert turns > 3  # Work that kept the GIL would give this thread one turn at most.


@cases("name", ["title", "striptags", "spaceless", "upper", "lower", "capitalize", "e"])
def test_a_filter_can_be_stopped_in_the_middle_of_a_long_text(monkeypatch, name):
    ticks = []
    monkeypatch.setattr(budget, "tick", lambda: ticks.append(1))
    evaluate("twig", f"{{% do text|{name} %}}", {"text": ("<b> <" + "a" * 9999) * 200})
    assert len(ticks) > 20


@cases(
    ("template", "cause"),
    [
        (LONG + "{% for i in list %}{% set s = s ~ s %}{% endfor %}", "100,000 characters of text"),
        (LONG + "{% for i in list %}{{ s }}{% endfor %}", "100,000 characters of text"),
        (LONG + "{{ list|join(s) }}", "100,000 characters of text"),
        (LONG + "{{ s|replace({' ': s[:999]}) }}", "100,000 characters of text"),
        (LONG + "{{ list|map(i => s)|json_encode }}", "100,000 characters of text"),
        (LONG + "{{ list|map(i => s ~ i)|length }}", "1 MiB of memory"),
        ("{{ '%99999999d'|format(1) }}", "100,000 characters of text"),
        ("{% for i in 1..22 %}{% set list = list|merge(list) %}{% endfor %}", "10,000 items"),
        ("{{ list|batch(9999999, 0) }}", "10,000 items"),
        (NESTED + "{{ d }}", "10,000 items"),
    ],
)
def test_growth_is_refused_before_it_takes_the_memory(monkeypatch, template, cause):
    validate("twig", template)
    monkeypatch.setattr(budget, "MAX_TEXT_CHARS", 100_000)
    monkeypatch.setattr(budget, "MAX_ITEMS", 10_000)
    monkeypatch.setattr(budget, "MAX_MEMORY_BYTES", 2**20)
    tracemalloc.start()
    try:
        with pytest.raises(ExpressionError, match=f"more than {cause}"):
            evaluate("twig", template, DATA)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 16 * 2**20


def test_memory_that_is_no_longer_used_does_not_count(monkeypatch):
    monkeypatch.setattr(budget, "MAX_MEMORY_BYTES", 2**20)
    template = LONG + "{% for i in 1..500 %}{% set s = s ~ 'a' %}{% endfor %}{{ s|length }}"
    assert evaluate("twig", template, {}) == "90500"


def test_matches_that_repeat_the_data_count_in_full(monkeypatch):
    monkeypatch.setattr(budget, "MAX_ITEMS", 10_000)
    with pytest.raises(ExpressionError, match="more than 10,000 items"):
        evaluate("jsonpath", "$['list', 'list', 'list', 'list']", DATA)


@cases(
    ("engine", "source", "cause"),
    [
        ("twig", "a" * (2**20 + 1), "more than 1,048,576 characters"),
        ("twig", "{% if 1 %}" * 101, "nests more than 100 levels"),
        ("twig", "{% macro m() %}{{ _self.m() }}{% endmacro %}{{ _self.m() }}", "too deeply"),
        ("twig", "{{ 'a'|trim(list|join) }}", "trim takes at most 256 characters"),
        ("expression_language", "(" * 101, "nests more than 100 levels"),
        ("expression_language", "1" + "+1" * 2000, "too deeply"),
        ("expression_language", "1," * 50_001, "more than 100,000 tokens"),
        ("expression_language", "1..9999999999", "at most 1,000,000 items"),
        ("expression_language", "[" * 70 + "]" * 70, "nests more than 63 levels"),
        ("jsonpath", "$" + ".a" * 5000, "at most 10,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_too_long_or_too_deep_is_refused(engine, source, cause):
    with pytest.raises(ExpressionError, match=cause):
        evaluate(engine, source, DATA)


@cases(
    ("pattern", "cause"),
    [
        ("^(a|aa)+$", "takes more than 0.05 s of CPU time"),
        ("(a{1000}){1000}", "repeats to more than 50,000 parts"),
        ("(?R)", "may not call itself"),
        ("a" * 20_001, "at most 20,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_a_runaway_pattern_is_stopped(monkeypatch, pattern, cause):
    monkeypatch.setattr(budget, "MAX_CPU_SECONDS", 0.05)
    with pytest.raises(ExpressionError, match=cause):
        search(pattern, DATA["text"])
