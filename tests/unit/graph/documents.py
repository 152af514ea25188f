"""Workflow documents in the standard shape, and a small catalogue to check them against."""

from flowdrop_temporal import parse_workflow
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.node_type import TOOLS, NodeType, Output, Parameter
from flowdrop_temporal.graph.site_types import SiteType
from flowdrop_temporal.graph.validation import validate
from flowdrop_temporal.nodes.builtin import BUILTIN_NODES


def setting(**schema):
    return Parameter(schema=schema, configurable=True)


def kind(id, parameters={}, **traits):
    """A type with the inputs `in` and `shy`, and the outputs `out` and `shy`. `shy` is hidden."""
    ports = {
        "in": Parameter(connectable=True, configurable=True),
        "shy": Parameter(connectable=True, exposed=False),
    }
    outputs = {"out": Output(), "shy": Output(exposed=False)}
    return NodeType(
        id=id, executor=f"test:{id}", parameters=ports | parameters, outputs=outputs, **traits
    )


TYPES = [
    *(each.type for each in BUILTIN_NODES),
    kind("step"),
    kind("end", terminal=True),
    kind("agent", {"tool": TOOLS}, tool_role="takes"),
    kind("needy", {"key": Parameter(configurable=True, required=True)}),
    kind("wirable", {"key": Parameter(configurable=True, connectable=True, required=True)}),
    kind("open", {"dynamicParameters": setting(), "dynamicOutputs": setting()}),
    kind(
        "strict",
        {
            "word": setting(type="string", minLength=2, maxLength=3, pattern="^[^z]"),
            "size": setting(minimum=1, maximum=3),
            "pick": setting(enum=[1, "2"]),
            "maybe": setting(type=["string", "null"], minLength=2),
        },
    ),
]


def catalogue(*site_documents):
    orphan = {"id": "orphan", "executor_plugin": "elsewhere:orphan"}
    return Catalogue(TYPES, map(SiteType.of, (orphan, *site_documents)))


def node(id, type="step", **config):
    return {"id": id, "data": {"config": config, "metadata": {"node_type_id": type}}}


def edge(text, **members):
    """`a.out -> b.in`."""
    (source, out), (target, into) = (end.split(".") for end in text.split(" -> "))
    handles = {"sourceHandle": f"{source}-output-{out}", "targetHandle": f"{target}-input-{into}"}
    return {"id": text, "source": source, "target": target, **handles, **members}


def shown(side, port, exposed=True):
    """A node's `ports`."""
    return {side: [{"id": port, "exposed": exposed}]}


def document(nodes="ab", *edges, **members):
    """A node may be just its id, and an edge its text."""
    return {
        "id": "test",
        "nodes": [node(each) if isinstance(each, str) else each for each in nodes],
        "edges": [edge(each) if isinstance(each, str) else each for each in edges],
        **members,
    }


def report(given, *site_documents, repair=False, **options):
    return validate(parse_workflow(given, repair=repair), catalogue(*site_documents), **options)


def problems(given, *site_documents, **options):
    """The errors, and then the warnings."""
    found = report(given, *site_documents, **options)
    return [f"{each.code} {each.locator}" for each in found.errors + found.warnings]


def plan(given, *site_documents, repair=False, **options):
    workflow = parse_workflow(given, repair=repair)
    return compile_workflow(workflow, catalogue(*site_documents), **options)
