"""How large one message to or from Temporal may be, and how long a wait."""

MAX_WAIT = 10 * 365 * 24 * 3600
"""Seconds that a timer or a deadline may be off."""

TEMPORALS_LIMIT_BYTES = 2_090_000
"""For one payload, with a little room for its envelope."""

STORED_ABOVE_BYTES = 256 * 1024
"""With a blob store, a larger message of ours is replaced by a reference."""

MAX_INLINE_BYTES = 1_500_000
"""Temporal takes 2 MiB. The rest is room for a codec, which may add a third."""

MAX_STORED_BYTES = 60_000_000
"""With a blob store. A worker holds a run's live values in memory."""


def too_large(what: str, size: int, limit: int) -> str:
    """The one message for a value over the limit."""
    advice = "set FLOWDROP_BLOB_STORE" if limit <= MAX_INLINE_BYTES else "pass a reference instead"
    return f"{what} is {size:,} bytes, over the limit of {limit:,}: {advice}"
