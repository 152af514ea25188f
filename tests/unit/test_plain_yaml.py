import pytest

from flowdrop_temporal.core.plain_yaml import NotYamlError, loads

BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30)
)
TOWER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(70))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[no, on, y, 2026-01-01, 12:30]", ["no", "on", "y", "2026-01-01", "12:30"]),
        ("[007, 0x1F, .nan, .inf, 1e999]", ["007", "0x1F", ".nan", ".inf", "1e999"]),
        ("[TRUE, false, ~, Null, -3, 1.0, 1e3]", [True, False, None, None, -3, 1.0, 1000.0]),
        ("[1.0E+100, 12345678901234567890]", [1e100, 12345678901234567890]),
        ("['1', \"true\", !!str 2, !!int '3']", ["1", "true", "2", 3]),
        ("{1: a, true: b, z: }", {"1": "a", "true": "b", "z": None}),
        ("a: |\n  1\n", {"a": "1\n"}),
        ("[&a {x: 1, y: 1}, {y: 2, <<: *a}]", [{"x": 1, "y": 1}, {"x": 1, "y": 2}]),
        ("{<<: [{x: 1}, {x: 2}], '<<': 3}", {"x": 1, "<<": 3}),
        ("---\na: 1\n---\n", {"a": 1}),
        ("# nothing", None),
        (r'["\ud83d\ude00", "\uD83D", no]', ["\N{GRINNING FACE}", "\ud83d", "no"]),
    ],
)
def test_only_json_values_come_out(text, value):
    assert repr(loads(text, max_bytes=1000)) == repr(value)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("a: 1\na: 2", "line 2: the key 'a' is there twice"),
        ("a:\n\tb: 1", "line 2: .*never tabs"),
        ("a:\xa01\nb: 2", "line 1 has a no-break space"),
        ("a: 1\nb:\xa02\nc: 3".encode(), "line 2 has a no-break space"),
        ("a: {{ name }}", "begins with { needs quotes"),
        ("a: !python/name:os.system x", "tag .* is not supported"),
        ("a: !!python/object/apply:int []", "tag .* is not supported"),
        ("a: 1\n---\nb: 2", "line 3: a second document"),
        ("a: &a [*a]", r"\*a names no anchor"),
        ("<<: text", "merges maps"),
        (b"a: \xff", "not UTF-8"),
        ("a: \0", "control character"),
        ("a: \ud800", "surrogate"),
        (r'["\ud800", "\UFFFFFFFF"]', "escape"),
        pytest.param("[" * 64 + "]" * 64, "more than 63 levels", id="deep"),
        pytest.param("[" * 100_000, "nest", id="very deep"),
        pytest.param(TOWER, "more than 63 levels", id="deep by aliases"),
        pytest.param(BOMB, "aliases expand to more than 100,000 values", id="alias bomb"),
        pytest.param(f"[&a {'x' * 2**19}, *a, *a]", "past the size limit", id="long alias"),
        pytest.param("%TAG !a! b\n" * 101, "more than 100 %TAG", id="directives"),
    ],
)
def test_a_fault_is_named(text, fault):
    with pytest.raises(NotYamlError, match=fault):
        loads(text, max_bytes=2**20)


def test_the_first_of_many_merged_maps_wins():
    maps = ", ".join(f"{{k{n}: 1, all: {n}}}" for n in range(20_000))
    merged = loads(f"{{<<: [{maps}], k1: own}}", max_bytes=2**20)
    assert (len(merged), merged["all"], merged["k1"]) == (20_001, 0, "own")


def test_the_slower_parser_reads_only_so_much(monkeypatch):
    monkeypatch.setattr("flowdrop_temporal.core.plain_yaml.MAX_SLOW_VALUES", 10)
    with pytest.raises(NotYamlError, match="write those characters as they are"):
        loads(r'["\ud83d\ude00"' + ", a" * 10 + "]", max_bytes=2**20)
