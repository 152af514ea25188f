"""Shows one turn of `chat`: its models' text as it comes, its tools, and its replies."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from flowdrop_temporal.cli.model_text import MARGIN
from flowdrop_temporal.cli.output import one_line, plain, say, show, stderr, stdout
from flowdrop_temporal.client.records import Delta, Event
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.client.transcripts import answer_of, brings_reply, failure_of
from flowdrop_temporal.engine.report import RunResult
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.waits import KINDS, Wait
from flowdrop_temporal.nodes.conversations import as_content


def in_margin(text: str) -> str:
    return MARGIN + plain(text).replace("\n", f"\n{MARGIN}")


class TurnDisplay:
    """Replies go to standard output, and all else to standard error.

    Where those are one screen, a reply that a model has just streamed is not shown again.
    """

    def __init__(self, run: Run, plan: Plan) -> None:
        self._run, self._plan = run, plan
        self._nodes = {node.id: node for node in plan.nodes}
        self._tools = {tool.node for tools in plan.tools.values() for tool in tools}
        models = [k for each in (plan, *plan.children.values()) for k in each.nodes if k.streams]
        self._names_models = len(models) > 1
        self._is_one_screen = os.path.sameopenfile(stdout.file.fileno(), stderr.file.fileno())
        self._replies = 0
        self._writing: tuple[str, str] | None = None  # the run and the job whose line is open
        self._streamed = ""  # the last unbroken text of a model
        self._held: list[Callable[[], None]] | None = None

    async def show(self, event: Event | Delta) -> None:
        if isinstance(event, Delta):
            self._when_free(partial(self._stream, event))
        elif event.run_id != self._run.id:
            return
        elif brings_reply(event, self._nodes.get(event.data.get("node_id", ""))):
            replies = (await self._run.result_so_far()).replies
            for reply in replies[self._replies : self._replies + 1]:
                self._when_free(partial(self._reply, as_content(reply)))
                self._replies += 1
        elif note := self._note_of(event):
            self._when_free(partial(self.note, f"  {one_line(note)}"))

    def show_end(self, result: RunResult) -> None:
        for reply in result.replies[self._replies :]:
            self._reply(as_content(reply))
        if result.status != "completed":
            self.note(one_line(failure_of(result)), "red")
        elif not result.replies:
            if text := answer_of(result, self._plan):
                self._reply(text)
            else:
                self.note("  The turn ended with no reply.")
        for warning in result.metadata.get("warnings", ()):
            self.note(f"warning: {one_line(warning)}", "yellow")
        if artifacts := result.metadata.get("tool_artifacts"):
            kinds = ", ".join(dict.fromkeys(one_line(each["type"]) for each in artifacts))
            self.note(f"  Artifacts ({kinds}): flowdrop-temporal status {self._run.id} --json")
        self.end_line()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Hold back what other branches say while the terminal is used for a question."""
        self.end_line()
        self._held = held = list[Callable[[], None]]()
        try:
            yield
        finally:
            self._held = None
            for write in held:
                write()

    def note(self, text: str, style: str = "dim") -> None:
        self.end_line()
        say(text, style)

    def end_line(self) -> None:
        if self._writing:
            self._writing = None
            say("")

    def _when_free(self, write: Callable[[], None]) -> None:
        if self._held is None:
            write()
        else:
            self._held.append(write)

    def _note_of(self, event: Event) -> str | None:
        """What the user is told of an event, so that no silence goes unexplained."""
        if not (node := self._nodes.get(event.data.get("node_id", ""))):
            return "The turn is paused." if event.type == "run.paused" else None
        is_tool, why = node.id in self._tools, event.data.get("message") or event.data.get("code")
        if event.type == "job.started" and is_tool:
            return f"Calling {node.label}"
        if event.type == "job.failed" and is_tool:
            return f"{node.label} failed: {why}"
        if event.type == "job.retrying":
            return f"{node.label} will try again: {why}"
        kind = KINDS.get(event.data.get("interrupt_type", ""), Wait)
        is_waiting = event.type == "interrupt.created" and kind.answered_by != "person"
        return f"Waiting for {node.label}" if is_waiting else None

    def _stream(self, delta: Delta) -> None:
        job, text = (delta.run_id, delta.data["job_id"]), delta.data["text"]
        if job == self._writing and not delta.data["offset"]:
            self.note("  That broke off, and begins again.")
        if job == self._writing:
            self._streamed += text
            shown = in_margin(text).removeprefix(MARGIN)
        else:
            self.end_line()
            if self._names_models:
                node = self._nodes.get(id := delta.data["node_id"])
                self.note(f"  {one_line(node.label if node else id)}")
            self._writing, self._streamed, shown = job, text, in_margin(text)
        print(shown, end="", file=stderr.file, flush=True)

    def _reply(self, text: str) -> None:
        self.end_line()
        streamed, self._streamed = self._streamed, ""
        if text and not self._is_one_screen:
            show(text)
        elif text and text.strip() != streamed.strip():
            show(in_margin(text))
