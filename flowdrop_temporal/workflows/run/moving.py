"""The launch with which a run continues as new under another plan: see `engine.migration`."""

from dataclasses import replace

from temporalio import workflow

from flowdrop_temporal.core.stored import FORMAT_VERSION
from flowdrop_temporal.engine.changes import UPGRADES
from flowdrop_temporal.engine.migration.requests import Departure, MigrationRequest
from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.graph.sameness import is_same_type
from flowdrop_temporal.protocol.runs import FormerNode, Launch


def was_dropped(request: MigrationRequest, launch: Launch) -> bool:
    """Whether a worker of the first release took this signal, and went on as if it had not come.

    A replay has to drop it too. Such a worker takes no execution that has a newer format.
    """
    return launch.version < FORMAT_VERSION and not workflow.patched(f"migration-{request.id}")


def moved(launch: Launch, departure: Departure) -> Launch:
    plan = departure.request.plan
    nodes, last_job = {node.id: node for node in plan.nodes}, departure.state.job_count
    former = [
        FormerNode(_for_records(node), last_job)
        for node in launch.plan.nodes
        if not (node.id in nodes and is_same_type(node, nodes[node.id]))
    ]
    # The next execution takes on the other changes, and upgrades the plan by those that it lacks.
    changes = [each for each in launch.changes if each not in UPGRADES]
    return replace(
        launch.with_plan(plan),
        version=FORMAT_VERSION,
        changes=changes + departure.request.changes,
        callback_base=launch.callback_base or departure.request.callback_base,
        state=departure.state,
        arrival=departure.arrival,
        former_nodes=launch.former_nodes + former,
    )


def _for_records(node: PlanNode) -> PlanNode:
    """The node with no more than the records of its jobs and a transcript need."""
    return PlanNode(
        node.id,
        node.label,
        node.type,
        node.executor,
        hidden=node.hidden if node.reply else [],
        reply=node.reply,
        max_retries=node.max_retries,
        streams=node.streams,
        part_of=node.part_of,
        takes_tools=node.takes_tools,
    )
