"""The options that several commands take, and the team's code and files that they name."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from flowdrop_temporal.errors import InputError, SettingsError
from flowdrop_temporal.values import Json, NotJsonError, loads

if TYPE_CHECKING:
    from flowdrop_temporal.nodes.contract import Node

AsJson = Annotated[bool, Option("--json", help="Print one JSON document.")]
RunId = Annotated[str, Argument(metavar="ID", help="The run's id.")]
Reason = Annotated[str | None, Option(help="Why; kept with the run.")]
NodeModules = Annotated[
    list[str] | None,
    Option("--nodes", metavar="MODULE", help="A module or a .py file with your @node functions."),
]
NodeTypes = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        exists=True,
        file_okay=False,
        help="A folder of Drupal node type files. Default: that of --workflows.",
    ),
]
Workflows = Annotated[
    Path | None,
    Option(metavar="DIR", exists=True, file_okay=False, help="A folder of workflow files."),
]
File = Annotated[Path, Argument(metavar="FILE", help="A workflow, as JSON or YAML.")]
InputPairs = Annotated[
    list[str] | None,
    Option("-i", "--input", metavar="NAME=VALUE", help="An input, as JSON or as plain text."),
]
Inputs = Annotated[str | None, Option(metavar="JSON", help="Inputs, as one object.")]
Message = Annotated[str | None, Option(help="Text for every chat_input node.")]
Stubs = Annotated[
    list[str] | None,
    Option("--stub", metavar="NODE_ID=JSON", help="Replace a node by these outputs."),
]


def json_of(text: str, what: str) -> Json:
    try:
        return loads(text)
    except NotJsonError as error:
        raise InputError(f"{what} is not JSON: {error}") from None


def json_or_text(text: str, schema: Json = None) -> Json:
    """What was typed: as JSON if it is that, unless only text would do."""
    schema = schema or {}
    if schema.get("type") == "string" or text in schema.get("enum", ()):
        return text
    try:
        return loads(text)
    except NotJsonError:
        return text


def pair(text: str, option: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise InputError(f"{option} takes NAME=VALUE, not {text!r}")
    return name, value


def stubs_of(given: list[str] | None) -> dict[str, dict[str, Json]]:
    stubs = {}
    for node, text in (pair(stub, "--stub") for stub in given or ()):
        stubs[node] = json_of(text, f"the stub of {node}")
        if not isinstance(stubs[node], dict):
            raise InputError(f'the stub of {node} must map ports to values, as in {{"text": "hi"}}')
    return stubs


def folder_of(file: Path, given: Path | None) -> Path | None:
    """Drupal keeps a workflow beside its sub-workflows and its node types."""
    return given or (file.parent if file.name.startswith("flowdrop_workflow.") else None)


def imported(name: str, option: str) -> ModuleType:
    """A module of the team's, by name from the working directory, or by the path of its file."""
    folder, module = (
        (Path(name).parent, Path(name).stem) if name.endswith(".py") else (Path(), name)
    )
    sys.path.insert(0, str(folder.resolve()))
    try:
        return importlib.import_module(module)
    except Exception as error:
        raise SettingsError(f"{option}: cannot import {name}: {error!r}") from None


def nodes_of(modules: list[str] | None) -> "list[Node[..., Any]]":
    from flowdrop_temporal.nodes.contract import Node

    nodes = []
    for name in modules or ():
        members = vars(imported(name, "--nodes")).values()
        if not (found := [member for member in members if isinstance(member, Node)]):
            raise SettingsError(f"--nodes: {name} has no function with @node above it")
        nodes += found
    return nodes
