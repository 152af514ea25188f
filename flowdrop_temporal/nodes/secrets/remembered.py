"""Secrets in memory, which a later run reads with a `mask_key` of its own.

Memory holds markers too, and never a secret. They are all under one key, and each body names the
key of the run that made it. All other text in memory is escaped, so none can pass for a marker.
"""

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.secret_markers import MASK, NUMBER, marker, replaced, with_texts
from flowdrop_temporal.core.values import Json, NotJsonError, loads
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets

_KEY = "memory"


def stored(value: Json, secrets: Secrets, mask_key: str | None) -> Json:
    """The value as memory holds it."""
    value = secret_markers.escaped(secrets.mask(value), _KEY)
    if not (mask_key and secret_markers.are_in(value, mask_key)):
        return value

    def moved(body: str) -> str:
        return marker(_KEY, body if body == NUMBER else f"{mask_key}/{body}")

    return with_texts(value, lambda text: replaced(text, mask_key, moved))


def recalled(value: Json, secrets: Secrets, *, is_for_people: bool) -> Json:
    """The value as it was written. The job then masks those secrets again in its outcome.

    A secret that has changed since fails the job, or `is_for_people` stays masked.
    """
    if not secret_markers.are_in(value, _KEY):
        return value

    def meaning(body: str) -> str:
        key, _, inner = body.partition("/")
        try:
            text: str = (writers := Secrets(key)).restore(marker(key, inner))
        except NodeError:
            if is_for_people:
                return MASK
            raise
        for name in writers.values:
            secrets.get(name)
        secrets.derive(text)
        return text

    def restored(text: str) -> Json:
        plain = replaced(text.removeprefix(number := marker(_KEY, NUMBER)), _KEY, meaning)
        try:
            return loads(plain) if text.startswith(number) else plain
        except NotJsonError:
            return MASK

    return with_texts(value, restored)
