"""Plain Temporal workflows, with our advantages: no sandbox, eager start, one shared worker."""

import asyncio
import uuid
from datetime import timedelta

import httpx
from temporalio import activity, workflow
from temporalio.client import Client

from benchmarks import work

TIMEOUT = timedelta(minutes=1)
_http = httpx.AsyncClient(trust_env=False)


@activity.defn
async def increment(number: int) -> int:
    return await work.increment(number)


@activity.defn
async def call(url: str) -> None:
    await _http.post(url, json={"workflow_id": activity.info().workflow_id})


@workflow.defn(sandboxed=False)
class Empty:
    @workflow.run
    async def run(self, result: int) -> int:
        return result


@workflow.defn(sandboxed=False)
class Chain:
    @workflow.run
    async def run(self, length: int) -> int:
        number = 0
        for _ in range(length):
            number = await _step(number)
        return number


@workflow.defn(sandboxed=False)
class FanOut:
    @workflow.run
    async def run(self, width: int) -> list[int]:
        return await asyncio.gather(*map(_step, range(width)))


@workflow.defn(sandboxed=False)
class CallAndWait:
    answer = None

    @workflow.signal
    def answered(self, answer: int) -> None:
        self.answer = answer

    @workflow.run
    async def run(self, url: str) -> int:
        await workflow.execute_activity(call, url, start_to_close_timeout=TIMEOUT)
        await workflow.wait_condition(lambda: self.answer is not None, timeout=3600)
        return self.answer


async def _step(number: int) -> int:
    return await workflow.execute_activity(increment, number, start_to_close_timeout=TIMEOUT)


WORKFLOWS, ACTIVITIES = [Empty, Chain, FanOut, CallAndWait], [increment, call]


def contender(client: Client, task_queue: str, kind: type, argument: object) -> work.Contender:
    return lambda: client.execute_workflow(
        kind.run, argument, id=str(uuid.uuid4()), task_queue=task_queue, request_eager_start=True
    )
