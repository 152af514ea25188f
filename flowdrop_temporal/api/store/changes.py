"""Creates, updates and deletes the workflows of the folder (STORE). Call these in a thread."""

import logging
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, Field

from flowdrop_temporal.api.bodies import parsed
from flowdrop_temporal.api.editor import interface
from flowdrop_temporal.api.editor.documents import shown_metadata, times_of
from flowdrop_temporal.api.editor.edits import Edits, expose_wired_ports, pin_positions
from flowdrop_temporal.api.editor.interface import EmptyList, Interface
from flowdrop_temporal.api.editor.rebasing import is_same, rebased
from flowdrop_temporal.api.envelope import ForbiddenError, PreconditionError
from flowdrop_temporal.api.scope import Scope
from flowdrop_temporal.api.store import versions, writing
from flowdrop_temporal.api.store.condensing import condensed
from flowdrop_temporal.api.store.folder import Library, WorkflowStore
from flowdrop_temporal.api.store.refusals import others_started, refusals, require_storable
from flowdrop_temporal.core.errors import (
    ConflictError,
    MalformedError,
)
from flowdrop_temporal.core.values import Json, dumps, equal
from flowdrop_temporal.graph.files import parse_workflow, read_document
from flowdrop_temporal.graph.validation import (
    ValidationReport,
    validate,
)
from flowdrop_temporal.graph.workflow import Workflow

logger = logging.getLogger(__name__)

_CONTRACT = (*interface.SCHEMA_KEYS.values(), "schema_version")
_SET_BY_THE_SERVER = ("id", "label", "created", "changed", "uid", "can", "revision", *_CONTRACT)


class Draft(BaseModel, extra="allow"):
    """A workflow as it is sent. Members that are not named here are stored as they are."""

    name: str = Field(min_length=1, max_length=255)
    description: str | None = None
    nodes: list[Json] | None = None
    edges: list[Json] | None = None
    metadata: dict[str, Json] | EmptyList | None = None
    tags: list[str] | None = None
    interface: Interface | EmptyList | None = None


class NewWorkflow(Draft):
    id: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$")
    """The id becomes the file's name, so it may hold no dot and no separator."""


@dataclass(frozen=True)
class Saved:
    """The result of a save: the library after it, and the name of the original's copy, if any."""

    id: str
    library: Library
    original: str | None = None


def create(
    folder: WorkflowStore, draft: NewWorkflow, by: str | None, contract: dict[str, Json] = {}
) -> Saved:
    """Store a new workflow. A `contract` that came with an import is stored unchanged."""
    id = _id_in_scope(draft.id, folder.scope)
    taken = ConflictError(f"The id {id!r} is taken.", code="ID_TAKEN")
    with writing.sole_writer(_writable(folder)), folder.lock:
        library, path = folder.library(), _writable(folder) / f"{id}.json"
        if id in library.workflows or id in library.unreadable:
            raise taken
        blank = _blank(id) | {"created": int(time.time()), "uid": by}
        workflow = _applied(stored := parse_workflow(blank, repair=False), draft, library)
        require_storable(stored, workflow, library)
        document = _with_contract(stored, workflow, library) | contract
        if not writing.create(path, writing.encoded(document, path)):
            raise taken
        return Saved(id, folder.library())


def _id_in_scope(given: str | None, scope: Scope) -> str:
    """The id of a new workflow. One that the server makes begins as the caller's workflows do."""
    starts = [k[:-1] for k in scope.patterns or () if re.fullmatch(r"[A-Za-z0-9][\w-]*\*", k)]
    id = given or "".join([*starts[:1], str(uuid.uuid4())])
    if id not in scope:
        allowed = " or ".join(scope.patterns or ["nothing"])
        raise ForbiddenError(f"The id {id!r} is not yours to use. Yours match {allowed}.")
    return id


def import_document(folder: WorkflowStore, document: Json, by: str | None) -> Saved:
    """Store a new workflow from a document of any shape that a file may have."""
    draft = _draft_of(document)
    has_contract = "interface" not in document and any(map(document.get, _CONTRACT[:2]))
    return create(folder, draft, by, {key: document.get(key) for key in _CONTRACT if has_contract})


def update(folder: WorkflowStore, id: str, draft: Draft, if_match: list[str] | None) -> Saved:
    with _changing(folder, id, if_match) as library:
        stored, path = library.workflow(id), _file(folder, library, id)
        workflow = _applied(stored, draft, library)
        require_storable(stored, workflow, library)
        content, is_whole = _content(path, stored, workflow, library)
        # Check again, as a text editor takes no lock.
        versions.require(folder.library(), id, if_match)
        if copy := None if is_whole else writing.keep_original(path):
            logger.warning("%r loses its form or its comments. It was %r", path.name, copy)
        writing.overwrite(path, content)
        return Saved(id, folder.library(), copy)


def _content(
    path: Path, stored: Workflow, workflow: Workflow, library: Library
) -> tuple[bytes, bool]:
    """What to write over a file, and whether that keeps the file's form and comments."""
    if dumps(workflow.document) == dumps(stored.document):
        return writing.content_of(path), True
    written, is_short = read_document(path), stored.origin == "short_form"
    if not equal(parse_workflow({"id": stored.id} | written).document, stored.document):
        raise PreconditionError(f"{path.name} was edited during the save. Read it again.")
    if document := condensed(written, stored, workflow) if is_short else None:
        require_storable(stored, parse_workflow({"id": stored.id} | document), library)
    else:
        created = {"created": times_of(stored, library)[0]}
        document = _with_contract(stored, workflow, library) | created
        if "id" not in written:  # the file's name is its id
            del document["id"]
        if is_short:
            return writing.encoded(document, path), False
    if content := writing.amended(path, written, document):
        return content, True
    return writing.encoded(document, path), not writing.has_comments(path)


