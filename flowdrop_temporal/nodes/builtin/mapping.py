"""Nodes that evaluate an author's expressions. Any error in one fails the job (LANG-29)."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from time import thread_time
from typing import Annotated, Literal, TypedDict, cast, get_args

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.schemas import repaired_schema, schema_fault, violations
from flowdrop_temporal.core.values import Json, JsonSchema, NodeConfig, PortValues, dumps
from flowdrop_temporal.expressions import (
    Engine,
    ExpressionError,
    evaluate,
    extract,
    render_plain,
    validate,
)
from flowdrop_temporal.graph.plain_text import PROMPT
from flowdrop_temporal.nodes.builtin.ports import Setting, must_fit, pure, setting
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import node

Faults = Iterator[tuple[str, str]]
DynamicInputs = Annotated[list[Json], setting("dynamicInputs")]

MAX_CPU_SECONDS = 10
"""The CPU time for all the expressions of one job. Each has a smaller limit of its own."""

_SENTINELS: dict[str, Json] = {"_NULL_": None, "_EMPTY_ARRAY_": [], "_EMPTY_OBJECT_": {}}
_NOW, _LITERAL = "_NOW_", "_LITERAL:"


class _JobLimits:
    """Stops a job whose many expressions, each within its own limits, add up to too much."""

    def __init__(self, context: Context) -> None:
        self._context, self._size = context, 0
        self._deadline = thread_time() + MAX_CPU_SECONDS

    def tick(self) -> None:
        if thread_time() > self._deadline:
            message = f"its expressions take more than {MAX_CPU_SECONDS} s of CPU time"
            raise NodeError(message, code="limit_exceeded")

    def keep(self, value: Json) -> Json:
        self._size += len(dumps(value))
        must_fit(self._context, self._size)
        return value


def _faults(key: str, engine: Json, expressions: Iterable[Json]) -> Faults:
    """Yield a fault for each expression that does not compile (R11). R6 reports a bad engine."""
    for expression in expressions if engine in get_args(Engine) else ():
        try:
            if isinstance(expression, str) and "${{" not in expression:
                validate(engine, expression)
        except ExpressionError as error:
            yield key, f"{expression[:60]!r}: {error}"


class TemplateOutputs(TypedDict):
    prompt: str
    template: str
    variables: Json


@node(
    **pure("prompt_template", "text"),
    check_expressions=lambda settings: _faults("template", "twig", [settings.get("template")]),
    text_use="hands_on",
)
def prompt_template(
    context: Context,
    template: Setting[str] = "",
    variables: Json = {},
    inputs: DynamicInputs = [],
) -> TemplateOutputs:
    """Renders a Twig template, with its dynamic inputs, `variables`, and the keys of that."""
    keys = variables if isinstance(variables, dict) else {}
    scope = {"variables": variables, **keys, **context.dynamic}
    port = context.task.node.plain_output
    prompts = {port: render_plain(template, scope)} if port else {}
    if port != PROMPT:
        prompts[PROMPT] = evaluate("twig", template, scope) or ""
    return cast(TemplateOutputs, {**prompts, "template": template, "variables": variables})


def _expressions_by_port(outputs: Json) -> dict[str, Json]:
    """Each dynamic output's expression."""
    listed = outputs if isinstance(outputs, list) else ()
    maps = (each for each in listed if isinstance(each, dict))
    return {
        each["name"]: each.get("value", "") for each in maps if isinstance(each.get("name"), str)
    }


def _check_mapper(settings: NodeConfig) -> Faults:
    expressions = _expressions_by_port(settings.get("dynamicOutputs")).values()
    return _faults("dynamicOutputs", settings.get("engine"), expressions)


@node(**pure("data_mapper", "data"), check_expressions=_check_mapper, text_use="hands_on")
def data_mapper(
    context: Context,
    inputs: DynamicInputs = [],
    outputs: Annotated[list[Json], setting("dynamicOutputs")] = [],
    engine: Setting[Engine] = "expression_language",
) -> PortValues:
    """Gives each dynamic output the value of its expression, with the inputs as variables."""
    values, limits = {}, _JobLimits(context)
    for port, expression in _expressions_by_port(outputs).items():
        limits.tick()
        try:
            is_text = isinstance(expression, str)
            values[port] = evaluate(engine, expression, context.dynamic) if is_text else expression
        except ExpressionError as error:  # LANG-21
            raise ExpressionError(f"the output {port}: {error}") from None
        if port not in context.task.node.hidden:
            limits.keep(values[port])
    return values


