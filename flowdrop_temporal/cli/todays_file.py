"""Finds today's file of a run's workflow, for `migrate` and `rerun --latest`."""

from pathlib import Path

from flowdrop_temporal.cli.output import say
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.core.errors import InputError
from flowdrop_temporal.graph.files import load_folder
from flowdrop_temporal.graph.plan import Plan

USUAL_FOLDER = Path("workflows")


def folder_or_usual(given: Path | None) -> Path:
    return given or (USUAL_FOLDER if USUAL_FOLDER.is_dir() else Path())


def todays_plan(flowdrop: FlowDrop, path: Path, workflow_id: str) -> Plan:
    folder = load_folder(path)
    for unreadable in (each for each in folder.unreadable if each.id == workflow_id):
        raise unreadable.error
    flowdrop.workflows |= folder.workflows
    if not (workflow := flowdrop.workflows.get(workflow_id)):
        raise InputError(f"{path.resolve()} has no workflow {workflow_id!r}: see --workflows")
    plan = flowdrop.compile(workflow)
    say(f"{workflow.source} is the version {plan.version}.", "dim")
    return plan
