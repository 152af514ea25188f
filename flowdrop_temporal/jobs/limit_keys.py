"""When two values are the same key of a limit, and the hash that stands for a key in an id."""

import hashlib
import json

from flowdrop_temporal.core.values import Json


def key_text(value: Json) -> str:
    """42, 42.0 and "42" are one key, since senders disagree on the type. No value is a key too."""
    plain = _plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain, sort_keys=True)


def digest(*parts: Json) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _plain(value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _plain(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
