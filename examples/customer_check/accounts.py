"""Another team's worker, which knows nothing of FlowDrop. It could be in any language."""

import asyncio
from dataclasses import dataclass

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker


@dataclass
class Customer:
    name: str


@activity.defn
async def open_account(customer: Customer) -> str:
    return f"account-{customer.name.lower()}"


async def main() -> None:
    client = await Client.connect("localhost:7233")
    await Worker(client, task_queue="accounts", activities=[open_account]).run()


if __name__ == "__main__":
    asyncio.run(main())
