"""The specification's conformance cases, from the folder that FLOWDROP_FIXTURES names."""

import json
import os
from pathlib import Path

import pytest

from flowdrop_temporal.core import values
from tests.conformance import operations, storage

FOLDER = os.environ.get("FLOWDROP_FIXTURES")
__test__ = bool(FOLDER)

CASES = sorted(Path(FOLDER).rglob("*.json")) if FOLDER else []
NOT_SUPPORTED = {
    "validate-snapshot": "snapshots are not built, as Temporal keeps a run's state",
}
OVER_HTTP = storage.OPERATIONS


@pytest.fixture(params=CASES, ids=lambda path: path.stem)
def case(request):
    """With the server that it needs, which cannot be started from within an async test."""
    case = json.loads(request.param.read_bytes())
    if reason := NOT_SUPPORTED.get(case["operation"]):
        pytest.skip(f"{case['operation']} is not supported: {reason}")
    if case["operation"] in OVER_HTTP:
        case["server"] = request.getfixturevalue("temporal_server")
    return case


def test_the_folder_has_cases():
    assert CASES, f"FLOWDROP_FIXTURES names {FOLDER}, which has no *.json file"


async def test_case(case, tmp_path):
    name, given = case["operation"], case["given"]
    if name in OVER_HTTP:
        outcome = await OVER_HTTP[name](given, case["server"], tmp_path)
    else:
        outcome = await getattr(operations, name.replace("-", "_"))(given)
    expected = in_one_form(case["expect"])
    assert values.equal(in_one_form(outcome), expected), f"{case['title']}: {outcome} != {expected}"


def in_one_form(outcome):
    """With the older form of a failure as the newer, and with unordered lists sorted."""
    match outcome:
        case {"failed": {"parameter": name, "error": "validation", "constraint": constraint}}:
            return {"failed": {"error": "validation", "constraints": {name: [constraint]}}}
        case {"failed": {"parameter": name, "error": error}}:
            return {"failed": {"error": error, "parameters": [name]}}
        case {"failed": {"parameters": names} as failed}:
            return outcome | {"failed": failed | {"parameters": sorted(names)}}
        case {"refused": refused}:
            return outcome | {"refused": refused | {"inputs": sorted(refused["inputs"])}}
        case {"errors": errors}:
            return outcome | {"errors": sorted(errors, key=lambda e: (e["at"], e["code"]))}
    return outcome
