"""What our MCP client and our MCP server both need to know about messages."""

import re

from flowdrop_temporal.core.secret_markers import with_texts
from flowdrop_temporal.core.values import Json

IDEMPOTENCY_KEY = "flowdrop/idempotency-key"
"""The key in a call's `_meta` whose value stays the same when the call is retried."""

_SURROGATE = re.compile("[\ud800-\udfff]")


def sendable(value: Json) -> Json:
    """Replace lone surrogates, on which the package would drop the whole connection."""
    return with_texts(value, lambda text: _SURROGATE.sub("\ufffd", text))
