"""`${{ secrets.NAME }}`: filled in on the worker, and taken out again of all that leaves it."""

import json
import os
import re
from collections.abc import Callable
from urllib.parse import quote, quote_plus

from flowdrop_temporal.errors import NodeError
from flowdrop_temporal.values import Json

MASK = "<secret>"
_REFERENCE = re.compile(r"\$\{\{\s*secrets\.([\w.-]+)\s*\}\}")


class Secrets:
    """The secrets that one job has used."""

    def __init__(self) -> None:
        self._spellings: set[str] = set()

    def get(self, name: str) -> str:
        variable = "FLOWDROP_SECRET_" + re.sub(r"[.-]", "_", name).upper()
        if not (value := os.environ.get(variable)):
            message = f"the secret {name} is not set: give the workers {variable}"
            raise NodeError(message, code="missing_secret")
        self.protect(value)
        return value

    def protect(self, value: str) -> None:
        """Scrub `value` from now on, also as a URL, JSON or a Python message would spell it."""
        if not value:
            return
        for as_json in (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]):
            self._spellings |= {as_json, as_json.replace("/", r"\/")}
        self._spellings |= {value, repr(value)[1:-1], repr(value.encode(errors="replace"))[2:-1]}
        self._spellings |= {quote(value), quote(value, safe=""), quote_plus(value)}
        self._spellings.add(quote(value, safe="!$&'()*+,/:;=?@[]%"))  # as a client mends a URL

    def fill(self, setting: Json) -> Json:
        """For an author's settings only. What arrives on a wire must never name a secret."""
        return _map_text(setting, lambda text: _REFERENCE.sub(lambda m: self.get(m[1]), text))

    def scrub(self, value: Json) -> Json:
        if not self._spellings:
            return value
        longest_first = sorted(self._spellings, key=len, reverse=True)
        pattern = re.compile("|".join(map(re.escape, longest_first)))
        return _map_text(value, lambda text: pattern.sub(MASK, text))


def _map_text(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    if isinstance(value, dict):
        return {change(key): _map_text(item, change) for key, item in value.items()}
    return value
