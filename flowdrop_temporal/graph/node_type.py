"""What a kind of node takes and gives. A workflow is validated and compiled against these."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, TypeAlias

from flowdrop_temporal.core.values import Json, JsonSchema, NodeConfig


class Absent(Enum):
    """No value at all, which FlowDrop tells apart from `null`."""

    ABSENT = "absent"


ABSENT = Absent.ABSENT


@dataclass(frozen=True, kw_only=True)
class Parameter:
    """A value that a node takes: from a wire if `connectable`, from config if `configurable`."""

    schema: JsonSchema = field(default_factory=dict)
    default: Json = ABSENT  # the effective default (CFG-3)
    connectable: bool = False
    configurable: bool = False
    required: bool = False
    exposed: bool = True  # unless the node overrides it (EXPO-2)
    when_missing: Literal["fail", "skip"] = "fail"
    for_models: bool = True  # whether a model may fill it when the node is a tool

    @property
    def takes_tools(self) -> bool:
        return self.schema.get("x-data-type") == "tool"


TOOLS = Parameter(schema={"x-data-type": "tool"}, connectable=True)
"""The input to which tools are wired. It never has a value."""

ToolRole: TypeAlias = Literal["takes", "forwards", "supplies"]
"""A node is given tools, passes on those that are wired to it, or offers those of a server."""

TextUse: TypeAlias = Literal["reads", "shows", "hands_on"]
"""What a node does with text, if it makes no page of it. `graph.plain_text` goes by this.

A model or a person `reads` it. Or the node `shows` it, as text unless its `format` says otherwise,
and hands it on too. One that only `hands_on` must not parse it, as an escaped quote may be what
keeps JSON whole.
"""


@dataclass(frozen=True, kw_only=True)
class Output:
    """An output port of a node type."""

    schema: JsonSchema = field(default_factory=dict)
    exposed: bool = True  # unless the node overrides it (EXPO-2)
    enabled: bool = True  # if not, no node can expose it (EXPO-13)


@dataclass(frozen=True, kw_only=True)
class ConfirmationPolicy:
    """Whether a person must approve a job first, and who may change that (RT-GATE-7)."""

    policy: Literal["ask", "skip"] | None = None  # None: ask if the executor has side effects
    author_controls: tuple[str, ...] = ("waive", "require")
    dynamic: bool = False


ExpressionCheck: TypeAlias = Callable[[NodeConfig], Iterable[tuple[str, str]]]
"""Given a node's settings, yields a config key and a message for each bad expression (R11)."""


@dataclass(frozen=True, kw_only=True)
class NodeType:
    """A kind of node. A site's type has the executor of a built-in one, with its own flags."""

    id: str
    executor: str
    label: str = ""
    description: str = ""
    category: str = "custom"
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    outputs: Mapping[str, Output] = field(default_factory=dict)

    # Set by the executor.
    role: Literal["annotation", "chat_input", "chat_output", "iterator"] | None = None
    pure: bool = False  # quick, and with no effect outside the run
    pure_around_call: bool = False  # likewise, but for the outbound call of INT-20
    side_effects: bool = False
    timeout: float = 3600
    at_most_once: bool = False
    max_retries: int = 0
    retry_backoff: float = 0
    hold: bool = False  # when its retries run out, wait for `retry` rather than fail
    is_prompt: bool = False  # it asks a person, and so has the settings of `ASKING_CONFIG`
    exits: tuple[str, ...] = ()  # its branches that close its other edges: see `graph.exits`
    streams: str | None = None  # the output whose text a model writes, which readers get live
    terminal: bool = False  # it always ends the run, so an edge out of it is a mistake (W-T)
    task_queue: str | None = None
    child: str | None = None  # the workflow that it runs
    child_parameter: str | None = None  # the setting that names a sub-workflow
    check_expressions: ExpressionCheck | None = None
    tool_role: ToolRole | None = None
    text_use: TextUse | None = None
    # The executors of the hidden nodes that it calls, by name. Each gets its settings of the same
    # names, and its retries.
    parts: Mapping[str, str] = field(default_factory=dict)

    # Set by the site.
    enabled: bool = True  # if not, editors are not offered it (SCH-26)
    confirmation: ConfirmationPolicy = ConfirmationPolicy(policy="skip")
    reserved_exposure: Mapping[str, bool] = field(default_factory=dict)
    unified_input: bool = False
    unified_output: bool = False
    shapes: tuple[str, ...] = ()  # how editors may draw it, the usual way first (SCH-20)
    tool_exposed: bool = True  # editors offer its `tool` output (SCH-13)
