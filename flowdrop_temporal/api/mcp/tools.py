"""The tools that `/mcp` offers: one that launches each workflow, and one that fetches a result.

No tool answers a prompt, so a model cannot approve what its own run asks for.
"""

import asyncio
import hashlib
import re
import secrets
from dataclasses import dataclass

from flowdrop_temporal.api.envelope import public_message
from flowdrop_temporal.api.mcp.answers import MAX_WAIT_SECONDS, RESULT_TOOL, Answer, answer_of
from flowdrop_temporal.api.scope import RUN
from flowdrop_temporal.api.store.folder import Library, WorkflowStore
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.core.errors import (
    FlowDropError,
    InputError,
    InvalidWorkflowError,
    NotFoundError,
    UnavailableError,
)
from flowdrop_temporal.core.schemas import violations
from flowdrop_temporal.core.values import Json, JsonObject, JsonSchema, dumps
from flowdrop_temporal.graph.plan import MAX_TOOL_NAME, Plan
from flowdrop_temporal.graph.tool_schemas import launch_parameters
from flowdrop_temporal.settings import Principal

_RUN_ID = re.compile("mcp-[0-9a-f]{32}")

_RESULT_PARAMETERS: JsonSchema = {
    "type": "object",
    "properties": {
        "run_id": {"type": "string", "description": "As the tool that started the run gave it."},
        "wait_seconds": {
            "type": "number",
            "minimum": 0,
            "maximum": MAX_WAIT_SECONDS,
            "default": MAX_WAIT_SECONDS,
            "description": "How long to wait for the run to end.",
        },
    },
    "required": ["run_id"],
}


class UnknownToolError(NotFoundError):
    """No workflow has the tool's name."""


def tool_name(workflow_id: str) -> str:
    """The id itself, if every model provider takes it as a name.

    Any other name ends in a hash of the id, so that it never comes to mean another workflow.
    """
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", workflow_id)
    if plain == workflow_id != RESULT_TOOL and len(plain) <= MAX_TOOL_NAME:
        return plain
    return f"{plain[: MAX_TOOL_NAME - 9]}_{_digest(workflow_id)[:8]}"


@dataclass(frozen=True)
class WorkflowTools:
    """The tools, for one caller."""

    flowdrop: FlowDrop
    folder: WorkflowStore
    caller: Principal | None

    async def listed(self) -> list[JsonObject]:
        """Each workflow that can run, in MCP's form."""
        fetching = {
            "name": RESULT_TOOL,
            "title": "Get a run's result",
            "description": "Gives the result of a run that another tool here left unfinished.",
            "inputSchema": _RESULT_PARAMETERS,
            "annotations": {"readOnlyHint": True, "openWorldHint": False},
        }
        return [*await asyncio.to_thread(lambda: _described(self.folder.library())), fetching]

    async def call(self, name: str, arguments: JsonObject, key: str | None = None) -> Answer:
        """A repeat of a call with the same `key` starts nothing, and is about the same run."""
        if name == RESULT_TOOL:
            return await self._fetch(_without_nulls(arguments, _RESULT_PARAMETERS))
        plan, parameters = await asyncio.to_thread(self._workflow, name)
        inputs = _without_nulls(arguments, parameters)
        message = _take_message(inputs, plan, parameters)
        identity = self.caller.identity if self.caller else None
        unique = _digest([identity, name, key])[:32] if key else secrets.token_hex(16)
        id = f"mcp-{unique}"
        try:
            run = await self.flowdrop.start(plan, inputs, id=id, message=message, by=self.caller)
        except UnavailableError as error:
            doubt = f"The run may have started: ask {RESULT_TOOL} about {id} before you try again."
            raise FlowDropError(f"{public_message(error)} {doubt}") from None
        return await answer_of(self.flowdrop, run, MAX_WAIT_SECONDS, leaves_at_rest=True)

    def _workflow(self, name: str) -> tuple[Plan, JsonSchema]:
        library = self.folder.library()
        for id in (*library.workflows, *library.unreadable):
            if tool_name(id) == name:
                return library.plan(id), _parameters(library, id)
        raise UnknownToolError(f"There is no tool {name[:200]!r}.")

    async def _fetch(self, arguments: JsonObject) -> Answer:
        if faults := violations(_RESULT_PARAMETERS, arguments):
            raise InputError(f"The arguments do not fit: {faults[0].message}.")
        # Other ids, such as `order-42`, can be guessed, and a model is not to browse those runs.
        if not _RUN_ID.fullmatch(id := arguments["run_id"].strip()):
            raise NotFoundError(f"No tool here has started a run {id[:200]!r}.")
        await RUN.require(self.flowdrop, self.folder.scope, id)
        await (run := self.flowdrop.run(id)).summary()
        seconds = arguments.get("wait_seconds", MAX_WAIT_SECONDS)
        return await answer_of(self.flowdrop, run, seconds, leaves_at_rest=False)


def _described(library: Library) -> list[JsonObject]:
    tools = []
    for id, workflow in sorted(library.workflows.items()):
        try:
            parameters = _parameters(library, id)
        except InvalidWorkflowError:
            continue
        tools.append(
            {
                "name": tool_name(id),
                "title": workflow.name,
                "description": workflow.description or f"Runs the workflow {workflow.name}.",
                "inputSchema": parameters,
            }
        )
    return tools


def _parameters(library: Library, id: str) -> JsonSchema:
    contract, workflow = library.plan(id).contract, library.workflow(id)
    return launch_parameters(workflow, library.instances(workflow), contract)


def _without_nulls(arguments: JsonObject, parameters: JsonSchema) -> JsonObject:
    """Many models write `null` for a parameter that they mean to leave out."""

    def is_left_out(name: str) -> bool:
        schema = parameters["properties"].get(name, {})
        return name not in parameters.get("required", ()) and bool(violations(schema, None))

    return {k: v for k, v in arguments.items() if not (v is None and is_left_out(k))}


def _take_message(inputs: JsonObject, plan: Plan, parameters: JsonSchema) -> str | None:
    """The chat's message. It stays among the inputs only if the workflow declares one so named."""
    if "message" not in parameters["properties"]:
        return None
    message = inputs.get("message")
    if any(each.name == "message" for each in plan.contract.inputs):
        return message if isinstance(message, str) and plan.contract.chat_nodes else None
    if "message" in inputs or "message" in parameters.get("required", ()):
        if not isinstance(message, str):
            raise InputError("The argument `message` must be given, as text.")
        del inputs["message"]
    return message


def _digest(value: Json) -> str:
    return hashlib.sha256(dumps(value)).hexdigest()
