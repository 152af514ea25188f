"""Builds the OpenAPI document. FastAPI cannot infer it, as routes parse their own bodies."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from flowdrop_temporal.api.replies import Refusal
from flowdrop_temporal.core.values import Json


def described(
    reply: Any, *statuses: int, body: type[BaseModel] | None = None, other: Json = {}
) -> dict[str, Any]:
    """A route's options. `statuses` are those of success, and `other` has further responses."""
    statuses = statuses or (200,)
    responses: dict[int | str, Json] = {status: {"model": reply} for status in statuses}
    responses["4XX"] = {"model": Refusal, "description": "Refused, with no effect"}
    responses["5XX"] = {"model": Refusal, "description": "Temporal or a worker is not there"}
    for status, response in other.items():
        responses[status] = responses.get(status, {}) | response
    options = {"status_code": statuses[0], "responses": responses}
    if not body:
        return options
    schema = body.model_json_schema(ref_template="#/components/schemas/{model}")
    content = {"application/json": {"schema": schema}}
    is_required = "required" in schema or body.__pydantic_root_model__
    request = {"required": is_required, "content": content}
    return options | {"openapi_extra": {"requestBody": request}}


def document_of(app: FastAPI, root_path: str) -> dict[str, Json]:
    document = app.openapi()
    for path in document["paths"].values():
        for operation in path.values():
            if "requestBody" in operation:
                schema = operation["requestBody"]["content"]["application/json"]["schema"]
                document["components"]["schemas"] |= schema.pop("$defs", {})
            # In OpenAPI, roles in one requirement are all needed. Any one will do here, so each
            # gets its own.
            if needs := operation.get("security"):
                roles = dict.fromkeys(role for need in needs for role in need["bearer"])
                operation["security"] = [{"bearer": [role]} for role in roles]
    return document | {"servers": [{"url": root_path or "/"}]}
