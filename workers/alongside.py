"""A team's own worker with FlowDrop added. Their workflow runs a FlowDrop workflow as a child."""

import asyncio
import logging
import signal
from datetime import timedelta
from pathlib import Path

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from flowdrop_temporal import FlowDropPlugin, load_workflow, run_child


@activity.defn
async def send_mail(text: str) -> None:
    logging.info("Sending: %s", text)
    await asyncio.sleep(1)  # in place of a mail server


@workflow.defn
class Welcome:
    @workflow.run
    async def run(self, name: str) -> str:
        result = await run_child("hello", {"name": name})
        if result.status != "completed":
            raise ApplicationError(f"the run {result.execution_id} is {result.status}")
        greeting = str(result.outputs["greeting"])
        await workflow.execute_activity(
            send_mail, greeting, start_to_close_timeout=timedelta(minutes=1)
        )
        return greeting


async def main() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    hello = load_workflow(Path(__file__).parent.parent / "examples" / "hello.yml")
    plugin = FlowDropPlugin(workflows=[hello])
    config = ClientConfig.load_client_connect_config()
    config.setdefault("target_host", "localhost:7233")
    client = await Client.connect(**config, plugins=[plugin])

    async with Worker(
        client,
        task_queue=plugin.settings.task_queue,
        workflows=[Welcome],
        activities=[send_mail],
        # For `send_mail`. FlowDrop's jobs finish whatever this is.
        graceful_shutdown_timeout=timedelta(minutes=1),
    ):
        logging.info("Working on the task queue %s", plugin.settings.task_queue)
        await stop.wait()
        logging.info("Stopping when the jobs in flight have finished")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    asyncio.run(main())
