"""The messages of sessions, and of memory that outlives a run. Times are Unix seconds.

A session and a key of memory are each a *ledger*: a workflow whose argument is a state, and whose
signals are edits to that state. So its history alone tells what it holds, with no worker.
"""

import hashlib
from dataclasses import dataclass, field
from typing import Literal

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.values import Json, PortValues, dumps
from flowdrop_temporal.jobs.keys import key_under
from flowdrop_temporal.jobs.memory import Edit, Memory, Receipt
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.protocol.names import MEMORY_PREFIX, SESSION_PREFIX

EDIT_SIGNAL = "edit"

MAX_KEYS = 1000
"""The most keys of memory in one session."""

TURNS_KEPT = 200
"""How many of its ended turns a session lists."""

EMPTY_SECONDS = 3600
"""How long a key that holds nothing stays open, so that a late retry still finds its receipt."""

_SESSIONS = "0c5f6a1e-3d42-4b7f-8a19-b6e2d47c9f03"


def digest(*parts: Json) -> str:
    """A name that shows nothing of its parts, since no codec encrypts a workflow's id."""
    return hashlib.sha256(dumps(parts)).hexdigest()[:32]


def session_uuid(name: str) -> str:
    """The id of a session (PLAY-1). A name that is a UUID is its own id."""
    parts = name.split("-")
    is_uuid = list(map(len, parts)) == [8, 4, 4, 4, 12] and set(name) <= set("0123456789abcdef-")
    return name if is_uuid else key_under(_SESSIONS, ascii(name))


def session_id(task_queue: str, name: str) -> str:
    return SESSION_PREFIX + digest(task_queue, session_uuid(name))


def memory_id(task_queue: str, scope: str, scope_id: str, key: str) -> str:
    return MEMORY_PREFIX + digest(task_queue, scope, scope_id, key)


@dataclass
class KeptKey:
    """The ledger of one key. It ends when it has not been used for `idle` seconds."""

    used: float
    idle: float
    session: str | None = None  # the workflow of its session, with which it ends instead
    memory: Memory = field(default_factory=Memory)

    def apply(self, edit: Edit) -> None:
        self.used = max(self.used, edit.at)
        self.memory.apply(edit)

    def has_seen(self, edit_id: str) -> bool:
        return edit_id in self.memory.receipts

    @property
    def ends_at(self) -> float:
        ends = (each.expires or self.used + self.idle for each in self.memory.entries.values())
        return max(ends, default=self.used + min(EMPTY_SECONDS, self.idle))

    @property
    def kept_by(self) -> list[str]:
        """The workflows of which any one, while it is open, keeps this one from ending."""
        is_lasting = any(each.expires is None for each in self.memory.entries.values())
        return [self.session] if self.session and is_lasting else []


@dataclass(frozen=True)
class Turn:
    """A run in a session."""

    run_id: RunId
    key: str  # see `RunInfo.key`
    number: int  # from 1
    at: float
    status: str | None = None  # how it ended


@dataclass(frozen=True)
class SessionEdit:
    """One change to a session. It has no effect unless `by` is the session's owner."""

    action: Literal["join", "leave", "add_key"]
    subject: str  # the key of a turn, or the workflow of a key of memory
    at: float
    by: str | None = None
    run_id: RunId | None = None  # of a join
    workflow_id: str | None = None  # of a join
    status: str | None = None  # of a leave

    @property
    def id(self) -> str:
        return digest(self.action, self.subject, self.by)[:16]


@dataclass
class Session:
    """The ledger of a session: whose it is, which turn is next, and where its memory is."""

    name: str
    key: str  # a UUID of this session alone, even if its name is used again
    created: float
    used: float
    idle: float
    owner: str | None = None  # an identity
    owner_name: str | None = None
    workflow_id: str | None = None  # that of its first turn
    title: str | None = None
    metadata: dict[str, Json] = field(default_factory=dict)
    count: int = 0
    turns: list[Turn] = field(default_factory=list)  # the open ones. Only the first may run.
    ended: list[Turn] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)  # the workflows of its keys
    seen: list[str] = field(default_factory=list)  # the ids of its latest edits

    def apply(self, edit: SessionEdit) -> None:
        if self.has_seen(edit.id):
            return
        self.seen = [*self.seen[-10 * TURNS_KEPT :], edit.id]
        if edit.by != self.owner:
            return
        self.used = max(self.used, edit.at)
        turn = self.turn(edit.subject)
        if edit.action == "join" and edit.run_id and not turn:
            self.count += 1
            self.turns.append(Turn(edit.run_id, edit.subject, self.count, edit.at))
            self.workflow_id = self.workflow_id or edit.workflow_id
        elif edit.action == "leave" and turn:
            self.turns.remove(turn)
            ended = Turn(turn.run_id, turn.key, turn.number, turn.at, edit.status)
            self.ended = [*self.ended[1 - TURNS_KEPT :], ended]
        elif edit.action == "add_key" and edit.subject not in self.parts:
            self.parts.append(edit.subject)

    def has_seen(self, edit_id: str) -> bool:
        return edit_id in self.seen

    def turn(self, key: str) -> Turn | None:
        """The open turn with this key."""
        return next((each for each in self.turns if each.key == key), None)

    @property
    def ends_at(self) -> float:
        return self.used + self.idle

    @property
    def kept_by(self) -> list[str]:
        return [each.run_id for each in self.turns]


@dataclass(frozen=True)
class SessionMemo:
    """What a list of sessions is filtered by."""

    id: str  # see `session_uuid`
    created: float
    workflow_id: str | None
    owner: str | None  # a digest of the identity


@dataclass(frozen=True)
class Recall:
    """Asks a run about one key of its own memory.

    The answer is a checksum of the JSON of a `Recalled`, a space, and these bytes of that JSON.
    """

    key: str
    at: float
    edit_id: str | None
    start: int
    stop: int


@dataclass(frozen=True)
class Recalled:
    """A key's value, and what became of the edit that the reader made to it."""

    is_found: bool = False
    value: Json = None
    receipt: Receipt | None = None

    @classmethod
    def of(cls, memory: Memory, key: str, at: float, edit_id: str | None = None) -> "Recalled":
        entry = memory.get(key, at)
        return cls(bool(entry), entry and entry.value, memory.receipts.get(edit_id or ""))


@dataclass(frozen=True)
class TurnRequest:
    """The argument of the activities that begin and end a run's turn in its session."""

    run: RunInfo
    wants_history: bool = False  # whether anything reads `history` of a `chat_input`


@dataclass(frozen=True)
class TurnReply:
    """Says that the turn may begin, or why it never will. With neither, it has to wait."""

    chat: PortValues | None = None  # the inputs that the session gives each `chat_input`
    refusal: str | None = None
