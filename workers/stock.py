"""A worker for FlowDrop alone, to copy and add your nodes to. Needs the extra `otlp`."""

import asyncio
import logging
import signal
from datetime import timedelta

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

from flowdrop_temporal import FlowDropPlugin
from flowdrop_temporal.exporter import export_telemetry


async def main() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    export_telemetry()
    plugin = FlowDropPlugin(nodes=[])  # your @node functions
    config = ClientConfig.load_client_connect_config()
    config.setdefault("target_host", "localhost:7233")
    client = await Client.connect(**config, plugins=[plugin])

    async with Worker(  # docs/reliability.md gives the reasons for these options
        client,
        task_queue=plugin.settings.task_queue,
        max_concurrent_activities=500,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        graceful_shutdown_timeout=timedelta(days=1),
    ):
        logging.info("Working on the task queue %s", plugin.settings.task_queue)
        await stop.wait()
        logging.info("Stopping when the jobs in flight have finished")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    asyncio.run(main())
