"""Labels: the few short texts by which a run is found, such as `order` and `42`."""

from collections.abc import Mapping

from flowdrop_temporal.core.errors import InputError
from flowdrop_temporal.core.secret_markers import MASK
from flowdrop_temporal.core.values import dumps, type_name

MAX_LABELS = 10
MAX_LABEL_LENGTH = 100
"""In characters, of a label's name and of its value."""


def checked_labels(given: object) -> dict[str, str]:
    """The labels with each value as text. Raises `InputError` if one is past the limits."""
    if not isinstance(given, Mapping):
        raise InputError('The labels must be a map by name, such as {"order": "42"}.')
    if len(given) > MAX_LABELS:
        raise InputError(f"A run has at most {MAX_LABELS} labels, and this has {len(given):,}.")
    for name, value in given.items():
        if fault := name_fault(name):
            raise InputError(f"The name of the label {str(name)[:MAX_LABEL_LENGTH]!r} {fault}.")
        if fault := value_fault(value):
            raise InputError(f"The label {name!r} {fault}.")
    return {name: as_text(value) for name, value in given.items()}


def from_inputs(wanted: Mapping[str, str], inputs: Mapping[str, object]) -> dict[str, object]:
    """The unchecked values of a workflow's `labels`. An empty input or a secret gives none."""
    values = {name: inputs.get(source) for name, source in wanted.items()}
    return {k: v for k, v in values.items() if v not in (None, "") and not _has_secret(v)}


def with_those_that_fit(labels: Mapping[str, str], more: Mapping[str, object]) -> dict[str, str]:
    """Add labels where nobody could be told of a refusal, as when a run starts a sub-workflow."""
    fitting = {name: as_text(value) for name, value in more.items() if not value_fault(value)}
    return dict(list({**labels, **fitting}.items())[:MAX_LABELS])


def name_fault(name: object) -> str | None:
    if not (name and isinstance(name, str)):
        return "must be text, and not empty"
    if ":" in name or "=" in name:
        return "may hold no `:` or `=`, as these end the name in a search"
    return value_fault(name)


def value_fault(value: object) -> str | None:
    if not isinstance(value, str | int | float):
        return f"must be text or a number, not {type_name(value)}"
    if isinstance(value, int | float):
        return None if abs(value) < 10 ** (MAX_LABEL_LENGTH - 1) else "is too large a number"
    if len(value) > MAX_LABEL_LENGTH:
        return f"has {len(value):,} characters, and {MAX_LABEL_LENGTH} is the most"
    if any("\ud800" <= each <= "\udfff" for each in value):
        return "holds half of a surrogate pair"
    return None


def as_text(value: object) -> str:
    """A number is written as in JSON, so that 42 and 42.0 are both found by `order:42`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else dumps(value).decode()


def _has_secret(value: object) -> bool:
    """Between jobs, a secret is a marker, which begins as its mask does."""
    return isinstance(value, str) and (MASK in value or f"{MASK[:-1]}:" in value)
