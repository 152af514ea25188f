"""Twig's tags, syntax and escaping."""

import json
import re

import pytest

from flowdrop_temporal.expressions import ExpressionError, evaluate, validate

rule = pytest.mark.rule
cases = pytest.mark.parametrize

VARIABLES = {"n": 2, "tag": "<b>", "list": [{"key": "a"}, {"key": "b"}], "map": {"x": 1, "7": None}}


@rule("LANG-7")
@cases(
    ("template", "text"),
    [
        ("{{ n }}", "2"),
        ("{{ true }}|{{ false }}|{{ null }}|{{ 1.0 }}|{{ 0.1 + 0.2 }}", "1|||1|0.3"),
        ("{{ 1e20 }} {{ map|raw }}", '1.0E+20 {"x":1,"7":null}'),
        ("[{{ no }}{{ no.such[0] }}{{ n.x }}{{ no|upper }}{{ no|join }}]", "[]"),
        ("""<i>{{ tag ~ "&'\\"" }}""", "<i>&lt;b&gt;&amp;&#039;&quot;"),
        ("{{ tag|raw }} {{ tag|e }} {{ tag|raw|upper }}", "<b> &lt;b&gt; &lt;B&gt;"),
        ("{{ '<i>' }} {{ n ? '<i>' : tag }} {{ no ? '<i>' : tag }}", "<i> <i> &lt;b&gt;"),
        ("{{ no ?? tag }} {{ no ?? tag|raw }} {{ tag ?: '' }}", "&lt;b&gt; <b> &lt;b&gt;"),
        ('{{ "#{tag}" }} {{ [tag] }}', "&lt;b&gt; [&quot;&lt;b&gt;&quot;]"),
        ("{% autoescape false %}{{ tag }}{% endautoescape %}{{ tag }}", "<b>&lt;b&gt;"),
        ("{% autoescape 'url' %}{{ tag }}{% endautoescape %}", "%3Cb%3E"),
        ("{% set s %}<i>{{ tag }}{% endset %}{{ s }}", "<i>&lt;b&gt;"),
        ("{% apply replace({x: tag}) %}x{% endapply %}", "&lt;b&gt;"),
        ("{% apply upper|raw %}<i>{% endapply %}", "<I>"),
        ("{{ (tag ~ '\\n')|nl2br }}{{ tag|raw|nl2br }}", "&lt;b&gt;<br />\n<b>"),
    ],
)
def test_a_template_gives_a_string_with_its_values_escaped(template, text):
    rendered = evaluate("twig", template, VARIABLES)
    assert (rendered, type(rendered)) == (text, str)


