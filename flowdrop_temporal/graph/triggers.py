"""A workflow's `triggers`: whose webhooks start it, and how a delivery fills its inputs.

triggers:
  - webhook: github
    secret: GITHUB_HOOK
    inputs: {repo: payload.repository.full_name, source: "literal:github"}
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.values import Json, JsonObject
from flowdrop_temporal.graph.manifest import declared_inputs
from flowdrop_temporal.graph.secret_references import REFERENCE
from flowdrop_temporal.graph.suggestions import did_you_mean
from flowdrop_temporal.graph.workflow import Workflow

Vendor: TypeAlias = Literal["github", "standard", "stripe", "slack", "token"]

PAYLOAD = "payload"
"""The input that holds the body. A workflow with a trigger has it without declaring it."""

MAX_TRIGGERS, MAX_SECRETS = 10, 5
"""Each secret of each trigger costs a pass over a body that nobody has vouched for yet."""

_KEYS = ("webhook", "secret", "inputs", "message", "id")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,99}")
_LIKE_A_VALUE = re.compile(r"whsec_.*|[0-9a-f]{32,}")
_PATH = re.compile(r"payload(\.[^.\[\]]+|\.?\[[^\[\]]+\])*+|event")


@dataclass(frozen=True)
class Trigger:
    """One entry of `triggers`. `inputs` and `message` hold paths and literals."""

    webhook: Vendor
    secrets: list[str]  # their names, the newest first
    inputs: JsonObject
    message: Json = None
    id: Json = None  # the path of what tells a `token` sender's deliveries apart

    @property
    def variables(self) -> list[str]:
        """The environment variables that hold the secrets."""
        return ["FLOWDROP_SECRET_" + re.sub(r"[.-]", "_", name).upper() for name in self.secrets]


def triggers_of(workflow: Workflow) -> list[Trigger]:
    """The triggers that can check a delivery. `check_triggers` says what is wrong with others."""
    written = _written(workflow)
    return [
        Trigger(each["webhook"], _names(each), _mapping(each), each.get("message"), each.get("id"))
        for each in (written[:MAX_TRIGGERS] if isinstance(written, list) else ())
        if isinstance(each, dict) and not any(_signature_faults(each))
    ]


def literal_in(mapped: str) -> str | None:
    """The text that a mapping's value spells, or None if it is a path (LANG-18)."""
    if mapped.startswith("literal:"):
        return mapped.removeprefix("literal:")
    is_quoted = len(mapped) > 1 and mapped[0] == mapped[-1] and mapped[0] in "'\""
    return mapped[1:-1] if is_quoted else None


def check_triggers(workflow: Workflow) -> Iterator[Problem]:
    written = _written(workflow)
    if not isinstance(written, list) or len(written) > MAX_TRIGGERS:
        message = (
            f"it must be a list of up to {MAX_TRIGGERS}, as in [{{webhook: github, secret: A}}]"
        )
        yield Problem("TRIGGER_INVALID", message, "triggers")
        return
    for index, entry in enumerate(written):
        faults = [("", "it must be a map, as in {webhook: github, secret: NAME}")]
        if isinstance(entry, dict):
            faults = [*_signature_faults(entry), *_mapping_faults(entry, workflow)]
        for key, message in faults:
            yield Problem("TRIGGER_INVALID", message, f"triggers.{index}.{key}".rstrip("."))


def _written(workflow: Workflow) -> Json:
    return workflow.settings.get("triggers") or []


def _names(entry: JsonObject) -> list[Json]:
    """Elsewhere a secret is `${{ secrets.NAME }}`, so that is understood here too."""
    given = entry.get("secret")
    found = []
    for each in given if isinstance(given, list) else [given]:
        reference = REFERENCE.fullmatch(each) if isinstance(each, str) else None
        found.append(reference[2] if reference and reference[1] == "secrets" else each)
    return found


def _mapping(entry: JsonObject) -> JsonObject:
    return entry["inputs"] if isinstance(entry.get("inputs"), dict) else {}


def _signature_faults(entry: JsonObject) -> Iterator[tuple[str, str]]:
    if (vendor := entry.get("webhook")) not in (vendors := get_args(Vendor)):
        hint = did_you_mean(str(vendor), vendors)
        yield "webhook", f"it must be one of {', '.join(vendors)}{hint}"
    names = _names(entry)
    # The message repeats nothing, as what is written may be the secret itself.
    if not all(
        isinstance(k, str) and _NAME.fullmatch(k) and not _LIKE_A_VALUE.fullmatch(k) for k in names
    ):
        yield "secret", "it must be a name, such as HOOK, whose value is in FLOWDROP_SECRET_HOOK"
    elif not 0 < len(names) <= MAX_SECRETS:
        yield "secret", f"it must have 1 to {MAX_SECRETS} names"
    elif any(name.upper().startswith("FLOWDROP_SECRET_") for name in names):
        yield "secret", "leave out FLOWDROP_SECRET_, which is put before the name"
    if (id := entry.get("id")) is None:
        return
    if vendor != "token":
        yield "id", "only a token trigger takes it, as the others sign an id of their own"
    elif not (isinstance(id, str) and id.startswith(PAYLOAD) and _PATH.fullmatch(id)):
        yield "id", "it must be a path such as payload.event_id"


def _mapping_faults(entry: JsonObject, workflow: Workflow) -> Iterator[tuple[str, str]]:
    for key in [key for key in entry if key not in _KEYS]:
        yield key, f"{key!r} is none of {', '.join(_KEYS)}{did_you_mean(key, _KEYS)}"
    if entry.get("inputs") and not isinstance(entry["inputs"], dict):
        yield "inputs", "it must be a map, as in {repo: payload.repository.name}"
    mapping, declared = _mapping(entry), {each.name: each for each in declared_inputs(workflow)}
    for name in mapping:
        if name == PAYLOAD:
            yield f"inputs.{name}", "this input is always the whole body: choose another name"
        elif name not in declared:
            advice = (
                did_you_mean(name, list(declared))
                or f": declare it, as in inputs: {{{name}: {{}}}}"
            )
            yield f"inputs.{name}", f"the workflow has no input {name}{advice}"
    for name, each in declared.items():
        if each.required and name not in (*mapping, PAYLOAD):
            yield "inputs", f"the input {name} is required, and the trigger does not fill it"
    places = {f"inputs.{name}": each for name, each in mapping.items()}
    for place, mapped in (places | {"message": entry.get("message")}).items():
        if not isinstance(mapped, str) or literal_in(mapped) is not None:
            continue
        if not _PATH.fullmatch(mapped):
            yield place, f"{mapped[:100]!r} is no path such as payload.user.id, and no literal:TEXT"
        elif mapped == "event" and entry.get("webhook") != "github":
            yield place, "only GitHub sends `event` beside the body: try payload.type"
