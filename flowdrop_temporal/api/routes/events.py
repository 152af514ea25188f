"""Routes that tell what a run has announced: as a list, as a stream, and as a log."""

import json
from collections import deque
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from sse_starlette import EventSourceResponse, ServerSentEvent

from flowdrop_temporal.api.access import Runs, Viewer
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.paging import Paging, truncation
from flowdrop_temporal.api.replies import Events, Level, LogEntry, Rows
from flowdrop_temporal.client.records import Event
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.core.errors import FlowDropError

router = APIRouter(tags=["Runs"])

MAX_EVENTS = 5000
_LEVELS: dict[str, Level] = {
    "job.started": "debug",
    "job.skipped": "debug",
    "job.retrying": "warning",
    "interrupt.expired": "warning",
    "interrupt.notice_failed": "warning",
    "run.cancelled": "warning",
    "job.failed": "error",
}
_STREAM = {
    200: {"content": {"text/event-stream": {}}},
    204: {"description": "The stream is over"},
}


@router.get("/pipeline/{id}/events", **described(Events, other=_STREAM))
async def run_events(
    _: Viewer,
    id: str,
    flowdrop: Runs,
    after: Annotated[int, Query(ge=0, lt=2**53)] = 0,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
    last_event_id: Annotated[int, Header(ge=0, lt=2**53)] = 0,
) -> Response:
    """A page of events, or all of them as they come for `Accept: text/event-stream`."""
    run = flowdrop.run(id)
    if "text/event-stream" in accept:
        after = max(after, last_event_id)
        is_over = (await run.summary()).is_over  # a 404 must come before the stream begins
        if is_over and not await anext(run.events(after, follow=False), None):
            return Response(status_code=204)  # 204 stops a browser from reconnecting
        return EventSourceResponse(_stream(run, after))
    page: list[Event] = []
    async for event in run.events(after, follow=False):
        page.append(event)
        if len(page) > MAX_EVENTS:
            break
    is_cut = bool(page) and page[0].seq > after + 1  # older executions are past retention
    return success(page[:MAX_EVENTS], has_more=len(page) > MAX_EVENTS, **truncation(is_cut))


@router.get("/executions/{id}/logs", **described(Rows[LogEntry]))
@router.get("/pipeline/{id}/logs", **described(Rows[LogEntry]))
async def run_logs(
    _: Viewer,
    id: str,
    flowdrop: Runs,
    page: Paging,
    level: Level | None = None,
    node_id: str = "",
) -> Response:
    """The events as lines of a log. The newest 5,000, unless a page is asked for."""
    run = flowdrop.run(id)
    is_cut = await run.is_truncated()
    lines = (_line(event) async for event in run.events(follow=False))
    wanted = (
        line
        async for line in lines
        if level in (None, line["level"]) and node_id in ("", line.get("node_id"))
    )
    if page.was_asked_for:
        return page.reply(*await page.taken_from(wanted), **truncation(is_cut))
    newest = deque[LogEntry](maxlen=MAX_EVENTS)
    async for line in wanted:
        is_cut |= len(newest) == MAX_EVENTS
        newest.append(line)
    return success(list(newest), **truncation(is_cut))


async def _stream(run: Run, after: int) -> AsyncIterator[ServerSentEvent]:
    try:
        async for event in run.stream(after):
            id = str(event.seq) if isinstance(event, Event) else None
            # Send ASCII, because many clients would take U+2028 in a user's text for a line's end.
            yield ServerSentEvent(json.dumps(vars(event)), event=event.type, id=id)
    except FlowDropError as error:
        yield ServerSentEvent(comment=error.code)  # the client reconnects, with Last-Event-ID


def _line(event: Event) -> LogEntry:
    data, (subject, _, verb) = event.data, event.type.partition(".")
    has_failed = event.type == "run.completed" and data.get("status") == "failed"
    words = [subject.capitalize(), *(["of", data["node_id"]] if "node_id" in data else [])]
    words.append(data.get("status", verb) if event.type == "run.completed" else verb)
    cause = data.get("message") or data.get("reason")
    line = LogEntry(
        timestamp=event.time,
        level="error" if has_failed else _LEVELS.get(event.type, "info"),
        message=" ".join(words) + (f": {cause}" if cause else ""),
        context={"seq": event.seq, "type": event.type, **data},
    )
    if "node_id" in data:
        line["node_id"] = data["node_id"]
    return line
