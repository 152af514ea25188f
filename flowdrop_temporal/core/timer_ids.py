"""A timer has no workflow by which to find it, so its id names the run that keeps it."""

import re

from flowdrop_temporal.core.ids import InterruptId, RunId

_TIMER_ID = re.compile(r"timer-[0-9a-f]{16}-((?:[\w.-]|~[0-9a-f]+~)+)", re.ASCII)


def timer_id(run_id: str, uuid: str) -> InterruptId:
    """The id can stand in an address or a command as it is, whatever the run's id holds."""
    plain = re.sub(r"[^\w.-]", lambda each: f"~{ord(each[0]):x}~", run_id, flags=re.ASCII)
    return InterruptId(f"timer-{uuid.replace('-', '')[-16:]}-{plain}")


def run_of_timer(id: str) -> RunId | None:
    """None if this is no timer's id."""
    if not (found := _TIMER_ID.fullmatch(id)):
        return None
    try:
        return RunId(re.sub("~([0-9a-f]+)~", lambda each: chr(int(each[1], 16)), found[1]))
    except (ValueError, OverflowError):  # no character has that number
        return None
