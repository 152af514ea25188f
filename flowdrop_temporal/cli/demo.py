"""`demo`: real runs of an order and of an agent, against a shop and a model in this process."""

import asyncio
import json
import uuid
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from pathlib import Path

import httpx
from fastapi import FastAPI, Request

from flowdrop_temporal.api.app import callback_app
from flowdrop_temporal.cli import hosting
from flowdrop_temporal.cli.connection import connected
from flowdrop_temporal.cli.output import say, show_json, show_result
from flowdrop_temporal.cli.progress import Progress
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.client.ui_links import ui_link
from flowdrop_temporal.core.values import Json, LaunchInputs
from flowdrop_temporal.devserver.scripted_model import ScriptedModel, ToolCall
from flowdrop_temporal.engine.report import RunResult
from flowdrop_temporal.graph.files import load_workflow
from flowdrop_temporal.settings import Settings

Cue = Callable[[Run], Awaitable[None]]


class Shop:
    """A pretend shop that replies and calls back on cue, so that the demo controls the timing."""

    def __init__(self) -> None:
        self.reserving, self.may_reserve = asyncio.Event(), asyncio.Event()
        self.callback_url = ""
        self.app = FastAPI()
        for route in (self.reserve, self.check, self.ship, self.order, self.refund):
            self.app.post(f"/{route.__name__}", response_model=None)(route)

    async def reserve(self) -> Json:
        self.reserving.set()
        await self.may_reserve.wait()
        return {"reserved": True}

    async def check(self, request: Request) -> Json:
        self.callback_url = (await request.json())["callback_url"]
        return {"accepted": True}

    async def ship(self) -> Json:
        return {"parcel": "P-1042"}

    async def order(self) -> Json:
        return {"id": 42, "cents": 1900, "state": "lost in the post"}

    async def refund(self) -> Json:
        return {"refunded": True}

    async def call_back(self) -> int:
        async with httpx.AsyncClient(trust_env=False, timeout=30) as http:
            decision = {"approved": True, "score": 7}
            return (await http.post(self.callback_url, json={"value": decision})).status_code


async def demonstrate(as_json: bool) -> None:
    with ScriptedModel() as model:
        model.say(
            ToolCall("look_up_order", {"body": {"id": 42}}),
            ToolCall("refund", {"body": {"id": 42, "cents": 1900}}),
            "Order 42 was lost in the post, so I have refunded 19.00.",
        )
        results = await _runs(model, as_json)
    if as_json:
        show_json(results)
    say("\nNext: flowdrop-temporal serve keeps Temporal's UI up, with these runs in it.")


async def _runs(model: ScriptedModel, as_json: bool) -> list[RunResult]:
    shop, listener = Shop(), hosting.listen("127.0.0.1", 0)
    url = hosting.url_of(listener)
    own: dict[str, object] = {
        "task_queue": f"flowdrop-demo-{uuid.uuid4()}",
        "public_url": url,
        "trusted_hosts": (url.removeprefix("http://"),),
        "tokens": {},
        "oidc_issuer": None,
        "egress_proxy": None,
        "confirm_outbound": False,
        "models": Settings(models=model.routes()).models,
    }

    async def pause_mid_job(run: Run) -> None:
        await shop.reserving.wait()
        await run.pause("stock check")
        _narrate("Pause is sent while the job is in flight. The job finishes, and no other starts.")
        shop.may_reserve.set()

    async def resume(run: Run) -> None:
        _narrate("Resume. The interrupt is created first, and only then is the shop called.")
        await run.resume()

    async def call_back(_: Run) -> None:
        _narrate("The run waits, for a minute at most. The shop calls back, twice.")
        first, second = await shop.call_back(), await shop.call_back()
        _narrate(f"The first answer got {first}, and the repeat {second}.")

    async def cancel(run: Run) -> None:
        _narrate("This time the run is cancelled while it waits.")
        await run.cancel("duplicate order")

    async def allow(run: Run) -> None:
        [gate] = await run.interrupts(pending=True)
        _narrate(f"{gate['message']} A person sees {json.dumps(gate['context']['arguments'])}.")
        _narrate("The agent would wait for a week, with no worker held. Here the answer is yes.")
        await flowdrop.answer(gate["id"], True)

    async with connected(settings=Settings.load().model_copy(update=own)) as flowdrop:
        app = callback_app(flowdrop)
        app.mount("/shop", shop.app)
        async with hosting.serving(app, listener), hosting.new_worker(flowdrop):
            cues: dict[str, Cue] = {
                "job.started": pause_mid_job,
                "run.paused": resume,
                "run.interrupted": call_back,
            }
            order = {"order": {"id": 42}, **_addresses(url, "reserve", "check", "ship")}
            results = [
                await _run(flowdrop, "demo.yml", order, cues, as_json),
                await _run(flowdrop, "demo.yml", order, {"run.interrupted": cancel}, as_json),
            ]
            _narrate(f"A callback that comes now gets {await shop.call_back()}.")
            if not find_spec("pydantic_ai"):
                _narrate("With the extra `agents` installed, an agent would follow.")
                return results
            _narrate("Now an agent with two tools. Its model is scripted, so it needs no key.")
            asked = {"question": "Where is order 42?", **_addresses(url, "order", "refund")}
            cues = {"run.interrupted": allow}
            return [*results, await _run(flowdrop, "demo_agent.yml", asked, cues, as_json)]


def _addresses(url: str, *routes: str) -> dict[str, str]:
    return {f"{route}_url": f"{url}/shop/{route}" for route in routes}


async def _run(
    flowdrop: FlowDrop, file: str, inputs: LaunchInputs, cues: dict[str, Cue], as_json: bool
) -> RunResult:
    plan = flowdrop.compile(load_workflow(Path(__file__).with_name(file)))
    run = await flowdrop.start(plan, inputs)
    say(f"\nRun {run.id}", "bold")
    if link := ui_link(flowdrop, run.id):
        say(link, "dim")
    progress = Progress(plan, live=False)
    async for event in run.events():
        progress.show(event)
        if cue := cues.pop(event.type, None):
            await cue(run)
    result = await run.result()
    if not as_json:
        show_result(result)
    return result


def _narrate(text: str) -> None:
    say(f"» {text}", "bold blue")
