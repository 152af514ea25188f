"""The rows of sessions and messages. A class's name and docstring are in the OpenAPI document."""

import json
from typing import Literal, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from flowdrop_temporal.api.editor.forms import flattened
from flowdrop_temporal.api.playground.forms import first_values
from flowdrop_temporal.client.sessions import SessionRecord
from flowdrop_temporal.client.transcripts import Line, Role
from flowdrop_temporal.core.values import Json, JsonObject
from flowdrop_temporal.engine.report import iso
from flowdrop_temporal.jobs.waits import KINDS

# With `awaiting_input`, the editor would stop polling, and never show what follows an answer.
SessionStatus = Literal["idle", "running", "completed", "failed"]
MessageStatus = Literal["pending", "processing", "completed", "failed"]

_LIMITS = {
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_selections",
    "maxItems": "max_selections",
}
_BUTTONS = {"gate": ("Allow", "Decline"), "approval": ("Approve", "Reject")}


class SessionOwner(TypedDict):
    id: str | None
    name: str | None


class SessionTurn(TypedDict):
    """A run of the session."""

    id: str
    startedAt: str | None
    status: str


class SessionRow(TypedDict):
    id: str
    workflowId: str | None
    name: str
    status: SessionStatus
    createdAt: str | None
    updatedAt: str | None
    metadata: dict[str, Json]
    executions: list[SessionTurn]
    owner: SessionOwner


class MessageState(TypedDict):
    id: str
    status: MessageStatus
    sequenceNumber: int
    timestamp: str


class MessageRow(MessageState):
    sessionId: str
    role: Role
    content: str
    nodeId: str | None
    metadata: dict[str, Json]
    executionId: str
    toolArtifacts: NotRequired[list[Json]]


class Messages(TypedDict):
    success: Literal[True]
    data: list[MessageRow]
    hasMore: bool
    hasOlder: bool
    sessionStatus: SessionStatus


def session_row(session: SessionRecord) -> SessionRow:
    """PLAY-2."""
    return SessionRow(
        id=session.id,
        workflowId=session.workflow_id,
        name=session.title or session.name,
        status=session.status,
        createdAt=session.created,
        updatedAt=session.updated,
        metadata=session.metadata,
        executions=[
            SessionTurn(id=turn.run_id, startedAt=iso(turn.at), status=turn.status or "running")
            for turn in session.turns
        ],
        owner=SessionOwner(id=session.owner, name=session.owner_name),
    )


def message_row(session: SessionRecord, line: Line) -> MessageRow:
    """PLAY-4."""
    metadata = {
        "level": line.get("level"),
        "nodeLabel": line.get("label"),
        "node_type_id": line.get("node_type"),  # STORE-13
    }
    row = MessageRow(
        id=line["id"],
        sessionId=session.id,
        role=line["role"],
        content=line["content"],
        timestamp=line["time"],
        status=_turns_status(session, line) if line["role"] == "user" else "completed",
        sequenceNumber=line["number"],
        nodeId=line.get("node_id"),
        metadata=_given(metadata),
        executionId=line["run_id"],
    )
    if "artifacts" in line:
        row["toolArtifacts"] = line["artifacts"]  # RT-TOOL-4
    if "interrupt" in line:
        _show_prompt(row, line["interrupt"])
    return row


def _turns_status(session: SessionRecord, line: Line) -> MessageStatus:
    if (run_id := line["run_id"]) in (open_runs := session.open_runs):
        return "processing" if run_id == open_runs[0] else "pending"
    has_failed = any(turn.run_id == run_id and turn.status == "failed" for turn in session.turns)
    return "failed" if has_failed else "completed"


def _show_prompt(row: MessageRow, prompt: JsonObject) -> None:
    """Make the row one that the editor draws as a question, with its controls."""
    kind, schema, context = prompt["type"], prompt["schema"] or {}, prompt["context"] or {}
    if kind != "form" and (remark := KINDS[kind].remark(schema, context)):
        row["content"] += f" {remark[0].capitalize()} {json.dumps(remark[1], ensure_ascii=False)}"
    if prompt["status"] not in ("pending", "resolved"):
        # The editor draws a prompt either as open or as answered, and this is neither.
        row["role"], row["status"] = "system", "failed"
        row["content"] += f" ({prompt['status']})"
        return
    controls = {
        "type": "interrupt_request",
        "interrupt_id": prompt["id"],
        "interrupt_type": "confirmation" if schema.get("type") == "boolean" else kind,
        "node_id": prompt["nodeId"],
        "execution_id": prompt["pipelineId"],
        "options": prompt["options"],
        "multiple": kind == "choice" and schema.get("type") == "array",
        "default_value": prompt["defaultValue"],
        "response_value": prompt["responseData"],
        "resolvedByUserName": prompt["resolvedBy"],
    }
    controls |= {theirs: schema.get(ours) for ours, theirs in _LIMITS.items()}
    for key in "confirm_label", "cancel_label", "placeholder", "multiline":
        controls[key] = context.get(key)
    if kind == "form":
        controls["schema"] = flattened(schema)
        controls["default_value"] = first_values(schema, prompt["defaultValue"])
    if kind in _BUTTONS:
        controls["confirm_label"], controls["cancel_label"] = _BUTTONS[kind]
    row["metadata"] |= _given(controls)
    row["status"] = "pending" if prompt["status"] == "pending" else "completed"


def _given(values: JsonObject) -> JsonObject:
    return {key: value for key, value in values.items() if value is not None}
