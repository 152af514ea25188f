"""Conversations with agents in the storm, and the ledger of their model and their tool.

No two replies of the model or the tool are alike. So a call that is made again after it finished
shows in the conversation, or in the order in which the calls came.
"""

import asyncio
import json
import time
import uuid
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

from flowdrop_temporal.testing import ScriptedModel, ToolCall
from tests.chaos.vendor import post_until_heard

TURNS, ROUNDS, OPEN_SESSIONS = 2, 2, 10
LAST_QUESTION = "What have we said?"
ROLES = ["user", *["assistant", "tool"] * ROUNDS, "assistant"]  # of one turn


@asynccontextmanager
async def scripted_model():
    with ScriptedModel() as model:
        yield model


class Conversations:
    """Every second session talks to the `agent` node, and the others to a ReAct loop."""

    def __init__(self, count, deployment, http, remote, model, random):
        self._workflows = {f"talk-{n}": ("agent", "react")[n % 2] for n in range(count)}
        self._deployment, self._http, self._url = deployment, http, f"{remote.url}/look"
        self._random = random
        self._places = defaultdict(list)  # of the message that each call gives, as the calls came
        self._sent = defaultdict(list)  # the messages of each model call
        self._looks = defaultdict(set)  # the key and the body of each tool call, by its place
        model.follow(self._answer)
        remote.on("/look", self._look)

    async def talk(self, until_closed, patience):
        """A session's turns are all launched at once, and so wait for each other."""
        room, client = asyncio.Semaphore(OPEN_SESSIONS), self._deployment.flowdrop.client

        async def see_through(session):
            async with room:
                for turn in range(TURNS):
                    await self._launch(session, turn, f"{session} {turn}")
                with suppress(TimeoutError):  # `faults` reports it
                    async with asyncio.timeout(patience):
                        await until_closed(client.get_workflow_handle(f"{session}.{TURNS - 1}"))

        await asyncio.gather(*map(see_through, self._workflows))

    async def faults(self, figures):
        """One more turn, in the calm, shows all that a session remembers."""
        faults, flowdrop = [], self._deployment.flowdrop
        for session in self._workflows:
            runs = [flowdrop.run(f"{session}.{turn}") for turn in range(TURNS)]
            if not all([(await run.summary()).is_over for run in runs]):
                faults.append(f"{session} is stuck")
                continue
            await self._launch(session, TURNS, LAST_QUESTION)
            await flowdrop.run(f"{session}.{TURNS}").result()
            answers = [(await run.result()).outputs.get("text") for run in runs]
            faults += self._faults_of(session, answers)
            places = self._places[session]
            figures["agents' calls"] += len(places)
            figures["agents' calls repeated"] += len(places) - len(set(places))
        return faults

    async def delete_sessions(self):
        for session in self._workflows:
            await self._deployment.flowdrop.sessions.delete(session)

    def _faults_of(self, session, answers):
        *sent, (*kept, _) = self._sent[session]
        if (roles := [each["role"] for each in kept]) != ROLES * TURNS:
            return [f"{session} lost or doubled a message: {roles}"]
        turns = [kept[start : start + len(ROLES)] for start in range(0, len(kept), len(ROLES))]
        questions = [f"{session} {turn}" for turn in range(TURNS)]
        looks = {place: each for (name, place), each in self._looks.items() if name == session}
        checks = {
            "took its turns out of order": [turn[0]["content"] for turn in turns] == questions,
            "gave other answers than it kept": [turn[-1]["content"] for turn in turns] == answers,
            "changed a message that a model had seen": all(k == kept[: len(k)] for k in sent),
            "repeated a finished call": self._places[session] == sorted(self._places[session]),
            "made a tool call with several keys or arguments": all(
                len(each) == 1 for each in looks.values()
            ),
            "kept the result of another call": all(
                kept[place - 1]["tool_calls"][0]["args"]["body"] == body
                and body in kept[place]["content"]
                for place, each in looks.items()
                for _, body in each
            ),
        }
        return [f"{session} {fault}" for fault, holds in checks.items() if not holds]

    async def _launch(self, session, turn, say):
        url = f"{self._deployment.url}/workflows/{self._workflows[session]}/execute"
        inputs = {"say": say, "url": self._url}
        launch = {"id": f"{session}.{turn}", "session": session, "inputs": inputs}
        assert (status := await post_until_heard(self._http, url, launch)) == 202, status

    def _answer(self, asked):
        session, place = asked.said("user")[0].split()[0], len(asked.messages)
        self._sent[session].append(asked.messages)
        if asked.said("user")[-1] == LAST_QUESTION:
            return "All of it."
        self._places[session].append(place)
        time.sleep(self._random.uniform(0, 1))  # a kill should find calls in flight
        if len(asked.said("tool")) < ROUNDS * len(asked.said("user")):
            return ToolCall("look", {"body": f"{session} {place + 1} {uuid.uuid4()}"})
        return f"Answer {uuid.uuid4()}"

    async def _look(self, call):
        session, place, _ = (body := call.body.decode()).split()
        self._places[session].append(int(place))
        self._looks[session, int(place)].add((call.headers["idempotency-key"], body))
        await asyncio.sleep(self._random.uniform(0, 1))
        # It is long enough for a run to share the conversation with its jobs, rather than send it.
        call.reply(200, json.dumps([body, uuid.uuid4().hex * 100]).encode())
