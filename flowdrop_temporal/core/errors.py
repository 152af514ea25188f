"""Everything that flowdrop-temporal raises on purpose. Each error has a stable `code`.

FlowDropError
├── SettingsError         a setting is malformed, Temporal refuses it, or an extra is missing
├── MalformedError        a file or a request body cannot be read
├── InvalidWorkflowError  a workflow breaks the validation rules; lists every problem
├── InputError            a launch input or an answer is not what was asked for
├── TooLargeError         a value is over a size limit
├── UnauthenticatedError  a request has no valid token, or a webhook no valid signature
├── NotAskedError         a prompt asks other people, or the voter launched its run
├── NotFoundError         no such workflow, run or interrupt
├── ConflictError         the run or the interrupt is in no state to take the request
├── UnavailableError      Temporal cannot be reached, or a port is taken
│   └── NoWorkerError     only a worker can answer, and none did
└── NodeError             raised by a node: its job fails, and its error edge is followed
"""

from collections.abc import Sequence
from dataclasses import dataclass

from flowdrop_temporal.core.values import Json


class FlowDropError(Exception):
    code = "FLOWDROP_ERROR"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class SettingsError(FlowDropError):
    code = "INVALID_SETTINGS"


class MalformedError(FlowDropError):
    code = "MALFORMED"


@dataclass(frozen=True)
class Problem:
    """One error or warning about a workflow. `locator` is its place, such as `edge.3`."""

    code: str
    message: str
    locator: str


class InvalidWorkflowError(FlowDropError):
    code = "WORKFLOW_INVALID"

    def __init__(self, name: str, problems: Sequence[Problem]) -> None:
        lines = "".join(f"\n  {p.locator}: {p.message} [{p.code}]" for p in problems)
        super().__init__(f"{name} cannot run:{lines}")
        self.problems = list(problems)


class InputError(FlowDropError):
    """Each of `problems` has the JSON Pointer of a wrong value as its locator."""

    code = "INVALID_INPUT"

    def __init__(
        self, message: str, *, code: str | None = None, problems: Sequence[Problem] = ()
    ) -> None:
        super().__init__(message, code=code)
        self.problems = list(problems)


class TooLargeError(FlowDropError):
    code = "VALUE_TOO_LARGE"


class UnauthenticatedError(FlowDropError):
    code = "UNAUTHENTICATED"


class NotAskedError(FlowDropError):
    code = "NOT_ASSIGNED"


class NotFoundError(FlowDropError):
    code = "NOT_FOUND"


class ConflictError(FlowDropError):
    code = "CONFLICT"


class UnavailableError(FlowDropError):
    code = "UNAVAILABLE"


class NoWorkerError(UnavailableError):
    code = "NO_WORKER"


class NodeError(FlowDropError):
    """A failure that the workflow's author can handle, with an error edge or `maxRetries`.

    Any other exception escapes the node and fails the run, whatever is wired (ERR-3).
    A retry waits at least `retry_after` seconds, as a remote's `Retry-After` may ask.
    """

    code = "node_error"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        retryable: bool = False,
        details: Json = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message, code=code)
        self.retryable = retryable
        self.details = details
        self.retry_after = retry_after
