"""People who vote on refunds while processes die, and keep their own ledger of the replies."""

import asyncio
from contextlib import suppress
from pathlib import Path

from flowdrop_temporal import ConflictError, NotAskedError, UnavailableError, load_workflow

REFUND = Path(__file__).with_name("workflows") / "refund.yml"
PEOPLE, LAUNCHER = ("ann", "bob", "cy"), "clerk"
OPEN_REFUNDS = 10


class Approvers:
    def __init__(self, flowdrop, remote, random):
        self._flowdrop, self._remote, self._random = flowdrop, remote, random
        self._plan = flowdrop.compile(load_workflow(REFUND))
        self._room = asyncio.Semaphore(OPEN_REFUNDS)
        self._told = {}  # by run and person: "counted", "stored", "refused" or "unsure"

    async def decide(self, refunds, patience):
        await asyncio.gather(*(self._decide(f"refund-{n}", patience) for n in range(refunds)))

    async def _decide(self, id, patience):
        self._told[id] = {}
        with suppress(TimeoutError):  # the audit reports it
            async with self._room, asyncio.timeout(patience):
                inputs = {"order": {"id": id}, "url": f"{self._remote.url}/pay"}
                run = await _until(self._flowdrop.start, self._plan, inputs, id=id, by=LAUNCHER)
                [prompt] = await _until(run.interrupts, pending=True)
                await asyncio.gather(*(self._vote(id, prompt, k) for k in (*PEOPLE, LAUNCHER)))
                await _until(run.result)

    async def _vote(self, id, prompt, name):
        """After a reply is lost, a refusal may mean that the first attempt was stored."""
        is_yes, refusal = self._random.random() < 0.85, "refused"
        await asyncio.sleep(self._random.choice([0, self._random.uniform(0, 6)]))
        while name not in (told := self._told[id]):
            try:
                counts = await self._flowdrop.answer(
                    prompt["id"], is_yes, by=name, groups=["finance"]
                )
                told[name] = "counted" if counts else "stored"
            except (ConflictError, NotAskedError):
                told[name] = refusal
            except UnavailableError:
                refusal = "unsure"
                await asyncio.sleep(0.5)

    async def faults(self, figures):
        faults = []
        for id, told in self._told.items():
            figures.update(f"votes {reply}" for reply in told.values())
            faults += [f"{id} {fault}: {told}" for fault in await self._faults_of(id, told)]
        return faults

    async def _faults_of(self, id, told):
        if (status := (await (run := self._flowdrop.run(id)).summary()).status) != "completed":
            return [f"is {status}"]
        decisions = (await run.result()).outputs["decisions"]
        voters, said = [k["by"] for k in decisions], [k["approved"] for k in decisions]
        announced = [k.data["by"] async for k in run.events() if k.type == "interrupt.voted"]
        payments = (k for k in self._remote.calls_to("/pay") if k.json["id"] == id)
        keys = {each.headers["idempotency-key"] for each in payments}
        accepted = {name for name, reply in told.items() if reply in ("counted", "stored")}
        checks = {
            "lost a vote": accepted <= set(voters),
            "counted a refused vote": all(told[name] != "refused" for name in voters),
            "counted a person twice, or the launcher": len({*voters} - {LAUNCHER}) == len(voters),
            "announced other votes than it counted": announced == voters,
            "was decided by the wrong votes": said in ([False], [True, False], [True, True]),
            "was not paid once if and only if approved": len(keys) == all(said),
        }
        return [fault for fault, holds in checks.items() if not holds]


async def _until(call, *arguments, **options):
    """Call again while Temporal or the workers are away, or there is nothing yet."""
    while True:
        with suppress(UnavailableError):
            if reply := await call(*arguments, **options):
                return reply
        await asyncio.sleep(0.5)
