"""What a model is asked, and what comes back."""

from dataclasses import dataclass, field

from flowdrop_temporal.core.values import JsonSchema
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
