"""A node together with its type: its effective ports, their exposure, and its settings."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from flowdrop_temporal.core.schemas import repaired_schema, violations
from flowdrop_temporal.core.values import Json, JsonObject, JsonSchema, NodeConfig
from flowdrop_temporal.graph.asking import ASKING_CONFIG, TIMED_OUT
from flowdrop_temporal.graph.catalogue import Catalogue, MissingType
from flowdrop_temporal.graph.node_type import ABSENT, NodeType, Output, Parameter, ToolRole
from flowdrop_temporal.graph.plan import GATE_PORT, MAX_TOOL_NAME, STUB, TOOL_PORT, branch_key
from flowdrop_temporal.graph.workflow import GraphNode, ManifestEntry, Side, Workflow

DYNAMIC_PORT_KEYS = ("dynamicInputs", "dynamicParameters", "dynamicOutputs")
_SCHEMA_TYPES = {"json": "object"} | {
    each: each for each in ("string", "number", "boolean", "array")
}
_NO_LETTERS = re.compile("[^a-z0-9]+")
_FORM_FIELD_ID = re.compile(r"\w+-\d+-\w+")
"""Matches the ids of form fields, which FlowDrop's own files can have among the config keys."""


@dataclass(frozen=True)
class NodeInstance:
    """A node of a workflow together with its type."""

    node: GraphNode
    type: NodeType
    is_lenient: bool = False  # it comes from a file that FlowDrop wrote
    real: "NodeInstance | None" = None  # what a stub stands for, if that type is known
    # Drupal keeps a workflow's input or output working after the author has hidden its port.
    bound: Collection[tuple[Side, Json]] = ()

    @property
    def is_foreach(self) -> bool:
        return (self.real or self).type.role == "iterator"

    @cached_property
    def config(self) -> NodeConfig:
        """The node's config, without what FlowDrop's own files write for "not set"."""
        config = self.node.config if isinstance(self.node.config, dict) else {}
        if not self.is_lenient:
            return config
        return {
            key: value
            for key, value in config.items()
            if not _FORM_FIELD_ID.fullmatch(key) and not self._is_unset(key, value)
        }

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The dynamic parameters, then the declared ones (DYN-8), which win a clash (DYN-5)."""
        dynamic = {
            each["name"]: Parameter(
                # In the older `dynamicInputs`, `dataType` only affects drawing: any value passes.
                schema=(schema := _schema(each, use_data_type=key == "dynamicParameters")),
                default=schema.get("default", ABSENT),
                connectable=each.get("connectable", key == "dynamicInputs") is True,
                configurable=each.get("configurable") is True,
                required=each.get("required") is True,
                exposed=each.get("exposedByDefault") is not False,
            )
            for key in ("dynamicInputs", "dynamicParameters")
            for each in self.definitions(key)
        }
        return dynamic | dict(self.type.parameters)

    @cached_property
    def outputs(self) -> dict[str, Output]:
        dynamic = {
            each["name"]: Output(
                schema=_schema(each, use_data_type=True),
                exposed=each.get("exposedByDefault") is not False,
            )
            for each in self.definitions("dynamicOutputs")
        }
        return dynamic | dict(self.type.outputs)

    @cached_property
    def settings(self) -> NodeConfig:
        """CFG-5 and CFG-6: what each parameter has if no wire brings a value."""
        settings = {}
        for name, parameter in self.parameters.items():
            if parameter.configurable and name in self.config and not name.startswith("__"):
                settings[name] = self.config[name]
            elif parameter.default is not ABSENT and not self._is_unset(name, parameter.default):
                settings[name] = parameter.default
        return settings

    @cached_property
    def branches(self) -> list[str]:
        given = self.config if self.type.executor == STUB else {}
        return [
            each["name"]
            for each in named_entries(given.get("branches", self.settings.get("branches")))
        ]

    @property
    def tool_role(self) -> ToolRole | None:
        """A stub keeps the role of a toolbox, and so still passes its tools on."""
        is_toolbox = self.real and self.real.type.tool_role == "forwards"
        return "forwards" if is_toolbox else self.type.tool_role

    @property
    def tool_name(self) -> str:
        """The name by which a model calls the node, in the characters that providers accept."""
        titles = (self.config.get("instanceTitle"), self.node.label, self.node.id)
        names = (_NO_LETTERS.sub("_", k.lower()).strip("_") for k in titles if isinstance(k, str))
        return next(filter(None, names), TOOL_PORT)[:MAX_TOOL_NAME]

    def takes_tools(self, port: str) -> bool:
        parameter = (self.real or self).type.parameters.get(port)
        return bool(parameter and parameter.takes_tools)

    @cached_property
    def gate(self) -> Literal["ask", "skip", "dynamic"]:
        """Whether a job needs a confirmation (RT-GATE-7).

        An author's choice that the node type does not grant is ignored (RT-GATE-8).
        """
        rules, choice = self.type.confirmation, self.config.get(GATE_PORT)
        if choice in ("waive", "require") and choice in rules.author_controls:
            asks = choice == "require"
        else:
            asks = rules.policy == "ask" if rules.policy else self.type.side_effects
        return "ask" if asks else "dynamic" if rules.dynamic else "skip"

    @cached_property
    def exits(self) -> list[str]:
        """The type's exits, and `timed_out` for a gate, unless the author's ports have the name."""
        exits = self.type.exits or ((TIMED_OUT,) if self.gate != "skip" else ())
        has_own_branches = getattr(self.parameters.get("branches"), "configurable", False)
        taken = [*self.outputs, *map(branch_key, self.branches if has_own_branches else ())]
        return [name for name in exits if name not in taken]

    @cached_property
    def asking_schemas(self) -> dict[str, JsonSchema]:
        """The settings of `ASKING_CONFIG` that this node has."""
        if not self.type.is_prompt and self.gate == "skip":
            return {}
        own = [name for name, each in self.parameters.items() if each.configurable]
        return {key: schema for key, schema in ASKING_CONFIG.items() if key not in own}

    @cached_property
    def asking(self) -> NodeConfig:
        """Their values. An editor's form writes an empty one for "not set"."""
        return {key: self.config[key] for key in self.asking_schemas if self.config.get(key)}

    @property
    def child(self) -> Json:
        """The id of the workflow that the node starts, if any. It is not validated yet."""
        return self.type.child or self.settings.get(self.type.child_parameter or "")

    def definitions(self, key: str) -> list[JsonObject]:
        """The dynamic ports that the config defines under `key`.

        They count only if the type opts in, for inputs under either name (DYN-1, DYN-7).
        """
        names = (key,) if key == "dynamicOutputs" else ("dynamicInputs", "dynamicParameters")
        if any(getattr(self.type.parameters.get(name), "configurable", False) for name in names):
            default = getattr(self.type.parameters.get(key), "default", None)
            return named_entries(self.config.get(key, default))
        return []

    def is_exposed(self, side: Side, port: str) -> bool | None:
        """Whether the port is exposed (EXPO-2), or `None` if the node has no such port."""
        if (default := self._defaults[side].get(port)) is None:
            return None
        if side == "output" and port in self.outputs and not self.outputs[port].enabled:
            return False  # EXPO-13
        return (side, port) in self.bound or self._overrides[side].get(port, default)

    def ports(self, side: Side) -> list[str]:
        return list(self._defaults[side])

    def takes_any(self, side: Side) -> bool:
        """Whether the node's type leaves open which ports it has on this side."""
        is_open = side == "output" and not self.outputs and not self.branches
        return self.type.executor == STUB or is_open

    @cached_property
    def _defaults(self) -> dict[Side, dict[str, bool]]:
        site, declared = self.type.reserved_exposure, self.parameters.items()
        inputs = {
            "trigger": site.get("trigger_input", True),
            "loop_back": site.get("loop_back", False),
            **({"break": True} if self.is_foreach else {}),
            "input": self.type.unified_input,
            **({GATE_PORT: False} if self.type.confirmation.dynamic else {}),
            **{name: each.exposed for name, each in declared if each.connectable},
        }
        outputs = {
            "trigger": site.get("trigger_output", True),
            "error": site.get("error", False),
            "output": self.type.unified_output,
            **dict.fromkeys([*self.branches, *self.exits], True),
            **{name: each.exposed for name, each in self.outputs.items()},
        }
        return {"input": inputs, "output": outputs}

    @cached_property
    def _overrides(self) -> dict[Side, dict[str, bool]]:
        """The exposure that the config sets. EXPO-3 has maps by port, and real files have lists."""

        def of(key: str) -> dict[str, bool]:
            ports = self.config.get("ports")
            side = ports.get(key) if isinstance(ports, dict) else None
            if isinstance(side, list):
                side = {str(each.get("id")): each for each in side if isinstance(each, dict)}
            return {
                port: entry["exposed"]
                for port, entry in (side.items() if isinstance(side, dict) else ())
                if isinstance(entry, dict) and isinstance(entry.get("exposed"), bool)
            }

        return {"input": of("inputs"), "output": of("outputs")}

    def _is_unset(self, name: str, value: Json) -> bool:
        parameter = self.type.parameters.get(name)
        if not (self.is_lenient and parameter and value in ("", None)):
            return False
        return bool(violations(parameter.schema, value))


