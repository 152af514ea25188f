"""Says what a failed model call means for its job: which code it has, and whether to try again."""

import re

from pydantic_ai import exceptions as errors
from pydantic_ai.messages import ModelResponse

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.nodes.models.messages import text_of

_KINDS: list[tuple[type[Exception], str, bool]] = [
    # (Pydantic AI's exception, our code, whether it is retried). The first that fits applies.
    (errors.ModelContextWindowExceededError, "context_too_long", False),
    (errors.ContentFilterError, "model_refused", False),
    (errors.ModelQuotaExceededError, "quota_exceeded", False),
    (errors.ModelRateLimitError, "rate_limited", True),
    (errors.ModelAuthenticationError, "key_refused", False),
    (errors.ModelNotFoundError, "unknown_model", False),
    (errors.ModelRequestRejectedError, "model_request_rejected", False),
    (errors.UserError, "model_request_rejected", False),
    (Exception, "model_unavailable", True),
]
_PASSING_STATUSES = (408, 409, 425, 429)
_TOO_LONG = re.compile(r"(?i)context[ _](length|size|window)|(prompt|input) is too long")
"""Pydantic AI knows each provider's own words, but a gateway passes on those of any."""
_REPLY_LIMIT = re.compile(r"(?i)max_?(completion_|output_?|new_)?tokens|in the (completion|output)")


def of_exception(error: Exception, model: str) -> NodeError:
    code, is_retried = next(kind[1:] for kind in _KINDS if isinstance(error, kind[0]))
    status = getattr(error, "status_code", None)
    if is_retried and status and 300 <= status < 500 and status not in _PASSING_STATUSES:
        code, is_retried = "model_request_rejected", False
    said = _providers_words(getattr(error, "body", None)) or str(error)
    if code == "model_request_rejected" and (status == 413 or _TOO_LONG.search(said)):
        code = "context_too_long"
    if code in ("model_request_rejected", "context_too_long") and _REPLY_LIMIT.search(said):
        said += " (see the node's maxTokens)"
    return NodeError(
        f"the call of {model} failed{f' with {status}' if status else ''}: {said}",
        code=code,
        retryable=is_retried,
        details={"status": status} if status else None,
        retry_after=getattr(error, "retry_after", None),
    )


def _providers_words(body: object) -> str | None:
    """The message in an error's body, which has it at the top or under `error`."""
    while isinstance(body, dict):
        body = body.get("message") or body.get("error")
    return body if isinstance(body, str) else None


def broken_off(model: str) -> NodeError:
    message = f"the reply of {model} broke off before its end"
    return NodeError(message, code="model_unavailable", retryable=True)


def of_reply(response: ModelResponse, model: str, max_tokens: int, limit: int) -> NodeError | None:
    """Why a reply that came to its end is still no answer, if it is not. Its text is kept."""
    told = response.provider_details or {}
    details = {"text": told.get("refusal") or text_of(response)}
    if response.finish_reason == "content_filter" or told.get("refusal"):
        return NodeError(f"{model} refused to answer", code="model_refused", details=details)
    if told.get("finish_reason") == "model_context_window_exceeded":
        message = f"the conversation and the reply are too long for {model}"
        return NodeError(message, code="context_too_long", details=details)
    if response.finish_reason == "length":
        cause = "maxTokens" if limit == max_tokens else "the model's limit on tokens"
        message = f"the reply of {model} was cut off: {cause} is {limit:,}"
        return NodeError(message, code="reply_cut_off", details=details)
    return None