def delete(folder: WorkflowStore, id: str, if_match: list[str] | None) -> None:
    with _changing(folder, id, if_match) as library:
        writing.remove(_file(folder, library, id))


def check_draft(library: Library, document: Json) -> tuple[ValidationReport, bool]:
    """Report what would keep a document from running, and whether it could be saved."""
    if not isinstance(document, dict):
        raise MalformedError("The request body must be a JSON object.")
    blank = parse_workflow(_blank(str(document.get("id") or "workflow")), repair=False)
    draft = _draft_of({"name": blank.id, **document, "id": None})
    workflow = _applied(blank, draft, library)
    report = validate(workflow, library.catalogue, workflows=library.workflows)
    return report, not (refusals(blank, workflow, library) or others_started(workflow, library))


def _draft_of(document: Json) -> NewWorkflow:
    workflow = parse_workflow(document, "The request body", repair=False)
    lists = {key: workflow.document.get(key) or [] for key in ("nodes", "edges")}
    return parsed(workflow.document | lists | {"name": workflow.name}, NewWorkflow)


def _blank(id: str) -> dict[str, Json]:
    """The members that a new workflow has by default (STORE-4)."""
    return {"id": id, "name": "", "description": "", "nodes": [], "edges": [], "metadata": {}}


def _with_contract(stored: Workflow, workflow: Workflow, library: Library) -> dict[str, Json]:
    """The document to store in the standard shape."""
    document = workflow.document | {"schema_version": interface.version_of(stored.document)}
    is_built = any(map(document.get, interface.SCHEMA_KEYS.values()))
    is_same = equal([stored.inputs, stored.outputs], [workflow.inputs, workflow.outputs])
    if not is_same or (not is_built and (workflow.inputs or workflow.outputs)):  # MAN-18
        document |= interface.built(workflow, library.instances(workflow))
        after = replace(workflow, document=document)
        document["schema_version"] = interface.next_version(stored, after)
    return document | {"changed": int(time.time())}


def _applied(stored: Workflow, draft: Draft, library: Library) -> Workflow:
    """Apply a draft: a member that is left out is kept, and a `null` one is cleared (STORE-4)."""
    document, given, edits = dict(stored.document), draft.model_fields_set, Edits(stored, library)
    for key, value in (draft.model_extra or {}).items():
        if key not in _SET_BY_THE_SERVER:
            document[key] = rebased(document.get(key), document.get(key), value)
    names = [key for key in ("name", "label") if key in document]  # Drupal's files have a label
    if draft.name != stored.name or document.get("name") == "":
        document |= dict.fromkeys(names or ["name"], draft.name)
    if "description" in given and (draft.description or "") != stored.description:
        document["description"] = draft.description or ""
    for key, edited in (("nodes", edits.node), ("edges", edits.edge)):
        if key in given and (getattr(draft, key) or document.get(key)):
            document[key] = [edited(each) for each in getattr(draft, key) or ()]
    if draft.nodes:
        expose_wired_ports(document, draft.nodes, library)
        pin_positions(document, draft.nodes, library)
    if not equal(metadata := _metadata(stored, draft, library), document.get("metadata") or {}):
        document["metadata"] = metadata

    if "interface" in given:
        manifests = (draft.interface or Interface()).manifests()  # type: ignore[union-attr]
        if not equal(manifests, _as_read(stored, library)):
            document |= manifests
    return parse_workflow(document, "The workflow", repair=False)


def _metadata(stored: Workflow, draft: Draft, library: Library) -> dict[str, Json]:
    """The editor sends only the members that it knows, so the stored ones stay."""
    given, kept = draft.model_fields_set, stored.document.get("metadata") or {}
    sent = dict(draft.metadata or {}) | ({"tags": draft.tags} if "tags" in given else {})
    if "metadata" in given and not draft.metadata:
        kept = {}
    elif stored.id in library.workflows:
        # What was only shown, or what the editor stamps on every save, is no change.
        shown = {"format": "flowdrop"} | shown_metadata(stored, library)
        stamps = {"updatedAt", *({"createdAt"} - kept.keys())}
        sent = {
            key: each
            for key, each in sent.items()
            if key not in stamps and not (key in shown and is_same(shown[key], each))
        }
    return {k: each for k, each in (kept | sent).items() if each is not None or k not in sent}


def _as_read(stored: Workflow, library: Library) -> Json:
    """The manifests that an editor sends back if nobody touched the interface.

    Saving those must leave the stored manifests as they are.
    """
    try:
        published = interface.interface_of(stored, library.instances(stored))
        return parsed(published or {}, Interface).manifests()
    except MalformedError:
        return None


@contextmanager
def _changing(folder: WorkflowStore, id: str, if_match: list[str] | None) -> Iterator[Library]:
    """Lock the folder and check `If-Match`, so that no other save can come in between."""
    library = folder.library()
    library.workflow(id)  # report a missing workflow before a read-only folder
    with writing.sole_writer(_file(folder, library, id).parent), folder.lock:
        library = folder.library()
        versions.require(library, id, if_match)
        yield library


def _writable(folder: WorkflowStore) -> Path:
    if folder.read_only:
        raise ConflictError("This server is read-only: it changes no workflow.", code="READ_ONLY")
    if not folder.path:
        message = "There is no folder to store workflows in: serve with --workflows."
        raise ConflictError(message, code="READ_ONLY")
    return folder.path


def _file(folder: WorkflowStore, library: Library, id: str) -> Path:
    """A workflow's file. Its name comes from the folder's listing, never from the request."""
    if id not in library.modified_ns:
        message = f"The workflow {id!r} is part of the program, and not a file."
        raise ConflictError(message, code="READ_ONLY")
    return _writable(folder) / library.workflows[id].source