def instances_of(
    workflow: Workflow,
    catalogue: Catalogue,
    workflows: Mapping[str, Workflow],
    stubs: Collection[str],
) -> dict[str, NodeInstance | MissingType]:
    """Pair each node that has an id and a type name with its type, by the node's id."""
    found: dict[str, NodeInstance | MissingType] = {}
    for node in workflow.nodes:
        if not (node.id and node.type):
            continue
        type, is_lenient = catalogue.type_of(node, workflows), workflow.origin == "file"
        bound = _bound_ports(workflow, node.id) if is_lenient else ()
        found[node.id] = real = (
            type
            if isinstance(type, MissingType)
            else NodeInstance(node, type, is_lenient, bound=bound)
        )
        if node.id in stubs:
            known = real if isinstance(real, NodeInstance) else None
            found[node.id] = NodeInstance(node, _stub(node.type, type), is_lenient, known)
    return found


def _bound_ports(workflow: Workflow, node: str) -> list[tuple[Side, Json]]:
    sides: dict[Side, list[ManifestEntry]] = {"input": workflow.inputs, "output": workflow.outputs}
    return [
        (side, entry.get("port"))
        for side, entries in sides.items()
        for entry in entries
        if entry.get("node_id") == node
    ]


def _stub(id: str, real: NodeType | MissingType) -> NodeType:
    """The type of a stub. It keeps the real type's branches, retries and role as a reply."""
    stub = NodeType(id=id, executor=STUB, pure=True)
    if isinstance(real, MissingType):
        return stub
    kept = {name: each for name, each in real.parameters.items() if name == "branches"}
    stub = replace(stub, max_retries=real.max_retries, hold=real.hold)
    return replace(stub, parameters=kept, role=real.role if real.role == "chat_output" else None)


def named_entries(entries: Json) -> list[JsonObject]:
    """The entries that have a name. Any other entry is ignored (BR-4, CFG-15)."""
    listed = entries if isinstance(entries, list) else ()
    maps = (each for each in listed if isinstance(each, dict))
    return [each for each in maps if isinstance(each.get("name"), str) and each["name"]]


def _schema(definition: JsonObject, *, use_data_type: bool) -> JsonSchema:
    if isinstance(schema := repaired_schema(definition.get("schema")), dict):
        return schema
    kind = _SCHEMA_TYPES.get(str(definition.get("dataType"))) if use_data_type else None
    return {"type": kind} if kind else {}
