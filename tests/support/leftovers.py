"""Searches a namespace and a blob store for what an erase should have removed."""

from contextlib import suppress

from temporalio.service import RPCError

from tests.support.runs import eventually


async def left_in(client):
    """The type and the whole history of each execution in the client's namespace."""
    found = []
    async for each in client.list_workflows():
        with suppress(RPCError):  # it has just been deleted
            history = await client.get_workflow_handle(each.id, run_id=each.run_id).fetch_history()
            whole = b"".join(event.SerializeToString() for event in history.events)
            found.append((each.workflow_type, whole))
    return found


async def leaves_only(client, *types):
    """Wait for Temporal to carry out the deletions, and return the histories that stay."""

    async def is_done():
        listed = [each.workflow_type async for each in client.list_workflows()]
        return sorted(listed) == sorted(types)

    await eventually(is_done)
    return b"".join(history for _, history in await left_in(client))


def files_in(folder):
    return {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}
