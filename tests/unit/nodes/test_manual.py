"""docs/nodes.md and docs/workflows.md say what the code does."""

import json
import re
from pathlib import Path

import pytest

from flowdrop_temporal import Settings
from flowdrop_temporal.graph.node_type import ABSENT
from flowdrop_temporal.nodes.registry import catalogue_of

ROOT = Path(__file__).parents[3]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def row(type):
    def spelt(name, parameter):
        default = parameter.default
        if parameter.required:
            return f"**`{name}`**"
        if default is ABSENT or default in (None, "") or isinstance(default, list | dict):
            return f"`{name}`"
        is_word = isinstance(default, str) and default.strip()
        return f"`{name}={default if is_word else json.dumps(default)}`"

    public = {n: p for n, p in type.parameters.items() if p.connectable or p.configurable}
    columns = (
        [f"`{type.id}`"],
        [spelt(name, each) for name, each in public.items() if each.connectable],
        [spelt(name, each) for name, each in public.items() if not each.connectable],
        [f"`{name}`" if each.exposed else f"(`{name}`)" for name, each in type.outputs.items()],
    )
    return "| " + " | ".join(", ".join(column) for column in columns) + " |"


OFFERED = [each for each in catalogue_of((), None, Settings()) if each.enabled]


@pytest.mark.parametrize("type", OFFERED, ids=lambda type: type.id)
def test_a_node_type_has_its_row_and_its_choices_are_named(type):
    text = page("nodes.md")
    assert row(type) in text.splitlines()
    choices = [
        choice for each in type.parameters.values() for choice in each.schema.get("enum", ())
    ]
    known = text + page("expressions.md")
    assert [choice for choice in choices if f"`{choice}`" not in known] == []


def test_every_code_of_validation_is_listed():
    source = "".join(path.read_text() for path in ROOT.glob("flowdrop_temporal/graph/*.py"))
    codes = set(re.findall(r'"((?:R\d+|W|CMP|DYN3|ORC|STUB)_[A-Z_]+)"', source))
    assert len(codes) > 40
    assert {code for code in codes if f"`{code}`" not in page("workflows.md")} == set()
