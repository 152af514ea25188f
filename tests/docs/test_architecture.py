import re

from flowdrop_temporal.engine.state import JOB_MOVES
from flowdrop_temporal.worker.plugin import WORKFLOWS
from tests.docs.pages import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()


def test_the_diagram_of_a_job_is_the_engines_table():
    drawn = re.findall(r"(?m)^    (\w+) --> (\w+)(?::|$)", PAGE)
    assert drawn == [(old, new) for old, moves in JOB_MOVES.items() for new in moves]


def test_every_workflow_type_is_listed():
    assert set(re.findall(r"`(FlowDrop\w+)`", PAGE)) == set(WORKFLOWS)


def test_the_tree_has_every_package_and_every_module_at_the_root():
    package = ROOT / "flowdrop_temporal"
    there = [f"{each.parent.name}/" for each in package.glob("*/__init__.py")]
    there += [each.name for each in package.glob("*.py")]
    assert sorted(re.findall(r"(?m)^  (\w+(?:/|\.py)) ", PAGE)) == sorted(there)
