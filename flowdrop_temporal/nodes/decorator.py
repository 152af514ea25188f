"""`@node` makes a node type of a function, reading its ports and schemas from the type hints.

Each argument is a parameter, required unless it has a default. If the function returns a
model, a dataclass or a `TypedDict`, each field is an output port; if it returns a plain
`dict`, each key is; any other value comes out on the port `result`.
"""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, update_wrapper
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    ParamSpec,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

from pydantic import BaseModel, PydanticUserError, TypeAdapter
from pydantic.json_schema import JsonSchemaMode
from pydantic_core import PydanticSerializationError, to_jsonable_python
from typing_extensions import is_typeddict

from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.core.values import JsonSchema
from flowdrop_temporal.graph.node_type import ABSENT, TOOLS, NodeType, Output, Parameter
from flowdrop_temporal.graph.plan import TOOL_PORT
from flowdrop_temporal.jobs.outcomes import Calling
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.type_hints import adapter_of, field_hints

P = ParamSpec("P")
R = TypeVar("R")

RESULT_PORT = "result"


@dataclass(frozen=True)
class Port:
    """Adjusts a parameter: `match_text: Annotated[str, Port("matchText")]`.

    Of an output, only `exposed` can be set.
    """

    name: str | None = None
    connectable: bool = True
    configurable: bool = True
    exposed: bool = True
    when_missing: Literal["fail", "skip"] = "fail"
    for_models: bool = True  # if not, it stays closed when the node is a tool


@dataclass(frozen=True)
class Argument:
    """How a parameter's JSON value reaches the function."""

    name: str
    adapter: TypeAdapter[Any]
    parameter: Parameter


class Executor(Generic[P, R]):
    """A function that is also a node type. Calling it calls the function."""

    def __init__(self, function: Callable[P, R], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self.function = function
        self.id: str = options.pop("id", None) or function.__name__
        self.executor: str = options.pop("executor", None) or f"python:{self.id}"
        self._options = options

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @cached_property
    def type(self) -> NodeType:
        """The node type. It is built on first use, as schemas take time to make, and a hint may
        name a class that is defined later.
        """
        summary = (inspect.getdoc(self.function) or "").partition("\n\n")[0].replace("\n", " ")
        described = {"label": self.id.replace("_", " ").capitalize(), "description": summary}
        try:
            parameters = {port: argument.parameter for port, argument in self.arguments.items()}
            outputs = self._options.get("outputs") or _outputs(self._hints.get("return", Any))
        except (PydanticUserError, PydanticSerializationError, NameError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise SettingsError(
                f"@node {self.id} has a type hint or a default with no JSON form: {cause}"
            ) from None
        if self._options.get("tool_role") in ("takes", "forwards"):
            parameters[TOOL_PORT] = TOOLS
        return NodeType(
            id=self.id,
            executor=self.executor,
            parameters=parameters,
            **{**described, "outputs": outputs, **self._options},
        )

    @cached_property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.function)

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is no coroutine function, even under its decorators."""
        return not inspect.iscoroutinefunction(inspect.unwrap(self.function))

    @cached_property
    def arguments(self) -> dict[str, Argument]:
        """The function's arguments, by the name of their port."""
        found = {}
        for name, declared in inspect.signature(self.function).parameters.items():
            hint = self._hints.get(name, Any)
            if hint is Context or declared.kind in (declared.VAR_KEYWORD, declared.VAR_POSITIONAL):
                continue
            port, adapter = _port(hint), adapter_of(hint)
            required = declared.default is declared.empty
            unset = required or declared.default is ABSENT
            parameter = Parameter(
                schema=_schema(adapter, hint),
                default=ABSENT if unset else to_jsonable_python(declared.default),
                required=required,
                connectable=port.connectable,
                configurable=port.configurable,
                exposed=port.exposed,
                when_missing=port.when_missing,
                for_models=port.for_models,
            )
            found[port.name or name] = Argument(name, adapter, parameter)
        return found

    @cached_property
    def context_argument(self) -> str | None:
        return next((name for name, hint in self._hints.items() if hint is Context), None)

    @cached_property
    def returns_one_value(self) -> bool:
        hint = self._hints.get("return", Any)
        return not (_is_open(hint) or has_fields(hint))

    @cached_property
    def _hints(self) -> dict[str, Any]:
        hints = get_type_hints(self.function, include_extras=True)
        if Calling in (choices := get_args(hints.get("return"))):  # which is no output
            hints["return"] = choices[0]
        return hints


@overload
def node(function: Callable[P, R], /) -> Executor[P, R]: ...
@overload
def node(
    *,
    id: str | None = None,
    executor: str | None = None,
    label: str = ...,
    category: str = ...,
    pure: bool = False,
    timeout: float = ...,
    max_retries: int = 0,
    retry_backoff: float = 0,
    at_most_once: bool = False,
    task_queue: str | None = None,
    **traits: Any,
) -> Callable[[Callable[P, R]], Executor[P, R]]: ...
def node(function: Callable[P, R] | None = None, /, **options: Any) -> Any:
    """Make a node type of a function, which may be `async`. A plain one runs in a thread.

    `id` is the node type's id, by default the function's name. `executor` supplies an executor
    that a site's node type files name. The other options are those of `NodeType`.
    """
    if unknown := options.keys() - {field.name for field in dataclasses.fields(NodeType)}:
        raise TypeError(f"@node has no option {', '.join(sorted(unknown))}")
    if function is None:
        return lambda function: Executor(function, dict(options))
    return Executor(function, options)


def has_fields(kind: object) -> bool:
    """Whether values of this type spread over ports, rather than filling the port `result`."""
    is_model = isinstance(kind, type) and issubclass(kind, BaseModel)
    return is_model or dataclasses.is_dataclass(kind) or is_typeddict(kind)


def _is_open(hint: Any) -> bool:
    """Whether the hint names no ports, so that only the returned value can tell."""
    return hint in (Any, type(None)) or (get_origin(hint) or hint) in (dict, Mapping)


def _outputs(hint: Any) -> dict[str, Output]:
    if _is_open(hint):
        return {}
    if not has_fields(hint):
        return {RESULT_PORT: Output(schema=_schema(adapter_of(hint), hint, "serialization"))}
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        fields = {
            name: Annotated[(field.annotation, *field.metadata, None)]
            for name, field in hint.model_fields.items()
        }
    else:
        fields = field_hints(hint)
    return {
        name: Output(
            schema=_schema(adapter_of(field), field, "serialization"), exposed=_port(field).exposed
        )
        for name, field in fields.items()
    }


def _port(hint: Any) -> Port:
    extras = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
    return next((extra for extra in extras if isinstance(extra, Port)), Port())


def _schema(
    adapter: TypeAdapter[Any], hint: Any, mode: JsonSchemaMode = "validation"
) -> JsonSchema:
    schema = adapter.json_schema(mode=mode, union_format="primitive_type_array")
    kind = get_args(hint)[0] if get_origin(hint) is Annotated else hint
    if "title" in schema and schema["title"] == getattr(kind, "__name__", None):
        del schema["title"]  # a title names the port, and two ports may be of one class
    return schema
