"""Changing a file's text only where its value has changed."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from flowdrop_temporal.api.store import writing
from flowdrop_temporal.graph.files import read_document


def amended(path, text, change, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    old = read_document(path)
    change(new := json.loads(json.dumps(old)))
    content = writing.amended(path, old, new)
    return content and content.decode(encoding)


def put(*place, value):
    def change(document):
        for key in place[:-1]:
            document = document[key]
        if value is ...:
            del document[place[-1]]
        elif isinstance(document, list):
            document.insert(place[-1], value)
        else:
            document[place[-1]] = value

    return change


@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        ("é: '😀'\nb:   1  # why\n", put("b", value=2), "é: '😀'\nb: 2  # why\n"),
        ("a: 1\n# of b\nb: 2 # gone\nc: 3", put("b", value=...), "a: 1\n# of b\nc: 3"),
        (
            "a:\n    x: 1\n\n# of b\nb: 2\n",
            put("a", "y", value="no"),
            "a:\n    x: 1\n    'y': 'no'\n\n# of b\nb: 2\n",
        ),
        ("a:\n- x # 1\n- z # 3\n", put("a", 1, value="w"), "a:\n- x # 1\n- w\n- z # 3\n"),
        ("a:\n  # kept\n  - x\nb: 1\n", put("a", value=[]), "a: []\n# kept\nb: 1\n"),
        (
            "a: { x: 1,  z: [1] } # c\n",
            put("a", "w", value="a, b"),
            "a: { x: 1,  z: [1], w: 'a, b' } # c\n",
        ),
        ("a: [\n  1, # one\n  2\n]\n", put("a", 2, value=3), "a: [\n  1, # one\n  2,\n  3\n]\n"),
        ("a: |\n  one\n\nb: 1\n", put("a", value="one\ntwo\n"), "a: |\n  one\n  two\n\nb: 1\n"),
        ("a: x # c\n", put("a", value="one\ntwo"), 'a: "one\\ntwo" # c\n'),
        ("a:\nb: 1\n", put("a", value={"k": [1]}), "a: {k: [1]}\nb: 1\n"),
        ("a: &n {k: 1}\nb: *n\n", put("a", "k", value=2), "a: &n {k: 2}\nb: {k: 1}\n"),
        (
            "a: &n {k: 1}\nb:\n  <<: *n\n",
            put("b", "k", value=2),
            "a: &n {k: 1}\nb:\n  <<: *n\n  k: 2\n",
        ),
        ("---\r\na: 1\r\n...\r\n", put("b", value=2), "---\r\na: 1\r\nb: 2\r\n...\r\n"),
        ("a: 1\r\nb: 2\nc: 3\n", put("d", value=4), "a: 1\r\nb: 2\nc: 3\nd: 4\n"),
        ("# top\ra: 1\r", put("b", value=2), "# top\ra: 1\rb: 2\r"),
        ("a: |  # why\n  x\n", put("a", value="x\nz\n"), "a: |  # why\n  x\n  z\n"),
        ("a: &n >- # why\n  x\nb: 1\n", put("a", value="z"), "a: &n z # why\nb: 1\n"),
        ("\ufeffa: 1\n", put("a", value=2), "\ufeffa: 2\n"),
        ("a: &n {k: 1}\nb: *n\n", put("a", value=...), None),
    ],
)
def test_all_else_stays(tmp_path, before, change, after):
    result = amended(tmp_path / "a.yml", before, change)
    assert result == after


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_the_encoding_stays(tmp_path, encoding):
    assert amended(tmp_path / "a.yml", "\ufeffé: 1", put("é", value=2), encoding) == "\ufeffé: 2"


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_keeps_its_indent(tmp_path, indent):
    before, after = {"a": {"b": [1]}, "e": []}, {"a": {"b": [1], "c": {"d": None}}, "e": []}
    result = amended(
        tmp_path / "a.json", json.dumps(before, indent=indent), put("a", "c", value={"d": None})
    )
    assert result == json.dumps(after, indent=indent)


@pytest.mark.parametrize("string", [r"\ud83d\ude00", "a\u2028b", "\x7f\x92", r"\/ \" \\"])
def test_json_keeps_strings_that_yaml_would_refuse(tmp_path, string):
    before = f'{{"{string}": {{"a":   "{string}", "b": 1}}}}'
    change = put(json.loads(f'"{string}"'), "b", value=2)
    assert amended(tmp_path / "a.json", before, change) == before.replace("1}", "2}")


TEXT = st.sampled_from(["a", "b", "", "no", "1", "- x", "a: b", "# c", "é\n", " a\nb", "x\n\ny\n"])
KEYS = st.sampled_from(["a", "b", "no", "1", "- x", "a: b", "# c"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(VALUES, VALUES, st.sampled_from([True, False, None]))
def test_any_change_can_be_made(tmp_path_factory, old, new, flow):
    path = tmp_path_factory.getbasetemp() / "any.yml"
    text = yaml.safe_dump({"first": 1, "it": old}, default_flow_style=flow)
    result = amended(path, f"# top\n{text}# end\n", put("it", value=new))
    assert result.startswith("# top\n") and result.endswith("# end\n")
    path.write_text(result)
    assert read_document(path) == {"first": 1, "it": new}
