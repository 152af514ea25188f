"""A Drupal site's node type: an executor, with the site's own flags, defaults and policy."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from flowdrop_temporal.core.errors import MalformedError
from flowdrop_temporal.core.values import Json, JsonObject
from flowdrop_temporal.graph.node_type import ConfirmationPolicy, NodeType, Output, Parameter
from flowdrop_temporal.graph.standard_form import collection, text

_FLAGS = ("connectable", "configurable", "required", "exposed", "exposed_by_default")


@dataclass(frozen=True)
class SiteType:
    """One node type file of a Drupal site."""

    id: str
    executor: str
    document: JsonObject

    @classmethod
    def of(cls, document: Json) -> Self:
        document = dict(collection(document, dict, "a node type"))
        id, executor = text(document.get("id")), text(document.get("executor_plugin"))
        if not (id and executor):
            raise MalformedError("a node type needs an `id` and an `executor_plugin`")
        for key in ("parameters", "outputs", "confirmation", "reserved_port_exposure"):
            document[key] = collection(document.get(key), dict, key)
        for key in ("parameters", "outputs"):
            ports = document[key].items()
            document[key] = {name: _flagged(v, _FLAGS, f"{key}.{name}") for name, v in ports}
        reserved = document[key := "reserved_port_exposure"]
        document[key] = _flagged(reserved, reserved, key)
        return cls(id, executor, document)

    def over(self, executor: NodeType) -> NodeType:
        """Combine the executor's schemas and behaviour with the site's flags and defaults."""
        site = self.document
        return replace(
            executor,
            id=self.id,
            label=text(site.get("label")) or self.id,
            description=text(site.get("description")),
            category=text(site.get("category")) or executor.category,
            parameters={
                name: _parameter(declared, site["parameters"].get(name, {}))
                for name, declared in executor.parameters.items()
            },
            outputs={
                name: _output(executor.outputs.get(name, Output()), site["outputs"].get(name))
                for name in (*executor.outputs, *(() if executor.outputs else site["outputs"]))
            },
            enabled=site.get("enabled") is not False and site.get("status") is not False,
            confirmation=_confirmation(site["confirmation"]),
            reserved_exposure={
                port: exposed
                for port, exposed in site["reserved_port_exposure"].items()
                if isinstance(exposed, bool)
            },
            unified_input=site.get("unified_input_exposed") is True,
            shapes=_shapes(site),
            tool_exposed=site.get("tool_exposed") is True,
            unified_output=site.get("unified_output_exposed") is True,
        )


def _flagged(given: Json, flags: Collection[str], place: str) -> JsonObject:
    """Read flags as booleans, also from 1 or 0. Text such as `yes` is refused, not read as off."""
    members = dict(collection(given, dict, place))
    for flag in flags:
        if (value := members.get(flag)) not in (None, "", True, False):
            raise MalformedError(f"{place}.{flag} must be true or false, with no quotes")
        if isinstance(value, int):
            members[flag] = bool(value)
    return members


def _parameter(declared: Parameter, site: JsonObject) -> Parameter:
    """CFG-1: a flag that the site does not record is off."""
    if declared.takes_tools:
        return declared
    return replace(
        declared,
        default=site.get("default", declared.default),  # CFG-3
        connectable=site.get("connectable") is True,
        configurable=site.get("configurable") is True,
        required=site.get("required") is True or declared.required,
        exposed=site.get("exposed_by_default") is not False,
        when_missing="skip" if site.get("when_missing") == "skip" else "fail",
    )


def _output(declared: Output, site: JsonObject | None) -> Output:
    if site is None:
        return declared
    exposed, enabled = (site.get(key) is not False for key in ("exposed_by_default", "exposed"))
    return replace(declared, exposed=exposed, enabled=enabled)


def _shapes(site: JsonObject) -> tuple[str, ...]:
    others = site.get("supported_visual_types")
    others = list(others.values()) if isinstance(others, dict) else others
    return tuple(
        map(text, [site.get("visual_type"), *(others if isinstance(others, list) else ())])
    )


def _confirmation(stored: JsonObject) -> ConfirmationPolicy:
    """Read a stored policy literally (RT-GATE-7). An unknown policy counts as `ask`."""
    if not stored:
        return ConfirmationPolicy()
    policy, controls = stored.get("policy"), stored.get("author_controls")
    return ConfirmationPolicy(
        policy="skip" if policy == "skip" else "ask" if policy else None,
        author_controls=tuple(controls) if isinstance(controls, list) else (),
        dynamic=bool(stored.get("dynamic_controls")),
    )
