"""The options that several commands take, and the parsing of their values."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from flowdrop_temporal.core.errors import InputError, TooLargeError
from flowdrop_temporal.core.labels import checked_labels
from flowdrop_temporal.core.limits import MAX_STORED_BYTES
from flowdrop_temporal.core.values import Json, NotJsonError, loads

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
Host = Annotated[str, Option(help="Beyond loopback takes FLOWDROP_TOKENS.")]
Port = Annotated[int, Option(min=0, max=65535)]
File = Annotated[Path, Argument(metavar="FILE", help="A workflow, as JSON or YAML.")]
InputPairs = Annotated[
    list[str] | None,
    Option("-i", "--input", metavar="NAME=VALUE", help="An input, as JSON or as plain text."),
]
Inputs = Annotated[str | None, Option(metavar="JSON", help="Inputs, as one object, or @FILE.")]
Message = Annotated[str | None, Option(help="Text for every chat_input node.")]
Session = Annotated[
    str | None, Option(metavar="NAME", help="The session, whose memory the run has.")
]
Labels = Annotated[
    list[str] | None,
    Option("--label", metavar="NAME=VALUE", help="A label to find the run by. Repeatable."),
]
Stubs = Annotated[
    list[str] | None,
    Option("--stub", metavar="NODE_ID=JSON", help="Replace a node by these outputs."),
]
Answers = Annotated[
    list[str] | None, Option("--answer", metavar="JSON", help="Answers one prompt each, in order.")
]
CallbackPort = Annotated[
    int | None, Option(min=1, max=65535, help="Take callbacks here. Default: any free port.")
]
NewId = Annotated[
    str | None, Option("--id", help="The run's id. If that run exists, it is carried on.")
]
Status = Literal["pending", "running", "paused", "completed", "failed", "cancelled"]
OfWorkflow = Annotated[str | None, Option(help="Select this workflow's runs.")]
InStatus = Annotated[Status | None, Option(help="Select the runs in this status.")]


def json_of(text: str, what: str) -> Json:
    """Parse an option's JSON.

    `@FILE` stands for that file's content, as arguments must be short.
    """
    try:
        if not text.startswith("@"):
            return loads(text)
        with Path(text[1:]).open("rb") as file:
            if len(content := file.read(MAX_STORED_BYTES + 1)) > MAX_STORED_BYTES:
                raise TooLargeError(f"{what} is over the limit of {MAX_STORED_BYTES:,} bytes")
        return loads(content)
    except OSError as error:
        raise InputError(f"{what}: {text[1:]} cannot be read: {error.strerror}") from None
    except NotJsonError as error:
        raise InputError(f"{what} is not JSON: {error}") from None


def json_or_text(text: str, schema: Json = None) -> Json:
    """Parse typed text as JSON if it is JSON, unless the schema asks for text."""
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


def labels_of(given: list[str] | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for name, value in (pair(each, "--label") for each in given or ()):
        if labels.setdefault(name, value) != value:
            raise InputError(f"--label gives {name!r} two values")
    return checked_labels(labels)


def stubs_of(given: list[str] | None) -> dict[str, dict[str, Json]]:
    stubs = {}
    for node, text in (pair(stub, "--stub") for stub in given or ()):
        stubs[node] = json_of(text, f"the stub of {node}")
        if not isinstance(stubs[node], dict):
            raise InputError(f'the stub of {node} must map ports to values, as in {{"text": "hi"}}')
    return stubs


def folder_of(file: Path, given: Path | None) -> Path | None:
    """The folder with sub-workflows and node types, which for a Drupal export is the file's own."""
    return given or (file.parent if file.name.startswith("flowdrop_workflow.") else None)