@cases(
    ("template", "text"),
    [
        ("{% if n > 2 %}a{% elseif n > 1 %}b{% else %}c{% endif %}", "b"),
        ("{% if '0' or [] or no %}a{% else %}c{% endif %}", "c"),
        ("{% for i in list %}{{ i.key }}{% if not loop.last %},{% endif %}{% endfor %}", "a,b"),
        ("{% for k, v in map %}{{ loop.index }}{{ k }}{{ v }} {% endfor %}", "1x1 27 "),
        ("{% for i in 0..n %}{{ i }}{{ loop.revindex0 }}{% endfor %}", "021120"),
        ("{% for i in no %}a{% else %}none{% endfor %}", "none"),
        ("{% for i in [1] %}{% for j in 1..2 %}{{ loop.parent.loop.length }}"
         "{% endfor %}{{ loop.index }}{% endfor %}", "111"),
        ("{% for i in 1..3 %}{% set n = n + i %}{% set m = 1 %}{% endfor %}{{ n ~ m ~ i }}", "8"),
        ("{% for n in 5..6 %}{% endfor %}{{ n }}", "2"),
        ("{% set a, n = n, 3 %}{% do n + 1 %}{{ a }}{{ n }}", "23"),
        ("{% with {a: 1} %}{{ a }}{{ n }}{% endwith %}{{ a }}", "12"),
        ("{% with {a: 1} only %}{{ a }}{{ n }}{% endwith %}", "1"),
        ("{{ _self.m(1) }}{% macro m(a, b = 5) %}<{{ a ~ b ~ n }}>{% endmacro %}", "<15>"),
        ("{% import _self as my %}{% macro m() %}a{% endmacro m %}{{ my.m() }}", "a"),
        ("{% verbatim %}{{ n }}{% if %}{% endverbatim %}", "{{ n }}{% if %}"),
        ("a \n{{- n -}}\n b{# {{ n }} #}\nc\n {{~ n ~}} \n", "a2bc\n2\n"),
        ("{% if n %}\na\r\n{% endif %}\n{{ n }}\n", "a\n2\n"),
        ('{"a": {"b": {{ {c: {d: "}}"}}.c.d }}}}', '{"a": {"b": }}}}'),
        ("{{ list.0.key }}{{ list[1]['key'] }}{{ [[1, 2]].0.1 }}{{ map.('x') }}", "ab21"),
        ("{{ {0: 'sun', 61: 'rain'}[61] }}{{ {1: 'a'}['1'] }}{{ {2: 'b'}[2.0] }}", "rainab"),
        ("{{ n > 1 ? 'a' : 'b' }}{{ no ? 'c' }}{{ 'n' ~ n * 2 }}{{ -7 // 2 }}", "an4-4"),
        ("{{ 'abcd'[1:2] }}{{ 'abcd'[:1] }}{{ 'abcd'[-1:] }}", "bcad"),
        ('{{ "a#{n + 1}b#{list[0]["key"]}" }}', "a3ba"),
        ("{{ [...[1], n]|join }} {{ {n, ...map}|keys|join }}", "12 nx7"),
        ("{{ 'b' in tag }},{{ '2' in [n] }},{{ 1 not in map }},{{ 1 <=> n }}", "1,1,,-1"),
        ("{{ 6 b-and 3 }}{{ 6 b-or 3 }}{{ 6 b-xor 3 }}", "275"),
        ("{{ [1, 2] has some v => v > 1 }},{{ [1, 2] has every v => v > 1 }}", "1,"),
        ("{{ map.7 is defined }},{{ map.y is defined }},{{ no.a is not defined }}", "1,,1"),
        ("{{ 0 is empty }},{{ [] is empty }},{{ no is null }},{{ 0 is none }}", ",1,1,"),
        ("{{ n is even }},{{ n is odd }},{{ 6 is divisible by(n) }}", "1,,1"),
        ("{{ n is same as('2') }},{{ map is iterable }},{{ map is sequence }}", ",1,"),
    ],
)  # fmt: skip
def test_tags_and_operators(template, text):
    assert evaluate("twig", template, VARIABLES) == text


def test_a_template_builds_json_from_parallel_lists():
    template = """{% autoescape false %}{% set skies = {0: 'clear', 61: 'rain'} %}
    {"id": {{ ('in-' ~ place)|lower|replace({' ': '-'})|json_encode }}, "days": [
      {% for i in 0..(days|length - 1) %}
      [{{ days[i]|date('D')|json_encode }}, {{ skies[codes[i]]|default('?')|json_encode }}]
      {{ loop.last ? '' : ',' }}
      {% endfor %}
    ]}{% endautoescape %}"""
    variables = {"place": 'Le "Puy"', "days": ["2024-03-01", "2024-03-02"], "codes": [61, 5]}
    assert json.loads(evaluate("twig", template, variables)) == {
        "id": 'in-le-"puy"',
        "days": [["Fri", "rain"], ["Sat", "?"]],
    }


@cases(
    ("template", "text"),
    [
        ("{{ -n ** 2 }} {{ (-n) ** 2 }} {{ 2 ** -n }} {{ -no ?? 1 }}", "-4 4 0.25 0"),
        ("{{ no starts with '' }},{{ tag ends with no }},{{ tag ends with '>' }}", ",,1"),
        ("{{ tag matches '/x/' }} {{ (tag matches '/b/')|json_encode }}", "0 true"),
        ("{{ attribute(map, 'y') is defined }},{{ attribute(map, 7) is defined }}", ",1"),
        ("{{ {a: 1, b: 2, c: 3}|batch(2, 0)|raw }}", '[{"a":1,"b":2},{"c":3,"0":0}]'),
        ("{{ {a: 1}|merge([2])|merge([3])|join }} {{ {...[1], ...[2]}|join }}", "123 12"),
        ("{% macro m(a) %}{{ varargs|join }}{% endmacro %}{{ _self.m(1, 2, 3) }}", "23"),
        ("{% for a in [] %}{% else %}{% set n, b = 3, 4 %}{% endfor %}{{ n }}{{ b }}", "3"),
        ("{% apply trim %} <i>{{ tag }} {% endapply %}", "<i>&lt;b&gt;"),
        ("{% apply replace({x: 'y'}) %}<i>{% endapply %}", "&lt;i&gt;"),
        ("{{ '<i> <b>'|spaceless }}{{ tag|spaceless }}", "<i><b>&lt;b&gt;"),
        ("{% autoescape 'url' %}{{ '&'|e }}{% endautoescape %}", "%26amp%3B"),
        ("{% autoescape 'js' %}{{ -n }}{{ ' '|e('js') }}{% endautoescape %}", r"-2\u0020"),
        ("{{ '\\0'|e('html_attr') }}", "&#xFFFD;"),
        ("""{{ '<a title="1>0">b</a>'|striptags }} {{ 'a,b'|split(',', 0)|length }}""", "b 1"),
        ("{{ '%x'|format(-2) }} {{ _charset }}", "fffffffffffffffe UTF-8"),
    ],
)
def test_corners_in_which_twig_is_followed(template, text):
    assert evaluate("twig", template, VARIABLES) == text


