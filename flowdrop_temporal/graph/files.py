"""Loads workflows and node types from JSON and YAML files."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from flowdrop_temporal.core import plain_yaml, values
from flowdrop_temporal.core.errors import MalformedError
from flowdrop_temporal.core.schemas import shared_cpu_allowance
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph import short_form, standard_form
from flowdrop_temporal.graph.site_types import SiteType
from flowdrop_temporal.graph.workflow import Origin, Workflow

MAX_FILE_BYTES = 8 * 1024 * 1024
SUFFIXES = (".json", ".yml", ".yaml")

_WORKFLOW_PREFIX = "flowdrop_workflow.flowdrop_workflow."
_NODE_TYPE_PREFIX = "flowdrop_node_type.flowdrop_node_type."


@dataclass(frozen=True)
class UnreadableFile:
    """A file in a folder that cannot be loaded, and why."""

    file: Path
    id: str  # the id that its workflow has, or would have
    error: MalformedError


@dataclass(frozen=True)
class WorkflowFolder:
    """The workflows of a folder by id, and the files that could not be loaded."""

    workflows: dict[str, Workflow] = field(default_factory=dict)
    unreadable: list[UnreadableFile] = field(default_factory=list)


def load_workflow(path: str | PathLike[str]) -> Workflow:
    """Read a workflow file of any shape. With no `id` in it, the file's name is its id."""
    return _workflow(read_document(Path(path)), Path(path))


@shared_cpu_allowance()
def parse_workflow(document: Json, source: str = "workflow", *, repair: bool = True) -> Workflow:
    """Read a workflow from JSON values. Without `repair`, it is validated exactly as given."""
    origin: Origin = "file" if repair else "request"
    try:
        values.check(document)
        if document is None:
            raise MalformedError("it is empty")
        if not _is_workflow(document):
            raise MalformedError("it is not a workflow, which is a map with `nodes`")
        if short_form.is_short(document):
            document, origin = short_form.expand(document), "short_form"
        return standard_form.read(document, source, origin)
    except (MalformedError, values.NotJsonError) as error:
        raise MalformedError(f"{source}: {error}") from None


def load_folder(path: Path) -> WorkflowFolder:
    """The workflows in a folder, which may hold other things, as Drupal's `config/sync` does."""
    folder, files = WorkflowFolder(), _files(path)
    found: dict[str, list[Workflow]] = {}
    is_drupals = any(file.name.startswith((_WORKFLOW_PREFIX, "core.extension.")) for file in files)
    for file in files:
        is_ours = file.name.startswith(_WORKFLOW_PREFIX)
        # Drupal's other config files are not opened, as there are thousands.
        is_others = is_drupals and "." in file.stem and not is_ours
        if is_others or file.name.startswith(_NODE_TYPE_PREFIX):
            continue
        try:
            if _is_workflow(document := read_document(file)) or is_ours:
                workflow = _workflow(document, file)
                found.setdefault(workflow.id, []).append(workflow)
        except MalformedError as error:
            folder.unreadable.append(UnreadableFile(file, file.stem.rpartition(".")[2], error))
    for id, (first, *copies) in found.items():
        if copies:  # none is loaded, as we cannot tell which one is meant
            names = " and ".join(each.source for each in (first, *copies))
            clash = MalformedError(f"{names} have the same id {id!r}")
            folder.unreadable.append(UnreadableFile(Path(first.source), id, clash))
        else:
            folder.workflows[id] = first
    return folder


def load_node_types(path: Path) -> list[SiteType]:
    """Drupal's node type files in a folder. One that cannot be read is an error."""
    found = []
    for file in _files(path):
        if file.name.startswith(_NODE_TYPE_PREFIX):
            document = read_document(file)
            try:
                found.append(SiteType.of(document))
            except MalformedError as error:
                raise MalformedError(f"{file}: {error}") from None
    return found


def read_document(path: Path) -> Json:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise MalformedError(f"{path} cannot be read: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise MalformedError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        if path.suffix.lower() == ".json":
            return values.loads(content, unique_keys=True)
        return plain_yaml.loads(content, max_bytes=MAX_FILE_BYTES)
    except values.NotJsonError as error:
        raise MalformedError(f"{path} is not usable JSON: {error}") from None
    except plain_yaml.NotYamlError as error:
        raise MalformedError(f"{path} is not usable YAML: {error}") from None


def _is_workflow(document: Json) -> bool:
    return isinstance(document, dict) and "nodes" in document


def _workflow(document: Json, path: Path) -> Workflow:
    if isinstance(document, dict):
        document = {"id": path.stem.removeprefix(_WORKFLOW_PREFIX), **document}
    return parse_workflow(document, str(path))


def _files(folder: Path) -> list[Path]:
    try:
        named = (each for each in folder.iterdir() if each.suffix.lower() in SUFFIXES)
        return sorted(each for each in named if not each.name.startswith(".") and each.is_file())
    except OSError as error:
        raise MalformedError(f"{folder} cannot be read: {error.strerror}") from None
