"""What an append does to a conversation buffer (MEM-1 to MEM-3, MEM-10).

Workflows apply this to the changes in their histories, so it must stay as it is for a replay. It
takes any objects for messages, as `memory_write` may have put them there.
"""

from flowdrop_temporal.core.values import JsonObject

INTERRUPTED = "Error: this tool call was interrupted, and has no result. It may have had effect."


def placeholder(tool_call_id: str) -> JsonObject:
    """What stands in for the result of a call that never got one."""
    return {"role": "tool", "content": INTERRUPTED, "tool_call_id": tool_call_id, "healed": True}


def appended(buffer: list[JsonObject], incoming: list[JsonObject]) -> tuple[list[JsonObject], int]:
    """The longer buffer, and how many of the incoming messages are new entries in it (MEM-14)."""
    messages, count = list(buffer), 0
    declared = {id for message in messages for id in _declared_by(message)}
    results = _places_of_results(messages)
    for message in incoming:
        ids, answered = _declared_by(message), _answered_by(message)
        if ids and declared.issuperset(ids):
            continue
        if answered in results:
            if messages[results[answered]].get("healed") and not message.get("healed"):
                messages[results[answered]] = message
            continue
        if message.get("role") == "user" and not declared <= results.keys():
            messages = _healed(messages, set(results))
            results = _places_of_results(messages)
        if answered:
            results[answered] = len(messages)
        declared.update(ids)
        messages.append(message)
        count += 1
    return messages, count


def window(messages: list[JsonObject], most: int) -> list[JsonObject]:
    """The newest messages, cut where that parts no result from its call. 0 means all of them.

    There are more than `most` only if the last turn with its results is that long.
    """
    if not 0 < most < len(messages):
        return messages
    calls: dict[str, int] = {}
    for index, message in enumerate(messages):
        for id in _declared_by(message):
            calls.setdefault(id, index)
    start = needed = len(messages)  # the messages from `index` on need those from `needed` on
    for index in reversed(range(len(messages))):
        if len(messages) - index > most and start < len(messages):
            break
        needed = min(needed, calls.get(_answered_by(messages[index]), index))
        if needed == index and messages[index].get("role") != "tool":
            start = index
    return messages[start:] if start < len(messages) else messages[-most:]


def _healed(messages: list[JsonObject], answered: set[str]) -> list[JsonObject]:
    healed = []
    for message in messages:
        unanswered = [id for id in _declared_by(message) if id not in answered]
        answered.update(unanswered)
        healed += [message, *map(placeholder, unanswered)]
    return healed


def _places_of_results(messages: list[JsonObject]) -> dict[str, int]:
    return {id: index for index, message in enumerate(messages) if (id := _answered_by(message))}


def _declared_by(message: JsonObject) -> list[str]:
    calls = message.get("tool_calls")
    if message.get("role") != "assistant" or not isinstance(calls, list):
        return []
    ids = (call.get("tool_call_id") or call.get("id") for call in calls if isinstance(call, dict))
    return list(dict.fromkeys(id for id in ids if id and isinstance(id, str)))


def _answered_by(message: JsonObject) -> str:
    id = message.get("tool_call_id")
    return id if message.get("role") == "tool" and isinstance(id, str) else ""
