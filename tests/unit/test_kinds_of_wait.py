"""A kind of wait is one module, and no other file asks which kind a wait is."""

import ast
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import flowdrop_temporal
from flowdrop_temporal.jobs.children import Child
from flowdrop_temporal.jobs.waits import KINDS, Wait
from flowdrop_temporal.jobs.waits.answerable import Answerable
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets
from flowdrop_temporal.protocol.activities import JobReply
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.worker.plugin import WORKFLOWS

PACKAGE = Path(flowdrop_temporal.__file__).parent
REQUIRED = {"workflow": {"child": Child("await", "child")}, "temporal_activity": {"context": {}}}


@pytest.mark.parametrize("type", KINDS)
def test_a_kind_is_read_back_as_its_own_class(type):
    reply = JobReply(KINDS[type](id="an-id", expires_in=1.5, **REQUIRED.get(type, {})))
    assert unpack(pack(reply), JobReply) == reply


def test_each_kind_has_a_module_of_its_own_and_a_workflow_that_workers_serve():
    files = {sys.modules[kind.__module__].__file__ for kind in KINDS.values()}
    assert len(files) == len(KINDS)
    assert {kind.workflow_type for kind in KINDS.values()} <= {None, *WORKFLOWS}


def test_no_file_compares_the_type_of_a_wait():
    subjects = ("wait", "interrupt", "prompt", "outcome")
    found = [
        f"{path.relative_to(PACKAGE)}: {ast.unparse(part)}"
        for path in PACKAGE.rglob("*.py")
        for part in ast.walk(ast.parse(path.read_text()))
        if isinstance(part, ast.Compare)
        and (left := ast.unparse(part.left)).endswith((".type", "['type']"))
        and any(subject in left for subject in subjects)
    ]
    assert found == []


@pytest.mark.parametrize("type", [each for each in KINDS if each != "temporal_activity"])
def test_a_kind_that_becomes_an_interrupt_can_be_shown_from_a_memo(type):
    wait = KINDS[type](id="an-id", expires_in=1.5, **REQUIRED.get(type, {}))
    assert wait.bare().shown() == wait.shown() or wait.is_added
    assert not wait.bare().is_added  # clients of the first release read memos too


@pytest.mark.parametrize("kind", [k for k in KINDS.values() if issubclass(k, Answerable)])
def test_a_kind_that_is_answered_names_the_workflow_that_takes_the_answer(kind):
    assert kind.workflow_type


@dataclass(frozen=True, kw_only=True)
class Novel(Wait):
    """A kind that overrides nothing. It has no `type` of its own, so it stays out of `KINDS`."""

    message: str | None = None
    topic: str | None = None


def test_a_kind_shows_its_own_fields_in_its_context():
    shown = Novel(type="novel", message="Well?", topic="tea").shown()
    assert (shown.message, shown.context) == ("Well?", {"topic": "tea"})


def test_a_kind_hides_secrets_unless_it_says_otherwise():
    secrets = Secrets(None)
    secrets.protect("k7Qw2Zr9xB")
    wait = Novel(type="novel", topic="key k7Qw2Zr9xB")
    assert wait.masked(secrets, None).topic == "key <secret>"
    assert "key k7Qw2Zr9xB" in wait.made_by_node()
