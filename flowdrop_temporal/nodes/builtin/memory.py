"""Nodes that remember: values by key, and conversation buffers."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, TypedDict

from pydantic import Field

from flowdrop_temporal.core.limits import MAX_WAIT
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.plan import MEMORY_MODULE
from flowdrop_temporal.nodes.agent_memory import remember
from flowdrop_temporal.nodes.builtin.conversations import role_of
from flowdrop_temporal.nodes.builtin.ports import Hidden, Setting, internal
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.conversations import Message, as_content, as_messages
from flowdrop_temporal.nodes.decorator import Port, node

if TYPE_CHECKING:
    from flowdrop_temporal.nodes.memory import MemoryKey

Scope: TypeAlias = Literal["pipeline", "session", "user", "workflow", "global"]
Key: TypeAlias = str | int
Ttl = Setting[Annotated[float, Field(ge=0, le=MAX_WAIT)]]
Backend = Setting[str]  # Temporal is the only one
# A model that chose these could be talked into reading another person's memory.
RawScope = Annotated[str, Port(for_models=False)]
ScopeId = Annotated[Key, Port(for_models=False)]

DEFAULT_BUFFER = "chat_history"


def remembering(id: str) -> dict[str, Any]:
    return {"id": id, "executor": f"{MEMORY_MODULE}:{id}", "category": "memory"}


class Addressed(TypedDict):
    key: Hidden[str]
    scope: Hidden[str]
    resolved_scope_id: Hidden[str]


class BufferOutputs(Addressed):
    messages: list[Json]
    count: int
    appended: Hidden[int]
    appended_any: bool


class ReadOutputs(Addressed):
    value: Json
    found: bool


class EditOutputs(Addressed):
    success: bool


@node(**remembering("conversation_buffer"), text_use="reads")
async def conversation_buffer(
    context: Context,
    content: Json = "",
    message: Json = None,
    role: str | None = "user",
    key: Key = DEFAULT_BUFFER,
    scope: Setting[Scope] = "session",
    max_messages: Setting[Annotated[int, Field(ge=0)]] = 0,
    backend: Backend = "static",
    begins_turn: Annotated[str, internal("__begins_turn__")] = "",
) -> BufferOutputs:
    """Appends to a stored list of messages, and gives that list. With no input, it only reads."""
    incoming = _messages(message, role_of(role)) or _messages([as_content(content)], role_of(role))
    memory = _key(context, scope, key := str(key) or DEFAULT_BUFFER)
    if is_agents := context.task.node.part_of is not None:  # whose model reads the buffer itself
        buffer = await remember(memory, incoming, begins_turn, max_messages)
    else:
        buffer = await memory.append(incoming, max_messages)
    return BufferOutputs(
        messages=[] if is_agents else buffer.messages,
        count=len(buffer.messages),
        appended=buffer.appended,
        appended_any=buffer.appended > 0,
        key=key,
        scope=scope,
        resolved_scope_id=memory.scope_id,
    )


def _messages(given: Json, role: str) -> list[Message]:
    """One message or a list of them. Whatever else is there is the content of a turn of `role`."""

    def with_role(entry: Json) -> Json:
        if not (isinstance(entry, dict) and entry.keys() & {"content", "tool_calls"}):
            return {"role": role, "content": entry}
        return entry | {"role": entry.get("role") or role}

    entries = given if isinstance(given, list) else [given]
    return as_messages(with_role(entry) for entry in entries if entry not in (None, "", [], {}))


@node(**remembering("memory_read"))
async def memory_read(
    context: Context,
    key: Key,
    default_value: Json = None,
    scope: Setting[Scope] = "global",
    backend: Backend = "static",
) -> ReadOutputs:
    """Gives the value of a key, or else `default_value`."""
    return await _read(context, scope, str(key), default_value)


@node(**remembering("memory_write"))
async def memory_write(
    context: Context,
    key: Key,
    value: Json,
    scope: Setting[Scope] = "global",
    ttl: Ttl = 0,
    backend: Backend = "static",
) -> EditOutputs:
    """Stores a value under a key, for `ttl` seconds or with 0 for as long as its scope lasts."""
    memory = _key(context, scope, str(key))
    return _edited(await memory.write(value, ttl), memory, scope, key)


@node(**remembering("memory_delete"))
async def memory_delete(
    context: Context, key: Key, scope: Setting[Scope] = "global", backend: Backend = "static"
) -> EditOutputs:
    """Forgets a key."""
    memory = _key(context, scope, str(key))
    return _edited(await memory.delete(), memory, scope, key)


@node(**remembering("memory_read_raw"), label="Memory read (explicit)")
async def memory_read_raw(
    context: Context,
    key: Key,
    scope: RawScope,
    scope_id: ScopeId = "",
    default_value: Json = None,
    backend: Backend = "static",
) -> ReadOutputs:
    """Like `memory_read`, in the scope that `scope` and `scope_id` name."""
    return await _read(context, scope, str(key), default_value, str(scope_id))


@node(**remembering("memory_write_raw"), label="Memory write (explicit)")
async def memory_write_raw(
    context: Context,
    key: Key,
    value: Json,
    scope: RawScope,
    scope_id: ScopeId = "",
    ttl: Ttl = 0,
    backend: Backend = "static",
) -> EditOutputs:
    """Like `memory_write`, in the scope that `scope` and `scope_id` name."""
    memory = _key(context, scope, str(key), str(scope_id))
    return _edited(await memory.write(value, ttl), memory, scope, key)


@node(**remembering("memory_delete_raw"), label="Memory delete (explicit)")
async def memory_delete_raw(
    context: Context, key: Key, scope: RawScope, scope_id: ScopeId = "", backend: Backend = "static"
) -> EditOutputs:
    """Like `memory_delete`, in the scope that `scope` and `scope_id` name."""
    memory = _key(context, scope, str(key), str(scope_id))
    return _edited(await memory.delete(), memory, scope, key)


def _key(context: Context, scope: str, key: str, scope_id: str | None = None) -> "MemoryKey":
    from flowdrop_temporal.nodes.memory import MemoryKey  # `validate` does not load Temporal's SDK

    return MemoryKey(context, scope, key, scope_id)


async def _read(
    context: Context, scope: str, key: str, default: Json, scope_id: str | None = None
) -> ReadOutputs:
    memory = _key(context, scope, key, scope_id)
    found = await memory.read()
    return ReadOutputs(
        value=found.value if found.is_found else default,
        found=found.is_found,
        key=key,
        scope=scope,
        resolved_scope_id=memory.scope_id,
    )


def _edited(success: bool, memory: "MemoryKey", scope: str, key: Key) -> EditOutputs:
    return EditOutputs(
        success=success, key=str(key), scope=scope, resolved_scope_id=memory.scope_id
    )
