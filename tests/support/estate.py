"""What a team already has on Temporal. Its workflows run in the SDK's sandbox."""

from dataclasses import dataclass

from temporalio import activity, workflow
from temporalio.exceptions import ApplicationError

from flowdrop_temporal import run_child


@dataclass
class Customer:
    name: str
    limit: int


@activity.defn
async def score(customer: Customer, bonus: int = 0) -> dict:
    if customer.limit < 0:
        raise ApplicationError("no such customer", type="Unknown", non_retryable=True)
    if activity.info().attempt < 2:
        raise RuntimeError("try again")
    return {"score": customer.limit + bonus}


@activity.defn
async def scan() -> bytes:
    return b"\x00"


@workflow.defn
class Onboard:
    @workflow.run
    async def run(self, name: str) -> str:
        await workflow.wait_condition(lambda: name != "for ever")
        return f"welcome, {name}"


@workflow.defn
class Careless:
    @workflow.run
    async def run(self, slip: str) -> None:
        value = {"dataclass": Customer("A", 1), "time": workflow.now(), "nan": float("nan")}
        await run_child(7 if slip == "id" else "echo", {"v": value.get(slip)})


@workflow.defn
class Outer:
    @workflow.run
    async def run(self, workflow_id: str, inputs: dict) -> list:
        result = await run_child(workflow_id, inputs, id=f"{workflow.info().workflow_id}-run")
        return [result.status, result.outputs]


@workflow.defn
class OuterElsewhere:
    @workflow.run
    async def run(self, workflow_id: str, inputs: dict, task_queue: str) -> str:
        return (await run_child(workflow_id, inputs, task_queue=task_queue)).status
