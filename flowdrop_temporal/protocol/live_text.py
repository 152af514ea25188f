"""A model's text while it is being written. It travels in heartbeats, which no history records."""

from dataclasses import dataclass

WINDOW_CHARS = 8000
"""The most text in one heartbeat, so that the cost per second does not grow with the reply."""


@dataclass(frozen=True)
class LiveText:
    """The newest text of a job's reply, which begins `offset` characters into that reply."""

    node_id: str
    job_id: str
    attempt: str  # it changes whenever the reply begins again
    offset: int
    text: str
