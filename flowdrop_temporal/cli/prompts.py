"""Answers a run's human prompts: from `--answer`, in order, and then at the terminal."""

import asyncio
import getpass
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import cast

from flowdrop_temporal.cli.keyboard import Keyboard
from flowdrop_temporal.cli.options import json_or_text
from flowdrop_temporal.cli.output import as_json, say
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.votes import voter_of
from flowdrop_temporal.core.errors import ConflictError, FlowDropError, InputError, NotAskedError
from flowdrop_temporal.core.schemas import violations
from flowdrop_temporal.core.values import Json, NotJsonError, loads
from flowdrop_temporal.engine.report import PublishedInterrupt
from flowdrop_temporal.jobs.waits import KINDS

_YES_NO = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


class UnansweredError(FlowDropError):
    """The input ended at a question, which stays open."""


class Prompter:
    """Asks one prompt at a time, even if several are open.

    It asks inside `hidden()`, which keeps other output off the terminal. When there is nothing to
    read, it leaves the prompt to others or, without `waits`, raises `UnansweredError`.
    """

    def __init__(
        self,
        flowdrop: FlowDrop,
        answers: list[str],
        hidden: Callable[[], AbstractContextManager[None]],
        keyboard: Keyboard,
        *,
        waits: bool = True,
    ) -> None:
        self._flowdrop, self._answers, self._hidden = flowdrop, list(answers), hidden
        self._keyboard, self._waits = keyboard, waits
        self._one_at_a_time = asyncio.Lock()

    async def answer_prompt(self, interrupt_id: str) -> None:
        """Ask the prompt and send the answer.

        The caller cancels this if the prompt closes first.
        """
        async with self._one_at_a_time:
            prompt = cast(PublishedInterrupt, await self._flowdrop.interrupt(interrupt_id))
            if prompt["status"] == "pending":
                with suppress(ConflictError), self._hidden():
                    await self._ask(prompt)

    async def _ask(self, prompt: PublishedInterrupt) -> None:
        say(prompt["message"], "bold")
        stored = await self._flowdrop.stored_interrupts.load(prompt["id"])
        by = user() if stored.tally else None
        others = f"Waiting for: flowdrop-temporal answer {prompt['id']} VALUE --by NAME"
        if isinstance(refusal := stored.refusal(time.time(), voter_of(by)), NotAskedError):
            say(f"{refusal} {others}", "yellow")
            return
        for number, option in enumerate(prompt["options"] or (), 1):
            say(f"  {number}. {option['label']}")
        if remark := KINDS[prompt["type"]].remark(prompt["schema"], prompt["context"]):
            say(f"  {remark[0]} {as_json(remark[1])}")
        mistake = None
        while True:
            # After a wrong `--answer`, keep the rest for the prompts they were meant for.
            if self._answers and not mistake:
                value = _given_answer(self._answers.pop(0), prompt)
                say(f"> {as_json(value)}")
            else:
                if (line := await self._keyboard.ask(_hint(prompt))) is None:
                    break
                value = typed_answer(line, prompt)
            try:
                await self._flowdrop.answer(prompt["id"], value, by=by, via="cli")
            except InputError as error:
                say(mistake := error, "yellow")
            else:
                if stored.tally and stored.tally.panel.required > 1 and value:
                    say(others)
                return
        if mistake:
            raise InputError(f"the prompt of {prompt['nodeId']} is still open: no answer fitted it")
        if not self._waits:
            raise UnansweredError(f"the prompt of {prompt['nodeId']} is still open")
        say(f"Waiting for: flowdrop-temporal answer {prompt['id']} VALUE")


def user() -> str | None:
    """The name under which the commands launch runs, signal them and answer prompts."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


def typed_answer(text: str, prompt: PublishedInterrupt) -> Json:
    """What a person means by `text`: yes or no, an option's value, label or number, or JSON."""
    schema, options = prompt["schema"] or {}, prompt["options"]
    if not text and prompt["defaultValue"] is not None:
        return prompt["defaultValue"]
    if schema.get("type") == "boolean":
        return _YES_NO.get(text.strip().lower(), text)
    if not options or text.lstrip().startswith(("[", '"')):
        return json_or_text(text, schema if schema.get("type") == "string" else None)

    meanings = {str(number): option["value"] for number, option in enumerate(options, 1)}
    meanings |= {str(option["label"]): option["value"] for option in options}
    meanings |= {str(option["value"]): option["value"] for option in options}
    if schema.get("type") == "array":
        return [meanings.get(part.strip(), part) for part in text.split(",") if part.strip()]
    return meanings.get(text.strip(), text)


def _given_answer(text: str, prompt: PublishedInterrupt) -> Json:
    """The value of an `--answer`: its JSON if that fits the prompt, or else as if it were typed."""
    with suppress(NotJsonError):
        if not violations(prompt["schema"] or {}, value := loads(text)):
            return value
    return typed_answer(text, prompt)


def _hint(prompt: PublishedInterrupt) -> str:
    kind = (prompt["schema"] or {}).get("type")
    hints = {"boolean": "yes or no", "array": "numbers, with commas", "object": "a JSON object"}
    hint = f"[{hints[kind]}] " if isinstance(kind, str) and kind in hints else ""
    default = prompt["defaultValue"]
    return hint if default is None else f"{hint}[Enter for {as_json(default)}] "
