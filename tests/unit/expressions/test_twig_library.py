"""Twig's filters and functions."""

import pytest

from flowdrop_temporal.expressions import ExpressionError, evaluate

VARIABLES = {"rows": [{"id": 1, "n": "b"}, {"id": 2, "n": "a"}], "day": "2024-03-01T15:04:05Z"}

CASES = {
    "no|default('x') ~ ''|default('y') ~ false|default('z') ~ 0|default(1)": "xyz0",
    "'éA b'|upper ~ 'ÉA'|lower ~ 'aB c'|capitalize": "ÉA BéaAb c",
    '"it\'s a dog"|title': "It's A Dog",
    "' a\\n'|trim ~ '.b.'|trim('.') ~ ' c '|trim(side='left')": "abc ",
    "'a ab'|replace({'a': 'b', 'ab': 'a', '': 'x'}) ~ 'a.'|replace({'.': 1})": "b aa1",
    "['a,b,c'|split(','), 'a,b,c'|split(',', 2)]": '[["a","b","c"],["a","b,c"]]',
    "['a,b'|split(',', -1), 'abc'|split('', 2), ''|split(',')]": '[["a"],["ab","c"],[""]]',
    "'Paris, FR'|split(',')|first|trim|lower": "paris",
    "['éa'|length, rows|length, no|length, 123|length]": "[2,2,0,3]",
    "['ab'|first, 'ab'|last, {a: 1, b: 2}|last, []|first]": '["a","b",2,false]',
    "'<p>a <b>b</b><!-- c --> 1 < 2'|striptags": "a b 1 < 2",
    "'<p>a <B>b</B></p>'|striptags('<b>')": "a <B>b</B>",
    "' <a> <b> c </b> '|spaceless": "<a><b> c </b>",
    "'%s %03d %.2f %-3s| %x %%'|format('a', 7, 1.005, 'b', 255)": "a 007 1.00 b  | ff %",
    '"%2$s %1$\'*4s %3$+d %3$.1e"|format(1, 2, 30)': "2 ***1 +30 3.0e+1",
    "2.5|round ~ ' ' ~ 1.005|round(2) ~ ' ' ~ 1.19|round(1, 'floor')": "3 1.01 1.1",
    "(-0.2)|round ~ ' ' ~ 1250|round(-2) ~ ' ' ~ (-3)|abs": "0 1300 3",
    "1234.567|number_format ~ ' ' ~ 1234.567|number_format(2, ',', '.')": "1,235 1.234,57",
    "'a b&é/~'|url_encode": "a%20b%26%C3%A9%2F~",
    "{q: 'a b', f: [true, false], no: null}|url_encode": "q=a%20b&f%5B0%5D=1&f%5B1%5D=0",
    "{a: 'é/\"', b: [1.0, 1.05, '1.0', no]}|json_encode": (
        r'{"a":"\u00e9\/\"","b":[1,1.05,"1.0",null]}'
    ),
    "'é/'|json_encode(constant('JSON_UNESCAPED_UNICODE') b-or 64)": '"é/"',
    "[1]|json_encode(constant('JSON_PRETTY_PRINT'))": "[\n    1\n]",
    "'a <é'|e('js') ~ ' <'|e('html_attr') ~ '<'|escape('css')": (
        r"a\u0020\u003C\u00E9&#x20;&lt;\3C "
    ),
    "[1, 2, 3]|join(', ', ' and ') ~ {a: 4}|join": "1, 2 and 34",
    "[1, 2, 3]|join(glue=', ', and=' or ')": "1, 2 or 3",
    "[[1]|merge([2]), {a: 1, b: 1}|merge({a: 2}), no|merge([3])]": '[[1,2],{"a":2,"b":1},[3]]',
    "['ab'|reverse, [1, 2]|reverse, [1, 2, 3]|slice(1, -1), {a: 1}|keys]": '["ba",[2,1],[2],["a"]]',
    "[['10', 9, '8']|sort, ['b', 'a']|sort, {a: 2, b: 1}|sort]": (
        '[["8",9,"10"],["a","b"],{"b":1,"a":2}]'
    ),
    "rows|sort((a, b) => a.n <=> b.n)|column('id')": "[2,1]",
    "rows|sort((a, b) => a.n > b.n)|column('id', 'n')": '{"a":2,"b":1}',
    "[1, 2, 3]|batch(2, 0)": "[[1,2],[3,0]]",
    "rows|filter(r => r.id > 1)|map((r, at) => r.n ~ at)": '["a0"]',
    "rows|find(r => r.n == 'a').id ~ rows|reduce((sum, r) => sum + r.id, 10)": "213",
    "day|date('D') ~ ' ' ~ day|date": "Fri March 1, 2024 15:04",
    "day|date('H:i T', 'Europe/Paris') ~ ' ' ~ 0|date('Y')": "16:04 CET 1970",
    "day|date_modify('+1 day')|date('m-d') ~ (date(day) < date('now'))": "03-021",
    "[range(0, 5, 2), range('c', 'a'), range(0, 1, 0.5)|join(' ')]": (
        '[[0,2,4],["c","b","a"],"0 0.5 1"]'
    ),
    "[min(2, 1), max({a: 2, b: 3}), cycle([4, 5], 3), attribute(rows.0, 'id')]": "[1,3,5,1]",
    "[0.00001, 1.5e16, 1e17, '1e-05']|json_encode": '[1.0e-5,15000000000000000,1.0e+17,"1e-05"]',
    "[range('1', '3'), range('9', '10')]": '[["1","2","3"],[9,10]]',
    "day|date('e T p', '+02:00') ~ day|date(' e T p', false)": "+02:00 GMT+0200 +02:00 Z Z Z",
    "'1 Mar 2024 10:00 EST'|date('e T p', false)": "EST EST -05:00",
    "day|date('T p', 'Europe/London')": "GMT +00:00",
    "['/a/users' matches '/a/users', '/a/img' matches '\\\\/a/img']": "[true,true]",
    "[random(5, 5), random(['a']), random(3) in 0..3]": '[5,"a",true]',
}


@pytest.mark.parametrize(("expression", "text"), CASES.items(), ids=list(CASES))
def test_filters_and_functions(expression, text):
    assert evaluate("twig", "{{ (" + expression + ")|raw }}", VARIABLES) == text


@pytest.mark.parametrize(
    ("expression", "cause"), [("cycle([1, 2], -1)", "negative"), ("'a' matches '/a/gi'", "flag g")]
)
def test_what_would_give_another_result_than_in_php_is_an_error(expression, cause):
    with pytest.raises(ExpressionError, match=cause):
        evaluate("twig", "{{ " + expression + " }}", {})
