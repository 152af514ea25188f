"""`demo`: two real runs of a small order workflow, against a shop that lives in this process."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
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
from flowdrop_temporal.core.values import Json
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
        for route in (self.reserve, self.check, self.ship):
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

    async def call_back(self) -> int:
        async with httpx.AsyncClient(trust_env=False, timeout=30) as http:
            decision = {"approved": True, "score": 7}
            return (await http.post(self.callback_url, json={"value": decision})).status_code


async def demonstrate(as_json: bool) -> None:
    shop, listener = Shop(), hosting.listen("127.0.0.1", 0)
    url = hosting.url_of(listener)
    own: dict[str, object] = {
        "task_queue": f"flowdrop-demo-{uuid.uuid4()}",
        "public_url": url,
        "trusted_hosts": (url.removeprefix("http://"),),
        "tokens": {},
        "egress_proxy": None,
        "confirm_outbound": False,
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

    async with connected(settings=Settings.load().model_copy(update=own)) as flowdrop:
        app = callback_app(flowdrop)
        app.mount("/shop", shop.app)
        async with hosting.serving(app, listener), hosting.new_worker(flowdrop):
            cues: dict[str, Cue] = {
                "job.started": pause_mid_job,
                "run.paused": resume,
                "run.interrupted": call_back,
            }
            results = [
                await _order(flowdrop, url, cues, as_json),
                await _order(flowdrop, url, {"run.interrupted": cancel}, as_json),
            ]
            _narrate(f"A callback that comes now gets {await shop.call_back()}.")
    if as_json:
        show_json(results)
    say("\nNext: flowdrop-temporal serve keeps Temporal's UI up, with both runs in it.")


async def _order(flowdrop: FlowDrop, url: str, cues: dict[str, Cue], as_json: bool) -> RunResult:
    plan = flowdrop.compile(load_workflow(Path(__file__).with_suffix(".yml")))
    inputs = {f"{step}_url": f"{url}/shop/{step}" for step in ("reserve", "check", "ship")}
    run = await flowdrop.start(plan, {**inputs, "order": {"id": 42}})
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
