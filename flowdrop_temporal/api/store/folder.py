"""The workflows that the API serves: the files in a folder, read again when they change."""

import os
import threading
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Self

from fastapi import Depends, Request

from flowdrop_temporal.api.scope import InScope, Scope
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.core.errors import (
    FlowDropError,
    InvalidWorkflowError,
    MalformedError,
    NotFoundError,
    Problem,
    UnavailableError,
)
from flowdrop_temporal.graph.catalogue import WORKFLOW_TYPE, Catalogue
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.files import SUFFIXES, UnreadableFile, load_folder, load_node_types
from flowdrop_temporal.graph.instances import NodeInstance, instances_of
from flowdrop_temporal.graph.node_type import NodeType
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.graph.workflow import GraphNode, Workflow


@dataclass(frozen=True)
class Library:
    """The workflows and the node types, at one moment. A workflow's `source` is its file's name."""

    catalogue: Catalogue
    workflows: dict[str, Workflow]
    modified_ns: dict[str, int] = field(default_factory=dict)  # of those that are files
    unreadable: dict[str, InvalidWorkflowError] = field(default_factory=dict)
    _plans: dict[str, Plan] = field(default_factory=dict)
    scope: Scope = field(default_factory=Scope)
    _whole: "Library | None" = None  # if the scope leaves some workflows out

    def within(self, scope: Scope) -> "Library":
        """Only the workflows of a scope. Each still runs with the sub-workflows that it names."""
        if not scope.is_limited:
            return self
        return replace(
            self,
            workflows={id: each for id, each in self.workflows.items() if id in scope},
            unreadable={id: each for id, each in self.unreadable.items() if id in scope},
            scope=scope,
            _whole=self,
        )

    def workflow(self, id: str) -> Workflow:
        if id not in self.workflows:
            missing = NotFoundError(f"There is no workflow {id!r}.")
            raise self.unreadable.get(id, missing).with_traceback(None)
        return self.workflows[id]

    def plan(self, id: str) -> Plan:
        """A workflow's plan.

        It is cached in this library, so only until a file changes (VAL-LAUNCH).
        """
        workflow, every = self.workflow(id), (self._whole or self).workflows
        if id not in self._plans:
            self._plans[id] = compile_workflow(workflow, self.catalogue, workflows=every)
        return self._plans[id]

    def node_type(self, id: str | None) -> NodeType | None:
        """The node type with this id, whatever else a node's metadata says (SCH-28)."""
        found = self.catalogue.type_of(GraphNode("", 0, id, None, "", {}), self.workflows)
        return found if isinstance(found, NodeType) else None

    def node_types(self) -> list[NodeType]:
        """The catalogue's enabled node types, and a node type for each workflow."""
        as_nodes = (self.node_type(WORKFLOW_TYPE + id) for id in self.workflows)
        return [each for each in (*self.catalogue, *as_nodes) if each and each.enabled]

    def instances(self, workflow: Workflow) -> dict[str, NodeInstance]:
        found = instances_of(workflow, self.catalogue, (self._whole or self).workflows, ())
        return {id: each for id, each in found.items() if isinstance(each, NodeInstance)}


class WorkflowStore:
    """Keeps a folder's `Library` current. Its methods read files, so call them in a thread."""

    def __init__(self, flowdrop: FlowDrop, path: Path | None, *, read_only: bool = False) -> None:
        self.path, self.read_only, self.scope = path, read_only, Scope()
        self._shared = self  # the one that all callers' stores read from
        self.lock = threading.RLock()
        self._built_in = self._library = Library(flowdrop.plugin.catalogue, flowdrop.workflows)
        self._signature: object = None

    def within(self, scope: Scope) -> Self:
        """The store as one caller has it."""
        theirs = copy(self)
        theirs.scope = scope
        return theirs

    def library(self) -> Library:
        return self._shared._current().within(self.scope)

    def _current(self) -> Library:
        with self.lock:
            if self.path and (signature := _signature(self.path)) != self._signature:
                self._library, self._signature = self._read(self.path, signature), signature
            return self._library

    def errors_by_workflow(self) -> dict[str, FlowDropError | None]:
        """Each workflow's id, with the error that keeps it from running, or None."""
        library = self.library()
        found: dict[str, FlowDropError | None] = dict(library.unreadable)
        for id in library.workflows:
            try:
                library.plan(id)
                found[id] = None
            except InvalidWorkflowError as error:
                found[id] = error
        return found

    def _read(self, path: Path, signature: dict[str, tuple[int, ...]]) -> Library:
        try:
            folder = load_folder(path)
        except MalformedError as error:
            raise UnavailableError("The workflows folder cannot be read.") from error
        files = {
            id: replace(each, source=Path(each.source).name)
            for id, each in folder.workflows.items()
        }
        catalogue = self._built_in.catalogue
        with suppress(MalformedError):  # a node type file that is still being copied
            catalogue = catalogue.extended(load_node_types(path))
        return Library(
            catalogue,
            self._built_in.workflows | files,
            {id: signature.get(each.source, (0,))[0] for id, each in files.items()},
            {each.id: _without_folder(each) for each in folder.unreadable},
        )


def _without_folder(fault: UnreadableFile) -> InvalidWorkflowError:
    message = str(fault.error).replace(f"{fault.file.parent}{os.sep}", "")
    return InvalidWorkflowError(fault.file.name, [Problem(fault.error.code, message, "file")])


def _signature(folder: Path) -> dict[str, tuple[int, ...]]:
    found: dict[str, tuple[int, ...]] = {}
    for file in folder.glob("*.*"):
        if file.suffix.lower() in SUFFIXES:
            with suppress(OSError):  # gone since it was listed
                stat = file.stat()
                found[file.name] = (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino)
    return found


async def _folder(request: Request, scope: InScope) -> WorkflowStore:
    folder: WorkflowStore = request.app.state.folder
    return folder.within(scope)


Folder = Annotated[WorkflowStore, Depends(_folder)]
