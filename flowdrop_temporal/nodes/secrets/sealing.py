"""Encrypts a text that was made from secrets, so that only a worker with those can read it.

The same text gives the same result within a run, so it still works as the key of an object.
Few processes need this module, so it is imported when it is first used.
"""

import base64
import hashlib
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from flowdrop_temporal.core.values import dumps


def seal(text: str, key_parts: Sequence[str]) -> str:
    sealed = _cipher(key_parts).encrypt(text.encode(errors="surrogatepass"), None)
    return base64.urlsafe_b64encode(sealed).decode()


def unseal(sealed: str, key_parts: Sequence[str]) -> str | None:
    """Decrypt a sealed text. `None` if it was sealed with other `key_parts`."""
    try:
        opened = _cipher(key_parts).decrypt(base64.urlsafe_b64decode(sealed), None)
    except InvalidTag:
        return None
    return opened.decode(errors="surrogatepass")


def _cipher(key_parts: Sequence[str]) -> AESSIV:
    return AESSIV(hashlib.sha512(dumps(list(key_parts))).digest())
