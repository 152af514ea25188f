"""`validate`, `graph` and `nodes`: the commands that need no Temporal server."""

from collections.abc import Iterator
from pathlib import Path

from flowdrop_temporal.cli import options
from flowdrop_temporal.cli.output import as_json, say, show, show_json, show_table
from flowdrop_temporal.cli.team_code import nodes_of
from flowdrop_temporal.core.errors import MalformedError, NotFoundError, Problem
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.files import WorkflowFolder, load_folder, load_workflow
from flowdrop_temporal.graph.mermaid import mermaid
from flowdrop_temporal.graph.node_type import ABSENT, NodeType
from flowdrop_temporal.graph.validation import ValidationReport, validate
from flowdrop_temporal.nodes.registry import catalogue_of
from flowdrop_temporal.settings import Settings


def check(
    paths: list[Path],
    nodes: list[str] | None,
    node_types: Path | None,
    workflows: Path | None,
    stubs: list[str] | None,
    json: bool,
) -> int:
    stubbed = options.stubs_of([stub if "=" in stub else f"{stub}={{}}" for stub in stubs or ()])
    reports = [
        found for path in paths for found in _reports(path, nodes, node_types, workflows, stubbed)
    ]
    missing = sorted({name for _, report in reports for name in report.missing_executors})
    invalid = sum(bool(report.errors) for _, report in reports)
    if json:
        show_json(
            {
                "valid": not invalid,
                "errors": [{**vars(p), "file": file} for file, r in reports for p in r.errors],
                "warnings": [{**vars(p), "file": file} for file, r in reports for p in r.warnings],
                "missing_executors": missing,
            }
        )
        return 2 if invalid else 0
    for file, report in reports:
        show(f"{file}: {'cannot run' if report.errors else 'ok'}")
        for level, problems in (("error", report.errors), ("warning", report.warnings)):
            for problem in problems:
                show(f"  {level} {problem.code} at {problem.locator}: {problem.message}")
    if missing:
        show("\nMissing executors. Supply each with @node(executor=...) and --nodes, or --stub it:")
        show("\n".join(f"  {name}" for name in missing))
    say(f"\n{len(reports) - invalid} of {len(reports)} can run.")
    return 2 if invalid else 0


def _reports(
    path: Path,
    nodes: list[str] | None,
    node_types: Path | None,
    workflows: Path | None,
    stubs: dict[str, dict[str, Json]],
) -> Iterator[tuple[str, ValidationReport]]:
    home = workflows or path if path.is_dir() else options.folder_of(path, workflows)
    catalogue = catalogue_of(nodes_of(nodes), node_types or home, Settings.load())
    library = load_folder(home) if home else WorkflowFolder()
    try:
        if path.is_dir():
            folder = library if path == home else load_folder(path)
            found = list(folder.workflows.values())
            unreadable = {each.file: each.error for each in folder.unreadable}
            if not found and not unreadable:
                raise MalformedError(f"{path} holds no workflow file")
        else:
            found, unreadable = [load_workflow(path)], {}
    except MalformedError as error:
        found, unreadable = [], {path: error}
    for file, fault in unreadable.items():
        yield str(file), ValidationReport([Problem(fault.code, str(fault), "file")], [], [])
    for workflow in found:
        report = validate(workflow, catalogue, workflows=library.workflows, stubs=stubs)
        yield workflow.source, report


def draw(file: Path, json: bool) -> None:
    picture = mermaid(load_workflow(file))
    if json:
        show_json({"mermaid": picture})
    else:
        show(picture.rstrip("\n"))


def catalogue(id: str | None, nodes: list[str] | None, node_types: Path | None, json: bool) -> None:
    known = catalogue_of(nodes_of(nodes), node_types, Settings.load())
    parts = {executor for each in known for executor in each.parts.values()}
    offered = (each for each in known if each.enabled or each.executor not in parts)
    types = sorted(offered, key=lambda each: (each.category, each.id))
    if id and not (types := [each for each in types if each.id == id]):
        raise NotFoundError(f"there is no node type {id!r}")
    if json:
        show_json([_described(each) for each in types])
    elif not id:
        rows = ((each.id, each.category, each.description) for each in types)
        show_table(("NODE TYPE", "CATEGORY", "WHAT IT DOES"), rows)
    else:
        show(f"{id}: {types[0].description}\n")
        show_table(("PARAMETER", "TYPE", "DEFAULT", "FROM"), _parameter_rows(types[0]))
        show(f"\nOutputs: {', '.join(types[0].outputs) or 'as its config says'}")


def _parameter_rows(node_type: NodeType) -> Iterator[tuple[str, ...]]:
    for name, parameter in node_type.parameters.items():
        if not name.startswith("__"):
            kinds = parameter.schema.get("enum") or parameter.schema.get("type", "any")
            unset = "required" if parameter.required else ""
            sources = ["config"] * parameter.configurable + ["wire"] * parameter.connectable
            yield (
                name,
                kinds if isinstance(kinds, str) else ", ".join(map(str, kinds)),
                unset if parameter.default is ABSENT else as_json(parameter.default),
                ", ".join(sources),
            )


def _described(node_type: NodeType) -> dict[str, Json]:
    described = ("id", "executor", "label", "category", "description", "outputs")
    parameters = {
        name: {key: value for key, value in vars(parameter).items() if value is not ABSENT}
        for name, parameter in node_type.parameters.items()
    }
    return {**{key: getattr(node_type, key) for key in described}, "parameters": parameters}
