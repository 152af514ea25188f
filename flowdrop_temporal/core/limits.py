"""Limits on the size of a message to or from Temporal, and on the length of a wait."""

MAX_WAIT = 10 * 365 * 24 * 3600
"""The longest timer or deadline, in seconds."""

TEMPORALS_LIMIT_BYTES = 2_090_000
"""Temporal's limit for one payload, less a little room for the payload's envelope."""

STORED_ABOVE_BYTES = 256 * 1024
"""With a blob store, a larger message of ours is replaced by a reference."""

MAX_INLINE_BYTES = 1_500_000
"""The largest message without a blob store. It is under Temporal's 2 MiB, as a codec may add a
third to its size.
"""

MAX_STORED_BYTES = 60_000_000
"""The largest message with a blob store. A worker holds a run's live values in memory."""


def too_large(what: str, size: int, limit: int) -> str:
    """The one message for a value over the limit."""
    advice = "set FLOWDROP_BLOB_STORE" if limit <= MAX_INLINE_BYTES else "pass a reference instead"
    return f"{what} is {size:,} bytes, over the limit of {limit:,}: {advice}"
