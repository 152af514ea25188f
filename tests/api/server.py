"""The API on a loopback port. Every reply that a test gets is held to the OpenAPI document."""

import json
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx
from jsonschema import Draft202012Validator

from flowdrop_temporal.api import create_app
from flowdrop_temporal.api.app import SPECIFICATION_PREFIX
from flowdrop_temporal.cli import hosting
from flowdrop_temporal.nodes.callback_address import API_PREFIX
from flowdrop_temporal.testing import Harness, harness
from tests.support.runs import PATIENCE, eventually

ROLES = ("viewer", "operator", "author", "approver", "callback")
TOKENS = {f"{role}-s3cret": {"name": f"the {role}", "roles": [role]} for role in ROLES}
TOKENS["admin-s3cret"] = {"name": "the admin", "roles": [*ROLES[:-1], "admin"]}
TOKENS["only-admin-s3cret"] = {"name": "the eraser", "roles": ["admin"]}


def bearer(role):
    return {"Authorization": f"Bearer {role}-s3cret"} if role else {}


@dataclass
class Api:
    test: Harness
    http: httpx.AsyncClient
    origin: str
    folder: Path
    document: dict

    async def send(self, request, body=None, *, role="admin", headers={}, **options):
        """`request` is a method and a path, such as `GET /workflows`."""
        method, path = request.split(" ")
        is_whole = path.startswith((API_PREFIX, SPECIFICATION_PREFIX))
        url = self.origin + path if is_whole else path
        if body is not None:
            options["content"] = body if isinstance(body, bytes) else json.dumps(body)
        reply = await self.http.request(method, url, headers=bearer(role) | headers, **options)
        self._hold_to_the_document(reply)
        return reply

    async def __call__(self, request, body=None, status=200, **options):
        """The `data` of a reply that has this status."""
        reply = await self.send(request, body, **options)
        assert reply.status_code == status, reply.text
        return reply.json()["data"]

    async def refusal(self, request, body=None, **options):
        """The status and the code."""
        reply = await self.send(request, body, **options)
        assert reply.is_error, reply.text
        assert reply.json()["success"] is False
        return reply.status_code, reply.json()["error_code"]

    async def launch(self, text, id="flow", **body):
        """A run of a workflow in the short form."""
        (self.folder / f"{id}.yml").write_text(text)
        launched = await self(f"POST /workflows/{id}/execute", body, 202)
        return self.test.flowdrop.run(launched["execution_id"])

    async def resting(self, run):
        """The interrupt on which the run comes to rest."""

        async def pending():
            return (await self(f"GET /pipeline/{run.id}/status"))["pendingInterrupt"]

        return await eventually(pending)

    def files(self):
        return {file.name: file.read_bytes() for file in self.folder.iterdir()}

    def _hold_to_the_document(self, reply):
        path = reply.request.url.raw_path.decode().partition("?")[0]
        operation = operation_of(self.document, reply.request.method, path)
        if not operation:
            assert reply.status_code in (404, 405) or reply.request.method == "OPTIONS", path
            return
        responses, status = operation["responses"], str(reply.status_code)
        promised = responses.get(status) or responses[f"{status[0]}XX"]
        if reply.content:
            media = promised["content"][reply.headers["content-type"].partition(";")[0]]
            if schema := media.get("schema"):
                whole = schema | {"components": self.document["components"]}
                Draft202012Validator(whole).validate(reply.json())


def operations(document):
    """By method and path, such as `GET /api/flowdrop/nodes/{id}`."""
    paths = document["paths"]
    return {f"{verb.upper()} {path}": each for path in paths for verb, each in paths[path].items()}


def operation_of(document, method, path):
    found = (each for template, each in document["paths"].items() if _form(template).search(path))
    return next(filter(None, (each.get(method.lower()) for each in found)), None)


@cache
def _form(template):
    return re.compile(re.sub(r"{\w+}", "[^/]+", template.replace("{key}", ".*")) + "$")


@asynccontextmanager
async def served(server, folder, *, inside=None, **options):
    """With a worker. `inside` is another application, in which the API is mounted at /flows."""
    listener = hosting.listen("127.0.0.1", 0)
    origin = hosting.url_of(listener) + ("/flows" if inside else "")
    async with harness(server.address, **{"public_url": origin, **options}) as test:
        app = create_app(test.flowdrop.client, folder)
        if inside:
            inside.mount("/flows", app)
        http = httpx.AsyncClient(base_url=origin + API_PREFIX, timeout=PATIENCE, trust_env=False)
        async with hosting.serving(inside or app, listener), http:
            yield Api(test, http, origin, folder, (await http.get("/openapi.json")).json())
