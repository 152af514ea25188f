"""The state of the workflow that posts a run's webhooks."""

from dataclasses import dataclass, field

from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.engine.state import JournalEntry
from flowdrop_temporal.jobs.tasks import RunInfo


@dataclass(frozen=True)
class Backoff:
    """When to try again with a webhook that the listener has not accepted."""

    pause: float = 0  # seconds, before the next attempt
    waited: float = 0  # the sum of all pauses
    not_before: float = 0


@dataclass
class Outbox:
    """The events that have yet to be posted.

    The oldest are in `sending`, the next in `parcels`, and the newest in `events`.
    """

    run: RunInfo
    events: list[JournalEntry]
    sending: list[JournalEntry] = field(default_factory=list, metadata=ADDED)
    parcels: list[str] = field(default_factory=list, metadata=ADDED)
    backoff: Backoff | None = field(default=None, metadata=ADDED)
    is_of_a_child: bool = field(default=False, metadata=ADDED)  # its `run.completed` is not posted


GONE = "ListenerGone"
"""The type of the error by which the activity says that the listener wants no more events."""
