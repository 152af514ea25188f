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
