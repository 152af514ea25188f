"""Carries a change from the copy that an editor was shown over to the stored value."""

from decimal import Decimal

from flowdrop_temporal.core.values import Json, JsonObject, equal, type_name

_EXACT, _WRITTEN_OUT = 2**53, 10**21  # in JavaScript


def rebased(stored: Json, shown: Json, sent: Json) -> Json:
    """`stored`, with those differences that `sent` has from `shown`."""
    if is_same(shown, sent):
        return stored
    if all(isinstance(each, dict) for each in (stored, shown, sent)):
        return _map(stored, shown, sent)
    if all(isinstance(each, list) for each in (stored, shown, sent)) and len(stored) == len(shown):
        return _list(stored, shown, sent)
    return sent


def is_same(shown: Json, sent: Json) -> bool:
    """Whether `sent` is `shown`, or what JavaScript makes of it."""
    if isinstance(shown, dict) and isinstance(sent, dict):
        return _has_order(shown, sent) and all(is_same(shown[key], sent[key]) for key in shown)
    if isinstance(shown, list) and isinstance(sent, list):
        return len(shown) == len(sent) and all(map(is_same, shown, sent))
    if type_name(shown) == "number" and abs(shown) > _EXACT and shown != sent:
        return equal(_rounded(shown), sent)
    return equal(shown, sent)


def _rounded(number: float) -> float | None:
    try:
        nearest = float(number)
    except OverflowError:
        return None
    return int(Decimal(repr(nearest))) if abs(nearest) < _WRITTEN_OUT else nearest


def _has_order(shown: JsonObject, sent: JsonObject) -> bool:
    """JavaScript moves the keys that are numbers to the front."""
    before, after = ([key for key in each if not key.isdecimal()] for each in (shown, sent))
    return shown.keys() == sent.keys() and before == after


def _map(stored: JsonObject, shown: JsonObject, sent: JsonObject) -> JsonObject:
    made = {}
    for key in shown if _has_order(shown, sent) else sent:
        if key not in shown:
            made[key] = sent[key]
        elif key in stored or not is_same(shown[key], sent[key]):
            made[key] = rebased(stored.get(key, shown[key]), shown[key], sent[key])
    return made


def _list(stored: list[Json], shown: list[Json], sent: list[Json]) -> list[Json]:
    """Members are matched by their names, or else by their places."""
    named = {name: at for at, each in enumerate(shown) if (name := _name(each))}
    is_unique = len(named) == len(shown)
    made = []
    for at, each in enumerate(sent):
        was = at if len(sent) == len(shown) else None
        was = named.get(_name(each) or "", was) if is_unique else was
        made.append(each if was is None else rebased(stored[was], shown[was], each))
    return made


def _name(member: Json) -> str | None:
    name = member.get("name") if isinstance(member, dict) else None
    return name if isinstance(name, str) else None