def test_a_template_does_not_change_its_variables():
    variables = {"a": [2, 1]}
    template = "{% set a = a|sort|merge([3]) %}{% set b = 1 %}{{ a }}"
    assert evaluate("twig", template, variables) == "[1,2,3]"
    assert variables == {"a": [2, 1]}


@rule("LANG-7", "LANG-13")
@cases(
    ("template", "cause"),
    [
        ("a\n {{ n", '"{{" is never closed (line 2, column 2)'),
        ("{# a", "the comment is never closed"),
        ("{% verbatim %}", "verbatim is never closed"),
        ("{{ }}", 'expected a value but found "}}"'),
        ("{% if n %}", "expected {% endif %} but found the end"),
        ("{% if n %}{% endfor %}", 'unexpected tag "endfor" before {% endif %}'),
        ("{% if false %}{{ n|nope }}{% endif %}", 'there is no filter "nope"'),
        ("{{ n is nope }}", 'there is no test "nope"'),
        ("{{ n|replace }}", 'filter "replace": missing a required argument'),
        ("{{ _self }}", "a template has no name"),
        ("{% set null = 1 %}", '"null" cannot be the name of a variable'),
        ("{{ list|map(true => 1) }}", '"true" cannot be the name of a variable'),
        ("{% macro m(varargs) %}{% endmacro %}", "varargs is the name of"),
        ("{{ no|upper is defined }}", "only a variable or a member can be defined"),
        ("{{ _self.nope() }}", 'there is no macro "nope"'),
    ],
)
def test_a_template_that_does_not_compile_says_so(template, cause):
    message = re.escape(f"twig failed to compile: {cause}")
    with pytest.raises(ExpressionError, match=message):
        validate("twig", template)
    with pytest.raises(ExpressionError, match=message):
        evaluate("twig", template, VARIABLES)


@rule("LANG-7", "LANG-13")
@cases(
    ("template", "cause"),
    [
        ("a\n{{ 1 / 0 }}", "division by zero (line 2, column 6)"),
        ("{{ list + 1 }}", "an array is not a number"),
        ("{{ n|merge([]) }}", "merge needs a list or a map, not a number"),
        ("{{ n starts with '2' }}", "a number starts and ends with nothing"),
        ("{{ cycle([], 1) }}", "cycle needs a list that is not empty"),
        ("{% with tag %}{% endwith %}", "with needs a map, not a string"),
        ("{{ tag|json_encode(1) }}", "json_encode knows only the flags"),
        ("{{ date().timestamp }}", "a date has no members"),
        ("{{ 2027|date('Y') }}", '"2027" could be a date in digits'),
        ("{{ 'now'|date_modify('noon') }}", '"noon" is not a shift'),
        ("{{ 'soon'|date }}", '"soon" is not a date'),
        ("{{ '%s %s'|format(1) }}", 'format has no value for "%s"'),
        ("{{ range(1, 5, 0) }}", "the step of a range cannot be 0"),
    ],
)
def test_a_template_that_compiles_is_valid_though_it_fails_to_render(template, cause):
    validate("twig", template)
    with pytest.raises(ExpressionError, match=re.escape(f"twig failed to evaluate: {cause}")):
        evaluate("twig", template, VARIABLES)
