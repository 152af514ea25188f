"""What a model is asked, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass, field

from flowdrop_temporal.core.values import Json, JsonSchema
from flowdrop_temporal.graph.plan import Tool
from flowdrop_temporal.jobs.usage import Usage
from flowdrop_temporal.nodes.conversations import Message, ToolCall


@dataclass(frozen=True)
class Question:
    """One call of a model. The calls and results in `messages` are paired."""

    system_prompt: str
    messages: list[Message]
    temperature: float
    max_tokens: int
    tools: list[Tool] = field(default_factory=list)
    output_schema: JsonSchema = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    """A model's whole reply."""

    text: str
    tool_calls: list[ToolCall]
    provider: str
    usage: Usage


@dataclass
class Progress:
    """What one task has had from a model so far. The worker reads it while the task runs."""

    pieces: list[str] = field(default_factory=list)  # of the reply's text
    usage: Usage | None = None
    scrub: Callable[[Json], Json] = lambda value: value  # masks the job's secrets
    key: str = ""  # the model's, which `scrub` cannot know from its beginning

    def text(self) -> str:
        """The reply so far, as others may see it."""
        text: str = self.scrub("".join(self.pieces))
        beginnings = (self.key[:length] for length in range(len(self.key), 3, -1))
        return text.removesuffix(next(filter(text.endswith, beginnings), ""))
