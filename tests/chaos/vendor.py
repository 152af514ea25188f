"""The remote of the chaos runs. It answers in every awkward way, and keeps its own ledger."""

import asyncio
import itertools
from collections import Counter, defaultdict
from contextlib import suppress

import httpx

MANNERS = ("early", "late", "twice", "at once")


async def post_until_heard(http, url, body):
    """As a careful caller does: again while the API, or Temporal behind it, is away."""
    while True:
        with suppress(httpx.TransportError):
            if (reply := await http.post(url, json=body)).status_code != 503:
                return reply.status_code
        await asyncio.sleep(0.5)


class Vendor:
    """A round is named by its item, which no other round of any run has."""

    def __init__(self, remote, http, tasks, random):
        self.asked = defaultdict(list)  # the idempotency key and the interrupt of each call
        self.replies = defaultdict(dict)  # the status that each answer got, by its number
        self.used = defaultdict(list)  # the idempotency key and the answer of each use
        self.manners = Counter()
        self._http, self._tasks, self._random = http, tasks, random
        self._numbers = itertools.count()
        remote.on("/ask", self._ask)
        remote.on("/use", self._use)

    async def _ask(self, call):
        round, url = call.json["payload"], call.json["callback_url"]
        self.asked[round].append((call.headers["idempotency-key"], call.json["interrupt_id"]))
        self.manners[manner := self._random.choice(MANNERS)] += 1
        answering = self._tasks.create_task(self._answer_in(manner, round, url))
        if manner == "early":  # but not for so long that the call would time out
            await asyncio.wait([answering], timeout=10)

    async def _answer_in(self, manner, round, url):
        if manner != "early":
            await asyncio.sleep(self._random.uniform(0, 2))
        for _ in range(2 if manner == "twice" else 1):
            together = range(3 if manner == "at once" else 1)
            await asyncio.gather(*(self._answer(round, url) for _ in together))

    async def _answer(self, round, url):
        number = next(self._numbers)
        body = {"value": {"round": round, "number": number}}
        self.replies[round][number] = await post_until_heard(self._http, url, body)

    async def _use(self, call):
        self.used[call.json["round"]].append((call.headers["idempotency-key"], call.json["number"]))
        await asyncio.sleep(self._random.uniform(0, 0.3))
        call.reply(200, call.body)