class ExtractorOutputs(TypedDict):
    data: Json
    success: bool
    match_count: int
    path: str
    engine: str
    is_jsonpath: bool


@node(
    **pure("data_extractor", "data"),
    check_expressions=lambda given: _faults("path", given.get("engine"), [given.get("path")]),
)
def data_extractor(
    data: Json = None,
    path: Setting[str] = "",
    default: Setting[Json] = None,
    extract_all: Setting[bool] = False,
    engine: Setting[Engine] = "jsonpath",
) -> ExtractorOutputs:
    """Gives what a path finds in its data: the first match, or all. On a miss, `default`."""
    try:
        found = extract(engine, path, data, extract_all=extract_all)
    except ExpressionError as error:  # LANG-22
        raise ExpressionError(f"the path {path[:200]!r}: {error}") from None
    success = found.matched or not path.strip()  # LANG-3
    return ExtractorOutputs(
        data=found.value if success or default is None else default,
        success=success,
        match_count=found.count,
        path=path,
        engine=engine,
        is_jsonpath=path.lstrip().startswith("$"),
    )


class ShaperOutputs(TypedDict):
    data: dict[str, Json]
    valid: bool
    errors: list[str]
    mappedFields: list[str]


def _sources(mapping: Json) -> Iterator[str]:
    if isinstance(mapping, dict | list):
        for member in mapping.values() if isinstance(mapping, dict) else mapping:
            yield from _sources(member)
    elif isinstance(mapping, str) and mapping not in (_NOW, *_SENTINELS):
        yield from () if mapping.startswith(_LITERAL) else (mapping,)


@node(
    **pure("data_shaper", "data"),
    check_expressions=lambda s: _faults("mapping", s.get("engine"), _sources(s.get("mapping"))),
)
def data_shaper(
    context: Context,
    data: Json = None,
    mapping: Setting[dict[str, Json]] = {},
    schema: Setting[JsonSchema] = {},
    mode: Annotated[Literal["strict", "soft", "none"], setting("validationMode")] = "soft",
    engine: Setting[Engine] = "property_path",
) -> ShaperOutputs:
    """Builds an object from `{key: source}`, and checks it against a schema.

    A source may be such a map itself, or `{_source: path, _each: map}` to shape each item.
    """
    now, limits = datetime.now(UTC).isoformat(timespec="seconds"), _JobLimits(context)

    def shape(source: Json, scope: Json, *, is_output: bool = True) -> Json:
        limits.tick()
        if isinstance(source, list):
            return [shape(each, scope, is_output=is_output) for each in source]
        if not isinstance(source, dict):
            return limits.keep(read(source, scope)) if is_output else read(source, scope)
        if "_source" not in source:
            return {key: shape(each, scope, is_output=is_output) for key, each in source.items()}
        if "_each" not in source:
            return shape(source["_source"], scope, is_output=is_output)
        found = shape(source["_source"], scope, is_output=False)
        items = found if isinstance(found, list) else [] if found is None else [found]
        return [shape(source["_each"], item, is_output=is_output) for item in items]

    def read(source: Json, scope: Json) -> Json:
        if not isinstance(source, str):
            return source
        if source in (_NOW, *_SENTINELS):  # LANG-25
            return _SENTINELS.get(source, now)
        if source.startswith(_LITERAL):
            return source.removeprefix(_LITERAL)
        try:
            return evaluate(engine, source, scope)
        except ExpressionError as error:
            raise ExpressionError(f"the source {source[:200]!r}: {error}") from None

    shaped, wanted = shape(mapping, data), repaired_schema(schema) if mode != "none" else {}
    if wanted and (fault := schema_fault(wanted)):
        raise NodeError(f"schema is not a JSON Schema: {fault}", code="validation")
    errors = [f"the data {each.message}" for each in violations(wanted, shaped)]
    if errors and mode == "strict":
        raise NodeError("; ".join(errors[:5]), code="validation", details={"errors": errors})
    return ShaperOutputs(data=shaped, valid=not errors, errors=errors, mappedFields=list(mapping))


class MergeOutputs(TypedDict):
    merged: Json


@node(**pure("merge", "data"), text_use="hands_on")
def merge(
    context: Context,
    inputs: DynamicInputs = [],
    output_mode: Setting[Literal["array", "object"]] = "array",
) -> MergeOutputs:
    """Combines its dynamic inputs: as a list in the order of its ports, or by their names."""
    values = context.dynamic
    return MergeOutputs(merged=values if output_mode == "object" else list(values.values()))
