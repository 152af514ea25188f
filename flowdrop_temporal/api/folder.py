"""The workflows that the API can launch: the files in a folder, read again when they change."""

import threading
from pathlib import Path

from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.errors import FlowDropError, InvalidWorkflowError, NotFoundError, Problem
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.files import load_folder
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.graph.workflow import Workflow


class WorkflowFolder:
    """Its methods read files and compile, so call them in a thread."""

    def __init__(self, flowdrop: FlowDrop, path: Path | None) -> None:
        self._flowdrop, self._path = flowdrop, path
        self._lock = threading.Lock()
        self._signature: object = None
        self._workflows: dict[str, Workflow] = dict(flowdrop.workflows)
        self._unreadable: dict[str, InvalidWorkflowError] = {}
        self._plans: dict[str, Plan] = {}

    def plan(self, id: str) -> Plan:
        with self._lock:
            self._refresh()
            if id not in self._workflows:
                missing = NotFoundError(f"There is no workflow {id!r}.")
                raise self._unreadable.get(id, missing).with_traceback(None)
            if id not in self._plans:
                catalogue, workflows = self._flowdrop.plugin.catalogue, self._workflows
                self._plans[id] = compile_workflow(workflows[id], catalogue, workflows=workflows)
            return self._plans[id]

    def survey(self) -> dict[str, FlowDropError | None]:
        """Each workflow's id, with what keeps it from running."""
        with self._lock:
            self._refresh()
        found: dict[str, FlowDropError | None] = dict(self._unreadable)
        for id in self._workflows:
            try:
                self.plan(id)
                found[id] = None
            except InvalidWorkflowError as error:
                found[id] = error
        return found

    def _refresh(self) -> None:
        if not self._path or (signature := _signature(self._path)) == self._signature:
            return
        folder = load_folder(self._path)
        self._workflows = {**self._flowdrop.workflows, **folder.workflows}
        self._unreadable = {
            path.stem.rpartition(".")[2]: InvalidWorkflowError(
                path.name, [Problem(error.code, str(error), "file")]
            )
            for path, error in folder.unreadable.items()
        }
        self._plans, self._signature = {}, signature


def _signature(folder: Path) -> dict[str, tuple[int, int]]:
    stats = {path.name: path.stat() for path in folder.glob("*.*") if path.is_file()}
    return {name: (stat.st_mtime_ns, stat.st_size) for name, stat in stats.items()}
