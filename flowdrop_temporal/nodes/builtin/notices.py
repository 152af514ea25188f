"""The node that sends a message to chat, e-mail and the other channels of the workers."""

from typing import Annotated

from pydantic import Field

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import to_text
from flowdrop_temporal.graph.asking import MAX_CHANNELS
from flowdrop_temporal.graph.node_type import Output
from flowdrop_temporal.graph.plan import part_id
from flowdrop_temporal.jobs.outcomes import Call, Calling
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import Port, node
from flowdrop_temporal.outbound import channels as outbound

MAX_CHARACTERS = 100_000

EXECUTOR, SEND = "flowdrop_temporal:notify", "send"

Channels = Annotated[list[str], Field(min_length=1, max_length=MAX_CHANNELS)]


@node(
    executor=EXECUTOR,
    category="human",
    side_effects=True,
    timeout=60,
    max_retries=8,
    retry_backoff=2,
    parts={SEND: EXECUTOR},
    outputs={"sent": Output(schema={"type": "array", "items": {"type": "string"}})},
    text_use="reads",
)
async def notify(
    context: Context,
    channels: Annotated[Channels | str, Port(for_models=False)],
    message: Json,
    title: Json = "",
) -> Json:
    """Sends a message, as plain text, to channels that FLOWDROP_CHANNELS names."""
    task = context.task
    names = [channels] if isinstance(channels, str) else list(dict.fromkeys(channels))
    if task.results:
        errors = {each.id: each.error for each in task.results if each.error}
        for error in errors.values():
            raise NodeError(error.message, code=error.code, details={"failed": list(errors)})
        return {"sent": names}

    subject, text = (context.secrets.scrub(to_text(each)) for each in (title, message))
    if not text.strip() or len(subject) + len(text) > MAX_CHARACTERS:
        raise NodeError(f"a message has 1 to {MAX_CHARACTERS:,} characters", code="validation")
    for name in names:
        outbound.address_of(context.settings, name)
    if len(names) == 1:
        await outbound.send(context.settings, names[0], subject, text)
        return {"sent": names}
    # Each channel gets a job of its own, so that a retry repeats the message in no other.
    part, content = part_id(task.node.id, SEND), {"title": subject, "message": text}
    return Calling([Call(name, part, content | {"channels": name}) for name in names])
