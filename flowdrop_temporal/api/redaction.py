"""Keeps the token in a callback's address out of the logs and spans that others write."""

import logging
import re

from fastapi import FastAPI
from opentelemetry import trace
from starlette.types import ASGIApp, Receive, Scope, Send

_TOKEN = re.compile(r"((?:^|[?&])token=)[^&\s]*")


def redact_tokens(app: FastAPI) -> None:
    """Redact tokens in uvicorn's access log and in the request's span, also when we are mounted."""
    logging.getLogger("uvicorn.access").addFilter(_in_log)
    app.add_middleware(_redacting)


def _redacting(app: ASGIApp) -> ASGIApp:
    async def redact(scope: Scope, receive: Receive, send: Send) -> None:
        if b"token=" in scope.get("query_string", b""):
            _in_span(trace.get_current_span())
        await app(scope, receive, send)

    return redact


def _in_log(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(
            _redacted(each) if isinstance(each, str) else each for each in record.args
        )
    return True


def _in_span(span: trace.Span) -> None:
    """Redact every attribute, since instrumentations differ in which one holds the query."""
    for key, value in dict(getattr(span, "attributes", None) or {}).items():
        if isinstance(value, str):
            span.set_attribute(key, _redacted(value))


def _redacted(text: str) -> str:
    return _TOKEN.sub(r"\1REDACTED", text)
