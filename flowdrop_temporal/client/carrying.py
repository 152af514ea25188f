"""Checks a request to carry on a run, and makes the new run's launch. Nothing is claimed here."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from flowdrop_temporal.client import sources, successors
from flowdrop_temporal.client.executions import Execution, Executions
from flowdrop_temporal.client.launches import secret_label
from flowdrop_temporal.client.sources import CANNOT_CARRY_ON, CARRIED_ON, Sources
from flowdrop_temporal.core.errors import ConflictError, InputError, NotFoundError
from flowdrop_temporal.core.ids import NodeId, RunId
from flowdrop_temporal.engine.carrying.reach import above, below
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.input_checks import check_inputs
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.carrying import Source
from flowdrop_temporal.protocol.runs import Launch

ABANDONED_AFTER = timedelta(seconds=30)
"""A claim whose run has not started by then was made by a caller that stopped halfway."""

LONG_RUN = 2000
"""A run is long if it had more events than this when it last continued as new or was migrated."""


def with_plan(launch: Launch, plan: Plan) -> Launch:
    """The launch with today's plan of its workflow, which has to take its inputs."""
    if plan.workflow_id != launch.plan.workflow_id:
        theirs, ours = plan.workflow_id, launch.plan.workflow_id
        raise InputError(f"The run is one of the workflow {ours!r}, and not of {theirs!r}.")
    if plan.contract.inputs != launch.plan.contract.inputs:
        check_inputs(plan.contract, launch.inputs)
    if fault := secret_label(launch, plan):
        raise InputError(f"The run cannot take today's workflow, as {fault}.")
    return replace(launch.with_plan(plan), changes=[change.value for change in Change])


def with_source(launch: Launch, last: Execution, from_node: str | None) -> Launch:
    source = Source(RunId(last.description.id), key=last.description.raw_info.first_run_id)
    if from_node is None:
        return launch.carrying_on(source)
    topology, start = Topology(launch.plan), NodeId(from_node)
    if start not in topology.nodes:
        raise InputError(f"The workflow has no node {start[:200]!r} to carry on from.")
    if topology.nodes[start].is_only_called:
        raise InputError(f"The node {start!r} is only called. Carry on from the one that calls it.")
    following = below(topology, start)
    # A yes is good for one effect, also if it comes by another branch to a node that acts again.
    acting = [id for id in following if topology.nodes[id].child or not topology.nodes[id].pure]
    afresh, leading = (start, *following), tuple(above(topology, [start, *acting]))
    return launch.carrying_on(replace(source, from_node=start, afresh=afresh, leading=leading))


async def successor_id(executions: Executions, source: Execution, id: str, is_named: bool) -> str:
    """The id that the new run must have: `id`, unless an abandoned claim has another."""
    client, source_id = executions.client, source.description.id
    if not (claim := await successors.claim_on(client, source)):
        return id
    holder = claim.successor
    exists = await Sources(executions).exists(holder)
    if holder == id and exists:  # a repeat of this very request has just started it
        return id
    if exists or await successors.has_begun(client, source):
        raise sources.carried_on(source_id, holder)
    if holder != id and datetime.now(UTC) - claim.at < ABANDONED_AFTER:
        raise sources.carried_on(source_id, holder)
    if holder != id and is_named:
        message = f"A request to carry on {source_id!r} as {holder!r} broke off."
        raise ConflictError(f"{message} Repeat it with that id, or with none.", code=CARRIED_ON)
    return holder


async def checked(executions: Executions, source: Execution, launch: Launch, id: str) -> Launch:
    """The launch with its source's key for secrets, once nothing is known to stand in its way."""
    assert launch.source
    reader = Sources(executions)
    if source.summary.status == "completed" and not launch.source.from_node:
        message = f"The run {launch.source.id!r} has completed, so it has no failure to start from."
        raise ConflictError(message, code="NOT_FAILED")
    chain = await reader.chain(id, launch, None)
    for ancestor in chain[0].launch.ancestors if chain else ():
        with suppress(NotFoundError):
            if compensation := await reader.compensation_of(await executions.find(ancestor)):
                raise sources.compensated(ancestor, compensation)
    for each in chain:
        await reader.executions_of(each.last)  # this refuses a run that has lost one of them
    # A long run takes too long to read here. Its successor's job fails at any such obstacle.
    if all(each.last.memo.first_seq <= LONG_RUN for each in chain):
        await reader.check_children(ledger := await reader.ledger(chain))
        if obstacle := ledger.obstacle():
            raise ConflictError(obstacle, code=CANNOT_CARRY_ON)
    # What is kept has the source's markers of secrets. The inputs are older than their key too.
    if source.has_begun:
        return replace(launch, mask_key=(await reader.replayed(source)).mask_key or launch.mask_key)
    return launch
