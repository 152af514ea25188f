"""`${{ secrets.NAME }}`: filled in on the worker, and taken out again of all that leaves it.

A job's outcome holds markers in their place, which the next job restores. A marker's body is:
- `NAME:spelling` where an author put the secret. It stands for whatever value the secret has now.
- `NAME@check:spelling` for any other text that equalled the secret, such as a word of a reply.
- `NAME+NAME:spelling:sealed` for a text that was made from secrets.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar
from urllib.parse import quote, unquote

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.secret_markers import ESCAPE, MASK, NUMBER
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.secret_references import REFERENCE
from flowdrop_temporal.nodes.secrets.spellings import SPELLINGS

T = TypeVar("T")

MAX_DERIVED = 1000
"""The most texts made from secrets in one job, since each is searched for in all its output."""

MIN_SUBSTRING_CHARS = 4
"""A shorter text is masked only as a whole word, unless it is a secret itself."""

_PREFIX = "FLOWDROP_SECRET_"
_CHECKSUM = re.compile("@[0-9a-f]+")


class Secrets:
    """The secrets that one job has used, or has been given on a wire."""

    def __init__(self, mask_key: str | None = None, disguise: Callable[[str], str] = str) -> None:
        """The job gets `disguise(secret)` for each secret, which is how decoys are put in."""
        self._key, self._disguise = mask_key, disguise
        self.values: dict[str, str] = {}  # by the variable's name, without its prefix
        self.are_authors = False  # whether each secret in the outcome is where an author put it
        self._was_given_data = False  # whether a wire brought a marker with a check
        self._derived: set[str] = set()
        self._restored: dict[str, str] = {}  # by the body of the marker
        self._bodies: dict[str, str | None] = {}  # by the spelt text. None gets the plain mask
        self._compiled: re.Pattern[str] | None = None

    @property
    def mask_key(self) -> str | None:
        return self._key

    @property
    def are_known(self) -> bool:
        return bool(self._bodies)

    def get(self, name: str) -> str:
        suffix = _suffix(name)
        if not (value := os.environ.get(_PREFIX + suffix)):
            message = f"the secret {name} is not set: give the workers {_PREFIX}{suffix}"
            raise NodeError(message, code="missing_secret")
        if suffix not in self.values:
            self.values[suffix] = value
            checked = quote(suffix) + _checksum(value)
            self._learn(self._disguise(value), lambda spelling: f"{checked}:{spelling}")
        return self._disguise(value)

    def protect(self, value: str) -> None:
        """Mask a credential for good: the next node gets the mask too."""
        self._learn(value, lambda _: None)

    def derive(self, text: str) -> None:
        """Mask a text that was made from this job's secrets. The next node gets it as it is."""
        if text and text not in self._bodies:
            from flowdrop_temporal.nodes.secrets.sealing import seal

            names = sorted(self.values)
            self._learn_derived(text, names, seal(text, self._key_parts(names)))

    def fill(self, setting: Json) -> Json:
        """Fill in secrets and variables. Use it only on an author's settings: a value that arrives
        on a wire must never be able to name a secret.
        """

        def meaning(found: re.Match[str]) -> str:
            return self.get(found[2]) if found[1] == "secrets" else _variable(found[2])

        return secret_markers.with_texts(setting, lambda text: REFERENCE.sub(meaning, text))

    # Masking what leaves a job.

    def scrub(self, value: Json) -> Json:
        """The value with `MASK` for each secret, for people, logs and models."""
        if not self._bodies:
            return value
        return self._masked(value, partial(self._pattern().sub, MASK), lambda _: MASK)

    def mask(self, value: Json, *, is_authors: bool = False) -> Json:
        """The value with a marker for each secret, to be stored. `restore` reverses it."""
        if not (key := self._key):
            return self.scrub(value)
        if not self._bodies:
            return secret_markers.escaped(value, key)

        follows_rotation = is_authors or (self.are_authors and not self._was_given_data)

        def marker(found: re.Match[str]) -> str:
            if not (body := self._bodies[found[0]]):
                return MASK
            return secret_markers.marker(key, _CHECKSUM.sub("", body) if follows_rotation else body)

        def text(plain: str) -> str:
            pieces = plain.split(secret_markers.opening(key))
            return secret_markers.marker(key, ESCAPE).join(
                pattern.sub(marker, each) for each in pieces
            )

        def number(written: str) -> str:
            return (
                MASK
                if MASK in (masked := text(written))
                else secret_markers.marker(key, NUMBER) + masked
            )

        pattern = self._pattern()
        return self._masked(value, text, number)

    def _masked(
        self, value: Json, text: Callable[[str], str], number: Callable[[str], str]
    ) -> Json:
        pattern = self._pattern()

        def visit(part: Json) -> Json:
            if isinstance(part, str):
                return text(part)
            if isinstance(part, list):
                return [visit(item) for item in part]
            if isinstance(part, dict):
                return {text(name): visit(member) for name, member in part.items()}
            if type(part) in (int, float) and pattern.search(written := repr(part)):
                return number(written)
            return part

        return visit(value)

    def _pattern(self) -> re.Pattern[str]:
        if self._compiled:
            return self._compiled
        whole_secrets = {self._disguise(value) for value in self.values.values()}
        self._compiled = re.compile(
            "|".join(
                rf"(?<!\w){re.escape(text)}(?!\w)"
                if len(text) < MIN_SUBSTRING_CHARS and text not in whole_secrets
                else re.escape(text)
                for text in sorted(self._bodies, key=len, reverse=True)
            )
        )
        return self._compiled

    def _learn(self, text: str, body: Callable[[str], str | None]) -> None:
        for spelling, spell in SPELLINGS.items():
            if spelt := spell(text):
                self._bodies.setdefault(spelt, body(spelling))
        self._compiled = None

    def _learn_derived(self, text: str, names: list[str], sealed: str) -> None:
        if text in self._derived:
            return
        if len(self._derived) == MAX_DERIVED:
            message = f"it has more than {MAX_DERIVED:,} different values made from a secret"
            raise NodeError(message, code="limit_exceeded")
        self._derived.add(text)
        listed = "+".join(map(quote, names))
        self._learn(text, lambda spelling: f"{listed}:{spelling}:{sealed}")

    def _key_parts(self, names: list[str]) -> list[str]:
        return [self._key or "", *(self.values[name] for name in names)]

    # Restoring what enters a job.

    def restore(self, stored: T) -> T:
        """Replace the markers that earlier jobs left. This job then masks those secrets too."""
        if not ((key := self._key) and secret_markers.are_in(stored, key)):
            return stored
        number = secret_markers.marker(key, NUMBER)

        def restored(text: str) -> Json:
            plain = secret_markers.replaced(text.removeprefix(number), key, self._meaning)
            try:
                return json.loads(plain) if text.startswith(number) else plain
            except ValueError:
                raise _changed(list(self.values)) from None

        return secret_markers.with_texts(stored, restored)

    def _meaning(self, body: str) -> str:
        if body not in self._restored:
            listed, spelling, *sealed = _CHECKSUM.sub("", body).split(":")
            names = [unquote(name) for name in listed.split("+") if name]
            values = [self.get(name) for name in names]
            if check := _CHECKSUM.search(body):
                self._was_given_data = True
                if check[0] != _checksum(self.values[names[0]]):
                    raise _changed(names)
            text = self._unsealed(sealed[0], names) if sealed else values[0]
            self._restored[body] = SPELLINGS[spelling](text)
        return self._restored[body]

    def _unsealed(self, sealed: str, names: list[str]) -> str:
        from flowdrop_temporal.nodes.secrets.sealing import unseal

        if (text := unseal(sealed, self._key_parts(names))) is None:
            raise _changed(names)
        self._learn_derived(text := self._disguise(text), names, sealed)
        return text


def _suffix(name: str) -> str:
    return re.sub(r"[.-]", "_", name).upper()


def _checksum(value: str) -> str:
    """A checksum that shows when a secret has changed. It is too short to identify the value."""
    return "@" + hashlib.sha256(value.encode(errors="surrogatepass")).hexdigest()[:5]


def _variable(name: str) -> str:
    variable = f"FLOWDROP_VAR_{_suffix(name)}"
    if not (value := os.environ.get(variable)):
        raise NodeError(f"vars.{name} is not set: give the workers {variable}", code="missing_var")
    return value


def _changed(names: list[str]) -> NodeError:
    variables = " or ".join(_PREFIX + name for name in names)
    message = f"an input was masked as a secret, and {variables} has had another value since"
    return NodeError(f"{message}: put it back, or rerun", code="secret_changed")
