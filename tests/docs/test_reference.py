"""docs/python.md against the package."""

import inspect
import re

import pytest

import flowdrop_temporal
from flowdrop_temporal import FlowDrop, Run
from flowdrop_temporal.api import create_app
from tests.docs.pages import ROOT

TABLES = re.sub(r"(?s)```.*?```", "", (ROOT / "docs/python.md").read_text(encoding="utf-8"))
CALLS = dict(re.findall(r"`(?:await )?(\w+)\(([^`]*)\)`", TABLES))
PUBLIC = {name: getattr(flowdrop_temporal, name) for name in flowdrop_temporal.__all__}
METHODS = {
    name: method
    for kind in (FlowDrop, Run)
    for name, method in inspect.getmembers(kind, inspect.isfunction)
    if not name.startswith("_") and name != "launch"  # which the API and the commands use
}


def test_every_public_name_and_method_is_there():
    assert [name for name in PUBLIC if not re.search(rf"`(@|await )?{name}\b", TABLES)] == []
    assert METHODS.keys() - CALLS.keys() == set()


@pytest.mark.parametrize("name", sorted(CALLS))
def test_each_signature_names_parameters_that_exist(name):
    function = (PUBLIC | METHODS | {"create_app": create_app})[name]
    real = inspect.signature(function).parameters
    assert [each for each in re.findall(r"\w+", CALLS[name]) if each not in real] == []
