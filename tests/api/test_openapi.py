"""Schemathesis makes requests from the OpenAPI document, and holds the replies to it."""

import json
import re
import sys
from pathlib import Path
from typing import get_args

import pytest

from flowdrop_temporal.engine.state import Refusal
from tests.api.drafts import draft
from tests.api.server import ROLES, TOKENS, operations
from tests.support.processes import Cli
from tests.support.runs import ends

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
CHECKS += ",response_schema_conformance"


@pytest.fixture(scope="module")
def options():
    return {"tokens": TOKENS | {"every-s3cret": {"name": "everyone", "roles": ROLES}}}


def test_the_document_is_whole(api):
    ids = [each["operationId"] for each in operations(api.document).values()]
    assert len(set(ids)) == len(ids)
    named = set(re.findall(r'"\$ref": "#/components/schemas/([^"]+)"', json.dumps(api.document)))
    assert named == api.document["components"]["schemas"].keys()


@pytest.mark.timeout(600)
async def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(api, tmp_path):
    """With ids that exist, so that its requests get past the lookups. No workflow calls out."""
    await api("POST /workflows", draft(), 201)
    await ends(run := await api.launch("nodes: {a: step}", "over"))
    prompt = await api.resting(await api.launch("nodes: {ask: confirmation}", "asking"))
    ids = {
        "/workflows?/": "flow",
        "/(pipelines?|executions)/": run.id,
        "/interrupts/": prompt["id"],
        "/nodes/": "step",
    }
    (tmp_path / "schemathesis.toml").write_text(
        "".join(
            f'[[operations]]\ninclude-path-regex = "{path}"\nparameters = {{"path.id" = "{id}"}}\n'
            'exclude-method = "DELETE"\n'
            for path, id in ids.items()
        )
    )
    words = (
        *("run", f"{api.origin}/api/flowdrop/openapi.json", "--url", api.origin),
        *("--header", "Authorization: Bearer every-s3cret", "--checks", CHECKS),
        *("--phases", "fuzzing", "--max-examples", 2, "--seed", 1, "--no-shrink"),
        *("--generation-database", "none", "--max-redirects", 0),
        *("--suppress-health-check", "all", "--request-timeout", 90, "--no-color"),
    )
    command = (sys.executable, "-m", "schemathesis.cli")
    async with Cli(tmp_path, NO_PROXY="*").start(*words, command=command) as running:
        done = await running.done()
    assert done.status == 0, done.out


@pytest.mark.rule("API-8")
def test_the_manual_has_every_route_and_every_code(api):
    root = Path(__file__).parents[2]
    manual = (root / "docs/api.md").read_text(encoding="utf-8")
    served = {re.sub("/api/flowdrop|/flowdrop/api", "", each) for each in operations(api.document)}
    assert set(re.findall(r"`((?:GET|POST|PUT|DELETE) /\S+)`", manual)) == served

    files = [*root.glob("flowdrop_temporal/api/*.py"), *root.glob("flowdrop_temporal/client/*.py")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    codes = {*re.findall(r'code ?= ?"([A-Z_]+)"', source), *get_args(Refusal)}
    assert codes <= set(re.findall(r"(?m)^\| \d{3} \| `(\w+)`", manual))
