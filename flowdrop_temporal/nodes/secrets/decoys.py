"""Finds what a built-in node has made from a secret: escaped it, cut it up, computed with it.

No list of spellings can cover a template language. But these nodes have no effect, so the job runs
again with a decoy in place of each secret. The words in which the outcomes differ came from one.
"""

import dataclasses
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.secret_markers import MASK
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.jobs.outcomes import Calling, Completed, Failed, Iterating
from flowdrop_temporal.jobs.tasks import Outcome
from flowdrop_temporal.jobs.waits import Wait
from flowdrop_temporal.nodes import builtin
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import Executor
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets
from flowdrop_temporal.nodes.secrets.spellings import is_decimal

_WORD = re.compile(r"""[^\s"',:=<>(){}\[\]]+""")
_MIN_KNOWN_WORD_CHARS = 3
"""A shorter word is masked even if the job's inputs have it, as that may be by chance."""


def takes_decoys(executor: Executor[..., Any]) -> bool:
    """Whether the node is run with decoys: only built-in nodes without side effects are.

    An author steers those with expressions. What a team's own node returns is up to its code.
    """
    package, _, module = executor.function.__module__.rpartition(".")
    # The markup nodes have no effect either, and are only too slow to count as pure.
    return package == builtin.__name__ and (executor.type.pure or module == "markup")


async def find_derived(
    outcome: Outcome, context: Context, attempt: Callable[[Context], Awaitable[Outcome]]
) -> Outcome:
    """Have `context.secrets` mask each word of `outcome` that depends on a secret.

    If the decoys turn up just where the secrets did, no text equalled a secret by chance.
    """
    task, key = context.task, context.run.mask_key
    on_record = set(_leaves(secret_markers.shown([task.inputs, task.node.settings], key)))
    real = _words(masked := context.secrets.scrub(_data(outcome)), on_record)
    suspects, fails_anyway = set(real), False
    for trial in _trials(context):
        other = await attempt(trial)
        decoy = _words(masked_decoys := trial.secrets.scrub(_data(other)), on_record)
        if trial.task.node.settings == task.node.settings:
            context.secrets.are_authors = masked_decoys == masked
        fails_anyway |= isinstance(other, Failed)
        if not (suspects := {word for word in suspects if real[word] != decoy[word]}):
            return outcome
    if isinstance(outcome, Failed) and not fails_anyway:  # then every word would be masked
        message = f"it fails on the value of the secret {' or '.join(context.secrets.values)}"
        return dataclasses.replace(outcome, message=message, details=None)
    known = {
        word
        for leaf in on_record
        for word in _WORD.findall(leaf)
        if len(word) >= _MIN_KNOWN_WORD_CHARS
    }
    for word in sorted(suspects - known):
        context.secrets.derive(word)
    return outcome


def _trials(context: Context) -> Iterator[Context]:
    """If a secret is a common word, an author's expression may name that word as data.

    The second trial changes it there too, so that the expression still finds it.
    """

    def with_decoys(text: str) -> str:
        for value in context.secrets.values.values():
            text = text.replace(value, _decoy(value))
        return text

    written = context.task.node.settings
    changed = {
        name: secret_markers.with_texts(value, with_decoys) for name, value in written.items()
    }
    for settings in (written, changed) if changed != written else (written,):
        node = dataclasses.replace(context.task.node, settings=settings, gate="skip")
        yield dataclasses.replace(
            context,
            task=dataclasses.replace(context.task, node=node),
            secrets=Secrets(context.run.mask_key, _decoy),
        )


def _decoy(secret: str) -> str:
    """A stand-in of the secret's length, numeric if the secret is, and of other characters."""
    if is_decimal(secret):
        digit = min("123456789", key=secret.count)
        return re.sub("[0-9]", lambda each: "0" if each[0] == digit else digit, secret)
    letter = min("qzxjkvw\u00f1", key=secret.lower().count)
    return "".join(letter.upper() if each.isupper() else letter for each in secret)


def _words(masked: Json, on_record: set[str]) -> Counter[str]:
    """Count the words, leaving out what is masked and the values that the job only passes on."""
    made = (leaf.replace(MASK, " ") for leaf in _leaves(masked) if leaf not in on_record)
    return Counter(word for leaf in made for word in _WORD.findall(leaf))


def _data(outcome: Outcome) -> list[Json]:
    match outcome:
        case Completed():
            return [value for port, value in outcome.outputs.items() if port != "active_branches"]
        case Iterating():
            return outcome.items
        case Failed():
            return [outcome.message, outcome.details]
        case Calling():
            return [outcome.notes, *(list(call.inputs.values()) for call in outcome.calls)]
        case Wait():
            return outcome.made_by_node()
    return []


def _leaves(value: Json) -> Iterator[str]:
    """Yield every text, key and number in the value, as text."""
    unread = [value]
    while unread:
        if isinstance(part := unread.pop(), list):
            unread += part
        elif isinstance(part, dict):
            unread += (*part, *part.values())
        elif not isinstance(part, bool | None):
            yield str(part)
